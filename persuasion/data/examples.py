"""Examples, and the splits and corpora made of them."""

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


class Unread(str):
    """The empty text of a row that cannot be labelled, and that keeps its place all the same."""

    reason: str

    @classmethod
    def because(cls, reason: str) -> "Unread":
        (found := cls()).reason = reason
        return found


class Span(NamedTuple):
    """The words `text[start:end]`, with their `label` and its `score`."""

    start: int
    end: int
    label: str
    score: float = 1.0


Spans = tuple[Span, ...]


@dataclass(frozen=True, slots=True)
class Origin:
    """Where an example of a mixture comes from, and how that corpus counts."""

    corpus: str
    language: str = "en"
    weight: float = 1.0  # of its terms in the loss
    enriched: bool = False  # its labels are more frequent than in the wild, by design
    train_only: bool = False
    document: str | None = None  # the examples of one stay on one side of every cut


@dataclass(frozen=True, slots=True)
class Example:
    """One text, with what is known of it."""

    id: str  # from the file, or its position from 1
    text: str  # as it was written
    labels: Labels | None = None  # None where the file has no gold labels; () for "no technique"
    spans: Spans | None = None  # None where nobody marked the text
    image: "Picture | None" = None  # its picture, if it has one
    judged: Labels | None = None  # the labels that its annotators looked for; None for all
    translation: str | None = None  # into the run's `data.language`
    source: Origin | None = None

    @property
    def corpus(self) -> str | None:
        """Its name, in a mixture."""
        return self.source.corpus if self.source else None

    def text_in(self, language: str) -> str | None:
        """For a model that reads only the run's language."""
        foreign = self.source and self.source.language != language
        return self.translation or (None if foreign else self.text)

    def with_text(self, text: str) -> "Example":
        """With its image, and without labels or spans."""
        return Example(self.id, text, image=self.image)

    def to_row(self) -> dict[str, Any]:
        """Its id, text and labels, as a dict."""
        return {"id": self.id, "text": self.text, "labels": self.labels}


def _plain_maker() -> Callable[[str, str, Labels | None], Example]:
    own_id, own_text, own_labels, *rest = (vars(Example)[n].__set__ for n in Example.__slots__)
    spans, image, judged, translation, source = rest

    def plain_example(name: str, text: str, labels: Labels | None) -> Example:
        """`Example(name, text, labels)` in half the time, which a large file is worth."""
        own_id(one := object.__new__(Example), name), own_text(one, text), own_labels(one, labels)
        spans(one, None), image(one, None), judged(one, None)
        translation(one, None), source(one, None)
        return one

    return plain_example


plain_example = _plain_maker()


# A split's columns after ids and texts, in the order of an example's fields
COLUMNS = ("labels", "spans", "images", "judged", "translations", "sources")


@dataclass(frozen=True)
class Split:
    """Examples, by columns."""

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
        rows = list(examples)
        labels = [row.labels for row in rows if row.labels is not None]
        labelled = len(labels) == len(rows)
        ids, texts = [row.id for row in rows], [row.text for row in rows]
        split = cls(ids, texts, labels if labelled else None, language)
        more: dict[str, Any] = {
            column: values
            for column, name in zip(COLUMNS[2:], Example.__slots__[4:], strict=True)
            if (values := list(map(attrgetter(name), rows))).count(None) < len(rows)
        }
        split = replace(split, **more)
        if not any(row.spans for row in rows):
            return split
        # A text without labels needs nobody to mark it.
        return replace(split, spans=[() if row.labels == () else row.spans for row in rows])

    @classmethod
    def joined(cls, parts: Sequence["Split"]) -> "Split":
        """The examples of one part after another."""

        def column(name: str, blank: Any = None) -> Any:
            own = [getattr(part, name) for part in parts]
            pairs = zip(own, parts, strict=True)
            cells = [cell for one, part in pairs for cell in one or [blank] * len(part)]
            return cells if any(own) else None

        columns = {name: column(name) for name in COLUMNS}
        if any(part.labels is None for part in parts):
            columns["labels"] = None
        ids, texts, groups = column("ids") or [], column("texts") or [], column("groups", "")
        return replace(parts[0], ids=ids, texts=texts, groups=groups, **columns)

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Example]:
        more: Any = (one or repeat(None) for one in attrgetter(*COLUMNS)(self))
        return map(Example, self.ids, self.texts, *more)

    @property
    def gold(self) -> Sequence[Labels]:
        """The labels of a split that is known to have them."""
        assert self.labels is not None
        return self.labels

    def gold_matrix(self, taxonomy: Taxonomy) -> LabelMatrix:
        """Closed under ancestors. If some labels were not judged, it is masked there."""
        return taxonomy.encode_judged(self.gold, self.judged)

    def target_matrix(self, taxonomy: Taxonomy) -> LabelMatrix:
        """Return what a model may learn, which is the gold and all that the hierarchy implies."""
        return taxonomy.with_implied(self.gold_matrix(taxonomy))

    @property
    def span_labels(self) -> set[str]:
        return {span.label for spans in self.spans or () for span in spans or ()}

    def where(self, wanted: Callable[[Example], object]) -> "Split":
        return self.take([row for row, one in enumerate(self) if wanted(one)])

    def without_labels(self) -> "Split":
        return replace(self, labels=None, spans=None, judged=None)

    def take(self, rows: Sequence[int]) -> "Split":
        columns = ((name, getattr(self, name)) for name in ("ids", "texts", "groups", *COLUMNS))
        own: Any = {name: [one[row] for row in rows] for name, one in columns if one is not None}
        taken = replace(self, **own)
        if "keys" in vars(self):  # they take seconds in a large corpus
            vars(taken)["keys"] = [self.keys[row] for row in rows]
        return taken

    @cached_property
    def keys(self) -> list[str]:
        """Equal for copies. An example without a text goes by its picture."""
        pairs = zip(self.texts, self.images or repeat(None), strict=False)
        return [text_key(text) or (image.digest if image else "") for text, image in pairs]

    @cached_property
    def content_hash(self) -> str:
        labels = None if self.labels is None else [sorted(row) for row in self.labels]
        content = [list(self.ids), list(self.texts), labels, self.language]
        if self.judged or self.translations or self.sources:
            # A weight is a setting, so that mixtures which differ only in weights can be ranked.
            sources = [
                one and _source_fields(replace(one, weight=1.0)) for one in self.sources or ()
            ]
            content += [self.judged, self.translations, sources]  # type: ignore[list-item]
        return digest(content)


_source_fields = attrgetter(*Origin.__slots__)


@dataclass(frozen=True)
class Addition:
    """Texts for training only."""

    split: Split
    hash: str  # the same in every fold
    model_written: bool
    span_fault: str | None
    left_out: int = 0  # since they are also held out


@dataclass(frozen=True)
class CorpusInfo:
    """One corpus of a mixture, as a model card describes it."""

    genre: str | None = None
    credit: str | None = None
    terms: str | None = None
    model_written: bool = False
    weight: float = 1.0


@dataclass(frozen=True)
class Corpus:
    """All choices are made on `tuning`. The first of `evaluation` gives the headline."""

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
        """It is validation, unless that is a corpus which must stay unseen."""
        return self.seen or self.validation

    @property
    def may_have_translations(self) -> bool:
        """Whether `data.translations` means anything: a mixture's languages may differ."""
        return bool(self.about or self.train.translations)

    @cached_property
    def all_train(self) -> Split:
        if not self.added:
            return self.train
        added = (replace(one, id=f"added:{row}") for row, one in enumerate(self.added.split))
        return Split.of([*self.train, *added], self.train.language)

    @property
    def learnt(self) -> dict[str, Split]:
        """All that a model is trained on, with labels or from a teacher."""
        unlabelled = {"data.unlabelled": self.unlabelled.split} if self.unlabelled else {}
        return {"train": self.all_train, **unlabelled}

    @property
    def additions_hash(self) -> str | None:
        hashes = [one and one.hash for one in (self.added, self.unlabelled)]
        return digest(hashes) if any(hashes) else None

    @property
    def weights(self) -> dict[str, float]:
        """Those of its corpora that are not 1."""
        return {name: one.weight for name, one in self.about.items() if one.weight != 1}

    @property
    def images_hash(self) -> str:
        return digest([one and one.digest for one in self.images])

    @property
    def held_out(self) -> dict[str, Split]:
        seen = {SEEN: self.seen} if self.seen else {}
        return {"validation": self.validation, **seen, **self.evaluation}

    @cached_property
    def keeps_backslashes(self) -> bool:
        """Whether a backslash and n stand somewhere that are no line break."""
        splits = (self.all_train, *self.held_out.values())
        plain = (one for one in splits if not (one.written_breaks or self.train.written_breaks))
        return any("\\n" in text for split in plain for text in split.texts)

    @property
    def headline(self) -> str:
        labelled = (name for name, split in self.evaluation.items() if split.labels is not None)
        return next(labelled, "validation")

    @property
    def content_hash(self) -> str:
        splits = {"train": self.train, **self.held_out}
        return digest([[name, split.content_hash] for name, split in splits.items()])


def merged(spans: Iterable[Span]) -> Spans:
    """Those of one label that overlap become one, with the highest score."""
    found: list[Span] = []
    for span in sorted(spans, key=lambda one: (one.label, one.start)):
        if found and (last := found[-1]).label == span.label and span.start < last.end:
            found[-1] = last._replace(
                end=max(last.end, span.end), score=max(last.score, span.score)
            )
        else:
            found.append(span)
    return tuple(sorted(found))


def in_chunks(
    items: Iterable[T], size: int = 1024, weight: Callable[[T], int] = lambda _: 1
) -> Iterator[list[T]]:
    """Each ends with the item by which it reaches that size."""
    chunk, total = [], 0
    for item in items:
        chunk.append(item)
        if (total := total + weight(item)) >= size:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk


def well_formed(text: str) -> str:
    """Half an emoji becomes the replacement character, so that offsets stay as they are."""
    return SURROGATE.sub("\ufffd", text) if SURROGATE.search(text) else text


def numbered(items: Iterable[str | Example]) -> list[Example]:
    """A bare text gets its position, from 1, as its id."""
    found = []
    for number, one in enumerate(items, 1):
        example = one if isinstance(one, Example) else Example(str(number), one, None)
        if not isinstance(text := example.text, str):  # such as pandas' NaN
            raise UserError(f"Text {number} is {text!r:.40}. Give a string, or leave it out.")
        found.append(example if (whole := well_formed(text)) is text else example.with_text(whole))
    return found
