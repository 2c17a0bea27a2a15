"""Pictures of odd shapes and ways up, and other scripts."""

from pathlib import Path

import numpy as np
import pytest
from drawing import drawn
from helpers import TESTS
from PIL import Image

from persuasion import Span, UserError
from persuasion.base.cache import cache_dir
from persuasion.data.images import ocr, recognising
from persuasion.data.images.boxes import boxes_of
from persuasion.data.images.picture import Picture

LINES = ["Those greedy clowns", "took our lovely park", "and sold it today"]


def read(image, script=None):
    image.save("picture.png")
    picture, reader = Picture.at(Path("picture.png")), ocr.Ocr(script)
    return reader.text(picture), reader.words(picture)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tall_partial", "tall", "wide", "upside_down"])
def test_no_line_of_a_long_or_turned_picture_is_lost(name):
    tall = [f"Line {n}: these liars are ruining our town" for n in range(1, 11)]
    expected = tall if "tall" in name else ["These crooked liars", "are ruining our town"]
    assert read(Image.open(TESTS / f"inputs/ocr_{name}.png"))[0].splitlines() == expected


@pytest.mark.slow
def test_a_line_that_runs_over_several_tiles_stays_one():
    line = " ".join(LINES * 3)
    text, words = read(drawn((line, (30, 20)), (line.upper(), (30, 110)), size=(5000, 200)))
    assert text.splitlines() == [line, line.upper()]
    lefts = [box[0] for _, box in words[: len(line.split())]]
    assert lefts == sorted(lefts) and lefts[-1] > 0.6


@pytest.mark.parametrize(
    "turns", [pytest.param(1, marks=pytest.mark.slow), 2, pytest.param(3, marks=pytest.mark.slow)]
)
def test_a_turned_picture_is_read_in_order_and_boxed_in_place(turns):
    turned = drawn(*LINES).rotate(90 * turns, expand=True)
    text, words = read(turned)
    assert text.splitlines() == LINES
    (box,) = boxes_of(text, [Span(0, 5, "Smears")], words)
    alone = drawn("Those").rotate(90 * turns, expand=True).convert("L").point(lambda one: one < 128)
    np.testing.assert_allclose(np.multiply(box[:4], turned.size * 2), alone.getbbox(), atol=25)


@pytest.mark.slow
def test_what_an_earlier_release_read_of_a_turned_picture_is_read_again():
    (image := drawn(*LINES).rotate(180)).save("picture.png")
    lines = ocr.in_reading_order(recognising.recognised(image, None))
    known = ocr.TextCache("ocr", [ocr.READING, ocr._version(), None])
    known.put(Picture.at(Path("picture.png")).digest, lines)
    assert [line.text for line in lines] == LINES[::-1]
    assert read(image)[0].splitlines() == LINES


@pytest.mark.slow
def test_a_recogniser_of_arabic_gives_words_in_their_order_with_boxes():
    """The bundled recogniser, with Arabic letters in the place of some Latin ones."""
    import onnx
    import rapidocr

    model = onnx.load(next(Path(rapidocr.__file__).with_name("models").glob("*_rec_*.onnx")))
    (letters,) = (one for one in model.metadata_props if one.key == "character")
    letters.value = letters.value.translate(str.maketrans("bdhkmn", "بدهكمن"))
    onnx.save(model, "arabic.onnx")

    text, words = read(drawn("bdh kmn"), "arabic.onnx")
    assert text.split() == ["نمك", "هدب"]
    first, second = boxes_of(
        text, [Span(0, 3, "Doubt"), Span(len(text) - 3, len(text), "Smears")], words
    )
    assert first.left > second.right


def test_a_recogniser_is_downloaded_into_our_cache(monkeypatch):
    asked = []
    monkeypatch.setattr("rapidocr.utils.download_file.DownloadFile.run", asked.append)
    with pytest.raises(UserError, match="greek"):
        read(drawn("Join us"), "greek")
    assert [Path(one.save_path).parent for one in asked] == [cache_dir() / "recognisers"]


def test_an_alphabet_that_is_read_only_in_part_is_pointed_out():
    assert "greek" in ocr.Ocr().lacks_letters_for("Καλημερα")[0]
    assert ocr.Ocr().lacks_letters_for("trương") and not ocr.Ocr().lacks_letters_for(
        "π is 3, señor"
    )


def test_the_bubbles_of_a_chat_are_read_in_turn():
    boxes = [(0.6 * (n % 2), 0.2 * n, 0.4 + 0.6 * (n % 2), 0.2 * n + 0.12) for n in range(4)]
    lines = [ocr.TextLine(str(n), box, ()) for n, box in enumerate(boxes)]
    assert ocr.in_reading_order(lines[::-1]) == lines
