"""This module labels a file of any size, and counts what was skipped or flagged on the way."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from persuasion.base.console import log, one_line, pluralize, progress
from persuasion.base.errors import BAD_DOCUMENT, BAD_PICTURE, NO_ANSWER, UserError, first_few
from persuasion.data.examples import Example, in_chunks
from persuasion.data.taxonomy import Taxonomy
from persuasion.data.translation import Translator, report_failures, translate
from persuasion.inference.inputs import with_meant_texts
from persuasion.inference.model import Model, Options
from persuasion.inference.prediction import Prediction

Labelled = tuple[Example, Prediction]
UNTRANSLATED = "not translated"
FOREIGN_ADVICE = "Add --any-language to label them as they are."
MOST_DOCUMENTS = 10  # that are listed
LEAST_CHARACTERS = 500  # characters that a short text counts as, in the size of a chunk


def label_stream(
    model: Model,
    examples: Iterator[Example],
    options: Options,
    translator: Translator | None = None,
) -> Iterator[Labelled]:
    """Yield each example with its prediction, holding only a chunk of them at a time."""
    is_slow = options.windows or (options.spans and not model.decision.has_spans)
    size, pairs = LEAST_CHARACTERS * (32 if is_slow else 1024), with_meant_texts(examples)
    with progress("labelling", None, "text") as bar:
        for chunk in in_chunks(pairs, size, lambda pair: max(LEAST_CHARACTERS, len(pair[1]))):
            originals = [example for example, _ in chunk]
            if translator:
                predictions = _in_translation(model, originals, options, translator)
            else:
                as_meant = [example.with_text(text) for example, text in chunk]
                predictions = model.label(as_meant, options)
            yield from zip(originals, predictions, strict=True)
            bar.update(len(chunk))


def _in_translation(
    model: Model, examples: list[Example], options: Options, translator: Translator
) -> list[Prediction]:
    translations = translate(translator, [example.text for example in examples])
    report_failures("input", [example.id for example in examples], translations)
    texts = [translation.text or "" for translation in translations]
    pairs = zip(examples, texts, strict=True)
    translated = [example.with_text(example.text and text) for example, text in pairs]
    predictions = model.label(translated, options)
    return [
        model.skipping(f"{UNTRANSLATED}: {translation.failure}", options)
        if translation.failure
        else replace(prediction, found_in=None)  # they would lie in the translation
        for prediction, translation in zip(predictions, translations, strict=True)
    ]


class Omissions:
    """This collects the ids of the texts that were cut, and of those skipped for each reason."""

    def __init__(self, foreign_advice: str = FOREIGN_ADVICE) -> None:
        self.foreign_advice = foreign_advice
        self.skipped: dict[str, list[str]] = defaultdict(list)
        self.cut: list[str] = []

    def counting(self, labelled: Iterable[Labelled]) -> Iterator[Labelled]:
        """Pass the predictions on, and raise at their end if every text was skipped."""
        any_read = False
        for example, prediction in labelled:
            if prediction.skipped:
                self.skipped[prediction.skipped].append(example.id)
            self.cut += [example.id] if prediction.cut else []
            any_read |= not prediction.skipped
            yield example, prediction
        if self.skipped and not any_read:
            raise UserError(" ".join(["No text was labelled.", *self.lines(), *self._advice()]))

    @property
    def untranslated(self) -> int:
        return self._count_skipped(UNTRANSLATED)

    @property
    def unanswered(self) -> int:
        return self._count_skipped(NO_ANSWER)

    @property
    def unreadable(self) -> int:
        return self._count_skipped(BAD_PICTURE, BAD_DOCUMENT)

    def _count_skipped(self, *starts: str) -> int:
        return sum(len(ids) for reason, ids in self.skipped.items() if reason.startswith(starts))

    def lines(self) -> list[str]:
        lines = [
            f"Skipped {pluralize(len(ids), 'text')} (ids {first_few(ids)}): {reason}."
            for reason, ids in self.skipped.items()
        ]
        if self.cut:
            cut = pluralize(len(self.cut), "text")
            lines.append(
                f"Without windows, only the start of {cut} was read (ids {first_few(self.cut)})."
            )
        return lines

    def log(self) -> None:
        for line in (*self.lines(), *self._advice()):
            log.info(line)

    def _advice(self) -> list[str]:
        has_foreign = any("translate it" in reason for reason in self.skipped)
        return [self.foreign_advice] if has_foreign else []


class PassageCount:
    """This counts the share of each document's passages that were flagged.

    The document's highest score would pass a threshold by chance alone, if it is long enough.
    """

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.leaves = set(taxonomy.leaves)
        self.passages, self.flagged = Counter[str](), Counter[str]()
        self.labels: dict[str, Counter[str]] = defaultdict(Counter)

    def counting(self, labelled: Iterable[Labelled]) -> Iterator[Labelled]:
        """Pass the predictions on, and count each for its document."""
        for example, prediction in labelled:
            if not prediction.skipped:
                self.passages[document := example.id.rpartition("#")[0]] += 1
                self.flagged[document] += bool(prediction.labels)
                self.labels[document].update(filter(self.leaves.__contains__, prediction.labels))
            yield example, prediction

    def lines(self) -> list[str]:
        lines = []
        for name, passages in list(self.passages.items())[:MOST_DOCUMENTS]:
            commonest = self.labels[name].most_common(3)
            shares = (f"{label} in {count / passages:.0%}" for label, count in commonest)
            hits = self.flagged[name]
            flagged = f"{hits} of {pluralize(passages, 'passage')} ({hits / passages:.0%})"
            line = ", ".join([f"{name}: the model flagged {flagged}", *shares])
            lines.append(one_line(line, 300) + ".")
        if len(self.passages) > MOST_DOCUMENTS:
            lines.append(
                f"For all {len(self.passages):,}, run `persuasion analyse` with --by document."
            )
        return lines
