"""This module makes users' names legible in a plot: whole, wrapped, and in a font that has them."""

import re
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from unicodedata import east_asian_width

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from persuasion.base.console import told_apart

USUAL_FONT = "DejaVu Sans"  # matplotlib brings it along
MOST_LINES = 3
FOR_A_FONT = "Install a font that has these letters, such as Noto Sans, to have them in the figure."


def wrapped(names: Sequence[str], width: int) -> list[str]:
    """Return the names on lines of about so many letters, without the signs that no font has."""
    drawable = (
        "".join(char for char in name if char.isalpha() or _font_with(char)) for name in names
    )
    names = [" ".join(kept.split()) or name for kept, name in zip(drawable, names, strict=True)]
    return [
        textwrap.fill(name, width // 2 if _is_wide(name) else width)
        for name in told_apart(names, MOST_LINES * width)
    ]


def can_draw(text: str) -> bool:
    return all(map(_font_with, text))


def fonts_for(text: str) -> list[str]:
    """Return the families that a text needs, the usual one first."""
    return list(dict.fromkeys([USUAL_FONT, *filter(None, map(_font_with, text))]))


def _is_wide(name: str) -> bool:
    return 2 * sum(east_asian_width(char) == "W" for char in name) > len(name)


@cache
def _font_with(char: str) -> str | None:
    """Return the family of an installed font that has this character, if there is one."""
    if char.isascii() or _opened(font_manager.findfont(USUAL_FONT)).get_char_index(ord(char)):
        return USUAL_FONT
    for path in _installed():
        with suppress(OSError, RuntimeError, NotImplementedError):  # a damaged or a bitmap font
            if (font := _opened(path)).get_char_index(ord(char)) and font.scalable:
                font_manager.fontManager.addfont(path)  # its list may be older than the font
                return str(font.family_name)
    return None


@cache
def _installed() -> list[str]:
    """Return the system's fonts, the plain ones first. Those of last resort draw only boxes."""
    paths = (path for path in font_manager.findSystemFonts() if "lastresort" not in path.lower())
    styled = re.compile("bold|black|light|thin|medium|italic|oblique|serif|mono", re.IGNORECASE)
    return sorted(paths, key=lambda path: (len(styled.findall(path)), path))


@cache
def _opened(path: str) -> FT2Font:
    return FT2Font(path)
