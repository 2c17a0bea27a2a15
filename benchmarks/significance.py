"""How often `report --against` finds a difference that is not there, and one that is.

python -m benchmarks.significance designs|cases|learners [--trials N]

`designs` and `cases` invent the labels of two systems that are equally good, and then give one a
true gain. `learners` trains two that are equally good. A cell is the share of comparisons with
p < 0.05, in per cent.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
from sklearn.linear_model import Perceptron

from persuasion import Taxonomy
from persuasion.base.escaping import markdown_table
from persuasion.data.taxonomy import LabelMatrix
from persuasion.scoring.differences import LEVEL, Repeat, Scored, difference, joined, scored_labels
from persuasion.scoring.objective import OBJECTIVES

RATES = np.geomspace(0.5, 0.01, 8)  # of the labels
TAXONOMY = Taxonomy({f"label {number}": [] for number in range(len(RATES))})
# These are in the units of `skill`, of which 0.1 is about 0.03 of micro-F1.
SKILL, GAIN, LITTLE_LUCK, MUCH_LUCK = 2.0, 0.2, 0.02, 0.1
MOST_SEEDS = 10

Runs = dict[Repeat, LabelMatrix]  # a system's predictions
Comparison = tuple[Sequence[LabelMatrix], Runs, Runs]  # the gold labels, once or for each fold
Draw = Callable[[np.random.Generator], Comparison]


@dataclass(frozen=True)
class Design:
    """A design says how two systems are repeated and scored, and how much luck is in a training."""

    seeds: Sequence[int] = range(5)
    folds: int = 1
    texts: int = 200
    luck: float = MUCH_LUCK
    other_seeds: Sequence[int] | None = None  # of the second system, if they differ
    other_luck: float | None = None
    shared_luck: float = 0  # that a seed brings to both systems
    own_texts: bool = False  # whether each fold is scored on other texts, as on validation
    metric: str = "micro_f1"
    gain: float = 0  # of the first system

    def draw(self, random: np.random.Generator) -> Comparison:
        """Invent a test split, and each run's labels for it.

        Some texts are hard for both systems, some for one, and some for one run. A seed and a
        fold each move the skill of all their runs, and each run has luck of its own.
        """
        shape = (self.folds if self.own_texts else 1, self.texts, len(RATES))
        gold, hardness = random.random(shape) < RATES, random.normal(0, 0.8, shape)
        shared = random.normal(0, self.shared_luck, MOST_SEEDS)

        def runs(seeds: Sequence[int], luck: float, skill: float) -> Runs:
            blind_spots = hardness + random.normal(0, 0.3, shape)
            spread = luck / np.sqrt(2)
            by_seed = shared + random.normal(0, spread, MOST_SEEDS)
            by_fold = random.normal(0, spread, self.folds) * (self.folds > 1)
            predictions = {}
            for seed, fold in product(seeds, range(self.folds)):
                split = fold % len(gold)
                run_skill = skill + by_seed[seed] + by_fold[fold] + random.normal(0, spread)
                scores = run_skill * gold[split] + blind_spots[split]
                predictions[Repeat(seed, fold)] = random.normal(scores, 0.3) > 1.7
            return predictions

        other_luck = self.luck if self.other_luck is None else self.other_luck
        first = runs(self.seeds, self.luck, SKILL + self.gain)
        return list(gold), first, runs(self.other_seeds or self.seeds, other_luck, SKILL)


def _scored(comparison: Comparison, metric: str) -> Scored:
    golds, first, second = comparison
    runs, parts = [*first.items(), *second.items()], []
    for fold, gold in enumerate(golds):
        places = [n for n, run in enumerate(runs) if len(golds) == 1 or run[0].fold == fold]
        predictions = [runs[place][1] for place in places]
        parts.append((places, scored_labels(OBJECTIVES[metric], TAXONOMY, gold, predictions)))
    return joined(parts)


def outcomes(draw: Draw, trials: int, metric: str = "micro_f1") -> tuple[float, float, float]:
    """Return the share with p < 0.05, the same if only the texts count, and the mean difference."""
    random, trial_outcomes = np.random.default_rng(0), []
    for _ in range(trials):
        _, first, second = comparison = draw(random)
        scored = _scored(comparison, metric)
        full = difference(scored, list(first), list(second))
        of_texts = difference(scored, [Repeat()] * len(first), [Repeat()] * len(second))
        trial_outcomes.append((full.p < LEVEL, of_texts.p < LEVEL, full.value))
    share, texts_share, mean_difference = np.mean(trial_outcomes, axis=0)
    return share, texts_share, mean_difference


def _cells(design: Design, trials: int) -> list[str]:
    share, texts_share, _ = outcomes(design.draw, trials, design.metric)
    power, _, gain = outcomes(replace(design, gain=GAIN).draw, trials // 5, design.metric)
    return [f"{100 * share:.1f}", f"{100 * texts_share:.1f}", f"{100 * power:.0f}", f"{gain:+.3f}"]


def designs(trials: int) -> Iterator[list[str]]:
    lucks = {"little": LITTLE_LUCK, "much": MUCH_LUCK}
    for seeds, folds, texts, luck in product((1, 2, 3, 5), (1, 5), (60, 1000), lucks):
        name = f"seeds {seeds}, folds {folds}, texts {texts}, {luck} luck"
        yield [name, *_cells(Design(range(seeds), folds, texts, lucks[luck]), trials)]


def cases(trials: int) -> Iterator[list[str]]:
    named = {
        "deterministic": Design([0], luck=0),
        "deterministic, 60 texts": Design([0], luck=0, texts=60),
        "deterministic, macro-F1": Design([0], luck=0, metric="macro_f1"),
        "deterministic, macro-F1, 60 texts": Design([0], luck=0, texts=60, metric="macro_f1"),
        "deterministic, accuracy": Design([0], luck=0, metric="accuracy"),
        "2 seeds": Design(range(2)),
        "3 seeds": Design(range(3)),
        "5 seeds": Design(),
        "10 seeds": Design(range(10)),
        "5 seeds, macro-F1": Design(metric="macro_f1"),
        "5 seeds, accuracy": Design(metric="accuracy"),
        "5 seeds whose luck both share": Design(shared_luck=MUCH_LUCK),
        "5 seeds against 5 others": Design(other_seeds=range(5, 10)),
        "5 seeds against 2 of them": Design(other_seeds=range(2)),
        "5 seeds against a deterministic system": Design(other_seeds=[0], other_luck=0),
        "3 seeds, 5 folds on validation": Design(range(3), folds=5, own_texts=True),
        "3 seeds, four times the luck, 1000 texts": Design(range(3), luck=0.4, texts=1000),
    }
    for name, design in named.items():
        yield [name, *_cells(design, trials)]


def _trained(seeds: int, folds: int, split: str, random: np.random.Generator) -> Comparison:
    """Train perceptrons on a new corpus. Each system has its own features, which are as good."""
    size = 200
    rows, gold = np.arange(2 * size), np.zeros((2 * size, len(RATES)), bool)
    gold[:, 0] = random.random(2 * size) < 0.5
    features = random.normal(0, 1, (2, 2 * size, 10)) + 0.4 * (gold[:, :1] - 0.5)
    held_out = [(rows < size) & (rows % folds == fold) & (folds > 1) for fold in range(folds)]
    tests = held_out if split == "validation" else [rows >= size]
    systems: list[Runs] = [{}, {}]
    for system, seed, fold in product(range(2), range(seeds), range(folds)):
        train, test = (rows < size) & ~held_out[fold], tests[fold % len(tests)]
        model = Perceptron(max_iter=5, tol=None, random_state=seed)
        model.fit(features[system, train], gold[train, 0])
        labels = systems[system][Repeat(seed, fold)] = np.zeros_like(gold[test])
        labels[:, 0] = model.predict(features[system, test])
    return [gold[test] for test in tests], systems[0], systems[1]


def learners(trials: int) -> Iterator[list[str]]:
    for seeds, folds, split in ((5, 1, "test"), *product((1, 3), [5], ("test", "validation"))):
        share, texts_share, _ = outcomes(partial(_trained, seeds, folds, split), trials)
        name = f"seeds {seeds}, folds {folds}, on {split}"
        yield [name, f"{100 * share:.1f}", f"{100 * texts_share:.1f}", "", ""]


def main() -> None:
    tables = {table.__name__: table for table in (designs, cases, learners)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--trials", type=int, default=1000)
    options = parser.parse_args()
    header = ["design", "false findings", "if only texts count", "true gains found", "true gain"]
    print(markdown_table(header, list(tables[options.table](options.trials))))


if __name__ == "__main__":
    main()
