"""This module sums up a result in a few lines, for the terminal and the model card."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from persuasion.base.console import plain_table, pluralize
from persuasion.base.errors import first_few
from persuasion.formats.result import Result
from persuasion.runs import corpus_table
from persuasion.scoring.metrics import judged_labels
from persuasion.scoring.objective import HF1, score_names, title_of
from persuasion.scoring.spans import SPAN_F1

ROUNDING = 1e-9
NO_BETTER = "does not beat the constant"
REFITTED = "It was refitted on all folds. Its validation scores are those of the folds' own models"


def score_table(result: Result) -> tuple[list[str], list[list[str]]]:
    """Return the header and the rows of the table that has a row for each split."""
    metric = result.objective
    names, splits = score_names(metric), result.splits
    has_spans = any(SPAN_F1 in metrics for metrics in result.metrics.values())
    spans = [SPAN_F1, f"{SPAN_F1}_interval"] if has_spans and metric != SPAN_F1 else []
    translated = any(split.translation != "none" for split in splits.values())
    rows = [
        [
            split,
            str(metrics["examples"]),
            *([splits[split].translation] if translated else []),
            *(_figure(metrics, key) for key in names),
            _figure(metrics, f"{metric}_interval"),
            *(_figure(metrics, key) for key in spans),
        ]
        for split, metrics in result.scored.items()
    ]
    start = ["split", "examples", *(["translation"] if translated else [])]
    end = [title_of(SPAN_F1), "its interval"] if spans else []
    return [*start, *map(title_of, names), "95% interval", *end], rows


def _figure(metrics: Mapping[str, Any], key: str) -> str:
    if key not in metrics:
        return "-"
    return (
        "{:.3f} to {:.3f}".format(*metrics[key])
        if key.endswith("_interval")
        else f"{metrics[key]:.3f}"
    )


def never_predicted(result: Result, most_names: int) -> str | None:
    """Return a sentence on the labels that the run never gave on validation, if any."""
    labels = judged_labels(result.metrics["validation"])
    silent = [name for name, metrics in labels.items() if not metrics["predicted"]]
    silent.sort(key=lambda name: -labels[name]["gold"])
    if not silent or result.data.described:
        return None
    names = first_few(silent, most_names)
    return f"Never predicted on validation ({len(silent)} of {len(labels)}): {names}."


def beats_the_constant(result: Result) -> bool:
    # Its score is 0 where no text has a label.
    if not result.constant or result.axes["system"] == "constant" or result.data.described:
        return True
    return bool(_against_the_constant(result) > result.constant + ROUNDING)


def _against_the_constant(result: Result) -> float:
    """Return the score to compare with a constant's, which is hF1 if the metric is of spans."""
    by_spans = result.objective == SPAN_F1
    return float(result.metrics["validation"][HF1.name] if by_spans else result.cross_fitted or 0)


def remarks(result: Result) -> list[str]:
    """Return the sentences that a reader of the result's scores must know."""
    sentences = [result.threshold_note] if result.threshold_note else []
    if not beats_the_constant(result):
        sentences.append(
            f"It {NO_BETTER} on validation: it scores "
            f"{_against_the_constant(result):.3f}, and giving every text the same labels scores "
            f"up to {result.constant:.3f}."
        )
    return sentences + data_remarks(result)


def data_remarks(result: Result) -> list[str]:
    """Return a sentence for each thing that was left out of the data, cut or not read."""
    data, sentences = result.data, []
    if dropped := data.dropped_copies:
        sentences.append(
            f"Training left out {pluralize(dropped, 'example')}, as copies of held-out texts."
        )
    for key, title in {
        "also_in_train": "Texts that are also in train",
        "in_windows": "Long texts that were read in windows",
        "cut": "Texts that were cut at the length limit",
        "skipped": "Texts without words, which got no labels",
        "unanswered": "Replies that could not be read, and count as the constant's labels",
    }.items():
        splits = {"train": data, **result.splits}.items()
        if counts := [
            f"{count:,} of {name}" for name, facts in splits if (count := getattr(facts, key, 0))
        ]:
            sentences.append(f"{title}: {', '.join(counts)}.")
    if data.left_out:
        sentences.append("With fold_by=corpus, validation is a corpus that the model has not seen.")
    if data.start_unchecked:
        sentences.append("The model that it started from may have seen its held-out texts.")
    return sentences


def overview(result: Result, path: Path) -> str:
    """Return what `persuasion train` prints at the end of a run."""
    submissions = [
        f"{split} has no gold labels. Its submission file: {path / 'predictions' / split}.json"
        for split in result.splits
        if split not in result.metrics
    ]
    table = plain_table(*score_table(result)) if result.scored else None
    lines = [table, never_predicted(result, 8), *submissions]
    if columns := corpus_table.of_result(result):
        lines.insert(1, plain_table(*corpus_table.matrix(columns)))
    if result.cross_fitted is not None and not result.data.described:
        title, score = title_of(result.objective), result.cross_fitted
        lines.insert(1, f"Runs are ranked by the cross-fitted {title} on validation: {score:.3f}.")
    lines += [f"{REFITTED}." if result.refit else None, result.data.caveat]
    lines += remarks(result)
    if result.kind == "ensemble":
        rule = " votes give a label" if result.votes else f", threshold={result.axes['threshold']}"
        lines.insert(0, f"Ensemble: {result.axes['method']}{rule}")
    return "\n".join(filter(None, [*lines, f"Saved in {path}"]))
