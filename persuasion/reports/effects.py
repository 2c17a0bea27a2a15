"""What changing one choice does to the metric, from pairs of runs that differ in nothing else."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from persuasion.config.settings import CODE, REPEATS
from persuasion.reports.document import Table
from persuasion.reports.resampling import draws_of
from persuasion.runs.choices import LAST_RESORTS, SCHEDULE
from persuasion.runs.folder import Run
from persuasion.runs.groups import Group, experiment, telling_choices
from persuasion.scoring.intervals import Estimate, estimate
from persuasion.scoring.objective import title_of

MOST_VALUES = 8
OF_THE_DATA = ("data", "train_on")
BRINGS_ALONG = {"model": ("lr",), "recipe": SCHEDULE, "data.train_size": ("recipe", *SCHEDULE)}
# For these axes, the choice that the others are measured against if it is there.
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
    """Of every setting that varies, and has pairs."""
    groups = [group for group in groups if group.record.kind == "run"]
    keys, found = [key for key in telling_choices(groups) if key not in LAST_RESORTS], []
    for axis in keys:
        chosen = _chosen(groups, axis)
        values = _in_order(list(chosen.values()))
        if not 1 < len(values) <= MOST_VALUES:
            continue
        reference = REFERENCES[axis] if REFERENCES.get(axis) in values else values[0]
        others = [key for key in keys if key != axis and not _follows(key, axis, groups)]
        for choice in (value for value in values if value != reference):
            if pairs := _pairs(chosen, others, axis, choice, reference):
                distinct = {(experiment(a), experiment(b)): (a, b) for a, b in pairs}
                real = [pair for (a, b), pair in distinct.items() if a != b]
                seeds = {run.record.axes["seed"] for run, _ in real}
                measured = _difference(real) if real else None
                found.append(Effect(axis, choice, reference, len(real), len(seeds), measured))
    return found


def baselines_tables(
    suffix: str, named: Sequence[tuple[str, Group]], baselines: Callable[[Group], list[Group]]
) -> list[Table]:
    """Two intervals may overlap where the difference on the same examples is clear."""
    records = []
    for name, group in named:
        for baseline in baselines(group):
            draws, count = draws_of([*group.runs, *baseline.runs], group.headline), len(group.runs)
            gain = group.mean(group.metric) - baseline.mean(group.metric)
            found = estimate(gain, draws[:, :count].mean(axis=1) - draws[:, count:].mean(axis=1))
            records.append(
                {"setting": name, "baseline": baseline.choices["system"], **found._asdict()}
            )
    rows = [
        [name, baseline, f"{value:+.3f}", f"{low:+.3f} to {high:+.3f}"]
        for name, baseline, value, low, high in map(dict.values, records)
    ]
    header = ["setting", "baseline", f"gain in {title_of(named[0][1].metric)}", "95% interval"]
    notes = ["Both are scored on the same resamples. A gain is clear if its interval leaves out 0."]
    table = Table(f"baselines{suffix}", "Against the baselines", header, rows, notes, records)
    return [table] if rows else []


def _chosen(groups: Sequence[Group], axis: str) -> dict[Group, str]:
    """Return each one's choice. Two versions of a user's code are two choices."""
    named = {
        one: (one.choices[axis], one.choices.get(f"{axis}.{CODE}"))
        for one in groups
        if axis in one.choices
    }
    versions = Counter(name for name, _ in set(named.values()))
    return {
        one: f"{name} ({code})" if versions[name] > 1 else name
        for one, (name, code) in named.items()
    }


def _in_order(values: list[str]) -> list[str]:
    """Numbers from the least. What is switched off comes first."""
    try:
        return sorted(set(values), key=lambda one: -1 if one == "None" else float(one))
    except ValueError:
        return sorted(dict.fromkeys(values), key=lambda one: one not in ("none", "None", "False"))


def _follows(key: str, axis: str, groups: Sequence[Group]) -> bool:
    """Whether it is a part of that choice, as a model's own learning rate is."""
    pairs = {(one.choices.get(axis), one.choices.get(key)) for one in groups}
    may = key.startswith(f"{axis}.") or key in BRINGS_ALONG.get(axis, ())
    return may and len(pairs) == len({choice for choice, _ in pairs})


def effects_table(found: Sequence[Effect], metric: str, suffix: str) -> Table:
    rows, records = [], []
    for effect in found:
        figures = ["none", "the same training and labels"]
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
    chosen: Mapping[Group, str], others: Sequence[str], axis: str, choice: str, reference: str
) -> list[tuple[Run, Run]]:
    def alike(first: Group, second: Group, key: str) -> bool:
        """One system, head or loss has options that another lacks."""
        both = {first.choices.get(key), second.choices.get(key)}
        return len(both) == 1 or (None in both and (axis == "system" or key.startswith(f"{axis}.")))

    def repeat(run: Run) -> list[str | None]:
        return [run.record.axes.get(key) for key in REPEATS]

    return [
        (run, partner)
        for first, second in permutations(chosen, 2)
        if (chosen[first], chosen[second]) == (choice, reference)
        and (first.data_version == second.data_version or axis.partition(".")[0] in OF_THE_DATA)
        and all(alike(first, second, key) for key in others)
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
