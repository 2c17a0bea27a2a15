"""This module finds a web page's paragraphs, offline. Markdown and Word become HTML first."""

import re
import warnings
import zipfile
from itertools import groupby
from typing import Any

from persuasion.base.errors import import_extra
from persuasion.reading.data_file import DOCUMENT_BYTES, NESTING, PACKED_DOCUMENT_BYTES, DataFile
from persuasion.reading.documents.passages import Unreadable, check_marks

EXTRA = "documents"
BLOCKS = re.compile(
    r"^(p|div|li|d[td]|t[dh]|(fig)?caption|blockquote|pre|address|summary|details|section|article"
    r"|main|header|footer|form|center|body|h\d)$"
)
NOT_TEXT = """title, script, style, template, noscript, svg, nav, button, select, iframe, rt, aside,
    pre > code, [hidden], [role=navigation], [style*="display:none"], [style*="display: none"],
    a[href^="#footnote"], a[href^="#endnote"]"""
AROUND_THE_TEXT = "header, footer"
CONTENT = ["article", "main"]
SWALLOWS = re.compile(r"<(title|select|textarea|script|style|template|button|nav|aside|iframe)>")
DEEPEST = 2 * NESTING + 3  # a list and its item are two levels to the parser
NEVER_READ = re.compile(r"word/(media|embeddings|fonts|charts)/")
FRONT_MATTER = re.compile(r"\A---\n[\w-]+:.*\n(?:(?:[\w-]+:.*|[ \t#].*|- .*)?\n)*?---\n")


def of_html(source: DataFile) -> list[str]:
    return _paragraphs(source.path.read_bytes(), source.chosen_encoding)


def of_markdown(source: DataFile) -> list[str]:
    parser = import_extra("markdown_it", EXTRA).MarkdownIt(options_update={"maxNesting": DEEPEST})
    with source.open() as stream:
        text = FRONT_MATTER.sub("", stream.read())
    check_marks(sum(map(text.count, "\n*_`[|<>")), "lines and signs of Markdown")
    parser.enable(["table", "strikethrough"]).disable("code")  # prose is often indented too
    tokens = parser.parse(text, about := dict[str, Any]())
    for token in (token for block in tokens for token in block.children or ()):
        if token.type == "html_inline" and SWALLOWS.match(token.content):
            token.type = "text"
    if any(token.level >= DEEPEST - 1 for token in tokens):  # the parser drops what is deeper
        raise Unreadable(f"has lists or quotations over {NESTING} levels deep. Flatten them")
    return _paragraphs(parser.renderer.render(tokens, parser.options, about), is_a_site=False)


def of_word(source: DataFile) -> list[str]:
    """Return the paragraphs with the tracked changes accepted. Footnotes come last."""
    mammoth = import_extra("mammoth", EXTRA)
    try:
        with source.path.open("rb") as stream:
            archive = zipfile.ZipFile(stream)
            parts = [part for part in archive.filelist if not NEVER_READ.match(part.filename)]
            if sum(part.file_size for part in parts) > (most_bytes := most_unpacked(source)):
                raise Unreadable(f"unpacks to over {most_bytes:,} bytes. Split it")
            check_marks(sum(_tags(archive.read(part)) for part in parts), "tags")
            page = mammoth.convert_to_html(
                stream, convert_image=lambda _: [], include_embedded_style_map=False
            )
    except Unreadable:
        raise
    except Exception:  # each of its parsers has errors of its own
        raise Unreadable("is damaged, or has a password. Save it again as .docx") from None
    return _paragraphs(page.value, is_a_site=False)


def most_unpacked(source: DataFile) -> int:
    return min(source.most_unpacked(PACKED_DOCUMENT_BYTES), DOCUMENT_BYTES)


def _tags(page: str | bytes) -> int:
    if isinstance(page, bytes):
        return page.count(b"<") - page.count(b"</")
    return page.count("<") - page.count("</")


def _paragraphs(
    page: str | bytes, encoding: str | None = None, is_a_site: bool = True
) -> list[str]:
    """Return the paragraphs: of a site only its one article with a headline, or its main part."""
    soup = import_extra("bs4", EXTRA)
    import_extra("lxml", EXTRA)
    check_marks(_tags(page), "tags")
    with warnings.catch_warnings(action="ignore"):
        root = soup.BeautifulSoup(page, "lxml", from_encoding=encoding)
    around = [tag for tag in root.select(AROUND_THE_TEXT) if not tag.find_parent(CONTENT)]
    for element in (*root.select(NOT_TEXT), *around):
        element.extract()
    headlined = [tag for tag in root.select("article:has(h1)") if not tag.find_parent("article")]
    main = (
        headlined[0]
        if len(headlined) == 1 and headlined[0].p
        else root.select_one("main, [role=main]")
    )
    nodes = (main if is_a_site and main and main.get_text(strip=True) else root).descendants
    pieces = (node for node in nodes if type(node) is soup.NavigableString or node.name == "br")
    blocks = groupby(pieces, lambda piece: id(piece.find_parent(BLOCKS)))
    texts = ("".join(map(_visible_text, block)) for _, block in blocks)
    tidy = (re.sub(r" *\n *", "\n", re.sub(" +", " ", text)) for text in texts)
    return [paragraph for text in tidy for paragraph in text.split("\n\n")]


def _visible_text(piece: Any) -> str:
    if piece.name == "br":
        return "\n"
    return (
        str(piece) if piece.parent.name == "pre" else re.sub(r"\s+", " ", piece).replace("\xad", "")
    )
