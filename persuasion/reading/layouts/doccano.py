"""doccano's exports, which are plain records. What matters is how the tool behaves."""

from dataclasses import replace

from persuasion.reading.layouts import upload_names
from persuasion.reading.layouts.record_stream import RecordStream


def read(table: RecordStream) -> RecordStream | None:
    first = table.sample[0]
    labels = [key for key in first if key in ("label", "cats", "entities")]  # after imported ones
    if not (labels and "id" in first and "Comments" in first):
        return None
    layout = table.layout
    if not (layout.label_column or layout.level_columns):
        own = "cats" if labels[-2:] == ["cats", "entities"] else labels[-1]
        layout = replace(layout, label_column=own)
    if isinstance(first[labels[-1]], str) and not str(first[labels[-1]]).startswith("["):
        layout = replace(layout, label_separator=layout.label_separator or "#")
    found = table.as_format(
        "doccano", layout=layout, consumed=["Comments"], tool_unit="utf16", may_be_unfinished=True
    )
    of_pictures = "text" not in first and upload_names.is_picture(first.get("filename"))
    return upload_names.as_pictures(found, "filename") if of_pictures else found
