"""CoNLL: a line for each token with its tag last, and an empty line after each sentence."""

from collections.abc import Iterator
from itertools import chain, islice

from persuasion.config.settings import FileLayout
from persuasion.reading import tags as tagging
from persuasion.reading.names import header_score
from persuasion.reading.source import Row, Source

SUFFIXES = (".conll", ".conllu", ".bio", ".iob", ".iob2")
LINES_SEARCHED = 300


def looks_like_conll(source: Source) -> bool:
    lines = [line for line in islice(source.lines(), LINES_SEARCHED) if not _is_remark(line)]
    rows = [cells for cells in map(_cells, lines) if cells]
    if not rows or (header_score(rows[0], FileLayout()) and not _is_tag(rows[0][-1])):
        return False
    if source.suffix in SUFFIXES:
        return True
    even = len({len(cells) for cells in rows}) == 1 and len(rows[0]) > 1
    last = {cells[-1] for cells in rows}
    is_tagged = tagging.OUTSIDE in last or (tagging.are_prefixed(last) and max(map(len, last)) > 2)
    parted = len(rows) < len(lines) or tagging.are_prefixed(last)
    return even and is_tagged and parted and not any(" " in cells[0] for cells in rows)


def read_conll(source: Source, layout: FileLayout) -> Iterator[Row]:
    """`text_column` and `label_column` are positions: by default the first and the last."""
    source.formats.append("CoNLL")
    word, tag = (_position(one, usual) for one, usual in zip(_chosen(layout), (0, -1), strict=True))
    sentence: list[list[str]] = []
    first = width = 0
    for number, line in enumerate(chain(source.lines(), [""]), 1):
        if _is_remark(line):
            continue
        if cells := _cells(line):
            if len(cells) != (width := width or max(2, len(cells), word + 1, tag + 1)):
                fault = f"{len(cells)} cells where {width} are expected. Give a token and its tag."
                raise source.error(fault, f"line {number}")
            first = first if sentence else number
            sentence.append(cells)
        elif sentence:
            counts = (
                width > 2 and [one[0] for one in sentence[:3]] == ["1", "2", "3"][: len(sentence)]
            )
            at = 1 if counts and layout.text_column is None else word
            record = {
                "tokens": [one[at] for one in sentence],
                "tags": [one[tag] for one in sentence],
            }
            yield Row(f"line {first}", record)
            sentence = []


def _chosen(layout: FileLayout) -> tuple[str | None, str | None]:
    return layout.text_column, layout.label_column


def _position(chosen: str | None, usual: int) -> int:
    return int(chosen) if chosen and chosen.isdecimal() else usual


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip().split("\t")] if "\t" in line else line.split()


def _is_tag(cell: str) -> bool:
    return cell == tagging.OUTSIDE or bool(tagging.PREFIXED.fullmatch(cell))


def _is_remark(line: str) -> bool:
    """`#` may be a token too."""
    cells = _cells(line)
    return line.startswith("-DOCSTART-") or (line.startswith("# ") and not _is_tag(cells[-1]))
