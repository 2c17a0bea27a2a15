"""This module measures the effect of one choice, from pairs of runs that differ in it alone."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import permutations
from typing import NamedTuple

from persuasion.config.settings import CODE, REPEATS
from persuasion.reports.document import Table, interval_table, interval_text
from persuasion.reports.interactions import Pair, hidden_by_average
from persuasion.reports.resampling import Named, difference_of
from persuasion.runs.choices import LAST_RESORTS, SCHEDULE
from persuasion.runs.folder import Run
from persuasion.runs.groups import Group, experiment, telling_choices
from persuasion.scoring.differences import Difference
from persuasion.scoring.objective import title_of

MOST_VALUES = 8
OF_THE_DATA = ("data", "train_on")
BRINGS_ALONG = {"model": ("lr",), "recipe": SCHEDULE, "data.train_size": ("recipe", *SCHEDULE)}
# For these axes, the choice that the others are measured against if it is there.
REFERENCES = {"head": "flat", "loss": "bce", "style": "cleaned"}
METHOD = (
    "Each pair is two runs that differ in this choice alone, with the same seed. Repeats of one "
    "experiment count once. The interval counts the luck of the texts, seeds and folds; "
    "with one seed it leaves out the luck of training, and so is too narrow."
)
BASELINES_METHOD = (
    "Both are scored on the same texts, and the luck of any seeds and folds is counted. "
    "A gain is clear if its interval leaves out 0."
)


class Effect(NamedTuple):
    """An effect is the change in the metric when one choice takes the place of a reference."""

    axis: str
    choice: str
    reference: str
    pairs: int
    seeds: int
    estimate: Difference | None  # None if every pair is one experiment
    caveat: str | None  # what the average over the other settings hides


def effects(groups: Sequence[Group]) -> list[Effect]:
    """Return the effects of every setting that varies, and has pairs of runs."""
    groups = [group for group in groups if group.record.kind == "run"]
    keys, paired = [key for key in telling_choices(groups) if key not in LAST_RESORTS], []
    for axis in keys:
        choices = _choices_on(groups, axis)
        values = _sorted_values(list(choices.values()))
        if not 1 < len(values) <= MOST_VALUES:
            continue
        reference = REFERENCES[axis] if REFERENCES.get(axis) in values else values[0]
        other_keys = [key for key in keys if key != axis and not _is_part_of(key, axis, groups)]
        for choice in (value for value in values if value != reference):
            if pairs := _pairs(choices, other_keys, axis, choice, reference):
                paired.append(_effect(axis, choice, reference, pairs, other_keys))
    return paired


def _effect(
    axis: str, choice: str, reference: str, pairs: Sequence[Pair], other_keys: Sequence[str]
) -> Effect:
    distinct = {(experiment(a), experiment(b)): (a, b) for a, b in pairs}
    if not (pairs := [pair for (a, b), pair in distinct.items() if a != b]):
        return Effect(axis, choice, reference, 0, 0, None, None)
    runs, partners = zip(*pairs, strict=True)
    seeds = {run.record.axes["seed"] for run in runs}
    estimate = difference_of(runs, partners, runs[0].record.data.headline)
    caveat = hidden_by_average(f"{axis}={choice} against {reference}", pairs, other_keys)
    return Effect(axis, choice, reference, len(pairs), len(seeds), estimate, caveat)


def baselines_tables(
    suffix: str, named: Named, baselines: Callable[[Group], list[Group]]
) -> list[Table]:
    """Return the table of each setting's gain over its baselines, or none without any.

    Two intervals may overlap where the difference on the same examples is clear.
    """
    records = []
    for name, group in named:
        for baseline in baselines(group):
            value, low, high, _ = difference_of(group.runs, baseline.runs, group.headline_split)
            record = {"setting": name, "baseline": baseline.choices["system"]}
            records.append(record | {"value": value, "low": low, "high": high})
    header = ["setting", "baseline", f"gain in {title_of(named[0][1].metric)}"]
    table = interval_table(f"baselines{suffix}", "Against the baselines", header, records, "+")
    table.notes = [BASELINES_METHOD]
    return [table] if records else []


def _choices_on(groups: Sequence[Group], axis: str) -> dict[Group, str]:
    """Return each group's choice on an axis. Two versions of a user's code are two choices."""
    codes = {
        group: (group.choices[axis], group.choices.get(f"{axis}.{CODE}"))
        for group in groups
        if axis in group.choices
    }
    versions = Counter(name for name, _ in set(codes.values()))
    return {
        group: f"{name} ({code})" if versions[name] > 1 else name
        for group, (name, code) in codes.items()
    }


def _sorted_values(values: list[str]) -> list[str]:
    """Sort numbers from the least, and put what is switched off first."""
    try:
        return sorted(set(values), key=lambda value: -1 if value == "None" else float(value))
    except ValueError:
        switched_off = ("none", "None", "False")
        return sorted(dict.fromkeys(values), key=lambda value: value not in switched_off)


def _is_part_of(key: str, axis: str, groups: Sequence[Group]) -> bool:
    """Return whether a key comes with the choice on an axis, as a model's learning rate does."""
    pairs = {(group.choices.get(axis), group.choices.get(key)) for group in groups}
    may_follow = key.startswith(f"{axis}.") or key in BRINGS_ALONG.get(axis, ())
    return may_follow and len(pairs) == len({choice for choice, _ in pairs})


def effects_table(paired: Sequence[Effect], metric: str, suffix: str) -> Table:
    rows, records = [], []
    for effect in paired:
        value, low, high, _ = effect.estimate or (None,) * 4
        figures = ["none", "the same training and labels"]
        if effect.estimate:
            figures = [f"{value:+.3f}", interval_text(low, high, "+")]
        change = f"{effect.choice} against {effect.reference}"
        rows.append([effect.axis, change, str(effect.pairs), str(effect.seeds), *figures])
        record = {key: field for key, field in effect._asdict().items() if key != "estimate"}
        ends = {"low": low, "high": high, "caveat": record.pop("caveat")}
        records.append(record | {f"{metric}_change": value} | ends)
    header = ["axis", "change", "pairs", "seeds", f"effect on {title_of(metric)}", "95% interval"]
    table = Table(f"effects{suffix}", "Paired effects", header, rows, [METHOD], records)
    table.legend = [effect.caveat for effect in paired if effect.caveat]
    return table


def _pairs(
    choices: Mapping[Group, str], other_keys: Sequence[str], axis: str, choice: str, reference: str
) -> list[Pair]:
    def alike(group: Group, other_group: Group, key: str) -> bool:
        """Return whether two agree on a key. One system, head or loss may lack an option."""
        values = {group.choices.get(key), other_group.choices.get(key)}
        is_an_option = axis == "system" or key.startswith(f"{axis}.")
        return len(values) == 1 or (None in values and is_an_option)

    def repeat(run: Run) -> list[str | None]:
        return [run.record.axes.get(key) for key in REPEATS]

    return [
        (run, partner)
        for group, other_group in permutations(choices, 2)
        if (choices[group], choices[other_group]) == (choice, reference)
        and (
            group.data_version == other_group.data_version or axis.partition(".")[0] in OF_THE_DATA
        )
        and all(alike(group, other_group, key) for key in other_keys)
        for run in group.runs
        for partner in other_group.runs
        if repeat(run) == repeat(partner)
    ]
