"""This module takes the article from a saved web page, with trafilatura. Nothing is fetched."""

import logging
import warnings

from persuasion.base.errors import import_extra
from persuasion.reading.data_file import DataFile
from persuasion.reading.documents import markup
from persuasion.reading.documents.passages import EXTRA, Paragraph, Unreadable

BLOCKS = {"head", "p", "item", "quote", "cell", "div", "list"}  # in trafilatura's own tags
TELEGRAM_CHAT = "//div[@class='history']/div[starts-with(@class, 'message ')]"


def paragraphs(source: DataFile) -> list[Paragraph]:
    """Return the article's headline and paragraphs, each with its title and date."""
    root = markup.parsed(_decoded(source))
    if root.xpath(TELEGRAM_CHAT):
        raise Unreadable("is a chat from Telegram. Export it again, as JSON")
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
    in_the_tab = (article.title or "")[:20] in (root.findtext(".//title") or "")
    if len(article.body) and article.body[0].tag == "head" and not in_the_tab:
        article.title = texts[0]  # the page's h1 may be a teaser's
    elif article.title and article.title[:20] not in "".join(texts[:3]):
        texts.insert(0, article.title)
    return [Paragraph(text, facts={"title": article.title, "date": article.date}) for text in texts]


def _decoded(source: DataFile) -> str:
    """Decode the page as a browser does. One that was saved again as UTF-8 may declare another."""
    known = source.chosen_encoding or ("utf-8" if source.is_utf8 else None)
    _, page = import_extra("w3lib.encoding", EXTRA).html_to_unicode(
        known and f"charset={known}",
        source.path.read_bytes(),
        auto_detect_fun=lambda _: source.encoding,
    )
    return str(page)
