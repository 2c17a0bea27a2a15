"""Records on their way through the layouts, and what the layouts have in common."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

from persuasion.base.errors import some
from persuasion.config.settings import FileLayout
from persuasion.reading.columns import Record
from persuasion.reading.data_file import BadCell, DataFile, Row
from persuasion.reading.labels.cells import PRINTED_LIST, unprinted
from persuasion.reading.labels.naming import Naming
from persuasion.reading.names import NO_LABEL, fold

SAMPLE_ROWS = 200
FEW_ANSWERS = 10  # among fewer, no label need come twice


@dataclass(frozen=True)
class LeftOut:
    """This stands in the place of a row's labels, and says why nobody gave any."""

    reason: str


@dataclass
class RecordStream:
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
        first = list(islice(self.rows, SAMPLE_ROWS))
        self.sample, self.rows = [row.cells for row in first], chain(first, self.rows)

    @property
    def columns(self) -> Record:
        """Every column of the first records, each with a value that is not empty, if it has one."""
        found: Record = {}
        for record in self.sample:
            found |= {key: one for key, one in record.items() if found.get(key) in (None, "", [])}
        return found

    def as_format(self, name: str, **changes: Any) -> "RecordStream":
        self.source.formats.append(name)
        return replace(self, **changes)


def structured(cell: Any) -> Any:
    """A list or an object, also where a table holds it as text. Any other cell stays as it is."""
    if isinstance(cell, str) and cell[:1] in ("[", "{") and PRINTED_LIST.fullmatch(cell):
        try:
            return cell if isinstance(value := unprinted(cell), str) and value else value or []
        except BadCell:
            return cell
    return cell


def root_of(column: str | None) -> str:
    """The first step of a dotted name."""
    return (column or "").partition(".")[0]


def one_question(questions: Sequence[str]) -> str:
    if len(questions) > 1:
        raise BadCell(
            f"the labels could be in {some(questions, 12)}. Set `label_column` to one, or to "
            f"several, as in '{','.join(questions[:2])}'."
        )
    return questions[0]


def refuse_free_text(question: str, answers: Iterable[Any]) -> None:
    """Some exports do not name a question's kind. But labels repeat, and comments do not."""
    cells = map(structured, answers)
    items = (item for cell in cells for item in (cell if isinstance(cell, list) else [cell]))
    texts = Counter(one for one in items if isinstance(one, str) and fold(one) not in NO_LABEL)
    once = [text for text, count in texts.items() if count == 1]
    if len(once) >= FEW_ANSWERS and len(once) > 2 / 3 * texts.total():
        raise BadCell(
            f"the answers to {question!r} look like free text, such as {once[0][:40]!r}. Export "
            "a question for labels. If these are labels, set `label_column` to that question."
        )


def disagreement(example: str) -> BadCell:
    return BadCell(
        f"the annotators of {example[:60]!r} disagree. Set `label_threshold` to the number of "
        "them that must give a label; with 1, any one will do."
    )
