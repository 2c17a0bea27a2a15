"""This module finds the paragraphs of a PDF, which itself holds only letters and their places."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from persuasion.base.errors import import_extra
from persuasion.reading.data_file import DataFile
from persuasion.reading.documents.passages import Paragraph, Unreadable
from persuasion.reading.documents.web_pages import EXTRA, most_unpacked

MARGIN = 0.1  # of a page's height, in which running heads lie
WIDEST_SPACE = 20  # letters, within one line
LONGEST_STAMP = 200  # letters
SCANNED = "this page is a picture: if it is a scan, give it as an image"
SENTENCE_END = re.compile(r"[.!?:؟。！？][\"'”’»)]*$")
GLYPH_FORMS = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]")  # ligatures, and Arabic letters' shapes
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
UNKNOWN_GLYPH = re.compile(r"\(cid:\d+\)")


class PrintedLine(NamedTuple):
    """A printed line has its text and its place on a page."""

    text: str
    page: int
    in_margin: bool
    left: float
    right: float
    bottom: float
    height: float


def paragraphs(source: DataFile) -> list[Paragraph]:
    """Return the paragraphs without running heads, joined over lines, columns and pages."""
    lines, scanned = _lines(source)
    all_text = "".join(line.text for line in lines)
    if sum(map(len, UNKNOWN_GLYPH.findall(all_text))) > len(all_text) / 4:
        raise Unreadable(
            "has fonts that do not say which letter is which. Give its pages as images"
        )
    if scanned and lines:
        source.note(f"{len(scanned)} of its pages are pictures, such as page {scanned[0]}.")
    body = _without_heads(lines)
    joined: list[Paragraph] = []
    for above, line in zip([None, *body], body, strict=False):
        if above and _goes_on(above, line):
            joined[-1] = joined[-1]._replace(text=_joined(joined[-1].text, line.text))
        else:
            joined.append(Paragraph(line.text, line.page))
    return sorted(
        [*joined, *(Paragraph("", page, SCANNED) for page in scanned)],
        key=lambda paragraph: paragraph.page or 0,
    )


def _lines(source: DataFile) -> tuple[list[PrintedLine], list[int]]:
    """Return the lines, and the pages that are pictures with at most a stamp or a caption.

    The lines are in the order in which they were set, since their places mislead in justified
    columns.
    """
    layout = import_extra("pdfminer.layout", EXTRA)
    from persuasion.reading.documents import bounded_pdf

    logging.getLogger("pdfminer").setLevel(logging.CRITICAL)

    def drawn_in(item: Any) -> Iterator[Any]:
        if isinstance(item, layout.LTContainer):
            yield from (leaf for inner in item for leaf in drawn_in(inner))
        else:
            yield item

    lines: list[PrintedLine] = []
    scanned = []
    try:
        with source.path.open("rb") as stream:
            for number, page in enumerate(bounded_pdf.pages(stream, most_unpacked(source)), 1):
                drawn = list(drawn_in(page))
                letters = [shape for shape in drawn if isinstance(shape, layout.LTChar)]
                images = (shape for shape in drawn if isinstance(shape, layout.LTImage))
                covered = sum(image.width * image.height for image in images) / (
                    page.width * page.height or 1
                )
                if len(letters) < LONGEST_STAMP and covered > (0.5 if letters else 0):
                    scanned.append(number)
                parameters = layout.LAParams(char_margin=WIDEST_SPACE)
                for line in page.group_objects(parameters, letters) if letters else ():
                    if text := " ".join(line.get_text().split()):
                        in_margin = abs(line.y0 / page.height - 0.5) > 0.5 - MARGIN
                        place = line.x0, line.x1, line.y0, line.height
                        lines.append(PrintedLine(text, number, in_margin, *place))
    except Unreadable:
        raise
    except Exception:  # each of its parsers has errors of its own
        raise Unreadable("is damaged, or has a password. Save it again") from None
    return [line._replace(text=_in_letters(line.text)) for line in lines], scanned


def _in_letters(text: str) -> str:
    """Return the letters in reading order. A PDF has a line as it looks, from left to right."""
    if RIGHT_TO_LEFT.search(text):
        mostly = 2 * len(RIGHT_TO_LEFT.findall(text)) > sum(map(str.isalpha, text))
        text = import_extra("bidi", EXTRA).get_display(text, base_dir="R" if mostly else "L")
    return GLYPH_FORMS.sub(lambda form: unicodedata.normalize("NFKC", form[0]), text)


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
    return [
        line
        for line in lines
        if not (
            line.in_margin
            and max(in_margins[form] for form in forms(line)) > max(1, inside[line.text])
        )
    ]


def _goes_on(above: PrintedLine, line: PrintedLine) -> bool:
    if abs(above.height - line.height) > 0.15 * line.height:
        return False
    ended, step = SENTENCE_END.search(above.text), above.bottom - line.bottom
    if not ended and line.text[0].islower():
        return True
    if line.page != above.page or not 0 < step < 1.8 * line.height:
        return False
    # A paragraph's last line is short, or the next one's first is indented.
    is_short = above.right - above.left < 0.8 * (line.right - line.left)
    is_indented = line.left > above.left + line.height / 2 and not RIGHT_TO_LEFT.search(line.text)
    return not (is_short or (ended and is_indented))


def _joined(text: str, line: str) -> str:
    if re.search(r"\w[-\xad‐]$", text[-2:]):
        return text[:-1] + line if line[0].islower() else text + line
    return text + line if "\u3000" <= line[0] <= "\u9fff" else f"{text} {line}"
