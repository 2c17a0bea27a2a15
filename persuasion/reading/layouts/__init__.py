"""These modules turn the records of a tool or a layout into plain ones, one for each example.

Each module recognises its own files by their first records, and passes any other on as it is.
"""

from persuasion.reading.layouts import (
    argilla,
    doccano,
    hugging_face,
    label_studio,
    label_studio_flat,
    nested,
    prodigy,
    sheet,
    text_parts,
    token_rows,
    token_tags,
)
from persuasion.reading.layouts.record_stream import RecordStream

TOOLS = (label_studio, label_studio_flat, argilla, prodigy, doccano)


def as_plain_records(table: RecordStream) -> RecordStream:
    table = hugging_face.read(table)
    for tool in TOOLS:
        if export := tool.read(table):
            return export
    return sheet.read(token_tags.read(token_rows.read(nested.read(text_parts.read(table)))))
