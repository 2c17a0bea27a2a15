"""A saved model in use: its predictor, and the decision that turns scores into labels."""

import copy
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, Self, overload

import numpy as np

from persuasion.base.errors import UserError, did_you_mean
from persuasion.data.examples import Example, Span, Split, Unread, merged, numbered
from persuasion.data.languages import NO_WORDS, Languages
from persuasion.data.taxonomy import LabelMatrix, Taxonomy
from persuasion.execution.turns import pause
from persuasion.formats import sketch
from persuasion.formats.saved_model import opening
from persuasion.formats.sketch import Seen
from persuasion.inference.explaining import explain
from persuasion.inference.inputs import as_examples, index_of
from persuasion.inference.prediction import EXPLANATION, TRAINED, Prediction, Predictions, TextCut
from persuasion.predictors import Predictor
from persuasion.predictors.combined import Ensemble, Member
from persuasion.predictors.windowed import Windowed
from persuasion.reading.names import fold
from persuasion.scoring.decisions import STORED_KEYS, Decision
from persuasion.scoring.mixing import Mixer
from persuasion.scoring.output import Output, Windows
from persuasion.scoring.scores import Probabilities
from persuasion.systems.base import System

NO_RECORD = (
    "The model has no record of its training texts, so its figures are too good if it learnt from "
    "any of these. A new export has that record."
)
FOREIGN = "{}, and the model reads {}: translate it, or use a multilingual model"


class Options(NamedTuple):
    spans: bool | None = None  # None gives them if the model learnt them
    windows: bool | int | None = None  # None only for a long text; False cuts it; or their size
    any_language: bool = False


class Model:
    """A saved model, an ensemble or an ONNX export, ready to predict. It has a `taxonomy`."""

    is_trusted = False  # to run code of its own

    def __init__(
        self,
        folder: Path,
        description: dict[str, Any],
        predictor: Predictor | None = None,
        system: System | None = None,
        members: Sequence["Model"] = (),
    ) -> None:
        self.folder, self.description = folder, description
        self.predictor, self.system, self.members = predictor, system, members
        self.taxonomy = Taxonomy(description["taxonomy"])
        self.decision = Decision.from_dict(self.taxonomy, description)
        self.mixer = Mixer.from_dict(description) if members else None
        self.caveat: str | None = description["caveat"]
        self.language: str = description["language"]  # to translate into
        self.languages = Languages.from_dict(description)
        self.window_size = int(description["window_size"])
        if any(member.taxonomy != self.taxonomy for member in members):
            raise ValueError("its members differ in taxonomy")

    @overload
    def predict(
        self,
        texts: str | Example,
        spans: bool | None = None,
        windows: bool | int | None = None,
        any_language: bool = False,
    ) -> Prediction: ...

    @overload
    def predict(
        self,
        texts: Iterable[Any],
        spans: bool | None = None,
        windows: bool | int | None = None,
        any_language: bool = False,
    ) -> Predictions: ...

    def predict(
        self,
        texts: Any,
        spans: bool | None = None,
        windows: bool | int | None = None,
        any_language: bool = False,
    ) -> Prediction | Predictions:
        """Label one text or example, each of several, or the text column of a table.

        A model that learnt `spans` gives them by default, and any other explains if it is asked.
        A long text is read in windows. `windows=False` cuts it, True reads every text in windows,
        and a number is their size in characters. `any_language` labels a foreign text too.
        """
        examples, single = as_examples(texts)
        found = self.label(examples, Options(spans, windows, any_language))
        if cut := sum(one.cut for one in found):
            message = f"With windows=False, only the start of {cut} of {len(found)} texts was read."
            warnings.warn(message, TextCut, stacklevel=2)
        said = [replace(one, text=own.text) for one, own in zip(found, examples, strict=True)]
        return said[0] if single else Predictions(said, index_of(texts))

    def predict_proba(self, texts: Any, any_language: bool = False) -> Probabilities:
        """An array of [texts, labels], in the order of `classes_`. A skipped text's row is NaN."""
        found = self.label(as_examples(texts)[0], Options(False, None, any_language))
        nothing = [np.nan] * len(self.taxonomy)
        rows = [nothing if one.skipped else list(one.probabilities.values()) for one in found]
        return np.array(rows, np.float32).reshape(len(rows), len(self.taxonomy))

    @property
    def classes_(self) -> np.ndarray:
        """Its labels, parents first."""
        return np.array(self.taxonomy.labels)

    def with_threshold(self, threshold: float | Mapping[str, float] | None) -> Self:
        """The same model with one threshold for every label, or with a dict's for those it names.

        None keeps its own.
        """
        if threshold is None:
            return self
        labels, shown = self.taxonomy.labels, np.full(len(self.taxonomy), np.nan)
        given = threshold if isinstance(threshold, Mapping) else dict.fromkeys(labels, threshold)
        columns = {fold(label): column for column, label in enumerate(labels)}
        for label, value in given.items():
            if not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise UserError(f"The threshold is {value!r:.40}. Give one number from 0 to 1.")
            if (column := columns.get(fold(str(label)))) is None:
                hint = did_you_mean(str(label), labels) or " Check its spelling."
                raise UserError(
                    f"The model has no label {label!r:.80} to set a threshold for.{hint}"
                )
            shown[column] = value
        return self.with_decision(self.decision.with_thresholds(shown))

    def with_decision(self, decision: Decision) -> Self:
        moved = copy.copy(self)
        rest = {key: one for key, one in self.description.items() if key not in STORED_KEYS}
        moved.decision, moved.description = decision, rest | decision.to_dict()
        return moved

    @property
    def thresholds(self) -> np.ndarray:
        return self.decision.shown_thresholds

    @cached_property
    def seen(self) -> Seen | None:
        """The texts that it learnt from or was tuned on. None if it has no record of them."""
        each = [sketch.read(one.folder) for one in self.singles]
        if None in each:
            return None
        records = [one for one in (*each, self.members and sketch.read(self.folder)) if one]
        return Seen(*(set[int]().union(*hashes) for hashes in zip(*records, strict=True)))

    @property
    def singles(self) -> list["Model"]:
        """Itself, or the models that it is an ensemble of."""
        return [one for member in self.members for one in member.singles] or [self]

    @property
    def needs_images(self) -> bool:
        return any(one.system and one.system.settings.uses_images for one in self.singles)

    @property
    def was_scored_on_cut_texts(self) -> bool:
        """Whether its run read no text in windows, as under the papers' recipe."""
        settings = [one.description.get("settings", {}) for one in self.singles]
        return all(one.get("model", {}).get("windows") is False for one in settings)

    @cached_property
    def reads(self) -> str | None:
        """The only languages that it labels, in words."""
        limited = (one for one in self.singles if one.predictor and not one.predictor.multilingual)
        return next((one.languages.names for one in limited if one.languages.names), None)

    def label(self, examples: Sequence[Example], options: Options) -> list[Prediction]:
        reasons = [self.why_skipped(one.text, options.any_language) for one in examples]
        readable = [one for one, reason in zip(examples, reasons, strict=True) if not reason]
        found = iter(self._labelled(readable, options) if readable else ())
        return [self.skipping(reason, options) if reason else next(found) for reason in reasons]

    def why_skipped(self, text: str, any_language: bool = False) -> str | None:
        pause()
        if isinstance(text, Unread):
            return text.reason
        if self.languages.finds_no_words(text):
            return None if self.needs_images else NO_WORDS
        if any_language or not self.reads:
            return None
        foreign = self.languages.foreign(text)
        return foreign and FOREIGN.format(foreign, self.reads)

    def skipping(self, reason: str, options: Options) -> Prediction:
        nothing, kind = dict.fromkeys(self.taxonomy.labels, 0.0), self._evidence(options)
        places: Any = [] if options.windows else None
        return Prediction([], [], nothing, [] if kind else None, kind, places, skipped=reason)

    def score(self, texts: Iterable[str | Example]) -> Probabilities:
        """Of every text, whole, and whatever its language. They are not calibrated."""
        return self.infer(numbered(texts)).scores

    def judge(self, texts: Iterable[str | Example]) -> tuple[Probabilities, LabelMatrix]:
        scores = self.score(texts)
        return scores, self.decision(scores)

    def infer(
        self,
        examples: Sequence[Example],
        words: bool = False,
        windows: bool | int | None = None,
        graded: bool = False,
    ) -> Output:
        """`graded` scores move with every word, as a share of votes does not."""
        # Such as a token without an embedding.
        with opening(self.folder, damage=(IndexError, NotImplementedError)):
            return self._reader(windows, graded).infer(Split.of(examples, self.language), words)

    def _reader(
        self, windows: bool | int | None, graded: bool = False, alone: bool = True
    ) -> Predictor:
        if self.mixer:
            members = [
                Member(one._reader(windows, graded, False), one.decision) for one in self.members
            ]
            by_mean = graded and self.mixer.method == "vote"
            return Ensemble(members, replace(self.mixer, method="mean") if by_mean else self.mixer)
        assert self.predictor
        if windows is not None and not windows:
            return self.predictor
        if (size := self.window_size if windows is None or windows is True else windows) < 10:
            raise UserError(f"A window of {size} characters is too small. Give 10 or more.")
        floor = (
            self.decision.span_threshold if self.decision.has_spans and alone else None
        )  # a mean needs every word
        return Windowed(self.predictor, size, windows is not None, floor)

    def _evidence(self, options: Options) -> str | None:
        if self.decision.has_spans:
            return None if options.spans is False else TRAINED
        return EXPLANATION if options.spans else None

    def _labelled(self, examples: Sequence[Example], options: Options) -> list[Prediction]:
        kind, taxonomy = self._evidence(options), self.taxonomy
        output = self.infer(examples, kind == TRAINED, options.windows)
        cut = self._reader(options.windows).is_cut([one.text for one in examples])
        given, found = self.decision(output.scores), []
        probabilities = self.decision.probabilities(output.scores)
        for row, (example, labels) in enumerate(zip(examples, taxonomy.decode(given), strict=True)):
            specific, spans = taxonomy.most_specific(labels), None
            windows = output.windows[row] if output.windows else None
            places = self._places(windows, specific) if windows else None
            if output.words:
                spans = list(self.decision.spans([output.words[row]], given[row, None])[0])
            elif kind:
                whole = [Span(0, len(example.text), label) for label in specific]
                spans = self._explained(example, whole if places is None else places)
            scores = dict(zip(taxonomy.labels, probabilities[row].tolist(), strict=True))
            found_in = None if places is None else list(merged(places))
            found.append(Prediction(labels, specific, scores, spans, kind, found_in, cut[row]))
        return [
            self.skipping(why, options) if why else one
            for one, why in zip(found, output.reasons, strict=True)
        ]

    def _places(self, windows: Windows, labels: Sequence[str]) -> list[Span]:
        """For each label the windows that give it, and always its best."""
        passing, found = self.decision(windows.scores), []
        probabilities = self.decision.probabilities(windows.scores)
        for label in labels:
            scores = probabilities[:, column := self.taxonomy.index[label]]
            for at in sorted({*np.flatnonzero(passing[:, column]), scores.argmax()}):
                start, end = windows.offsets[at].tolist()
                found.append(Span(start, end, label, float(scores[at])))
        return found

    def _explained(self, example: Example, places: Sequence[Span]) -> list[Span]:
        def score(variants: Sequence[Example]) -> Probabilities:
            return self.infer(variants, windows=False, graded=True).scores

        labels: dict[tuple[int, int], list[str]] = {}
        for start, end, label, _ in places:
            labels.setdefault((start, end), []).append(label)
        found = (
            one._replace(start=one.start + start, end=one.end + start)
            for (start, end), own in labels.items()
            for one in explain(
                score, self.taxonomy, example.with_text(example.text[start:end]), own
            )
        )
        return list(merged(found))
