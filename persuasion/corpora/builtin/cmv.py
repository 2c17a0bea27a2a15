"""These threads of Change My View end in a comment that convinced, or in a hostile one."""

import json
import tarfile
from collections.abc import Iterator
from typing import Any

from persuasion.corpora.builtin.entry import BuiltIn, Rows, fetched, split_of
from persuasion.data.examples import Example, Origin

URL = (
    "UKPLab/naacl2018-before-name-calling-habernal-et-al/"
    "cf5df1973c86f2b69ad4924308f98c9dc4b532f3/data-analysis"
)
FILE = "sampled-threads-ah-delta-context3.tar.bz2"
SHA256 = "392630eac17e36f30822828b72b1fba9b83c0b9a59eec9b30283115dd82b2da1"
HOSTILE = 2  # the rule under which moderators remove a rude or hostile comment
GONE = ("[removed]", "[deleted]")
JUDGED = ("Ad Hominem",)


def read() -> Rows:
    """Yield each comment once, split by discussion. Only hostile and convincing ones are judged."""
    for name, comment in {comment["id"]: comment for comment in _comments()}.items():
        if (text := comment["body"].strip()) not in GONE:
            labels = JUDGED if comment["violated_rule"] == HOSTILE else ()
            judged = JUDGED if labels or comment["delta"] else ()
            source = Origin("", document=comment["link_id"])
            example = Example(name, text, labels, judged=judged, source=source)
            yield split_of(comment["link_id"]), example


def _comments() -> Iterator[dict[str, Any]]:
    with tarfile.open(fetched("cmv", URL, {FILE: SHA256}) / FILE) as archive:
        for thread in filter(None, map(archive.extractfile, archive)):
            yield from map(json.loads, thread)


CORPUS = BuiltIn(
    "debates on Reddit",
    "Habernal et al. (2018), ad hominem in web argumentation",
    "Apache-2.0",
    read,
    enriched=True,
)
