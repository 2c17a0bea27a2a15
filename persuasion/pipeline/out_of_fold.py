"""This module gives each training example the scores of a model that never saw it."""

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
from persuasion.runs.folder import Run
from persuasion.runs.groups import grouped
from persuasion.runs.listing import readable_runs, singles_of
from persuasion.scoring.scores import Probabilities

REPEATED = ("seed", "fold", "folds", "evaluate", "refit")


class OutOfFold(NamedTuple):
    """These are a corpus's training and validation examples, with out-of-fold scores."""

    origins: list[str]  # the split that each example came from
    examples: list[Example]
    scores: Probabilities  # the mean over seeds, or over an ensemble's members


def out_of_fold(run: Run, output_dir: Path) -> OutOfFold:
    """Gather the scores from an ensemble's folds, or from folds with this run's settings."""
    members = singles_of(run, output_dir)
    on_folds = run.is_ensemble and all("fold" in member.record.axes for member in members)
    folds_by_member = (
        [members] if on_folds else [_folds_like(member, output_dir) for member in members]
    )
    if (
        len(
            {
                frozenset(fold.record.splits["validation"].hash for fold in folds)
                for folds in folds_by_member
            }
        )
        > 1
    ):
        raise UserError(f"The members of {run.name} have different folds. Review one of them.")
    runs = [fold for folds in folds_by_member for fold in folds]
    by_fold: dict[str, list[Run]] = {}
    for fold_run in runs:
        by_fold.setdefault(fold_run.record.splits["validation"].hash, []).append(fold_run)

    corpora, labels = Corpora(), run.taxonomy.labels
    origins, examples, scores = [], [], []
    for fold in by_fold.values():
        settings = settings_of(fold[0], corpora)
        split = corpora.get(settings).validation
        uncut = before_folds(corpora.as_on_disk(settings.data), settings)
        # Where ids repeat between the two splits, the folds know an example by its position.
        by_id = {
            key: (name, example)
            for name, part in (("train", uncut.train), ("validation", uncut.validation))
            for row, example in enumerate(part)
            for key in (example.id, f"{name}:{row}")
        }
        origins += [by_id[text_id][0] for text_id in split.ids]
        examples += [by_id[text_id][1] for text_id in split.ids]
        by_seed = [seed.scores("validation").aligned(split.ids, labels, seed.path) for seed in fold]
        scores.append(np.mean(by_seed, axis=0))
    return OutOfFold(origins, examples, np.concatenate(scores))


def _folds_like(run: Run, output_dir: Path) -> list[Run]:
    def setting(candidate: Run) -> dict[str, Any]:
        return {
            key: value
            for key, value in cell_identity(candidate.record.settings).items()
            if key not in REPEATED
        }

    aside = run.path.parent / "folds"  # where they do not compete for `best`
    candidates = (
        candidate
        for folder in {output_dir, run.path.parent, aside}
        for candidate in readable_runs(folder)
    )
    folded = (
        candidate
        for candidate in candidates
        if not candidate.is_ensemble and "fold" in candidate.record.axes
    )
    groups = grouped(candidate for candidate in folded if setting(candidate) == setting(run))
    complete = [group for group in groups if len(group.folds) == group.record.settings.folds]
    if complete:
        holding_it = (
            group for group in complete if run.hash in [repeat.hash for repeat in group.runs]
        )
        return next(holding_it, max(complete, key=lambda group: group.record.finished_at)).runs
    config = shlex.quote(str(run.path / "config.yaml"))
    for_folds = (
        ""
        if "fold" in run.record.axes
        else f" folds=3 evaluate=false {shlex.quote(f'output_dir={aside}')}"
    )
    raise UserError(
        f"{run.name} has seen its training texts, so it cannot judge their labels. First train "
        f"it on every fold: persuasion train --from {config} fold=all{for_folds}"
    )
