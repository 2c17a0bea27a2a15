"""This module reads Label Studio's JSON-MIN, CSV and TSV, which mix answers with imported data."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from persuasion.base.errors import first_few
from persuasion.reading.columns import Columns, Record, as_list
from persuasion.reading.data_file import BadCell, Row
from persuasion.reading.html_text import visible_text
from persuasion.reading.layouts import hypertext, upload_names
from persuasion.reading.layouts.label_studio import NAME, UNIT, as_answer
from persuasion.reading.layouts.record_stream import (
    LeftOut,
    RecordStream,
    one_question,
    refuse_free_text,
    structured,
)
from persuasion.reading.names import NO_SEPARATOR, USUAL, fold, usual_keys

BOOKKEEPING = (
    *("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"),
    *("agreement", "history"),
)
IMPORTED = "_data_"  # before the name of an imported column that a question has too


def read(table: RecordStream) -> RecordStream | None:
    """Find the export's text and questions, or return None for another file."""
    if not {"annotation_id", "annotator"} <= (columns := table.columns).keys():
        return None
    layout = table.layout
    text = Columns.among(columns, layout, with_labels=False).text
    renamed_texts = (key for key in columns if fold(key.removeprefix(IMPORTED)) in USUAL["text"])
    text = text or next(renamed_texts, None)
    pictures = [key for key, value in columns.items() if upload_names.is_picture(value)]
    other_keys = [key for key in columns if key not in (*BOOKKEEPING, text, *pictures)]
    is_html = any(map(hypertext.is_hypertext, _regions(table, *other_keys)))
    if is_html and not text:
        text = next((key for key in other_keys if str(columns[key]).startswith("<")), None)
    layout = replace(layout, text_column=text or layout.text_column)
    questions: tuple[str, ...] = ()
    if table.naming:
        if not (layout.label_column or layout.level_columns):
            question = _question(table, [key for key in other_keys if key != text])
            if table.naming.infers:
                refuse_free_text(question, table.cells(question))
            layout = replace(layout, label_column=question)
        questions = Columns.among(columns, layout, with_labels=True).labels
    # A lone nested choice is a list of its steps. So are the choices for several regions.
    are_paths = not any("start" in region for region in _regions(table, *other_keys))

    def rows() -> Iterator[Row]:
        for place, record in table.rows:
            if is_html and isinstance(record.get(str(text)), str):
                record[text] = visible_text(record[text])
                table.source.uneven_cells.pop(place, None)  # spans are found in this text
            for question in questions:
                if record.get("annotation_id") in (None, ""):
                    record[question] = LeftOut("no annotation")
                elif question in columns:  # a dotted name stays as it is
                    record[question] = _answer(record.get(question), record.get(text), are_paths)
            yield Row(place, record)

    layout = replace(layout, label_separator=layout.label_separator or NO_SEPARATOR)
    changes = {"by_annotator": True, "consumed": BOOKKEEPING, "tool_unit": UNIT}
    export = table.as_format(NAME, rows=rows(), layout=layout, **changes)
    picture = layout.image_column or (pictures[0] if pictures and not text else None)
    return upload_names.as_pictures(export, picture) if picture in columns else export


def _question(table: RecordStream, columns: list[str]) -> str:
    """Return the column that the annotators filled."""
    unanswered = [record for record in table.sample if record.get("annotation_id") in (None, "")]
    filled = {key for record in unanswered for key in record if record[key] not in (None, "")}
    possible = [key for key in columns if key not in filled and not key.startswith(IMPORTED)]
    # JSON-MIN writes the imported columns, the id, the answers and the annotator, in that order.
    orders = [list(record) for record in table.sample if "id" in record and "annotator" in record]
    between = {key for keys in orders for key in keys[keys.index("id") : keys.index("annotator")]}
    in_order = any(name.startswith("JSON") for name in table.source.formats)
    certain = [key for key in possible if (in_order and key in between) or _regions(table, key)]
    likely = [key for key in possible if key in certain or fold(key) in USUAL["label"]]
    if not (questions := (certain if in_order else likely if certain else []) or possible):
        raise BadCell("no annotator has answered anything. Export the project again.")
    if in_order and len(questions) == 2 and _came_with_the_tasks(table, *questions):
        questions = questions[1:]
    if imported := [key for key in usual_keys(columns, "label") if key not in questions]:
        table.source.note(
            f"{first_few(imported)} seems to have come with the tasks, so the labels are those of "
            f"{questions[0]!r}. If that is wrong, set `label_column`."
        )
    return one_question(questions)


def _came_with_the_tasks(table: RecordStream, column: str, later: str) -> bool:
    """Return whether the column is an earlier label, which may follow a task's own id.

    Such a column stands alike in every row, and has the values that the annotators give, or just
    one.
    """
    places = {list(record).index(column) if column in record else None for record in table.sample}
    values, answers = set(map(str, table.cells(column))), set(map(str, table.cells(later)))
    is_earlier = bool(values & answers) or len(values) == 1 < len(answers)
    return fold(column) in USUAL["label"] and len(places) == 1 and is_earlier


def _regions(table: RecordStream, *columns: str) -> list[Record]:
    items = (item for cell in table.cells(*columns) for item in as_list(structured(cell)))
    return [item for item in items if isinstance(item, dict) and as_answer(item, None)]


def _answer(cell: Any, text: Any, are_paths: bool) -> Any:
    if isinstance(cell := structured(cell), dict):
        return as_answer(cell, text) or cell
    if not isinstance(cell, list):
        return cell
    if are_paths and cell and all(isinstance(step, str) for step in cell):
        return {"taxonomy": [cell]}
    choices = ({"taxonomy": [choice]} if isinstance(choice, list) else choice for choice in cell)
    return [(isinstance(choice, dict) and as_answer(choice, text)) or choice for choice in choices]
