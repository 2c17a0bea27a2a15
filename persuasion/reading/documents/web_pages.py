"""This module takes the article from a saved web page, with trafilatura. Nothing is fetched."""

import logging
import warnings
from itertools import pairwise
from typing import Any

from persuasion.base.errors import import_extra
from persuasion.reading.data_file import DataFile
from persuasion.reading.documents import markup
from persuasion.reading.documents.passages import EXTRA, SENTENCE_END, Paragraph, Unreadable

BLOCKS = {"head", "p", "item", "quote", "cell", "div", "list"}  # in trafilatura's own tags
TELEGRAM_CHAT = "//div[@class='history']/div[starts-with(@class, 'message ')]"


def paragraphs(source: DataFile) -> list[Paragraph]:
    """Return the article's headline and paragraphs, each with its title and date."""
    root = markup.parsed(_decoded(source))
    if root.xpath(TELEGRAM_CHAT):
        raise Unreadable("is a chat from Telegram. Export it again, as JSON")
    _unname_sections(root)
    with warnings.catch_warnings(action="ignore"):  # of its downloader, which is never used
        trafilatura = import_extra("trafilatura", EXTRA)
    logging.getLogger("trafilatura").setLevel(logging.CRITICAL)
    article = trafilatura.bare_extraction(
        root,
        favor_precision=True,
        include_comments=False,
        with_metadata=True,
        date_extraction_params={"extensive_search": False, "original_date": True},
    )
    texts = markup.block_texts(article.body, BLOCKS, "lb") if article else []
    if not texts:
        return []
    opens_with_a_heading = len(article.body) and article.body[0].tag == "head"
    above = _above(texts, markup.block_texts(root))
    is_above = any((article.title or "")[:20] in text for text in above + texts[:1])
    title = texts[0] if opens_with_a_heading and not is_above else article.title  # not a teaser's
    if title and not any(text.strip() in title or text[:20] == title[:20] for text in texts[:3]):
        texts = [title, *_standfirst(title, above), *texts]
    return [Paragraph(text, facts={"title": title, "date": article.date}) for text in texts]


def _unname_sections(root: Any) -> None:
    """Remove the ids of sections of prose. trafilatura would take `social-care` for buttons."""
    for section in root.xpath("//section[@id][h2 or h3][p][not(contains(@id, 'comment'))]"):
        in_links = sum(len(link.text_content()) for link in section.iter("a"))
        if in_links < len(section.text_content()) / 10:
            del section.attrib["id"]


def _above(article: list[str], page: list[str]) -> list[str]:
    """Return the blocks of the page that stand before the article's first."""
    places = (place for place, text in enumerate(page) if text.strip() == article[0].strip())
    return page[: next(places, 0)]


def _standfirst(title: str, above: list[str]) -> list[str]:
    """Return the sentences right under the headline, which often lie outside an article's body."""
    under = [below for text, below in pairwise(above) if text.strip() and text.strip() in title]
    return [text for text in under[-1:] if len(text) > 50 and SENTENCE_END.search(text.strip())]


def _decoded(source: DataFile) -> str:
    """Decode the page as a browser does. One that was saved again as UTF-8 may declare another."""
    known = source.chosen_encoding or ("utf-8" if source.is_utf8 else None)
    _, page = import_extra("w3lib.encoding", EXTRA).html_to_unicode(
        known and f"charset={known}",
        source.path.read_bytes(),
        auto_detect_fun=lambda _: source.encoding,
    )
    return str(page)
