"""This module recognises doccano's exports, which are plain records of a tool with habits."""

from dataclasses import replace

from persuasion.reading.layouts import upload_names
from persuasion.reading.layouts.record_stream import RecordStream


def read(table: RecordStream) -> RecordStream | None:
    """Choose the export's column of answers, or return None for another file."""
    record = table.sample[0]
    labels = [key for key in record if key in ("label", "cats", "entities")]  # after imported ones
    if not (labels and "id" in record and "Comments" in record):
        return None
    layout = table.layout
    if not (layout.label_column or layout.level_columns):
        column = "cats" if labels[-2:] == ["cats", "entities"] else labels[-1]
        layout = replace(layout, label_column=column)
    if isinstance(cell := record[labels[-1]], str) and not cell.startswith("["):
        layout = replace(layout, label_separator=layout.label_separator or "#")
    export = table.as_format(
        "doccano", layout=layout, consumed=["Comments"], tool_unit="utf16", may_be_unfinished=True
    )
    of_pictures = "text" not in record and upload_names.is_picture(record.get("filename"))
    return upload_names.as_pictures(export, "filename") if of_pictures else export
