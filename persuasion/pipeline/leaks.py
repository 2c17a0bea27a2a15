"""This module keeps a run from being scored on texts that a model it learns from has seen."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from persuasion.base.console import explain, pluralize
from persuasion.base.errors import UserError
from persuasion.config.settings import Settings
from persuasion.corpora.loading import Corpora
from persuasion.data.examples import Split
from persuasion.data.text_keys import text_key
from persuasion.formats import sketch
from persuasion.formats.saved_model import DESCRIPTION, model_folder
from persuasion.formats.sketch import Seen, hash_of
from persuasion.pipeline.checks import check_images
from persuasion.pipeline.plan import Need, Stored, named_in
from persuasion.runs.folder import Run
from persuasion.runs.listing import singles_of

WAY_ON = "To go on all the same, add model.start_unchecked=true, which the result records."


class UnknownTexts(UserError):
    """This error means that nothing tells which texts a model has seen."""


def teacher_of(settings: Settings) -> Run | None:
    """Return the finished run or ensemble that `model.teacher` names, if it names one."""
    if not settings.model.teacher:
        return None
    if ((path := Path(settings.model.teacher).expanduser()) / DESCRIPTION).exists():
        raise UserError(f"model.teacher: give a run, not {path}.")
    return Run.open(path)


def all_teachers(settings: Settings) -> list[Run]:
    """Return the single runs behind `model.teacher`."""
    return singles_of(teacher, settings.output_folder) if (teacher := teacher_of(settings)) else []


def safe_sources(settings: Settings, corpora: Corpora) -> list[Need]:
    """Return the run's start and teachers, and raise if they have seen its held-out texts."""
    starts = _starts(settings)
    for start in starts if not settings.model.start_unchecked else ():
        _check_start(start, settings, corpora)
    return starts + _safe_teachers(settings, corpora)


def check_finished(settings: Settings, corpora: Corpora) -> None:
    """Raise if a finished run's start is known to have seen the run's held-out texts."""
    for start in _starts(settings) if not settings.model.start_unchecked else ():
        with suppress(UnknownTexts):
            _check_start(start, settings, corpora)


def seen_in(settings: Settings, needs: Sequence[Need], corpora: Corpora) -> Seen:
    """Return the texts that a run with these settings and needs sees, also at second hand."""
    corpus = corpora.get(settings)
    seen = Seen(_hashes(*corpus.learnt.values()), _hashes(corpus.tuning))
    for earlier in (_seen_by(need.plan.run, corpora) for need in needs if need.is_learnt_from):
        seen = Seen(seen.trained | earlier.trained, seen.validated | earlier.validated)
    return seen


def settings_of(run: Run, corpora: Corpora) -> Settings:
    """Return the settings that give the corpus as the run had it, or raise if it has changed."""
    stored = run.record.data.hash, run.record.identity.get("added")
    corpora.as_on_disk(run.record.settings.data)  # a file's own fault says more than ours
    for settings in run.record.possible_settings:
        with suppress(UserError):
            if ((corpus := corpora.get(settings)).content_hash, corpus.additions_hash) == stored:
                return settings
    raise UserError(f"The data has changed since {run.name} was trained. Train again.")


def _starts(settings: Settings) -> list[Need]:
    return [need for need in named_in(settings) if need.role == "start"]


def _check_start(start: Need, settings: Settings, corpora: Corpora) -> None:
    try:
        leaked = _leaked(start, settings, corpora)
    except UnknownTexts as reason:
        raise UnknownTexts(
            f"model.start_from may have seen held-out texts: {reason} {WAY_ON}"
        ) from None
    if leaked:
        raise UserError(
            f"model.start_from: {settings.model.start_from or settings.model.name} has seen "
            f"{pluralize(len(leaked), 'text')} that this run would be scored on, such as "
            f"{min(leaked)[:60]!r}. Hold out other texts, or start from another model. {WAY_ON}"
        )


def _safe_teachers(settings: Settings, corpora: Corpora) -> list[Need]:
    """Return the teachers that never saw what the student is scored on, as its own fold's."""
    corpus, leaks = corpora.get(settings), {}
    for run in all_teachers(settings):
        if run.taxonomy != corpus.taxonomy:
            raise UserError(f"model.teacher: {run.path} has other labels than {corpus.name}.")
        if run.record.settings.uses_images:
            check_images(f"model.teacher: {run.name}", corpus.learnt)
        need = Need("teacher", Stored(run.path))
        try:
            leaks[need] = len(_leaked(need, settings, corpora))
        except UnknownTexts as reason:
            raise UserError(f"model.teacher may have seen held-out texts: {reason}") from None
    if leaks and all(leaks.values()):
        raise UserError(
            f"model.teacher: {settings.model.teacher} has seen {min(leaks.values()):,} of the "
            "texts that its student would be scored on. Train both on one split: for a student "
            "with fold= or refit=true, give the run of `fold=all ensemble.method=mean`."
        )
    return [need for need, count in leaks.items() if not count]


def _leaked(need: Need, settings: Settings, corpora: Corpora) -> list[str]:
    """Return the run's held-out texts that the needed model has seen.

    The two may share their validation, and a text that this run trains on too is no leak.
    """
    seen = _seen_by(need.plan.run, corpora)
    corpus = corpora.get(replace(settings, evaluate=True, limit=None))
    unseen = [corpus.validation] if corpus.seen else []
    validation, evaluation = _hashes(corpus.tuning), _hashes(*unseen, *corpus.evaluation.values())
    leaked = seen.trained & (validation | evaluation) | (seen.validated - validation) & evaluation
    leaked -= _hashes(corpus.train)
    leaked_texts = {
        key: example.text
        for split in corpus.held_out.values()
        for key, example in zip(split.keys, split, strict=True)
        if hash_of(key) in leaked
        or (example.translation and hash_of(text_key(example.translation)) in leaked)
    }
    return list(leaked_texts.values())


def _seen_by(run: Run, corpora: Corpora) -> Seen:
    """Return what a run or a saved model has seen, from its sketch or else from its data."""
    if seen := sketch.read(run.path) or sketch.read(run.model):
        return seen
    if not run.finished:
        model_folder(run.path)
        raise UnknownTexts(
            f"{run.path} has no record of its training texts. Give the run that made it."
        )
    try:
        settings = settings_of(run, corpora)
    except (UserError, OSError) as error:
        reason = f"the data of {run.name} must be as and where it was, but: {explain(error)}"
        raise UnknownTexts(reason) from None
    return seen_in(settings, _starts(settings) + _safe_teachers(settings, corpora), corpora)


def _hashes(*splits: Split) -> set[int]:
    """Return the hashes of the splits' texts, and of their translations."""
    translations = (text_key(text) for split in splits for text in split.translations or () if text)
    return {hash_of(key) for key in chain(*(split.keys for split in splits), translations) if key}
