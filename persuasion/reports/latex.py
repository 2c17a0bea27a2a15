"""This module writes tables and figures as LaTeX, to paste into a paper."""

import re
from dataclasses import replace

from persuasion.base.escaping import latex_text
from persuasion.reports.document import NOT_COMPARABLE, Document, Figure, Table

PACKAGES = "% Needs \\usepackage{booktabs,graphicx}"
WIDEST_COLUMN = 60  # characters of a table that still fit one column of two
ROWS_ON_A_PAGE = 44
LONGEST_CELL = 90  # past this, a column wraps
# A mark takes no width, so that the digits of a column stay aligned.
MARKS = {"*": r"\rlap{$^*$}", "†": r"\rlap{$^\dagger$}"}


def of_document(document: Document) -> str:
    """Return all of a report's warnings, tables and figures."""
    parts = [PACKAGES]
    parts += [f"\\noindent\\textbf{{{latex_text(warning)}}}\\par" for warning in document.warnings]
    for block in document.blocks:
        if isinstance(block, Table | Figure):
            parts += [_table(block) if isinstance(block, Table) else _figure(block)]
            if len(parts) % 12 == 0:  # LaTeX holds only so many floats back
                parts.append(r"\clearpage")
    return "\n\n".join(parts) + "\n"


def of_table(block: Table, document: Document) -> str:
    """Return one table as a file of its own.

    One with published scores says in its caption if ours cannot be compared with them.
    """
    unlike = any(warning.startswith(NOT_COMPARABLE) for warning in document.warnings)
    if unlike and re.fullmatch(r"table\d", block.name):
        block = replace(block, title=f"{block.title}. {NOT_COMPARABLE}")
    return "\n".join([PACKAGES, *map(_comment, document.warnings), _table(block), ""])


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


def _figure(block: Figure) -> str:
    size = r"width=\linewidth,height=0.85\textheight,keepaspectratio"
    return "\n".join(
        [
            r"\begin{figure*}[tbp]\centering",
            rf"\includegraphics[{size}]{{{block.name}.pdf}}",
            rf"\caption{{{latex_text(block.title)}.}}\label{{fig:{block.name}}}",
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
