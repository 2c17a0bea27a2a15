"""This module renders a report as Markdown, CSV, LaTeX and one self-contained HTML page."""

import base64
from pathlib import Path

import jinja2

from persuasion.base.escaping import markdown_table, markdown_text
from persuasion.base.files import RESOURCES, atomic, write_text
from persuasion.data.record_writers import write_records
from persuasion.reports import latex
from persuasion.reports.document import Block, Command, Document, Figure, Panels, Prose, Quotes

NOTES = ("legend", "advice", "notes")  # what stands under a block


def write_all(document: Document, folder: Path) -> None:
    """Write a report into a folder in every format."""
    write_text(folder / "report.md", markdown(document))
    write_text(folder / "report.tex", latex.of_document(document))
    write_text(folder / "report.html", html(document))
    for figure in document.figures:
        for form, content in figure.images.items():
            with atomic(folder / f"{figure.name}.{form}") as scratch:
                scratch.write_bytes(content)
    for table in document.tables:
        rows = table.records or [dict(zip(table.header, row, strict=True)) for row in table.rows]
        warning = {"warning": " ".join(document.warnings)} if document.warnings else {}
        write_records((row | warning for row in rows), folder / f"{table.name}.csv", "csv")
        write_text(folder / f"{table.name}.tex", latex.of_table(table, document))


def markdown(document: Document) -> str:
    parts = [f"# {markdown_text(document.title)}\n"]
    parts += [f"> **{markdown_text(warning)}**\n" for warning in document.warnings]
    parts += [f"{markdown_text(paragraph)}\n" for paragraph in document.summary]
    for block in document.blocks:
        parts.append(f"## {markdown_text(block.title)}\n")
        parts += _in_markdown(block)
        notes = (note for kind in NOTES for note in getattr(block, kind, ()))
        parts += [f"{markdown_text(note)}\n" for note in notes]
    return "\n".join(parts)


def _in_markdown(block: Block) -> list[str]:
    match block:
        case Figure():
            return [f"![{markdown_text(block.title)}]({block.name}.png)\n"]
        case Panels():
            return [
                line
                for figure in block.figures
                for line in (
                    *_in_markdown(figure),
                    *(f"{markdown_text(key)}\n" for key in figure.legend),
                )
            ]
        case Command():
            return ["".join(f"    {line}\n" for line in block.line.splitlines())]
        case Prose():
            return [f"{markdown_text(paragraph)}\n" for paragraph in block.paragraphs]
        case Quotes():
            texts = (
                f"{heading}, {quote.about}: "
                + "".join(f"⟦{piece}⟧" if is_marked else piece for piece, is_marked in quote.pieces)
                for heading, quotes in block.quotes.items()
                for quote in quotes
            )
            return [f"> {markdown_text(text)}\n" for text in texts]
    return [markdown_table(block.header, block.rows)]


def html(document: Document) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    template = (RESOURCES / "report.html.j2").read_text(encoding="utf-8")
    return environment.from_string(template).render(document=document)
