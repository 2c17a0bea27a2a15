"""Labelling a file of any size."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from persuasion.base.console import counted, log, one_line, progress
from persuasion.base.errors import BAD_DOCUMENT, BAD_PICTURE, NO_ANSWER, UserError, some
from persuasion.data.examples import Example, in_chunks
from persuasion.data.taxonomy import Taxonomy
from persuasion.data.translation import Translator, report_failures, translate
from persuasion.inference.inputs import with_meant_texts
from persuasion.inference.model import Model, Options
from persuasion.inference.prediction import Prediction

Labelled = tuple[Example, Prediction]
UNTRANSLATED = "not translated"
MOST_DOCUMENTS = 10  # that are listed
A_TEXT = 500  # characters that a short text counts as, in the size of a chunk


def label_stream(
    model: Model,
    examples: Iterator[Example],
    options: Options,
    translator: Translator | None = None,
) -> Iterator[Labelled]:
    slow = options.windows or (options.spans and not model.decision.has_spans)
    size, pairs = A_TEXT * (32 if slow else 1024), with_meant_texts(examples)
    with progress("labelling", None, "text") as bar:
        for chunk in in_chunks(pairs, size, lambda pair: max(A_TEXT, len(pair[1]))):
            originals = [one for one, _ in chunk]
            if translator:
                found = _in_translation(model, originals, options, translator)
            else:
                found = model.label([one.with_text(text) for one, text in chunk], options)
            yield from zip(originals, found, strict=True)
            bar.update(len(chunk))


def _in_translation(
    model: Model, examples: list[Example], options: Options, translator: Translator
) -> list[Prediction]:
    results = translate(translator, [one.text for one in examples])
    report_failures("input", [one.id for one in examples], results)
    pairs = zip(examples, results, strict=True)
    found = model.label(
        [one.with_text(one.text and (result.text or "")) for one, result in pairs], options
    )
    return [
        model.skipping(f"{UNTRANSLATED}: {result.failure}", options)
        if result.failure
        else replace(one, found_in=None)  # they would lie in the translation
        for one, result in zip(found, results, strict=True)
    ]


class Omissions:
    """The ids of the texts that were skipped or cut, by the reason."""

    def __init__(self, ways_on: str = "Add --any-language to label them as they are.") -> None:
        self.ways_on = ways_on  # for texts in a foreign language
        self.skipped: dict[str, list[str]] = defaultdict(list)
        self.cut: list[str] = []

    def counting(self, labelled: Iterable[Labelled]) -> Iterator[Labelled]:
        """Pass them on, and raise at their end if every one was skipped."""
        any_read = False
        for example, found in labelled:
            if found.skipped:
                self.skipped[found.skipped].append(example.id)
            self.cut += [example.id] if found.cut else []
            any_read |= not found.skipped
            yield example, found
        if self.skipped and not any_read:
            raise UserError(" ".join(["No text was labelled.", *self.lines(), *self._advice()]))

    @property
    def untranslated(self) -> int:
        return sum(len(ids) for why, ids in self.skipped.items() if why.startswith(UNTRANSLATED))

    @property
    def unanswered(self) -> int:
        return sum(len(ids) for why, ids in self.skipped.items() if why.startswith(NO_ANSWER))

    @property
    def unreadable(self) -> int:
        return sum(
            len(ids)
            for why, ids in self.skipped.items()
            if why.startswith((BAD_PICTURE, BAD_DOCUMENT))
        )

    def lines(self) -> list[str]:
        found = [
            f"Skipped {counted(len(ids), 'text')} (ids {some(ids)}): {why}."
            for why, ids in self.skipped.items()
        ]
        if self.cut:
            cut = counted(len(self.cut), "text")
            found.append(
                f"Without windows, only the start of {cut} was read (ids {some(self.cut)})."
            )
        return found

    def log(self) -> None:
        for line in (*self.lines(), *self._advice()):
            log.info(line)

    def _advice(self) -> list[str]:
        return [self.ways_on] if any("translate it" in why for why in self.skipped) else []


class PassageCount:
    """A document's figure is the share of its passages that were flagged.

    Its highest score would pass a threshold by chance alone, if it is long enough.
    """

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.leaves = set(taxonomy.leaves)
        self.read, self.flagged = Counter[str](), Counter[str]()
        self.labels: dict[str, Counter[str]] = defaultdict(Counter)

    def counting(self, labelled: Iterable[Labelled]) -> Iterator[Labelled]:
        for example, found in labelled:
            if not found.skipped:
                self.read[document := example.id.rpartition("#")[0]] += 1
                self.flagged[document] += bool(found.labels)
                self.labels[document].update(one for one in found.labels if one in self.leaves)
            yield example, found

    def lines(self) -> list[str]:
        found = []
        for name, read in list(self.read.items())[:MOST_DOCUMENTS]:
            each = (f"{label} in {n / read:.0%}" for label, n in self.labels[name].most_common(3))
            hits = self.flagged[name]
            flagged = f"{hits} of {counted(read, 'passage')} ({hits / read:.0%})"
            found.append(
                one_line(", ".join([f"{name}: the model flagged {flagged}", *each]), 300) + "."
            )
        if len(self.read) > MOST_DOCUMENTS:
            found.append(
                f"For all {len(self.read):,}, run `persuasion analyse` with --by document."
            )
        return found
