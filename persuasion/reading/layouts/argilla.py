"""Argilla's records, nested or flattened. Only what an annotator submitted counts."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from persuasion.reading.columns import Columns, Record
from persuasion.reading.data_file import BadCell, Row
from persuasion.reading.layouts.record_stream import (
    LeftOut,
    RecordStream,
    one_question,
    refuse_free_text,
    structured,
)
from persuasion.reading.names import USUAL, fold, listed

RESPONSES = ".responses"
BOOKKEEPING = re.compile(
    r"status|_server_id|responses|suggestions|vectors|.*\.(responses|suggestion).*"
)
ENDINGS = ("", ".users", ".status")
UNANSWERED = "no submitted answer"


def read(table: RecordStream) -> RecordStream | None:
    """One row for each annotator, with a column for each question."""
    every, layout = table.columns, table.layout
    is_nested = {"fields", "responses", "status"} <= every.keys()
    if not (is_nested or any(key.endswith(f"{RESPONSES}.users") for key in every)):
        return None
    if is_nested and not layout.text_column:
        layout = replace(layout, text_column=_text_field(every["fields"]))
    consumed = [key for key in every if BOOKKEEPING.fullmatch(key)]
    if not table.naming:
        return table.as_format("Argilla", layout=layout, consumed=consumed)

    rows = list(table.rows)  # the first answer may come late
    try:
        answers = [(_nested if is_nested else _flat)(row.cells) for row in rows]
    except (TypeError, KeyError, AttributeError, ValueError):
        raise BadCell("these are no records as Argilla writes them. Export them again.") from None
    if not (known := list(dict.fromkeys(question for own in answers for question in own))):
        raise BadCell("no record has a submitted answer. Label some, and export them again.")
    wishes = listed(layout.label_column) if layout.label_column else [one_question(known)]
    if table.naming.infers and not layout.label_column:
        refuse_free_text(known[0], (a for own in answers for a in own.get(known[0], {}).values()))
    questions = [re.sub(r"^responses\.(.*?)(\.value)?$|\.responses$", r"\1", one) for one in wishes]
    if not set(questions) <= set(known):  # such as the suggestions
        Columns.among(every, layout, with_labels=True)
        return replace(table, rows=iter(rows), layout=layout)

    def by_annotator() -> Iterator[Row]:
        for (place, record), own in zip(rows, answers, strict=True):
            users = dict.fromkeys(user for question in questions for user in own.get(question, ()))
            for user in users:
                given = {q + RESPONSES: _listed(own.get(q, {}).get(user)) for q in questions}
                yield Row(place, record | given)
            if not users:
                yield Row(place, record | {q + RESPONSES: LeftOut(UNANSWERED) for q in questions})

    layout = replace(layout, label_column=",".join(one + RESPONSES for one in questions))
    changes = {"layout": layout, "by_annotator": True, "consumed": consumed}
    return table.as_format("Argilla", rows=by_annotator(), **changes)


def _flat(record: Record) -> dict[str, dict[str, Any]]:
    """By question and annotator."""
    found = {}
    for key in (key for key in record if key.endswith(RESPONSES)):
        values, users, states = (structured(record.get(key + end)) or [] for end in ENDINGS)
        states = states or ["draft" if record.get("status") == "pending" else None] * len(values)
        each = zip(users, values, states, strict=True)
        if own := {user: value for user, value, state in each if state in ("submitted", None)}:
            found[key.removesuffix(RESPONSES)] = own
    return found


def _nested(record: Record) -> dict[str, dict[str, Any]]:
    """It keeps no status for an answer, so any in a record that is not completed may be a draft."""
    given = (record["responses"] or {}).items() if record["status"] == "completed" else ()
    return {name: {one["user_id"]: one["value"] for one in own} for name, own in given if own}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _text_field(fields: Any) -> str | None:
    names = list(fields) if isinstance(fields, dict) else []
    names = [name for name in names if fold(name) in USUAL["text"]] or names
    return f"fields.{names[0]}" if len(names) == 1 else None
