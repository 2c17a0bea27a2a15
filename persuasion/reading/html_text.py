"""This module gives the visible text of a piece of HTML in a cell, with no extra."""

import re
from html.parser import HTMLParser
from typing import Any

BREAKS = {"p", "div", "br", "li", "tr", "td", "blockquote", *(f"h{n}" for n in range(1, 7))}
HIDDEN = {"script", "style"}


class _Visible(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.hidden = False

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self.hidden = tag in HIDDEN
        self.pieces += ["\n"] if tag in BREAKS else []

    def handle_endtag(self, tag: str) -> None:
        self.hidden = False
        self.pieces += ["\n"] if tag in BREAKS else []

    def handle_data(self, data: str) -> None:
        self.pieces += [] if self.hidden else [data]


def visible_text(html: str) -> str:
    (parser := _Visible()).feed(html)
    parser.close()
    return re.sub(r"\n\s*\n", "\n", "".join(parser.pieces)).strip()
