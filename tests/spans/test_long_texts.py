"""Texts of any length."""

import json
import tracemalloc
from itertools import pairwise
from pathlib import Path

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
from persuasion.data.windows import windows


@given(text=FILLER | st.text(), size=st.integers(10, 60), most=st.integers(1, 40))
def test_windows_fit_overlap_and_hold_all_of_a_text(text, size, most):
    found = list(windows(text, size, lambda part: len(part) <= most))
    assert (found[0][0], found[-1][1]) == (0, len(text))
    assert all(end - start <= min(size, most) for start, end in found)
    for (first, end), (following, further) in pairwise(found):
        assert first < following <= end < further


@pytest.mark.parametrize("kind", ["trained", "explanation"])
def test_a_word_after_2000_others_is_found_and_located(models, kind):
    text = "The hat is on the sun. " * 334 + "We Cat on a hat. " + "The sun is on. " * 9
    found = models[kind].predict(text, spans=True, windows=40)
    assert found.most_specific == ["pets"] and not found.cut
    assert "Cat" in [text[one.start : one.end] for one in found.spans]
    (place,) = found.found_in
    assert place.start <= text.index("Cat") < place.end < place.start + 100


def test_a_cut_is_never_silent(models, marking):
    text = "The hat is on the sun. " * 334 + "Cat"
    with pytest.warns(persuasion.TextCut, match="1 of 2 texts"):
        assert [one.cut for one in models["trained"].predict([text, "short"])] == [True, False]
    Path("d.txt").write_text(f"short\n{text}")
    outcome = cli("predict", marking.path, "d.txt")
    assert "ids '2'" in outcome.err and json.loads(outcome.out.splitlines()[1])["cut"]
    outcome = cli("predict", marking.path, "d.txt", "--window-size=40")
    assert (
        "only the start" not in outcome.err
        and "pets" in json.loads(outcome.out.splitlines()[1])["labels"]
    )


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
    outcome = cli("train", *options)
    assert "model.windows=true" in outcome.err and runs()[0].headline["hF1"] < 0.8
    run = train(*options, "model.windows=true")
    assert run.headline["hF1"] == 1 and read_rows(run.model / "persuasion.json")["format"] == 2
    ids, expected = run.predicted("test")
    found = persuasion.load(run.path).predict([own[int(one) - 1]["text"] for one in ids])
    assert [one.labels for one in found] == run.taxonomy.decode(expected)
