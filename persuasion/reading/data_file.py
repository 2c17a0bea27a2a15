"""This module opens a user's file: unpacked, as text, and with places in it for messages."""

import codecs
import gzip
import re
import shutil
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from persuasion.base.console import log
from persuasion.base.errors import UserError, did_you_mean
from persuasion.base.files import private_folder

PACKINGS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "Zstandard"}
LARGEST_WINDOW = 31  # bits. Pushshift's dumps of Reddit need it
BINARY_FORMATS = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}
IMAGE = (
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0{4}"
    rb"|....ftyp(hei|avi|mif)|(<\?xml[^>]*>\s*)?<svg"
)
IMAGE_SUFFIX = re.compile(r"\.(png|jpe?g|jfif|gif|webp|bmp|tiff?|avif|heic)", re.IGNORECASE)
UNREADABLE = {
    IMAGE: "an image. Give it as a plain file of its own, or name it in a table",
    rb"\xd0\xcf\x11\xe0": (
        "an old or encrypted Excel, Word or PowerPoint file. Save it as .xlsx, .docx or PDF"
    ),
    rb"\0\0..ftyp|\x1aE\xdf\xa3|RIFF....(AVI |WAVE)|OggS\0|ID3[\2-\4]|fLaC\0|\xff\xfb|FLV\1": (
        "a video or a sound recording. Give its subtitles, or a transcript"
    ),
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]": (
        "an archive. Unpack it first"
    ),
    rb"%PDF-": "a PDF. Give the data as a table",
    rb"\{\\rtf": "an RTF document. Save it as .docx",
    rb"\x80[\x02-\x05][\x95\]}c]": "a pickle, which is never loaded. Save it as Parquet or CSV",
    rb"ARROW1|\xff{4}..\0\0|SQLite format": "an Arrow or SQLite file. Save it as Parquet or CSV",
}
# What a zip file is, by the first of these names that it has. A workbook is read.
ZIPPED = {
    "xl/": None,
    "ppt/": "a PowerPoint file. Save it as PDF",
    "word/": "a Word file. Give the data as a table",
    "content.xml": "an OpenDocument file. Save it as .xlsx, .docx or PDF",
    "": "an archive. Unpack it first",
}
CONTROL_BYTES = re.compile(rb"[\1-\x08\x0e-\x1a\x1c-\x1f]")
KINDS_IN_A_TEXT = 16  # of those bytes. A file with more is no text
LINE = re.compile(rb"[^\n]{0,2000}[\0-\x7f]|[^\n]+")  # a long one in pieces of whole characters
SURROGATE_IN_UTF8 = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]")
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",  # it begins like that of UTF-16
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
ENCODING_SAMPLE_BYTES = 100_000
LEAST_CONFIDENCE = 0.25  # chardet's, below which it is often wrong
# Among all that it knows, chardet takes Macedonian or Ukrainian in cp1251 for a Kazakh code page.
LIKELY_ENCODINGS = (
    *("ascii", "utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"),
    *(f"cp{number}" for number in (*range(1250, 1259), 850, 866, 874, 932, 949)),
    *("gb18030", "big5hkscs", "euc_jis_2004", "koi8-r", "koi8-u", "iso8859-2", "mac-roman"),
)
OFTEN_MISTAKEN = "cp850"  # so it is only ever offered
CHUNK = 1 << 16
HALF_AN_EMOJI = "persuasion.half_an_emoji"  # an error handler for decoding

# Bounds on input, far above real use, past which a file is refused at once.
TEXT_CHARACTERS = 1_000_000
LINE_CHARACTERS = 50_000_000
JSON_VALUE_CHARACTERS = 200_000_000  # one record, or a file that is a single object
NESTING = 50
XLSX_UNPACKED_BYTES = 2_000_000_000
XLSX_ROW_BYTES, XLSX_ROW_TAGS = 20_000_000, 500_000  # also of a part that has no rows
DOCUMENT_BYTES = 200_000_000  # also unpacked
DOCUMENT_MARKS = 1_000_000  # its tags, lines or signs of Markdown, which each take memory
PAGE_LETTERS = 100_000
# A file may unpack to so many times its size, and always to so many bytes
UNPACKED_FACTOR = 100
PACKED_BYTES, XLSX_BYTES, PACKED_DOCUMENT_BYTES = 200_000_000, 20_000_000, 2_000_000
SMALL_FILE_BYTES = 5_000_000  # a taxonomy, a label map or a names file
TAXONOMY_LABELS = 10_000
TAXONOMY_LINKS = 100_000


def _replace_half_an_emoji(error: Any) -> tuple[str, int]:
    """Replace half an emoji, which tools that count in UTF-16 leave. Any other fault stays one."""
    return "\ufffd", codecs.lookup_error("surrogatepass")(error)[1]


codecs.register_error(HALF_AN_EMOJI, _replace_half_an_emoji)


class Row(NamedTuple):
    """A row has the cells that stand at one place of a file."""

    place: object  # prints as "line 7", or the like
    cells: Any  # a dict for a record, a list for a row of a grid


@dataclass(slots=True)
class TypedCell:
    """A number, a date or a flag has a text to be read, and a value to be written out again."""

    text: str
    value: Any

    def __str__(self) -> str:
        return self.text


class ErrorCell(TypedCell):
    """A spreadsheet's cell holds an error, or a formula that was never computed."""


class BadCell(Exception):
    """Something is wrong with a value. The reader adds the file and the place."""


@dataclass
class DataFile:
    """A data file gives its text, names itself in errors, and collects what is found in it."""

    path: Path
    chosen_encoding: str | None = None
    shown_as: str | None = None
    quiet: bool = False
    notes: list[str] = field(default_factory=list)
    formats: list[str] = field(default_factory=list)  # as they are recognised, from the outside in
    of_images: bool = False  # it is one, or a folder
    of_posts: bool = False  # it is a platform's export, and so has no labels
    keeps_types: bool = False  # JSON and Excel give a `TypedCell` for what is no text
    skipped: dict[str, str] = field(default_factory=dict)  # by a row's id, why it has no text
    # By a row's place: the empty rows before it, its cells with CRLF, and its tokens' bounds
    gaps: dict[object, int] = field(default_factory=dict)
    uneven_cells: dict[object, dict[str, str]] = field(default_factory=dict)
    token_bounds: dict[object, list[tuple[int, int]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.path.is_dir() and not self.of_images:
            raise self.error("this is a folder. Give a file.")
        if not self.path.exists():
            siblings = [path.name for path in self.path.parent.glob("*")]
            hint = did_you_mean(self.path.name, siblings) or " Check the path."
            raise self.error(f"there is no such file.{hint}")

    def __str__(self) -> str:
        return self.shown_as or str(self.path)

    @property
    def suffix(self) -> str:
        return Path(str(self).lower().removesuffix(".gz").removesuffix(".zst")).suffix

    def error(self, problem: str, place: object = None) -> UserError:
        return UserError(f"{self}, {place}: {problem}" if place else f"{self}: {problem}")

    @contextmanager
    def blamed(self, place: object = None) -> Iterator[None]:
        """Turn a `BadCell` into an error that names this file and the place."""
        try:
            yield
        except BadCell as error:
            raise self.error(str(error), place) from None

    def evened(self, place: object, cell: str) -> str:
        """Return the cell with LF for each line break, and remember how it was written."""
        if "\r" not in cell:
            return cell
        even_cell = re.sub(r"\r\n?", "\n", cell)
        self.uneven_cells.setdefault(place, {})[even_cell] = cell
        return even_cell

    def note(self, remark: str) -> None:
        """Tell the user of something that was assumed or left out, once."""
        if remark not in self.notes:
            self.notes.append(remark)
            if not self.quiet:
                log.warning("%s: %s", self, remark)

    def most_unpacked(self, always: int) -> int:
        """Return the bytes to which the file may unpack, which are `always` at least."""
        return max(always, UNPACKED_FACTOR * self.path.stat().st_size)

    def first_bytes(self) -> bytes:
        with self.path.open("rb") as stream:
            return stream.read(4096)

    @cached_property
    def binary_format(self) -> str | None:
        """The format is `parquet` or `xlsx`, by the content, and None for text and images."""
        if self.of_images:
            return None
        start = self.first_bytes()
        for signature, description in UNREADABLE.items():
            if re.match(signature, start, re.DOTALL):
                raise self.error(f"this is {description}.")
        if (kind := BINARY_FORMATS.get(start[:4])) == "xlsx":
            self._require_a_workbook()
        return kind

    def _require_a_workbook(self) -> None:
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(self.path) as archive:
            for start, description in ZIPPED.items():
                if any(name.startswith(start) for name in archive.namelist()):
                    if description:
                        raise self.error(f"this is {description}.")
                    return

    @contextmanager
    def open(self, newline: str | None = None) -> Iterator[TextIO]:
        """Open the file as text. By default, every kind of line end is read as LF."""
        try:
            stream = self.path.open(encoding=self.encoding, errors=HALF_AN_EMOJI, newline=newline)
        except LookupError:
            raise self.error(
                f"{self.encoding!r} is no encoding. Use a name such as cp1251."
            ) from None
        try:
            with stream:
                yield stream
        except UnicodeError:
            raise self._not_valid(self.encoding) from None

    def lines(self, newline: str | None = None) -> Iterator[str]:
        with self.open(newline) as stream:
            for number, line in enumerate(iter(partial(stream.readline, LINE_CHARACTERS), ""), 1):
                if len(line) == LINE_CHARACTERS:
                    raise self.error(
                        f"this line has over {LINE_CHARACTERS:,} characters, and a text may have "
                        f"{TEXT_CHARACTERS:,}. Shorten it.",
                        f"line {number}",
                    )
                yield line

    def small_text(self) -> str:
        """Return the whole text of a taxonomy, a label map or a like file."""
        if self.path.stat().st_size > SMALL_FILE_BYTES:
            raise self.error(f"over {SMALL_FILE_BYTES:,} bytes. Is it the right file?")
        if self.binary_format:
            raise self.error(f"this is {self.binary_format}, not text. Save it as CSV or YAML.")
        with self.open() as stream:
            return stream.read()

    @property
    def is_utf8(self) -> bool:
        """Other encodings next to never give valid UTF-8 by chance."""
        with suppress(UnicodeError):
            return "\0" not in self._non_ascii_lines().decode()
        return False

    @cached_property
    def encoding(self) -> str:
        """The encoding is that of a byte-order mark, or else the user's, or else chardet's."""
        start = self.first_bytes()
        for mark, encoding in BYTE_ORDER_MARKS.items():
            if start.startswith(mark):
                return encoding
        if self.chosen_encoding:
            return self.chosen_encoding
        if not (sample := self._non_ascii_lines()):
            return "utf-8"
        import chardet

        guesses = chardet.detect_all(
            sample, ignore_threshold=True, compat_names=False, include_encodings=LIKELY_ENCODINGS
        )
        encoding = guesses[0]["encoding"] or "ascii"
        if (
            not encoding.startswith("utf")
            and len(set(CONTROL_BYTES.findall(start))) > KINDS_IN_A_TEXT
        ):
            raise self.error("this is no text, table or document that can be read. Give another.")
        if encoding.startswith(("ascii", "utf")):
            return encoding.replace("ascii", "utf-8")
        as_utf8 = sample.decode("utf-8", "replace")
        if sum(not character.isascii() for character in as_utf8) >= 2 * as_utf8.count("\ufffd"):
            raise self._not_valid("utf-8")  # as a code page, all its sound letters would be wrong

        pieces = re.split(rb"[\s<>]+", sample)
        words = b" ".join([*dict.fromkeys(word for word in pieces if not word.isascii())][:5])

        def reading(name: str) -> str:
            return repr(words.decode(name, "replace")[:40])

        if guesses[0]["confidence"] < LEAST_CONFIDENCE or encoding == OFTEN_MISTAKEN:
            names: dict[str, str] = {}  # by their different readings
            for name in ("cp1252", *(guess["encoding"] or encoding for guess in guesses)):
                names.setdefault(reading(name), name)
            choices = ", or ".join([f"{text} as {name}" for text, name in names.items()][:4])
            raise self.error(
                f"it is not UTF-8, and could read {choices}. Set `encoding` to the right one, or "
                "save the file as UTF-8."
            )
        self.note(
            f"not UTF-8, so it reads {reading(encoding)} as {encoding}. If that is wrong, set "
            "`encoding`."
        )
        return encoding

    def _non_ascii_lines(self) -> bytes:
        """Return a sample for chardet, which would overlook these lines among many others."""

        def is_telling(data: bytes) -> bool:
            return not data.isascii() or b"\0" in data

        sample = b""
        with self.path.open("rb") as stream:
            while len(sample) < ENCODING_SAMPLE_BYTES and (chunk := stream.read(CHUNK)):
                if is_telling(chunk := chunk + stream.readline(CHUNK)):
                    sample += b"".join(line for line in LINE.findall(chunk) if is_telling(line))
        if not re.search(rb"\0.?\0|[\1-\6]", sample, re.DOTALL):  # a stray NUL makes no UTF-16
            sample = sample.replace(b"\0", b"")
        return SURROGATE_IN_UTF8.sub(b"", sample)

    def _not_valid(self, encoding: str) -> UserError:
        with (
            self.path.open(encoding=encoding, errors="replace") as with_marks,
            self.path.open(encoding=encoding, errors="ignore") as without_marks,
        ):
            faults = (n for n, line in enumerate(with_marks, 1) if line != without_marks.readline())
            try:
                place = f"line {next(faults, 1)}"
            except UnicodeError:  # UTF-16 without its mark
                place = "line 1"
        problem = f"this is not valid {encoding.upper().removesuffix('-SIG')}."
        fix = "Mend that line, save the file as UTF-8, or set `encoding` if all of it has another."
        return self.error(f"{problem} {fix}", place)


def is_image(path: Path) -> bool:
    """Return whether the content or the name is a picture's, so that a damaged one is no text."""
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return bool(IMAGE_SUFFIX.fullmatch(path.suffix) or re.match(IMAGE, stream.read(99), re.S))


@contextmanager
def open_data_file(
    path: Path | str, encoding: str | None, quiet: bool = False, or_images: bool = False
) -> Iterator[DataFile]:
    """Open a file or `-`. A pipe or a packed file is copied first, as it is read many times."""
    piped, file = str(path) == "-", Path(path).expanduser()
    name = "standard input" if piped else str(file)
    if or_images and not piped and (file.is_dir() or is_image(file)):
        yield DataFile(file, quiet=quiet, of_images=True)
        return
    with ExitStack() as until_read:
        if piped or file.is_fifo() or file.is_char_device():
            with sys.stdin.buffer if piped else file.open("rb") as pipe:
                file = until_read.enter_context(private_folder()) / "piped"
                with file.open("wb") as target:
                    shutil.copyfileobj(pipe, target)
        source = DataFile(file, encoding, name, quiet)
        for signature, packing in PACKINGS.items():
            if source.first_bytes().startswith(signature):
                _unpack(source, packing, until_read.enter_context(private_folder()) / "unpacked")
                break
        yield source


def _unpack(source: DataFile, packing: str, path: Path) -> None:
    zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    options = {zstd.DecompressionParameter.window_log_max: LARGEST_WINDOW}
    opened: Any = gzip.open if packing == "gzip" else partial(zstd.open, options=options)
    most_bytes = source.most_unpacked(PACKED_BYTES)
    try:
        with opened(source.path) as packed, path.open("wb") as target:
            while chunk := packed.read(CHUNK):
                if target.tell() + target.write(chunk) > most_bytes:
                    raise source.error(
                        f"it unpacks to over {most_bytes:,} bytes, far more than text does. "
                        "If that is right, unpack it yourself."
                    )
    except (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError):
        raise source.error(f"this {packing} file is damaged or cut off. Copy it again.") from None
    source.path = path
    source.formats.append(packing)
