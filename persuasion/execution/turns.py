"""Points at which long work lets other work go first, as the server asks of it."""

from collections.abc import Callable
from contextvars import ContextVar

on_pause: ContextVar[Callable[[], None]] = ContextVar("on_pause", default=lambda: None)


def pause() -> None:
    """Call it between two passes through a model, and never inside one. It may raise."""
    on_pause.get()()
