"""One thread runs the model at a time, and long work takes turns with short work."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property

from persuasion.data.examples import Example, in_chunks
from persuasion.execution import turns
from persuasion.inference.explaining import MOST_PARTS
from persuasion.inference.model import Model, Options
from persuasion.inference.prediction import Prediction
from persuasion.serving.schema import Thresholds

TEXTS_A_BATCH = 128
TEXTS_A_TURN = 32  # of one request, so that a long one keeps no short one waiting
CHARACTERS_A_TEXT = 250  # characters that count as one text
LONGEST_TURN = 64
MOST_LONG_JOBS = 16  # each holds the words of one long text in memory


class Full(Exception):
    """The queue is full, so the request was not taken."""


class ClientGone(BaseException):
    """The client has gone. It is no fault of the model's, so no handler of those may take it."""


@dataclass(eq=False)
class QueuedWork:
    """Queued work is one request's examples, with the predictions that it has so far."""

    examples: Sequence[Example]
    options: tuple[Thresholds, Options]  # with the threshold
    sizes: Sequence[int]  # of each example, in plain texts' worth
    predictions: list[Prediction] = field(default_factory=list)
    answer: Future[list[Prediction]] = field(default_factory=Future)

    @cached_property
    def is_long(self) -> bool:
        """A job is long if one of its texts takes more than a turn."""
        return max(self.sizes, default=0) > LONGEST_TURN

    @property
    def load(self) -> int:
        """The load counts a long job's texts once each, so that it cannot fill the queue."""
        return len(self.examples) if self.is_long else sum(self.sizes)

    def next_turn(self) -> list[int]:
        """Return the rows to label next."""
        remaining = range(len(self.predictions), len(self.examples))
        return next(in_chunks(remaining, TEXTS_A_TURN, self.sizes.__getitem__), [])


class Turns:
    """Turns are a lock that goes to whoever has waited longest."""

    def __init__(self) -> None:
        self._waiting: deque[int] = deque()
        self._changed = threading.Condition()

    @contextmanager
    def take(self) -> Iterator[None]:
        self._wait()
        try:
            yield
        finally:
            self._leave()

    def pass_on(self) -> None:
        self._leave()
        self._wait()

    def _wait(self) -> None:
        with self._changed:
            self._waiting.append(thread := threading.get_ident())
            self._changed.wait_for(lambda: self._waiting[0] == thread)

    def _leave(self) -> None:
        with self._changed:
            self._waiting.popleft()
            self._changed.notify_all()


class Queue:
    """The queue labels requests in batches, which gather while the one before is computed.

    A request with a long text has a thread of its own, which gives way wherever the model pauses.
    """

    def __init__(self, model: Model, room: int) -> None:
        self.model, self.room, self.load, self.long_jobs = model, room, 0, 0
        self._jobs: deque[QueuedWork] = deque()
        self._changed, self._turns = threading.Condition(), Turns()
        threading.Thread(target=self._work, daemon=True).start()

    def submit(
        self, examples: Sequence[Example], threshold: Thresholds, options: Options
    ) -> Future[list[Prediction]]:
        """Queue a request, or raise `Full`. An idle queue takes any request.

        Cancelling the answer drops what is left of the request.
        """
        passes = MOST_PARTS // 2 if options.spans and not self.model.decision.has_spans else 1
        sizes = [passes * (1 + len(example.text) // CHARACTERS_A_TEXT) for example in examples]
        job = QueuedWork(examples, (threshold, options), sizes)
        with self._changed:
            too_many = job.is_long and self.long_jobs >= MOST_LONG_JOBS
            if too_many or (self.load and self.load + job.load > self.room):
                raise Full
            self.load, self.long_jobs = self.load + job.load, self.long_jobs + job.is_long
            if job.is_long:
                threading.Thread(target=self._work_alone, args=(job,), daemon=True).start()
            else:
                self._jobs.append(job)
                self._changed.notify()
        return job.answer

    def _work_alone(self, job: QueuedWork) -> None:
        def pause() -> None:
            self._turns.pass_on()
            if job.answer.cancelled():
                raise ClientGone

        turns.on_pause.set(pause)
        failure = None
        with suppress(ClientGone), self._turns.take():
            try:
                while len(job.predictions) < len(job.examples):
                    pause()
                    self._label([job])
            except Exception as error:
                failure = error
        self._end(job, failure)

    def _work(self) -> None:
        while True:
            batch = self._next_batch()
            with self._turns.take():
                self._label_or_fail(batch)

    def _label_or_fail(self, batch: Sequence[QueuedWork]) -> None:
        try:
            self._label(batch)
        except Exception as error:
            if len(batch) == 1:
                return self._end(batch[0], error)
            for job in batch:  # so that it fails only the request that caused it
                self._label_or_fail([job])
        else:
            for job in batch:
                self._go_on(job)

    def _next_batch(self) -> list[QueuedWork]:
        with self._changed:
            self._changed.wait_for(lambda: self._jobs)
            batch, room = [], TEXTS_A_BATCH
            for job in list(self._jobs):
                if room > 0 and job.options == self._jobs[0].options:
                    batch.append(job)
                    room -= sum(job.sizes[row] for row in job.next_turn())
            self._jobs = deque(job for job in self._jobs if job not in batch)
        return batch

    def _label(self, batch: Sequence[QueuedWork]) -> None:
        threshold, options = batch[0].options
        rows = {job: [] if job.answer.cancelled() else job.next_turn() for job in batch}
        examples = [job.examples[row] for job in batch for row in rows[job]]
        predictions = iter(self.model.with_threshold(threshold).label(examples, options))
        for job in batch:
            job.predictions += (next(predictions) for _ in rows[job])

    def _go_on(self, job: QueuedWork) -> None:
        if len(job.predictions) == len(job.examples) or job.answer.cancelled():
            return self._end(job, None)
        with self._changed:
            self._jobs.append(job)

    def _end(self, job: QueuedWork, error: Exception | None) -> None:
        with self._changed:
            self.load, self.long_jobs = self.load - job.load, self.long_jobs - job.is_long
        if job.answer.set_running_or_notify_cancel():
            if error:
                job.answer.set_exception(error)
            else:
                job.answer.set_result(job.predictions)
