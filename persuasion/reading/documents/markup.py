"""This module finds the paragraphs of Markdown and Word files, which both become HTML first."""

import re
import zipfile
from collections.abc import Collection
from typing import Any

from persuasion.base.errors import import_extra
from persuasion.reading.data_file import DOCUMENT_BYTES, NESTING, PACKED_DOCUMENT_BYTES, DataFile
from persuasion.reading.documents.passages import (
    EXTRA,
    Paragraph,
    Unreadable,
    check_marks,
    with_drop_caps,
)

BLOCKS = {
    *("p", "div", "li", "dd", "dt", "td", "th", "caption", "figcaption", "blockquote", "pre"),
    *("address", "summary", "details", "section", "article", *(f"h{n}" for n in range(1, 7))),
}
NOT_TEXT = (
    "//script | //style | //svg | //pre/code | //comment() | //*[@hidden][not(.//p)]"
    " | //a[starts-with(@href, '#footnote') or starts-with(@href, '#endnote')]"
)
SWALLOWS = re.compile(r"<(title|select|textarea|script|style|template|button|nav|aside|iframe)>")
DEEPEST = 2 * NESTING + 3  # a list and its item are two levels to the parser
NEVER_READ = re.compile(r"word/(media|embeddings|fonts|charts)/")
FRONT_MATTER = re.compile(r"\A---\n[\w-]+:.*\n(?:(?:[\w-]+:.*|[ \t#].*|- .*)?\n)*?---\n")


def of_markdown(source: DataFile) -> list[Paragraph]:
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
    return _paragraphs(parser.renderer.render(tokens, parser.options, about))


def of_word(source: DataFile) -> list[Paragraph]:
    """Return the paragraphs with the tracked changes accepted. Footnotes come last."""
    mammoth = import_extra("mammoth", EXTRA)
    try:
        with source.path.open("rb") as stream:
            archive = zipfile.ZipFile(stream)
            parts = [part for part in archive.filelist if not NEVER_READ.match(part.filename)]
            if sum(part.file_size for part in parts) > (most_bytes := most_unpacked(source)):
                raise Unreadable(f"unpacks to over {most_bytes:,} bytes. Split it")
            check_marks(sum(count_tags(archive.read(part)) for part in parts), "tags")
            page = mammoth.convert_to_html(
                stream, convert_image=lambda _: [], include_embedded_style_map=False
            )
    except Unreadable:
        raise
    except Exception:  # each of its parsers has errors of its own
        raise Unreadable("is damaged, or has a password. Save it again as .docx") from None
    return with_drop_caps(_paragraphs(page.value))


def most_unpacked(source: DataFile) -> int:
    return min(source.most_unpacked(PACKED_DOCUMENT_BYTES), DOCUMENT_BYTES)


def count_tags(page: bytes) -> int:
    return page.count(b"<") - page.count(b"</")


def parsed(page: str) -> Any:
    """Return the page's tree, without what no reader sees."""
    html = import_extra("lxml.html", EXTRA)
    check_marks(count_tags(content := page.encode(errors="replace")), "tags")
    parser = html.HTMLParser(encoding="utf-8", huge_tree=True)
    root = html.document_fromstring(content + b"<p>", parser)  # it refuses an empty page
    for element in root.xpath(NOT_TEXT):
        if element.getparent() is not None and element.get("type") != "application/ld+json":
            element.drop_tree()
    return root


def block_texts(root: Any, blocks: Collection[str] = BLOCKS, line_break: str = "br") -> list[str]:
    """Return the text between the edges of blocks. Two line breaks part paragraphs too."""
    pieces = []
    for event, element in import_extra("lxml.etree", EXTRA).iterwalk(root, ("start", "end")):
        is_break = event == "start" and element.tag == line_break
        pieces.append("\n\n" if element.tag in blocks else "\n" * is_break)
        text = (element.text if event == "start" else element.tail) or ""
        is_verbatim = (event, element.tag) == ("start", "pre")
        pieces.append(text if is_verbatim else re.sub(r"\s+", " ", text))
    whole = re.sub(r" *\n *", "\n", re.sub(" +", " ", "".join(pieces).replace("\xad", "")))
    return [text.strip("\n") for text in whole.split("\n\n") if text.strip()]


def _paragraphs(page: str) -> list[Paragraph]:
    return list(map(Paragraph, block_texts(parsed(page))))
