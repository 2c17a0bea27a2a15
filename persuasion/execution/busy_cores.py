"""This module lets torch's threads sleep while other programs need the cores, and else spin.

A thread that spins between two operations is the quickest on a quiet machine, and takes four times
as long on a busy one. GNU OpenMP reads its policy only once, but it stops spinning whenever it has
more threads than the machine has cores (see GOMP_SPINCOUNT in its manual). So we give it idle ones.
The number of threads that compute stays the same, and with it every digit of a result.
"""

import threading
import time
from typing import NamedTuple

import psutil
import torch

from persuasion.execution.hardware import allowed_cores

LOOK_SECONDS = 0.25
TOLERATED_LOAD = 0.25  # of one core, which a desktop's background takes
PARALLEL_SIZE = 1 << 17  # torch starts its threads for a tensor of this size


class _Clocks(NamedTuple):
    wall: float
    other_programs: float  # the seconds that they have computed on our cores

    @classmethod
    def read(cls) -> "_Clocks":
        allowed = set(allowed_cores())
        cores = (times for at, times in enumerate(psutil.cpu_times(percpu=True)) if at in allowed)
        busy = sum(times.user + times.nice + times.system for times in cores)
        return cls(time.monotonic(), busy - time.process_time())


class SpinControl:
    """A spin control stops and restarts the threads' spinning as other programs come and go."""

    def __init__(self) -> None:
        self._clocks = _Clocks.read()
        self._lock = threading.Lock()
        self._end_idling: threading.Event | None = None

    def adjust(self) -> None:
        """Look at the load, at most every `LOOK_SECONDS`, and start or end the idle threads."""
        with self._lock:
            if time.monotonic() < self._clocks.wall + LOOK_SECONDS:
                return
            before, self._clocks = self._clocks, (now := _Clocks.read())
            load = (now.other_programs - before.other_programs) / (now.wall - before.wall)
            threads, cores = torch.get_num_threads(), len(allowed_cores())
            is_crowded = threads > 1 and threads + load > cores + TOLERATED_LOAD
            if is_crowded and not self._end_idling:
                self._end_idling = threading.Event()
                for _ in range(max(1, (cores - 1) // (threads - 1))):
                    threading.Thread(target=_idle, args=[self._end_idling], daemon=True).start()
            elif self._end_idling and not is_crowded:
                self._end_idling.set()
                self._end_idling = None


def _idle(end: threading.Event) -> None:
    torch.ones(PARALLEL_SIZE, device="cpu")  # OpenMP keeps a team for this thread until it ends
    end.wait()


_control = SpinControl()


def adjust_spinning(*_: object) -> None:
    """Suit torch's threads to the machine's load. Call it between two passes through a model."""
    if not torch.compiler.is_compiling():  # an export traces a model's hooks too
        _control.adjust()
