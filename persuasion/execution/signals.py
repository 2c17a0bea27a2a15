"""This module stops work cleanly on Ctrl-C, SIGTERM and Slurm's warning signals."""

import signal
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from persuasion.base.errors import UserError

STOPPED = 130  # the exit code of a process that a stop signal has ended
STOP_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2")
    if hasattr(signal, name)
]


def stop_like_ctrl_c() -> None:
    """Make every stop signal raise `KeyboardInterrupt`."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)


@contextmanager
def exit_as_error() -> Iterator[None]:
    """Turn a part's `sys.exit` into an error of its run. Only a stop signal's listener may exit."""
    try:
        yield
    except SystemExit as stop:
        listeners = [getattr(signal.getsignal(number), "__code__", None) for number in STOP_SIGNALS]
        frames = list(traceback.walk_tb(stop.__traceback__))
        if any(frame.f_code in listeners for frame, _ in frames):
            raise
        frame, line = frames[-1]
        raise UserError(
            f"{frame.f_code.co_filename}, line {line}: it calls sys.exit({stop.code!r}) before "
            "the run is finished. Return, or raise an error."
        ) from None


class HeldSignals:
    """Held signals wait until the work is safe, and then go to whoever was listening.

    Its listener may be Python (KeyboardInterrupt) or submitit (requeue). A second Ctrl-C does not
    wait.
    """

    def __init__(self) -> None:
        self.held: list[int] = []
        self._listeners: dict[int, Any] = {}

    def __enter__(self) -> "HeldSignals":
        if threading.current_thread() is threading.main_thread():
            self._listeners = {number: signal.signal(number, self._hold) for number in STOP_SIGNALS}
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        for number, listener in self._listeners.items():
            signal.signal(number, listener)
        # An error may be caught and the work go on, so it must not swallow the signal.
        while self.held and (failure is None or issubclass(failure, Exception)):
            signal.raise_signal(self.held.pop(0))

    def release(self) -> None:
        """Deliver what is held. This returns if the listener chooses to go on."""
        self.__exit__(None)
        self.__enter__()

    def _hold(self, number: int, _: FrameType | None) -> None:
        if number == signal.SIGINT and number in self.held:
            raise KeyboardInterrupt
        self.held.append(number)
