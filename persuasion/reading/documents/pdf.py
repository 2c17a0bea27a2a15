"""This module joins the printed lines of a PDF into paragraphs."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import attrgetter
from statistics import median

from persuasion.reading.data_file import DataFile
from persuasion.reading.documents import pdf_lines
from persuasion.reading.documents.passages import (
    SENTENCE_END,
    Paragraph,
    Unreadable,
)
from persuasion.reading.documents.pdf_lines import RIGHT_TO_LEFT, PrintedLine

SCANNED = "this page is a picture: if it is a scan, give it as an image"
UNKNOWN_GLYPH = re.compile(r"\(cid:\d+\)")
NUMBERED_ITEM = re.compile(r"\(?(\d{1,2}|[a-z]|[ivx]{1,4})[.)] |[-–*] ")
PAGE_NUMBER = re.compile(r"\W*(page |p\. ?)?\d{1,4}( ?(/|of) ?\d{1,4})?\W*", re.IGNORECASE)
SINGLE_SPACING, WIDEST_SPACING = 1.8, 3.2  # the most, in heights of a line
NARROWEST = 150  # points, of a column of prose


def paragraphs(source: DataFile) -> list[Paragraph]:
    """Return the paragraphs without running heads, joined over lines, columns and pages."""
    lines, scanned = pdf_lines.read(source)
    all_text = "".join(line.text for line in lines)
    if sum(map(len, UNKNOWN_GLYPH.findall(all_text))) > len(all_text) / 4:
        raise Unreadable(
            "has fonts that do not say which letter is which. Give its pages as images"
        )
    if scanned and lines:
        source.note(f"{len(scanned)} of its pages are pictures, such as page {scanned[0]}.")
    body = _without_heads(list(_with_outer_lines(lines)))
    spacing, joined = _spacing(body), list[Paragraph]()
    width = median(line.right - line.left for line in body) if body else 0
    last_lines: list[PrintedLine] = []  # of each paragraph
    for line in body:
        place = len(joined) - 1
        while place > 0 and _is_a_footnote(last_lines[place], line):
            place -= 1
        if joined and _goes_on(last_lines[place], line, spacing, width):
            joined[place] = joined[place]._replace(text=_joined(joined[place].text, line.text))
            last_lines[place] = line
        else:
            joined.append(Paragraph(line.text, line.page))
            last_lines.append(line)
    return sorted(
        [*joined, *(Paragraph("", page, SCANNED) for page in scanned)],
        key=lambda paragraph: paragraph.page or 0,
    )


def _with_outer_lines(lines: list[PrintedLine]) -> Iterator[PrintedLine]:
    """Count a page's highest and lowest lines to its margin, if they stand apart from the rest."""
    for _, group in groupby(lines, attrgetter("page")):
        page = list(group)
        rows = sorted({line.bottom for line in page})
        gaps = {rows[0]: rows[1] - rows[0], rows[-1]: rows[-1] - rows[-2]} if rows[1:] else {}
        for line in page:
            is_apart = gaps.get(line.bottom, 0) > SINGLE_SPACING * line.height
            is_a_head = is_apart and not SENTENCE_END.search(line.text)
            yield line._replace(in_margin=line.in_margin or is_a_head)


def _without_heads(lines: list[PrintedLine]) -> list[PrintedLine]:
    """Remove what recurs in a margin, but for its number. A refrain recurs inside too."""

    def forms(line: PrintedLine) -> list[str]:
        text, numbers = line.text, re.finditer(r"\d{1,6}", line.text)
        return [
            text,
            *(
                f"{text[: number.start()]}<{int(number[0]) - line.page}>{text[number.end() :]}"
                for number in numbers
            ),
        ]

    on_pages = {(form, line.page) for line in lines if line.in_margin for form in forms(line)}
    in_margins = Counter(form for form, _ in on_pages)
    inside = Counter(line.text for line in lines if not line.in_margin)

    def is_a_head(line: PrintedLine) -> bool:
        recurs = max(in_margins[form] for form in forms(line)) > max(1, inside[line.text])
        return recurs or (bool(PAGE_NUMBER.fullmatch(line.text)) and not _has_ended(line))

    return [line for line in lines if not (line.in_margin and is_a_head(line))]


def _spacing(lines: list[PrintedLine]) -> float:
    """Return the widest step within a paragraph, as the steps in mid-sentence show it."""
    pairs = (pair for pair in pairwise(lines) if not _has_ended(pair[0]) and pair[1].height)
    steps = [(above.bottom - line.bottom) / line.height for above, line in pairs]
    steps = [step for step in steps if 0 < step < WIDEST_SPACING]
    return max(SINGLE_SPACING, 1.15 * median(steps)) if len(steps) > 1 else SINGLE_SPACING


def _is_a_footnote(above: PrintedLine, line: PrintedLine) -> bool:
    """Return whether smaller type ends the page before, which a sentence may run past."""
    return (
        above.page == line.page - 1
        and above.height < 0.92 * line.height
        and above.bottom < line.bottom
    )


def _has_ended(line: PrintedLine) -> bool:
    return bool(SENTENCE_END.search(line.text)) or line.text.endswith(":")


def _goes_on(above: PrintedLine, line: PrintedLine, spacing: float, usual_width: float) -> bool:
    if line.has_bullet or abs(above.height - line.height) > 0.15 * line.height:
        return False
    ended, step = _has_ended(above), above.bottom - line.bottom
    # A paragraph's last line is short, or the next one's first is indented.
    width = above.right - above.left
    is_short = width < 0.8 * (line.right - line.left)
    if NUMBERED_ITEM.match(line.text) and (ended or is_short or above.text.endswith(";")):
        return False
    if not ended and line.text[0].islower():
        return True
    if line.page != above.page or step < 0:  # at the top of a page or a column
        return not (ended or is_short) and width > 0.9 * max(usual_width, NARROWEST)
    is_indented = line.left > above.left + line.height / 2 and not RIGHT_TO_LEFT.search(line.text)
    is_indented = is_indented and not NUMBERED_ITEM.match(above.text)
    return 0 < step < spacing * line.height and not (is_short or (ended and is_indented))


def _joined(text: str, line: str) -> str:
    if re.search(r"\w[-\xad‐]$", text[-2:]):
        return text[:-1] + line if line[0].islower() else text + line
    return text + line if "\u3000" <= line[0] <= "\u9fff" else f"{text} {line}"
