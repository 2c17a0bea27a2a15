"""MLflow's app as `persuasion ui` serves it, in a real browser."""

import signal
from contextlib import contextmanager

import pytest
from helpers import cli, finish, start
from playwright.sync_api import expect
from servers import free_port

import persuasion

pytestmark = pytest.mark.slow


@contextmanager
def ui(*arguments):
    process = start("ui", "--no-browser", *arguments)
    try:
        yield process.stdout.readline().split()[-1]
    finally:
        process.send_signal(signal.SIGINT)
        finish(process)


def test_the_table_is_the_same_from_the_bare_address_after_back_and_after_a_restart(page, store):
    def has_the_table(rows):
        for name in ("hF1", "hP", "hR", "sweep"):
            expect(page.get_by_role("columnheader", name=name, exact=True).first).to_be_attached()
        expect(links).to_have_count(rows)

    cli("train", "-m", "data=demo", "system=tfidf", "threshold=fixed,fine")
    cli("train", "system=constant", "limit=5")
    links, port = page.locator(".ag-cell a[href*='/runs/']"), free_port()
    page.set_viewport_size({"width": 2000, "height": 900})
    with ui("--port", port):
        page.goto(f"http://127.0.0.1:{port}")
        has_the_table(3)
        expect(links).to_contain_text(["tfidf", "tfidf", "constant"])  # table by table
        links.first.click()
        expect(page.get_by_role("tab", name="Artifacts")).to_be_visible()
        page.go_back()
        has_the_table(3)
        page.reload()
        has_the_table(3)
        page.goto("about:blank")
    with ui("grid", "--port", port) as url:
        assert f":{port}/" in url
        page.goto(url)
        has_the_table(2)
        setting, score = (
            page.get_by_role("columnheader", name=name, exact=True).first.bounding_box()["x"]
            for name in ("threshold", "hF1")
        )
        assert setting < score < 1200
        expect(page.get_by_role("columnheader", name="system", exact=True)).to_have_count(0)
        expect(links.first).to_contain_text(persuasion.find_run("best:grid").hash[:6])
