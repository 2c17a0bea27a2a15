"""This module finds what results say of each other: whose data is the same, and who is flawed."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from persuasion.base.files import digest
from persuasion.formats.result import Result

TRAINED_ON_COPIES = "trained on copies of held-out texts"
SCORED_ON_CUT_TEXTS = "scored on cut texts"


def data_versions(results: Sequence[Result]) -> dict[str, str]:
    """Return a name for each data hash, which the folds of one corpus share, and no others."""
    versions = {result.data.hash: result.data.hash for result in results}
    listed = {fold: digest(result.data.folds) for result in results for fold in result.data.folds}
    unlisted = _unlisted_folds(result for result in results if result.data.hash not in listed)
    return versions | listed | unlisted


def _unlisted_folds(results: Iterable[Result]) -> dict[str, str]:
    """Name the folds of commit 176b831, whose results do not list each other.

    They go by the data's settings, and the data has been edited when a fold comes again with
    other content.
    """
    versions: dict[str, str] = {}
    edits: dict[str, list[set[int]]] = {}  # for each way of cutting, the folds of each edit
    for result in sorted(results, key=lambda result: result.finished_at):
        settings = result.settings
        if settings.fold is not None and not result.data.folds and result.data.hash not in versions:
            arrangement = [settings.limit, settings.train_on, settings.folds]
            cut = digest([repr(settings.data), *arrangement, list(result.splits)])
            if settings.fold in (folds := edits.setdefault(cut, [set()]))[-1]:
                folds.append(set())
            folds[-1].add(settings.fold)
            versions[result.data.hash] = digest([cut, len(folds)])
    return versions


def flaw_of(result: Result, others: Iterable[Result]) -> str | None:
    """Return why a result's scores cannot be trusted, if it or another on its data shows that."""
    has_copies = any(split.also_in_train for split in result.splits.values())
    if result.settings.data.keep_copies and has_copies:
        return TRAINED_ON_COPIES
    if not result.is_early:
        return None
    flaws = (_flaw_shown_by(later, result) for later in others if not later.is_early)
    return next(filter(None, flaws), None)


def _flaw_shown_by(later: Result, early: Result) -> str | None:
    """Return a flaw that 0.1.0 did not record, since it counted no copies and no cut texts."""
    shared_splits = [
        split
        for name, split in later.splits.items()
        if name in early.splits and early.splits[name].hash == split.hash
    ]
    files = [replace(result.settings.data, keep_copies=False) for result in (early, later)]
    had_more = early.data.train_examples > later.data.train_examples
    if shared_splits and files[0] == files[1] and had_more and later.data.dropped_copies:
        return TRAINED_ON_COPIES
    model, later_model = early.settings.model, later.settings.model
    is_same_model = (model.name, model.max_length) == (later_model.name, later_model.max_length)
    cuts = early.settings.fine_tunes and not model.windows
    if cuts and is_same_model and any(split.in_windows for split in shared_splits):
        return SCORED_ON_CUT_TEXTS
    return None
