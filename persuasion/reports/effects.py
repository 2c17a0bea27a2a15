"""What changing one choice does to the metric, from pairs of runs that differ in nothing else."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from persuasion.config.settings import REPEATS
from persuasion.reports.document import Table
from persuasion.reports.resampling import draws_of
from persuasion.runs.folder import Run
from persuasion.runs.groups import Group, experiment, telling_choices
from persuasion.scoring.intervals import Estimate, estimate
from persuasion.scoring.objective import title_of

# Each axis, and the choice that the others are measured against if it is there.
REFERENCES = {"head": "flat", "loss": "bce", "style": "cleaned"}
METHOD = (
    "Each pair is two runs that differ in this choice alone, with the same seed. Repeats of one "
    "experiment count once. The interval resamples the examples, and the seeds; "
    "with one seed it leaves out the luck of training, and so is too narrow."
)


class Effect(NamedTuple):
    axis: str
    choice: str
    reference: str
    pairs: int
    seeds: int
    estimate: Estimate | None  # None if every pair is one experiment


def effects(groups: Sequence[Group]) -> list[Effect]:
    groups = [group for group in groups if group.record.kind == "run"]
    keys = telling_choices(groups)
    found = []
    for axis, usual in REFERENCES.items():
        values = list(dict.fromkeys(g.choices[axis] for g in groups if axis in g.choices))
        reference = usual if usual in values else next(iter(values), usual)
        for choice in (value for value in values if value != reference):
            if pairs := _pairs(groups, [k for k in keys if k != axis], axis, choice, reference):
                distinct = {(experiment(a), experiment(b)): (a, b) for a, b in pairs}
                real = [pair for (a, b), pair in distinct.items() if a != b]
                seeds = {run.record.axes["seed"] for run, _ in real}
                measured = _difference(real) if real else None
                found.append(Effect(axis, choice, reference, len(real), len(seeds), measured))
    return found


def effects_table(found: Sequence[Effect], metric: str, suffix: str) -> Table:
    rows, records = [], []
    for effect in found:
        figures = ["none", "the same tokens, so the same training"]
        if effect.estimate:
            value, low, high = effect.estimate
            figures = [f"{value:+.3f}", f"{low:+.3f} to {high:+.3f}"]
        change = f"{effect.choice} against {effect.reference}"
        rows.append([effect.axis, change, str(effect.pairs), str(effect.seeds), *figures])
        record = effect._asdict()
        numbers = zip(
            (f"{metric}_change", "low", "high"), record.pop("estimate") or [None] * 3, strict=True
        )
        records.append(record | dict(numbers))
    header = ["axis", "change", "pairs", "seeds", f"effect on {title_of(metric)}", "95% interval"]
    return Table(f"effects{suffix}", "Paired effects", header, rows, [METHOD], records)


def _pairs(
    groups: Sequence[Group], others: Sequence[str], axis: str, choice: str, reference: str
) -> list[tuple[Run, Run]]:
    def repeat(run: Run) -> list[str | None]:
        return [run.record.axes.get(key) for key in REPEATS]

    return [
        (run, partner)
        for first, second in permutations(groups, 2)
        if (first.choices.get(axis), second.choices.get(axis)) == (choice, reference)
        and first.data_version == second.data_version
        and all(first.choices.get(key) == second.choices.get(key) for key in others)
        for run in first.runs
        for partner in second.runs
        if repeat(run) == repeat(partner)
    ]


def _difference(pairs: Sequence[tuple[Run, Run]]) -> Estimate:
    split, metric = pairs[0][0].record.data.headline, pairs[0][0].metric
    draws = draws_of([run for pair in pairs for run in pair], split)
    differences = draws[:, 0::2] - draws[:, 1::2]

    seeds, seed_of = np.unique([run.record.axes["seed"] for run, _ in pairs], return_inverse=True)
    even = np.full(len(seeds), 1 / len(seeds))
    weights = np.random.default_rng(1).multinomial(len(seeds), even, len(differences))[:, seed_of]
    observed = np.mean(
        [first.headline[metric] - second.headline[metric] for first, second in pairs]
    )
    return estimate(float(observed), np.average(differences, axis=1, weights=weights))
