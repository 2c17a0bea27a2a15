"""From a predictor's output to labels and spans."""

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
    "parent_thresholds",
    *("span_threshold", "span_labels"),
)
SPAN_GRID = tuple(step / 20 for step in range(1, 20))


@dataclass(frozen=True)
class Decision:
    """A label is given by its threshold and a floor for its ancestors, or as the likeliest leaf."""

    taxonomy: Taxonomy
    thresholds: Thresholds  # for the scores as they are, before any calibration
    floor: float = 0.0
    single: bool = False  # only the likeliest leaf
    note: str | None = None  # what the rule has to say of its choice
    span_labels: Collection[str] = ()  # those that the training spans had
    span_threshold: float = 0.5
    calibrator: Calibrator | None = None
    # Set by the user, for the probabilities as they are shown, which a child may have raised
    parent_thresholds: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, taxonomy: Taxonomy, stored: Mapping[str, Any]) -> "Decision":
        thresholds = np.array([stored["thresholds"][label] for label in taxonomy.labels], float)
        floor, single = float(stored.get("ancestor_floor", 0.0)), stored.get("single", False)
        spans = stored.get("span_labels") or (), float(stored.get("span_threshold") or 0.5)
        lines = stored.get("calibration")
        calibrator = Calibrator.from_dict(taxonomy.labels, lines) if lines else None
        parents = {label: float(one) for label, one in stored.get("parent_thresholds", {}).items()}
        return cls(taxonomy, thresholds, floor, single, None, *spans, calibrator, parents)

    def to_dict(self) -> dict[str, Any]:
        by_label = dict(zip(self.taxonomy.labels, self.thresholds.tolist(), strict=True))
        found = {"thresholds": by_label, "ancestor_floor": self.floor}
        more: dict[str, Any] = {"single": self.single, "threshold_note": self.note}
        more["calibration"] = self.calibrator and self.calibrator.to_dict(self.taxonomy.labels)
        more["parent_thresholds"] = dict(self.parent_thresholds)
        if self.has_spans:
            more |= {"span_threshold": self.span_threshold, "span_labels": sorted(self.span_labels)}
        return found | {key: value for key, value in more.items() if value}

    @property
    def has_spans(self) -> bool:
        return bool(self.span_labels)

    def probabilities(self, scores: Probabilities) -> Probabilities:
        """What users are shown. If they are calibrated, no child is above its parents."""
        if not self.calibrator:
            return scores
        return self.taxonomy.raised(self.calibrator(scores).astype(np.float32))

    @property
    def shown_thresholds(self) -> Thresholds:
        """On the scale of `probabilities`."""
        return self.calibrator(self.thresholds).round(6) if self.calibrator else self.thresholds

    def with_thresholds(self, shown: Thresholds) -> "Decision":
        """On the scale of `probabilities`. A label with NaN keeps its own."""
        kept = np.isnan(shown)
        own = self.calibrator.inverse(np.nan_to_num(shown)) if self.calibrator else shown
        floor = self.floor if kept.any() else 0.0
        parents = dict(self.parent_thresholds) | {
            label: float(one)
            for label, one in zip(self.taxonomy.labels, shown, strict=True)
            if self.calibrator and self.taxonomy.children[label] and not np.isnan(one)
        }
        thresholds = np.where(kept, self.thresholds, own)
        is_idle = len(set(shown.tolist())) == 1 and not kept.any()
        return replace(
            self, thresholds=thresholds, floor=floor, parent_thresholds={} if is_idle else parents
        )

    def __call__(self, scores: Probabilities) -> LabelMatrix:
        given = passes(scores, self.thresholds)
        if self.parent_thresholds:
            levels = [self.parent_thresholds.get(label, 1.0) for label in self.taxonomy.labels]
            given |= passes(self.probabilities(scores), np.array(levels))
        if self.single:
            sure, given = given | (self.thresholds == 0), np.zeros_like(given)
            likeliest = leaves_of(self.taxonomy, self.probabilities(scores)).argmax(axis=1)
            # A text that could not be translated has no score at all, and gets no label.
            leaves_of(self.taxonomy, given)[np.arange(len(given)), likeliest] = scores.any(axis=1)
            given &= sure
        if self.floor:
            given &= ~self.taxonomy.below(~passes(scores, self.floor))
        return self.taxonomy.close(given)

    def spans(self, texts: Sequence[WordScores], given: LabelMatrix) -> list[Spans]:
        """The words that pass the span threshold, for the labels that each text was given."""

        def of_a_text(words: WordScores, labels: Sequence[str]) -> Iterator[Span]:
            for label in (one for one in labels if one in self.span_labels):
                scores = words.scores[:, self.taxonomy.index[label]]
                yield from stretches(words.offsets, scores > self.span_threshold, scores, label)

        pairs = zip(texts, self.taxonomy.decode(given), strict=True)
        return [merged(of_a_text(*pair)) for pair in pairs]

    def span_tallies(
        self, texts: Sequence[WordScores], given: LabelMatrix, gold: Gold
    ) -> SpanTally:
        """[thresholds, examples, 4]."""
        each = (replace(self, span_threshold=one).spans(texts, given) for one in SPAN_GRID)
        return np.array([tally(gold, one) for one in each])

    def with_best_span_threshold(self, tallies: SpanTally) -> "Decision":
        """Without any gold span, it stays as it is."""
        totals = tallies.sum(axis=1)
        best = SPAN_GRID[f1_of(totals).argmax()]
        return replace(self, span_threshold=best) if totals[0, 3] else self


def single(taxonomy: Taxonomy, scores: Probabilities, gold: LabelMatrix) -> Decision:
    """For data with one label a text."""
    return Decision(taxonomy, np.zeros(len(taxonomy)), single=True)


def is_single(rule: Part) -> bool:
    return rule.get("_target_") == f"{__name__}.{single.__name__}"


def gated(
    taxonomy: Taxonomy,
    scores: Probabilities,
    gold: LabelMatrix,
    floors: Candidates = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6),
    grid: Candidates = PAPER_GRID,
    objective: Objective = HF1,
) -> Decision:
    """The best pair of a shared threshold and a floor. Ties go to the lowest floor."""
    candidates = (
        Decision(taxonomy, np.full(len(taxonomy), threshold), floor)
        for floor in sorted(floors)
        for threshold in sorted(grid, reverse=True)
    )
    return max(candidates, key=lambda decision: objective.measure(taxonomy, gold, decision(scores)))
