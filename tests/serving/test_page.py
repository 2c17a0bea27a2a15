"""The served page, in a real browser at a phone's width."""

import json
import re
import signal
import zipfile
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from drawing import drawn
from helpers import table, train, write_rows
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import expect
from servers import post, proxy, server

pytestmark = pytest.mark.slow

LABEL = '<img src=x onerror="window.broken=1">'
TEXT = "🙂🙂 <script>window.broken=1</script> zebra <b>now</b>"
POSTS = "id,text\na,1 zebra\nb,plain"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("page"))
        patch.setenv("PERSUASION_CACHE", str(folder / "cache"))
        words = {"zebra": [LABEL], "مرحبا": ["تحية"], "plain": []}
        rows = [{"text": f"{n} {w} x{n}", "labels": words[w]} for n in range(20) for w in words]
        write_rows("train.json", rows)
        write_rows("tree.json", {"Top": [LABEL, "تحية"]})
        write_rows("about.json", {LABEL: "<i>striped</i>"})
        own = ["data.train=train.json", "data.taxonomy=tree.json", "data.path_separator=none"]
        fixed = ["threshold=fixed", "threshold.value=0.4"]
        run = train(*own, *fixed, "system=tfidf", "tracking=false")
        with server(run.path, "--descriptions", "about.json") as up:
            up.model = run.path.resolve()
            patch.undo()
            yield up


@pytest.fixture
def opened(page, served):
    page.goto(served.url)
    expect(page.locator("#text")).to_be_focused()
    return page


def ask(page, text):
    page.locator("#text").fill(text)
    page.locator("#text").press("Control+Enter")


def give(page, **files):
    """`a_csv="…"` is the file a.csv."""
    kinds = {"png": "image/png", "tiff": "image/tiff", "jpg": "image/jpeg"}
    page.locator("#file").set_input_files(
        [
            {
                "name": name.replace("_", "."),
                "mimeType": kinds.get(name.partition("_")[2], ""),
                "buffer": one.encode() if isinstance(one, str) else one,
            }
            for name, one in files.items()
        ]
    )


def downloaded(page, at=0):
    with page.expect_download() as download:
        page.locator(".file > a").nth(at).click()
    return table(download.value.path())


def held(page, pattern):
    """These requests wait, as at a slow server, until the test lets them go on."""
    waiting = []
    page.route(pattern, lambda route: waiting.append(route))
    return waiting


def until(page, condition):
    for _ in range(1200):
        if condition():
            return
        page.wait_for_timeout(50)
    raise TimeoutError


def test_by_keyboard_with_markup_everywhere(opened, served):
    page = opened
    expect(page.locator("#languages")).to_contain_text("English")
    expect(page.locator("#learnt")).to_contain_text("48 examples")
    page.keyboard.insert_text(TEXT)
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#found li")).to_contain_text([LABEL])
    expect(page.locator("#found li")).to_contain_text(["<i>striped</i>"])
    expect(page.locator("#marked")).to_have_text(TEXT)
    expect(page.locator("#marked mark")).to_have_text(["zebra"])
    expect(page.locator("#marked")).to_be_in_viewport()
    expect(page.locator("#tree .given bdi")).to_have_text(["Top", LABEL])

    for key in ("Tab", "End"):
        page.keyboard.press(key)
    expect(page.locator("#count")).to_have_text("Nothing found")
    page.get_by_text("Reset").press("Enter")
    ask(page, "مرحبا يا صديقي")
    expect(page.locator("#marked mark")).to_have_text(["مرحبا"])
    expect(page.locator("#marked")).to_have_css("direction", "rtl")
    ask(page, "Ці брехуни нищать наше місто")
    expect(page.locator("#skipped")).to_contain_text("multilingual model")
    expect(page.locator("#found li")).to_have_count(0)

    dropped = page.evaluate_handle(
        "text => { const sent = new DataTransfer();"
        "sent.items.add(new File([text], '<b>.csv')); return sent }",
        POSTS,
    )
    page.dispatch_event("body", "drop", {"dataTransfer": dropped})
    assert ["onerror" in row["most_specific"] for row in downloaded(page)] == [True, False]
    assert page.locator("main :is(img[src=x], b, i, script)").count() == 0
    assert page.evaluate("[window.broken, document.documentElement.scrollWidth]") == [None, 360]
    assert all(url.removeprefix("blob:").startswith(served.url) for url in page.asked)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 25, 30)")


def test_a_new_threshold_cancels_a_files_labelling_and_is_sent_once(opened):
    page, waiting = opened, held(opened, "**/label-file?*")
    give(page, a_csv=POSTS)
    until(page, lambda: waiting)
    page.locator("#threshold").evaluate(
        "one => { for (let n = 81; n <= 100; n++) { one.value = n / 100; one.oninput() } }"
    )
    until(page, lambda: len(waiting) == 2)
    expect(page.locator(".file a")).to_be_hidden()
    waiting[1].continue_()
    expect(page.locator(".file p")).to_contain_text("Done at 100%")
    assert [row["most_specific"] for row in downloaded(page)] == ["[]", "[]"]
    assert len(waiting) == 2 and waiting[0].request.failure

    give(page, b_csv=POSTS)
    until(page, lambda: len(waiting) == 3)
    waiting[2].fulfill(status=502, body="<html>")
    page.locator(".file").first.get_by_role("button", name="Try again").click()
    until(page, lambda: len(waiting) == 4)
    waiting[3].continue_()
    expect(page.locator(".file a")).to_contain_text(["b-labelled", "a-labelled"])


def test_a_picture_gets_boxes_and_never_costs_the_text(opened):
    page, text = opened, opened.locator("#text")
    drawn(("Only a", (20, 20)), ("zebra", (400, 150))).save("meme.tiff")
    give(page, meme_tiff=Path("meme.tiff").read_bytes())
    expect(text).to_have_value("Only a\nzebra")
    expect(page.locator("#image")).to_have_js_property("naturalWidth", 640)
    picture, box = (page.locator(one).bounding_box() for one in ("#image", "#boxes span"))
    assert (box["x"] - picture["x"]) / picture["width"] == pytest.approx(400 / 640, abs=0.04)
    assert (box["y"] - picture["y"]) / picture["height"] == pytest.approx(155 / 240, abs=0.06)

    text.fill("my own plain words")
    expect(page.locator("#outdated")).to_be_visible()
    page.locator("#forget").click()
    expect(page.locator("#marked")).to_have_text("my own plain words")
    give(page, bad_png=b"no picture")
    expect(page.locator("#problem")).to_be_in_viewport()
    text.press("Control+Enter")
    expect(page.locator("#count")).to_have_text("Nothing found")

    noise = np.random.default_rng(0).integers(120, 130, (1750, 1750, 3), np.uint8)
    Image.fromarray(noise).save("large.tiff")  # 9.2 MB, and over the limit in base64
    give(page, large_tiff=Path("large.tiff").read_bytes())
    expect(page.locator("#whose")).to_contain_text("No words")
    expect(text).to_have_value("my own plain words")


def test_what_a_file_leaves_open_is_a_choice_and_no_file_is_ignored(opened):
    book = openpyxl.Workbook()
    for sheet, word in ((book.active, "plain"), (book.create_sheet("May"), "zebra")):
        sheet.append(["text", "day"]), sheet.append([f"1 {word}", datetime(2024, 5, 1)])
    book.save("a.xlsx")
    give(
        page := opened,
        a_xlsx=Path("a.xlsx").read_bytes(),
        b_csv="post_id,tweet_id,text\n7,8,zebra\n9,8,plain",
        c_csv="a zebra,1\nplain words,2",
        d_pdf=b"%PDF-",
    )
    cards = page.locator(".file")
    expect(cards.nth(3)).to_contain_text("damaged")
    for at in range(3):
        expect(cards.nth(at).locator(".warning")).to_contain_text("Choose below.")
    expect(cards.nth(2).locator("td")).to_have_text(["a zebra", "1", "plain words", "2"])
    choices = [("sheet", "May"), ("id_column", "post_id"), ("text_column", "0")]
    for at, (name, value) in enumerate(choices):
        cards.nth(at).locator(f"[name={name}]").select_option(value)
    expect(cards.nth(2).locator(".warning")).to_contain_text("first row")
    cards.nth(2).locator("[name=header]").select_option("false")
    assert [(row["text"], row["day"]) for row in downloaded(page)] == [("1 zebra", "2024-05-01")]
    assert [row["id"] for row in downloaded(page, 1)] == ["7", "9"]
    assert [row["text"] for row in downloaded(page, 2)] == ["a zebra", "plain words"]
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_nothing_a_slow_server_and_a_hung_one_each_get_a_word(page, served):
    page.clock.install()
    page.goto(served.url)
    ask(page, " ")
    expect(problem := page.locator("#problem")).to_contain_text("Type or paste")
    waiting = held(page, "**/predict")
    ask(page, "plain " * 2000)
    expect(page.locator("#working")).to_be_in_viewport()
    until(page, lambda: waiting)
    page.unroute("**/predict")
    ask(page, "a zebra")
    expect(page.locator("#marked")).to_have_text("a zebra")

    served.process.send_signal(signal.SIGSTOP)
    try:
        ask(page, "plain")
        until(page, lambda: page.clock.run_for(2000) or problem.is_visible())
    finally:
        served.process.send_signal(signal.SIGCONT)
    expect(problem).to_contain_text("timed out")
    expect(problem).to_be_in_viewport()

    answer = post(f"{served.url}/predict", {"texts": ["a zebra"], "spans": True})[1]
    answer["predictions"][0]["spans"] = []
    page.route("**/predict", lambda route: route.fulfill(body=json.dumps(answer)))
    ask(page, "a zebra")
    expect(page.locator("#found")).to_contain_text("No words are marked: the label comes from")


def test_behind_a_proxy_under_a_path_with_a_token(page, served, program, monkeypatch):
    monkeypatch.setenv("PERSUASION_TOKEN", "s3cret")
    with (
        ExitStack() as running,
        proxy(program("nginx"), running.enter_context(server(served.model)).url) as url,
    ):
        page.goto(url)
        page.get_by_label("token").fill("s3cret")
        page.keyboard.press("Enter")
        ask(page, "a zebra")
        expect(page.locator("#marked mark")).to_have_text(["zebra"])
        give(page, a_csv=POSTS)
        assert len(downloaded(page)) == 2 and post(f"{url}health")[0] == 200
        running.close()
        ask(page, "plain")
        expect(page.locator("#problem")).to_have_text(re.compile("cannot be reached .error 502"))
        give(page, b_csv=POSTS)
        expect(page.locator(".file .warning")).to_be_in_viewport()


def word_file(paragraphs):
    body = "".join(f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>" for text in paragraphs)
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    document = f'<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>'
    return zipped({"word/document.xml": document})


def zipped(parts):
    with zipfile.ZipFile("made.zip", "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return Path("made.zip").read_bytes()


def test_a_document_is_shown_whole_and_each_quotation_leads_to_its_place(opened):
    plain = [
        f"Paragraph {n} is plain, and goes on for " + "so long " * 12 + "yet." for n in range(30)
    ]
    give(page := opened, speech_docx=word_file([*plain, "A zebra &lt;b&gt;ends it."]))
    passages = page.locator(".document ol li")
    expect(passages.locator(".passage")).to_have_text([*plain, "A zebra <b>ends it."])
    expect(passages.last.locator(".note")).to_contain_text(LABEL)
    expect(mark := passages.locator(".passage mark")).to_have_text(["zebra"])
    expect(page.locator(".document summary")).to_contain_text(["in 1 of 31"])
    page.locator(".document summary").click()
    expect(mark).not_to_be_in_viewport()
    page.locator(".document .quote").click()
    expect(mark).to_be_in_viewport()
    expect(mark).to_be_focused()
    page.get_by_label("only the passages").check()
    expect(passages.first).to_be_hidden()
    assert [row["evidence"] for row in downloaded(page)] == [""] * 30 + [f"{LABEL}: zebra"]
    assert page.evaluate("[window.broken, document.documentElement.scrollWidth]") == [None, 360]

    ask(page, "\n\n".join([*plain, "A zebra ends it."]))
    expect(mark := page.locator("#marked mark")).to_have_text(["zebra"])
    expect(mark).not_to_be_in_viewport()
    page.locator("#found .quote").press("Enter")
    expect(mark).to_be_in_viewport()


def test_a_category_without_a_label_is_called_that(opened, served):
    answer = post(f"{served.url}/predict", {"texts": ["a zebra"], "spans": True})[1]
    bare = dict.fromkeys(["labels", "most_specific", "bare_categories"], ("Top",))
    answer["predictions"][0] |= bare | {"spans": [], "text": "a zebra"}
    reply = json.dumps(answer | {"csv": "", "notes": []})
    opened.route(re.compile("/(predict|label-file)"), lambda route: route.fulfill(body=reply))
    ask(opened, "a zebra")
    expect(opened.locator("#count")).to_have_text("Only 1 category")
    give(opened, a_md="a zebra")
    expect(opened.locator(".document summary")).to_contain_text("Top (only a category)")


def written(*lines):
    image = Image.new("RGB", (800, 200), "white")
    font = ImageFont.truetype(findfont("DejaVu Sans"), 36)
    ImageDraw.Draw(image).multiline_text((20, 20), "\n".join(lines), "black", font, spacing=30)
    image.save("written.png")
    return Path("written.png").read_bytes()


@pytest.mark.parametrize(
    "lines",
    [
        ("Эти лжецы губят наш город", "Проснитесь, люди!"),
        ("هؤلاء الكذابون يدمرون مدينتنا",),
        ("ВСЕ НА ВЫБОРЫ", "МОСКВА 2024"),
        ("Wake up", "Эти лжецы губят наш город"),
    ],
)
def test_another_alphabet_gets_the_way_to_its_recogniser(opened, lines):
    give(opened, a_png=written(*lines))
    expect(opened.locator("#skipped")).to_contain_text(re.compile("--ocr-script.*cyrillic"))


def test_a_picture_and_a_text_are_never_shown_for_each_other(opened):
    page, text = opened, opened.locator("#text")
    give(page, a_png=written("Only a zebra here"))
    expect(text).to_have_value("Only a zebra here")
    expect(page.locator("#skipped")).to_be_hidden()
    ask(page, "Only one zebra here")
    expect(page.locator("#marked")).to_have_text("Only one zebra here")
    expect(page.locator("#picture")).to_be_visible()
    ask(page, "Something plain and quite different")
    expect(page.locator("#count")).to_have_text("Nothing found")
    expect(page.locator("#picture")).to_be_hidden()

    text.fill("")
    give(page, a_png=written("Only a zebra here"))
    expect(text).to_have_value("Only a zebra here")
    give(page, blank_png=written(""))
    expect(page.locator("#whose")).to_have_text("No words were read in this picture.")
    expect(text).to_have_value("")
    expect(page.locator("#marked")).to_be_hidden()


def test_the_right_token_ends_the_complaint_about_the_old_one(page, served, monkeypatch):
    monkeypatch.setenv("PERSUASION_TOKEN", "old")
    with server(served.model) as before:
        page.goto(before.url)
        page.get_by_label("token").fill("old")
        page.keyboard.press("Enter")
        expect(page.locator("#text")).to_be_focused()
    monkeypatch.setenv("PERSUASION_TOKEN", "new")
    with server(served.model, "--port", before.url.rpartition(":")[2]):
        ask(page, "a zebra")
        give(page, a_csv=POSTS)
        expect(page.get_by_text("That token is wrong.")).to_have_count(2)
        page.get_by_label("token").fill("new")
        page.get_by_label("token").press("Enter")
        expect(page.locator("#marked mark")).to_have_text(["zebra"])
        assert len(downloaded(page)) == 2
        expect(page.get_by_text("That token is wrong.")).to_have_count(0)


def test_an_unusual_header_under_a_title_and_a_row_without_an_id(opened):
    book = openpyxl.Workbook()
    for row in (["Posts of May"], [], ["Who said it", "What was said"], ["Ann", "a zebra"]):
        book.active.append(row)
    book.save("a.xlsx")
    rows = "".join(f"{n},plain\n" for n in range(300))
    give(page := opened, a_xlsx=Path("a.xlsx").read_bytes(), b_csv=f"id,text\n{rows},a zebra")
    workbook, table_without_id = page.locator(".file").first, page.locator(".file").last
    expect(table_without_id.locator(".warning")).to_contain_text("is empty. Choose below.")
    workbook.locator("[name=text_column]").select_option("1")
    expect(workbook.locator(".warning")).to_contain_text("header")
    workbook.locator("[name=header]").select_option("true")
    expect(workbook.locator("[name=text_column]")).to_have_value("What was said")
    assert [(row["text"], row["Who said it"]) for row in downloaded(page)] == [("a zebra", "Ann")]
    table_without_id.locator("[name=id_column]").select_option("none")
    assert downloaded(page, 1)[-1]["id"] == "301"


def test_messages_are_for_a_person_and_reloading_keeps_the_text(opened):
    (page := opened).locator("#text").fill("my own words")
    give(page, empty_jpg=b"")
    expect(page.locator("#problem")).to_have_text("empty.jpg is empty. Choose another file.")
    give(
        page,
        talk_pptx=zipped({"ppt/presentation.xml": "<p/>"}),
        clip_mp4=b"\0\0\0\x18ftypmp42" + bytes(range(256)),
        tool_exe=np.random.default_rng(0).bytes(5000),
    )
    expect(page.locator(".file .warning")).to_contain_text(["as PDF", "a video", "no text"])
    expect(page.locator(".file select")).to_have_count(0)
    page.reload()
    expect(page.locator("#text")).to_have_value("my own words")
