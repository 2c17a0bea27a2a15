"""The table of models against corpora, and the same in words for one model."""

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
    """A column for each model, and a row for each corpus, language and measure."""
    cells = [
        {(one["corpus"], one["language"], one["examples"]): one for one in records}
        for records in models.values()
    ]
    parts = list(dict.fromkeys(part for own in cells for part in own))
    corpora = list(dict.fromkeys(part[0] for part in parts))
    rows = []
    for part in sorted(parts, key=lambda one: corpora.index(one[0])):
        for key, title in MEASURES.items():
            if any(values := [own.get(part, {}).get(key) for own in cells]):
                figures = (_figure(key, one) if one else "-" for one in values)
                rows.append([part[0], part[1], f"{part[2]:,}", title, *figures])
    return ["corpus", "language", "texts", "measure", *models], rows


def of_result(result: Result) -> dict[str, Records]:
    """A column for each split. Validation has one if it is all there is, or was never seen."""
    shown = (VALIDATION,) if result.data.left_out or result.data.headline == VALIDATION else ()
    return {
        "left out" if split == VALIDATION and result.data.left_out else split: found["corpora"]
        for split, found in result.metrics.items()
        if "corpora" in found and (split in shown or not split.startswith(VALIDATION))
    }


def in_words(records: Records, about: Mapping[str, Mixed]) -> list[str]:
    """A sentence for each corpus."""
    by_corpus: dict[str, list[Mapping[str, Any]]] = {}
    for one in records:
        by_corpus.setdefault(one["corpus"], []).append(one)
    found = []
    for name, parts in by_corpus.items():
        genre = (name in about and about[name].genre) or "texts"
        said = "; ".join(f"in {name_of(one['language'])}, {_verdict(one)}" for one in parts)
        found.append(f"{genre[0].upper()}{genre[1:]} ({name}): {said}.")
    return found


def _verdict(record: Mapping[str, Any]) -> str:
    texts = f"{record['examples']:,} texts"
    if FLAGGED in record:
        return f"it wrongly labels {record[FLAGGED][0]:.1%} of {texts}"
    said = f"its hF1 is {record['hF1'][0]:.2f} on {texts}"
    if AUC not in record:
        return said
    times = f"{100 * record[AUC][0]:.0f} times in 100"
    return f"{said}, and it ranks a text that has a label above one that lacks it {times}"


def _figure(key: str, values: Sequence[float]) -> str:
    return ("{:.1%} ({:.1%} to {:.1%})" if key == FLAGGED else "{:.3f} ({:.3f} to {:.3f})").format(
        *values
    )
