"""This module declares the settings that say how a data file is read."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from persuasion.base.errors import UserError
from persuasion.config.constraints import OneOf

TEXT_FORMATS = ("lines", "whole", "document", "table", "json", "fasttext", "conll")
OFFSET_UNITS = (
    *("characters", "utf16", "graphemes", "bytes", "lf", "crlf", "inclusive", "from-1"),
    *("tokens", "tokens-inclusive"),
)
BLANKS = ("absent", "unjudged")
OCR_WHEN = ("auto", "always", "never")
CHOICES = {"read_as": TEXT_FORMATS, "offsets": OFFSET_UNITS, "ocr": OCR_WHEN, "blanks": BLANKS}


@dataclass
class FileLayout:
    """A file layout says how to read a data file, where its content does not.

    Most files need none of it. A column is given by its name, by a dotted name for a nested field,
    or by its position from 0, as a string such as `"0"`.

    Attributes:
        text_column: The column that holds the texts. With several, as in `title,body`, each is a
            paragraph of the text.
        label_column: The column that holds the labels. Several are given as `a,b` or as `topic_*`.
        id_column: The column that holds the ids. Without one, or with `none`, the rows count
            from 1.
        label_names: A file with one label's name a line, for labels given as indexes or 0/1
            vectors.
        label_separator: What stands between the labels in a cell. `none` keeps the cell whole.
        label_map: A YAML file that renames or drops labels.
        header: Whether the table's first row names the columns.
        delimiter: What stands between a table's cells. Write `tab` for a tab.
        encoding: The encoding of a file that is not Unicode, such as `cp1251`.
        sheet: The name of the sheet to read from a workbook.
        level_columns: One column for each level of a tree of labels, from the top, such as
            `top,sub`. It takes the place of `label_column`.
        path_separator: What stands between the levels of one label, by default `>`. `none` keeps
            the name whole.
        label_threshold: The least number of votes, or the least share, that gives a label.
        read_as: The kind of text file, where its content misleads: `lines` (one text a line),
            `whole` (one text), `document` (a text for each passage), `table`, `json`, `fasttext` or
            `conll`.
        group_column: A column, such as the language, for each of whose values scores are given too.
        span_column: The column that holds spans, where they stand beside the labels.
        offsets: What the offsets of spans count: `characters`, `utf16`, `graphemes`, `bytes`, `lf`,
            `crlf`, `inclusive`, `from-1`, `tokens` or `tokens-inclusive`. By default the file's
            spans tell.
        finished: Whether annotators looked at the rows without a label. True keeps those as
            negatives, and false leaves them out.
        image_column: The column that holds the paths of images, relative to the table's folder.
        image_folder: A folder in which images are also looked up by their names.
        ocr: When a row's text is read from its image: `auto` (if the row has no text), `always` or
            `never`.
        ocr_script: The script of the text in images, such as `latin`, `cyrillic` or `arabic`, or
            the `.onnx` file of a recogniser.
        judged: The labels that annotators looked for. All others count as unknown, not as absent.
        judged_column: The column that lists, for each row, the labels that annotators looked for.
            By default it is the one called `judged`.
        translation_column: The column that holds each text's translation into `data.language`, for
            `data.translations`.
        blanks: What an empty cell means among the zeros of a label's column: `absent` or
            `unjudged`.
        facts: A table with a row for each document, such as its speaker, party and date. One of
            its columns has the files' names.

    Examples:
        >>> import persuasion
        >>> with open("posts.csv", "w") as file:
        ...     print("post,tags", file=file)
        ...     print("Vote for us!,Slogans/Doubt", file=file)
        >>> layout = persuasion.FileLayout("post", "tags", label_separator="/")
        >>> for example in persuasion.read_examples("posts.csv", layout=layout):
        ...     print(example.text, example.labels)
        Vote for us! ('Slogans', 'Doubt')
    """

    text_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    label_names: str | None = None
    label_separator: str | None = None
    label_map: str | None = None
    header: bool | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    level_columns: str | None = None
    path_separator: str | None = None
    label_threshold: float | None = None
    read_as: Annotated[str, OneOf(TEXT_FORMATS)] | None = None
    group_column: str | None = None
    span_column: str | None = None
    offsets: Annotated[str, OneOf(OFFSET_UNITS)] | None = None
    finished: bool | None = None
    image_column: str | None = None
    image_folder: str | None = None
    ocr: Annotated[str, OneOf(OCR_WHEN)] = "auto"
    ocr_script: str | None = None
    judged: list[str] | None = None
    judged_column: str | None = None
    translation_column: str | None = None
    blanks: Annotated[str, OneOf(BLANKS)] | None = None
    facts: str | None = None

    def checked(self) -> "FileLayout":
        """Return the layout, or raise if its fields are out of range or exclude each other."""
        for key, kind in FileLayout.__annotations__.items():
            if kind == str | None and not isinstance(
                value := getattr(self, key), str | Path | None
            ):
                raise UserError(f"`{key}` is {value!r}. Give a string, such as '0' or 'a,b'.")
        if isinstance(self.judged, str):
            raise UserError(f"`judged` is {self.judged!r}. Give a list of labels.")
        if self.label_column and self.level_columns:
            raise UserError("Set `label_column` or `level_columns`, not both.")
        for key, choices in CHOICES.items():
            if (value := getattr(self, key)) not in (None, *choices):
                raise UserError(f"`{key}` is {value!r}. Give {', '.join(choices)}.")
        if self.label_threshold is not None and not 0 < self.label_threshold < math.inf:
            raise UserError("`label_threshold` must be a number above 0, such as 2 or 0.5.")
        return self
