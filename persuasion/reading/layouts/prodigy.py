"""This module reads Prodigy's answers: to a yes-or-no question, to a choice, or with spans."""

from collections.abc import Iterator
from dataclasses import replace

from persuasion.base.errors import first_few
from persuasion.config.file_layout import FileLayout
from persuasion.reading.columns import as_list
from persuasion.reading.data_file import DataFile, Row
from persuasion.reading.layouts.record_stream import LeftOut, RecordStream, disagreement, root_of

ANSWERS = ("accept", "reject", "ignore")


def read(table: RecordStream) -> RecordStream | None:
    """Turn each answer into labels, or return None for another file."""
    sample, wish = table.sample, root_of(table.layout.label_column)
    has_answers = sum(record.get("answer") in ANSWERS for record in sample) > 0.8 * len(sample)
    if not (has_answers and table.naming) or table.layout.level_columns:
        return None
    keys = table.columns
    kinds = [key for key in ("accept", "label", "spans") if key in keys and wish in ("", key)]
    if not kinds:
        return None
    # Where spans are marked, `label` only heads the card.
    kind = "spans" if kinds[:2] == ["label", "spans"] else kinds[0]
    layout = replace(table.layout, label_column=kind)
    return table.as_format(
        "Prodigy",
        rows=_answered(table.source, table.rows, kind, layout),
        layout=layout,
        by_annotator=kind == "accept",
        by_text=True,
        consumed=["answer"],
        tool_unit="characters",
    )


def _answered(
    source: DataFile, rows: Iterator[Row], kind: str, layout: FileLayout
) -> Iterator[Row]:
    """Yield the labels of one `kind`: `label` is yes or no, `accept` a choice, `spans` marks."""
    answers: dict[tuple[str, str], str] = {}
    for place, record in rows:
        answer, labels = record.get("answer"), record.get(kind) or []
        if answer not in ANSWERS:
            raise source.error(f"the answer {answer!r} is none of {first_few(ANSWERS)}.", place)
        if answer == "ignore" or (answer == "reject" and kind != "label"):
            labels = LeftOut(f"the answer {answer!r}")
        elif kind == "label":
            question = (str(record.get("text")), str(labels))
            if answers.setdefault(question, answer) != answer and not layout.label_threshold:
                raise source.error(disagreement(question[0]).args[0], place)
            labels = as_list(labels) if answer == "accept" else []
        elif kind == "accept" and isinstance(labels, list):
            options = (option for option in record.get("options") or () if isinstance(option, dict))
            names = {option.get("id"): option.get("text") for option in options}
            labels = [(str(label).isdecimal() and names.get(label)) or label for label in labels]
        yield Row(place, record | {kind: labels})
