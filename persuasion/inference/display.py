"""A prediction for people: on the terminal, and as a page."""

from collections.abc import Iterable, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any

from persuasion.base.console import one_line, plain_table
from persuasion.base.files import replacing
from persuasion.data.examples import Example, Span
from persuasion.data.taxonomy import Taxonomy
from persuasion.inference.marking import segments, templates
from persuasion.inference.prediction import EXPLANATION, Prediction
from persuasion.scoring.decisions import Decision

HIGHLIGHT = "\x1b[7m{}\x1b[0m"
MISSES = 3
LONGEST_QUOTE = 90
EXPLAINED = "An explanation, not trained spans: without these words, the score falls by so much."


def draw(taxonomy: Taxonomy, prediction: Prediction) -> str:
    def likeliest_first(names: Sequence[str]) -> list[str]:
        shown = (name for name in names if name in prediction.labels)
        return sorted(shown, key=prediction.probabilities.__getitem__, reverse=True)

    drawn = [(one_line(line, 200), name) for line, name in taxonomy.drawn(likeliest_first)]
    width = max((len(line) for line, _ in drawn), default=0)
    rows = [f"{line:{width}}  {prediction.probabilities[name]:.2f}" for line, name in drawn]
    return "\n".join(rows) or "(no label)"


def for_the_terminal(
    decision: Decision, text: str | None, prediction: Prediction, colour: bool
) -> str:
    if prediction.skipped:
        return f"(skipped: {prediction.skipped})"
    parts = [draw(decision.taxonomy, prediction)]
    if not prediction.labels:
        misses = nearest_misses(decision, prediction)
        rows = [[one_line(label, 80), f"{p:.2f}", f"{needs:.2f}"] for label, p, needs in misses]
        parts.append(plain_table(["nearest", "score", "threshold"], rows))
    if prediction.spans and text:
        mark = HIGHLIGHT if colour else "⟦{}⟧"
        runs = groupby(segments(text, prediction.spans), lambda pair: bool(pair[1]))
        pieces = (("".join(piece for piece, _ in run), on) for on, run in runs)
        parts.append("".join((mark if on else "{}").format(_plain(piece)) for piece, on in pieces))
        note = f"\n{EXPLAINED}" if prediction.evidence == EXPLANATION else ""
        parts.append(_quoted("evidence for", text, prediction.spans) + note)
    if prediction.found_in and text:
        parts.append(_quoted("window with", text, prediction.found_in))
    return "\n\n".join(parts)


def nearest_misses(decision: Decision, prediction: Prediction) -> list[tuple[str, float, float]]:
    """Leaves, with their scores and thresholds."""
    taxonomy = decision.taxonomy
    leaves = [
        (
            leaf,
            prediction.probabilities[leaf],
            float(decision.shown_thresholds[taxonomy.index[leaf]]),
        )
        for leaf in taxonomy.leaves
    ]
    return sorted(leaves, key=lambda one: -one[1] / max(one[2], 1e-6))[:MISSES]


def write_page(
    labelled: Iterable[tuple[Example, Prediction]],
    decision: Decision,
    caveat: str | None,
    path: Path,
    ocr_script: str | None = None,
    with_texts: bool = True,
) -> None:
    page = (
        templates()
        .get_template("predictions.html.j2")
        .generate(
            labelled=labelled,
            caveat=caveat,
            with_texts=with_texts,
            pictured=partial(_pictured, ocr_script),
            misses=lambda prediction: nearest_misses(decision, prediction),
        )
    )
    with (
        replacing(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="replace") as stream,
    ):
        stream.writelines(page)


def _pictured(ocr_script: str | None, example: Example, found: Prediction) -> tuple[str, list[Any]]:
    """Its picture, and the boxes of its spans. Only OCR knows where the words are."""
    from persuasion.data.images import boxes, ocr

    assert example.image
    read = ocr.Ocr(ocr_script).words(example.image) if found.spans and find_spec("rapidocr") else []
    return boxes.as_data_url(example.image), boxes.boxes_of(example.text, found.spans or (), read)


def _quoted(title: str, text: str, spans: Sequence[Span]) -> str:
    rows = [
        [
            one_line(label, 80),
            f"{score:.2f}",
            f"{start}-{end}",
            one_line(text[start:end], LONGEST_QUOTE),
        ]
        for start, end, label, score in spans
    ]
    return plain_table([title, "score", "characters", "words"], rows)


def _plain(text: str) -> str:
    return "\n".join(one_line(line, len(line)) for line in text.split("\n"))
