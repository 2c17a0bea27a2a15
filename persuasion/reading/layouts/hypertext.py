"""This module finds Label Studio's spans in HTML, which it gives as places in the page's tree."""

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


def is_hypertext(region: Any) -> bool:
    return isinstance(region, dict) and "startOffset" in region and "start" in region


def visible_text(html: str) -> str:
    (parser := _Visible()).feed(html)
    parser.close()
    return re.sub(r"\n\s*\n", "\n", "".join(parser.pieces)).strip()


def in_text(region: dict[str, Any], text: str) -> dict[str, Any]:
    """Place a region where its quotation stands in the text, nearest to the tool's own count."""
    counted = region.get("globalOffsets") or {}
    near = int(at) if (at := str(counted.get("start", region["startOffset"]))).isdecimal() else 0
    letters = re.sub(r"\s|\\n", "", str(region.get("text") or ""))
    places = [match.span() for match in re.finditer(r"\s*".join(map(re.escape, letters)), text)]
    if not (letters and places):
        return region | {"start": counted.get("start"), "end": counted.get("end")}
    start, end = min(places, key=lambda place: abs(place[0] - near))
    return region | {"start": start, "end": end}
