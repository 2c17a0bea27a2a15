"""Each training example with the scores of a model that never saw it."""

import shlex
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from persuasion.base.errors import UserError
from persuasion.corpora.arranging import before_folds
from persuasion.corpora.loading import Corpora
from persuasion.data.examples import Example
from persuasion.formats.hashes import cell_identity
from persuasion.pipeline.leaks import settings_of
from persuasion.runs.folder import Run, singles_of, whole_runs
from persuasion.runs.groups import grouped
from persuasion.scoring.scores import Probabilities

REPEATED = ("seed", "fold", "folds", "evaluate", "refit")


class OutOfFold(NamedTuple):
    origins: list[str]  # the split that each example came from
    examples: list[Example]
    scores: Probabilities  # the mean over seeds, or over an ensemble's members


def out_of_fold(run: Run, output_dir: Path) -> OutOfFold:
    """From an ensemble's members, or from the folds that have this run's settings."""
    members = singles_of(run, output_dir)
    on_folds = run.is_ensemble and all("fold" in one.record.axes for one in members)
    each = [members] if on_folds else [_folds_like(one, output_dir) for one in members]
    if len({frozenset(one.record.splits["validation"].hash for one in own) for own in each}) > 1:
        raise UserError(f"The members of {run.name} have different folds. Review one of them.")
    runs = [one for own in each for one in own]
    by_fold: dict[str, list[Run]] = {}
    for one in runs:
        by_fold.setdefault(one.record.splits["validation"].hash, []).append(one)

    corpora, labels = Corpora(), run.taxonomy.labels
    origins, examples, scores = [], [], []
    for fold in by_fold.values():
        settings = settings_of(fold[0], corpora)
        split = corpora.get(settings).validation
        uncut = before_folds(corpora.as_on_disk(settings.data), settings)
        # Where ids repeat between the two splits, the folds know an example by its position.
        known = {
            key: (name, one)
            for name, part in (("train", uncut.train), ("validation", uncut.validation))
            for row, one in enumerate(part)
            for key in (one.id, f"{name}:{row}")
        }
        origins += [known[one][0] for one in split.ids]
        examples += [known[one][1] for one in split.ids]
        said = [one.scores("validation").aligned(split.ids, labels, one.path) for one in fold]
        scores.append(np.mean(said, axis=0))
    return OutOfFold(origins, examples, np.concatenate(scores))


def _folds_like(run: Run, output_dir: Path) -> list[Run]:
    def setting(one: Run) -> dict[str, Any]:
        return {k: v for k, v in cell_identity(one.record.settings).items() if k not in REPEATED}

    aside = run.path.parent / "folds"  # where they do not compete for `best`
    others = (one for folder in {output_dir, run.path.parent, aside} for one in whole_runs(folder))
    folded = (one for one in others if not one.is_ensemble and "fold" in one.record.axes)
    groups = grouped(one for one in folded if setting(one) == setting(run))
    whole = [g for g in groups if len(g.folds) == g.record.settings.folds]
    if whole:
        own = (g for g in whole if run.hash in [one.hash for one in g.runs])
        return next(own, max(whole, key=lambda group: group.record.finished_at)).runs
    config = shlex.quote(str(run.path / "config.yaml"))
    more = (
        ""
        if "fold" in run.record.axes
        else f" folds=3 evaluate=false {shlex.quote(f'output_dir={aside}')}"
    )
    raise UserError(
        f"{run.name} has seen its training texts, so it cannot judge their labels. First train "
        f"it on every fold: persuasion train --from {config} fold=all{more}"
    )
