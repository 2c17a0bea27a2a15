"""What every system offers: fit, score, save and load."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from persuasion.base.errors import UserError
from persuasion.config.settings import Settings
from persuasion.data.examples import Split, numbered
from persuasion.data.taxonomy import Taxonomy
from persuasion.execution import hardware
from persuasion.hub import Pretrained
from persuasion.predictors import Predictor
from persuasion.scoring.output import Output
from persuasion.scoring.scores import Probabilities
from persuasion.scoring.word_scores import WordScores

ROUNDING = 1e-5
WAYS_TO_SCORE = ("score", "score_examples", "infer")

Epoch = dict[str, float]  # one epoch: "epoch", and figures such as "loss" and "validation_hF1"


@dataclass(frozen=True)
class Session:
    """What a run lends to a system while it trains."""

    checkpoint: Path | None = None  # one file that outlives an interruption
    record: Callable[[Epoch], None] = lambda record: None
    # Only for a system that `refits`: stop after this epoch, and look at no validation.
    last_epoch: int | None = None
    # Only for one that `distils`: what to learn in place of the labels, [texts, labels].
    targets: Probabilities | None = None
    # Only for one that `weighs`, [texts, labels]. A weight of 0 marks a label that is unknown.
    weights: Probabilities | None = None
    offsets: Probabilities | None = None  # to add to its logits in training, and only there


class DiskUse(NamedTuple):
    """In bytes."""

    download: int
    model: int
    checkpoint: int
    shared: int = 0  # stored once for all runs of the model

    @property
    def at_most(self) -> int:
        """What one training may need, while its checkpoint is replaced by a copy."""
        return self.download + self.model + self.shared + 2 * self.checkpoint


class System(Predictor):
    """Turns styled examples into one probability per label. Thresholds and metrics are not its job.

    The constructor takes the options of the system's YAML as keywords, and loads nothing.
    """

    distributed: ClassVar[bool] = False  # whether `fit` can be called on several ranks together
    uses_metric: ClassVar[bool] = True  # if not, one training serves every `metric`
    refits: ClassVar[bool] = False  # whether `fit` can do without validation: see `Session`
    distils: ClassVar[bool] = False  # whether `fit` takes `Session.targets`
    weighs: ClassVar[bool] = False  # whether `fit` takes `Session.weights` and `offsets`
    uses_images: ClassVar[bool] = False  # whether it uses `vision`
    has_precisions: ClassVar[bool] = False  # whether its identity follows `wanted_precision`
    located: ClassVar[tuple[str, ...]] = ()  # options that are paths; `identity` has their content

    def __init__(self, settings: Settings, taxonomy: Taxonomy) -> None:
        if all(getattr(type(self), name) is getattr(System, name) for name in WAYS_TO_SCORE):
            raise UserError(f"{type(self).__name__} must define `score` or `score_examples`.")
        self.settings = settings
        self.taxonomy = taxonomy
        self.remember = True  # whether it may add to the caches on disk
        self.shared: Path | None = None  # where its ensemble keeps the files that members share
        self.auto_precision: str | None = None  # what `auto` means; None leaves it to the device

    @property
    def wanted_precision(self) -> str:
        """The setting `precision`, with what `auto` means here in place of that word."""
        asked = self.settings.precision
        return (asked == "auto" and self.auto_precision) or hardware.real_precision(asked)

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

    def requests_for(self, train: Split, texts: Sequence[str]) -> str | None:
        """For a dry run: what scoring these texts would send to a server."""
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

    def inputs(self, examples: Split) -> Sequence[Any]:
        """The examples as it takes them. Those that are equal here train and score alike."""
        if type(self).score_examples is System.score_examples:
            return examples.texts
        return [[one.id, one.text, None, examples.language] for one in examples]

    @abstractmethod
    def fit(self, train: Split, validation: Split, session: Session) -> dict[str, Any]:
        """Train, and return facts about the training for result.json."""

    def score(self, texts: Sequence[str]) -> Probabilities | Output:
        """[texts, labels], in the taxonomy's order; with `learns_spans`, an `Output` with words."""
        return self.infer(Split.of(numbered(texts))).scores

    def score_examples(self, examples: Split) -> Probabilities | Output:
        """As `score`, for a system that needs more than the texts. The labels are withheld."""
        return self.score(examples.texts)

    def infer(self, examples: Split, words: bool = False) -> Output:
        return checked(self, examples, self.score_examples(examples.without_labels()), words)

    @property
    def learns_spans(self) -> bool:
        """Whether `fit` uses the examples' spans, and `score` gives each word's scores."""
        return False

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write what `load` needs into an empty folder, with no pickle."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Become the system that `save` wrote there."""

    def share_with(self, other: "System") -> bool:
        """Take over what the other, an earlier member of its ensemble, holds or computes too."""
        return False


def checked(system: System, examples: Split, given: Any, words: bool) -> Output:
    output = given if isinstance(given, Output) else Output(given)
    scores, name = np.asarray(output.scores), type(system).__name__
    if scores.shape != (shape := (len(examples), len(system.taxonomy))):
        raise UserError(
            f"{name} gave scores of shape {scores.shape}, not [texts, labels], {shape}."
        )
    if np.isnan(scores).any():
        raise UserError(f"{name} gave scores that are NaN. They must be probabilities.")
    if ((scores < -ROUNDING) | (scores > 1 + ROUNDING)).any():
        raise UserError(f"{name} gave scores outside 0 to 1. Make them probabilities.")
    if not words:
        return Output(scores, unanswered=output.unanswered)
    if len(output.words or ()) != len(examples):
        raise UserError(
            f"{name} learns spans, so it must give Output(scores, words), with each text's words."
        )
    each = zip(output.words or (), examples.texts, strict=True)
    return Output(scores, [_checked_words(name, one, text, shape[1]) for one, text in each])


def _checked_words(name: str, words: WordScores, text: str, labels: int) -> WordScores:
    offsets, scores = np.asarray(words.offsets, np.int64), np.asarray(words.scores, np.float32)
    ends = offsets.ravel()
    in_order = (np.diff(ends, prepend=0, append=len(text)) >= 0).all() and (
        ends[::2] < ends[1::2]
    ).all()
    if 2 * scores.size != labels * ends.size or not in_order:
        raise UserError(
            f"{name} must give offsets [words, 2] that lie in the text, in order and apart, and "
            "scores [words, labels]."
        )
    return WordScores(offsets.reshape(-1, 2), scores.reshape(-1, labels))
