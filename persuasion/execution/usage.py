"""This module measures the time and the memory that a run takes."""

import sys
import threading
import time
from typing import Any

import psutil

SAMPLE_SECONDS = 0.1


class Usage:
    """A usage measures the time and the peak memory of a `with` block.

    It samples the memory, since the system's own peak covers a whole sweep.
    """

    def __enter__(self) -> "Usage":
        self._started, self._peak = time.monotonic(), psutil.Process().memory_info().rss
        if cuda := _cuda():
            cuda.reset_peak_memory_stats()
        self._ended = threading.Event()
        threading.Thread(target=self._sample, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    def so_far(self) -> dict[str, float]:
        """Return the seconds and the peak megabytes since the block began."""
        figures = {"seconds": time.monotonic() - self._started, "peak_memory_mb": self._peak / 1e6}
        if cuda := _cuda():
            figures["peak_gpu_memory_mb"] = cuda.max_memory_allocated() / 1e6
        return {name: round(value, 1) for name, value in figures.items()}

    def _sample(self) -> None:
        process = psutil.Process()
        while not self._ended.wait(SAMPLE_SECONDS):
            self._peak = max(self._peak, process.memory_info().rss)


def _cuda() -> Any:
    torch = sys.modules.get("torch")
    return torch.cuda if torch and torch.cuda.is_initialized() else None
