"""A run's tags and note may be edited in MLflow too, so they are merged, and not only mirrored.

An entry records what we last showed in it. Whichever side differs from that has been edited.
"""

import html
import json
import re
from collections.abc import Mapping
from dataclasses import replace

from persuasion.base.files import digest
from persuasion.formats.annotations import Annotations

TAGS, NOTE, DESCRIPTION = "tags", "note", "mlflow.note.content"
LAST_SHOWN = "persuasion.annotations"
LONGEST_TAG = 5000  # MLflow would cut a longer value, which would then pass for an edit
# MLflow reads a description as Markdown.
MARKUP = re.compile(r"[\\`*_\[\]<>&#|~$]|^[ \t=+-]|(?<=\d)[.)](?= )", re.MULTILINE)


def merged(stored: Annotations, logged: Mapping[str, str], caveat: str | None) -> Annotations:
    """Return the folder's annotations with the edits in an entry's tags.

    If the note was edited in several places, it gets all their texts.
    """
    last = json.loads(logged.get(LAST_SHOWN) or _record(Annotations(), {DESCRIPTION: caveat or ""}))
    last_tags, logged_tags = set(last[TAGS]), set(_words(logged.get(TAGS, "")))
    tags = {*stored.tags, *(logged_tags - last_tags)} - (last_tags - logged_tags)

    edits = [stored.note] if digest(stored.note) != last["stored"] else []
    notes = _notes_in(logged, caveat).items()
    edits += [text for key, text in notes if digest(logged.get(key, "")) != last[key]]
    note = "\n\n".join(dict.fromkeys(filter(None, edits))) if edits else stored.note
    return replace(stored, tags=tuple(sorted(tags)), note=note)


def as_tags(stored: Annotations, logged: Mapping[str, str], caveat: str | None) -> dict[str, str]:
    """Return the tags by which an entry shows the annotations. An empty one is to be deleted.

    The description has the note and the data's caveat. One that a user wrote stays as it is.
    """
    description = logged.get(DESCRIPTION, "")
    if _notes_in(logged, caveat)[DESCRIPTION] != stored.note or (caveat or "") not in description:
        as_text = MARKUP.sub(lambda match: f"&#{ord(match[0])};", stored.note)
        description = "\n\n".join(filter(None, [as_text, caveat]))
    tags = {TAGS: ", ".join(stored.tags), NOTE: stored.note, DESCRIPTION: description}
    tags = {key: value[:LONGEST_TAG] for key, value in tags.items()}
    return tags | {LAST_SHOWN: _record(stored, tags) if stored.tags or stored.note else ""}


def _notes_in(logged: Mapping[str, str], caveat: str | None) -> dict[str, str]:
    description = logged.get(DESCRIPTION, "").replace(caveat or "", "")
    return {NOTE: logged.get(NOTE, ""), DESCRIPTION: html.unescape(description.strip())}


def _record(stored: Annotations, tags: Mapping[str, str]) -> str:
    hashes = {key: digest(tags.get(key, "")) for key in (NOTE, DESCRIPTION)}
    record = {TAGS: _words(tags.get(TAGS, "")), "stored": digest(stored.note), **hashes}
    return json.dumps(record, ensure_ascii=False)


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()
