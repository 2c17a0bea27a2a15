"""What an earlier model has seen, so that no run is scored on what its teacher or start knows."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file, save

from persuasion.config import Settings
from persuasion.console import counted, explain
from persuasion.data.corpora import Corpora
from persuasion.data.examples import Corpus, Split
from persuasion.errors import UserError
from persuasion.files import check_format
from persuasion.runs.folder import Run
from persuasion.runs.members import singles_of
from persuasion.saved_model import DESCRIPTION, SKETCH, model_folder, opening

SKETCH_FORMAT = 1


class Unknown(UserError):
    """Nothing says what a model has seen. The message is a clause."""


class Seen(NamedTuple):
    """Each text as 64 bits of a hash, from which it cannot be read."""

    trained: set[int]  # also at second hand
    validated: set[int]  # those that chose an epoch


def teacher_of(settings: Settings) -> Run | None:
    if not settings.model.teacher:
        return None
    if ((path := Path(settings.model.teacher).expanduser()) / DESCRIPTION).exists():
        raise UserError(f"model.teacher: give a run, not {path}.")
    return Run.open(path)


def all_teachers(settings: Settings) -> list[Run]:
    return singles_of(teacher, settings.output_folder) if (teacher := teacher_of(settings)) else []


def fit_to_teach(settings: Settings, corpora: Corpora) -> list[Run]:
    """Those members that never saw what the student is scored on: of folds, the student's own."""
    corpus, leaks = corpora.get(settings), {}
    for run in all_teachers(settings):
        if run.taxonomy != corpus.taxonomy:
            raise UserError(f"model.teacher: {run.path} has other labels than {corpus.name}.")
        if "vision" in run.result["axes"]:
            raise UserError(f"model.teacher: {run.name} needs images. Give a run on text alone.")
        try:
            leaks[run] = len(_leaked(seen_by(run.path, corpora), settings, corpora))
        except Unknown as why:
            raise UserError(f"model.teacher may have seen held-out texts: {why}") from None
    if leaks and all(leaks.values()):
        raise UserError(
            f"model.teacher: {settings.model.teacher} has seen {min(leaks.values()):,} of the "
            "texts that its student would be scored on. Train both on one split: for a student "
            "with fold= or refit=true, give the run of `fold=all ensemble.method=mean`."
        )
    return [run for run, count in leaks.items() if not count]


def check_start(settings: Settings, corpora: Corpora, finished: bool) -> None:
    """A finished run stands unless its start is known to have seen its held-out texts."""
    if not (start := settings.model.start_from) or settings.model.start_unchecked:
        return
    way_on = "To go on all the same, add model.start_unchecked=true, which the result records."
    try:
        leaked = _leaked(seen_by(Path(start).expanduser(), corpora), settings, corpora)
    except Unknown as why:
        if finished:
            return
        raise UserError(f"model.start_from may have seen held-out texts: {why} {way_on}") from None
    if leaked:
        raise UserError(
            f"model.start_from: {start} has seen {counted(len(leaked), 'text')} that this run "
            f"would be scored on, such as {min(leaked)[:60]!r}. Hold out other texts, or start "
            f"from another model. {way_on}"
        )


def seen_by(path: Path, corpora: Corpora) -> Seen:
    """By a run or a saved model. Without a sketch, its run's data must be as and where it was."""
    if sketch := next(
        (one for one in (path / SKETCH, path / "model" / SKETCH) if one.is_file()), None
    ):
        with opening(sketch.parent):
            stored = load_file(sketch)
            check_format(sketch, int(stored["format"][0]), SKETCH_FORMAT)
            return Seen(*(set(stored[name].tolist()) for name in Seen._fields))
    in_a_run = path.name == "model" and (path / DESCRIPTION).exists()
    if not (run := Run(path.parent if in_a_run else path)).finished:
        model_folder(path)
        raise Unknown(f"{path} has no record of its training texts. Give the run that made it.")
    try:
        settings = run.settings_for(corpora)
    except (UserError, OSError) as error:
        raise Unknown(
            f"the data of {run.name} must be as and where it was, but: {explain(error)}"
        ) from None
    return seen_in(settings, fit_to_teach(settings, corpora), corpora)


def seen_in(settings: Settings, teachers: Sequence[Run], corpora: Corpora) -> Seen:
    """What a run with these settings sees."""
    corpus, start = corpora.get(settings), settings.model.start_from
    found = Seen(_hashes(*_learnt(corpus)), _hashes(corpus.validation))
    for path in [*(run.path for run in teachers), *([Path(start).expanduser()] if start else [])]:
        earlier = seen_by(path, corpora)
        found = Seen(found.trained | earlier.trained, found.validated | earlier.validated)
    return found


def write_sketch(seen: Seen, model: Path) -> None:
    arrays = {name: np.array(sorted(one), np.int64) for name, one in seen._asdict().items()}
    (model / SKETCH).write_bytes(save(arrays | {"format": np.array([SKETCH_FORMAT])}))


def _leaked(seen: Seen, settings: Settings, corpora: Corpora) -> list[str]:
    """It may share this run's validation. A text that this run trains on too is no leak of its."""
    corpus = corpora.get(replace(settings, evaluate=True, limit=None))
    validation, evaluation = _hashes(corpus.validation), _hashes(*corpus.evaluation.values())
    leaked = (seen.trained & (validation | evaluation)) | (
        (seen.validated - validation) & evaluation
    )
    leaked -= _hashes(corpus.train)
    pairs = (zip(one.keys, one.texts, strict=True) for one in corpus.held_out.values())
    return list({key: text for own in pairs for key, text in own if _hash(key) in leaked}.values())


def _learnt(corpus: Corpus) -> list[Split]:
    return [corpus.train, *(one.split for one in (corpus.added, corpus.unlabelled) if one)]


def _hashes(*splits: Split) -> set[int]:
    return {_hash(key) for split in splits for key in split.keys if key}


def _hash(key: str) -> int:
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest(), signed=True)
