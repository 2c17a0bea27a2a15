"""These posts mix English and Roman Urdu, and have the same 20 techniques as the memes."""

import json

from persuasion.corpora.builtin.entry import BuiltIn, Rows, fetched
from persuasion.data.examples import Example, Span

URL = (
    "mbzuai-nlp/propaganda-codeswitched-text/85734101d186519f1b5705a2d99ee01a082e1590"
    "/Models/Data_Files/Splits"
)
SHA256 = {
    "train_split.json": "f77b2821138c2201e8b64123391be6573ac23fa5c6fd5063b89fb40b56a04057",
    "val_split.json": "4aee905a34e0ec78f56da848bdde99b25cbd3d4882bc3f8a7b906db739f02e05",
    "test_split.json": "fcabc1257f1c8ab946d5ff3b12c6bc7baafc74b01eed183c0a917897784c3878",
}


def read() -> Rows:
    folder = fetched("codeswitched", URL, SHA256)
    for split, name in zip(("train", "validation", "test"), SHA256, strict=True):
        for key, post in json.loads((folder / name).read_bytes()).items():
            spans = {
                Span(int(span["start_index"]), int(span["end_index"]), span["technique"])
                for span in post["labels"]
            }
            labels, english = tuple(sorted({span.label for span in spans})), post["translation"]
            yield split, Example(key, post["text"], labels, (*sorted(spans),), translation=english)


CORPUS = BuiltIn(
    "social media posts that mix English and Roman Urdu",
    "Salman et al. (2023), Detecting Propaganda Techniques in Code-Switched Social Media Text",
    "MIT",
    read,
    language="ur",
)
