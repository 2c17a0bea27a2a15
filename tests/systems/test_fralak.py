"""Laken's system."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import cli, finish, read_rows, refusal, runs, start, table, train
from hypothesis import given
from hypothesis import strategies as st
from strategies import label_sets, taxonomies

import persuasion
from persuasion.base.files import RESOURCES
from persuasion.scoring.metrics import micro
from persuasion.systems.fralak.networks import Hyperparameters, Modules
from persuasion.systems.fralak.paths import Paths
from persuasion.systems.fralak.preprocessing import Mention, learn_people, normalize, replace_people

TEST_FILE = RESOURCES / "demo" / "test.jsonl"
EXAMPLE = ["Repetition", "Black-and-white Fallacy/Dictatorship", "Appeal to fear/prejudice"]


@pytest.fixture
def fralak(tiny, tiny_ner):
    models = [f"system.embedder={tiny()}", f"system.ner={tiny_ner}"]
    return ["system=fralak", *models, "data=demo", "limit=60", "epochs=2", "tracking=false"]


def test_the_paper_s_worked_example():
    taxonomy = persuasion.semeval()
    paths = Paths.by_frequency(taxonomy, taxonomy.encode([EXAMPLE, EXAMPLE[:2], EXAMPLE[:1]]))
    assert [" ".join(words) for words in paths.all_depths(reversed(EXAMPLE))] == [
        "repetition and black and appeal EOS",
        "logos namely repetition and logos namely black and logos and pathos namely appeal EOS",
        "logos namely repetition and logos namely reasoning namely black "
        "and logos namely justification and pathos namely appeal EOS",
        "logos namely repetition and logos namely reasoning namely simplification namely black "
        "and logos namely justification and pathos namely appeal EOS",
    ]
    assert paths.all_depths([]) == [["nothing", "EOS"]]
    assert len(paths.all_depths(["Loaded Language"])) == 2


@given(st.data())
def test_labels_to_string_to_labels_is_the_closed_set(data):
    taxonomy = data.draw(taxonomies())
    rows = data.draw(label_sets(taxonomy, min_size=1, max_size=5))
    paths = Paths.by_frequency(taxonomy, taxonomy.encode(rows))

    assert len(set(paths.vocabulary)) == len(taxonomy) + 4
    for labels in rows:
        assert all(
            paths.read(words) == taxonomy.closure(labels) for words in paths.all_depths(labels)
        )
    babble = paths.read(data.draw(st.lists(st.sampled_from([*paths.vocabulary, "?"]))))
    assert babble == taxonomy.closure(babble)


def test_spelling():
    text = "Sooooo\\n\\nGOOD!!!!  AHAHAHA jajaja хахахах, Ajax has 1000"
    assert normalize(text) == "Soo GOOD!! haha haha haha, Ajax has 1000"


def test_frequent_people_get_one_token_and_others_a_stand_in():
    others = [f"Name{letter}" for letter in "abcdefghi"]
    texts = ["Ada B. Quill", "ADA QUILL", "Quill's", *others, *others, "Rare Person"]
    token_of = learn_people(texts, [[Mention(0, len(text), 0.9)] for text in texts])
    assert len(set(token_of.values())) == 10

    text = "ada met QUILL, Rare Person and Maybe"
    mentions = [
        Mention(0, 3, 0.9),
        Mention(8, 13, 0.5),
        Mention(15, 26, 0.81),
        Mention(31, 36, 0.8),
    ]
    assert replace_people(text, mentions, token_of) == "Quill met Quill, Mark and Maybe"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"modules": "first"},
        {"modules": "second"},
        {"modules": "second", "cell": "gru", "depths": "deepest"},
        {"modules": "second", "cell": "lstm"},
        {"loss": "bce", "out_of_fold": True},
        {"path_input": "numbers"},
    ],
    ids=str,
)
def test_each_variant_learns_an_easy_task(options):
    taxonomy = persuasion.Taxonomy({"top": ["a", "b"], "c": []})
    targets = taxonomy.encode([["a"], ["b"], ["c"], ["a", "c"]] * 10)
    embeddings = 3 * torch.eye(4).repeat(10, 1)
    torch.manual_seed(0)
    stack = Modules(Hyperparameters(hidden=32, **options), Paths.by_frequency(taxonomy, targets), 4)

    stack.fit(
        embeddings, targets, persuasion.Settings(lr=1e-2, epochs=30, batch_size=20), lambda *_: None
    )

    scores = stack.scores(embeddings).numpy()
    assert all(row[on].min() > row[~on].max() for row, on in zip(scores, targets, strict=True))
    assert scores.min() >= 0 and scores.max() <= 1
    if options.get("modules") != "first":
        lengths = [(stack.second.write(embeddings, 20, penalty) != 0).sum() for penalty in (0, 5)]
        assert lengths[0] < lengths[1] == 40 * 20


@pytest.mark.slow
def test_a_saved_model_repeats_its_scores_in_a_new_process(fralak):
    run = train(*fralak)
    assert len(run.result["training"]["people"]) == 10
    assert not np.allclose(
        train(*fralak, "system.names=false").scores("test").values, run.scores("test").values
    )
    shutil.move(run.model, "moved")
    shutil.rmtree("cache")

    finish(start("predict", "moved", TEST_FILE, "-o", "out.json", "--probabilities"))

    scores = [list(row["probabilities"].values()) for row in read_rows("out.json")]
    expected = run.record.decision.probabilities(run.scores("test").values)
    np.testing.assert_allclose(scores, expected, atol=1e-5)
    assert {path.name for path in Path("cache").iterdir()} == {"outputs"}  # no text is cached


def test_a_second_run_takes_everything_from_the_cache_and_repeats_the_first(fralak, monkeypatch):
    first = train(*fralak)
    monkeypatch.setattr("persuasion.systems.embedder.Embedder._embed", None)
    monkeypatch.setattr("persuasion.systems.fralak.people.PersonFinder._find", None)
    again = train(*fralak, "output_dir=again")
    assert np.array_equal(first.scores("test").values, again.scores("test").values)

    cli("ensemble", first.path, (other := train(*fralak, "seed=1")).path, "-o", "vote")
    vote, gold = persuasion.Run.open("vote"), first.gold("validation")[1]
    ballots = sum(run.predicted("validation")[1].astype(int) for run in (first, other))
    assert vote.result["votes"] == max((2, 1), key=lambda votes: micro(gold, ballots >= votes).f1)
    ballots = sum(run.predicted("test")[1].astype(int) for run in (first, other))
    assert np.array_equal(vote.predicted("test")[1], ballots >= vote.result["votes"])
    assert (ballots == 1).any()  # so the number of votes matters


def test_one_more_test_file_joins_the_cache(fralak):
    train(*fralak)
    before = len(list(Path("cache").rglob("*.json")))
    Path("more.csv").write_text("text\na new cat")
    assert train(*fralak, "+data.extra.more.path=more.csv").result["reused_from"]
    assert len(list(Path("cache").rglob("*.json"))) == before + 2  # its names and its embedding


@pytest.mark.slow
def test_both_tables_are_filled_in_every_language(fralak):
    cli("reproduce", "fralak", *fralak, "limit=24")

    first, second = table("reports/fralak/table1.csv"), table("reports/fralak/table2.csv")
    assert [bool(row["hF1"]) for row in first] == [False, True, True, True, True]  # it has no dev
    assert all(row["hF1"] for row in second) and len(second) == 24 + 8
    assert (second[16]["variant"], second[16]["published hF1"]) == ("Only module 2", "0.46")
    (only_second,) = [
        r for r in runs() if r.result["settings"]["system"].get("modules") == "second"
    ]
    assert float(second[16]["hF1"]) == only_second.headline["hF1"]


def test_a_model_that_cannot_be_had_is_never_swapped():
    assert "system=fralak-small" in refusal(
        "train", "system=fralak", "system.embedder=./no/such/model"
    )


def test_a_loss_that_goes_nan_is_a_poor_trial_and_no_failure(fralak):
    out = cli("train", *fralak, "lr=1e-3,1e30", "trials=2").out
    assert "pruned" in out and "failed" not in out
