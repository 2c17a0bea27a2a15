"""A small file that would take gigabytes is refused by a process that may not have them."""

import io
import resource
import sys
import zipfile
import zlib
from pathlib import Path

import openpyxl
import pytest
from helpers import finish, start

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
CAP = 500_000_000  # bytes of the heap
NOISE = bytes(range(256))


def pdf(path, piece, times, filters=1):
    packer = zlib.compressobj(1)
    data = b"".join([*(packer.compress(piece) for _ in range(times)), packer.flush()])
    data = zlib.compress(data) if filters == 2 else data
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Resources<</Font<</F"
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>",
        b"<</Length %d/Filter[%s]>>\nstream\n%s\nendstream" % (len(data), b"/Fl" * filters, data),
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(objects, 1))
    path.write_bytes(b"%PDF-1.4\n" + body + b"trailer\n<</Root 1 0 R>>\n%%EOF\n")


def archive(path, name, content, padding=0):
    """A workbook with one part replaced or added. Padding makes the file larger."""
    openpyxl.Workbook().save(empty := io.BytesIO())
    with zipfile.ZipFile(empty) as old, zipfile.ZipFile(path, "w", 8, compresslevel=6) as new:
        for other in set(old.namelist()) - {name}:
            new.writestr(other, old.read(other))
        new.writestr(name, content)
        new.writestr("xl/media/a.bin", NOISE * (padding // 256), zipfile.ZIP_STORED)


def sheet(path, cells, padding):
    space = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    page = f'<worksheet xmlns="{space}"><sheetData><row>{cells}</row></sheetData></worksheet>'
    archive(path, "xl/worksheets/sheet1.xml", page, padding)


def word(path, paragraphs, padding=0):
    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    body = f"<w:document {space}><w:body>{'<w:p/>' * paragraphs}</w:body></w:document>"
    archive(path, "word/document.xml", body, padding)


BOMBS = {
    "spaces.pdf": (lambda path: pdf(path, b" " * 10**6, 600, filters=2), "unpacks to over"),
    "letters.pdf": (lambda path: pdf(path, b"BT/F 9 Tf(%s)Tj ET " % (b"a" * 10**6), 1), "one page"),
    "row.xlsx": (lambda path: sheet(path, "<c/>" * 10**7, 10**6), "far larger than Excel"),
    "cell.xlsx": (lambda path: sheet(path, f"<c><v>{'1' * 10**8}</v></c>", 0), "unpacks to over"),
    "small.docx": (lambda path: word(path, 10**6), "unpacks to over"),
    "padded.docx": (lambda path: word(path, 3 * 10**6, 10**6), "tags"),
    "tags.html": (lambda path: path.write_text("<html>" + "<p>a" * 3 * 10**6), "tags"),
    "lines.md": (lambda path: path.write_text("a\n\n" * 3 * 10**6), "Markdown"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused_within_a_memory_cap(name, monkeypatch):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))

    make, reason = BOMBS[name]
    make(Path(name))
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    message = finish(start("sample", name, preexec_fn=cap), code=1).err
    assert reason in message and "Traceback" not in message
