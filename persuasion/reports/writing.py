"""A report as Markdown, CSV, LaTeX and one self-contained HTML page."""

import base64
from pathlib import Path

import jinja2

from persuasion.base.files import RESOURCES, atomic, write_text
from persuasion.base.markup import markdown_table, markdown_text
from persuasion.data.writing import write_records
from persuasion.reports import latex
from persuasion.reports.document import Command, Document, Figure, Table


def write_all(document: Document, folder: Path) -> None:
    write_text(folder / "report.md", markdown(document))
    write_text(folder / "report.tex", latex.whole(document))
    write_text(folder / "report.html", html(document))
    for block in document.blocks:
        if isinstance(block, Figure):
            for form, content in block.images.items():
                with atomic(folder / f"{block.name}.{form}") as scratch:
                    scratch.write_bytes(content)
        elif isinstance(block, Table):
            rows = block.records or [dict(zip(block.header, r, strict=True)) for r in block.rows]
            warning = {"warning": " ".join(document.warnings)} if document.warnings else {}
            write_records((row | warning for row in rows), folder / f"{block.name}.csv", "csv")
            write_text(folder / f"{block.name}.tex", latex.alone(block, document))


def markdown(document: Document) -> str:
    parts = [f"# {markdown_text(document.title)}\n"]
    parts += [f"> **{markdown_text(warning)}**\n" for warning in document.warnings]
    for block in document.blocks:
        parts.append(f"## {markdown_text(block.title)}\n")
        if isinstance(block, Figure):
            parts.append(f"![{markdown_text(block.title)}]({block.name}.png)\n")
        elif isinstance(block, Command):
            parts.append("".join(f"    {line}\n" for line in block.line.splitlines()))
        else:
            parts.append(markdown_table(block.header, block.rows))
            parts += [f"{markdown_text(note)}\n" for note in block.notes]
    return "\n".join(parts)


def html(document: Document) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    template = (RESOURCES / "report.html.j2").read_text(encoding="utf-8")
    return environment.from_string(template).render(document=document)
