"""Errors for users are short messages with the fix, which are shown without a traceback."""

import difflib
import errno
import importlib
from collections.abc import Iterable, Sequence
from types import ModuleType

# The reason for skipping a text, an image or a document begins with one of these.
NO_ANSWER = "no answer from the chat model"
BAD_PICTURE, BAD_DOCUMENT = "this is an image that", "this is a document that"


class UserError(Exception):
    """A user error is a fault that the user can mend, in a file, a setting or a name.

    Its message names the file, the place and the fix. A command prints only that message, and
    exits with status 1. Raise it in a part of your own to have a mistake reported in the same way.

    Args:
        *args: The message, as for any exception.

    Examples:
        >>> import persuasion
        >>> try:
        ...     persuasion.compose("sytem=tfidf")
        ... except persuasion.UserError as error:
        ...     print(error)
        There is no setting 'sytem'. Did you mean 'system'?
    """


class ModelUnavailable(UserError):
    """A pretrained model is gated, unknown or out of reach."""


class CannotExport(Exception):
    """A model cannot be exported. The message says why, in a clause about the model."""


class Diverged(UserError):
    """Training has diverged, so that the loss is no longer a number."""


class Pruned(Exception):
    """A search has seen enough of this training. It is no error."""


def damaged_run_error(path: object, fault: str | None = None) -> UserError:
    """Return the error for a file of a run that cannot be read."""
    state = f"damaged ({fault})" if fault else "missing or damaged"
    return UserError(f"{path} is {state}. Remove its run folder and train it again.")


def is_disk_full(error: BaseException | None) -> bool:
    """Return whether a full disk is behind an error or one of its causes."""
    if error is None:
        return False
    is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    return is_full or "No space left" in str(error) or is_disk_full(error.__cause__)


def did_you_mean(word: str, candidates: Iterable[str]) -> str:
    """Return " Did you mean …?" with the nearest candidate, or "" if none is near."""
    by_folded = {name.casefold(): name for name in candidates}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.5)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def first_few(values: Sequence[object], limit: int = 5) -> str:
    """Quote the first few values for a message, and say how many more there are."""
    listing = ", ".join(repr(value) for value in values[:limit])
    return listing if len(values) <= limit else f"{listing} and {len(values) - limit} more"


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(
            f"This needs the package {module!r}. In the project's folder, run: "
            f"pip install '.[{extra}]'"
        ) from error
