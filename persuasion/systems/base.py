"""What every system offers: fit, score, save and load."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from persuasion.config import Settings
from persuasion.data.examples import Split, numbered
from persuasion.errors import UserError
from persuasion.hub import Pretrained
from persuasion.predictors import Output, Predictor
from persuasion.scoring.scores import Probabilities
from persuasion.scoring.word_scores import WordScores
from persuasion.taxonomy import Taxonomy

ROUNDING = 1e-5

Record = dict[str, float]  # one epoch: "epoch", and figures such as "loss" and "validation_hF1"


@dataclass(frozen=True)
class Session:
    """What a run lends to a system while it trains."""

    checkpoint: Path | None = None  # one file that outlives an interruption
    record: Callable[[Record], None] = lambda record: None
    # Only for a system that `refits`: stop after this epoch, and look at no validation.
    last_epoch: int | None = None
    # Only for one that `distils`: what to learn in place of the labels, [texts, labels].
    targets: Probabilities | None = None


class DiskUse(NamedTuple):
    """In bytes."""

    download: int
    model: int
    checkpoint: int
    shared: int = 0  # stored once for all runs of the model


class System(Predictor):
    """Turns styled examples into one probability per label. Thresholds and metrics are not its job.

    The constructor takes the options of the system's YAML as keywords, and loads nothing.
    """

    distributed: ClassVar[bool] = False  # whether `fit` can be called on several ranks together
    uses_metric: ClassVar[bool] = True  # if not, one training serves every `metric`
    refits: ClassVar[bool] = False  # whether `fit` can do without validation: see `Session`
    distils: ClassVar[bool] = False  # whether `fit` takes `Session.targets`
    sees: ClassVar[bool] = False  # whether it uses `vision`
    located: ClassVar[tuple[str, ...]] = ()  # options that are paths; `identity` has their content

    def __init__(self, settings: Settings, taxonomy: Taxonomy) -> None:
        if type(self).score is System.score and type(self).score_examples is System.score_examples:
            raise UserError(f"{type(self).__name__} must define `score` or `score_examples`.")
        self.settings = settings
        self.taxonomy = taxonomy
        self.remember = True  # whether it may add to the caches on disk
        self.shared: Path | None = None  # where its ensemble keeps the files that members share

    def identity(self) -> dict[str, Any]:
        """What changes the trained weights, beside the system's options, the seed and the data.

        This is also the place to check that pretrained models can be had.
        """
        return {}

    def pretrained_models(self) -> list[Pretrained]:
        """What it loads from the hub, to be fetched before jobs go to nodes without internet."""
        return []

    def check_machine(self) -> None:
        """Raise if it cannot be trained here. Nothing large is downloaded yet."""
        return None

    def disk_use(self) -> DiskUse | None:
        """None if it is unknown."""
        return None

    def axes(self) -> dict[str, str]:
        """The choices that tell this run from its neighbours, for its name and for tables."""
        return {}

    def describe(self, train: Split) -> str:
        """One line on the training to come."""
        return self.settings.system["name"]

    def encode(self, texts: Sequence[str]) -> Sequence[Any]:
        """The texts as the system sees them. Texts that encode alike train and score alike."""
        return texts

    def encode_examples(self, examples: Split) -> Sequence[Any]:
        """As `encode`. A system that scores whole examples may see any part of them."""
        if type(self).score_examples is System.score_examples:
            return self.encode(examples.texts)
        return [[*example, examples.language] for example in examples.without_labels()]

    @abstractmethod
    def fit(self, train: Split, validation: Split, session: Session) -> dict[str, Any]:
        """Train, and return facts about the training for result.json."""

    def score(self, texts: Sequence[str]) -> Probabilities:
        """[texts, labels], in the taxonomy's order. A text's row depends on that text alone."""
        return self.score_examples(Split.of(numbered(texts)))

    def score_examples(self, examples: Split) -> Probabilities:
        """As `score`, for a system that needs more than the texts. The labels are withheld."""
        return self.score(examples.texts)

    def infer(self, examples: Split, words: bool = False) -> Output:
        blind = examples.without_labels()
        scores, of_words = self.score_words(blind) if words else (self.score_examples(blind), None)
        return Output(_checked(self, examples, scores), of_words)

    @property
    def learns_spans(self) -> bool:
        """Whether `fit` uses the examples' spans. Such a system defines `score_words`."""
        return False

    def score_words(self, examples: Split) -> tuple[Probabilities, list[WordScores]]:
        """As `score_examples`, and each text's words with their scores."""
        raise NotImplementedError

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write what `load` needs into an empty folder, with no pickle."""

    @abstractmethod
    def load(self, folder: Path) -> None: ...

    def share_with(self, other: "System") -> bool:
        """Take over what the other, an earlier member of its ensemble, holds or computes too."""
        return False


def _checked(system: System, examples: Split, given: Any) -> Probabilities:
    scores, name = np.asarray(given), type(system).__name__
    if scores.shape != (shape := (len(examples), len(system.taxonomy))):
        raise UserError(
            f"{name} gave scores of shape {scores.shape}, not [texts, labels], {shape}."
        )
    if np.isnan(scores).any():
        raise UserError(f"{name} gave scores that are NaN. They must be probabilities.")
    if ((scores < -ROUNDING) | (scores > 1 + ROUNDING)).any():
        raise UserError(f"{name} gave scores outside 0 to 1. Make them probabilities.")
    return scores
