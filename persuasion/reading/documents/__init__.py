"""These modules read text, Markdown, HTML, Word, PDF and subtitles, with a row for each passage."""

import re
import zipfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from persuasion.base.console import progress
from persuasion.base.errors import BAD_DOCUMENT, UserError, first_few
from persuasion.config.file_layout import FileLayout
from persuasion.reading.data_file import DOCUMENT_BYTES, IMAGE_SUFFIX, DataFile, Row
from persuasion.reading.documents import facts, markup, passages, pdf, subtitles, web_pages
from persuasion.reading.documents.passages import Paragraph, Unreadable
from persuasion.reading.folders import users_files

DOCUMENT = "document"  # the column that names each passage's file
SUFFIXES = {
    **dict.fromkeys((".html", ".htm", ".xhtml"), "HTML"),
    **dict.fromkeys((".md", ".markdown"), "Markdown"),
    ".docx": "Word",
    ".pdf": "PDF",
    **dict.fromkeys((".srt", ".vtt", ".sbv"), "subtitles"),
    ".txt": "text",
}
READERS = {
    "HTML": web_pages.paragraphs,
    "Markdown": markup.of_markdown,
    "Word": markup.of_word,
    "PDF": pdf.paragraphs,
    "subtitles": subtitles.paragraphs,
    "text": passages.of_plain_text,
}
SUBTITLES_START = re.compile(rb"(\xef\xbb\xbf)?\s*(WEBVTT\s|\d+\s+\d+:\d\d:\d\d[,.]\d+ --> )")
PAGE_START = re.compile(rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<(!doctype html|html)[\s>]", re.I)


def are_meant(source: DataFile, layout: FileLayout) -> bool:
    """Return whether the file or folder is to be read as documents.

    A lone text file has one text a line. A folder is what most of its files are.
    """
    if layout.read_as == "whole" and (
        source.path.is_dir() or PAGE_START.match(source.first_bytes())
    ):
        raise source.error(
            "only a file of plain text can be read whole. Leave out `read_as`, and this is read "
            "passage by passage."
        )
    if layout.read_as or layout.text_column:
        return layout.read_as == DOCUMENT
    if not source.path.is_dir():
        return not source.of_images and _kind_of(source) != "text"
    files = list(users_files(source.path))
    images = sum(bool(IMAGE_SUFFIX.fullmatch(path.suffix)) for path in files)
    return sum(path.suffix.lower() in SUFFIXES for path in files) > images


def as_rows(
    source: DataFile,
    layout: FileLayout,
    table: tuple[DataFile, list[Row]] | None,
    keeps_places: bool,
) -> Iterator[Row]:
    """Yield each passage with its document's facts, of which some may stand in a table.

    A folder's bad file gets a note, or to keep its place a row.
    """
    source.formats.append("documents")
    files = _files_in(source, layout)
    dates = facts.dates_in_names(names := [name for name, _ in files])
    in_table = facts.from_table(*table, names, source.note) if table else {}
    for name, paragraphs in _each_document(source, files, layout.encoding, keeps_places):
        folder = {"folder": name.rpartition("/")[0] or "."} if source.path.is_dir() else {}
        for place, cells in _rows(source, name, paragraphs, keeps_places):
            dated = cells | facts.overlaid(dates[name], cells)  # a page's own date is surer
            yield Row(place, facts.overlaid(dated | folder, in_table.get(name, {})))


def _files_in(source: DataFile, layout: FileLayout) -> list[tuple[str, Path]]:
    """Return each document's name and path."""
    if not (root := source.path).is_dir():
        return [(Path(str(source)).name, root)]
    table = Path(layout.facts).expanduser().resolve() if layout.facts else None
    files = [path for path in users_files(root) if not (table and path.resolve() == table)]
    if not (document_files := [path for path in files if path.suffix.lower() in SUFFIXES]):
        raise source.error(f"it has no documents. Their names end in {', '.join(SUFFIXES)}.")
    if other_names := [path.name for path in sorted(set(files) - set(document_files))]:
        source.note(f"leaving out what is no document: {first_few(other_names)}.")
    return [(path.relative_to(root).as_posix(), path) for path in document_files]


def _each_document(
    source: DataFile, files: list[tuple[str, Path]], encoding: str | None, keeps_places: bool
) -> Iterator[tuple[str, list[Paragraph]]]:
    if not source.path.is_dir():
        try:
            yield files[0][0], _paragraphs(source)
        except Unreadable as fault:
            raise source.error(f"{BAD_DOCUMENT} {fault}.") from None
        return
    with progress("reading documents", len(files), "file") as bar:
        for name, path in files:
            try:
                paragraphs = _of_a_folder(DataFile(path, encoding, quiet=source.quiet))
            except Unreadable as fault:
                if not keeps_places:
                    source.note(f"leaving out {name}: {BAD_DOCUMENT} {fault}.")
                paragraphs = [Paragraph("", skipped=f"{BAD_DOCUMENT} {fault}")] * keeps_places
            yield name, paragraphs
            bar.update()


def _of_a_folder(file: DataFile) -> list[Paragraph]:
    """Read one file of many. An encoding that was set for the folder leaves UTF-8 as it is."""
    if file.chosen_encoding and file.is_utf8:
        file.chosen_encoding = None
    try:
        return _paragraphs(file)
    except UserError as error:
        if not str(error).startswith(str(file)):  # it is no fault of this file
            raise
        fault = re.sub(r"^[,:] | [^.]*`encoding`.*|\.$", "", str(error).removeprefix(str(file)))
        advice = " Save it as UTF-8" if "`encoding`" in str(error) else ""
        raise Unreadable(f"cannot be read: {fault}{advice}") from None


def _rows(
    source: DataFile, name: str, paragraphs: list[Paragraph], keeps_places: bool
) -> Iterator[Row]:
    """Yield a document's rows. A scanned page is no passage, but keeps its place."""
    numbers = count(1)
    for text, page, skipped, its_facts in paragraphs:
        number = None if skipped == pdf.SCANNED else next(numbers)
        if number or keeps_places:
            row_id = f"{name}#{number or f'page-{page}'}"
            cells = {"id": row_id, "text": text, DOCUMENT: name, "passage": number, **its_facts}
            if skipped:
                source.skipped[row_id] = skipped
            yield Row(f"{name}, passage {number}", cells | ({"page": page} if page else {}))


def _kind_of(source: DataFile) -> str:
    """Return the kind of document, by its content where that tells, and else by its name."""
    if (start := source.first_bytes()).startswith(b"%PDF-"):
        return "PDF"
    if start.startswith(b"PK") and zipfile.is_zipfile(source.path):
        with zipfile.ZipFile(source.path) as archive:
            if any(name.startswith("word/") for name in archive.namelist()):
                return "Word"
    if SUBTITLES_START.match(start):
        return "subtitles"
    return "HTML" if PAGE_START.match(start) else SUFFIXES.get(source.suffix, "text")


def _paragraphs(source: DataFile) -> list[Paragraph]:
    """Return the document's paragraphs, each short enough to be one passage."""
    if source.path.stat().st_size > DOCUMENT_BYTES:
        raise Unreadable(f"has over {DOCUMENT_BYTES:,} bytes. Split it")
    kind = _kind_of(source)
    paragraphs = list(passages.cut(READERS[kind](source)))
    passages.refuse_structures([paragraph.text for paragraph in paragraphs])
    if not any(paragraph.text for paragraph in paragraphs):
        scanned = ". If it is a scan, give its pages as images" if kind == "PDF" else ". Remove it"
        raise Unreadable(f"has no text{scanned}")
    return paragraphs
