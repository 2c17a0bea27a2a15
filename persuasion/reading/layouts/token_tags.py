"""This module reads a tag for each token, in a list or a cell. Tags are spans, never labels."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from persuasion.base.errors import first_few
from persuasion.reading import tags as tagging
from persuasion.reading.columns import TOKEN_COLUMNS, Columns, named_column, word_of
from persuasion.reading.data_file import BadCell, Row
from persuasion.reading.labels.naming import Naming
from persuasion.reading.layouts.record_stream import RecordStream, one_question, structured
from persuasion.reading.names import fold, usual_keys

TAG_COLUMN = re.compile(r"(.* )?(tags?|labels?|bio|iob2?|bilou|ner)")
WORD_PIECE = re.compile(r"^(##|[▁Ġ])(?=.)")
INDEX = re.compile(r"\d{1,9}")


def read(table: RecordStream) -> RecordStream:
    """Join the tokens into a text and turn their tags into spans, if the file has such."""
    first_record, layout, naming = table.sample[0], table.layout, table.naming
    if not naming or layout.level_columns:
        return table
    text = Columns.among(first_record, layout, with_labels=False).text
    token_keys = (key for key in first_record if fold(key) in TOKEN_COLUMNS)
    token_keys = (key for key in token_keys if _as_list(first_record[key]) is not None)
    tokens = text if isinstance(first_record.get(str(text)), list) else next(token_keys, text)
    if text not in first_record or tokens is None:
        return table
    if not all(isinstance(word_of(token), str) for token in _as_list(first_record[tokens]) or ()):
        return table
    if len(words := _words(first_record[tokens])) > 3 and all(map(str.isdecimal, words)):
        return table  # the ids of a model's tokens
    layout = replace(layout, text_column=text)  # its tokens become a text
    wishes = (layout.label_column, layout.span_column)
    chosen_keys = [named_column(first_record, wish) for wish in wishes]
    names = [key for key in first_record if key in chosen_keys or TAG_COLUMN.fullmatch(fold(key))]
    tag_keys = [key for key in names if key != tokens and _holds_tags(table, naming, tokens, key)]
    if not tag_keys:
        is_plain = fold(tokens) not in TOKEN_COLUMNS and not isinstance(first_record[tokens], list)
        return table if is_plain else replace(table, rows=_rows(table, text, tokens), layout=layout)

    labels = [key for key in usual_keys(first_record, "label") if key not in tag_keys]
    if chosen_tag_keys := [key for key in tag_keys if key in chosen_keys]:
        column = target = chosen_tag_keys[0]
    elif labels or layout.label_column:  # they may be of anything, as any `spans` may
        column, target = tag_keys[0], "spans"
        if target in first_record:
            return table
        layout = replace(layout, label_column=layout.label_column or one_question(labels))
    else:
        column = target = one_question(tag_keys)
        layout = replace(layout, label_column=column)
    tags = (tag for cell in table.cells(column) for tag in _tags(cell, naming))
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
        if text == tokens and _as_list(cell) is not None:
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
                    {"start": bounds[start][0], "end": bounds[end - 1][1], "label": label}
                    for start, end, label in tagging.runs(tags, marked, column)
                ]
                source.uneven_cells.pop(place, None)  # these offsets count in the even text
            elif bounds and content not in source.uneven_cells.get(place, ()):
                source.token_bounds[place] = bounds
        yield Row(place, record)


def _holds_tags(table: RecordStream, naming: Naming, tokens: str, column: str) -> bool:
    if "CoNLL" in table.source.formats:
        return True
    if not isinstance(table.sample[0].get(column), list | str):
        return False
    rows = [(_words(row.get(tokens)), _tags(row.get(column), naming)) for row in table.sample]
    all_tags = {tag for _, tags in rows for tag in tags}
    are_tokens = _as_list(table.sample[0][tokens]) is not None
    if max(len(tags) for _, tags in rows) < 2 and not are_tokens:
        return False
    if tagging.are_marked(all_tags):
        return True  # a row that does not fit is then a fault
    fitting = [tags for words, tags in rows if len(words) == len(tags)]
    repeats = any(len(set(tags)) < len(tags) for tags in fitting)  # as no list of labels does
    if not repeats or len(fitting) < 0.8 * len(rows):
        return False
    if len(set(map(len, fitting))) == 1 and (table.layout.label_threshold or not are_tokens):
        return False  # as votes or a vector are
    are_indexes = all(map(INDEX.fullmatch, all_tags - {tagging.IGNORED}))
    if are_indexes and not all(map(naming.knows, all_tags)):
        raise BadCell(
            f"{column!r} has an index for each token, such as {first_few(sorted(all_tags), 4)}. "
            "Set "
            "`label_names` to a file with the tags, one a line, and O for a token outside any span."
        )
    return True


def _as_list(cell: Any) -> list[Any] | None:
    return value if isinstance(value := structured(cell), list) else None


def _words(cell: Any) -> list[str]:
    if (items := _as_list(cell)) is None:
        return str("" if cell is None else cell).split()
    return [str(word_of(token)) for token in items]


def _tags(cell: Any, naming: Naming) -> list[str]:
    """Return the cell's tags, with names in the place of indexes where those are tags."""
    if (items := _as_list(cell)) is None:
        items = re.findall(r"[^\s,;|\[\]']+", "" if cell is None else str(cell))
    names, tags = naming.indexed or (), [str(tag).strip() for tag in items]
    if not any(map(tagging.is_outside, names)):
        return tags
    return [
        names[int(tag)] if INDEX.fullmatch(tag) and int(tag) < len(names) else tag for tag in tags
    ]


def _aligned(words: Sequence[str], text: str, strict: bool) -> list[tuple[int, int]]:
    """Return each token's bounds, in any letter case. Only spaces may stand between two."""
    bounds, offset = [], 0
    for word in words:
        while not text.startswith(word, offset) and text[offset : offset + 1].isspace():
            offset += 1
        forms = (word, WORD_PIECE.sub("", word), word.strip())
        ahead = text[offset : offset + len(word)]
        fits = (form for form in forms if ahead[: len(form)].casefold() == form.casefold())
        if (fitting := next(fits, None)) is None:
            if not strict:
                return []
            raise BadCell(
                f"the token {word[:40]!r} is not next in the text. To join the tokens into the "
                "text, set `text_column` to their column."
            )
        bounds.append((offset, offset := offset + len(fitting)))
    return bounds
