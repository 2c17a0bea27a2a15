"""What is left when a cell or a trial ends: its memory, and perhaps an error."""

import gc
import sys
import traceback
from pathlib import Path

from persuasion.console import explain
from persuasion.errors import UserError
from persuasion.files import write_text


def reason(error: Exception, log_file: Path) -> str:
    """The error as text, since its traceback holds the model. An unforeseen one is logged whole."""
    if isinstance(error, UserError | OSError):
        return explain(error)
    try:
        write_text(log_file, "".join(traceback.format_exception(error)))
    except OSError:
        return explain(error)
    return f"{explain(error)} (traceback in {log_file})"


def free_memory() -> None:
    gc.collect()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()
