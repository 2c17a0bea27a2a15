"""This module writes tables and figures as LaTeX, to paste into a paper."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from persuasion.base.escaping import latex_text
from persuasion.reports.document import (
    NOT_COMPARABLE,
    Block,
    Command,
    Document,
    Figure,
    Panels,
    Prose,
    Table,
)

PACKAGES = "% Needs \\usepackage{booktabs,graphicx}"
OTHER_SCRIPTS = "% For its other alphabets, use lualatex, with fontspec and a font that has them."
BEYOND_LATIN = re.compile("[^\\0-\u017f\u2010-\u2026]")
WIDEST_COLUMN = 60  # characters of a table that still fit one column of two
ROWS_ON_A_PAGE = 44
FLOATS_HELD = 12  # LaTeX holds only so many back
LONGEST_CELL = 90  # past this, a column wraps
# A mark takes no width, so that the digits of a column stay aligned.
MARKS = {"*": r"\rlap{$^*$}", "†": r"\rlap{$^\dagger$}"}


def of_document(document: Document) -> str:
    """Return all of a report but its quotations, which have signs that LaTeX lacks."""
    parts = [f"\\noindent\\textbf{{{latex_text(warning)}}}\\par" for warning in document.warnings]
    parts += map(latex_text, document.summary)
    for number, part in enumerate(chain(*map(_parts_of, document.blocks)), 1):
        parts += [part, *[r"\clearpage"] * (number % FLOATS_HELD == 0)]
    text = "\n\n".join(parts)
    return f"{_needs(text)}\n\n{text}\n"


def _parts_of(block: Block) -> list[str]:
    match block:
        case Table():
            return [_table(block)]
        case Figure():
            return [_figure([block], block.title, [])]
        case Panels():
            pairs = (block.figures[start : start + 2] for start in range(0, len(block.figures), 2))
            return [
                _figure(
                    pair,
                    f"{block.title}: {' and '.join(panel.title for panel in pair)}",
                    block.notes,
                    "0.48",
                )
                for pair in pairs
            ]
        case Prose():
            paragraphs = "\n\n".join(map(latex_text, block.paragraphs))
            return [f"\\paragraph{{{latex_text(block.title)}.}}\n{paragraphs}"]
        case Command():
            return ["\n".join(map(_comment, [f"{block.title}:", *block.line.splitlines()]))]
    return []


def _needs(text: str) -> str:
    return PACKAGES + f"\n{OTHER_SCRIPTS}" * bool(BEYOND_LATIN.search(text))


def of_table(block: Table, document: Document) -> str:
    """Return one table as a file of its own.

    One with published scores says in its caption if ours cannot be compared with them.
    """
    unlike = any(warning.startswith(NOT_COMPARABLE) for warning in document.warnings)
    if unlike and re.fullmatch(r"table\d", block.name):
        block = replace(block, title=f"{block.title}. {NOT_COMPARABLE}")
    table = _table(block)
    return "\n".join([_needs(table), *map(_comment, document.warnings), table, ""])


def _table(block: Table) -> str:
    """Return a table as one float for each page. Notes become comments, to keep captions short."""
    block = block.for_a_paper
    rows, columns = range(len(block.rows)), range(len(block.header))
    pages = [block.cut(rows[top : top + ROWS_ON_A_PAGE], columns) for top in rows[::ROWS_ON_A_PAGE]]
    for number, page in enumerate(pages[1:], 2):
        page.name, page.title = f"{block.name}-part{number}", f"{block.title}, continued"
    return "\n".join([*map(_comment, [*block.advice, *block.notes]), *map(_float, pages)])


def _float(block: Table) -> str:
    widths = [max(map(len, column)) for column in zip(block.header, *block.rows, strict=True)]
    columns = [
        "r" if numeric else "p{11cm}" if width > LONGEST_CELL else "l"
        for numeric, width in zip(block.numeric, widths, strict=True)
    ]
    rows = [
        [
            _cell(text, numeric, number == block.best and name in block.scores)
            for text, numeric, name in zip(row, block.numeric, block.header, strict=True)
        ]
        for number, row in enumerate(block.rows)
    ]
    header, *body = (" & ".join(row) + r" \\" for row in (map(latex_text, block.header), *rows))
    kind = "table*" if sum(widths) + 2 * len(widths) > WIDEST_COLUMN else "table"
    caption = f"{block.title}." + (f" Bold: {block.best_means}." if block.best is not None else "")
    caption = " ".join([caption, *block.legend])
    return "\n".join(
        [
            rf"\begin{{{kind}}}[tbp]\centering\small",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join(columns)}}}",
            r"\toprule",
            header,
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\caption{{{latex_text(caption)}}}\label{{tab:{block.name}}}",
            rf"\end{{{kind}}}",
        ]
    )


def _figure(panels: Sequence[Figure], title: str, notes: Sequence[str], width: str = "") -> str:
    size = rf"width={width}\linewidth,height=0.85\textheight,keepaspectratio"
    legends = dict.fromkeys(sentence for panel in panels for sentence in panel.legend)
    caption = latex_text(" ".join([f"{title}.", *notes, *legends]))
    return "\n".join(
        [
            r"\begin{figure*}[tbp]\centering",
            *(rf"\includegraphics[{size}]{{{panel.name}.pdf}}" for panel in panels),
            rf"\caption{{{caption}}}\label{{fig:{panels[0].name}}}",
            r"\end{figure*}",
        ]
    )


def _cell(text: str, numeric: bool, best: bool) -> str:
    if not numeric:
        return latex_text(text).replace("*", "{*}")  # after \\, a star would be swallowed
    if " to " in text:
        return latex_text(f"[{text.replace(' to ', ', ').replace('-', '−')}]")
    digits = text.rstrip("".join(MARKS))
    number = latex_text(re.sub(r"^-(?=\d)", "−", digits))
    number = rf"\textbf{{{number}}}" if best and text else number
    return number + MARKS.get(text.removeprefix(digits), "")


def _comment(text: str) -> str:
    return f"% {' '.join(text.split())}"
