"""Images as data: opening them, finding them, reading their words, and boxing the evidence."""

import base64
import hashlib
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from drawing import drawn
from helpers import QuietHandler, cli, read_rows, refusal, serving, train, write_rows
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageDraw, ImageFont
from servers import post, server

import persuasion
from persuasion import FileLayout, Span, UserError, load_corpus, read_examples
from persuasion.config.settings import DataConfig
from persuasion.corpora import semeval2021_images, splits
from persuasion.data.examples import Split
from persuasion.data.images import ocr, recognising
from persuasion.data.images.boxes import boxes_of
from persuasion.data.images.picture import Picture

WITH_IMAGES = FileLayout(image_column="image")


def sideways(image):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return {"image": image.rotate(90, expand=True), "format": "JPEG", "exif": exif}


def as_ink_alone(image):
    clear = Image.new("RGBA", image.size, "black")
    clear.putalpha(image.convert("L").point(lambda light: 255 - light))
    return clear


WAYS = {
    "jpeg": lambda image: {"image": image, "format": "JPEG"},
    "webp": lambda image: {"image": image, "format": "WEBP"},
    "cmyk": lambda image: {"image": image.convert("CMYK"), "format": "JPEG"},
    "exif": sideways,
    "transparent": lambda image: {"image": as_ink_alone(image)},
    "16 bits": lambda image: {"image": Image.fromarray(np.array(image, "u2")[..., 0] * 257)},
    "animated": lambda image: {"image": drawn(), "format": "GIF", "append_images": [image]},
}


@pytest.mark.parametrize("way", WAYS)
def test_an_image_as_people_save_it_opens_like_a_clean_one(way):
    options = WAYS[way](clean := drawn("Join us today"))
    options.pop("image").save("meme.png", **options)
    opened = Picture.at(Path("meme.png")).open()
    assert (opened.mode, opened.size) == ("RGB", clean.size)
    assert np.abs(np.array(opened, int) - np.array(clean)).mean() < 1


def test_a_banner_is_read_as_one_line():
    drawn("The judge is a liar!", ground="darkred", ink="white", size=(640, 110)).save("a.png")
    assert ocr.Ocr().text(Picture.at(Path("a.png"))) == "The judge is a liar!"


def test_white_letters_beside_a_dark_logo_on_nothing_are_read():
    image = drawn("Join us today", mode="RGBA", ground=(0, 0, 0, 0), ink="white")
    ImageDraw.Draw(image).rectangle((0, 180, 640, 240), "darkred")
    image.save("a.png")
    assert ocr.Ocr().text(Picture.at(Path("a.png"))) == "Join us today"


def test_a_missing_image_is_never_silently_another_of_its_name():
    Path("img/angry").mkdir(parents=True)
    drawn().save("img/angry/cafe\u0301.png")

    def preview(*cells, how=cli):
        table = write_rows("t.json", [{"image": one, "text": "hi"} for one in cells])
        return how("preview", table, "--image-column=image", "--image-folder=img")

    both = ["angry/caf\xe9.png", "calm/caf\xe9.png"]
    assert "other folders" not in preview(both[0], "caf\xe9.png").err
    assert "other folders: 'calm/" in preview(both[1]).err
    assert all("both lead to" in preview(*cells, how=refusal) for cells in (both, both[::-1]))


def test_a_folder_s_bad_and_wordless_images_are_all_named():
    Path("memes/more").mkdir(parents=True)
    drawn().save("memes/blank.png")
    drawn("Join us").save("memes/more/a.png")
    assert [one.text for one in read_examples("memes")] == ["", "Join us"]
    cli("train", "data=demo", "system=constant", "tracking=false")
    assert "1 image: 'blank.png'" in cli("predict", "best", "memes").err
    for name in ("empty.jpg", "page.jpg"):
        Path("memes", name).write_text("")
    said = refusal("preview", "memes")
    assert "empty.jpg" in said and "page.jpg" in said
    cli("predict", "best", "memes", "-o", "out.json", "--probabilities", code=1)
    rows = {row["id"]: row.get("skipped", "") for row in read_rows("out.json")}
    assert list(rows) == ["blank.png", "empty.jpg", "page.jpg", "more/a.png"]
    assert "damaged" in rows["empty.jpg"] and not rows["more/a.png"]


def test_an_address_is_left_out_only_in_small_print():
    image = drawn("Join us today", "example.com", size=(640, 300))
    ImageDraw.Draw(image).text((400, 250), "example.org", "black", ImageFont.load_default(18))
    image.save("meme.png")
    assert ocr.Ocr().text(Picture.at(Path("meme.png"))) == "Join us today\nexample.com"


def test_white_letters_on_nothing_still_show():
    drawn("Join us", mode="RGBA", ground=(255, 255, 255, 0), ink="white").save("meme.png")
    assert Picture.at(Path("meme.png")).open().convert("L").getextrema() == (0, 255)


def test_a_damaged_or_huge_image_is_named():
    Path("memes").mkdir()
    drawn("Join us").save(whole := io.BytesIO(), "JPEG")
    Path("memes/cut.jpg").write_bytes(whole.getvalue()[:900])
    assert "cut.jpg: this is an image that is damaged" in refusal("preview", "memes")
    Path("memes/cut.jpg").write_bytes(b"")
    assert "cut.jpg" in refusal("preview", "memes")
    Image.new("1", (9000, 9000)).save("huge.png")
    assert "huge.png: this is an image that has over 64,000,000" in refusal("preview", "huge.png")


def test_ocr_reads_in_order_once_for_each_content_and_boxes_the_evidence(monkeypatch):
    words = {"zebra": ["Smears"], "plain": []}
    rows = [{"text": f"{n} {w} x{n}", "labels": own} for n in range(20) for w, own in words.items()]
    write_rows("train.json", rows)
    run = train("data.train=train.json", "system=tfidf", "threshold=fine", "tracking=false")
    Path("memes").mkdir()
    bubbles = [("Who is", (20, 20)), ("there", (20, 70)), ("Only a", (400, 20))]
    drawn(*bubbles, ("zebra", (400, 70))).save("memes/<b>.png", "JPEG")
    Path("memes/notes.txt").write_text("no image")

    said = cli("predict", run.path, "memes")
    (row,) = map(json.loads, said.out.splitlines())
    assert (row["id"], row["text"]) == ("<b>.png", "Who is\nthere\nOnly a\nzebra")
    assert "Smears" in row["labels"] and "notes.txt" in said.err

    monkeypatch.setattr(ocr, "_read", None)
    shutil.copy("memes/<b>.png", "renamed.webp")
    assert [one.text for one in read_examples("renamed.webp")] == [row["text"]]
    read = ocr.Ocr().words(Picture.at(Path("renamed.webp")))
    (box,) = boxes_of("ZEBRA, who?", [Span(0, 5, "Smears")], read)
    np.testing.assert_allclose(
        np.array(box[:4]) * [640, 240, 640, 240], [400, 75, 515, 120], atol=20
    )

    cli("predict", run.path, "memes", "-o", "page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert "data:image/jpeg;base64," in page and "inset:" in page and "<b>.png" not in page


@given(st.permutations(range(5)))
def test_reading_order_does_not_depend_on_the_order_of_detection(order):
    boxes = [(0.1, 0, 0.9, 0.1), (0, 0.4, 0.4, 0.5), (0, 0.5, 0.4, 0.6), (0.6, 0.42, 1, 0.52)]
    lines = [ocr.TextLine(str(at), box, ()) for at, box in enumerate([*boxes, (0.2, 0.9, 0.8, 1)])]
    assert ocr.in_reading_order([lines[at] for at in order]) == lines
    arabic = [line._replace(text="مرحبا") for line in lines]
    found = ocr.in_reading_order([arabic[at] for at in order])
    assert found == [arabic[at] for at in (0, 3, 1, 2, 4)]


def test_a_table_names_its_images_and_ocr_fills_in_only_what_lacks_a_text(monkeypatch):
    monkeypatch.setattr(ocr, "_read", lambda *_: [ocr.TextLine("read", (0, 0, 1, 1), [])])
    Path("set/img").mkdir(parents=True)
    for name in "ab":
        drawn(name).save(f"set/img/{name}.png")
    Path("set/memes.csv").write_text(
        "image,text,labels\nimg\\a.png,typed,Doubt\nimg/b.png,,Doubt\n"
    )

    def texts(**options):
        layout = FileLayout(image_column="image", **options)
        return [one.text for one in read_examples("set/memes.csv", layout=layout)]

    assert (texts(), texts(ocr="always")) == (["typed", "read"], ["read", "read"])
    assert json.loads(cli("preview", "set/memes.csv", "--image-column", "image", "--json").out)[
        "first_rows"
    ][1] == {"id": "img/b.png", "text": "read", "labels": ["Doubt"]}
    for when, source in {
        "auto": "'text', or else by OCR",
        "always": "by OCR",
        "never": "'text'",
    }.items():
        shown = cli("preview", "set/memes.csv", "--image-column=image", "--ocr", when).out
        assert f"  {source}\nlabels" in shown
    with pytest.raises(UserError, match="`ocr_script` is 'klingon'"):
        texts(ocr_script="klingon")

    Path("set/img/b.png").rename("set/b.png")
    with pytest.raises(UserError, match=r"memes.csv, \w+ 3.*no image 'img/b.png'"):
        texts()
    assert texts(image_folder="set") == ["typed", "read"]
    write_rows("urls.json", [{"image": "http://127.0.0.1:9/a.png", "text": "a"}])
    assert "none is fetched" in refusal("preview", "urls.json", "--image-column", "image")


def test_folders_are_labels(monkeypatch):
    monkeypatch.setattr(
        ocr, "_read", lambda image, _: [ocr.TextLine(f"{image.width}", (0,) * 4, [])]
    )
    for number in range(20):
        (folder := Path("memes", ["cats", "dogs"][number % 2])).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (40 + number, 40)).save(folder / f"{number}.gif")
    run = train("data.train=memes", "data.taxonomy=infer", "system=constant", "tracking=false")
    assert list(run.taxonomy.labels) == ["cats", "dogs"]
    pictures = [Picture.at(path) for path in sorted(Path("memes/cats").iterdir())[:2]]
    wordless = Split(["1", "2"], ["", ""], [("a",), ("b",)], images=pictures)
    assert sorted(map(len, splits.stratify(wordless, [0.9, 0.1], DataConfig()))) == [1, 1]
    drawn().save("memes/loose.png")
    assert "right inside a folder" in refusal("train", "data.train=memes", "data.taxonomy=infer")


def annotations(folder, name):
    """As both corpora have them."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(4):
        drawn(f"{name} {number}").save(folder / f"{name}{number}.png", "JPEG")
    return [
        {"id": f"{name}{n}", "text": f"{name} {n}" * (n > 0), "image": f"{name}{n}.png"}
        | {"labels": ["Transfer"]}
        for n in range(4)
    ]


def test_the_2021_images_are_downloaded_once_and_checked(monkeypatch):
    origin, asked = Path("origin"), []
    (origin / "annotations").mkdir(parents=True)
    for name in semeval2021_images.FILES.values():
        lines = map(json.dumps, annotations(origin / "images", name))
        (origin / "annotations" / f"{name}.jsonl").write_text("\n".join(lines))
    files = {p.relative_to(origin).as_posix(): p.read_bytes() for p in origin.glob("*/*")}
    sums = (f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in files.items())
    Path("sums").write_text("".join(sums))
    monkeypatch.setattr(semeval2021_images, "HASHES", Path("sums"))

    class Mirror(QuietHandler):
        def do_GET(self):
            asked.append(self.path)
            self.reply(200, files[self.path[1:]])

    with serving(Mirror) as url:
        monkeypatch.setenv("PERSUASION_SEMEVAL2021_IMAGES_URL", url)
        right, files["images/val2.png"] = files["images/val2.png"], b"other"
        assert "val2.png (what came has the wrong" in refusal("train", "data=semeval2021-images")
        files["images/val2.png"] = right
        corpus = load_corpus(DataConfig(name="semeval2021-images"))
    assert len(asked) == len(files) + 1 and len(corpus.taxonomy.leaves) == 22
    assert corpus.train.texts[0] == "" and all(corpus.evaluation["test"].images)


def test_the_pinned_hashes_are_those_of_the_real_images(shared):
    corpus = load_corpus(DataConfig(name="semeval2021-images"))
    assert [len(split) for split in (corpus.train, *corpus.held_out.values())] == [687, 63, 200]


def test_subtask_2a_finds_its_images_by_name():
    root = Path("data/semeval2024")
    for name in ("train", "validation"):
        rows = annotations(root / f"{name}_images" / f"{name}_images", name)
        write_rows(root / "release" / "subtask2a" / f"{name}.json", rows)
        write_rows(root / "release" / "subtask2b" / f"{name}.json", [])
    run = train("data=semeval2024-images", "system=constant", "tracking=false")
    assert "Transfer" in read_rows(run.path / "predictions/validation.json")[0]["labels"]


@pytest.mark.slow
def test_the_server_reads_images_that_are_sent_and_never_a_path():
    run = train("data=demo", "system=tfidf", "tracking=false")
    drawn("Everyone is switching").save("secret.png")
    content = base64.b64encode(Path("secret.png").read_bytes()).decode()
    path = str(Path("secret.png").resolve())
    with server(run.path) as up:
        url = f"{up.url}/predict"
        (said,) = post(url, {"images": [content], "spans": True})[1]["predictions"]
        assert said["text"] == "Everyone is switching" and said["boxes"]
        assert said["labels"] == persuasion.load(run.path).predict(said["text"]).labels
        for wrong in (path, content[:200]):
            status, reply = post(url, {"images": [wrong]})
            assert status == 422 and reply["detail"].startswith("images.0")
        table = f"image,text\n{path},\n{path},typed\n".encode()
        status, reply = post(f"{up.url}/label-file?name=a.csv", table)
        assert status == 200 and b"switching" not in reply
        assert post(f"{up.url}/label-file?name=a.csv&image_column=image", table)[0] == 422
    assert "switching" not in up.log and not Path("cache/ocr").exists()


@pytest.mark.slow
def test_who_has_no_images_imports_nothing_for_them(monkeypatch):
    code = """
import sys
from persuasion.cli import predict, preview, train
train.main(["data=demo", "system=tfidf", "tracking=false"])
predict.main(["best", "--text", "a", "-o", "page.html"])
names = ("PIL", "cv2", "rapidocr", "onnxruntime", "persuasion.data.images")
assert not (found := [name for name in sys.modules if name.startswith(names)]), found
"""
    subprocess.run([sys.executable, "-c", code], check=True)
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    recognising._engine.cache_clear()
    drawn("a").save("a.png")
    assert "[ocr]" in refusal("predict", "best", "a.png")
