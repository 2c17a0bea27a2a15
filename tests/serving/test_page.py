"""The served page, in a real browser."""

import os
import shutil
from pathlib import Path

import pytest
from drawing import drawn
from helpers import train, write_rows
from servers import server

pytestmark = pytest.mark.slow

LABEL = '<img src=x onerror="window.broken=1">'
TEXT = "🙂🙂 <script>window.broken=1</script> zebra <b>now</b>"
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        assert not os.environ.get("PERSUASION_NEEDS_PROGRAMS"), "chromium is missing"
        pytest.skip("it needs chromium")
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=FLAGS)
        page = browser.new_page(viewport={"width": 360, "height": 700})
        page.asked, page.errors = [], []
        page.on("request", lambda request: page.asked.append(request.url))
        page.on("pageerror", page.errors.append)
        yield page
        browser.close()


def test_the_page_by_keyboard_on_a_phone_with_markup_everywhere(page, monkeypatch):
    from playwright.sync_api import expect

    words = {"zebra": [LABEL], "مرحبا": ["تحية"], "plain": []}
    rows = [{"text": f"{n} {w} x{n}", "labels": own} for n in range(20) for w, own in words.items()]
    write_rows("train.json", rows)
    write_rows("tree.json", {"Top": [LABEL, "تحية"]})
    write_rows("about.json", {LABEL: "<i>striped</i>"})
    own = ["data.train=train.json", "data.taxonomy=tree.json", "data.path_separator=none"]
    run = train(*own, "system=tfidf", "threshold=fixed", "threshold.value=0.4", "tracking=false")
    monkeypatch.setenv("PERSUASION_TOKEN", "s3cret")

    with server(run.path, "--descriptions", "about.json") as up:
        page.goto(up.url)
        page.get_by_label("token").fill("s3cret")
        page.keyboard.press("Enter")
        expect(page.locator("#text")).to_be_focused()
        page.keyboard.insert_text(TEXT)
        for key in ("Tab", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#found li")).to_contain_text([f"{LABEL}"])
        expect(page.locator("#found li")).to_contain_text(["<i>striped</i>"])
        expect(page.locator("#marked")).to_have_text(TEXT)
        expect(page.locator("#marked mark")).to_have_text(["zebra"])
        expect(page.locator("#tree .given bdi")).to_have_text(["Top", LABEL])
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        for key in ("Tab", "End"):
            page.keyboard.press(key)
        expect(page.locator("#count")).to_have_text("Nothing found")
        page.get_by_text("Reset").press("Enter")
        page.locator("#text").fill("مرحبا يا صديقي")
        page.keyboard.press("Control+Enter")
        expect(page.locator("#marked mark")).to_have_text(["مرحبا"])
        assert page.locator("#marked").evaluate("one => getComputedStyle(one).direction") == "rtl"

        page.locator("#text").fill("Ці брехуни нищать наше місто")
        page.keyboard.press("Control+Enter")
        expect(page.locator("#skipped")).to_contain_text("multilingual model")
        expect(page.locator("#found li")).to_have_count(0)

        dropped = page.evaluate_handle(
            "() => { const sent = new DataTransfer();"
            "sent.items.add(new File(['id,text\\na,1 zebra\\nb,plain'], '<b>.csv')); return sent }"
        )
        page.dispatch_event("body", "drop", {"dataTransfer": dropped})
        expect(page.locator("#download")).to_be_visible()
        with page.expect_download() as download:
            page.locator("#download").press("Enter")
        lines = Path(download.value.path()).read_text(encoding="utf-8-sig").splitlines()
        assert "onerror" in lines[1] and lines[2] == "b,plain,[],0.0,False"
        page.locator("#file").set_input_files({"name": "a.pdf", "mimeType": "", "buffer": b"%PDF-"})
        expect(page.locator("#file-status")).to_contain_text("this is a PDF")

        assert page.locator("main :is(img[src=x], b, i, script)").count() == 0
        assert page.evaluate("window.broken") is None and not page.errors
        assert all(url.removeprefix("blob:").startswith(up.url) for url in page.asked)


def test_a_picture_gets_boxes_on_its_evidence(page):
    from playwright.sync_api import expect

    words = {"zebra": ["Smears"], "plain": []}
    rows = [{"text": f"{n} {w} x{n}", "labels": own} for n in range(20) for w, own in words.items()]
    write_rows("train.json", rows)
    run = train("data.train=train.json", "system=tfidf", "threshold=fine", "tracking=false")
    drawn(("Only a", (20, 20)), ("zebra", (400, 150))).save("meme.webp")

    with server(run.path) as up:
        page.goto(up.url)
        page.locator("#file").set_input_files("meme.webp")
        expect(page.locator("#text")).to_have_value("Only a\nzebra", timeout=60_000)
        picture, box = (page.locator(one).bounding_box() for one in ("#image", "#boxes span"))
        assert (box["x"] - picture["x"]) / picture["width"] == pytest.approx(400 / 640, abs=0.04)
        assert (box["y"] - picture["y"]) / picture["height"] == pytest.approx(155 / 240, abs=0.06)
        assert not page.errors
