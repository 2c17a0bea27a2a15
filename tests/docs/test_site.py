"""The built manual, served as `make docs` says, in a browser."""

import re
import shutil
import subprocess
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from helpers import ROOT, serving

WIDTHS = (1280, 390)
# A query, and a section that must be among its first results.
SEARCHES = {
    "--int8": "commands.html#export",
    "dry_run": "settings.html#keys-of-a-run",
    "data.train_size": "settings.html#keys-of-data",
    "FileLayout": "python.html#persuasion.FileLayout",
    "weight decay": "settings.html#keys-of-recipe",
}
FIND_FAULTS = """async () => {
  await new Promise(requestAnimationFrame);  // a resize has then been handled
  const article = document.querySelector("article"), faults = [];
  if (document.documentElement.scrollWidth > innerWidth) faults.push("it scrolls sideways");
  for (const table of article.querySelectorAll("table")) {
    const width = Math.max(table.scrollWidth, table.offsetWidth);
    const right = table.getBoundingClientRect().left + width;
    if (right > article.getBoundingClientRect().right + 2)
      faults.push(`a table is cut off: ${table.innerText.slice(0, 40)}`);
  }
  for (const element of article.querySelectorAll("*"))
    if (element instanceof HTMLUnknownElement) faults.push(`<${element.localName}> is swallowed`);
  return faults;
}"""


def build(checkout: Path, folder: Path) -> Path:
    shutil.copytree(checkout / "docs", folder / "docs")
    shutil.copy(checkout / "mkdocs.yml", folder)
    (folder / "persuasion").symlink_to(checkout / "persuasion")
    subprocess.run([sys.executable, "-m", "zensical", "build", "--strict"], cwd=folder, check=True)
    return folder / "site"


def layout_faults(page, site: Path, url: str) -> list[str]:
    faults = []
    for path in sorted(set(site.rglob("*.html")) - {site / "404.html"}):
        page.goto(f"{url}/{path.relative_to(site)}")
        for width in WIDTHS:
            page.set_viewport_size({"width": width, "height": 900})
            faults += [f"{path.name} at {width}: {fault}" for fault in page.evaluate(FIND_FAULTS)]
    return faults


def open_search(page, url: str) -> None:
    page.goto(url)
    page.locator(".md-header [for=__search], .md-search__button").locator("visible=true").click()


@pytest.mark.slow
def test_every_page_fits_and_search_works_with_nothing_from_another_host(page, tmp_path):
    from playwright.sync_api import expect

    site = build(ROOT, tmp_path)
    with serving(partial(SimpleHTTPRequestHandler, directory=site)) as url:
        assert layout_faults(page, site, url) == []

        open_search(page, url)
        for query, section in SEARCHES.items():
            page.get_by_role("combobox").fill(query)
            expect(page.locator(f"[role=option][href$='{section}']").first).to_be_attached()
    assert [asked for asked in page.asked if not asked.startswith(url)] == []


def test_every_page_is_in_the_navigation():
    pages = {path.relative_to(ROOT / "docs").as_posix() for path in ROOT.glob("docs/**/*.md")}
    assert set(re.findall(r"\S+\.md\b", (ROOT / "mkdocs.yml").read_text())) == pages
