"""This module finds Label Studio's spans in HTML, which it gives as places in the page's tree."""

import re
from typing import Any


def is_hypertext(region: Any) -> bool:
    return isinstance(region, dict) and "startOffset" in region and "start" in region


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
