"""This module finds the printed lines of a PDF, which itself holds only letters and places."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from statistics import median_low
from typing import Any, NamedTuple

from persuasion.base.errors import import_extra
from persuasion.reading.data_file import DataFile
from persuasion.reading.documents.markup import most_unpacked
from persuasion.reading.documents.passages import DROP_CAP, EXTRA, Unreadable

MARGIN = 0.1  # of a page's height, in which running heads lie
WIDEST_SPACE = 20  # letters, within one line
LONGEST_STAMP = 200  # letters
OVERPRINT = 0.1  # of a letter's size, by which a copy that makes it bold is moved at most
GLYPH_FORMS = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]")  # ligatures, and Arabic letters' shapes
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
BULLET = re.compile("^(?:[•·▪◦●○■‣\uf0a7\uf0b7]|\\(cid:\\d+\\)(?= ))\\s*")


class PrintedLine(NamedTuple):
    """A printed line has its text and its place on a page. A bullet is no part of either."""

    text: str
    page: int
    in_margin: bool
    has_bullet: bool
    left: float
    right: float
    bottom: float
    height: float  # of most of its letters


def read(source: DataFile) -> tuple[list[PrintedLine], list[int]]:
    """Return the lines, and the pages that are pictures with at most a stamp or a caption.

    The lines are in the order in which they were set, since their places mislead in justified
    columns.
    """
    layout = import_extra("pdfminer.layout", EXTRA)
    from persuasion.reading.documents import bounded_pdf

    logging.getLogger("pdfminer").setLevel(logging.CRITICAL)

    def drawn_in(item: Any, kind: type) -> Iterator[Any]:
        if isinstance(item, kind):
            yield item
        elif isinstance(item, layout.LTContainer):
            yield from (leaf for inner in item for leaf in drawn_in(inner, kind))

    lines: list[PrintedLine] = []
    scanned, parameters = [], layout.LAParams(char_margin=WIDEST_SPACE)
    try:
        with source.path.open("rb") as stream:
            pages = bounded_pdf.pages(stream, most_unpacked(source))
            for number, (page, dots) in enumerate(pages, 1):
                letters = list(_each_once(drawn_in(page, layout.LTChar)))
                area = sum(image.width * image.height for image in drawn_in(page, layout.LTImage))
                least_area = page.width * page.height / 2 if letters else 0
                if len(letters) < LONGEST_STAMP and area > least_area:
                    scanned.append(number)
                groups = page.group_objects(parameters, letters) if letters else ()
                on_page = (_line(group, number, page.height, dots) for group in groups)
                lines += _with_drop_caps(list(filter(None, on_page)))
    except Unreadable:
        raise
    except Exception:  # each of its parsers has errors of its own
        raise Unreadable("is damaged, or has a password. Save it again") from None
    return [line._replace(text=_in_letters(line.text)) for line in lines], scanned


def _each_once(letters: Iterator[Any]) -> Iterator[Any]:
    """Pass over a letter that is printed on itself, which some programs do for bold type."""
    by_row = defaultdict[tuple[str, int], list[float]](list)
    for letter in letters:
        text, row, slack = letter.get_text(), round(letter.y0), OVERPRINT * letter.size
        rows = (by_row.get((text, near), ()) for near in (row - 1, row, row + 1))
        if not any(abs(left - letter.x0) < slack for lefts in rows for left in lefts[-200:]):
            by_row[text, row].append(letter.x0)
            yield letter


def _line(group: Any, page: int, page_height: float, dots: list[Any]) -> PrintedLine | None:
    text, bullets = BULLET.subn("", " ".join(group.get_text().split()))
    letters = [letter for letter in group if letter.get_text().strip()][bullets:]
    if not text:
        return None
    bottom = median_low(letter.y0 for letter in letters)
    height = median_low(letter.height for letter in letters)
    in_margin = abs(bottom / page_height - 0.5) > 0.5 - MARGIN
    left = min(letter.x0 for letter in letters)
    has_bullet = bool(bullets) or any(
        0 < left - x < 1.5 * height and 0 < y - bottom < height for x, y in dots
    )
    return PrintedLine(text, page, in_margin, has_bullet, left, group.x1, bottom, height)


def _with_drop_caps(lines: list[PrintedLine]) -> list[PrintedLine]:
    """Put a large first letter before the highest of the lines that stand beside it."""
    for cap in [line for line in lines if DROP_CAP.fullmatch(line.text)]:
        beside = [
            line
            for line in lines
            if abs(line.left - cap.right) < 1.5 * line.height < cap.height
            and cap.bottom < line.bottom + line.height / 2 < cap.bottom + cap.height
        ]
        if beside and (first := max(beside, key=lambda line: line.bottom)).text[0].isalpha():
            lines[lines.index(first)] = first._replace(text=cap.text + first.text)
            lines.remove(cap)
    return lines


def _in_letters(text: str) -> str:
    """Return the letters in reading order. A PDF has a line as it looks, from left to right."""
    if RIGHT_TO_LEFT.search(text):
        mostly = 2 * len(RIGHT_TO_LEFT.findall(text)) > sum(map(str.isalpha, text))
        text = import_extra("bidi", EXTRA).get_display(text, base_dir="R" if mostly else "L")
    return GLYPH_FORMS.sub(lambda form: unicodedata.normalize("NFKC", form[0]), text)
