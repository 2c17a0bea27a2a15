"""This module reports a model's scores before and after an adaptation, all cross-fitted."""

from typing import Any

from persuasion.analysis.adapting import (
    AS_IT_WAS,
    FOLDS,
    METRICS,
    RECALIBRATED,
    TRAINED,
    Adaptation,
)
from persuasion.base.console import one_line, plain_table
from persuasion.base.escaping import markdown_table
from persuasion.data.taxonomy import LabelMatrix
from persuasion.scoring import differences
from persuasion.scoring.calibration import Calibration
from persuasion.scoring.metrics import counts, f1_of
from persuasion.scoring.objective import Objective, title_of

Figures = dict[str, Any]
GAIN = "{:+.3f} ({:+.3f} to {:+.3f})"
STARTS_AGAIN = (
    "The sheet has all the texts on which this model was adapted, so it starts again from the "
    "model as it was before that."
)
LEVEL = "So it is not clearly better than the constant. Label more texts, or take another model."
VERDICTS = {
    AS_IT_WAS: "Nothing gained, so it gives the labels of `before`, with calibrated probabilities.",
    RECALIBRATED: "It was recalibrated, and has new thresholds.",
    TRAINED: "It was trained on and recalibrated, and has new thresholds.",
}


def figures_of(adaptation: Adaptation) -> Figures:
    """Return an adaptation's figures as plain data, as `persuasion adapt --json` prints them."""
    taxonomy, gold = adaptation.original.taxonomy, adaptation.gold
    before, after = adaptation.candidates[AS_IT_WAS], adaptation.candidates[adaptation.chosen]

    def compare(metric: Objective, *pair: LabelMatrix) -> tuple[list[float], list[float]]:
        """Return the score of each, and the first one's lead with its interval."""
        scored = differences.scored_labels(metric, taxonomy, gold, pair)
        return list(scored.scores), list(differences.difference(scored)[:3])

    ways: dict[str, Figures] = {}
    for name, candidate in adaptation.candidates.items():
        probabilities = adaptation.before if name == AS_IT_WAS else candidate.probabilities
        ways[name] = {"calibration_error": Calibration.of(probabilities, gold).error}
        for metric in METRICS:
            (value, _), gain = compare(metric, candidate.labels, before.labels)
            ways[name] |= {metric.name: value, f"{metric.name}_gain": gain}
    constant: Figures = {}
    for metric in METRICS:
        (_, value), lead = compare(metric, after.labels, adaptation.constants[metric.name])
        constant |= {metric.name: value, f"{metric.name}_lead": lead}
    old, new = counts(gold, before.labels, axis=0), counts(gold, after.labels, axis=0)
    labels = {
        label: {
            "gold": int(old[column, 2]),
            "f1_before": float(f1_of(old[column])),
            "f1_after": float(f1_of(new[column])),
            "threshold": float(after.decision.shown_thresholds[column]),
        }
        for column, label in enumerate(taxonomy.labels)
    }
    present = (leaf for leaf in taxonomy.leaves if labels[leaf]["gold"])
    return {
        "texts": len(gold),
        "chosen": adaptation.chosen,
        "starts_again": adaptation.starts_again,
        "ways": ways,
        "constant": constant,
        "labels": labels,
        "shown": sorted(present, key=lambda leaf: -labels[leaf]["gold"]),
    }


def for_the_terminal(figures: Figures) -> str:
    """Return the figures as plain tables, with the verdict after them."""
    return "\n\n".join([*(plain_table(*table) for table in _tables(figures)), _verdict(figures)])


def for_the_card(figures: Figures) -> str:
    """Return the verdict and the tables in Markdown, for the adapted model's README."""
    tables = (markdown_table(*table) for table in _tables(figures))
    return "\n".join([f"{_verdict(figures)}\n", *tables])


def _verdict(figures: Figures) -> str:
    leads = {
        title_of(metric.name): figures["constant"][f"{metric.name}_lead"] for metric in METRICS
    }
    comparison = " and ".join(f"{GAIN.format(*lead)} in {title}" for title, lead in leads.items())
    is_better = any(low > 0 for _, low, _ in leads.values())
    lines = [
        *[STARTS_AGAIN] * figures["starts_again"],
        VERDICTS[figures["chosen"]],
        f"Against the constant, which gives every text the same labels, it has {comparison}.",
        *[LEVEL] * (not is_better),
        f"The figures are cross-fitted on {FOLDS} folds of the {figures['texts']:,} labelled "
        "texts, and a gain has its 95% interval.",
    ]
    return "\n".join(lines)


def _tables(figures: Figures) -> list[tuple[list[str], list[list[str]]]]:
    labels = []
    for name in figures["shown"]:
        gold, before, after, _ = figures["labels"][name].values()
        labels.append([one_line(name, 60), str(gold), f"{before:.2f}", f"{after:.2f}"])
    ways = []
    for name, way in figures["ways"].items():
        row = ["before" if name == AS_IT_WAS else name + " (after)" * (name == figures["chosen"])]
        for metric in METRICS:
            gain = GAIN.format(*way[f"{metric.name}_gain"])
            row += [f"{way[metric.name]:.3f}", "" if name == AS_IT_WAS else gain]
        ways.append([*row, f"{way['calibration_error']:.3f}"])
    values = (f"{figures['constant'][metric.name]:.3f}" for metric in METRICS)
    ways.append(["the constant", *(cell for value in values for cell in (value, "")), ""])
    scores = [title for metric in METRICS for title in (title_of(metric.name), "gain")]
    return [
        (["label", "texts", "F1 before", "after"], labels),
        (["", *scores, "calibration error"], ways),
    ]
