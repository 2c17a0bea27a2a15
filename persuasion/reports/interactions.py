"""This module says when an effect's average hides that it depends on another setting."""

from collections.abc import Sequence
from math import comb
from statistics import mean

from persuasion.reports.resampling import compared_score, repeat_of, scored_runs
from persuasion.runs.choices import choices_of
from persuasion.runs.folder import Run
from persuasion.scoring.differences import LEVEL, Repeat, difference

SMALLEST_GAP = 0.002  # that three decimals show
UNCLEAR = " These runs are too few to tell that gap from chance."

Pair = tuple[Run, Run]  # with a choice, and with its reference


def hidden_by_average(change: str, pairs: Sequence[Pair], keys: Sequence[str]) -> str | None:
    """Return a sentence if the effect depends on one of these keys, naming that which matters most.

    It does if it strays from the average by half of that, and if either the gap or the average is
    more than the luck of the texts. So an average that looks like a finding is never left alone.
    """
    average, findings = _mean_change(pairs), []
    for key in keys:
        parts: dict[str, list[Pair]] = {}
        for pair in pairs:
            choices = choices_of(pair[1].record) | choices_of(pair[0].record)
            parts.setdefault(choices.get(key, "none"), []).append(pair)
        changes = {value: _mean_change(part) for value, part in parts.items()}
        ordered = sorted(changes, key=lambda value: changes[value], reverse=average < 0)
        ends = ordered[0], ordered[-1]
        gap = abs(changes[ends[0]] - changes[ends[1]])
        strays = max(abs(changes[value] - average) for value in ends) >= abs(average) / 2
        if gap < SMALLEST_GAP or not strays:
            continue
        # The ends were picked from all pairs of values.
        level = LEVEL / comb(len(parts), 2)
        p, texts_p = _p_values(_crossed(parts[ends[0]], parts[ends[1]]))
        if texts_p < level or _p_values(pairs)[1] < LEVEL:
            figures = " and ".join(f"{changes[value]:+.3f} with {key}={value}" for value in ends)
            sentence = f"The effect of {change} is {average:+.3f} on average, but {figures}."
            findings.append((gap, sentence + UNCLEAR * (p >= level)))
    return max(findings)[1] if findings else None


def _mean_change(pairs: Sequence[Pair]) -> float:
    split = pairs[0][0].record.data.headline
    return mean(compared_score(run, split) - compared_score(other, split) for run, other in pairs)


def _crossed(pairs: Sequence[Pair], other_pairs: Sequence[Pair]) -> list[Pair]:
    """Return pairs whose mean change is half the gap between two effects, matched seed by seed."""
    unmatched: dict[Repeat, list[Pair]] = {}
    for pair in other_pairs:
        unmatched.setdefault(repeat_of(pair[0]), []).append(pair)
    crossed = []
    for pair in pairs:
        if partners := unmatched.get(repeat_of(pair[0])):
            crossed += [pair, partners.pop()[::-1]]
    return crossed


def _p_values(pairs: Sequence[Pair]) -> tuple[float, float]:
    """Return the p-value of the pairs' mean change, and the same if only the texts are chance."""
    if not pairs:
        return 1, 1
    runs, others = zip(*pairs, strict=True)
    scored = scored_runs([*runs, *others], runs[0].record.data.headline)
    repeats, unrepeated = list(map(repeat_of, runs)), [Repeat()] * len(runs)
    return difference(scored, repeats, repeats).p, difference(scored, unrepeated, unrepeated).p
