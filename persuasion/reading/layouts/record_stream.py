"""This module carries records through the layouts, and has what the layouts share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

from persuasion.base.errors import first_few
from persuasion.config.file_layout import FileLayout
from persuasion.reading.columns import Record, as_list
from persuasion.reading.data_file import BadCell, DataFile, Row
from persuasion.reading.labels.cells import PRINTED_LIST, unprinted
from persuasion.reading.labels.naming import Naming
from persuasion.reading.names import NO_LABEL, fold

SAMPLE_ROWS = 200
FEW_ANSWERS = 10  # among fewer, no label need come twice


@dataclass(frozen=True)
class LeftOut:
    """A row has this in the place of its labels, with the reason why nobody gave any."""

    reason: str


@dataclass
class RecordStream:
    """A record stream has the rows, a sample of the first, and what the layouts have found out."""

    source: DataFile
    rows: Iterator[Row]
    layout: FileLayout
    naming: Naming | None  # without it, labels are not read, and every row is kept
    is_sheet: bool | None = False  # an empty cell is a row not yet labelled; None leaves it open
    of_predictions: bool = False  # an empty cell is a model's answer
    by_annotator: bool = False  # rows with one id are opinions, which may differ
    by_text: bool = False  # rows with one text are one example, whatever their ids
    consumed: Iterable[str] = ()  # columns that the tool's rules have used
    tool_unit: str | None = None  # in which its tool usually counts offsets
    may_be_unfinished: bool = False  # a row without a label may never have been opened
    sample: list[Record] = field(init=False)

    def __post_init__(self) -> None:
        first_rows = list(islice(self.rows, SAMPLE_ROWS))
        self.sample, self.rows = [row.cells for row in first_rows], chain(first_rows, self.rows)

    @property
    def columns(self) -> Record:
        """The sample's columns each come with a value that is not empty, if they have one."""
        values: Record = {}
        for record in self.sample:
            for key, cell in record.items():
                if values.get(key) in (None, "", []):
                    values[key] = cell
        return values

    def cells(self, *columns: str) -> list[Any]:
        """Return the sample's cells in these columns."""
        return [record.get(column) for record in self.sample for column in columns]

    def as_format(self, name: str, **changes: Any) -> "RecordStream":
        """Note that the file has this format, and return the stream with the changes."""
        self.source.formats.append(name)
        return replace(self, **changes)


def structured(cell: Any) -> Any:
    """Return a list or an object that a table holds as text, and any other cell as it is."""
    if isinstance(cell, str) and cell[:1] in ("[", "{") and PRINTED_LIST.fullmatch(cell):
        try:
            return cell if isinstance(value := unprinted(cell), str) and value else value or []
        except BadCell:
            return cell
    return cell


def root_of(column: str | None) -> str:
    """Return the first step of a dotted name."""
    return (column or "").partition(".")[0]


def one_question(questions: Sequence[str]) -> str:
    """Return the only question, or ask which holds the labels."""
    if len(questions) > 1:
        raise BadCell(
            f"the labels could be in {first_few(questions, 12)}. Set `label_column` to one, or to "
            f"several, as in '{','.join(questions[:2])}'."
        )
    return questions[0]


def refuse_free_text(question: str, answers: Iterable[Any]) -> None:
    """Stop at answers that seldom repeat, since some exports do not name a question's kind."""
    items = chain(*(as_list(structured(answer)) for answer in answers))
    texts = Counter(text for text in items if isinstance(text, str) and fold(text) not in NO_LABEL)
    once = [text for text, count in texts.items() if count == 1]
    if len(once) >= FEW_ANSWERS and len(once) > 2 / 3 * texts.total():
        raise BadCell(
            f"the answers to {question!r} look like free text, such as {once[0][:40]!r}. Export "
            "a question for labels. If these are labels, set `label_column` to that question."
        )


def disagreement(example: str) -> BadCell:
    """Return the error for annotators who gave one example different labels."""
    return BadCell(
        f"the annotators of {example[:60]!r} disagree. Set `label_threshold` to the number of "
        "them that must give a label; with 1, any one will do."
    )
