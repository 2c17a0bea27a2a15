"""This module shows predictions to people, on the terminal and as a page."""

from collections.abc import Iterable, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any

from persuasion.base.console import one_line, plain_table
from persuasion.base.files import atomic_through_link
from persuasion.data.examples import Example, Span
from persuasion.data.taxonomy import Taxonomy
from persuasion.inference.marking import BARE_CATEGORY, segments, templates
from persuasion.inference.prediction import EXPLANATION, Prediction
from persuasion.scoring.decisions import Decision

HIGHLIGHT = "\x1b[7m{}\x1b[0m"
MISSES = 3
LONGEST_QUOTE = 90
EXPLAINED = "An explanation, not trained spans: without these words, the score falls by so much."


def draw(taxonomy: Taxonomy, prediction: Prediction) -> str:
    """Return the predicted labels as a tree, each with its probability."""

    def likeliest_first(names: Sequence[str]) -> list[str]:
        predicted = (name for name in names if name in prediction.labels)
        return sorted(predicted, key=prediction.probabilities.__getitem__, reverse=True)

    drawn = [(one_line(line, 200), name) for line, name in taxonomy.drawn(likeliest_first)]
    width = max((len(line) for line, _ in drawn), default=0)
    remarks = dict.fromkeys(prediction.bare_categories, f"  ({BARE_CATEGORY})")
    rows = [
        f"{line:{width}}  {prediction.probabilities[name]:.2f}{remarks.get(name, '')}"
        for line, name in drawn
    ]
    return "\n".join(rows) or "(no label)"


def for_the_terminal(
    decision: Decision, text: str | None, prediction: Prediction, colour: bool
) -> str:
    """Return a prediction as text: its labels or nearest misses, and then its evidence."""
    if prediction.skipped:
        return f"(skipped: {prediction.skipped})"
    parts = [draw(decision.taxonomy, prediction)]
    if not prediction.labels:
        misses = nearest_misses(decision, prediction)
        rows = [
            [one_line(label, 80), f"{score:.2f}", f"{threshold:.2f}"]
            for label, score, threshold in misses
        ]
        parts.append(plain_table(["nearest", "score", "threshold"], rows))
    if prediction.spans and text:
        parts.append(_highlighted(text, prediction.spans, HIGHLIGHT if colour else "⟦{}⟧"))
        note = f"\n{EXPLAINED}" if prediction.evidence == EXPLANATION else ""
        parts.append(_table_of_quotes("evidence for", text, prediction.spans) + note)
    if prediction.found_in and text:
        parts.append(_table_of_quotes("window with", text, prediction.found_in))
    return "\n\n".join(parts)


def nearest_misses(decision: Decision, prediction: Prediction) -> list[tuple[str, float, float]]:
    """Return the leaves that came nearest to their thresholds, with score and threshold."""
    taxonomy, scores = decision.taxonomy, prediction.probabilities
    thresholds = dict(zip(taxonomy.labels, decision.shown_thresholds.tolist(), strict=True))
    nearest = sorted(taxonomy.leaves, key=lambda leaf: -scores[leaf] / max(thresholds[leaf], 1e-6))
    return [(leaf, scores[leaf], thresholds[leaf]) for leaf in nearest[:MISSES]]


def write_page(
    labelled: Iterable[tuple[Example, Prediction]],
    decision: Decision,
    caveat: str | None,
    path: Path,
    model_name: str,
    input_name: str,
    ocr_script: str | None = None,
    with_texts: bool = True,
) -> None:
    """Write the predictions as one HTML page, which appears only when it is whole."""
    template = templates().get_template("predictions.html.j2")
    page = template.generate(
        labelled=labelled,
        caveat=caveat,
        model_name=model_name,
        input_name=input_name,
        with_texts=with_texts,
        pictured=partial(_picture_and_boxes, ocr_script),
        misses=partial(nearest_misses, decision),
    )
    with (
        atomic_through_link(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace") as stream,
    ):
        stream.writelines(page)


def _picture_and_boxes(
    ocr_script: str | None, example: Example, prediction: Prediction
) -> tuple[str, list[Any]]:
    """Return the picture as a URL, and its spans' boxes. Only OCR knows where the words are."""
    from persuasion.data.images import boxes, ocr

    assert example.image
    spans = prediction.spans or ()
    words = ocr.Ocr(ocr_script).words(example.image) if spans and find_spec("rapidocr") else []
    return boxes.as_data_url(example.image), boxes.boxes_of(example.text, spans, words)


def _highlighted(text: str, spans: Sequence[Span], mark: str) -> str:
    pieces = []
    for is_marked, run in groupby(segments(text, spans), lambda segment: bool(segment[1])):
        words = _printable("".join(piece for piece, _ in run))
        pieces.append(mark.format(words) if is_marked else words)
    return "".join(pieces)


def _table_of_quotes(title: str, text: str, spans: Sequence[Span]) -> str:
    rows = []
    for start, end, label, score in spans:
        quote = one_line(text[start:end], LONGEST_QUOTE)
        rows.append([one_line(label, 80), f"{score:.2f}", f"{start}-{end}", quote])
    return plain_table([title, "score", "characters", "words"], rows)


def _printable(text: str) -> str:
    return "\n".join(one_line(line, len(line)) for line in text.split("\n"))
