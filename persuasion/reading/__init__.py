"""This package reads users' data files, in all the forms of docs/reference/file-formats.md.

It reads a file rightly, or stops and names the cause and the option to set. It reports whatever it
leaves out, splits or joins. `file_reader` leads a file through `data_file` (bytes to text),
`parsers` (text to records), `layouts` (a tool's records to plain ones), `records` and `labels`
(records to votes), `joining` and `file_spans`.
"""

from collections.abc import Iterator
from pathlib import Path

from persuasion.config.file_layout import FileLayout
from persuasion.data.examples import Example
from persuasion.data.taxonomy import Taxonomy
from persuasion.reading.file_reader import Reading
from persuasion.reading.labels.naming import Inferred

__all__ = ["Reading", "read_examples"]


def read_examples(
    path: Path | str,
    taxonomy: Taxonomy | Inferred | None = None,
    layout: FileLayout | None = None,
    *,
    need_text: bool = True,
    need_labels: bool = False,
    skip_labels: bool = False,
    as_written: bool = False,
) -> Iterator[Example]:
    r"""Yield the examples of a data file, a document or a folder.

    The format is recognised by the content. Memory does not grow with the file, unless it has
    spans, or rows that may have to be joined.

    Args:
        path: The file or folder. `-` is standard input.
        taxonomy: The labels that the file may have, which then take its spelling. Without one,
            any label is accepted.
        layout: The columns, the encoding and whatever else the content does not show.
        need_text: Whether to refuse a file without texts. Otherwise its texts are empty.
        need_labels: Whether to refuse a file without labels. Otherwise its labels are `None`.
        skip_labels: Whether to leave the labels unread, so that no row is joined or left out.
        as_written: Whether a text keeps the CRLF that its cell has, and offsets count both.

    Returns:
        An iterator of `Example`, in the file's order. Missing ids count from 1.

    Raises:
        UserError: While iterating, if the file is malformed or could be read in several ways.
            The message names the file, the place and the fix.

    Examples:
        >>> import persuasion
        >>> from pathlib import Path
        >>> _ = Path("posts.csv").write_text("story,labels\nAll lies!,doubt;smears\nGood day,")
        >>> layout = persuasion.FileLayout(text_column="story")
        >>> for example in persuasion.read_examples("posts.csv", persuasion.semeval(), layout):
        ...     print(example.id, example.text, example.labels)
        1 All lies! ('Doubt', 'Smears')
        2 Good day ()
    """
    reading = Reading(
        path, taxonomy, layout, need_text, need_labels, skip_labels, as_written=as_written
    )
    return reading.stream()
