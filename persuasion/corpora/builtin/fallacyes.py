"""FallacyES has Spanish comments on news, half of them with one of eight fallacies."""

from persuasion.corpora.builtin.entry import BuiltIn, Rows, csv_rows, fetched, split_of
from persuasion.data.examples import Example, Origin

URL = "ITALIC-US/FallacyES/1dcbc23b8d7807b15ef2cd40cd5fd4f741bde290/datasets"
FILE = "FallacyES-spontaneous.csv"
SHA256 = "8175f06623b765ba573652abc4365bb9ce377f0e4be404998c3c3c57ef1af373"
LABELS = {
    "ad hominem": "Ad Hominem",
    "ad populum": "Bandwagon",
    "fallacy of credibility": "Appeal to authority",
    "fallacy of extension": "Misrepresentation of Someone's Position (Straw Man)",
    "false dilemma": "Black-and-white Fallacy/Dictatorship",
}
NO_FALLACY = "non-fallacy"


def read() -> Rows:
    """Yield the comments, split by thread. One with a fallacy is judged for that one alone."""
    path = fetched("fallacyes", URL, {FILE: SHA256}) / FILE
    for number, row in enumerate(csv_rows(path), 1):
        labels = (LABELS[row["label"]],) if row["label"] in LABELS else ()
        judged = tuple(LABELS.values()) if row["label"] == NO_FALLACY else labels
        source = Origin("", "es", document=row["source_link"])
        example = Example(str(number), row["text"], labels, judged=judged, source=source)
        yield split_of(row["source_link"]), example


CORPUS = BuiltIn(
    "comments on news", "ITALIC-US, FallacyES", "CC BY 3.0", read, language="es", enriched=True
)
