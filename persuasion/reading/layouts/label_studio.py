"""This module reads Label Studio's full JSON: tasks, each with its data and its annotations."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from persuasion.reading.columns import Record, word_of
from persuasion.reading.data_file import DataFile, Row
from persuasion.reading.html_text import visible_text
from persuasion.reading.layouts import hypertext, upload_names
from persuasion.reading.layouts.record_stream import LeftOut, RecordStream, one_question, root_of
from persuasion.reading.names import usual_keys

NAME = "Label Studio"
UNIT = "characters"

Answers = dict[str, list[Any]]  # by question


def read(table: RecordStream) -> RecordStream | None:
    """Give a row for each annotation and a column for each question, or None for another file."""
    task, layout = table.sample[0], table.layout
    is_task = "annotations" in task or "completions" in task or task.keys() <= {"id", "data"}
    wish = root_of(layout.level_columns or layout.label_column)
    if not (is_task and isinstance(task.get("data"), dict)) or wish in task:
        return None
    text, picture = _text_and_picture(task["data"], layout.text_column)
    layout = replace(layout, text_column=f"data.{text}" if text else layout.text_column)
    if "id" in task["data"] and not layout.id_column and table.is_sheet:
        layout = replace(layout, id_column="data.id")  # the tool numbers its tasks anew
    opinions = list(_opinions(table, text))
    questions = list(dict.fromkeys(name for _, answers in opinions for name in answers or ()))
    if questions and not (layout.label_column or layout.level_columns):
        layout = replace(layout, label_column=one_question(questions))

    def rows() -> Iterator[Row]:
        for (place, record), answers in opinions:
            blank: object = (
                LeftOut("no annotation, or only skipped ones") if answers is None else []
            )
            yield Row(place, record | dict.fromkeys(questions, blank) | (answers or {}))

    export = table.as_format(NAME, rows=rows(), layout=layout, by_annotator=True, tool_unit=UNIT)
    picture = (layout.image_column or "").removeprefix("data.") or picture
    return (
        upload_names.as_pictures(export, f"data.{picture}") if picture in task["data"] else export
    )


def _text_and_picture(data: Record, wish: str | None) -> tuple[str | None, str | None]:
    """Return the fields of the text and the picture, which counts only without a text."""
    if wish:
        return (name if (name := wish.removeprefix("data.")) in data else None), None
    pictures = [key for key, value in data.items() if upload_names.is_picture(value)]
    texts = [
        key for key in data if isinstance(data[key], str | list | None) and key not in pictures
    ]
    if pictures and not usual_keys(texts, "text"):
        return None, pictures[0]
    texts = usual_keys(texts, "text") or texts
    return ("text" if "text" in texts else texts[0] if len(texts) == 1 else None), None


def _opinions(table: RecordStream, text: str | None) -> Iterator[tuple[Row, Answers | None]]:
    """Yield each annotation's answers, and None for a task without any."""
    source, tasks, is_html = table.source, [], False
    for place, task in table.rows:
        try:
            record = {"id": task["id"]} if "id" in task else {}
            record |= {f"data.{key}": value for key, value in task["data"].items()}
            results = [annotation["result"] or [] for annotation in _annotations(task)]
            is_html |= any(
                hypertext.is_hypertext(result.get("value")) for result in chain(*results)
            )
        except (KeyError, TypeError, AttributeError):
            raise source.error("this is no task as Label Studio writes it.", place) from None
        tasks.append((Row(place, record), results if table.naming else []))
    for row, results in tasks:
        if is_html and isinstance(html := row.cells.get(f"data.{text}"), str):
            row.cells[f"data.{text}"] = visible_text(html)
        if isinstance(words := row.cells.get(f"data.{text}"), list):  # a dialogue's paragraphs
            words = " ".join(str(word_of(turn)) for turn in words)
        yield from ((row, _answers(source, annotation, words)) for annotation in results)
        if not results:
            yield row, None


def _annotations(task: Record) -> list[Record]:
    """Return the submitted annotations. Drafts and predictions lie under other keys."""
    entries = task.get("annotations") or task.get("completions") or []
    entries = [
        entry for entry in entries if not (entry.get("was_cancelled") or entry.get("skipped"))
    ]
    return [entry for entry in entries if entry.get("ground_truth")] or entries


def _answers(source: DataFile, results: list[Record], text: Any) -> Answers:
    answers: Answers = {}
    for result in results:
        value = result.get("value")
        if isinstance(value, dict) and (answer := as_answer(value, text)):
            answers.setdefault(result.get("from_name", "labels"), []).append(answer)
        else:
            source.note(f"not reading its results of the type {result.get('type')!r}.")
    return answers


def as_answer(value: Record, text: Any) -> Record | None:
    """Return one result as paths of labels and perhaps a span, or None if it has no labels."""
    kinds = [key for key in value if key in ("choices", "taxonomy") or key.endswith("labels")]
    if not kinds or not isinstance(paths := value[kinds[0]], list):
        return None
    if hypertext.is_hypertext(value) and isinstance(text, str):
        value = hypertext.in_text(value, text)
    place = ("start", "end", "text") if "start" in value and "end" in value else ()
    return {"taxonomy": paths} | {key: value.get(key) for key in place}
