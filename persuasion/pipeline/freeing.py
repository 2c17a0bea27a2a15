"""This module gives a model's memory back."""

import gc
import sys


def free_memory() -> None:
    """Collect what a model has left behind, and empty torch's cache if torch is loaded."""
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
