"""No score comes from a text that the model has learnt."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, read_rows, refusal, runs, train, write_rows
from hypothesis import given
from hypothesis import strategies as st

import persuasion
from persuasion.base.files import RESOURCES
from persuasion.config.settings import DataConfig
from persuasion.corpora import splits
from persuasion.corpora.loading import Corpora
from persuasion.data.examples import Split
from persuasion.data.text_keys import text_key

OWN = ["data.taxonomy=infer", "tracking=false"]
SINGLE = [*OWN, "system=tfidf", "metric=accuracy", "threshold=single"]
DISGUISES = ["{}", "{}!", "  {} ", "RT @some_one: {}", "{} https://t.co/x1", '"{}…"', "{}\\n"]


def noise(count, seed=0):
    """Random letters with random labels: only memory can score above a half."""
    random = np.random.default_rng(seed)
    texts = ["".join(random.choice(list("abcdefghij "), 30)) + "k" for _ in range(count)]
    return [{"text": text, "labels": [str(random.choice(["yes", "maybe"]))]} for text in texts]


def test_the_same_text_ignores_case_spacing_punctuation_links_and_retweets():
    same = [form.format("Can't e-mail the CAFE\u0301") for form in DISGUISES]
    assert {text_key(one) for one in same} == {text_key("cant email the café")}
    different = ["art @ home", "home", "की", "का", "so 😀", "so 😡", "http://a.b/1", "http://a.b/2"]
    different += ["?", "!", "room 1", "room 2", "", "room 1.2", "room 12", "room -1"]
    different += ["看这个https://t.co/a，太好了", "看这个https://t.co/b，太差了"]
    assert text_key("R&amp;D t.co/x bit.ly/3y") == text_key("R&D")
    assert len(set(map(text_key, different))) == len(different)


@given(st.lists(st.tuples(st.integers(0, 20), st.sampled_from(DISGUISES))), st.integers(0, 9))
def test_copies_stay_on_one_side_of_a_cut(drawn, seed):
    texts = [form.format(f"text {number}") for number, form in drawn] + ["x", "y", "z"]
    whole = Split(list(map(str, range(len(texts)))), texts, [(t[-1],) for t in texts])
    parts = splits.stratify(whole, [1 / 3] * 3, DataConfig(split_seed=seed))
    assert sum(len(set(part.keys)) for part in parts) == len(set(whole.keys))
    assert sorted(one for part in parts for one in part.ids) == sorted(whole.ids)


@pytest.mark.slow
def test_a_run_that_trained_on_copies_is_never_the_best_even_from_before_they_were_counted():
    validation = noise(40, 2)
    files = {"train": noise(100) + validation, "validation": validation, "test": noise(20, 1)}
    data = [f"data.{name}={write_rows(f'{name}.json', rows)}" for name, rows in files.items()]
    leaky, honest = train(*SINGLE, *data, "data.keep_copies=true"), train(*SINGLE, *data)
    early = read_rows(leaky.path / "result.json")
    early["versions"]["persuasion"] = "0.1.0"
    del early["settings"]["data"]["keep_copies"], early["splits"]["validation"]["also_in_train"]

    for result in (leaky.result, early):
        write_rows(leaky.path / "result.json", result)
        assert leaky.validation_score > honest.validation_score
        assert persuasion.find_run("best") == honest
        for command in (["ls"], ["report", "--no-baselines"]):
            assert "trained on copies" in cli(*command).out
        cli("clean", "--yes")
        assert honest.has_weights


def test_a_backbone_inside_a_saved_model_is_checked_as_a_start(small_run):
    backbone = train(*small_run).model / "weights" / "backbone"
    on_a_fold = [*small_run[1:], f"model.name={backbone}", "fold=0"]
    assert "has seen" in refusal("train", *on_a_fold)


def test_training_drops_its_copies_of_held_out_texts_and_says_how_many():
    test, validation = noise(50, 1), noise(20, 2)
    copies = [row | {"text": f"RT @a: {row['text'].upper()}!"} for row in test + validation]
    files = {"train": noise(100) + copies, "validation": validation + test[:5], "test": test}
    data = [f"data.{name}={write_rows(f'{name}.json', rows)}" for name, rows in files.items()]

    out = cli("train", *SINGLE, *data).out
    (run,) = runs()
    assert run.headline["accuracy"] < 0.7 and run.metrics["validation"]["examples"] == 20
    assert (run.result["data"]["train_examples"], run.result["data"]["dropped_copies"]) == (100, 75)
    cli("report", "--no-baselines")
    for text in (
        out,
        (run.model / "README.md").read_text(),
        Path("reports/all/report.md").read_text(),
    ):
        assert "left out 75 examples" in text

    files["train"] = files["train"][:100] + test
    write_rows("train.json", files["train"])
    kept = train(*SINGLE, *data, "data.keep_copies=true")
    assert kept.headline["accuracy"] == 1 and kept.result["splits"]["test"]["also_in_train"] == 50
    assert "data.keep_copies" in refusal("train", *SINGLE, *data, "data.validation=test.json")


@pytest.mark.parametrize("cut", [[], ["fold=1"], ["refit=true"], ["train_on=[train,validation]"]])
def test_no_arrangement_scores_a_copy_of_a_training_text(cut):
    rows = [row | {"text": row["text"] + end} for row in noise(100) for end in ("", "!")]
    settings = persuasion.compose(*OWN, f"data.train={write_rows('all.json', rows)}", *cut)
    corpus = Corpora().get(settings)
    scored = corpus.evaluation if settings.refit else corpus.held_out
    assert not any(splits.count_copies(split, corpus.train) for split in scored.values())
    assert corpus.dropped_copies == 0 and len(corpus.train) > 120


def test_a_published_corpus_stays_as_it_is_but_for_a_user_s_own_test_file(shared):
    out = cli("train", "data=semeval2021", "system=constant", "tracking=false").out
    assert runs()[0].result["data"]["train_examples"] == 688
    assert "also in train: 1 of validation, 1 of test" in out

    first = read_rows(shared / "data/semeval2021/training_set_task1.txt")[1:4]
    extra = f"+data.extra.mine.path={write_rows('mine.json', first)}"
    run = train("data=semeval2021", "system=constant", "tracking=false", extra)
    assert run.result["data"]["dropped_copies"] == 3


def test_review_names_the_right_rows_after_copies_are_dropped():
    test, rows = noise(9, 1), noise(30)
    files = {"train": test + rows[:20], "validation": rows[20:], "test": test}
    data = [f"data.{name}={write_rows(f'{name}.json', own)}" for name, own in files.items()]
    cli("train", *SINGLE, *data, "folds=2", "fold=all")
    cli("review", "grid")
    with Path("review.csv").open(encoding="utf-8-sig") as table:
        found = list(csv.DictReader(table))
    assert len(found) == 30
    assert all(files[row["split"]][int(row["id"]) - 1]["text"] == row["text"] for row in found)


@pytest.fixture
def first(small_run):
    """A run that has trained on the texts of `leaked.json`."""
    corpus = Corpora().get(persuasion.compose(*small_run))
    rows = [{"text": f"{one.text}!", "labels": one.labels} for one in corpus.train][:3]
    write_rows("leaked.json", rows)
    return train(*small_run)


def test_a_start_that_has_seen_a_test_text_is_refused_also_as_a_copy_and_at_second_hand(
    first, tiny
):
    write_rows("other.json", noise(30))
    quick = [f"model.name={tiny()}", "epochs=1", *OWN, "data.train=other.json"]
    copy = shutil.copytree(first.model, "copy")
    second = shutil.copytree(train(*quick, f"model.start_from={copy}").model, "second")
    for start in (first.path, copy, second):
        message = refusal("train", *quick, "data.test=leaked.json", f"model.start_from={start}")
        assert "3 texts" in message and "model.start_unchecked=true" in message

    forced = [
        *quick,
        "data.test=leaked.json",
        "model.start_from=copy",
        "model.start_unchecked=true",
    ]
    assert "may have seen its held-out texts" in cli("train", *forced).out


def test_the_sketch_holds_no_text_and_without_it_a_copy_is_refused(first, small_run):
    sketch = (first.model / "seen.safetensors").read_bytes().lower()
    words = (RESOURCES / "demo/train.jsonl").read_text("utf-8").lower().split()
    assert not [word for word in words if len(word) > 6 and word.encode() in sketch]
    assert len(sketch) < 8 * 2 * 23 + 300

    (first.model / "seen.safetensors").unlink()
    copy = shutil.copytree(first.model, "copy")
    assert "no record" in refusal("train", *small_run, f"model.start_from={copy}")
    assert train(*small_run, f"model.start_from={first.path}").finished  # its data is in its place
