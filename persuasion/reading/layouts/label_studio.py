"""Label Studio's full JSON: tasks, each with its data and its annotations."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from persuasion.reading.columns import Record
from persuasion.reading.data_file import DataFile, Row
from persuasion.reading.layouts import hypertext, upload_names
from persuasion.reading.layouts.record_stream import LeftOut, RecordStream, one_question, root_of
from persuasion.reading.names import USUAL, fold

NAME = "Label Studio"
UNIT = "characters"

Answers = dict[str, list[Any]]  # by question


def read(table: RecordStream) -> RecordStream | None:
    """One row for each annotation, with a column for each of the project's questions."""
    first, layout = table.sample[0], table.layout
    is_task = "annotations" in first or "completions" in first or first.keys() <= {"id", "data"}
    wish = root_of(layout.level_columns or layout.label_column)
    if not (is_task and isinstance(first.get("data"), dict)) or wish in first:
        return None
    text, picture = _text_and_picture(first["data"], layout.text_column)
    layout = replace(layout, text_column=f"data.{text}" if text else layout.text_column)
    if "id" in first["data"] and not layout.id_column and table.is_sheet:
        layout = replace(layout, id_column="data.id")  # the tool numbers its tasks anew
    opinions = list(_opinions(table, text))
    questions = list(dict.fromkeys(name for _, answers in opinions for name in answers or ()))
    if questions and not (layout.label_column or layout.level_columns):
        layout = replace(layout, label_column=one_question(questions))

    def rows() -> Iterator[Row]:
        for (place, record), answers in opinions:
            nobody = LeftOut("no annotation, or only skipped ones")
            cells = {q: nobody if answers is None else answers.get(q, []) for q in questions}
            yield Row(place, record | cells)

    found = table.as_format(NAME, rows=rows(), layout=layout, by_annotator=True, tool_unit=UNIT)
    picture = (layout.image_column or "").removeprefix("data.") or picture
    return upload_names.as_pictures(found, f"data.{picture}") if picture in first["data"] else found


def _text_and_picture(data: Record, wish: str | None) -> tuple[str | None, str | None]:
    """The picture counts only in a task without a text."""
    if wish:
        return (name if (name := wish.removeprefix("data.")) in data else None), None
    pictures = [key for key, value in data.items() if upload_names.is_picture(value)]
    texts = [
        k for k, one in data.items() if isinstance(one, str | list | None) and k not in pictures
    ]
    usual = [key for key in texts if fold(key) in USUAL["text"]]
    if pictures and not usual:
        return None, pictures[0]
    texts = usual or texts
    return ("text" if "text" in texts else texts[0] if len(texts) == 1 else None), None


def _opinions(table: RecordStream, text: str | None) -> Iterator[tuple[Row, Answers | None]]:
    """Each annotation's answers. None stands for a task without any."""
    source, found, is_html = table.source, [], False
    for place, task in table.rows:
        try:
            record = {"id": task["id"]} if "id" in task else {}
            record |= {f"data.{key}": value for key, value in task["data"].items()}
            results = [one["result"] or [] for one in _annotations(task)]
            is_html |= any(hypertext.is_hypertext(r.get("value")) for own in results for r in own)
        except (KeyError, TypeError, AttributeError):
            raise source.error("this is no task as Label Studio writes it.", place) from None
        found.append((Row(place, record), results if table.naming else []))
    for row, results in found:
        if is_html and isinstance(html := row.cells.get(f"data.{text}"), str):
            row.cells[f"data.{text}"] = hypertext.visible_text(html)
        if isinstance(words := row.cells.get(f"data.{text}"), list):  # a dialogue's paragraphs
            words = " ".join(
                str(one.get("text") if isinstance(one, dict) else one) for one in words
            )
        yield from ((row, _answers(source, one, words)) for one in results)
        if not results:
            yield row, None


def _annotations(task: Record) -> list[Record]:
    """Drafts and predictions lie under other keys."""
    given = task.get("annotations") or task.get("completions") or []
    given = [one for one in given if not (one.get("was_cancelled") or one.get("skipped"))]
    return [one for one in given if one.get("ground_truth")] or given


def _answers(source: DataFile, results: list[Record], text: Any) -> Answers:
    found: Answers = {}
    for result in results:
        value = result.get("value")
        if isinstance(value, dict) and (answer := as_answer(value, text)):
            found.setdefault(result.get("from_name", "labels"), []).append(answer)
        else:
            source.note(f"not reading its results of the type {result.get('type')!r}.")
    return found


def as_answer(value: Record, text: Any) -> Record | None:
    """One result, as paths of labels and perhaps a span. None if it holds no labels."""
    kinds = [key for key in value if key in ("choices", "taxonomy") or key.endswith("labels")]
    if not kinds or not isinstance(paths := value[kinds[0]], list):
        return None
    if hypertext.is_hypertext(value) and isinstance(text, str):
        value = hypertext.in_text(value, text)
    place = ("start", "end", "text") if "start" in value and "end" in value else ()
    return {"taxonomy": paths} | {key: value.get(key) for key in place}
