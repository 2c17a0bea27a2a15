"""This module holds what a model says of a text, and of several."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from persuasion.base.errors import NO_ANSWER
from persuasion.data.examples import Span
from persuasion.inference.marking import in_a_notebook

if TYPE_CHECKING:
    import pandas as pd

MOST_DRAWN = 20
TRAINED, EXPLANATION = "trained", "explanation"


class TextCut(UserWarning):
    """This warning says that only the start of a long text was read, as `windows=False` asks.

    Examples:
        Make it an error, so that no text is cut unnoticed:

        >>> import warnings
        >>> import persuasion
        >>> with warnings.catch_warnings(action="error", category=persuasion.TextCut):
        ...     warnings.warn("Only the start was read.", persuasion.TextCut)
        Traceback (most recent call last):
        persuasion.inference.prediction.TextCut: Only the start was read.
    """


@dataclass(frozen=True)
class Prediction:
    """A prediction is what a model says of one text. In a notebook it draws itself.

    Attributes:
        labels: The predicted labels, with all their ancestors.
        most_specific: The predicted labels, without the ancestors that they imply.
        probabilities: Every label's probability. For a vote, it is the share of the members.
        spans: The words that carry each label, or None if none were looked for.
        evidence: Whether the spans are `"trained"` or an `"explanation"`, or None without spans.
        found_in: The windows that gave each label, or None if the text was not read in windows.
        cut: Whether the text's end went unread.
        skipped: Why the model did not read the text, or None. A skipped text has no labels.
        text: The text, as `predict` was given it.
        bare_categories: Those of `most_specific` that are categories, and so name no technique.

    Examples:
        >>> import persuasion
        >>> settings = persuasion.compose("data=demo", "system=tfidf", "tracking=false")
        >>> model = persuasion.load(persuasion.run(settings).path)
        >>> prediction = model.predict("These crooked liars are ruining us!")
        >>> "Ethos" in prediction.labels, "Ethos" in prediction.most_specific
        (True, False)
        >>> model.predict("!!!").skipped
        'no words'
    """

    labels: list[str]
    most_specific: list[str]
    probabilities: dict[str, float]
    spans: list[Span] | None = None
    evidence: str | None = None
    found_in: list[Span] | None = None
    cut: bool = False
    skipped: str | None = None
    text: str | None = field(default=None, repr=False, compare=False)
    bare_categories: list[str] = field(default_factory=list)

    @property
    def is_unanswered(self) -> bool:
        """This says whether it was skipped because a chat model gave no readable reply."""
        return str(self.skipped).startswith(NO_ANSWER)

    @property
    def omissions(self) -> dict[str, Any]:
        """These are `skipped` and `cut` where they are set, which every output must show."""
        return {key: value for key in ("skipped", "cut") if (value := getattr(self, key))}

    def to_dict(self) -> dict[str, Any]:
        """Return it as plain values, with empty lists where it has no spans or windows."""
        return {key: value for key, value in vars(self).items() if key != "text"} | {
            "spans": [span._asdict() for span in self.spans or ()],
            "found_in": [span._asdict() for span in self.found_in or ()],
        }

    def _repr_html_(self) -> str:
        return Predictions([self])._repr_html_()


class Predictions(list[Prediction]):
    """This list has a `Prediction` for each text. In a notebook it draws itself.

    Args:
        predictions: The predictions, in the order of their texts.
        index: The index of the table that the texts came from, which `to_frame` keeps.

    Examples:
        >>> import persuasion
        >>> settings = persuasion.compose("data=demo", "system=tfidf", "tracking=false")
        >>> model = persuasion.load(persuasion.run(settings).path)
        >>> predictions = model.predict(["Everyone is doing it.", "!!!"])
        >>> [prediction.skipped for prediction in predictions]
        [None, 'no words']
        >>> list(predictions.to_frame().columns[:5])
        ['text', 'labels', 'most_specific', 'skipped', 'Ethos']
    """

    def __init__(self, predictions: Iterable[Prediction], index: Any = None) -> None:
        super().__init__(predictions)
        self._index = index

    def to_frame(self) -> "pd.DataFrame":
        """Return the predictions as a DataFrame, under the index of the table that was labelled.

        Returns:
            A row for each text, with `text`, `labels`, `most_specific`, `skipped`, and a column of
            probabilities for each label. Those of a skipped text are NaN.
        """
        import pandas as pd

        names = ["text", "labels", "most_specific", "skipped"]
        index = self._index if self._index is not None and len(self._index) == len(self) else None
        table = pd.DataFrame(list(map(attrgetter(*names), self)), index, names)
        scores = pd.DataFrame([prediction.probabilities for prediction in self])
        scores[[bool(prediction.skipped) for prediction in self]] = float("nan")
        scores = scores.rename(columns={name: f"{name} (probability)" for name in names})
        return table.assign(**{name: scores[name].to_numpy() for name in scores})

    def _repr_html_(self) -> str:
        return in_a_notebook(self[:MOST_DRAWN], len(self))
