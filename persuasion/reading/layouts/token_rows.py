"""A row for each token, as simpletransformers and many NER corpora have it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from persuasion.reading import tags as tagging
from persuasion.reading.columns import Record, named_column
from persuasion.reading.layouts.table import Table
from persuasion.reading.layouts.token_tags import TAG_COLUMN
from persuasion.reading.names import USUAL, fold
from persuasion.reading.source import BadCell, Row
from persuasion.reading.taxonomies import load_label_names

WORD_COLUMNS = ("word", "words", "token", "tokens")
SENTENCE_COLUMN = re.compile(r"(sentence|sent|doc|document|text|post)( ?(id|idx|#|no|number))?")


def read(table: Table) -> Table:
    """One row for each sentence, with its tokens and tags as lists."""
    first, layout = table.sample[0], table.layout
    usual = [key for name in (*WORD_COLUMNS, "text") for key in first if fold(key) == name]
    word = (
        named_column(first, layout.text_column) if layout.text_column else next(iter(usual), None)
    )
    words = [str(record.get(str(word), " ")) for record in table.sample]
    if word not in first or sum(len(one.split()) < 2 for one in words) < 0.95 * len(words):
        return table
    chosen = named_column(first, layout.label_column)
    names = [key for key in first if key == chosen or TAG_COLUMN.fullmatch(fold(key))]
    if not (tagged := [key for key in names if key != word and _holds_tags(table, key)]):
        return table
    tagged += [chosen] if chosen and chosen in first and chosen not in tagged else []
    sentence = named_column(first, layout.id_column) or _sentence_column(table, word)
    if not (sentence or table.source.gaps):
        raise BadCell(
            "each row is one token, and nothing parts the sentences. Set `id_column` to the "
            "column that names each token's sentence, or put an empty row between them."
        )

    def rows() -> Iterator[Row]:
        own: Row | None = None
        for place, record in table.rows:
            name = record.get(sentence) if sentence else None  # some name only the first token's
            is_new = name not in (None, "", own and own.cells.get(sentence))
            if own is None or is_new or (not sentence and place in table.source.gaps):
                yield from [own] if own else []
                own = Row(place, {key: [] for key in (word, *tagged)})
                own.cells.update({sentence: name} if sentence else {})
            for key in (word, *tagged):
                own.cells[key].append(_cell(record, key))
            table.source.gaps.pop(place, None)
        yield from [own] if own else []

    layout = replace(layout, text_column=word, id_column=sentence, label_column=chosen)
    return table.as_format("a row for each token", rows=rows(), layout=layout)


def _cell(record: Record, key: str) -> str:
    return "" if record.get(key) is None else str(record[key])


def _holds_tags(table: Table, column: str) -> bool:
    file = table.layout.label_names  # they tell the layout, also where labels are not read
    names = load_label_names(Path(file)) if file else ()
    tags = {_cell(record, column) for record in table.sample}
    if all(tag.isdecimal() and int(tag) < len(names) for tag in tags):
        tags = {names[int(tag)] for tag in tags}
    if any(" " in tag and tagging.OUTSIDE in tag.split() for tag in tags):
        return False
    return (tagging.OUTSIDE in tags and len(table.sample) > len(tags)) or (
        tagging.are_prefixed(tags) and any(len(tag) > 2 for tag in tags)
    )


def _sentence_column(table: Table, word: str) -> str | None:
    """Not one that counts the tokens."""

    def stays(key: str) -> bool:
        cells = [_cell(record, key) for record in table.sample]
        return any(after in ("", before) for before, after in pairwise(cells))

    keys = [key for key in table.sample[0] if key != word]
    named = [
        key for key in keys if SENTENCE_COLUMN.fullmatch(fold(key)) or fold(key) in USUAL["id"]
    ]
    found = sorted(filter(stays, named), key=lambda key: not fold(key).startswith("sent"))
    return next(iter(found), None)
