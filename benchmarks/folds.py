"""Settings are compared on the same folds, each with the threshold that the other two choose."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import persuasion
from persuasion import Run, Taxonomy
from persuasion.base.escaping import markdown_table
from persuasion.config import parts
from persuasion.data.taxonomy import LabelMatrix
from persuasion.pipeline.ensembles import EnsemblePlan
from persuasion.pipeline.scheduler import finish
from persuasion.scoring import differences
from persuasion.scoring.objective import OBJECTIVES

FOLDS, RUNS = 3, Path("runs")
COMMON = f"recipe=small folds={FOLDS} evaluate=false threshold=fine tracking=false keep=all"
METRICS = ("hF1", "micro_f1", "macro_f1")


class Labelled(NamedTuple):
    """The examples of a split have these gold and predicted labels."""

    taxonomy: Taxonomy
    ids: list[str]
    gold: LabelMatrix
    predicted: LabelMatrix


Way = Callable[[], Labelled]
Comparison = tuple[str, str, Way, Way]  # both names, then both ways


class Trainer:
    """A trainer makes the runs that are missing. A setting is overrides in one string."""

    def __init__(self, *overrides: str) -> None:
        self.overrides = [*COMMON.split(), *overrides]

    def run(self, setting: str) -> Run:
        run = persuasion.run(persuasion.compose(*self.overrides, *setting.split()))
        assert run
        return run

    def on_folds(self, *settings: str) -> Run:
        return mean_of(
            [self.run(f"{setting} fold={fold}") for setting in settings for fold in range(FOLDS)]
        )

    def way(self, *settings: str) -> Way:
        return lambda: labelled([self.on_folds(*settings)], "validation")


def mean_of(runs: list[Run]) -> Run:
    return finish(EnsemblePlan(runs, "mean", None, parts.shipped_part("threshold", "fine")))


def labelled(runs: Sequence[Run], split: str) -> Labelled:
    ids = [example_id for run in runs for example_id in run.gold(split)[0]]
    gold = np.concatenate([run.gold(split)[1] for run in runs])
    predicted, order = np.concatenate([run.predicted(split)[1] for run in runs]), np.argsort(ids)
    return Labelled(runs[0].taxonomy, sorted(ids), gold[order], predicted[order])


def compared(new: Labelled, old: Labelled) -> list[str]:
    assert new.ids == old.ids
    taxonomy, pair, scores, effects = new.taxonomy, [new.predicted, old.predicted], [], []
    for objective in (OBJECTIVES[name] for name in METRICS):
        scored = differences.scored_labels(objective, taxonomy, new.gold, pair)
        scores.append(f"{scored.scores[0]:.3f}")
        effects.append("{:+.3f} ({:+.3f} to {:+.3f})".format(*differences.difference(scored)))
    return [" / ".join(scores), *effects]


def table(comparisons: Iterable[Comparison], only: Sequence[str] = ("",)) -> str:
    rows = [
        [name, against, *compared(new(), old())]
        for name, against, new, old in comparisons
        if any(word in name for word in only)
    ]
    return markdown_table(["setting", "against", "its scores", *METRICS], rows)
