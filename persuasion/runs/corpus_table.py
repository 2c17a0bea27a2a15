"""This module makes the table of models against corpora, and says the same in words for one."""

from collections.abc import Mapping, Sequence
from typing import Any

from persuasion.data.languages import name_of
from persuasion.formats.result import Mixed, Result
from persuasion.scoring.by_corpus import AUC, FLAGGED, MEASURES
from persuasion.scoring.outcomes import VALIDATION

NOTE = (
    "Only the labels that a corpus judged count. Where half of its texts are positive, F1 is "
    "high for a constant, so go by AUC: the mean over its labels, which is 0.5 by chance. In "
    "brackets are 95% intervals."
)
LEFT_OUT = "Each corpus is scored by a model that neither trained nor chose anything on it."

Records = Sequence[Mapping[str, Any]]  # of one model, as `by_corpus.as_records` gives them


def matrix(models: Mapping[str, Records]) -> tuple[list[str], list[list[str]]]:
    """Return a table with a column for each model, and a row for each corpus and measure."""
    cells = [
        {(record["corpus"], record["language"], record["examples"]): record for record in records}
        for records in models.values()
    ]
    parts = list(dict.fromkeys(part for column in cells for part in column))
    corpora = list(dict.fromkeys(part[0] for part in parts))
    rows = []
    for part in sorted(parts, key=lambda part: corpora.index(part[0])):
        for key, title in MEASURES.items():
            if any(values := [column.get(part, {}).get(key) for column in cells]):
                figures = (_figure(key, value) if value else "-" for value in values)
                rows.append([part[0], part[1], f"{part[2]:,}", title, *figures])
    return ["corpus", "language", "texts", "measure", *models], rows


def of_result(result: Result) -> dict[str, Records]:
    """Return a column for each split, and for validation if it is all there is or was unseen."""
    with_validation = (
        (VALIDATION,) if result.data.left_out or result.data.headline == VALIDATION else ()
    )
    return {
        "left out" if split == VALIDATION and result.data.left_out else split: metrics["corpora"]
        for split, metrics in result.metrics.items()
        if "corpora" in metrics and (split in with_validation or not split.startswith(VALIDATION))
    }


def in_words(records: Records, about: Mapping[str, Mixed]) -> list[str]:
    """Return a sentence for each corpus."""
    by_corpus: dict[str, list[Mapping[str, Any]]] = {}
    for record in records:
        by_corpus.setdefault(record["corpus"], []).append(record)
    sentences = []
    for name, parts in by_corpus.items():
        genre = (name in about and about[name].genre) or "texts"
        verdicts = "; ".join(
            f"in {name_of(record['language'])}, {_verdict(record)}" for record in parts
        )
        sentences.append(f"{genre[0].upper()}{genre[1:]} ({name}): {verdicts}.")
    return sentences


def _verdict(record: Mapping[str, Any]) -> str:
    texts = f"{record['examples']:,} texts"
    if FLAGGED in record:
        return f"it wrongly labels {record[FLAGGED][0]:.1%} of {texts}"
    verdict = f"its hF1 is {record['hF1'][0]:.2f} on {texts}"
    if AUC not in record:
        return verdict
    times = f"{100 * record[AUC][0]:.0f} times in 100"
    return f"{verdict}, and it ranks a text that has a label above one that lacks it {times}"


def _figure(key: str, values: Sequence[float]) -> str:
    return ("{:.1%} ({:.1%} to {:.1%})" if key == FLAGGED else "{:.3f} ({:.3f} to {:.3f})").format(
        *values
    )
