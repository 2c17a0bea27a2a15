"""A tag for each token, in a list or a cell. Tags are spans, and never labels."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from persuasion.base.errors import some
from persuasion.reading import tags as tagging
from persuasion.reading.columns import TOKEN_COLUMNS, Columns, named_column
from persuasion.reading.data_file import BadCell, Row
from persuasion.reading.labels.naming import Naming
from persuasion.reading.layouts.record_stream import RecordStream, one_question, structured
from persuasion.reading.names import USUAL, fold

TAG_COLUMN = re.compile(r"(.* )?(tags?|labels?|bio|iob2?|bilou|ner)")
WORD_PIECE = re.compile(r"^(##|[▁Ġ])(?=.)")
INDEX = re.compile(r"\d{1,9}")


def read(table: RecordStream) -> RecordStream:
    first, layout, naming = table.sample[0], table.layout, table.naming
    if not naming or layout.level_columns:
        return table
    text = Columns.among(first, layout, with_labels=False).text
    usual = (key for key in first if fold(key) in TOKEN_COLUMNS and _list(first[key]) is not None)
    tokens = text if isinstance(first.get(str(text)), list) else next(usual, text)
    if text not in first or tokens is None:
        return table
    items = _list(first[tokens]) or ()
    if not all(isinstance(one.get("text") if isinstance(one, dict) else one, str) for one in items):
        return table
    if len(words := _words(first[tokens])) > 3 and all(map(str.isdecimal, words)):
        return table  # the ids of a model's tokens
    layout = replace(layout, text_column=text)  # its tokens become a text
    chosen = [named_column(first, one) for one in (layout.label_column, layout.span_column) if one]
    names = [key for key in first if key in chosen or TAG_COLUMN.fullmatch(fold(key))]
    found = [key for key in names if key != tokens and _holds_tags(table, naming, tokens, key)]
    if not found:
        is_plain = fold(tokens) not in TOKEN_COLUMNS and not isinstance(first[tokens], list)
        return table if is_plain else replace(table, rows=_rows(table, text, tokens), layout=layout)

    labels = [key for key in first if key not in found and fold(key) in USUAL["label"]]
    if asked := [key for key in found if key in chosen]:
        column = target = asked[0]
    elif labels or layout.label_column:  # they may be of anything, as any `spans` may
        column, target = found[0], "spans"
        if target in first:
            return table
        layout = replace(layout, label_column=layout.label_column or one_question(labels))
    else:
        column = target = one_question(found)
        layout = replace(layout, label_column=column)
    tags = (tag for one in table.sample for tag in _tags(one.get(column), naming))
    rows = _rows(table, text, tokens, (column, target, tagging.are_marked(tags)))
    changes = {"layout": replace(layout, offsets="characters"), "consumed": [tokens, column]}
    return table.as_format("token tags", rows=rows, **changes)


def _rows(
    table: RecordStream, text: Any, tokens: str, tagged: tuple[str, str, bool] | None = None
) -> Iterator[Row]:
    """Find each text's tokens in it. `tagged` is the tags' column, its target, and its scheme."""
    source = table.source
    for place, record in table.rows:
        words, cell = _words(record.get(tokens)), record.get(text)
        if text == tokens and _list(cell) is not None:
            cell = " ".join(words)
        content = cell if isinstance(cell, str) else ""
        with source.blamed(place):
            bounds = _aligned(words, content, strict=bool(tagged))
            if bounds or tagged:  # in a list, so that "[CLS] Hi [SEP]" is not taken for one
                record = record | {text: [content]}
            if tagged and table.naming:
                column, target, marked = tagged
                if len(tags := _tags(record.get(column), table.naming)) != len(words):
                    raise BadCell(f"{len(tags)} tags for {len(words)} tokens. Give each token one.")
                record[target] = [
                    {"start": bounds[first][0], "end": bounds[end - 1][1], "label": label}
                    for first, end, label in tagging.runs(tags, marked, column)
                ]
                source.uneven_cells.pop(place, None)  # these offsets count in the even text
            elif bounds and content not in source.uneven_cells.get(place, ()):
                source.token_bounds[place] = bounds
        yield Row(place, record)


def _holds_tags(table: RecordStream, naming: Naming, tokens: str, column: str) -> bool:
    first = table.sample[0].get(column)
    if "CoNLL" in table.source.formats:
        return True
    if not isinstance(first, list | str):
        return False
    rows = [(_words(one.get(tokens)), _tags(one.get(column), naming)) for one in table.sample]
    every, are_tokens = (
        {tag for _, tags in rows for tag in tags},
        _list(table.sample[0][tokens]) is not None,
    )
    if max(len(tags) for _, tags in rows) < 2 and not are_tokens:
        return False
    if tagging.are_marked(every):
        return True  # a row that does not fit is then a fault
    fitting = [tags for words, tags in rows if len(words) == len(tags)]
    repeats = any(len(set(tags)) < len(tags) for tags in fitting)  # as no list of labels does
    if not repeats or len(fitting) < 0.8 * len(rows):
        return False
    if len(set(map(len, fitting))) == 1 and (table.layout.label_threshold or not are_tokens):
        return False  # as votes or a vector are
    if all(INDEX.fullmatch(tag) or tag == tagging.IGNORED for tag in every) and not all(
        map(naming.knows, every)
    ):
        raise BadCell(
            f"{column!r} has an index for each token, such as {some(sorted(every), 4)}. Set "
            "`label_names` to a file with the tags, one a line, and O for a token outside any span."
        )
    return True


def _list(cell: Any) -> list[Any] | None:
    return value if isinstance(value := structured(cell), list) else None


def _words(cell: Any) -> list[str]:
    if (items := _list(cell)) is None:
        return str("" if cell is None else cell).split()
    return [str(one.get("text") if isinstance(one, dict) else one) for one in items]


def _tags(cell: Any, naming: Naming) -> list[str]:
    """With the names of indexes, where those are tags."""
    if (items := _list(cell)) is None:
        items = re.findall(r"[^\s,;|\[\]']+", "" if cell is None else str(cell))
    names, tags = naming.indexed or (), [str(one).strip() for one in items]
    if not any(map(tagging.is_outside, names)):
        return tags
    return [names[int(t)] if INDEX.fullmatch(t) and int(t) < len(names) else t for t in tags]


def _aligned(words: Sequence[str], text: str, strict: bool) -> list[tuple[int, int]]:
    """Each token's place. Only spaces may stand between two, in any letter case."""
    found, at = [], 0
    for word in words:
        while not text.startswith(word, at) and text[at : at + 1].isspace():
            at += 1
        forms = (word, WORD_PIECE.sub("", word), word.strip())
        fits = (one for one in forms if text[at : at + len(one)].casefold() == one.casefold())
        if (own := next(fits, None)) is None:
            if not strict:
                return []
            raise BadCell(
                f"the token {word[:40]!r} is not next in the text. To join the tokens into the "
                "text, set `text_column` to their column."
            )
        found.append((at, at := at + len(own)))
    return found
