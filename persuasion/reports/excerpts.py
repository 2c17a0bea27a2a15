"""The part of a main table that goes into a paper, and onto the terminal."""

import re
from dataclasses import replace

from persuasion.base.console import one_line, plain_table
from persuasion.base.errors import UserError
from persuasion.reports.document import BOOKKEEPING, Table

ROWS_PRINTED = 20


def choose(table: Table, rows: str | None, top: int | None, columns: str | None) -> None:
    """`rows` is as 1,4-6. The best `top` come in their order on validation."""
    if not (rows or top or columns):
        return
    chosen = _rows(table, rows) if rows else list(range(len(table.rows)))
    if top and not table.ranking:
        raise UserError(
            f"--top: the rows of {table.name} differ in their validation examples. Use --rows."
        )
    if top:
        chosen = [row for row in table.ranking or () if row in chosen][:top]
    usual = [n for n, name in enumerate(table.header) if name not in BOOKKEEPING]
    # A table leaves these out where they would be empty.
    wishes = [
        name
        for name in (columns or "").split(",")
        if name in table.header or name not in ("", "sd", "runs", "model")
    ]
    more = zip(table.rows, *table.spare.values(), strict=True)
    whole = replace(
        table, header=[*table.header, *table.spare], rows=[[*row, *own] for row, *own in more]
    )
    named = [_column(whole, name) for name in wishes] or usual
    table.excerpt = _named(whole, named).cut(chosen, _telling(whole, chosen, named))


def _named(table: Table, columns: list[int]) -> Table:
    """A baseline has no model, so without a column of systems it stands under the models."""
    if not {"system", "model"} <= set(table.header):
        return table
    system, model = map(table.header.index, ("system", "model"))
    for row in table.rows if system not in columns else ():
        row[model] = row[model] or row[system]
    return table


def _telling(table: Table, rows: list[int], columns: list[int]) -> list[int]:
    """With those settings added, after the ones that are there, that tell the rows apart."""
    settings = [at for at, name in enumerate(table.header) if name in table.settings]
    own = [at for at in columns if at in settings]

    def kinds(chosen: list[int]) -> int:
        return len({tuple(table.rows[row][at] for at in chosen) for row in rows})

    added: list[int] = []
    while kinds(own + added) < kinds(settings):
        added.append(max(settings, key=lambda at: kinds([*own, *added, at])))
    place = columns.index(own[-1]) + 1 if own else 0
    return [*columns[:place], *sorted(added), *columns[place:]]


def printed(table: Table) -> str:
    shown, more = table.excerpt or table, ""
    if not table.excerpt and len(table.rows) > ROWS_PRINTED and table.ranking:
        shown = table.cut(table.ranking[:ROWS_PRINTED], range(len(table.header)))
        more = f", the best {len(shown.rows)} of {len(table.rows)} on validation"
    rows = [[one_line(cell, 40, end=True) for cell in row] for row in shown.rows]
    return f"{one_line(table.title, 200)}{more}:\n{plain_table(shown.header, rows)}\n"


def _rows(table: Table, wish: str) -> list[int]:
    found: list[int] = []
    for part in wish.split(","):
        ends = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", part)
        first, last = (int(ends[1]), int(ends[2] or ends[1])) if ends else (0, 0)
        if not 1 <= first <= last <= len(table.rows):
            raise UserError(
                f"--rows {part}: {table.name} has the rows 1 to {len(table.rows)}. Write as 1,4-6."
            )
        found += range(first - 1, last)
    return list(dict.fromkeys(found))


def _column(table: Table, wish: str) -> int:
    def plain(name: str) -> str:
        return re.sub(r"[\s_-]|95%", "", name.lower())

    names = list(map(plain, table.header))
    if plain(wish) not in names:
        raise UserError(f"--columns: {table.name} has no {wish!r}, but {', '.join(table.header)}.")
    return names.index(plain(wish))
