"""Measure each part's effect on the cross-validated scores, from finished runs. Nothing trains.

    python -m benchmarks.parts

It reads `sweeps=screen`, and every other setting in the folder with the same folds. All scores are
cross-fitted: a fold is labelled by the thresholds, and the stack, that the other folds choose.
"""

import argparse
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np

from persuasion.base import console
from persuasion.base.escaping import markdown_table
from persuasion.config import parts
from persuasion.config.settings import USUAL_METRIC
from persuasion.pipeline.members import Members
from persuasion.reports.selection import select
from persuasion.runs.groups import Group, grouped
from persuasion.runs.listing import runs_to_show
from persuasion.scoring.intervals import estimate, resampled_f1
from persuasion.scoring.metrics import Tally, counts, f1_of, leaf_counts
from persuasion.scoring.mixing import Mixer
from persuasion.scoring.outcomes import cross_fit_ensemble, rule_of

VARIED = ("lr", "head", "loss")
REFERENCES = {"head": "hierarchical", "loss": "bce"}
RULE = "fine"  # some losses move the best threshold to where the paper's grid is coarse
FINAL_RULES = ("global", "fine", "gated")

Tallies = tuple[Tally, Tally]  # over all labels for hF1, and over the leaves for micro-F1


def judged(groups: Sequence[Group], method: str = "mean", rule: str = RULE) -> Tallies:
    members = Members([run for group in groups for run in group.runs])
    examples, scores, _, folds = members.pooled("validation", method)
    gold = members.taxonomy.encode(examples.gold)
    chooser = rule_of(parts.shipped_part("threshold", rule), USUAL_METRIC)
    _, labels = cross_fit_ensemble(
        Mixer(method, ()), chooser, members.taxonomy, scores, gold, folds
    )
    order = np.argsort(examples.ids)
    gold, labels = gold[order], labels[order]
    return counts(gold, labels, axis=1), leaf_counts(members.taxonomy, gold, labels)


def f1(tally: Tally) -> float:
    return float(f1_of(tally.sum(axis=0)))


def row(part: str, against: str, pairs: Sequence[tuple[Tallies, Tallies]]) -> list[str]:
    """Return the mean difference within the pairs, with its interval over resampled examples."""
    cells = [part, against, str(len(pairs)), f"{np.mean([f1(new[0]) for new, _ in pairs]):.3f}"]
    for metric in range(2):
        tallies = [side[metric] for pair in pairs for side in pair]
        signs = np.tile([1, -1], len(pairs)) / len(pairs)
        effect = estimate(list(map(f1, tallies)) @ signs, resampled_f1(tallies) @ signs)
        cells.append("{:+.3f} ({:+.3f} to {:+.3f})".format(*effect))
    return cells


def screened_parts(screen: Sequence[Group]) -> list[list[str]]:
    scores = {tuple(group.choices[key] for key in VARIED): judged([group]) for group in screen}
    rows = []
    for axis, reference in REFERENCES.items():
        place = VARIED.index(axis)
        for choice in sorted({setting[place] for setting in scores} - {reference}):
            pairs = [
                (tallies, scores[(*setting[:place], reference, *setting[place + 1 :])])
                for setting, tallies in scores.items()
                if setting[place] == choice
            ]
            rows.append(row(f"{axis}={choice}", reference, pairs))
    by_global = [judged([group], rule="global") for group in screen]
    for rule in ("fine", "gated", "per_class"):
        changed = [judged([group], rule=rule) for group in screen]
        rows.append(row(f"threshold={rule}", "global", list(zip(changed, by_global, strict=True))))
    return rows


def other_systems(best: Group, rivals: Sequence[Group]) -> list[list[str]]:
    singles = {_name(group): judged([group]) for group in (best, *rivals)}
    reference = singles[_name(best)]
    rows = [row(_name(g), "the screen's best", [(singles[_name(g)], reference)]) for g in rivals]
    winner = max(singles, key=lambda name: f1(singles[name][0]))
    mean, stack = (judged([best, *rivals], method) for method in ("mean", "stack"))
    return [
        *rows,
        row(f"mean of these {len(singles)}", winner, [(mean, singles[winner])]),
        row("their stack", "their mean", [(stack, mean)]),
    ]


def _name(group: Group) -> str:
    return group.choices["model" if group.choices["system"] == "finetune" else "system"]


def candidates(best: Group, rivals: Sequence[Group]) -> list[list[str]]:
    """Score the systems among which `sweeps=best` was chosen. None needs another corpus."""
    standalone = [group for group in (best, *rivals) if not _name(group).endswith("+run")]
    single = max(standalone, key=lambda group: f1(judged([group])[0]))
    transformers = [group for group in standalone if group.choices["system"] == "finetune"]
    systems = [([single], "mean"), *product((transformers, standalone), ("mean", "stack"))]
    return [
        [
            ", ".join(map(_name, groups)),
            method,
            *("{:.4f}, {:.3f}".format(*map(f1, judged(groups, method, r))) for r in FINAL_RULES),
        ]
        for groups, method in systems
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    folder = parser.parse_args().runs
    screen = grouped(run for run in select("screen", folder).runs if run.record.kind == "run")
    best = max(screen, key=lambda group: f1(judged([group])[0]))
    print("The screen's best:", *(f"{key}={best.choices[key]}" for key in VARIED))
    print("Its hF1 and micro-F1: {:.3f}, {:.3f}".format(*map(f1, judged([best]))))

    screened = {run for group in screen for run in group.runs}
    rivals = [
        group
        for group in grouped(run for run in runs_to_show(folder) if run not in screened)
        if group.examples == best.examples and group.choices["system"] != "constant"
    ]
    rows = screened_parts(screen) + (other_systems(best, rivals) if rivals else [])
    header = ["part", "against", "pairs", "hF1", "effect on hF1", "effect on micro-F1"]
    print(markdown_table(header, rows))
    if rivals:
        print("\nhF1 and micro-F1 of the candidates for the best system:")
        print(markdown_table(["members", "method", *FINAL_RULES], candidates(best, rivals)))


if __name__ == "__main__":
    with console.command():
        main()
