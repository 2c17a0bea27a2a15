"""A submission is the same from `predict` as in the run's folder."""

import json
from pathlib import Path

import pytest
from helpers import cli, read_rows, refusal, table, train, write_rows

from persuasion import read_examples
from persuasion.base.files import RESOURCES

BULGARIAN = RESOURCES / "demo" / "test_bg.jsonl"
TFIDF = ["system=tfidf", "data=demo", "tracking=false"]
GERMAN = "Die Bibliothek öffnet um neun und schließt um fünf."


def test_foreign_and_wordless_texts_get_the_run_s_own_labels():
    rows = [*map(json.loads, BULGARIAN.read_text("utf-8").splitlines())]
    file = write_rows("bg.json", [*rows, {"id": "007", "text": "!!!", "labels": []}])
    run = train(*TFIDF, f"+data.extra.more.path={file}", "+data.extra.more.language=bg")
    assert "--translate" in cli("predict", "best", file, "-o", "sub.json").err
    assert Path("sub.json").read_bytes() == (run.path / "predictions/more.json").read_bytes()
    assert any(row["labels"] for row in read_rows("sub.json"))

    Path("sample.csv").write_text("id,Logos\n" + "".join(f"{row['id']},0\n" for row in rows))
    cli("predict", "best", BULGARIAN, "--sample-submission", "sample.csv", "-o", "sub.csv")
    expected = [str(int("Logos" in row["labels"])) for row in read_rows("sub.json")[:-1]]
    assert [row["Logos"] for row in table("sub.csv")] == expected


def test_a_run_s_translations_are_used_and_no_other_text_is_sent(api):
    api.usual = lambda text: {"content": ["Everyone is doing it", "You liar"][len(text) % 2]}
    run = train(*TFIDF, "translate=openai")
    asked = len(api.requests)
    cli("predict", "best", BULGARIAN, "-o", "sub.json")
    assert Path("sub.json").read_bytes() == (run.path / "predictions/test_bg.json").read_bytes()

    write_rows("new.json", [{"id": "1", "text": GERMAN}])
    assert "--translate" in refusal("predict", "best", "new.json", "-o", "new-sub.json")
    english = [{"id": f"en{n}", "text": f"Everyone is doing it {n}"} for n in range(60)]
    write_rows(
        "both.json",
        english + [{"id": one.id, "text": one.text} for one in read_examples(BULGARIAN)],
    )
    assert "its own file" in refusal("predict", "best", "both.json", "-o", "new-sub.json")
    assert len(api.requests) == asked


@pytest.mark.parametrize(
    "command",
    [
        "predict best de.json -o out.csv",
        "predict best blank.json -o out.json",
        "review best de.json -o out.csv",
        "evaluate -g de.json -p best",
        "compare best --on de.json",
        "analyse best de.json",
    ],
)
def test_a_command_that_skipped_every_text_fails_and_writes_nothing(command):
    train(*TFIDF)
    for name, text in {"de.json": GERMAN, "blank.json": "!!!"}.items():
        write_rows(name, [{"id": "1", "text": text, "labels": ["Doubt"]}])
    assert "kipped" in refusal(*command.split())
    assert not list(Path().glob("out.*"))


def test_only_what_the_sample_wrote_is_left_unescaped_for_spreadsheets():
    train(*TFIDF)
    texts = {"=1+1": "@all Everyone is doing it", "=2+1": "=1+1"}
    write_rows("in.json", [{"id": name, "text": text} for name, text in texts.items()])
    Path("sample.csv").write_text("=id,text,Logos\n=1+1,,0\n")  # it shows only the layout
    cli("predict", "best", "in.json", "--sample-submission", "sample.csv", "-o", "sub.csv")
    assert [line.split(",")[:2] for line in Path("sub.csv").read_text().splitlines()] == [
        ["=id", "text"],
        ["=1+1", "'@all Everyone is doing it"],
        ["'=2+1", "'=1+1"],
    ]
    cli("predict", "best", "in.json", "--one-hot", "-o", "wide.csv")
    assert [row["id"] for row in table("wide.csv")] == ["'=1+1", "'=2+1"]
