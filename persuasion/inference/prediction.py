"""What a model says of one text."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from persuasion.base.errors import NO_ANSWER
from persuasion.data.examples import Span
from persuasion.inference.marking import in_a_notebook

if TYPE_CHECKING:
    import pandas as pd

MOST_DRAWN = 20
TRAINED, EXPLANATION = "trained", "explanation"


class TextCut(UserWarning):
    """A text is longer than the model reads, and cutting it was asked for."""


@dataclass(frozen=True)
class Prediction:
    """What a model says of one text."""

    labels: list[str]  # with all their ancestors
    most_specific: list[str]  # without the ancestors that they imply
    probabilities: dict[str, float]  # of every label; for a vote, the share of members
    spans: list[Span] | None = None  # the words that carry each label
    evidence: str | None = None  # whether the spans are `trained` or an `explanation`
    found_in: list[Span] | None = None  # if it was read in windows, those that gave each label
    cut: bool = False  # whether the text's end went unread
    skipped: str | None = None  # why the model did not read it. Then it has no labels
    text: str | None = field(default=None, repr=False, compare=False)  # as `predict` was given it

    @property
    def is_unanswered(self) -> bool:
        """Whether it was skipped because a chat model gave no reply that can be read."""
        return str(self.skipped).startswith(NO_ANSWER)

    @property
    def omissions(self) -> dict[str, Any]:
        """What every output must say of it, and most predictions need not."""
        return {key: value for key in ("skipped", "cut") if (value := getattr(self, key))}

    def to_dict(self) -> dict[str, Any]:
        """As plain values, with no span where there is no evidence."""
        return {key: one for key, one in vars(self).items() if key != "text"} | {
            "spans": [span._asdict() for span in self.spans or ()],
            "found_in": [span._asdict() for span in self.found_in or ()],
        }

    def _repr_html_(self) -> str:
        return Predictions([self])._repr_html_()


class Predictions(list[Prediction]):
    """A list with a `Prediction` for each text. Like those, it draws itself in a notebook."""

    def __init__(self, found: Iterable[Prediction], index: Any = None) -> None:
        super().__init__(found)
        self._index = index

    def to_frame(self) -> "pd.DataFrame":
        """A row for each text, with its labels, and a column of probabilities for each label."""
        import pandas as pd

        names = ["text", "labels", "most_specific", "skipped"]
        index = self._index if self._index is not None and len(self._index) == len(self) else None
        ours = pd.DataFrame([[getattr(one, name) for name in names] for one in self], index, names)
        scores = pd.DataFrame([one.probabilities for one in self])
        scores[[bool(one.skipped) for one in self]] = float("nan")
        scores = scores.rename(columns={name: f"{name} (probability)" for name in names})
        return ours.assign(**{name: scores[name].to_numpy() for name in scores})

    def _repr_html_(self) -> str:
        return in_a_notebook(self[:MOST_DRAWN], len(self))
