"""This module turns a predictor's output into labels and spans."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from persuasion.config.settings import Part
from persuasion.data.examples import Span, Spans, merged
from persuasion.data.taxonomy import LabelMatrix, Taxonomy
from persuasion.scoring.calibration import Calibrator
from persuasion.scoring.metrics import leaves_of
from persuasion.scoring.objective import HF1, Objective
from persuasion.scoring.scores import Probabilities
from persuasion.scoring.spans import Gold, SpanTally, f1_of, stretches, tally
from persuasion.scoring.thresholds import PAPER_GRID, Candidates, Thresholds, passes
from persuasion.scoring.word_scores import WordScores

STORED_KEYS = (
    *("thresholds", "ancestor_floor", "single", "threshold_note", "calibration"),
    *("parent_thresholds", "span_threshold", "span_edge", "span_labels"),
)
SPAN_GRID = tuple(step / 20 for step in range(1, 20))


@dataclass(frozen=True)
class Decision:
    """A decision turns scores into labels and spans.

    A label is given by its threshold and a floor for its ancestors, or as the likeliest leaf.
    """

    taxonomy: Taxonomy
    thresholds: Thresholds  # for the scores as they are, before any calibration
    floor: float = 0.0
    single: bool = False  # only the likeliest leaf
    note: str | None = None  # what the rule has to say of its choice
    span_labels: Collection[str] = ()  # those that the training spans had
    span_threshold: float = 0.5
    span_edge: float = 1.0  # the share of that threshold by which a neighbour joins a span
    calibrator: Calibrator | None = None
    # Set by the user, for the probabilities as they are shown, which a child may have raised
    parent_thresholds: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, taxonomy: Taxonomy, stored: Mapping[str, Any]) -> "Decision":
        thresholds = np.array([stored["thresholds"][label] for label in taxonomy.labels], float)
        floor, single = float(stored.get("ancestor_floor", 0.0)), stored.get("single", False)
        lines = stored.get("calibration")
        levels = stored.get("parent_thresholds", {})
        return cls(
            taxonomy,
            thresholds,
            floor,
            single,
            span_labels=stored.get("span_labels") or (),
            span_threshold=float(stored.get("span_threshold") or 0.5),
            span_edge=float(stored.get("span_edge") or 1.0),
            calibrator=Calibrator.from_dict(taxonomy.labels, lines) if lines else None,
            parent_thresholds={label: float(level) for label, level in levels.items()},
        )

    def to_dict(self) -> dict[str, Any]:
        by_label = dict(zip(self.taxonomy.labels, self.thresholds.tolist(), strict=True))
        required = {"thresholds": by_label, "ancestor_floor": self.floor}
        optional: dict[str, Any] = {"single": self.single, "threshold_note": self.note}
        optional["calibration"] = self.calibrator and self.calibrator.to_dict(self.taxonomy.labels)
        optional["parent_thresholds"] = dict(self.parent_thresholds)
        if self.has_spans:
            optional["span_threshold"] = self.span_threshold
            optional["span_edge"] = self.span_edge if self.span_edge < 1 else None
            optional["span_labels"] = sorted(self.span_labels)
        return required | {key: value for key, value in optional.items() if value}

    @property
    def has_spans(self) -> bool:
        return bool(self.span_labels)

    @property
    def span_floor(self) -> float:
        """A word that scores no more than this is in no span."""
        return self.span_threshold * self.span_edge

    def probabilities(self, scores: Probabilities) -> Probabilities:
        """Return the scores as users see them. If calibrated, no child is above its parents."""
        if not self.calibrator:
            return scores
        return self.taxonomy.raised(self.calibrator(scores).astype(np.float32))

    @property
    def shown_thresholds(self) -> Thresholds:
        """Users see the thresholds on the scale of `probabilities`."""
        return self.calibrator(self.thresholds).round(6) if self.calibrator else self.thresholds

    def with_thresholds(self, levels: Thresholds) -> "Decision":
        """Return a copy with these thresholds, which are on the scale of `probabilities`.

        A label whose level is NaN keeps its threshold.
        """
        unchanged = np.isnan(levels)
        uncalibrated = self.calibrator.inverse(np.nan_to_num(levels)) if self.calibrator else levels
        floor = self.floor if unchanged.any() else 0.0
        parents = dict(self.parent_thresholds) | {
            label: float(level)
            for label, level in zip(self.taxonomy.labels, levels, strict=True)
            if self.calibrator and self.taxonomy.children[label] and not np.isnan(level)
        }
        thresholds = np.where(unchanged, self.thresholds, uncalibrated)
        if len(set(levels.tolist())) == 1 and not unchanged.any():
            parents = {}  # under one threshold for all, a parent passes with its child
        return replace(self, thresholds=thresholds, floor=floor, parent_thresholds=parents)

    def __call__(self, scores: Probabilities) -> LabelMatrix:
        """Return the labels that the scores give, with all their ancestors."""
        predicted = passes(scores, self.thresholds)
        if self.parent_thresholds:
            levels = [self.parent_thresholds.get(label, 1.0) for label in self.taxonomy.labels]
            predicted |= passes(self.probabilities(scores), np.array(levels))
        if self.single:
            is_sure, predicted = predicted | (self.thresholds == 0), np.zeros_like(predicted)
            likeliest = leaves_of(self.taxonomy, self.probabilities(scores)).argmax(axis=1)
            # A text that could not be translated has no score at all, and gets no label.
            leaves = leaves_of(self.taxonomy, predicted)
            leaves[np.arange(len(leaves)), likeliest] = scores.any(axis=1)
            predicted &= is_sure
        if self.floor:
            predicted &= ~self.taxonomy.below(~passes(scores, self.floor))
        return self.taxonomy.close(predicted)

    def spans(self, texts: Sequence[WordScores], predicted: LabelMatrix) -> list[Spans]:
        """Return each predicted label's runs of words above the floor that pass the threshold."""

        def of_a_text(words: WordScores, labels: Sequence[str]) -> Iterator[Span]:
            for label in (name for name in labels if name in self.span_labels):
                scores = words.scores[:, self.taxonomy.index[label]]
                runs = stretches(words.offsets, scores > self.span_floor, scores, label)
                yield from (run for run in runs if run.score > self.span_threshold)

        pairs = zip(texts, self.taxonomy.decode(predicted), strict=True)
        return [merged(of_a_text(*pair)) for pair in pairs]

    def span_tallies(
        self, texts: Sequence[WordScores], predicted: LabelMatrix, gold: Gold
    ) -> SpanTally:
        """Return the span tallies under each of `SPAN_GRID`, as [thresholds, examples, 4]."""
        decisions = (replace(self, span_threshold=threshold) for threshold in SPAN_GRID)
        return np.array([tally(gold, decision.spans(texts, predicted)) for decision in decisions])

    def with_best_span_threshold(self, tallies: SpanTally) -> "Decision":
        """Return a copy with the span threshold of the best span F1, if there is any gold span."""
        totals = tallies.sum(axis=1)
        best = SPAN_GRID[f1_of(totals).argmax()]
        return replace(self, span_threshold=best) if totals[0, 3] else self


def single(taxonomy: Taxonomy, scores: Probabilities, gold: LabelMatrix) -> Decision:
    """Give each text its likeliest leaf, for data with one label a text."""
    return Decision(taxonomy, np.zeros(len(taxonomy)), single=True)


def is_single(rule: Part) -> bool:
    """Return whether a `threshold=` choice gives each text exactly one leaf."""
    return rule.get("_target_") == f"{__name__}.{single.__name__}"


def gated(
    taxonomy: Taxonomy,
    scores: Probabilities,
    gold: LabelMatrix,
    floors: Candidates = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6),
    grid: Candidates = PAPER_GRID,
    objective: Objective = HF1,
) -> Decision:
    """Choose the best pair of a shared threshold and a floor. Ties go to the lowest floor."""
    candidates = (
        Decision(taxonomy, np.full(len(taxonomy), threshold), floor)
        for floor in sorted(floors)
        for threshold in sorted(grid, reverse=True)
    )
    return max(candidates, key=lambda decision: objective.measure(taxonomy, gold, decision(scores)))
