"""This module reads the posts in a platform's JSON, by the field paths in `exports.yaml`."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from itertools import islice
from typing import Any
from xml.sax.saxutils import unescape

import jmespath
import yaml
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions, signature

from persuasion.base.console import pluralize
from persuasion.base.files import RESOURCES
from persuasion.config.file_layout import FileLayout
from persuasion.reading.data_file import DataFile, Row
from persuasion.reading.html_text import visible_text
from persuasion.reading.parsers.json_stream import json_values, values_after

START_CHARACTERS, FIRST_VALUES = 2_000_000, 20  # in which an export is recognised
WORKED_ON = {"label", "labels", "spans", "text"}  # keys that somebody has added since
DELETED, NO_TEXT = "the post was deleted", "the post has no text"
LAST_EPOCH_SECOND = 10**11  # a larger number counts milliseconds

Post = dict[str, Any]


def _from_latin_1(text: str) -> str:
    with suppress(UnicodeError):  # it has been mended already
        return text.encode("latin-1").decode()
    return text


DECODERS: dict[str | None, Callable[[str], str]] = {
    None: str,
    "entities": lambda text: unescape(text, {"&amp;#x200B;": "", "&amp;nbsp;": " "}),
    "latin-1": _from_latin_1,
}


@dataclass(frozen=True)
class Export:
    """An export is one entry of `exports.yaml`, which explains the fields."""

    name: str
    has: Sequence[str]
    fits: str
    columns: Mapping[str, str]
    posts: str = "[@]"
    after: str | None = None
    replies: str | None = None
    linked: str | None = None
    decode: str | None = None
    gone: Sequence[str] = ()
    notice: str = "(?!)"
    cut: str | None = None

    @property
    def text_keys(self) -> set[str]:
        return set(re.findall(r"\w+", self.columns["text"]))

    def opening_in(self, text: str) -> re.Pattern[str] | None:
        return re.compile(self.after) if self.after and re.search(self.after, text) else None


class _Paths(Functions):
    """This evaluates JMESPath, with the two functions of our own that the exports use."""

    def __init__(self) -> None:
        self.by_id: dict[str, Post] = {}
        self._interpreter = jmespath.visitor.TreeInterpreter(jmespath.Options(None, self))

    def __call__(self, path: str | None, value: Any) -> Any:
        return self._interpreter.visit(jmespath.compile(path).parsed, value) if path else None

    @signature({"types": []})
    def _func_linked(self, name: Any) -> Post | None:
        return self.by_id.get(str(name))

    @signature({"types": ["string", "null"]})
    def _func_from_html(self, html: str | None) -> str:
        return visible_text(html or "")


def read_export(source: DataFile, layout: FileLayout) -> Iterator[Row] | None:
    """Return a row for each post, or None if the file is no export or its columns are chosen."""
    if layout.text_column not in (None, "text") or layout.label_column or layout.span_column:
        return None
    with source.open() as stream:
        start = stream.read(START_CHARACTERS)
    fitting = (export for export in _exports() if all(f'"{key}"' in start for key in export.has))
    candidates = [(export, export.opening_in(start)) for export in fitting]
    # Without an opening, a file that is one object is parsed whole.
    for export, opening in sorted(candidates, key=lambda candidate: not candidate[1]):
        if _fits(source, export, opening):
            source.formats.append(export.name)
            source.of_posts = True
            return _rows(source, export, opening)
    return None


def _fits(source: DataFile, export: Export, opening: re.Pattern[str] | None) -> bool:
    at = _Paths()
    with suppress(JMESPathError):
        for _, value in islice(_values(source, opening), FIRST_VALUES):
            for post in at(export.posts, value) or ():
                if at(export.fits, {"value": value, "post": post}) not in (None, False, "", [], {}):
                    return (WORKED_ON - export.text_keys).isdisjoint(post)
    return False


@cache
def _exports() -> list[Export]:
    entries = yaml.safe_load((RESOURCES / "exports.yaml").read_bytes())
    return [Export(**entry) for entry in entries]


def _values(source: DataFile, opening: re.Pattern[str] | None) -> Iterator[tuple[int, Any]]:
    return values_after(source, opening) if opening else json_values(source)


def _posts(
    source: DataFile, export: Export, opening: re.Pattern[str] | None, at: _Paths
) -> Iterator[Row]:
    """Yield each post as the file has it, and after it its replies."""
    for line, value in _values(source, opening):
        at.by_id = {str(at("id", item)): item for item in at(export.linked, value) or ()}
        waiting = (at(export.posts, value) or [])[::-1]
        while waiting:
            post = waiting.pop()
            yield Row(f"line {line}", post if isinstance(post, dict) else {})
            waiting += (at(export.replies, post) or [])[::-1]


def _rows(source: DataFile, export: Export, opening: re.Pattern[str] | None) -> Iterator[Row]:
    """Yield each post's declared columns, and then its other plain fields."""
    at, decode, cut = _Paths(), DECODERS[export.decode], 0
    used = {*export.text_keys, "id", "text", "body_html", "selftext_html"}
    for number, (place, post) in enumerate(_posts(source, export, opening, at), 1):
        try:
            cells = {name: at(path, post) for name, path in export.columns.items()}
        except JMESPathError:
            fault = f"post {number} is unlike those of {export.name}. Remove it."
            raise source.error(fault, place) from None
        parts = cells["text"] if isinstance(cells["text"], list) else [cells["text"]]
        parts = [part for part in parts if not re.match(export.notice, str(part))]
        text = "\n\n".join(str(part) for part in parts if part and part not in export.gone)
        cells |= {"id": str(cells.get("id") or number), "text": text, "date": _date(cells["date"])}
        cells |= {  # a column that somebody has added, such as a date, stays as it is
            key: cell
            for key, cell in post.items()
            if not (key in used or isinstance(cell, list | dict))
        }
        if not text:
            source.skipped[cells["id"]] = DELETED if any(parts) else NO_TEXT
        cut += bool(export.cut and "…" in text and re.search(export.cut, text))
        yield Row(place, {k: decode(v) if isinstance(v, str) else v for k, v in cells.items()})
    if cut:
        source.note(f"the export may have cut {pluralize(cut, 'post')} short, at a final …")


def _date(cell: Any) -> str | None:
    """Return a count of seconds, or X's own form of a date, in ISO 8601."""
    with suppress(ValueError, OverflowError, OSError):
        seconds = float(str(cell)) / (1000 if float(str(cell)) > LAST_EPOCH_SECOND else 1)
        return datetime.fromtimestamp(int(seconds), UTC).isoformat()
    with suppress(ValueError):
        return datetime.strptime(str(cell), "%a %b %d %H:%M:%S %z %Y").isoformat()
    return None if cell is None else str(cell)
