"""Escaping keeps users' text from being read as Markdown, LaTeX or a spreadsheet's formula."""

import re
from collections.abc import Sequence

FORMULA_START = re.compile(r"'*[=+\-@\t\r]")
NUMBER = re.compile(r"[-+][.,]?\d[\d.,]*([eE][-+]?\d+)?%?", re.ASCII)
LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "±": r"$\pm$",
    "−": "$-$",
    "†": r"$\dagger$",
    "\n": " ",
}


def markdown_text(text: str) -> str:
    """Escape a text for Markdown, on one line."""
    # An underscore inside a word starts no emphasis, and labels are full of them.
    special = r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(map(markdown_text, row))} |\n" for row in (header, *rows))
    return head + "|" + "---|" * len(header) + "\n" + "".join(body)


def latex_text(text: str) -> str:
    return text.translate(str.maketrans(LATEX))


def csv_text(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{text}" if FORMULA_START.match(text) and not NUMBER.fullmatch(text) else text


def from_csv_text(cell: str) -> str:
    """Remove the apostrophe that `csv_text` put before a cell."""
    return cell[1:] if cell.startswith("'") and FORMULA_START.match(cell) else cell
