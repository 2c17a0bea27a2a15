"""CoNLL: a line for each token with its tags, and an empty line after each sentence."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from persuasion.config.settings import FileLayout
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
    """`text_column` and `label_column` are positions, which the first sentences usually tell."""
    source.formats.append("CoNLL")
    if not (sentences := _first_sentences(source)):
        return
    width = max(2, min(len(cells) for own in sentences for cells in own))
    word, tag = _positions(source, sentences, layout, width)
    sentence: list[list[str]] = []
    first = 0
    for number, line in enumerate(chain(source.lines(), [""]), 1):
        if NO_TOKEN.match(line):
            continue
        if cells := _cells(line, width):
            if len(cells) != width:
                fault = f"{len(cells)} cells where {width} are expected. Give a token and its tag."
                raise source.error(fault, f"line {number}")
            first = first if sentence else number
            sentence.append(cells)
        elif sentence:
            tokens, tags = ([one[at] for one in sentence] for at in (word, tag))
            yield Row(f"line {first}", {"tokens": tokens, "tags": list(map(_tag, tags))})
            sentence = []


def _positions(
    source: DataFile, sentences: Sequence[list[list[str]]], layout: FileLayout, width: int
) -> tuple[int, int]:
    rows = [cells for own in sentences for cells in own if len(cells) >= width]
    chosen = (layout.text_column, layout.label_column)
    word, tag = (
        int(one) if one and one.isdecimal() and int(one) < width else None for one in chosen
    )
    if tag is None and layout.label_names:
        tag = width - 1
    if tag is None:
        if len(found := _tag_columns(rows)) != 1:
            raise source.error(
                f"of {rows[0] if rows else 'its line'}, several columns could hold the tags, or "
                "none does. Set `label_column` to its position, from 0."
            )
        tag = found[0]
    counts = width > 2 and all(own[0][0] in ("0", "1") for own in sentences)
    free = (at for at in range(counts, width) if at != tag)
    return next(free) if word is None else word, tag


def _tag_columns(rows: Sequence[list[str]]) -> list[int]:
    columns = [set(map(_tag, column)) for column in _columns(rows)]
    marked = [at for at, own in enumerate(columns) if tagging.are_marked(own)]
    marked = [at for at in marked if CHUNK_TAG not in columns[at]] or marked
    return marked or [at for at, own in enumerate(columns) if tagging.OUTSIDE in own][-1:]


def _columns(rows: Sequence[list[str]]) -> list[tuple[str, ...]]:
    return list(zip(*rows, strict=False))


def _tag(cell: str) -> str:
    return found[1] if (found := AMONG_FEATURES.search(cell)) else cell


def _first_sentences(source: DataFile) -> list[list[list[str]]]:
    found: list[list[list[str]]] = [[]]
    for line in islice(source.lines(), LINES_SEARCHED):
        if len(line) > 2000:  # no token is so long
            return []
        if NO_TOKEN.match(line):
            continue
        if cells := _cells(line):
            found[-1].append(cells)
        else:
            found.append([])
    return [one for one in found if one]


def _cells(line: str, width: int = 0) -> list[str]:
    """Between spaces, the last takes the rest of the line, since a label may have spaces."""
    if "\t" in (line := line.strip()):
        return [cell.strip() for cell in line.split("\t")]
    return line.split(None, width - 1)
