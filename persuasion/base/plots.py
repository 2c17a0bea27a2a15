"""Our plots share one look. The plot of the labels is here, since reports and MLflow show it."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from statistics import mean
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure as Canvas
from matplotlib.text import Text

from persuasion.base import lettering
from persuasion.base.console import log, told_apart

BLUE, ORANGE, GREY = "#1f6fb2", "#e08214", "#6b7580"
MOST_LABELS = 60
STYLE = {
    "text.parse_math": False,  # a label may hold dollar signs
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}

Images = dict[str, bytes]  # by format


@contextmanager
def canvas_for(
    images: Images, rows: int, width: float = 7.5, layout: Any = "constrained", dpi: int = 120
) -> Iterator[Canvas]:
    """Yield a figure with room for `rows` bars, and then render it into each format of `images`."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")
        canvas = Canvas(figsize=(width, 1.1 + 0.22 * rows), layout=layout)
        yield canvas
        _choose_fonts(canvas)
        for form in images:
            canvas.savefig(stream := io.BytesIO(), format=form, dpi=dpi)
            images[form] = stream.getvalue()
            canvas.set_layout_engine(None)  # once is enough, and it is most of the time


def _choose_fonts(canvas: Canvas) -> None:
    texts = {
        text: text.get_text() for text in canvas.findobj(Text) if not text.get_text().isascii()
    }
    for text, words in texts.items():
        text.set_fontfamily(lettering.fonts_for(words))
    if lacking := [words for words in texts.values() if not lettering.can_draw(words)]:
        log.warning("A figure cannot show %r. %s", lacking[0], lettering.FOR_A_FONT)


def draw_labels(images: Images, metrics: Sequence[Mapping[str, Any]], split: str) -> None:
    """Plot each label's gold share, predicted share and F1, averaged over the `metrics`.

    It follows Figures 2 to 5 of Wunderle et al.
    """

    def share(label: str, kind: str) -> float:
        return mean(counts[kind] / counts["judged"] for counts in by_label[label])

    by_label: dict[str, list[dict[str, Any]]] = {}
    for run_metrics in metrics:
        for label, scores in run_metrics["labels"].items():
            counts = {"judged": run_metrics["examples"], **scores}
            if counts["judged"]:
                by_label.setdefault(label, []).append(counts)
    labels = sorted(by_label, key=lambda label: -share(label, "gold"))
    remark = f" (the {MOST_LABELS} most frequent labels)" if len(labels) > MOST_LABELS else ""
    labels = labels[:MOST_LABELS]
    rows = np.arange(len(labels))
    names = told_apart(labels, 60)
    # Every tracked run draws this. Lines for bars, no ticks and fixed margins take half the time.
    with canvas_for(images, len(labels), layout=None) as canvas:
        width, height = canvas.get_size_inches()
        left_margin = min(0.6, (0.3 + 0.068 * max(map(len, names))) / width)
        margins = {
            "left": left_margin,
            "right": 0.98,
            "bottom": 0.55 / height,
            "top": 1 - 0.4 / height,
        }
        shares, quality = canvas.subplots(1, 2, width_ratios=[2, 1], gridspec_kw=margins)
        for kind, colour, shift in (("gold", BLUE, -0.2), ("predicted", ORANGE, 0.2)):
            widths = [share(label, kind) for label in labels]
            shares.hlines(rows + shift, 0, widths, color=colour, lw=6, label=kind)
        f1 = [mean(counts["f1"] for counts in by_label[label]) for label in labels]
        quality.hlines(rows, 0, f1, color=GREY, lw=9)
        transform = shares.get_yaxis_transform()
        for row, name, value in zip(rows, names, f1, strict=True):
            shares.text(-0.02, row, name, ha="right", va="center", transform=transform)
            quality.text(value + 0.03, row, f"{value:.2f}", va="center")
        for axes in (shares, quality):
            axes.set(ylim=(len(labels) - 0.5, -0.5), yticks=[])
        shares.set(xlim=(0, None), xlabel=f"share of the texts in {split}{remark}")
        quality.set(xlim=(0, 1.25), xticks=[0, 0.5, 1], xlabel="F1")
        canvas.legend(loc="upper right", ncols=2, frameon=False)
