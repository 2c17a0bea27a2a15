"""This module holds `Model`, which joins a predictor with the decision on its scores."""

import copy
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple, Self, overload

import numpy as np

from persuasion.base.errors import UserError, did_you_mean
from persuasion.data.examples import Example, Span, Split, merged, numbered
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
    """These options say how texts are read, and whether their labels come with evidence."""

    spans: bool | None = None  # None gives them if the model learnt them
    windows: bool | int | None = None  # None only for a long text; False cuts it; or their size
    any_language: bool = False


class Model:
    """A model labels texts. It is a saved model, an ensemble or an ONNX export.

    Get one from `persuasion.load`, or as the `model_` of a fitted `Classifier`. The arguments of
    the constructor are not public.

    Attributes:
        taxonomy: Its labels and their hierarchy.

    Examples:
        >>> import persuasion
        >>> settings = persuasion.compose("data=demo", "system=tfidf", "tracking=false")
        >>> model = persuasion.load(persuasion.run(settings).path)
        >>> "Name calling/Labeling" in model.predict("These crooked liars are ruining us!").labels
        True
        >>> model.predict_proba(["Everyone is doing it.", "The library opens at nine."]).shape
        (2, 28)
        >>> model.with_threshold(1.0).predict("Everyone is doing it.").labels
        []
    """

    def __init__(
        self,
        folder: Path,
        description: dict[str, Any],
        predictor: Predictor | None = None,
        system: System | None = None,
        members: Sequence["Model"] = (),
        is_trusted: bool = False,
    ) -> None:
        self.is_trusted = is_trusted  # to run code of its own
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
        """Label one text or several.

        A text without words is skipped, and so is one that is surely in a language which the
        model does not know. Its prediction says why in `skipped`.

        Args:
            texts: A text or an `Example`, an iterable of them, or a table. Of a DataFrame, a
                dict or a dataset, the column with a usual name, such as `text`, is read.
            spans: Whether to find the words behind each label. By default a model that learnt spans
                gives them. Any other model explains its labels by leaving words out, if asked.
            windows: By default only a long text is read in overlapping windows. True reads every
                text so, and a number also sets their size in characters. False cuts a long text,
                with the warning `TextCut`.
            any_language: Whether to label a text in a foreign language too, and not skip it.

        Returns:
            A `Prediction` for a single text, and otherwise `Predictions` in the order of the texts.

        Raises:
            UserError: If a text is no string, a table has no column of texts, or the windows would
                have fewer than 10 characters.
        """
        examples, is_single = as_examples(texts)
        predictions = self.label(examples, Options(spans, windows, any_language))
        if cut := sum(prediction.cut for prediction in predictions):
            message = f"With windows=False, only the start of {cut} of {len(examples)} texts"
            warnings.warn(f"{message} was read.", TextCut, stacklevel=2)
        pairs = zip(predictions, examples, strict=True)
        predictions = [replace(prediction, text=example.text) for prediction, example in pairs]
        return predictions[0] if is_single else Predictions(predictions, index_of(texts))

    def predict_proba(self, texts: Any, any_language: bool = False) -> Probabilities:
        """Return every label's probability for each text.

        Args:
            texts: The texts, in any form that `predict` takes.
            any_language: Whether to label a text in a foreign language too, and not skip it.

        Returns:
            An array of shape (texts, labels), with columns in the order of `classes_`. The row of a
            skipped text is NaN.
        """
        predictions = self.label(as_examples(texts)[0], Options(False, None, any_language))
        probabilities = np.full((len(predictions), len(self.taxonomy)), np.nan, np.float32)
        for row, prediction in enumerate(predictions):
            if not prediction.skipped:
                probabilities[row] = list(prediction.probabilities.values())
        return probabilities

    @property
    def classes_(self) -> np.ndarray:
        """These are the names of its labels, parents first, in the order of `predict_proba`."""
        return np.array(self.taxonomy.labels)

    def with_threshold(self, threshold: float | Mapping[str, float] | None) -> Self:
        """Return the same model with other thresholds. This one stays as it is.

        Args:
            threshold: A probability from 0 to 1 for every label, or a dict of those for the labels
                that it names. None keeps the model's own.

        Returns:
            A model that shares this one's weights.

        Raises:
            UserError: If a threshold is no number from 0 to 1, or the model lacks a named label.
        """
        if threshold is None:
            return self
        labels, thresholds = self.taxonomy.labels, np.full(len(self.taxonomy), np.nan)
        by_label = threshold if isinstance(threshold, Mapping) else dict.fromkeys(labels, threshold)
        columns = {fold(label): column for column, label in enumerate(labels)}
        for label, value in by_label.items():
            if not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise UserError(f"The threshold is {value!r:.40}. Give one number from 0 to 1.")
            if (column := columns.get(fold(str(label)))) is None:
                hint = did_you_mean(str(label), labels) or " Check its spelling."
                raise UserError(
                    f"The model has no label {label!r:.80} to set a threshold for.{hint}"
                )
            thresholds[column] = value
        return self.with_decision(self.decision.with_thresholds(thresholds))

    def with_decision(self, decision: Decision) -> Self:
        """Return a copy that turns scores into labels by another decision."""
        changed, stored = copy.copy(self), self.description
        unchanged = {key: value for key, value in stored.items() if key not in STORED_KEYS}
        changed.decision, changed.description = decision, unchanged | decision.to_dict()
        return changed

    @property
    def thresholds(self) -> np.ndarray:
        return self.decision.shown_thresholds

    @cached_property
    def seen(self) -> Seen | None:
        """This is the record of the texts that it learnt from or was tuned on, if it has one."""
        of_singles = [sketch.read(model.folder) for model in self.singles]
        if None in of_singles:
            return None
        of_ensemble = sketch.read(self.folder) if self.members else None
        records = [record for record in (*of_singles, of_ensemble) if record]
        return Seen(*(set[int]().union(*hashes) for hashes in zip(*records, strict=True)))

    @property
    def singles(self) -> list["Model"]:
        """These are the models that it is an ensemble of, at any depth, or else itself."""
        return [single for member in self.members for single in member.singles] or [self]

    @property
    def needs_images(self) -> bool:
        return any(model.system and model.system.settings.uses_images for model in self.singles)

    @property
    def was_scored_on_cut_texts(self) -> bool:
        """This says whether its run read no text in windows, as under the papers' recipe."""
        settings = [model.description.get("settings", {}) for model in self.singles]
        return all(stored.get("model", {}).get("windows") is False for stored in settings)

    @cached_property
    def reads(self) -> str | None:
        """This names in words the only languages that it labels, if it has such a limit."""
        for model in self.singles:
            if model.predictor and not model.predictor.multilingual and model.languages.names:
                return model.languages.names
        return None

    def label(self, examples: Sequence[Example], options: Options) -> list[Prediction]:
        """Return a prediction for each example, including those that are skipped."""
        reasons = [self.why_skipped(example, options.any_language) for example in examples]
        readable = list(compress(examples, (not reason for reason in reasons)))
        labelled = iter(self._labelled(readable, options) if readable else ())
        return [self.skipping(reason, options) if reason else next(labelled) for reason in reasons]

    def why_skipped(self, example: Example, any_language: bool = False) -> str | None:
        """Return why the model would not read the text, or None if it would."""
        pause()
        if example.skipped:
            return example.skipped
        if self.languages.finds_no_words(example.text):
            return None if self.needs_images else NO_WORDS
        if any_language or not self.reads:
            return None
        foreign = self.languages.foreign(example.text)
        return foreign and FOREIGN.format(foreign, self.reads)

    def skipping(self, reason: str, options: Options) -> Prediction:
        """Return the prediction of a text that is skipped for this reason."""
        zeros, evidence = dict.fromkeys(self.taxonomy.labels, 0.0), self._evidence(options)
        places: Any = [] if options.windows else None
        return Prediction([], [], zeros, [] if evidence else None, evidence, places, skipped=reason)

    def score(self, texts: Iterable[str | Example]) -> Probabilities:
        """Return the uncalibrated scores of every text, read whole, whatever its language."""
        return self.infer(numbered(texts)).scores

    def judge(self, texts: Iterable[str | Example]) -> tuple[Probabilities, LabelMatrix]:
        """Return the texts' uncalibrated scores, and the labels that those give."""
        scores = self.score(texts)
        return scores, self.decision(scores)

    def infer(
        self,
        examples: Sequence[Example],
        words: bool = False,
        windows: bool | int | None = None,
        graded: bool = False,
    ) -> Output:
        """Return the predictor's output for the examples, before any decision.

        `graded` asks for scores that move with every word, as a share of votes does not.
        """
        # Some damage shows only now, such as a token without an embedding.
        with opening(self.folder, damage=(IndexError, NotImplementedError)):
            predictor = self._full_predictor(windows, graded)
            return predictor.infer(Split.of(examples, self.language), words)

    def _full_predictor(
        self, windows: bool | int | None, graded: bool = False, is_alone: bool = True
    ) -> Predictor:
        if self.mixer:
            members = [
                Member(member._full_predictor(windows, graded, False), member.decision)
                for member in self.members
            ]
            by_mean = graded and self.mixer.method == "vote"
            return Ensemble(members, replace(self.mixer, method="mean") if by_mean else self.mixer)
        assert self.predictor
        if windows is not None and not windows:
            return self.predictor
        if (size := self.window_size if windows is None or windows is True else windows) < 10:
            raise UserError(f"A window of {size} characters is too small. Give 10 or more.")
        # A member keeps every word's score, since the ensemble takes their mean.
        floor = self.decision.span_floor if self.decision.has_spans and is_alone else None
        return Windowed(self.predictor, size, windows is not None, floor)

    def _evidence(self, options: Options) -> str | None:
        if self.decision.has_spans:
            return None if options.spans is False else TRAINED
        return EXPLANATION if options.spans else None

    def _labelled(self, examples: Sequence[Example], options: Options) -> list[Prediction]:
        evidence, taxonomy = self._evidence(options), self.taxonomy
        output = self.infer(examples, evidence == TRAINED, options.windows)
        cut = self._full_predictor(options.windows).is_cut([example.text for example in examples])
        predicted, predictions = self.decision(output.scores), []
        probabilities, reasons = self.decision.probabilities(output.scores), output.reasons
        for row, labels in enumerate(taxonomy.decode(predicted)):
            if reason := reasons[row]:
                predictions.append(self.skipping(reason, options))
                continue
            specific, spans = taxonomy.most_specific(labels), None
            windows = output.windows[row] if output.windows else None
            places = self._places(windows, specific) if windows else None
            if output.words:
                spans = list(self.decision.spans([output.words[row]], predicted[row, None])[0])
            elif evidence:
                whole_text = [Span(0, len(examples[row].text), label) for label in specific]
                spans = self._explained(examples[row], whole_text if places is None else places)
            scores = dict(zip(taxonomy.labels, probabilities[row].tolist(), strict=True))
            found_in = None if places is None else list(merged(places))
            bare = [label for label in specific if taxonomy.children[label]]
            fields = labels, specific, scores, spans, evidence, found_in, cut[row]
            predictions.append(Prediction(*fields, bare_categories=bare))
        return predictions

    def _places(self, windows: Windows, labels: Sequence[str]) -> list[Span]:
        """Return for each label the windows that give it, and always its best window."""
        passing, places = self.decision(windows.scores), []
        probabilities = self.decision.probabilities(windows.scores)
        for label in labels:
            scores = probabilities[:, column := self.taxonomy.index[label]]
            for window in sorted({*np.flatnonzero(passing[:, column]), scores.argmax()}):
                start, end = windows.offsets[window].tolist()
                places.append(Span(start, end, label, float(scores[window])))
        return places

    def _explained(self, example: Example, places: Sequence[Span]) -> list[Span]:
        def score(variants: Sequence[Example]) -> Probabilities:
            return self.infer(variants, windows=False, graded=True).scores

        labels: dict[tuple[int, int], list[str]] = {}
        for start, end, label, _ in places:
            labels.setdefault((start, end), []).append(label)
        spans = []
        for (start, end), labels_there in labels.items():
            window = example.with_text(example.text[start:end])
            for span in explain(score, self.taxonomy, window, labels_there):
                spans.append(span._replace(start=span.start + start, end=span.end + start))
        return list(merged(spans))
