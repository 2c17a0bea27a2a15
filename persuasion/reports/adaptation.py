"""Before and after an adaptation, all of it cross-fitted."""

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
from persuasion.scoring import intervals
from persuasion.scoring.calibration import Calibration
from persuasion.scoring.metrics import counts, f1_of
from persuasion.scoring.objective import title_of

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


def figures_of(found: Adaptation) -> Figures:
    taxonomy, gold = found.original.taxonomy, found.gold
    before, after = found.candidates[AS_IT_WAS], found.candidates[found.chosen]
    ways: dict[str, Figures] = {}
    for name, one in found.candidates.items():
        said = found.before if name == AS_IT_WAS else one.probabilities
        ways[name] = {"calibration_error": Calibration.of(said, gold).error}
        for metric in METRICS:
            values = [metric.measure(taxonomy, gold, own.labels) for own in (one, before)]
            draws = intervals.resampled(metric, taxonomy, gold, [one.labels, before.labels])
            gain = intervals.difference(values, draws)[0]
            ways[name] |= {metric.name: values[0], f"{metric.name}_gain": list(gain)}
    constant: Figures = {}
    for metric in METRICS:
        both = [after.labels, found.constants[metric.name]]
        values = [metric.measure(taxonomy, gold, one) for one in both]
        lead = intervals.difference(values, intervals.resampled(metric, taxonomy, gold, both))[0]
        constant |= {metric.name: values[1], f"{metric.name}_lead": list(lead)}
    old, new = (counts(gold, one.labels, axis=0) for one in (before, after))
    labels = {
        label: {
            "gold": int(old[at, 2]),
            "f1_before": float(f1_of(old[at])),
            "f1_after": float(f1_of(new[at])),
            "threshold": float(after.decision.shown_thresholds[at]),
        }
        for at, label in enumerate(taxonomy.labels)
    }
    shown = sorted(
        (one for one in taxonomy.leaves if labels[one]["gold"]),
        key=lambda one: -labels[one]["gold"],
    )
    return {
        "texts": len(gold),
        "chosen": found.chosen,
        "starts_again": found.starts_again,
        "ways": ways,
        "constant": constant,
        "labels": labels,
        "shown": shown,
    }


def for_the_terminal(figures: Figures) -> str:
    return "\n\n".join([*(plain_table(*one) for one in _tables(figures)), _verdict(figures)])


def for_the_card(figures: Figures) -> str:
    return "\n".join(
        [f"{_verdict(figures)}\n", *(markdown_table(*one) for one in _tables(figures))]
    )


def _verdict(figures: Figures) -> str:
    leads = {title_of(one.name): figures["constant"][f"{one.name}_lead"] for one in METRICS}
    said = " and ".join(f"{GAIN.format(*lead)} in {title}" for title, lead in leads.items())
    is_better = any(low > 0 for _, low, _ in leads.values())
    lines = [
        *[STARTS_AGAIN] * figures["starts_again"],
        VERDICTS[figures["chosen"]],
        f"Against the constant, which gives every text the same labels, it has {said}.",
        *[LEVEL] * (not is_better),
        f"The figures are cross-fitted on {FOLDS} folds of the {figures['texts']:,} labelled "
        "texts, and a gain has its 95% interval.",
    ]
    return "\n".join(lines)


def _tables(figures: Figures) -> list[tuple[list[str], list[list[str]]]]:
    labels = [
        [one_line(name, 60), str(one["gold"]), f"{one['f1_before']:.2f}", f"{one['f1_after']:.2f}"]
        for name, one in ((name, figures["labels"][name]) for name in figures["shown"])
    ]
    ways = []
    for name, one in figures["ways"].items():
        row = ["before" if name == AS_IT_WAS else name + " (after)" * (name == figures["chosen"])]
        for metric in METRICS:
            gain = GAIN.format(*one[f"{metric.name}_gain"])
            row += [f"{one[metric.name]:.3f}", "" if name == AS_IT_WAS else gain]
        ways.append([*row, f"{one['calibration_error']:.3f}"])
    values = (f"{figures['constant'][metric.name]:.3f}" for metric in METRICS)
    ways.append(["the constant", *(cell for value in values for cell in (value, "")), ""])
    scores = [title for metric in METRICS for title in (title_of(metric.name), "gain")]
    return [
        (["label", "texts", "F1 before", "after"], labels),
        (["", *scores, "calibration error"], ways),
    ]
