"""This module knows some layouts of text that we do not read, so that none is taken for prose."""

import re
from collections.abc import Sequence
from typing import NamedTuple

AS_A_TABLE = "Make a table of it, with a row for each {} and a column named text"
# In any locale, a message opens with five numbers or more, of which two are a time, and a name.
MESSAGE = (
    r"(?=\W{0,3}\d(\d*\D{1,8}\d){4})(?=.{0,30}\d[:.]\d\d).{11,42}?(\]\s|\s[-–]\s|\d\s(?=<))"
    r"(<\S+>|[^:]{1,60}:)(\s|$)"
)


class Structure(NamedTuple):
    """A structure shows in lines that match a pattern: two at least, and a share of all."""

    name: str
    way_on: str
    pattern: str
    least_share: float = 0.0


STRUCTURES = (
    Structure(
        "a chat log",
        AS_A_TABLE.format("message"),
        MESSAGE,
        least_share=0.05,
    ),
    Structure(
        "several articles from a news archive",
        "Save each article's text as a file of its own, and give their folder",
        r"(\d+ of \d+ DOCUMENTS|End of Document|Document [A-Z\d]{4,}\d{8}\w{9})$"
        r"|ProQuest document ID: \d+",
    ),
    Structure("a mailbox", AS_A_TABLE.format("message"), r"From \S+ +\w{3} \w{3} [ \d]\d \d\d:"),
    Structure("a list of references", AS_A_TABLE.format("abstract"), r"TY  - [A-Z]+$|@\w+\{\S+,$"),
    Structure("XML", AS_A_TABLE.format("text"), r"<[/?]?[\w:-]+[^<>]*>(.*>)?$", least_share=0.8),
)


def unread_structure(lines: Sequence[str]) -> str | None:
    """Say what the lines seem to be and how to go on, in words that follow "this"."""
    filled = [line.strip() for line in lines if line.strip()]
    for name, way_on, pattern, least_share in STRUCTURES:
        matches = sum(map(bool, map(re.compile(pattern).match, filled)))
        if matches >= max(2, least_share * len(filled)):
            return f"seems to be {name}, whose layout would be labelled as words. {way_on}"
    return None
