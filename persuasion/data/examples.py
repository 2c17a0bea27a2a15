"""This module holds examples, and the splits and corpora that are made of them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from persuasion.base.errors import UserError
from persuasion.base.files import digest
from persuasion.data.taxonomy import LabelMatrix, Taxonomy
from persuasion.data.text_keys import text_key

if TYPE_CHECKING:
    from persuasion.data.images.picture import Picture

T = TypeVar("T")
Labels = tuple[str, ...]
SURROGATE = re.compile("[\ud800-\udfff]")
SEEN = "validation.seen"  # no split of a user's has a dot in its name
DESCRIBED = "descriptions"  # the corpus of a run without training texts
WRITTEN_BY = "written_by"  # the field by which `persuasion augment` marks each row


class Span(NamedTuple):
    """A span marks the words `text[start:end]` as carrying a label. It is a named tuple.

    Attributes:
        start: The offset of its first character.
        end: The offset after its last character.
        label: The label that the words carry.
        score: How strongly they carry it. For an explanation, it is how far the label's
            probability falls without them. A gold span has 1.

    Examples:
        >>> import persuasion
        >>> span = persuasion.Span(6, 19, "Name calling/Labeling")
        >>> "These crooked liars again!"[span.start : span.end]
        'crooked liars'
    """

    start: int
    end: int
    label: str
    score: float = 1.0


Spans = tuple[Span, ...]


@dataclass(frozen=True, slots=True)
class Origin:
    """An origin says which corpus of a mixture an example comes from, and how that one counts."""

    corpus: str
    language: str = "en"
    weight: float = 1.0  # of its terms in the loss
    enriched: bool = False  # its labels are more frequent than in the wild, by design
    train_only: bool = False
    document: str | None = None  # the examples of one stay on one side of every cut


@dataclass(frozen=True, slots=True)
class Example:
    """An example is one text, with what is known of it. It cannot be changed.

    Attributes:
        id: Its id in the file, or else its position from 1.
        text: The text, as it was written.
        labels: Its gold labels. None means that the file has none, and `()` that no label fits.
        spans: Its gold spans, or None where nobody marked the text.
        image: Its picture, if it has one.
        judged: The labels that its annotators looked for, or None for all.
        translation: The text in the run's `data.language`, if a translation is known.
        source: In a mixture, the corpus that it comes from, with its language and weight.
        skipped: Why its file gave no text, for a row that only keeps its place among others.

    Examples:
        >>> import persuasion
        >>> example = persuasion.Example("1", "Everyone is doing it.", ("Bandwagon",))
        >>> example.to_row()
        {'id': '1', 'text': 'Everyone is doing it.', 'labels': ('Bandwagon',)}
    """

    id: str
    text: str
    labels: Labels | None = None
    spans: Spans | None = None
    image: "Picture | None" = None
    judged: Labels | None = None
    translation: str | None = None
    source: Origin | None = None
    skipped: str | None = None

    @property
    def corpus(self) -> str | None:
        """The name of its corpus is known only in a mixture, and is None elsewhere."""
        return self.source.corpus if self.source else None

    def text_in(self, language: str) -> str | None:
        """Return the text for a model that reads only that language, or None if there is none."""
        foreign = self.source and self.source.language != language
        return self.translation or (None if foreign else self.text)

    def with_text(self, text: str) -> "Example":
        """Return an example of another text, with this id and image, but no labels."""
        return Example(self.id, text, image=self.image, skipped=self.skipped)

    def to_row(self) -> dict[str, Any]:
        """Return the example as a row for a table.

        Returns:
            A dict with its `id`, `text` and `labels`.
        """
        return {"id": self.id, "text": self.text, "labels": self.labels}


# A split's columns after ids and texts, in the order of an example's fields
COLUMNS = ("labels", "spans", "images", "judged", "translations", "sources")


@dataclass(frozen=True)
class Split:
    """A split holds examples by columns, and yields an `Example` for each row."""

    ids: Sequence[str]
    texts: Sequence[str]
    labels: Sequence[Labels] | None
    language: str = "en"
    groups: Sequence[str] | None = None  # each example's value in `group_column`
    spans: Sequence[Spans | None] | None = None
    images: Sequence["Picture | None"] | None = None
    written_breaks: bool = False  # whether its file writes a line break as backslash and n
    judged: Sequence[Labels | None] | None = None
    translations: Sequence[str | None] | None = None
    sources: Sequence[Origin | None] | None = None

    @classmethod
    def of(cls, examples: Iterable[Example], language: str = "en") -> "Split":
        """Return a split of these examples. It has labels only if every one of them has."""
        rows = list(examples)
        labels = [row.labels for row in rows if row.labels is not None]
        labelled = len(labels) == len(rows)
        ids, texts = [row.id for row in rows], [row.text for row in rows]
        split = cls(ids, texts, labels if labelled else None, language)
        columns: dict[str, Any] = {
            column: values
            for column, name in zip(COLUMNS[2:], Example.__slots__[4:-1], strict=True)
            if (values := list(map(attrgetter(name), rows))).count(None) < len(rows)
        }
        split = replace(split, **columns)
        if not any(row.spans for row in rows):
            return split
        # A text without labels needs nobody to mark it.
        return replace(split, spans=[() if row.labels == () else row.spans for row in rows])

    @classmethod
    def joined(cls, parts: Sequence["Split"]) -> "Split":
        """Return a split with the examples of one part after another."""

        def column(name: str, blank: Any = None) -> Any:
            of_parts = [getattr(part, name) for part in parts]
            pairs = zip(of_parts, parts, strict=True)
            cells = [cell for its_cells, part in pairs for cell in its_cells or [blank] * len(part)]
            return cells if any(of_parts) else None

        columns = {name: column(name) for name in COLUMNS}
        if any(part.labels is None for part in parts):
            columns["labels"] = None
        ids, texts, groups = column("ids") or [], column("texts") or [], column("groups", "")
        return replace(parts[0], ids=ids, texts=texts, groups=groups, **columns)

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Example]:
        columns: Any = (column or repeat(None) for column in attrgetter(*COLUMNS)(self))
        return map(Example, self.ids, self.texts, *columns)

    @property
    def gold(self) -> Sequence[Labels]:
        """These are the labels of a split that is known to have them."""
        assert self.labels is not None
        return self.labels

    def gold_matrix(self, taxonomy: Taxonomy) -> LabelMatrix:
        """Return the gold labels, closed under ancestors and masked where not judged."""
        return taxonomy.encode_judged(self.gold, self.judged)

    def target_matrix(self, taxonomy: Taxonomy) -> LabelMatrix:
        """Return what a model may learn, which is the gold and all that the hierarchy implies."""
        return taxonomy.with_implied(self.gold_matrix(taxonomy))

    @property
    def span_labels(self) -> set[str]:
        return {span.label for spans in self.spans or () for span in spans or ()}

    def where(self, is_wanted: Callable[[Example], object]) -> "Split":
        return self.take([row for row, example in enumerate(self) if is_wanted(example)])

    def without_labels(self) -> "Split":
        return replace(self, labels=None, spans=None, judged=None)

    def take(self, rows: Sequence[int]) -> "Split":
        columns = ((name, getattr(self, name)) for name in ("ids", "texts", "groups", *COLUMNS))
        columns_taken: Any = {
            name: [column[row] for row in rows] for name, column in columns if column is not None
        }
        part = replace(self, **columns_taken)
        if "keys" in vars(self):  # they take seconds in a large corpus
            vars(part)["keys"] = [self.keys[row] for row in rows]
        return part

    @cached_property
    def keys(self) -> list[str]:
        """A key is equal for copies of a text. An example without a text goes by its picture."""
        pairs = zip(self.texts, self.images or repeat(None), strict=False)
        return [text_key(text) or (image.digest if image else "") for text, image in pairs]

    @cached_property
    def content_hash(self) -> str:
        labels = None if self.labels is None else [sorted(row) for row in self.labels]
        content = [list(self.ids), list(self.texts), labels, self.language]
        if self.judged or self.translations or self.sources:
            # A weight is a setting, so that mixtures which differ only in weights can be ranked.
            sources = [
                source and _source_fields(replace(source, weight=1.0))
                for source in self.sources or ()
            ]
            content += [self.judged, self.translations, sources]  # type: ignore[list-item]
        return digest(content)


_source_fields = attrgetter(*Origin.__slots__)


@dataclass(frozen=True)
class Addition:
    """An addition holds texts that are for training only."""

    split: Split
    hash: str  # the same in every fold
    model_written: bool
    span_fault: str | None
    left_out: int = 0  # since they are also held out


@dataclass(frozen=True)
class CorpusInfo:
    """A model card says these things of each corpus of a mixture."""

    genre: str | None = None
    credit: str | None = None
    terms: str | None = None
    model_written: bool = False
    model_labelled: bool = False
    weight: float = 1.0


@dataclass(frozen=True)
class Corpus:
    """A corpus holds a taxonomy and the splits of a run.

    All choices are made on `tuning`. The first of `evaluation` gives the headline.
    """

    name: str
    taxonomy: Taxonomy
    train: Split
    validation: Split
    evaluation: dict[str, Split] = field(default_factory=dict)
    caveat: str | None = None  # to be shown wherever its scores are
    trained_on: tuple[str, ...] = ("train",)
    inferred: bool = False  # whether the taxonomy came from the data
    groups_hash: str | None = None  # of all its groups, however it is cut afterwards
    spans_hash: str | None = None  # the same. Neither is part of `content_hash`
    images: tuple["Picture | None", ...] = ()  # the same, but hashed only for a model that sees
    span_fault: str | None = None  # why a file's spans could not be read
    added: Addition | None = None  # not in `content_hash`, so runs with and without it compare
    unlabelled: Addition | None = None
    dropped_copies: int = 0  # examples left out of train or validation, as copies of held-out ones
    folds: tuple[str, ...] = ()  # for a refit, `validation` joins the splits with these hashes
    about: dict[str, CorpusInfo] = field(default_factory=dict)  # each corpus of a mixture
    described: bool = False  # validation is the labels' descriptions, on which nothing is chosen
    left_out: str | None = None  # the corpus that `validation` is, in a fold by corpus
    seen: Split | None = None  # and the other corpora's validation

    @property
    def tuning(self) -> Split:
        """Choices are made on this split: validation, unless that corpus must stay unseen."""
        return self.seen or self.validation

    @property
    def may_have_translations(self) -> bool:
        """`data.translations` may apply, as it has some or is a mixture of any languages."""
        return bool(self.about or self.train.translations)

    @cached_property
    def all_train(self) -> Split:
        if not self.added:
            return self.train
        rows = enumerate(self.added.split)
        added = (replace(example, id=f"added:{row}") for row, example in rows)
        return Split.of([*self.train, *added], self.train.language)

    @property
    def learnt(self) -> dict[str, Split]:
        """These splits are all that a model is trained on, with labels or from a teacher."""
        unlabelled = {"data.unlabelled": self.unlabelled.split} if self.unlabelled else {}
        return {"train": self.all_train, **unlabelled}

    @property
    def additions_hash(self) -> str | None:
        hashes = [addition and addition.hash for addition in (self.added, self.unlabelled)]
        return digest(hashes) if any(hashes) else None

    @property
    def weights(self) -> dict[str, float]:
        """These are the weights of its corpora, where they are not 1."""
        return {name: info.weight for name, info in self.about.items() if info.weight != 1}

    @property
    def images_hash(self) -> str:
        return digest([image and image.digest for image in self.images])

    @property
    def held_out(self) -> dict[str, Split]:
        seen = {SEEN: self.seen} if self.seen else {}
        return {"validation": self.validation, **seen, **self.evaluation}

    @cached_property
    def keeps_backslashes(self) -> bool:
        """Backslashes are kept if somewhere a backslash and n are no line break."""
        splits = (self.all_train, *self.held_out.values())
        literal = (split for split in splits if not split.written_breaks)
        texts = (text for split in literal for text in split.texts)
        return not self.train.written_breaks and any("\\n" in text for text in texts)

    @property
    def headline(self) -> str:
        labelled = (name for name, split in self.evaluation.items() if split.labels is not None)
        return next(labelled, "validation")

    @property
    def content_hash(self) -> str:
        splits = {"train": self.train, **self.held_out}
        return digest([[name, split.content_hash] for name, split in splits.items()])


def merged(spans: Iterable[Span]) -> Spans:
    """Join overlapping spans of one label into one, which has their highest score."""
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.label, span.start)):
        if joined and (previous := joined[-1]).label == span.label and span.start < previous.end:
            end, score = max(previous.end, span.end), max(previous.score, span.score)
            joined[-1] = previous._replace(end=end, score=score)
        else:
            joined.append(span)
    return tuple(sorted(joined))


def in_chunks(
    items: Iterable[T], size: int = 1024, weight: Callable[[T], int] = lambda _: 1
) -> Iterator[list[T]]:
    """Yield lists of the items, each ending with the one by which its weight reaches `size`."""
    chunk, total = [], 0
    for item in items:
        chunk.append(item)
        if (total := total + weight(item)) >= size:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk


def well_formed(text: str) -> str:
    """Replace each half of an emoji by the replacement character, which keeps all offsets."""
    return SURROGATE.sub("\ufffd", text) if SURROGATE.search(text) else text


def numbered(texts: Iterable[str | Example]) -> list[Example]:
    """Return well-formed examples. A bare text gets its position, from 1, as its id."""
    examples = []
    for number, entry in enumerate(texts, 1):
        example = entry if isinstance(entry, Example) else Example(str(number), entry, None)
        if not isinstance(text := example.text, str):  # such as pandas' NaN
            raise UserError(f"Text {number} is {text!r:.40}. Give a string, or leave it out.")
        mended = well_formed(text)
        examples.append(example if mended is text else example.with_text(mended))
    return examples
