"""This module reads a row for each token, as simpletransformers and many NER corpora have it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from persuasion.reading import tags as tagging
from persuasion.reading.columns import named_column
from persuasion.reading.data_file import BadCell, Row
from persuasion.reading.layouts.record_stream import RecordStream
from persuasion.reading.layouts.token_tags import TAG_COLUMN
from persuasion.reading.names import USUAL, fold
from persuasion.reading.taxonomies import load_label_names

WORD_COLUMNS = ("word", "words", "token", "tokens")
SENTENCE_COLUMN = re.compile(r"(sentence|sent|doc|document|text|post)( ?(id|idx|#|no|number))?")


def read(table: RecordStream) -> RecordStream:
    """Give a row for each sentence, with its tokens and tags as lists."""
    record, layout = table.sample[0], table.layout
    word_keys = (key for name in (*WORD_COLUMNS, "text") for key in record if fold(key) == name)
    word = named_column(record, layout.text_column) if layout.text_column else next(word_keys, None)
    id_column = named_column(record, layout.id_column)
    label_column = named_column(record, layout.label_column)
    if word is None or word not in record or word == id_column or layout.read_as == "table":
        return table
    single_words = sum(len(_text(cell).split()) < 2 for cell in table.cells(word))
    if single_words < 0.95 * len(table.sample):
        return table
    keys = [id_column] if id_column else _sentence_columns(table, word)
    # Plain names with O among them may as well be the classes of single words.
    may_be_io = fold(word) in WORD_COLUMNS and bool(keys or table.source.gaps)
    names = [key for key in record if key == label_column or TAG_COLUMN.fullmatch(fold(key))]
    if not (tagged := [key for key in names if key != word and _holds_tags(table, key, may_be_io)]):
        return table
    if label_column and label_column in record and label_column not in tagged:
        tagged.append(label_column)
    if not (keys or table.source.gaps):
        raise BadCell(
            "each row is one token, and nothing parts the sentences. Set `id_column` to the "
            "column that names each token's sentence. If each row is a text, set `read_as` to "
            "table."
        )
    layout = replace(
        layout, text_column=word, id_column=keys[-1] if keys else None, label_column=label_column
    )
    rows = _sentences(table, keys, [word, *tagged])
    return table.as_format("a row for each token", rows=rows, layout=layout)


def _sentences(table: RecordStream, keys: list[str], columns: list[str]) -> Iterator[Row]:
    sentence: Row | None = None
    name = [""] * len(keys)
    for place, record in table.rows:
        before = name  # some files name the sentence only at its first token
        name = [_text(record.get(key)) or step for key, step in zip(keys, before, strict=True)]
        is_after_a_gap = table.source.gaps.pop(place, 0) and not keys
        if sentence is None or name != before or is_after_a_gap:
            yield from [sentence] if sentence else []
            id_cell = dict.fromkeys(keys[-1:], "-".join(name))
            sentence = Row(place, {key: [] for key in columns} | id_cell)
        for key in columns:
            sentence.cells[key].append(_text(record.get(key)))
    yield from [sentence] if sentence else []


def _text(cell: object) -> str:
    return "" if cell is None else str(cell)


def _holds_tags(table: RecordStream, column: str, may_be_io: bool) -> bool:
    file = table.layout.label_names  # they tell the layout, also where labels are not read
    names = load_label_names(Path(file)) if file else ()
    tags = {_text(cell).strip() for cell in table.cells(column)}
    if all(tag.isdecimal() and int(tag) < len(names) for tag in tags):
        tags = {names[int(tag)] for tag in tags}
    if any(" " in tag and tagging.OUTSIDE in tag.split() for tag in tags):
        return False
    return tagging.are_marked(tags - {""}) or (may_be_io and tagging.OUTSIDE in tags)


def _sentence_columns(table: RecordStream, word: str) -> list[str]:
    """Return a document's column and then a sentence's, but none that counts the tokens."""

    def stays(key: str) -> bool:
        cells = map(_text, table.cells(key))
        return any(after in ("", before) for before, after in pairwise(cells))

    keys = [key for key in table.sample[0] if key != word]
    keys = [key for key in keys if SENTENCE_COLUMN.fullmatch(fold(key)) or fold(key) in USUAL["id"]]
    return sorted(filter(stays, keys), key=lambda key: fold(key).startswith("sent"))
