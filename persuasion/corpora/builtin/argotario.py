"""Argotario has short arguments from a game, each with one of five fallacies or none."""

import re

from persuasion.corpora.builtin.entry import BuiltIn, Rows, fetched, split_of
from persuasion.data.examples import Example, Origin

URL = "UKPLab/argotario/cb817460e2c1cae1d2edb86eeb3ab238c592de4b/data"
FILE = "arguments-en-2018-01-15.tsv"
SHA256 = "7787bd27efe3dfdb65408b335e9858808f45a620ce22c2bb37a99354a25ce8fd"
LABELS = {
    "Ad Hominem": "Ad Hominem",
    "Irrelevant Authority": "Appeal to authority",
    "Red Herring": "Presenting Irrelevant Data (Red Herring)",
    "Appeal to Emotion": "Pathos",
}
JUDGE_PATHOS = ("Appeal to Emotion", "No Fallacy")  # any other fallacy may stir feelings too


def read() -> Rows:
    """Yield each argument with the fallacy that players voted for, or else the intended one."""
    table = (fetched("argotario", URL, {FILE: SHA256}) / FILE).read_text(encoding="utf-8")
    for row in re.split(r"\n(?=\d+\t)", table)[1:]:  # a text may have line breaks, unquoted
        number, _, _, topic, _, intended, voted, _, text = row.split("\t")
        fallacy = intended if voted == "-" else voted
        labels = (LABELS[fallacy],) if fallacy in LABELS else ()
        judged = tuple(
            label for label in LABELS.values() if label != "Pathos" or fallacy in JUDGE_PATHOS
        )
        source = Origin("", document=topic)
        yield split_of(topic), Example(number, text.strip(), labels, judged=judged, source=source)


CORPUS = BuiltIn(
    "short arguments from a game", "Habernal et al. (2017), Argotario", "CC0", read, enriched=True
)
