"""This module reads Argilla's records, nested or flat. Only submitted answers count."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from persuasion.reading.columns import Columns, Record, as_list
from persuasion.reading.data_file import BadCell, Row
from persuasion.reading.layouts.record_stream import (
    LeftOut,
    RecordStream,
    one_question,
    refuse_free_text,
    structured,
)
from persuasion.reading.names import listed, usual_keys

RESPONSES = ".responses"
BOOKKEEPING = re.compile(
    r"status|_server_id|responses|suggestions|vectors|.*\.(responses|suggestion).*"
)
ENDINGS = ("", ".users", ".status")
AROUND_THE_QUESTION = re.compile(r"^responses\.(.*?)(\.value)?$|\.responses$")


def read(table: RecordStream) -> RecordStream | None:
    """Give a row for each annotator and a column for each question, or None for another file."""
    columns, layout = table.columns, table.layout
    is_nested = {"fields", "responses", "status"} <= columns.keys()
    if not (is_nested or any(key.endswith(f"{RESPONSES}.users") for key in columns)):
        return None
    if is_nested and not layout.text_column:
        layout = replace(layout, text_column=_text_field(columns["fields"]))
    consumed = [key for key in columns if BOOKKEEPING.fullmatch(key)]
    if not table.naming:
        return table.as_format("Argilla", layout=layout, consumed=consumed)

    rows = list(table.rows)  # the first answer may come late
    try:
        answers = [(_nested_answers if is_nested else _flat_answers)(row.cells) for row in rows]
    except (TypeError, KeyError, AttributeError, ValueError):
        raise BadCell("these are no records as Argilla writes them. Export them again.") from None
    if not (answered := list(dict.fromkeys(chain(*answers)))):
        raise BadCell("no record has a submitted answer. Label some, and export them again.")
    wishes = listed(layout.label_column) if layout.label_column else [one_question(answered)]
    if table.naming.infers and not layout.label_column:
        by_user = (by_question.get(answered[0], {}) for by_question in answers)
        refuse_free_text(answered[0], chain(*(responses.values() for responses in by_user)))
    questions = [AROUND_THE_QUESTION.sub(r"\1", wish) for wish in wishes]
    if not set(questions) <= set(answered):  # such as the suggestions
        Columns.among(columns, layout, with_labels=True)
        return replace(table, rows=iter(rows), layout=layout)

    def by_annotator() -> Iterator[Row]:
        for (place, record), by_question in zip(rows, answers, strict=True):
            by_column = {name + RESPONSES: by_question.get(name, {}) for name in questions}
            if not (users := dict.fromkeys(chain(*by_column.values()))):
                yield Row(place, record | dict.fromkeys(by_column, LeftOut("no submitted answer")))
            for user in users:
                cells = {key: as_list(by_user.get(user)) for key, by_user in by_column.items()}
                yield Row(place, record | cells)

    layout = replace(layout, label_column=",".join(question + RESPONSES for question in questions))
    changes = {"layout": layout, "by_annotator": True, "consumed": consumed}
    return table.as_format("Argilla", rows=by_annotator(), **changes)


def _flat_answers(record: Record) -> dict[str, dict[str, Any]]:
    """Return the submitted answers by question and annotator."""
    answers = {}
    for key in (key for key in record if key.endswith(RESPONSES)):
        values, users, states = (structured(record.get(key + end)) or [] for end in ENDINGS)
        states = states or ["draft" if record.get("status") == "pending" else None] * len(values)
        responses = zip(users, values, states, strict=True)
        by_user = {user: value for user, value, state in responses if state in ("submitted", None)}
        if by_user:
            answers[key.removesuffix(RESPONSES)] = by_user
    return answers


def _nested_answers(record: Record) -> dict[str, dict[str, Any]]:
    """Return a completed record's answers. They have no status, so any others may be drafts."""
    questions = (record["responses"] or {}).items() if record["status"] == "completed" else ()
    return {
        name: {response["user_id"]: response["value"] for response in responses}
        for name, responses in questions
        if responses
    }


def _text_field(fields: Any) -> str | None:
    names = list(fields) if isinstance(fields, dict) else []
    names = usual_keys(names, "text") or names
    return f"fields.{names[0]}" if len(names) == 1 else None
