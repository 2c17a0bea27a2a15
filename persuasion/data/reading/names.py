"""When two names mean the same, and what columns are usually called."""

import re
import unicodedata
from functools import lru_cache

LOOK_ALIKES = str.maketrans(
    {"_": " ", "’": "'", "‘": "'", "–": "-", "‐": "-", "\u200b": None, "\ufeff": None}
)

# Where several of a role's names stand in one file, only its very first settles the matter.
USUAL = {
    "text": (
        *("text", "texts", "sentence", "paragraph", "content", "comment", "comment text", "tweet"),
        *("tweet text", "meme text", "caption", "message", "body", "document", "review", "post"),
    ),
    "label": (
        *("labels", "label", "techniques", "technique", "tags", "tag", "classes", "class"),
        *("categories", "category", "targets", "target", "gold", "cats", "accept", "choices"),
    ),
    "id": (
        *("id", "uid", "uuid", "text id", "example id", "sentence id", "paragraph id", "meme id"),
        *("comment id", "tweet id", "document id", "doc id", "post id"),
    ),
}


@lru_cache(maxsize=65536)
def fold(name: str) -> str:
    """The name without letter case, stray spaces, underscores and Unicode form."""
    plain = unicodedata.normalize("NFKC", name).translate(LOOK_ALIKES).casefold()
    return re.sub(r" ?([,/]) ?", r"\1", " ".join(plain.split()))
