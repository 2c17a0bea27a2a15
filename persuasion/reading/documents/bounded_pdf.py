"""pdfminer's pages, read within limits on what a small file can make it hold or do."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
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

from persuasion.reading.data_file import PAGE_LETTERS
from persuasion.reading.documents.passages import Unreadable

LONGEST_RUN = 64  # the bytes that one of run-length code can stand for


def pages(file: IO[bytes], most_bytes: int) -> Iterator[Any]:
    """Yield each page's layout. A stream's bytes count each time that they are used."""
    left = most_bytes

    class Stream(pdftypes.PDFStream):
        def get_data(self) -> bytes:
            nonlocal left
            left -= _unpacked_size(self, left) if self.data is None else len(self.data)
            if left < 0:
                raise Unreadable(f"unpacks to over {most_bytes:,} bytes. Split it")
            return super().get_data()

    class Parser(PDFParser):
        def push(self, *entries: Any) -> None:
            for _, one in entries:
                if type(one) is pdftypes.PDFStream:
                    one.__class__ = Stream
            super().push(*entries)

    drawn = _Letters(fonts := PDFResourceManager())
    for stored in PDFPage.create_pages(PDFDocument(Parser(file))):  # type: ignore[arg-type]
        drawn.letters = 0
        PDFPageInterpreter(fonts, drawn).process_page(stored)
        yield drawn.get_result()


class _Letters(PDFPageAggregator):
    letters = 0

    def paint_path(self, *_: Any) -> None:
        """Lines and curves are no text."""

    def render_char(self, *arguments: Any) -> float:
        self.letters += 1
        if self.letters > PAGE_LETTERS:
            raise Unreadable(f"has over {PAGE_LETTERS:,} letters on one page. Save it as text")
        return super().render_char(*arguments)


def _unpacked_size(stream: Any, most: int) -> int:
    """It stops soon after the most, where pdfminer would unpack all."""
    data = stream.rawdata
    if stream.decipher:
        data = stream.decipher(stream.objid, stream.genno, data, stream.attrs)
    for name, _ in stream.get_filters():
        if len(data) > most:
            break
        if name in pdftypes.LITERALS_FLATE_DECODE:
            data = _inflated(data, most)
        elif name in pdftypes.LITERALS_LZW_DECODE:
            data = _joined(LZWDecoder(BytesIO(data)).run(), most)
        elif name in pdftypes.LITERALS_ASCII85_DECODE:
            data = ascii85decode(data)
        elif name in pdftypes.LITERALS_ASCIIHEX_DECODE:
            data = asciihexdecode(data)
        elif name in pdftypes.LITERALS_RUNLENGTH_DECODE:
            return LONGEST_RUN * len(data)
    return len(data)


def _inflated(data: bytes, most: int) -> bytes:
    """pdfminer keeps what stands before a damaged end."""
    unpacker, pieces = (
        zlib.decompressobj(),
        (data[at : at + 1024] for at in range(0, len(data), 1024)),
    )
    return _joined(map(unpacker.decompress, pieces), most)


def _joined(pieces: Iterator[bytes], most: int) -> bytes:
    found = bytearray()
    with suppress(zlib.error):
        for piece in pieces:
            found += piece
            if len(found) > most:
                break
    return bytes(found)
