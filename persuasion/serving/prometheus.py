"""Prometheus reads these series at /metrics. No label of a series comes from a request."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from persuasion.inference.prediction import Prediction

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
ROUTES = ("/predict", "/label-file", "/preview-file", "/model", "/health", "/metrics")


class Metrics:
    """The metrics count a server's requests, texts and labels, and show its queue's `load`."""

    def __init__(self, labels: Sequence[str], load: Callable[[], float]) -> None:
        disable_created_metrics()
        registry = self.registry = CollectorRegistry()
        counter = partial(Counter, registry=registry)
        histogram = partial(Histogram, registry=registry, buckets=SECONDS)
        self.requests = counter("persuasion_requests", "Requests answered", ["route", "status"])
        self.seconds = histogram("persuasion_request_seconds", "Time to a reply", ["route"])
        texts = counter("persuasion_texts", "Texts answered", ["outcome"])
        self.labelled, self.skipped = texts.labels("read"), texts.labels("skipped")
        by_label = counter("persuasion_labels", "Texts given a label", ["label"])
        self.by_label = {label: by_label.labels(label) for label in labels}
        waiting = Gauge("persuasion_queue_texts", "Texts waiting or in work", registry=registry)
        waiting.set_function(load)
        ProcessCollector(registry=registry)

    def count(self, predictions: Sequence[Prediction]) -> None:
        for prediction in predictions:
            (self.skipped if prediction.skipped else self.labelled).inc()
            for label in prediction.labels:
                self.by_label[label].inc()


class Counting:
    """Counting middleware stands outside the guards, so that it sees their refusals too."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app, self.metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = path if (path := scope.get("path")) in ROUTES else "other"
        start, status = time.monotonic(), 500

        async def send_and_note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, send_and_note_status)
        finally:
            if scope["type"] == "http":
                self.metrics.requests.labels(route, status).inc()
                self.metrics.seconds.labels(route).observe(time.monotonic() - start)
