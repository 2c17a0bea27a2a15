"""Errors meant for users: a short message with the fix, shown without a traceback."""

import difflib
import errno
import importlib
from collections.abc import Iterable, Sequence
from types import ModuleType

# How the reason for skipping one begins
NO_ANSWER = "no answer from the chat model"
BAD_PICTURE, BAD_DOCUMENT = "this is an image that", "this is a document that"


class UserError(Exception):
    """Something that the user can mend. The message names the file, the place and the fix."""


class ModelUnavailable(UserError):
    """A pretrained model is gated, unknown or out of reach."""


class CannotExport(Exception):
    """Says why, in a clause about the model."""


class Diverged(UserError):
    """The loss is no longer a number."""


class Pruned(Exception):
    """A search has seen enough of this training. It is no error."""


def damaged_run(path: object, fault: str | None = None) -> UserError:
    state = f"damaged ({fault})" if fault else "missing or damaged"
    return UserError(f"{path} is {state}. Remove its run folder and train it again.")


def disk_fault(error: BaseException | None) -> bool:
    """Whether a full disk is behind this error."""
    if error is None:
        return False
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    return full or "No space left" in str(error) or disk_fault(error.__cause__)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A space and a sentence that offers the nearest known word; empty if none is near."""
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.5)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def some(items: Sequence[object], most: int = 5) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(repr(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(
            f"This needs the package {module!r}. In the project's folder, run: "
            f"pip install '.[{extra}]'"
        ) from error
