"""A preview shows what is understood of a data file, as JSON or as text."""

from collections import Counter
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from persuasion.base.console import one_line, plain_table
from persuasion.base.errors import UserError, first_few
from persuasion.config.file_layout import FileLayout
from persuasion.corpora.profile import label_warnings, row_warnings
from persuasion.data.examples import Example, Split
from persuasion.data.taxonomy import Taxonomy
from persuasion.reading import Reading
from persuasion.reading.labels.naming import Inferred
from persuasion.reading.taxonomies import taxonomy_for

FIRST_ROWS = 5
WIDTH = 60  # of an id or a text, in characters


def of_file(file: str, choice: str | None, layout: FileLayout) -> dict[str, Any]:
    """Read a file with the taxonomy that `choice` names, and return what was understood."""
    taxonomy, inferred = taxonomy_for(choice, layout.path_separator), Inferred()
    reading = Reading(file, taxonomy or inferred, replace(layout, ocr="never"), need_text=False)
    split = Split.of(reading.examples())
    first_rows = list(islice(split, FIRST_ROWS))
    if pictures := reading.pictures:
        from persuasion.data.images.picture import check_all

        if not reading.source.of_images:  # reading a folder has checked them
            check_all(filter(None, split.images or ()))
        first_rows = [pictures.read(row, layout.ocr) for row in first_rows]  # OCR is slow
    source, reader = reading.source, reading.reader
    if reader is None or not len(split):
        raise UserError(f"{source} has no examples. Give a file with at least one.")
    if reading.spans and reading.spans.is_undecided:
        raise UserError(str(reading.span_fault))
    counts = Counter(chain.from_iterable(split.labels or ()))
    taxonomy = taxonomy or (inferred.taxonomy(counts, source) if counts else Taxonomy({}))

    if reader.columns.text is None and not pictures:
        source.note(reader.lack_of("text"))
    if not (reader.has_labels or reading.of_documents or source.of_posts) and reading.unused:
        source.note(reader.lack_of("label"))
    warnings = label_warnings(taxonomy, split) if split.labels else []
    for warning in warnings + (row_warnings(split) if reader.columns.text and not pictures else []):
        source.note(warning)
    is_one_text_file = not (source.of_images or reading.of_documents or source.binary_format)
    return {
        "rows": len(split),
        "labels": dict(counts.most_common()),
        "rows_without_labels": sum(not example.labels for example in split),
        "spans": sum(len(spans or ()) for spans in split.spans or ()),
        "images": sum(map(bool, split.images or ())),
        **({"ocr": layout.ocr} if pictures else {}),
        **({"judged": _judged_counts(split)} if split.judged else {}),
        "format": ", ".join(source.formats),
        "encoding": source.encoding if is_one_text_file else None,
        "columns": {
            "id": reader.columns.id,
            "text": reader.columns.text,
            "labels": reader.flags or list(reader.columns.labels),
            "ignored": reading.unused,
        },
        "first_rows": [example.to_row() | _quoted_spans(example) for example in first_rows],
        "taxonomy": taxonomy.to_dict(),
        "notes": source.notes,
    }


def _judged_counts(split: Split) -> dict[str, int]:
    """Return, for each label that is named as judged, in how many rows it was looked for."""
    counts = Counter(label for row in split.judged or () for label in row or ())
    fully_judged = list(split.judged or ()).count(None)
    return {label: count + fully_judged for label, count in counts.most_common()}


def _quoted_spans(example: Example) -> dict[str, Any]:
    spans = [
        {"start": start, "end": end, "label": label, "text": example.text[start:end]}
        for start, end, label, _ in example.spans or ()
    ]
    return {"spans": spans} if spans else {}


def as_text(preview: dict[str, Any]) -> str:
    columns, taxonomy = preview["columns"], Taxonomy(preview["taxonomy"])
    without_ids = "each is its image's name" if preview["images"] else "rows count from 1"
    text_column = repr(columns["text"]) if columns["text"] else None
    text = text_column or "none"
    if preview["images"] and preview["ocr"] != "never":
        text = (
            f"{text_column}, or else by OCR"
            if text_column and preview["ocr"] == "auto"
            else "by OCR"
        )
    facts = [
        ["encoding", preview["encoding"] or "the format's own"],
        ["rows", f"{preview['rows']:,}, of which {preview['rows_without_labels']:,} have no label"],
        ["id", repr(columns["id"]) if columns["id"] else f"none, so {without_ids}"],
        ["text", text],
        ["labels", first_few(columns["labels"], 50) or "none"],
        ["spans", f"{preview['spans']:,}"],
        ["images", f"{preview['images']:,}"],
        ["ignored", first_few(columns["ignored"], 50) or "none"],
    ]
    if judged := preview.get("judged"):
        counts = ", ".join(f"{label!r} in {count:,} rows" for label, count in judged.items())
        facts.insert(5, ["judged", counts])
    rows = [
        [one_line(row["id"], WIDTH), one_line(row["text"], WIDTH), first_few(row["labels"] or ())]
        for row in preview["first_rows"]
    ]
    tree = [
        [one_line(line, 200), f"{preview['labels'].get(name, 0):,}"]
        for line, name in taxonomy.drawn(sorted)
    ]
    tables = [plain_table(["format", preview["format"]], facts)]
    tables.append(plain_table(["id", "text", "labels"], rows))
    if spans := [span for row in preview["first_rows"] for span in row.get("spans", ())]:
        quotes = [[one_line(span[key], 80) for key in ("label", "text")] for span in spans]
        tables.append(plain_table(["span", "words"], quotes[: 2 * FIRST_ROWS]))
    if tree:
        tables.append(plain_table(["label", "rows that name it"], tree))
    return "\n\n".join(tables)
