"""Label Studio's JSON-MIN, CSV and TSV, in which answers stand among the imported columns."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from persuasion.base.errors import some
from persuasion.reading.columns import Columns, Record
from persuasion.reading.data_file import BadCell, Row
from persuasion.reading.layouts import hypertext, upload_names
from persuasion.reading.layouts.label_studio import NAME, UNIT, as_answer
from persuasion.reading.layouts.record_stream import (
    LeftOut,
    RecordStream,
    one_question,
    refuse_free_text,
    structured,
)
from persuasion.reading.names import NO_SEPARATOR, USUAL, fold

BOOKKEEPING = (
    *("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"),
    *("agreement", "history"),
)
IMPORTED = "_data_"  # before the name of an imported column that a question has too


def read(table: RecordStream) -> RecordStream | None:
    if not {"annotation_id", "annotator"} <= (every := table.columns).keys():
        return None
    layout = table.layout
    text = Columns.among(every, layout, with_labels=False).text
    if not text and (
        renamed := [k for k in every if fold(k.removeprefix(IMPORTED)) in USUAL["text"]]
    ):
        text = renamed[0]
    pictures = [key for key, value in every.items() if upload_names.is_picture(value)]
    others = [key for key in every if key not in (*BOOKKEEPING, text, *pictures)]
    is_html = any(map(hypertext.is_hypertext, _regions(table, *others)))
    if is_html and not text:
        text = next((key for key in others if str(every[key]).startswith("<")), None)
    layout = replace(layout, text_column=text or layout.text_column)
    questions: tuple[str, ...] = ()
    if table.naming:
        if not (layout.label_column or layout.level_columns):
            question = _question(table, [key for key in others if key != text])
            if table.naming.infers:
                refuse_free_text(question, (one.get(question) for one in table.sample))
            layout = replace(layout, label_column=question)
        questions = Columns.among(every, layout, with_labels=True).labels
    # A lone nested choice is a list of its steps. So are the choices for several regions.
    are_paths = not any("start" in region for region in _regions(table, *others))

    def rows() -> Iterator[Row]:
        for place, record in table.rows:
            if is_html and isinstance(record.get(str(text)), str):
                record[text] = hypertext.visible_text(record[text])
                table.source.uneven_cells.pop(place, None)  # spans are found in this text
            if record.get("annotation_id") in (None, ""):
                answers: Record = dict.fromkeys(questions, LeftOut("no annotation"))
            else:
                own = (key for key in questions if key in every)  # a dotted name stays as it is
                answers = {q: _answer(record.get(q), record.get(text), are_paths) for q in own}
            yield Row(place, record | answers)

    layout = replace(layout, label_separator=layout.label_separator or NO_SEPARATOR)
    changes = {"by_annotator": True, "consumed": BOOKKEEPING, "tool_unit": UNIT}
    found = table.as_format(NAME, rows=rows(), layout=layout, **changes)
    picture = layout.image_column or (pictures[0] if pictures and not text else None)
    return upload_names.as_pictures(found, picture) if picture in every else found


def _question(table: RecordStream, columns: list[str]) -> str:
    """The column that the annotators filled."""
    unanswered = [one for one in table.sample if one.get("annotation_id") in (None, "")]
    open_to = [
        key
        for key in columns
        if not key.startswith(IMPORTED) and all(one.get(key) in (None, "") for one in unanswered)
    ]
    # JSON-MIN writes the imported columns, the id, the answers and the annotator, in that order.
    orders = [list(one) for one in table.sample if "id" in one and "annotator" in one]
    between = {key for one in orders for key in one[one.index("id") : one.index("annotator")]}
    in_order = any(one.startswith("JSON") for one in table.source.formats)
    surely = [key for key in open_to if (in_order and key in between) or _regions(table, key)]
    likely = [key for key in open_to if key in surely or fold(key) in USUAL["label"]]
    if not (found := (surely if in_order else likely if surely else []) or open_to):
        raise BadCell("no annotator has answered anything. Export the project again.")
    if in_order and len(found) == 2 and _came_with_the_tasks(table, *found):
        found = found[1:]
    if imported := [key for key in columns if key not in found and fold(key) in USUAL["label"]]:
        table.source.note(
            f"{some(imported)} seems to have come with the tasks, so the labels are those of "
            f"{found[0]!r}. If that is wrong, set `label_column`."
        )
    return one_question(found)


def _came_with_the_tasks(table: RecordStream, column: str, later: str) -> bool:
    """Tasks with an id of their own may have columns after it, such as an earlier label.

    That stands alike in every row, and has the values that the annotators give, or just one.
    """
    places = {list(one).index(column) if column in one else None for one in table.sample}
    own, answers = ({str(one.get(key)) for one in table.sample} for key in (column, later))
    is_earlier = bool(own & answers) or len(own) == 1 < len(answers)
    return fold(column) in USUAL["label"] and len(places) == 1 and is_earlier


def _regions(table: RecordStream, *columns: str) -> list[Record]:
    cells = (structured(record.get(key)) for record in table.sample for key in columns)
    items = (item for cell in cells for item in (cell if isinstance(cell, list) else [cell]))
    return [item for item in items if isinstance(item, dict) and as_answer(item, None)]


def _answer(cell: Any, text: Any, are_paths: bool) -> Any:
    if isinstance(cell := structured(cell), dict):
        return as_answer(cell, text) or cell
    if not isinstance(cell, list):
        return cell
    if are_paths and cell and all(isinstance(step, str) for step in cell):
        return {"taxonomy": [cell]}
    each = ({"taxonomy": [one]} if isinstance(one, list) else one for one in cell)
    return [(isinstance(one, dict) and as_answer(one, text)) or one for one in each]
