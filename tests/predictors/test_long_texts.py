"""Texts of any length."""

import json
import random
import tracemalloc
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    cli,
    read_rows,
    runs,
    train,
    write_rows,
)
from hypothesis import given
from hypothesis import strategies as st
from marked import FILLER

import persuasion
from persuasion.base.files import RESOURCES
from persuasion.data.examples import Split, numbered
from persuasion.data.windows import windows
from persuasion.inference import pyfunc
from persuasion.predictors import Predictor
from persuasion.predictors.windowed import Windowed
from persuasion.scoring.output import Output


@given(text=FILLER | st.text(), size=st.integers(10, 60), most=st.integers(1, 40))
def test_windows_fit_overlap_and_hold_all_of_a_text(text, size, most):
    found = list(windows(text, size, lambda part: len(part) <= most))
    assert (found[0][0], found[-1][1]) == (0, len(text))
    assert all(end - start <= min(size, most) for start, end in found)
    for (first, end), (following, further) in pairwise(found):
        assert first < following <= end < further


PIECES = ["A word or two. " * 9, "and so on " * 30, "\n", "\n\n", " \r\n", "* * *", "Why?"]
ARTICLES = st.lists(st.sampled_from(PIECES) | FILLER, max_size=12).map("".join)


@given(ARTICLES, st.sampled_from([40, 364, 2000]), st.sampled_from([30, 5000]))
def test_the_code_on_an_export_s_card_makes_the_same_windows(text, size, most):
    class Reader(Predictor):
        learns_length = True

        def infer(self, examples, words=False):
            ours.extend(examples.texts)
            return Output(np.full((len(examples), 1), 0.5, np.float32))

        def is_cut(self, texts):
            return [len(part) > most for part in texts]

    ours = []
    score = Windowed(Reader(), size).infer(Split(["1"], [text], None)).scores.item()
    exec((RESOURCES / "usage/windows.md").read_text("utf-8").split("```")[1][6:], card := {})
    assert card["windows"](text, size, lambda part: len(part) <= most) == ours
    assert card["discounted"](0.5, text, size) == pytest.approx(score)
    assert (score < 0.5) == (size < 2000 and len(text) > max(1.5 * size, 500)) and score > 0.33


def test_windows_and_marks_end_with_their_paragraph(models):
    paragraph = "Cat " + "We Cat On A Hat. " * 8 + "Cat"
    text = "\n\n".join([paragraph] * 5)
    for model in models.values():
        found = model.predict(text, spans=True)
        assert [text[one.start : one.end] for one in found.found_in if one.label == "pets"] == [
            paragraph
        ] * 5
        assert found.spans and not any("\n" in text[one.start : one.end] for one in found.spans)


def test_a_run_scores_articles_as_predict_does_and_the_papers_recipe_as_it_did(small_run):
    rows = [
        {"id": n, "text": f"Is he fit?\n\n{'A hat is on. ' * n}", "labels": ["Doubt"]}
        for n in (45, 46)
    ]
    own = [*small_run, "system=tfidf", f"+data.extra.articles.path={write_rows('a.json', rows)}"]
    for run, windows_ in ((train(*own, "model.windows=false"), False), (train(*own), None)):
        model = persuasion.load(run.path)
        said = model.infer(numbered(row["text"] for row in rows), windows=windows_)
        np.testing.assert_allclose(said.scores, run.scores("articles").values, atol=1e-6)
        assert run.result["splits"]["articles"]["in_windows"] == (0 if windows_ is False else 2)
        cli("predict", run.path, "a.json", "-o", "submission.json")
        submitted = [row["labels"] for row in read_rows("submission.json")]
        assert submitted == run.taxonomy.decode(run.predicted("articles")[1])


@pytest.mark.slow
def test_a_real_model_finds_an_insult_in_an_article_of_any_length_and_none_in_a_neutral_one():
    def text_of(draw):
        return " ".join(
            f"The {draw.choice(things)} {draw.choice(facts)}." for _ in range(draw.randint(1, 4))
        )

    things = ["library", "bridge", "market", "museum", "harbour", "school", "station", "orchard"]
    facts = ["opens at nine on weekdays", "was rebuilt after the flood", "lies north of the river"]
    facts += ["has a new roof since spring", "employs about forty people", "is closed in August"]
    insults = ["He is a spineless idiot.", "They are lying crooks.", "She is a pathetic fool."]
    draw = random.Random(0)
    rows = [
        {
            "text": f"{text_of(draw)} {draw.choice(insults) * (n % 2)}",
            "labels": ["Smears"] * (n % 2),
        }
        for n in range(200)
    ]
    words = ["model=minilm", "recipe=small", "epochs=2", "data.test=none", "tracking=false"]
    model = persuasion.load(train(*words, f"data.train={write_rows('d.json', rows)}").path)
    for length in range(600, 3001, 400):
        neutral = text_of(draw)
        while len(neutral) < length:
            neutral += f"\n\n{text_of(draw)}"
        article = f"{neutral}\n\n{(last := 'The mayor is a useless clown and a lying idiot.')}"
        calm, rude = model.predict([neutral, article])
        assert not calm.labels and rude.most_specific == ["Smears"]
        assert [article[one.start : one.end] for one in rude.found_in] == [last]


@pytest.mark.parametrize("kind", ["trained", "explanation"])
def test_a_word_after_2000_others_is_found_and_located(models, kind):
    text = "The hat is on the sun. " * 334 + "We Cat on a hat. " + "The sun is on. " * 9
    found = models[kind].predict(text, spans=True, windows=40)
    assert found.most_specific == ["pets"] and not found.cut
    assert "Cat" in [text[one.start : one.end] for one in found.spans]
    (place,) = found.found_in
    assert place.start <= text.index("Cat") < place.end < place.start + 100


LONG = "sun hat we on " * 210 + "We Cat on a hat."


@pytest.fixture(scope="module")
def short_sighted(corpus):
    """A tiny model finds a word only among a few others."""
    return [*corpus, "head=evidence", "epochs=20", "model.max_length=16"]


@pytest.fixture(scope="module")
def reader(short_sighted, tmp_path_factory):
    return train(*short_sighted, f"output_dir={tmp_path_factory.mktemp('r')}")


def test_every_route_reads_a_text_s_end_by_default(reader):
    found = persuasion.load(reader.path).predict(LONG)
    assert found.most_specific == ["pets"] and not found.cut
    assert "Cat" in [LONG[one.start : one.end] for one in found.spans]
    assert persuasion.load(reader.path).predict("We Cat on a hat.").found_in is None

    Path("d.txt").write_text(f"short\n{LONG}")
    row = json.loads(cli("predict", reader.path, "d.txt").out.splitlines()[1])
    assert "pets" in row["labels"] and row["found_in"] and "cut" not in row
    assert "pets" in cli("predict", reader.path, "--text", LONG).out
    cli("review", reader.path, "d.txt")
    assert "pets" in Path("review.csv").read_text("utf-8")
    labeller = pyfunc._load_pyfunc(str(reader.model))
    assert "pets" in labeller.predict(pd.DataFrame({"text": [LONG]}))["labels"][0]


def test_a_cut_is_asked_for_and_recorded(reader):
    with pytest.warns(persuasion.TextCut, match="1 of 2 texts"):
        found = persuasion.load(reader.path).predict([LONG, "short"], windows=False)
    assert [(one.cut, one.labels) for one in found] == [(True, []), (False, [])]
    Path("d.txt").write_text(f"short\n{LONG}")
    for name in ("out.jsonl", "out.csv"):
        assert "ids '2'" in cli("predict", reader.path, "d.txt", "--no-windows", "-o", name).err
        assert "cut" in Path(name).read_text("utf-8")


@pytest.mark.slow
def test_a_split_of_long_texts_is_scored_as_predict_reads_it(short_sighted):
    texts = [LONG, LONG.replace("Cat", "Tea"), LONG.replace("Cat", "sun")]
    labels = [[[len(LONG) - 13, len(LONG) - 10, name]] for name in ("pets", "drink")] + [[]]
    write_rows("long.json", [{"text": t, "label": o} for t, o in zip(texts, labels, strict=True)])
    own = [*short_sighted, "+data.extra.long.path=long.json"]

    cut = train(*own, "model.windows=false")
    assert cut.metrics["long"]["hF1"] == 0 and cut.result["splits"]["long"]["cut"] == 3
    assert "3 of long" in (cut.model / "README.md").read_text()

    cli("train", "-m", *own, "seed=0,1", "ensemble.method=mean")
    whole, _, ensemble = (run for run in runs() if run != cut)
    assert whole.metrics["long"]["hF1"] > 0.7
    for run in (whole, ensemble):
        found = persuasion.load(run.path).predict(texts)
        scores = [list(one.probabilities.values()) for one in found]
        np.testing.assert_allclose(scores, run.scores("long").values, atol=1e-5)
        stored = [[span[:3] for span in spans] for spans in run.spans("long")]
        assert [[span[:3] for span in one.spans] for one in found] == stored
        assert run.result["splits"]["long"]["in_windows"] == 3


def test_a_long_test_text_costs_no_second_training(small_run):
    write_rows("long.json", [{"text": LONG, "labels": ["Doubt"]}])
    own = [*small_run, "+data.extra.long.path=long.json"]
    cut, whole = train(*own, "model.windows=false"), train(*own)
    assert whole.result["reused_from"] == cut.name
    assert not np.array_equal(whole.scores("long").values, cut.scores("long").values)


def test_memory_does_not_grow_with_a_text(models):
    def peak(sentences):
        text = "The hat is on the sun. " * sentences
        tracemalloc.start()
        models["trained"].predict(text, windows=40)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1500) < 3 * peak(150)  # the answer itself is a little longer


@pytest.mark.slow
def test_training_in_windows_learns_from_a_text_s_end(corpus):
    own = [
        {"text": f"{'the hat is on ' * 6}{n} {'cat' * (n % 2)}", "label": ["pets"] * (n % 2)}
        for n in range(80)
    ]
    options = [
        *corpus,
        f"data.train={write_rows('d.json', own)}",
        "model.max_length=24",
        "epochs=8",
    ]
    cut = train(*options, "model.windows=false")
    assert cut.headline["hF1"] < 0.8 and cut.result["data"]["cut"] == 64
    assert train(*options, "model.windows=true").headline["hF1"] == 1
    run = train(*options)
    assert run.headline["hF1"] == 1 and run.result["data"]["cut"] == 0
    ids, expected = run.predicted("test")
    found = persuasion.load(run.path).predict([own[int(one) - 1]["text"] for one in ids])
    assert [one.labels for one in found] == run.taxonomy.decode(expected)
