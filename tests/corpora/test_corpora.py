"""Finding, downloading, cutting and summarising corpora."""

import hashlib
import json
from collections import Counter
from pathlib import Path

import pytest
from helpers import QuietHandler, cli, read_rows, refusal, runs, serving, train, write_rows
from hypothesis import given
from hypothesis import strategies as st

import persuasion
from persuasion import UserError, load_corpus
from persuasion.config.settings import DataConfig
from persuasion.corpora import semeval2021, splits
from persuasion.corpora.arranging import arrange
from persuasion.corpora.profile import data_report
from persuasion.data.examples import Split


def rows(name, labelled=True):
    labels = {"labels": ["Doubt"]} if labelled else {}
    return [
        {"id": f"0{name}{n}", "text": f"{name} {n}", "link": "null", **labels} for n in range(12)
    ]


def test_the_demo_covers_every_technique_and_says_what_it_is():
    corpus = load_corpus(DataConfig(name="auto"))
    assert corpus.name == "demo"
    assert [split.language for split in corpus.evaluation.values()] == ["en", "bg", "mk", "ar"]
    for split in (corpus.train, *corpus.held_out.values()):
        assert {label for row in split.gold for label in row} == set(corpus.taxonomy.leaves)
        assert {0, 1, 2} <= set(map(len, split.gold))
    assert len(data_report(corpus)) == 1
    assert "model-labelled" in cli("train", "system=constant", "tracking=false").out


def test_the_2024_data_as_the_organisers_lay_it_out():
    root = Path("data/semeval2024")
    for path, content in {
        "semeval2024_dev_release/subtask1/train.json": rows("train"),
        "semeval2024_dev_release/subtask2a/train.json": rows("images"),
        "semeval2024_dev_release/subtask1/validation.json": rows("validation"),
        "semeval2024_dev_release/subtask1/dev_unlabeled.json": rows("dev", labelled=False),
        "dev_gold_labels/dev_subtask1_en.json": rows("dev"),
        "test_labels_ar_bg_md_version2/test_subtask1_md.json": rows("mk"),
        "test_data/english/en_subtask1_test_unlabeled.json": rows("en", labelled=False),
    }.items():
        write_rows(root / path, content)

    out = cli("train", "system=constant", "tracking=false").out

    (run,) = runs()
    assert (run.result["data"]["name"], run.result["data"]["headline"]) == ("semeval2024", "dev")
    assert list(run.metrics) == ["validation", "dev", "test_mk"]
    assert read_rows(run.path / "predictions/test_en.json")[0] == {
        "id": "0en0",
        "labels": ["Ethos", "Ad Hominem", "Doubt"],
    }
    assert "test_en has no gold labels" in out


def test_the_2024_data_flattened_or_missing():
    assert "propaganda.math.unipd.it" in refusal("train", "data=semeval2024")
    for name in ("train", "validation", "dev"):
        write_rows(f"data/semeval2024/subtask1/{name}.json", rows(name))
    assert load_corpus(DataConfig(name="semeval2024")).headline == "dev"


def test_the_2021_data_is_downloaded_once_and_checked(monkeypatch):
    served = {
        f"/{name}": json.dumps(rows(split)).encode() for split, name in semeval2021.FILES.items()
    }
    hashes = {
        split: hashlib.sha256(served[f"/{name}"]).hexdigest()
        for split, name in semeval2021.FILES.items()
    }
    asked = []

    class Organisers(QuietHandler):
        def do_GET(self):
            asked.append(self.path)
            self.reply(200 if self.path in served else 404, served.get(self.path, b""))

    config = DataConfig(name="semeval2021")
    with serving(Organisers) as url:
        monkeypatch.setenv("PERSUASION_SEMEVAL2021_URL", f"{url}/gone")
        with pytest.raises(UserError, match=f"Cannot download.*{semeval2021.COMMIT}"):
            load_corpus(config)
        monkeypatch.setenv("PERSUASION_SEMEVAL2021_URL", url)
        with pytest.raises(UserError, match="wrong hash"):
            load_corpus(config)
        assert not list(Path().rglob("*.txt"))

        monkeypatch.setattr(semeval2021, "SHA256", hashes)
        asked.clear()
        assert load_corpus(config) == load_corpus(config)
        assert sorted(asked) == sorted(served)

    Path("data/semeval2021/dev_set_task1.txt").write_text("[]")
    with pytest.raises(UserError, match="txt differs"):
        load_corpus(config)


def test_the_real_corpora_are_read_as_they_are(shared):
    memes = load_corpus(persuasion.compose("data=semeval2021-armpro").data)
    emotions = load_corpus(persuasion.compose("data=goemotions").data)

    assert [len(s) for s in (memes.train, *memes.held_out.values())] == [688, 63, 200, 672]
    assert [len(s) for s in (emotions.train, *emotions.held_out.values())] == [43410, 5426, 5427]
    assert [len(level) for level in emotions.taxonomy.levels] == [3, 6, 28]
    assert train("data=semeval2021", "system=constant", "tracking=false").headline[
        "hF1"
    ] == pytest.approx(0.537, abs=0.002)


@given(
    st.lists(
        st.tuples(st.integers(0, 60), st.sets(st.sampled_from("abcd"))),
        min_size=10,
        max_size=80,
        unique_by=lambda row: (row[0], len(row[1])),
    ),
    st.integers(0, 5),
)
def test_a_cut_loses_nothing_and_keeps_identical_texts_together(drawn, seed):
    texts = [f"Text {n}" if len(labels) % 2 else f"text  {n}" for n, labels in drawn] + [
        "x",
        "y",
        "z",
    ]
    labels = [tuple(sorted(labels)) for _, labels in drawn] + [()] * 3
    whole = Split([str(n) for n in range(len(texts))], texts, labels)

    parts = splits.stratify(whole, [0.8, 0.1, 0.1], data := DataConfig(split_seed=seed))

    assert parts == splits.stratify(whole, [0.8, 0.1, 0.1], data)
    assert all(parts) and sorted(one for part in parts for one in part.ids) == sorted(whole.ids)
    seen = [{text.split()[-1] for text in part.texts} for part in parts]
    assert sum(map(len, seen)) == len(set().union(*seen))


def test_one_file_is_cut_in_three_with_each_label_s_share():
    labels = ["common"] * 170 + ["common;Rare"] * 10 + ["rare"] * 10 + [""] * 10
    Path("all.csv").write_text(
        "text,labels\n" + "".join(f"t{n},{row}\n" for n, row in enumerate(labels))
    )

    corpus = load_corpus(DataConfig(train="all.csv", taxonomy="infer"))

    assert corpus.taxonomy.labels == ("Rare", "common")
    for split in corpus.held_out.values():
        assert Counter(label for row in split.gold for label in row) == {"common": 18, "Rare": 2}
    assert (
        load_corpus(DataConfig(train="all.csv", taxonomy="infer", split_seed=1)).train
        != corpus.train
    )


def test_a_split_that_is_trained_on_is_never_held_out():
    settings = persuasion.compose("data=demo", "train_on=[train,validation,dev,test]")
    corpus = arrange(load_corpus(settings.data), settings)

    assert corpus.trained_on == ("train", "validation", "test")
    assert "test" not in corpus.evaluation
    assert len(corpus.train) + len(corpus.validation) == 400
    assert not set(corpus.train.ids) & set(corpus.validation.ids)


def test_folds_validate_on_each_example_once_and_never_on_test():
    whole = load_corpus(DataConfig(name="demo"))
    folds = [arrange(whole, persuasion.compose("folds=3", f"fold={n}")) for n in range(3)]

    pool = sorted([*whole.train.ids, *whole.validation.ids])
    assert sorted(one for fold in folds for one in fold.validation.ids) == pool
    assert all(sorted([*fold.train.ids, *fold.validation.ids]) == pool for fold in folds)


def test_the_data_report_comes_before_training(tiny):
    write_rows("train.json", [*rows("a"), {"id": "0a9", "text": " ", "labels": []}])
    write_rows("validation.json", [*rows("a")[:3], {"id": "x", "text": "the " * 9, "labels": []}])
    files = ["data=custom", "data.train=train.json", "data.validation=validation.json"]

    log = cli("train", *files, f"model.name={tiny()}", "model.max_length=8", "dry_run=true").err

    assert "train 10, validation 4" in log and "no training example: 'Logos'" in log
    assert "repeated ids '0a9'; empty texts: 1" in log and "held-out texts: 3 examples" in log
    assert "read in windows: 1 (25.0%)" in log
