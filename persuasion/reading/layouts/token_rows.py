"""A row for each token, as simpletransformers and many NER corpora have it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from persuasion.reading import tags as tagging
from persuasion.reading.columns import Record, named_column
from persuasion.reading.data_file import BadCell, Row
from persuasion.reading.layouts.record_stream import RecordStream
from persuasion.reading.layouts.token_tags import TAG_COLUMN
from persuasion.reading.names import USUAL, fold
from persuasion.reading.taxonomies import load_label_names

WORD_COLUMNS = ("word", "words", "token", "tokens")
SENTENCE_COLUMN = re.compile(r"(sentence|sent|doc|document|text|post)( ?(id|idx|#|no|number))?")


def read(table: RecordStream) -> RecordStream:
    """One row for each sentence, with its tokens and tags as lists."""
    first, layout = table.sample[0], table.layout
    usual = [key for name in (*WORD_COLUMNS, "text") for key in first if fold(key) == name]
    word = (
        named_column(first, layout.text_column) if layout.text_column else next(iter(usual), None)
    )
    own_id, chosen = (named_column(first, one) for one in (layout.id_column, layout.label_column))
    if word is None or word not in first or word == own_id or layout.read_as == "table":
        return table
    if sum(len(_cell(one, word).split()) < 2 for one in table.sample) < 0.95 * len(table.sample):
        return table
    keys = [own_id] if own_id else _sentence_columns(table, word)
    # Plain names with O among them may as well be the classes of single words.
    may_be_io = fold(word) in WORD_COLUMNS and bool(keys or table.source.gaps)
    names = [key for key in first if key == chosen or TAG_COLUMN.fullmatch(fold(key))]
    if not (tagged := [key for key in names if key != word and _holds_tags(table, key, may_be_io)]):
        return table
    tagged += [chosen] if chosen and chosen in first and chosen not in tagged else []
    if not (keys or table.source.gaps):
        raise BadCell(
            "each row is one token, and nothing parts the sentences. Set `id_column` to the "
            "column that names each token's sentence. If each row is a text, set `read_as` to "
            "table."
        )
    layout = replace(
        layout, text_column=word, id_column=keys[-1] if keys else None, label_column=chosen
    )
    rows = _sentences(table, keys, [word, *tagged])
    return table.as_format("a row for each token", rows=rows, layout=layout)


def _sentences(table: RecordStream, keys: list[str], columns: list[str]) -> Iterator[Row]:
    own: Row | None = None
    name = [""] * len(keys)
    for place, record in table.rows:
        # Some files name the sentence only at its first token.
        before, name = (
            name,
            [_cell(record, key) or last for key, last in zip(keys, name, strict=True)],
        )
        after_a_gap = table.source.gaps.pop(place, 0) and not keys
        if own is None or name != before or after_a_gap:
            yield from [own] if own else []
            own = Row(
                place, {key: [] for key in columns} | dict.fromkeys(keys[-1:], "-".join(name))
            )
        for key in columns:
            own.cells[key].append(_cell(record, key))
    yield from [own] if own else []


def _cell(record: Record, key: str) -> str:
    return "" if record.get(key) is None else str(record[key])


def _holds_tags(table: RecordStream, column: str, may_be_io: bool) -> bool:
    file = table.layout.label_names  # they tell the layout, also where labels are not read
    names = load_label_names(Path(file)) if file else ()
    tags = {_cell(record, column).strip() for record in table.sample}
    if all(tag.isdecimal() and int(tag) < len(names) for tag in tags):
        tags = {names[int(tag)] for tag in tags}
    if any(" " in tag and tagging.OUTSIDE in tag.split() for tag in tags):
        return False
    return tagging.are_marked(tags - {""}) or (may_be_io and tagging.OUTSIDE in tags)


def _sentence_columns(table: RecordStream, word: str) -> list[str]:
    """A document's and then a sentence's, but none that counts the tokens."""

    def stays(key: str) -> bool:
        cells = [_cell(record, key) for record in table.sample]
        return any(after in ("", before) for before, after in pairwise(cells))

    keys = [key for key in table.sample[0] if key != word]
    named = [
        key for key in keys if SENTENCE_COLUMN.fullmatch(fold(key)) or fold(key) in USUAL["id"]
    ]
    return sorted(filter(stays, named), key=lambda key: fold(key).startswith("sent"))
