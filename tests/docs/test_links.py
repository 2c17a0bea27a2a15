"""These tests check the links of the pages outside docs/.

`make docs` checks those inside.
"""

import re
from urllib.parse import unquote, urlsplit

import pytest
from helpers import ROOT


def prose(page) -> str:
    text = page.read_text(encoding="utf-8")
    return re.sub(r"^```.*?^```", "", text, flags=re.MULTILINE | re.DOTALL)


def anchors(page) -> set[str]:
    """Return the anchors that GitHub makes of the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page) -> list[str]:
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)", prose(page)):
        parts = urlsplit(link)
        if parts.scheme or parts.netloc:
            continue
        target = page.parent / unquote(parts.path) if parts.path else page
        if not target.exists() or (parts.fragment and parts.fragment not in anchors(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("name", ["README.md", "CHANGELOG.md"])
def test_every_relative_link_and_anchor_resolves(name):
    assert broken_links(ROOT / name) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    links = "[a](#one-two) [b](page.md#one-two) [c](gone.md) [d](#comment)"
    page.write_text(f"# One, two\n{links}\n```sh\n# comment\n```\n")

    assert broken_links(page) == ["gone.md", "#comment"]
