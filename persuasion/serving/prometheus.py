"""What Prometheus reads at /metrics. No label of a series comes from a request."""

import time
from collections.abc import Callable, Sequence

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
    def __init__(self, labels: Sequence[str], load: Callable[[], float]) -> None:
        disable_created_metrics()
        own = self.registry = CollectorRegistry()
        self.requests = Counter(
            "persuasion_requests", "Requests answered", ["route", "status"], registry=own
        )
        self.seconds = Histogram(
            "persuasion_request_seconds",
            "Time to a reply",
            ["route"],
            registry=own,
            buckets=SECONDS,
        )
        texts = Counter("persuasion_texts", "Texts answered", ["outcome"], registry=own)
        self.read, self.skipped = texts.labels("read"), texts.labels("skipped")
        given = Counter("persuasion_labels", "Texts given a label", ["label"], registry=own)
        self.given = {label: given.labels(label) for label in labels}
        Gauge("persuasion_queue_texts", "Texts waiting or in work", registry=own).set_function(load)
        ProcessCollector(registry=own)

    def count(self, found: Sequence[Prediction]) -> None:
        for one in found:
            (self.skipped if one.skipped else self.read).inc()
            for label in one.labels:
                self.given[label].inc()


class Counting:
    """It stands outside the guards, so that it sees their refusals too."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app, self.metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = path if (path := scope.get("path")) in ROUTES else "other"
        began, status = time.monotonic(), 500

        async def watched(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, watched)
        finally:
            if scope["type"] == "http":
                self.metrics.requests.labels(route, status).inc()
                self.metrics.seconds.labels(route).observe(time.monotonic() - began)
