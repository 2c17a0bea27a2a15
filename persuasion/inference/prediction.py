"""What a model says of one text."""

from dataclasses import dataclass
from typing import Any

from persuasion.data.examples import Span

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

    @property
    def omissions(self) -> dict[str, Any]:
        """What every output must say of it, and most predictions need not."""
        return {key: value for key in ("skipped", "cut") if (value := getattr(self, key))}

    def to_dict(self) -> dict[str, Any]:
        """As plain values, with no span where there is no evidence."""
        return vars(self) | {
            "spans": [span._asdict() for span in self.spans or ()],
            "found_in": [span._asdict() for span in self.found_in or ()],
        }
