"""Commands show their log, progress, plain tables and errors through these functions."""

import atexit
import gc
import io
import logging
import os
import sys
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from persuasion.base.errors import UserError
from persuasion.base.files import write_text

log = logging.getLogger("persuasion")

QUIET_PROGRESS_SECONDS = 60
OBJECTS_BETWEEN_COLLECTIONS = 50_000  # at Python's 700, a sixth of our imports is the collector
IN_A_JOB = "PERSUASION_JOB"  # set for a process whose command shows the progress of several
PROGRESS_MARK = "\x1f"  # starts a line in which such a job says how far it is
QUIET_LIBRARIES = {
    "TRANSFORMERS_VERBOSITY": "error",
    "HF_HUB_VERBOSITY": "error",
    "TOKENIZERS_PARALLELISM": "false",
}


@contextmanager
def command() -> Iterator[None]:
    """Wrap a command's body: log to standard error, and end on a user's mistake in one message."""
    for name, value in QUIET_LIBRARIES.items():
        os.environ.setdefault(name, value)
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # else the exit walks through all of torch, for most of a second
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # whatever the locale
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(141) from None
    except (UserError, OSError) as error:
        log.error("error: %s", explain(error))
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        log.error("Stopped. Run the same command to go on.")
        raise SystemExit(130) from None


def explain(error: BaseException) -> str:
    """Return a message for the user about an error of any kind, without a traceback."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror}. Check the path, its permissions and the free space."
    return f"{type(error).__name__}: {error}"


def explain_and_log(error: Exception, log_file: Path) -> str:
    """Return a message about an error, and write an unforeseen one's traceback to a file.

    Keep the message and not the error, whose traceback holds on to the model.
    """
    if not isinstance(error, UserError | OSError):
        with suppress(OSError):
            write_text(log_file, "".join(traceback.format_exception(error)))
            return f"{explain(error)} (traceback in {log_file})"
    return explain(error)


def progress(title: str, total: int | None, unit: str, done: int = 0, show: bool = True) -> Any:
    """Return a tqdm bar. Off a terminal it logs a line a minute, or in a job one a second."""
    from tqdm import tqdm

    style: dict[str, Any] = {"delay": 1, "dynamic_ncols": True}
    if not sys.stderr.isatty():
        pause = 1 if IN_A_JOB in os.environ else QUIET_PROGRESS_SECONDS
        line = "{n}/{total} {unit}s, {remaining} left" if total else "{n} {unit}s"
        style = {"delay": pause, "mininterval": pause, "file": _LogLines()}
        style["bar_format"] = f"{{desc}}: {line}{{postfix}}"
    style |= {"miniters": 0, "smoothing": 0, "leave": False}  # the time left is by the mean pace
    return tqdm(desc=title, total=total, unit=unit, initial=done, disable=not show, **style)


class _LogLines(io.StringIO):
    def write(self, text: str) -> int:
        if line := text.replace("\x1b[A", "").strip():
            log.info("%s%s", PROGRESS_MARK if IN_A_JOB in os.environ else "", line)
        return len(text)


def plain_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Return a table as text, with its columns aligned by spaces."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join(
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in (header, *rows)
    )


def one_line(text: str, width: int, end: bool = False) -> str:
    """Return a text's start, or its `end`, with all that a terminal would act on escaped."""
    part = text[-width:] if end else text[:width]
    escaped = "".join(char if char.isprintable() else repr(char)[1:-1] for char in part)
    return escaped if len(text) <= width else f"…{escaped}" if end else f"{escaped}…"


def told_apart(names: Sequence[str], width: int) -> list[str]:
    """Shorten long names in their middle, and number those that would then look alike."""
    shown: dict[str, str] = {}
    times = Counter[str]()
    for name in dict.fromkeys(names):
        short = one_line(name, width)
        if len(name) > width:
            short = one_line(name, width // 2) + one_line(name[-(width // 2) :], width)
        times[short] += 1
        shown[name] = short if times[short] == 1 else f"{short} ({times[short]})"
    return [shown[name] for name in names]


def gigabytes(size: float) -> str:
    """Format a number of bytes in GB, or a small one in MB."""
    return f"{size / 1e9:.1f} GB" if size >= 99e6 else f"{size / 1e6:.2g} MB"


def pluralize(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 run" and "2 runs"."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
