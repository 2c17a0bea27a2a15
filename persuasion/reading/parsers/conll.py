"""This module reads CoNLL: a line for each token with its tags, and a gap after each sentence."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from persuasion.config.file_layout import FileLayout
from persuasion.reading import tags as tagging
from persuasion.reading.data_file import DataFile, Row
from persuasion.reading.names import header_score

SUFFIXES = (".conll", ".conllu", ".bio", ".iob", ".iob2")
LINES_SEARCHED = 2000
# A document's start, a remark, or in CoNLL-U a word that its parts follow
NO_TOKEN = re.compile(
    r"-DOCSTART-|#\s(?!.*\s(O|[BIESLU]-\S+)\s*$)(?!(O|[BIESLU]-\S+)\s*$)|\d+[-.]\d+\t.*\t_\t"
)
AMONG_FEATURES = re.compile(r"(?:^|\|)(?:name|NER?|ner)=([^|]+)")  # as CoNLL-U has a tag
CHUNK_TAG = "B-NP"


def looks_like_conll(source: DataFile) -> bool:
    sentences = _first_sentences(source)
    rows = list(chain.from_iterable(sentences))
    if not rows or header_score(rows[0], FileLayout()) > (len(_tag_columns(rows[:1])) > 0):
        return False
    if source.suffix in SUFFIXES:
        return True
    width = min(map(len, rows))
    if width < 2 or any(" " in cell for cells in rows for cell in cells[: width - 1]):
        return False
    if sum(len(cells) == width for cells in rows) < 0.7 * len(rows):
        return False
    outside = sum(cells[-1] == tagging.OUTSIDE for cells in rows)
    is_io = len(sentences) > 1 and len(rows) > 2 * len(sentences) and 2 * outside > len(rows)
    return is_io or any(tagging.are_marked(column) for column in _columns(rows))


def read_conll(source: DataFile, layout: FileLayout) -> Iterator[Row]:
    """Yield each sentence. The columns are positions, which the first sentences usually tell."""
    source.formats.append("CoNLL")
    if not (sentences := _first_sentences(source)):
        return
    width = max(2, min(len(cells) for sentence in sentences for cells in sentence))
    word, tag = _positions(source, sentences, layout, width)
    sentence: list[list[str]] = []
    first_line = 0
    for number, line in enumerate(chain(source.lines(), [""]), 1):
        if NO_TOKEN.match(line):
            continue
        if cells := _cells(line, width):
            if len(cells) != width:
                fault = f"{len(cells)} cells where {width} are expected. Give a token and its tag."
                raise source.error(fault, f"line {number}")
            first_line = first_line if sentence else number
            sentence.append(cells)
        elif sentence:
            tokens, tags = ([cells[column] for cells in sentence] for column in (word, tag))
            yield Row(f"line {first_line}", {"tokens": tokens, "tags": list(map(_tag, tags))})
            sentence = []


def _positions(
    source: DataFile, sentences: Sequence[list[list[str]]], layout: FileLayout, width: int
) -> tuple[int, int]:
    rows = [cells for sentence in sentences for cells in sentence if len(cells) >= width]
    chosen_columns = (layout.text_column, layout.label_column)
    word, tag = (
        int(choice) if choice and choice.isdecimal() and int(choice) < width else None
        for choice in chosen_columns
    )
    if tag is None and layout.label_names:
        tag = width - 1
    if tag is None:
        if len(tag_columns := _tag_columns(rows)) != 1:
            raise source.error(
                f"of {rows[0] if rows else 'its line'}, several columns could hold the tags, or "
                "none does. Set `label_column` to its position, from 0."
            )
        tag = tag_columns[0]
    is_numbered = width > 2 and all(sentence[0][0] in ("0", "1") for sentence in sentences)
    free_columns = (column for column in range(is_numbered, width) if column != tag)
    return next(free_columns) if word is None else word, tag


def _tag_columns(rows: Sequence[list[str]]) -> list[int]:
    columns = [set(map(_tag, column)) for column in _columns(rows)]
    marked = [index for index, tags in enumerate(columns) if tagging.are_marked(tags)]
    marked = [index for index in marked if CHUNK_TAG not in columns[index]] or marked
    return marked or [index for index, tags in enumerate(columns) if tagging.OUTSIDE in tags][-1:]


def _columns(rows: Sequence[list[str]]) -> list[tuple[str, ...]]:
    return list(zip(*rows, strict=False))


def _tag(cell: str) -> str:
    return match[1] if (match := AMONG_FEATURES.search(cell)) else cell


def _first_sentences(source: DataFile) -> list[list[list[str]]]:
    sentences: list[list[list[str]]] = [[]]
    for line in islice(source.lines(), LINES_SEARCHED):
        if len(line) > 2000:  # no token is so long
            return []
        if NO_TOKEN.match(line):
            continue
        if cells := _cells(line):
            sentences[-1].append(cells)
        else:
            sentences.append([])
    return [sentence for sentence in sentences if sentence]


def _cells(line: str, width: int = 0) -> list[str]:
    """Split a line. Between spaces the last cell takes the rest, since a label may have spaces."""
    if "\t" in (line := line.strip()):
        return [cell.strip() for cell in line.split("\t")]
    return line.split(None, width - 1)
