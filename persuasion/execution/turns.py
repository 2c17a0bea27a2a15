"""This module lets long work pause so that other work goes first, as the server asks of it."""

from collections.abc import Callable
from contextvars import ContextVar

on_pause: ContextVar[Callable[[], None]] = ContextVar("on_pause", default=lambda: None)


def pause() -> None:
    """Let waiting work go first, which may raise.

    Call it between two passes through a model, and never inside one.
    """
    on_pause.get()()
