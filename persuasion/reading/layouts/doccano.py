"""doccano's exports, which are plain records. What matters is how the tool behaves."""

from persuasion.reading.layouts import uploads
from persuasion.reading.layouts.table import Table

# Its page counts as JavaScript does, or else in graphemes. Imported spans stay as they came.
UNITS = ("utf16", "graphemes", "characters")


def read(table: Table) -> Table | None:
    first = table.sample[0]
    labels = first.keys() & {"label", "cats", "entities"}
    if not (labels and "id" in first and "Comments" in first):
        return None
    found = table.as_format("doccano", consumed=["Comments"], units=UNITS, may_be_unfinished=True)
    of_pictures = "text" not in first and uploads.is_picture(first.get("filename"))
    return uploads.as_pictures(found, "filename") if of_pictures else found
