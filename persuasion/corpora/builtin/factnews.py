"""FactNews has the sentences of Brazilian news at their natural rates, and is only a test."""

from persuasion.corpora.builtin.entry import BuiltIn, Rows, csv_rows, fetched
from persuasion.data.examples import Example, Origin

URL = "franciellevargas/FactNews/4d6fbaf42cdc0b4b85d0ed4d0b0db1e3391001e9/dataset"
FILE = "factnews_dataset.csv"
SHA256 = "bd1bbccf82cbc183211d8352692c9584733227d27f24e34245a587de64da7dd4"
JUDGED = ("Loaded Language",)
LABELS = {"1": JUDGED, "0": ()}  # biased and factual. Quotations were not judged for bias


def read() -> Rows:
    for number, row in enumerate(csv_rows(fetched("factnews", URL, {FILE: SHA256}) / FILE), 1):
        if (labels := LABELS.get(row["classe"])) is not None:
            text, source = row["sentences"], Origin("", "pt", document=row["id_article"])
            yield "test", Example(str(number), text, labels, judged=JUDGED, source=source)


CORPUS = BuiltIn(
    "sentences of news", "Vargas et al. (2023), FactNews", "no licence stated", read, language="pt"
)
