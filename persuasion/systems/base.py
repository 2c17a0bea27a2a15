"""Every system can fit, score, save and load."""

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
    """A session holds what a run lends to a system while it trains."""

    checkpoint: Path | None = None  # one file that outlives an interruption
    record: Callable[[Epoch], None] = lambda record: None
    # Only for a system that `refits`: stop after this epoch, and look at no validation.
    last_epoch: int | None = None
    # Only for one that `distils`: what to learn in place of the labels, [texts, labels].
    targets: Probabilities | None = None
    # Only for one that `weighs`, [texts, labels]. A weight of 0 marks a label that is unknown.
    weights: Probabilities | None = None
    offsets: Probabilities | None = None  # to add to its logits in training, and only there
    # Takes the number of updates done, and the last one's "loss" and "lr". It is cheap.
    record_update: Callable[[int, dict[str, float]], None] = lambda updates, figures: None


class DiskUse(NamedTuple):
    """A training takes this many bytes of the disk."""

    download: int
    model: int
    checkpoint: int
    shared: int = 0  # stored once for all runs of the model

    @property
    def at_most(self) -> int:
        """One training may need this much, while its checkpoint is replaced by a copy."""
        return self.download + self.model + self.shared + 2 * self.checkpoint


class System(Predictor):
    """A system is a whole method of learning and scoring, as TF-IDF and fine-tuning are.

    It turns styled texts into one probability per label. Thresholds and metrics are not its job.
    Subclass it with `fit`, `score`, `save` and `load`, and name the subclass as `_target_` in a
    YAML file of the group `system`. A subclass's constructor takes that file's other keys as
    keywords, and loads nothing.

    Args:
        settings: The run's settings.
        taxonomy: The labels and their hierarchy.

    Attributes:
        settings: The run's settings.
        taxonomy: The labels, whose order is that of the scores' columns.
        weighs: Set it to True if `fit` uses `session.weights` and `session.offsets`, so that the
            system can train on a mixture.

    Raises:
        UserError: If the subclass defines neither `score` nor `score_examples`.

    Examples:
        >>> import numpy as np
        >>> import persuasion
        >>> class Priors(persuasion.System):
        ...     def fit(self, train, validation, session):
        ...         self.shares = self.taxonomy.encode(train.gold).mean(axis=0)
        ...         return {"texts": len(train)}
        ...
        ...     def score(self, texts):
        ...         return np.tile(self.shares, (len(texts), 1))
        ...
        ...     def save(self, folder):
        ...         np.savetxt(folder / "shares.txt", self.shares)
        ...
        ...     def load(self, folder):
        ...         self.shares = np.loadtxt(folder / "shares.txt")
        >>> settings = persuasion.compose("data=demo")
        >>> corpus = persuasion.load_corpus(settings.data)
        >>> system = Priors(settings, corpus.taxonomy)
        >>> system.fit(corpus.train, corpus.validation, session=None)  # a run passes its own
        {'texts': ...}
        >>> system.score(["Everyone is switching.", "It is raining."]).shape
        (2, 28)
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
        """The settings ask for this precision, with `auto` replaced by what it means here."""
        precision = self.settings.precision
        return (precision == "auto" and self.auto_precision) or hardware.real_precision(precision)

    def identity(self) -> dict[str, Any]:
        """Return what changes the trained weights, beside the options, the seed and the data.

        This is also the place to check that pretrained models can be had.
        """
        return {}

    def pretrained_models(self) -> list[Pretrained]:
        """Return what it loads from the hub, to fetch before jobs go to nodes without internet."""
        return []

    def check_machine(self) -> None:
        """Raise if it cannot be trained here. Nothing large is downloaded yet."""

    def requests_for(self, train: Split, texts: Sequence[str]) -> str | None:
        """Say for a dry run what scoring these texts would send to a server."""
        return None

    def disk_use(self) -> DiskUse | None:
        """Return what a training takes of the disk, or None if that is unknown."""
        return None

    def axes(self) -> dict[str, str]:
        """Return the choices that tell this run from its neighbours, for its name and tables."""
        return {}

    def describe(self, train: Split) -> str:
        """Describe the training to come, in one line."""
        return self.settings.system["name"]

    def inputs(self, examples: Split) -> Sequence[Any]:
        """Return each example's model input, such as its tokens. Equal inputs score alike."""
        if type(self).score_examples is System.score_examples:
            return examples.texts
        return [[example.id, example.text, None, examples.language] for example in examples]

    @abstractmethod
    def fit(self, train: Split, validation: Split, session: Session) -> dict[str, Any]:
        """Train on the examples.

        Args:
            train: The training split, with the style applied. It has `ids`, `texts`, `gold` and
                `language`, and yields each `Example`.
            validation: The validation split, for choices such as the best epoch.
            session: What the run lends. `session.record(figures)` reports an epoch, and
                `session.record_update(updates, figures)` the `loss` and `lr` of an update.
                `session.checkpoint` is the path of a file that outlives an interruption. For a
                system that sets `weighs = True`, `session.weights` and `session.offsets` have a
                mixture's weights for the terms of the loss and its offsets for the logits.

        Returns:
            Facts about the training, as JSON values. The run's result has them under `training`.
        """

    def score(self, texts: Sequence[str]) -> Probabilities | Output:
        """Return each text's probability for each label.

        Args:
            texts: The texts, with the style applied.

        Returns:
            An array `[texts, labels]` from 0 to 1, in the order of `taxonomy.labels`. A system that
            `learns_spans` returns `Output(scores, words)`, with a `WordScores` for each text.
        """
        return self.infer(Split.of(numbered(texts))).scores

    def score_examples(self, examples: Split) -> Probabilities | Output:
        """Score whole examples. Define it in place of `score` if the texts are not enough.

        Args:
            examples: A split, as in `fit`, whose labels are withheld.

        Returns:
            What `score` returns.
        """
        return self.score(examples.texts)

    def infer(self, examples: Split, words: bool = False) -> Output:
        """Score the examples without their labels, and refuse scores of the wrong form."""
        return checked_output(self, examples, self.score_examples(examples.without_labels()), words)

    @property
    def learns_spans(self) -> bool:
        """A system sets this if `fit` uses the examples' spans, and `score` scores words."""
        return False

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write what `load` needs, with no pickle.

        Args:
            folder: An empty folder, which becomes part of the saved model.
        """

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Become the trained system that `save` wrote. It is called in place of `fit`.

        Args:
            folder: The folder with the files that `save` wrote.
        """

    def share_with(self, other: "System") -> bool:
        """Reuse the weights or caches of an earlier ensemble member, and return whether it did."""
        return False


def checked_output(system: System, examples: Split, answer: Any, words: bool) -> Output:
    """Return a system's answer as an `Output`, or raise if it has the wrong form."""
    output = answer if isinstance(answer, Output) else Output(answer)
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
    pairs = zip(output.words or (), examples.texts, strict=True)
    return Output(scores, [_checked_words(name, *pair, labels=shape[1]) for pair in pairs])


def _checked_words(name: str, words: WordScores, text: str, labels: int) -> WordScores:
    offsets, scores = np.asarray(words.offsets, np.int64), np.asarray(words.scores, np.float32)
    ends = offsets.ravel()
    gaps = np.diff(ends, prepend=0, append=len(text))
    in_order = (gaps >= 0).all() and (ends[::2] < ends[1::2]).all()
    if 2 * scores.size != labels * ends.size or not in_order:
        raise UserError(
            f"{name} must give offsets [words, 2] that lie in the text, in order and apart, and "
            "scores [words, labels]."
        )
    return WordScores(offsets.reshape(-1, 2), scores.reshape(-1, labels))
