"""GermEval 2018 has German tweets, many of them political, judged for offensive language."""

from persuasion.corpora.builtin.entry import BuiltIn, Rows, fetched, split_of
from persuasion.data.examples import Example

URL = "uds-lsv/GermEval-2018-Data/9877472d39523effd54cd079b4c61157ed141508"
FILE = "germeval2018.training.txt"
SHA256 = "0f88c63a344e1ab69c5407aa539d1612cd82a96b51ebd6bd613dc70ff9fef03e"
NAME_CALLING = ("Name calling/Labeling",)
LABELS = {"INSULT": NAME_CALLING, "OTHER": ()}  # abuse and profanity may or may not call names


def read() -> Rows:
    table = (fetched("germeval", URL, {FILE: SHA256}) / FILE).read_text(encoding="utf-8")
    for number, row in enumerate(table.strip().split("\n"), 1):
        text, _, kind = row.split("\t")
        judged = NAME_CALLING if kind in LABELS else ()
        text = text.replace("|LBR|", "\n")
        yield split_of(text), Example(str(number), text, LABELS.get(kind, ()), judged=judged)


CORPUS = BuiltIn(
    "tweets", "Wiegand et al. (2018), GermEval", "CC BY 4.0", read, language="de", enriched=True
)
