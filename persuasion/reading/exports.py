"""What Label Studio, Prodigy and Hugging Face write, as plain records. doccano's are plain."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from persuasion.base.errors import some
from persuasion.config.settings import FileLayout
from persuasion.reading.columns import Columns, Record
from persuasion.reading.labels.naming import Naming
from persuasion.reading.names import NO_SEPARATOR, USUAL, fold
from persuasion.reading.source import BadCell, Row, Source

BOOKKEEPING = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
ANSWERS = ("accept", "reject", "ignore")


class LeftOut(str):
    """In the place of a row's labels: why nobody gave any."""


@dataclass
class Export:
    rows: Iterator[Row]
    layout: FileLayout
    by_annotator: bool = False  # rows with one id are opinions, which may differ
    by_text: bool = False  # rows with one text are one example, whatever their ids
    consumed: Iterable[str] = ()  # columns that the tool's rules have used


def as_export(
    source: Source,
    sample: list[Row],
    rest: Iterator[Row],
    layout: FileLayout,
    naming: Naming | None,
) -> Export:
    """Without `naming`, labels are not read, and every row is kept."""
    rows: Iterator[Row] = chain(sample, rest)
    first, labels = sample[0].cells, naming is not None
    wish = (layout.level_columns or layout.label_column or "").partition(".")[0]
    is_task = "annotations" in first or "completions" in first or first.keys() <= {"id", "data"}
    if is_task and isinstance(first.get("data"), dict) and (not wish or wish not in first):
        source.formats.append("Label Studio")
        return _label_studio(source, rows, first["data"], layout, labels)
    if naming and source.binary_format == "parquet" and not (naming.indexed or naming.knows("0")):
        layout = _with_class_column(source, first, layout)
        rows = _with_class_names(source, rows, Columns.among(first, layout, True).labels)
    if not labels or layout.level_columns:
        return Export(rows, layout)
    if any({"annotation_id", "annotator"} <= row.cells.keys() for row in sample):
        source.formats.append("Label Studio")
        return _flat_label_studio([row.cells for row in sample], rows, layout)
    answered = sum(row.cells.get("answer") in ANSWERS for row in sample) > 0.8 * len(sample)
    keys = {key for row in sample for key in row.cells}
    kinds = [key for key in ("accept", "label", "spans") if key in keys and wish in ("", key)]
    if answered and kinds:
        source.formats.append("Prodigy")
        # Where spans are marked, `label` only heads the card.
        kind = "spans" if kinds[:2] == ["label", "spans"] else kinds[0]
        layout = replace(layout, label_column=kind)
        return Export(
            _prodigy(source, rows, kind, layout), layout, kind == "accept", True, ["answer"]
        )
    return Export(rows, layout)


def _label_studio(
    source: Source, tasks: Iterator[Row], data: Record, layout: FileLayout, labels: bool
) -> Export:
    """One row for each annotation, with a column for each of the project's questions."""
    if layout.text_column is None or layout.text_column in data:
        texts = [key for key, value in data.items() if isinstance(value, str | list | None)]
        texts = [key for key in texts if fold(key) in USUAL["text"]] or texts
        if name := layout.text_column or (
            "text" if "text" in texts else len(texts) == 1 and texts[0]
        ):
            layout = replace(layout, text_column=f"data.{name}")

    opinions: list[tuple[Row, dict[str, list[Any]] | None]] = []
    for place, task in tasks:
        try:
            record = {"id": task["id"]} if "id" in task else {}
            record |= {f"data.{key}": value for key, value in task["data"].items()}
            answers = [_answers(source, one) for one in _annotations(task)] if labels else []
        except (KeyError, TypeError, AttributeError):
            raise source.error("this is no task as Label Studio writes it.", place) from None
        opinions += [(Row(place, record), one) for one in answers]
        if not answers:
            opinions.append((Row(place, record), None))

    questions = list(dict.fromkeys(name for _, answers in opinions for name in answers or ()))
    if len(questions) > 1 and not (layout.label_column or layout.level_columns):
        raise source.error(
            f"it answers the questions {some(questions, 12)}. Set `label_column` to one, or to "
            f"several, as in '{','.join(questions[:2])}'."
        )
    if questions and not layout.label_column:
        layout = replace(layout, label_column=questions[0])

    def rows() -> Iterator[Row]:
        for (place, record), answers in opinions:
            nobody = LeftOut("no annotation, or only skipped ones")
            cells = {q: nobody if answers is None else answers.get(q, []) for q in questions}
            yield Row(place, record | cells)

    return Export(rows(), layout, by_annotator=True)


def _annotations(task: Record) -> list[Record]:
    given = task.get("annotations") or task.get("completions") or []
    given = [one for one in given if not (one.get("was_cancelled") or one.get("skipped"))]
    return [one for one in given if one.get("ground_truth")] or given


def _answers(source: Source, annotation: Record) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for result in annotation["result"]:
        value, question = result.get("value") or {}, result.get("from_name", "labels")
        if kinds := [key for key in value if key == "choices" or key.endswith("labels")]:
            given = found.setdefault(question, [])
            if "start" in value and "end" in value:
                given.append(value | {"labels": value[kinds[0]]})
            else:
                given += [name for name in value[kinds[0]] if name not in given]
        elif "taxonomy" in value:
            found.setdefault(question, []).append({"taxonomy": value["taxonomy"]})
        else:
            source.note(f"not reading its results of the type {result.get('type')!r}.")
    return found


def _flat_label_studio(sample: Sequence[Record], rows: Iterator[Row], layout: FileLayout) -> Export:
    """JSON-MIN, CSV and TSV, which leave out a question that got no answer."""
    every = {key: value for record in sample for key, value in record.items()}
    columns = Columns.among(every, layout, with_labels=True)
    others = [key for key in every if key not in (*BOOKKEEPING, *columns.names)]
    questions = columns.labels or (others if len(others) == 1 else ())
    if not columns.labels and questions:
        layout = replace(layout, label_column=questions[0])

    def filled() -> Iterator[Row]:
        for place, record in rows:
            if record.get("annotation_id") in (None, ""):
                yield Row(place, record | dict.fromkeys(questions, LeftOut("no annotation")))
            else:
                yield Row(place, record | {key: None for key in questions if key not in record})

    layout = replace(layout, label_separator=layout.label_separator or NO_SEPARATOR)
    return Export(filled(), layout, by_annotator=True, consumed=BOOKKEEPING)


def _prodigy(source: Source, rows: Iterator[Row], kind: str, layout: FileLayout) -> Iterator[Row]:
    """`label` is one yes-or-no question. `accept` has the options chosen, and `spans` the marks."""
    answers: dict[tuple[str, str], str] = {}
    for place, record in rows:
        answer, labels = record.get("answer"), record.get(kind) or []
        if answer not in ANSWERS:
            raise source.error(f"the answer {answer!r} is none of {some(ANSWERS)}.", place)
        if answer == "ignore" or (answer == "reject" and kind != "label"):
            labels = LeftOut(f"the answer {answer!r}")
        elif kind == "label":
            question = (str(record.get("text")), str(labels))
            if answers.setdefault(question, answer) != answer and not layout.label_threshold:
                raise source.error(disagreement(question[0]).args[0], place)
            named = labels if isinstance(labels, list) else [labels]
            labels = named if answer == "accept" else []
        elif kind == "accept" and isinstance(labels, list):
            options = (one for one in record.get("options") or () if isinstance(one, dict))
            names = {one.get("id"): one.get("text") for one in options}
            labels = [(str(one).isdecimal() and names.get(one)) or one for one in labels]
        yield Row(place, record | {kind: labels})


def _with_class_column(source: Source, first: Record, layout: FileLayout) -> FileLayout:
    """A column of three classes or more is no flag, whatever it is called."""
    from persuasion.reading.formats import parquet

    features = parquet.class_features(source).items()
    found = [
        key for key, one in features if isinstance(one, dict) and len(one.get("names", ())) > 2
    ]
    if not found or Columns.among(first, layout, True).labels:
        return layout
    if len(found) > 1:
        raise BadCell(f"{some(found)} each hold classes. Set `label_column` or `level_columns`.")
    return replace(layout, label_column=found[0])


def _with_class_names(source: Source, rows: Iterator[Row], labels: Sequence[str]) -> Iterator[Row]:
    from persuasion.reading.formats import parquet

    wanted = {name.partition(".")[0] for name in labels}
    features = {key: one for key, one in parquet.class_features(source).items() if key in wanted}
    if len(features) > 1 and len({str(one) for one in features.values()}) == 1:
        # Columns that all have the same two classes are flags.
        features = {key: one for key, one in features.items() if len(one.get("names", ())) != 2}
    withheld = [key for key in features if parquet.is_withheld(source, key)]
    for place, record in rows:
        for key, feature in features.items():
            if key in withheld:
                del record[key]
            elif record[key] == parquet.UNLABELLED:
                record[key] = LeftOut("the class -1")
            else:
                try:
                    record[key] = parquet.with_class_names(record[key], feature)
                except BadCell as error:
                    raise source.error(str(error), place) from None
        yield Row(place, record)


def disagreement(example: str) -> BadCell:
    return BadCell(
        f"the annotators of {example[:60]!r} disagree. Set `label_threshold` to the number of "
        "them that must give a label; with 1, any one will do."
    )
