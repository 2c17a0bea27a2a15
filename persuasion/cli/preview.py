"""Show what is understood of a data file, before anything is trained on it.

persuasion preview reviews.csv                              labels are inferred
persuasion preview export.json --taxonomy topics.yaml       or held against a taxonomy
persuasion preview votes.csv --label-threshold 2 --json
"""

import json
from collections import Counter
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from persuasion.base import console
from persuasion.base.errors import UserError, some
from persuasion.cli import arguments
from persuasion.config.settings import FileLayout
from persuasion.corpora.profile import label_warnings, row_warnings
from persuasion.data.examples import Example, Split
from persuasion.data.taxonomy import Taxonomy
from persuasion.reading import Reading
from persuasion.reading.labels.naming import Inferred
from persuasion.reading.taxonomies import taxonomy_for

FIRST_ROWS = 5
SHOWN_CHARACTERS = 60


def main(argv: list[str] | None = None) -> None:
    parser = arguments.parser_for("preview", __doc__)
    parser.add_argument("file", metavar="FILE", help="or - for standard input")
    parser.add_argument("--taxonomy", default="infer", help="a file or a run; default: infer")
    arguments.add_runs(parser)
    parser.add_argument("--json", action="store_true", help="print all of it as JSON instead")
    arguments.add_layout(parser, "reading FILE")
    options = parser.parse_args(argv)
    with console.command():
        found = _understood(
            options.file, arguments.taxonomy_of(options), arguments.layout_of(options)
        )
        print(json.dumps(found, indent=2, ensure_ascii=False) if options.json else _as_text(found))


def _understood(file: str, choice: str | None, layout: FileLayout) -> dict[str, Any]:
    taxonomy, inferred = taxonomy_for(choice, layout.path_separator), Inferred()
    reading = Reading(file, taxonomy or inferred, replace(layout, ocr="never"), need_text=False)
    split = Split.of(reading.examples())
    first_rows = list(islice(split, FIRST_ROWS))
    if pictures := reading.pictures:
        from persuasion.data.images.picture import check_all

        if not reading.source.of_images:  # reading a folder has checked them
            check_all(filter(None, split.images or ()))
        first_rows = [pictures.read(one, layout.ocr) for one in first_rows]  # OCR is slow
    source, reader = reading.source, reading.reader
    if reader is None or not len(split):
        raise UserError(f"{source} has no examples. Give a file with at least one.")
    if reading.spans and reading.spans.is_undecided:
        raise UserError(str(reading.span_fault))
    counts = Counter(chain.from_iterable(split.labels or ()))
    taxonomy = taxonomy or (inferred.taxonomy(counts, source) if counts else Taxonomy({}))

    if reader.columns.text is None and not pictures:
        source.note(reader.lack_of("text"))
    if not reader.has_labels and reading.unused:
        source.note(reader.lack_of("label"))
    warnings = label_warnings(taxonomy, split) if split.labels else []
    for warning in warnings + (row_warnings(split) if reader.columns.text and not pictures else []):
        source.note(warning)
    return {
        "rows": len(split),
        "labels": dict(counts.most_common()),
        "rows_without_labels": sum(not example.labels for example in split),
        "spans": sum(len(spans or ()) for spans in split.spans or ()),
        "images": sum(map(bool, split.images or ())),
        **({"ocr": layout.ocr} if pictures else {}),
        **({"judged": _judged(split)} if split.judged else {}),
        "format": ", ".join(source.formats),
        "encoding": None if source.of_images or source.binary_format else source.encoding,
        "columns": {
            "id": reader.columns.id,
            "text": reader.columns.text,
            "labels": reader.flags or list(reader.columns.labels),
            "ignored": reading.unused,
        },
        "first_rows": [one.to_row() | _marked(one) for one in first_rows],
        "taxonomy": taxonomy.to_dict(),
        "notes": source.notes,
    }


def _judged(split: Split) -> dict[str, int]:
    """For each label that is named as judged, in how many rows it was looked for."""
    counts = Counter(label for row in split.judged or () for label in row or ())
    whole = list(split.judged or ()).count(None)
    return {label: count + whole for label, count in counts.most_common()}


def _marked(example: Example) -> dict[str, Any]:
    spans = [
        {"start": start, "end": end, "label": label, "text": example.text[start:end]}
        for start, end, label, _ in example.spans or ()
    ]
    return {"spans": spans} if spans else {}


def _as_text(found: dict[str, Any]) -> str:
    columns, taxonomy = found["columns"], Taxonomy(found["taxonomy"])
    unnamed = "each is its image's name" if found["images"] else "rows count from 1"
    written = repr(columns["text"]) if columns["text"] else None
    text = written or "none"
    if found["images"] and found["ocr"] != "never":
        text = f"{written}, or else by OCR" if written and found["ocr"] == "auto" else "by OCR"
    facts = [
        ["encoding", found["encoding"] or "the format's own"],
        ["rows", f"{found['rows']:,}, of which {found['rows_without_labels']:,} have no label"],
        ["id", repr(columns["id"]) if columns["id"] else f"none, so {unnamed}"],
        ["text", text],
        ["labels", some(columns["labels"], 50) or "none"],
        ["spans", f"{found['spans']:,}"],
        ["images", f"{found['images']:,}"],
        ["ignored", some(columns["ignored"], 50) or "none"],
    ]
    if judged := found.get("judged"):
        facts.insert(
            5, ["judged", ", ".join(f"{name!r} in {n:,} rows" for name, n in judged.items())]
        )
    rows = [
        [
            *(console.one_line(row[key], SHOWN_CHARACTERS) for key in ("id", "text")),
            some(row["labels"] or ()),
        ]
        for row in found["first_rows"]
    ]
    tree = [
        [console.one_line(line, 200), f"{found['labels'].get(name, 0):,}"]
        for line, name in taxonomy.drawn(sorted)
    ]
    tables = [console.plain_table(["format", found["format"]], facts)]
    tables.append(console.plain_table(["id", "text", "labels"], rows))
    if spans := [span for row in found["first_rows"] for span in row.get("spans", ())]:
        quoted = [[console.one_line(one[key], 80) for key in ("label", "text")] for one in spans]
        tables.append(console.plain_table(["span", "words"], quoted[: 2 * FIRST_ROWS]))
    if tree:
        tables.append(console.plain_table(["label", "rows that name it"], tree))
    return "\n\n".join(tables)


if __name__ == "__main__":
    main()
