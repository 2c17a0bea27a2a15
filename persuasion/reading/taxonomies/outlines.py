"""This module finds a taxonomy's links in plain text: an indented outline, paths, or a table."""

import csv
import re
from collections import Counter
from collections.abc import Sequence

from persuasion.reading.data_file import DataFile
from persuasion.reading.names import BETWEEN_LEVELS, fold, path_steps
from persuasion.reading.taxonomies.nested_links import (
    ID,
    NAME,
    PARENT,
    Link,
    key_for,
    links_of_nodes,
)

LEVEL = re.compile(
    r"((sub|main|top|super)[ -]?)*(category|class|topic|group|label|level|tier|lvl|cat|l) ?\d*"
)
INDENT = re.compile(r"(?:[\s│├└─]|\|(?=[\s-])|[`+]?--+(?=\s)|[-*+•](?=\s))*")
HEADER = re.compile(rf"{LEVEL.pattern}|labels|name|id|description|definition")
FRAME = re.compile(r"```\w*|\.|\d+ director(y|ies)(, \d+ files?)?")  # of a chat's answer, or `tree`
NUMBERED = re.compile(r"^\d+ - ")  # as in Google's product taxonomy
HEADER_ROWS = 5


def links_of_table(source: DataFile) -> list[Link] | None:
    """Return a table's links, or None unless a header names a parent's column or the levels."""
    lines = [line for line in source.small_text().split("\n") if not FRAME.fullmatch(line)]
    for delimiter in "\t,;":
        for line_index, line in enumerate(lines[:HEADER_ROWS]):
            header = [name.strip(' "') for name in line.split(delimiter)]
            levels = [column for column, name in enumerate(header) if LEVEL.fullmatch(fold(name))]
            has_name = key_for(NAME, header) or key_for(ID, header)
            if has_name and key_for(PARENT, header):
                rows = _rows(source, lines[line_index + 1 :], delimiter)
                if long := next((row for row in rows if any(row[len(header) :])), None):
                    raise source.error(f"the row {long} has too many cells. Quote the name.")
                return links_of_nodes([dict(zip(header, row, strict=False)) for row in rows])
            if len(levels) > 1:
                rows = _rows(source, lines[line_index + 1 :], delimiter)
                steps = [[row[column] for column in levels if column < len(row)] for row in rows]
                return links_of_paths(_filled_down(steps))
    return None


def links_of_text(source: DataFile, separator: str | None) -> list[Link]:
    lines = source.small_text().split("\n")
    filled = {number: line.rstrip() for number, line in enumerate(lines, 1) if line.strip()}
    if source.suffix != ".md":
        filled = {number: line for number, line in filled.items() if not line.startswith("# ")}
    filled = {number: line for number, line in filled.items() if not FRAME.fullmatch(line)}
    if all(map(NUMBERED.match, filled.values())):
        filled = {number: NUMBERED.sub("", line) for number, line in filled.items()}
    if filled and _is_header(filled[top := min(filled)], source):
        source.note(f"{filled.pop(top)!r} is read as a header.")
    names = [line.strip() for line in filled.values()]
    delimiters = "\t;," if source.suffix == ".csv" else "\t"
    for delimiter in delimiters:
        if any(delimiter in name for name in names):
            return _links_of_rows(source, _rows(source, list(filled.values()), delimiter))
    if source.suffix == ".csv":
        names = [row[0] for row in _rows(source, names, ",")]
    elif outline := _links_of_outline(source, filled):
        return outline
    return links_of_names(names, separator)


def links_of_names(names: Sequence[str], separator: str | None) -> list[Link]:
    """Return the links of names or paths. A slash parts levels only if parents are listed."""
    distinct_names = set(names) - {""}
    for candidate in ("/", "::"):
        children = sum(name.rpartition(candidate)[0].strip() in distinct_names for name in names)
        if children > 1 or all(name.startswith(candidate) for name in names):
            separator = separator or candidate
    return links_of_paths([path_steps(name.strip(), separator) for name in names])


def links_of_paths(paths: Sequence[Sequence[str]]) -> list[Link]:
    """Return the links. A label goes by its last step, or by its path if that is ambiguous."""
    nodes = dict.fromkeys(tuple(path[: n + 1]) for path in paths for n in range(len(path[:500])))
    times = Counter(fold(node[-1]) for node in nodes)
    names = {n: n[-1] if times[fold(n[-1])] == 1 else BETWEEN_LEVELS.join(n) for n in nodes}
    return [(names.get(node[:-1]), names[node]) for node in nodes]


def _is_header(line: str, source: DataFile) -> bool:
    """Return whether the line heads a list of names. Stop at several columns of unclear meaning."""
    names = [fold(name.strip('"')) for name in re.split(r"[\t,;]", line)]
    if not all(HEADER.fullmatch(name) for name in names):
        return False
    if len(names) > 1:
        raise source.error(
            f"the columns {line!r} are not understood. Keep only the names, or call them "
            "`parent, child`, or `level 1, level 2`."
        )
    return source.suffix in (".csv", ".tsv")


def _links_of_outline(source: DataFile, lines: dict[int, str]) -> list[Link] | None:
    entries = {number: _indented(source, line) for number, line in lines.items()}
    depths = Counter(depth for depth, _ in entries.values())
    if depths.keys() <= {0, 1} and depths[1] < 2:  # one stray space makes no tree
        return None
    links: list[Link] = []
    above: list[tuple[int, str]] = []
    for number, (depth, name) in entries.items():
        closed_depth = None
        while above and above[-1][0] >= depth:
            closed_depth = above.pop()[0]
        if closed_depth not in (None, depth) and (closed_depth or 0) > 0:
            raise source.error("its indent matches no line above it. Align it.", f"line {number}")
        links.append((above[-1][1] if above else None, name))
        above.append((depth, name))
    return links


def _indented(source: DataFile, line: str) -> tuple[int, str]:
    line = line.expandtabs(4).removesuffix(":")
    if source.suffix == ".md" and (heading := re.match(r"(#+) (.*)", line)):
        return len(heading[1]) - 10, heading[2]
    depth = INDENT.match(line).end()  # type: ignore[union-attr]
    return depth, line[depth:]


def _links_of_rows(source: DataFile, rows: list[list[str]]) -> list[Link]:
    """Read rows without a header: each is a parent and its children, or the steps of a path."""
    if any(not row[0] for row in rows):
        return links_of_paths(_filled_down(rows))
    rows = [list(filter(None, row)) for row in rows]
    firsts = Counter(row[0] for row in rows)
    pairs = Counter(tuple(row[:2]) for row in rows if len(row) > 1)
    seconds = Counter(second for _, second in pairs)
    widest = max(map(len, rows))
    if widest > 2 and max(pairs.values()) > 1:
        return links_of_paths(rows)
    numbered = all(first.isdecimal() for first in firsts) and not "".join(seconds).isdecimal()
    upside_down = widest == 2 and len(seconds) < len({first for first, _ in pairs})
    if numbered or upside_down or (widest > 2 and len(firsts) < len(rows)):
        raise source.error(
            "its columns could mean several things. Give it a header: `child, parent`, or "
            "`id, parent, name`, or `level 1, level 2`."
        )
    source.note("each line is read as a parent and its children.")
    tops: list[Link] = [(None, row[0]) for row in rows]
    return tops + [(row[0], child) for row in rows for child in row[1:]]


def _filled_down(rows: list[list[str]]) -> list[list[str]]:
    """Return each row's path, where a parent is named once and the cells under it are empty."""
    paths: list[list[str]] = [[]]
    for row in filter(any, rows):
        depth = next(column for column, cell in enumerate(row) if cell)
        paths.append([*paths[-1][:depth], *filter(None, row)])
    return paths[1:]


def _rows(source: DataFile, lines: Sequence[str], delimiter: str) -> list[list[str]]:
    try:
        rows = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, strict=True)
        return [[cell.strip() for cell in row] for row in rows if any(map(str.strip, row))]
    except csv.Error:
        raise source.error('a quote is not closed. Inside quotes, write " as "".') from None
