"""Text, Markdown, HTML, Word and PDF files, alone or in a folder: one row for each passage."""

import re
import zipfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from persuasion.base.console import progress
from persuasion.base.errors import BAD_DOCUMENT, UserError, some
from persuasion.config.settings import FileLayout
from persuasion.data.examples import Unread
from persuasion.reading.data_file import DOCUMENT_BYTES, IMAGE_SUFFIX, DataFile, Row
from persuasion.reading.documents import passages, pdf, web_pages
from persuasion.reading.documents.passages import Paragraph, Unreadable
from persuasion.reading.folders import users_files

DOCUMENT = "document"  # the column that names each passage's file
SUFFIXES = {
    **dict.fromkeys((".html", ".htm", ".xhtml"), "HTML"),
    **dict.fromkeys((".md", ".markdown"), "Markdown"),
    ".docx": "Word",
    ".pdf": "PDF",
    ".txt": "text",
}
PAGE_START = re.compile(rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<(!doctype html|html)[\s>]", re.I)


def are_meant(source: DataFile, layout: FileLayout) -> bool:
    """A lone text file has one text a line. A folder is what most of its files are."""
    if layout.read_as or layout.text_column:
        return layout.read_as == DOCUMENT
    if not source.path.is_dir():
        return not source.of_images and _kind_of(source) != "text"
    files = list(users_files(source.path))
    images = sum(bool(IMAGE_SUFFIX.fullmatch(path.suffix)) for path in files)
    return sum(path.suffix.lower() in SUFFIXES for path in files) > images


def as_rows(source: DataFile, encoding: str | None, skips_bad: bool) -> Iterator[Row]:
    """With `skips_bad`, a folder's file that cannot be read keeps its place, with the reason."""
    source.formats.append("documents")
    if not (root := source.path).is_dir():
        try:
            yield from _rows(Path(str(source)).name, _paragraphs(source), skips_bad)
        except Unreadable as fault:
            raise source.error(f"{BAD_DOCUMENT} {fault}.") from None
        return
    files = list(users_files(root))
    if not (wanted := [path for path in files if path.suffix.lower() in SUFFIXES]):
        raise source.error(f"it has no documents. Their names end in {', '.join(SUFFIXES)}.")
    if others := sorted(set(files) - set(wanted)):
        source.note(f"leaving out what is no document: {some([path.name for path in others])}.")
    with progress("reading documents", len(wanted), "file") as bar:
        for path in wanted:
            name = path.relative_to(root).as_posix()
            try:
                paragraphs = _paragraphs(DataFile(path, encoding, quiet=source.quiet))
            except Unreadable as fault:
                if not skips_bad:
                    raise UserError(f"{path}: {BAD_DOCUMENT} {fault}.") from None
                paragraphs = [Paragraph(Unread.because(f"{BAD_DOCUMENT} {fault}"))]
            folder = {"folder": name.rpartition("/")[0] or "."}
            yield from (
                Row(place, cells | folder) for place, cells in _rows(name, paragraphs, skips_bad)
            )
            bar.update()


def _rows(name: str, paragraphs: list[Paragraph], keeps_places: bool) -> Iterator[Row]:
    """A scanned page is no passage, and keeps its place with the reason."""
    numbers = count(1)
    for text, page in paragraphs:
        number = None if text is pdf.SCANNED else next(numbers)
        cells: dict[str, object] = {
            "id": f"{name}#{number or f'page-{page}'}",
            "text": text,
            DOCUMENT: name,
        }
        cells |= {"passage": number} | ({"page": page} if page else {})
        if number or keeps_places:
            yield Row(f"{name}, passage {number}", cells)


def _kind_of(source: DataFile) -> str:
    """By its content where that tells, and else by its name."""
    if (start := source.first_bytes()).startswith(b"%PDF-"):
        return "PDF"
    if start.startswith(b"PK") and zipfile.is_zipfile(source.path):
        with zipfile.ZipFile(source.path) as archive:
            if any(name.startswith("word/") for name in archive.namelist()):
                return "Word"
    return "HTML" if PAGE_START.match(start) else SUFFIXES.get(source.suffix, "text")


def _paragraphs(source: DataFile) -> list[Paragraph]:
    """Each is short enough to be one passage."""
    if source.path.stat().st_size > DOCUMENT_BYTES:
        raise Unreadable(f"has over {DOCUMENT_BYTES:,} bytes. Split it")
    kind = _kind_of(source)
    if kind == "PDF":
        found = pdf.paragraphs(source)
    else:
        read = {
            "HTML": web_pages.of_html,
            "Markdown": web_pages.of_markdown,
            "Word": web_pages.of_word,
        }
        found = list(map(Paragraph, read.get(kind, passages.of_plain_text)(source)))
    found = list(passages.cut(found))
    if not any(one.text for one in found):
        scanned = ". If it is a scan, give its pages as images" if kind == "PDF" else ". Remove it"
        raise Unreadable(f"has no text{scanned}")
    return found
