"""FLICC has claims about the climate, each with one of twelve fallacies."""

from persuasion.corpora.builtin.entry import BuiltIn, Rows, csv_rows, fetched
from persuasion.data.examples import Example

URL = "fzanart/FLICC/2060d2deb48c81810d75d8af4f5a181bf6be98a6/Data"
SHA256 = {
    "fallacy_train.csv": "6f6eecf04019443ed8782800f74213fc4434fec1b5e19f65a05d7d6fef5b7303",
    "fallacy_val.csv": "69cb793e57ba5f7d77cc8acc4bc83b3471e584494962862887803274f9be91d1",
    "fallacy_test.csv": "909a40e3e26640e7ee763c56aa89491989292e61abad84845158f4d59dcf7832",
}
BORROWED = ("jin", "Alhindi")  # from corpora whose terms are not known
LABELS = {
    "ad hominem": "Ad Hominem",
    "false choice": "Black-and-white Fallacy/Dictatorship",
    "single cause": "Causal Oversimplification",
}
# A claim has one label, so a neighbouring fallacy may hide one of ours.
HIDES = {"conspiracy theory": "Ad Hominem", "oversimplification": "Causal Oversimplification"}


def read() -> Rows:
    folder = fetched("flicc", URL, SHA256)
    for split, name in zip(("train", "validation", "test"), SHA256, strict=True):
        for number, row in enumerate(csv_rows(folder / name), 1):
            if not row["Source"].startswith(BORROWED):
                labels = (LABELS[row["label"]],) if row["label"] in LABELS else ()
                hidden = HIDES.get(row["label"])
                judged = tuple(label for label in LABELS.values() if label != hidden)
                yield split, Example(f"{split}-{number}", row["text"], labels, judged=judged)


CORPUS = BuiltIn(
    "misleading claims about the climate",
    "Zanartu et al. (2024), FLICC",
    "MIT",
    read,
    enriched=True,
)
