"""These YouTube comments and replies on Twitter were each judged for whataboutism."""

from persuasion.corpora.builtin.entry import BuiltIn, Rows, csv_rows, fetched, split_of
from persuasion.data.examples import Example, Origin

URL = "KhiemPhi/wabt-det/b5f893075a3760b5a6a67d0da33e656ed3324181"
YOUTUBE = "youtube_data_1645.csv"
TWITTER = {
    "train": "twitter_data_1204_train.csv",
    "validation": "twitter_data_1204_val.csv",
    "test": "twitter_data_1204_test.csv",
}
SHA256 = {
    YOUTUBE: "1a450b35513fb97153858c12526b9bfd304c4e7b3649632690686611e4001a30",
    TWITTER["train"]: "8a1b3534adf0d3c79d1aad24af218aeaf6045464846986043dc584c7f7e92eed",
    TWITTER["validation"]: "6c488f1bc76e3785b8e7b29344d582807f1c0d436e6d95900c310827c9869546",
    TWITTER["test"]: "830765e40b135c0344899bbaa239f979b447a4406d7f4331668fbbbf06ef08ce",
}
JUDGED = ("Whataboutism",)


def read() -> Rows:
    """Yield the comments, split by video, and the replies in their makers' splits."""
    folder = fetched("whataboutism", URL, SHA256, _remote_path)
    for number, row in enumerate(csv_rows(folder / YOUTUBE), 1):
        text, source = row["Comments"], Origin("", document=row["ID"])
        example = Example(f"youtube-{number}", text, _labels(row), judged=JUDGED, source=source)
        yield split_of(row["ID"]), example
    for split, name in TWITTER.items():
        for number, row in enumerate(csv_rows(folder / name), 1):
            yield split, Example(f"{split}-{number}", row["Tweet"], _labels(row), judged=JUDGED)


def _remote_path(name: str) -> str:
    return f"dataset/{name}" if name == YOUTUBE else f"data_split/{name}"


def _labels(row: dict[str, str]) -> tuple[str, ...]:
    return JUDGED if row["Label"] == "1" else ()


CORPUS = BuiltIn(
    "comments on YouTube and Twitter",
    "Phi et al. (2024), whataboutism in online discourse",
    "MIT",
    read,
    enriched=True,
)
