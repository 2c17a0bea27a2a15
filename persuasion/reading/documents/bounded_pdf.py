"""This module reads pdfminer's pages, within limits on what a small file can make it do."""

import zlib
from collections.abc import Iterator
from io import BytesIO
from typing import IO, Any

from pdfminer import pdftypes
from pdfminer.ascii85 import ascii85decode, asciihexdecode
from pdfminer.converter import PDFPageAggregator
from pdfminer.lzw import LZWDecoder
from pdfminer.pdfdocument import PDFDocument
from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
from pdfminer.pdfpage import PDFPage
from pdfminer.pdfparser import PDFParser
from pdfminer.utils import Point, apply_matrix_pt, get_bound

from persuasion.reading.data_file import PAGE_LETTERS
from persuasion.reading.documents.passages import Unreadable

MOST_EXPANSION = 64  # two bytes of run-length code stand for 128 at most
MOST_DOTS, LARGEST_DOT = 200, 9  # on a page, and in points


def pages(file: IO[bytes], most_bytes: int) -> Iterator[tuple[Any, list[Point]]]:
    """Yield each page's layout and its dots. A stream's bytes count at each use."""
    bytes_left = most_bytes

    class Stream(pdftypes.PDFStream):
        def get_data(self) -> bytes:
            nonlocal bytes_left
            bytes_left -= _unpacked_size(self, bytes_left) if self.data is None else len(self.data)
            if bytes_left < 0:
                raise Unreadable(f"unpacks to over {most_bytes:,} bytes. Split it")
            return super().get_data()

    class Parser(PDFParser):
        def push(self, *entries: Any) -> None:
            for _, entry in entries:
                if type(entry) is pdftypes.PDFStream:
                    entry.__class__ = Stream
            super().push(*entries)

    drawn = _Letters(fonts := PDFResourceManager())
    for stored in PDFPage.create_pages(PDFDocument(Parser(file))):  # type: ignore[arg-type]
        drawn.letters, drawn.dots = 0, []
        PDFPageInterpreter(fonts, drawn).process_page(stored)
        yield drawn.get_result(), drawn.dots


class _Letters(PDFPageAggregator):
    letters = 0
    dots: list[Point]

    def paint_path(self, state: Any, stroke: bool, fill: bool, evenodd: bool, path: Any) -> None:
        """Pass over lines and curves, but note the dots, as which a browser draws bullets."""
        if len(self.dots) < MOST_DOTS and len(path) < 20:
            corners = [apply_matrix_pt(self.ctm, step[-2:]) for step in path if len(step) > 2]
            left, bottom, right, top = get_bound(corners)
            if 1 < right - left < LARGEST_DOT and 1 < top - bottom < LARGEST_DOT:
                self.dots.append((right, bottom))

    def render_char(self, *arguments: Any) -> float:
        self.letters += 1
        if self.letters > PAGE_LETTERS:
            raise Unreadable(f"has over {PAGE_LETTERS:,} letters on one page. Save it as text")
        return super().render_char(*arguments)


def _unpacked_size(stream: Any, most_bytes: int) -> int:
    """Return the stream's size, but stop soon after the most, where pdfminer would unpack all."""
    data = stream.rawdata
    if stream.decipher:
        data = stream.decipher(stream.objid, stream.genno, data, stream.attrs)
    for name, _ in stream.get_filters():
        if len(data) > most_bytes:
            break
        if name in pdftypes.LITERALS_FLATE_DECODE:
            data = _inflated(data, most_bytes)
        elif name in pdftypes.LITERALS_LZW_DECODE:
            data = _joined(LZWDecoder(BytesIO(data)).run(), most_bytes)
        elif name in pdftypes.LITERALS_ASCII85_DECODE:
            data = ascii85decode(data)
        elif name in pdftypes.LITERALS_ASCIIHEX_DECODE:
            data = asciihexdecode(data)
        elif name in pdftypes.LITERALS_RUNLENGTH_DECODE:
            return MOST_EXPANSION * len(data)
    return len(data)


def _inflated(data: bytes, most_bytes: int) -> bytes:
    unpacker, pieces = (
        zlib.decompressobj(),
        (data[at : at + 1024] for at in range(0, len(data), 1024)),
    )
    return _joined(map(unpacker.decompress, pieces), most_bytes)


def _joined(pieces: Iterator[bytes], most_bytes: int) -> bytes:
    unpacked = bytearray()
    try:
        for piece in pieces:
            unpacked += piece
            if len(unpacked) > most_bytes:
                break
    except zlib.error as error:
        if "data check" not in str(error):  # pdfminer would pass over the page without a word
            raise Unreadable("is damaged. Save it again") from None
    return bytes(unpacked)
