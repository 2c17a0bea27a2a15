"""These Reddit comments were each judged for one of eight fallacies, which about half have."""

import re

from persuasion.corpora.builtin.entry import BuiltIn, Rows, csv_rows, fetched, split_of
from persuasion.data.examples import Example, Origin, Span, Spans

URL = "sahaisaumya/informal_fallacies/630d56edb27fb0d5f32dd125ad6e886e4ca2955e/data/raw"
ENDING = "_annotated.csv"
SHA256 = {
    "authority": "70ab94a94f32487034f310096065d849779cb089477761d9ce5bbc21b3e02c2a",
    "blackwhite": "50c89758f2ceaa38af34f1e93dfcefd0ab83c28de51b1389934c6619be39eccf",
    "hasty_generalization": "18bd88fdd67d9f5afb0bc6cd0b448f22e901b4497363ffe70e705f60647eb49d",
    "natural": "99e4a5fdce1abcc6b1051c491b7888866375cec36dd34563fa15af87e56c9e4c",
    "population": "77ec595e81f8b1009acbcdbd66bec911d9f64a01c48fe39f434269234ef94cd8",
    "slippery_slope": "d24447a6442851385bec4d6c51c2cc8a6cd31e14b6114d03fc60482365cac792",
    "tradition": "b326f6d6ec4cc518d4b2596f3af3b99f69bc6e1fbfe9af1e9a335b538695d40f",
    "worse_problems": "62fb4ce6de81fb02790cf66aab399c06929babee26c4da61a95e1b4e31fde0ea",
}
LABELS = {
    "authority": "Appeal to authority",
    "blackwhite": "Black-and-white Fallacy/Dictatorship",
    "population": "Bandwagon",
}


def read() -> Rows:
    """Yield the comments. Those of five fallacies have nothing judged, for a teacher to label."""
    hashes = {kind + ENDING: sha256 for kind, sha256 in SHA256.items()}
    folder = fetched(
        "reddit-fallacies", URL, hashes, lambda name: f"{name.removesuffix(ENDING)}/{name}"
    )
    for kind in SHA256:
        judged = (LABELS[kind],) if kind in LABELS else ()
        for number, row in enumerate(csv_rows(folder / (kind + ENDING)), 1):
            text, labels = row["parent"], judged if row["fallacy_exists"] == "1" else ()
            spans = _located(row["fallacy_highlighted"], text, labels[0]) if labels else ()
            source = Origin("", document=row["title"])
            example = Example(f"{kind}-{number}", text, labels, spans, None, judged, None, source)
            yield split_of(row["title"]), example


def _located(marked: str, text: str, label: str) -> Spans | None:
    """Find a quotation by its letters, as it lacks some characters and its offsets count bytes."""
    places = [match.start() for match in re.finditer(r"[A-Za-z0-9]", text)]
    letters = "".join(re.findall(r"[A-Za-z0-9]", marked))
    if not letters or (at := "".join(text[place] for place in places).find(letters)) < 0:
        return None
    return (Span(places[at], places[at + len(letters) - 1] + 1, label),)


CORPUS = BuiltIn(
    "Reddit comments",
    "Sahai et al. (2021), informal fallacies in online discussions",
    "MIT",
    read,
    enriched=True,
)
