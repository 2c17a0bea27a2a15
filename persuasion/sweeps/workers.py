"""This module runs `jobs=N`: worker processes, each with its own GPU or its share of the cores.

A worker reads one job a line from standard input, and ends when that closes. The process pools of
loky and `concurrent.futures` would fail every job when one worker dies, and train on after the
command is killed. Submitit's would import torch anew for each job.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from persuasion.base import console
from persuasion.base.console import log, progress
from persuasion.execution import hardware, sharing, signals
from persuasion.sweeps.jobs import Job, OnEnd, perform

DONE = "\x1e"  # a worker's line when its job has ended
POLL_SECONDS = 0.2
MISTAKE = 1  # the exit code after an error that the worker has explained

Worker = subprocess.Popen[str]


class Workers:
    """The workers start at once, and import their libraries while the command checks its cells."""

    def __init__(self, count: int, devices: int) -> None:
        self.count, self.devices = count, devices
        self._output: SimpleQueue[tuple[Worker, str | None]] = SimpleQueue()
        self._started: list[Worker] = []
        self._idle = [self._start() for _ in range(count)]

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._started:
            _kill(worker)

    def run(self, jobs: Sequence[Job], on_end: OnEnd) -> None:
        """Share out the jobs, and call `on_end` for each as it ends.

        A worker that dies costs only its job. A stop signal lets all reach a checkpoint.
        """
        waiting, at_once = list(jobs), min(self.count, len(jobs))
        busy: dict[Worker, Job] = {}
        positions: dict[str, str] = {}
        is_stopping = False
        with progress("jobs", len(jobs), "job") as bar, signals.HeldSignals() as stop_signals:
            while busy or (waiting and not is_stopping):
                if stop_signals.held and not is_stopping:
                    is_stopping = True
                    for worker in busy:
                        worker.terminate()
                while waiting and not is_stopping and len(busy) < at_once:
                    next_job = waiting.pop(0)
                    busy[self._assign(next_job, at_once)] = next_job
                while self._idle:  # nothing is left for them, and they hold memory and a GPU
                    _kill(self._idle.pop())
                try:
                    worker, line = self._output.get(timeout=POLL_SECONDS)
                except Empty:
                    continue
                if (job := busy.get(worker)) is None:
                    continue
                if line is not None and not line.endswith(DONE):
                    self._show(job, line, positions, bar)
                    continue
                del busy[worker]
                positions.pop(job.label, None)
                if line is not None:
                    self._idle.append(worker)
                elif worker.wait() == signals.STOPPED and not is_stopping:
                    log.info("The process of %s was told to stop, so all do.", job.label)
                    signal.raise_signal(signal.SIGTERM)
                if not stop_signals.held:
                    on_end(job, _reason_for_ending(worker))
                    bar.update()

    def _show(self, job: Job, line: str, positions: dict[str, str], bar: Any) -> None:
        if line.startswith(console.PROGRESS_MARK):
            positions[job.label] = f"{job.label} {line[1:]}"
            bar.set_postfix_str(" | ".join(positions.values()), refresh=False)
            bar.update(0)
        else:
            bar.clear()
            log.info("[%s] %s", job.label, line)

    def _assign(self, job: Job, at_once: int) -> Worker:
        worker = self._idle.pop() if self._idle else self._start()
        threads = None if "OMP_NUM_THREADS" in os.environ else self._threads(at_once)
        assert worker.stdin
        with suppress(BrokenPipeError):  # the end of its output tells of its death
            print(json.dumps([threads, job.work]), file=worker.stdin, flush=True)
        return worker

    def _threads(self, at_once: int) -> int:
        return max(1, hardware.cores() // (at_once * self.devices))

    def _start(self) -> Worker:
        defaults = {"OMP_NUM_THREADS": str(self._threads(self.count)), console.IN_A_JOB: "1"}
        worker = subprocess.Popen(
            [sys.executable, "-m", __name__, str(self.devices)],
            env=defaults | dict(os.environ),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # so that Ctrl-C reaches it once, through us
        )
        self._started.append(worker)
        threading.Thread(target=self._listen, args=(worker,), daemon=True).start()
        return worker

    def _listen(self, worker: Worker) -> None:
        for line in worker.stdout or ():
            self._output.put((worker, line.removesuffix("\n")))
        self._output.put((worker, None))


def _reason_for_ending(worker: Worker) -> str:
    if worker.returncode in (None, MISTAKE):
        return "Its job ended on an error: see its lines above."
    return f"Its job died (exit code {worker.returncode}), perhaps for lack of memory. Lower jobs."


def _kill(worker: Worker) -> None:
    worker.kill()
    worker.wait()
    with suppress(BrokenPipeError):
        assert worker.stdin
        worker.stdin.close()


def _serve(devices: int) -> None:
    lines: SimpleQueue[str] = SimpleQueue()

    def listen() -> None:
        for line in sys.stdin:
            lines.put(line)
        os.kill(os.getpid(), signal.SIGTERM)  # the command is gone, even by `kill -9`

    signals.stop_like_ctrl_c()
    threading.Thread(target=listen, daemon=True).start()
    with console.command():
        sharing.claim_gpus(devices)
        import torch
        import transformers.modeling_utils  # noqa: F401 (the slowest import of all)

        while True:
            threads, work = json.loads(lines.get())
            if threads:
                os.environ["OMP_NUM_THREADS"] = str(threads)  # for its ranks
                torch.set_num_threads(threads)
            perform(work)
            print(DONE, file=sys.stderr, flush=True)


if __name__ == "__main__":
    try:
        _serve(int(sys.argv[1]))
    except SystemExit as stop:
        os._exit(int(stop.code or 0))  # a clean exit would wait for the thread that reads
