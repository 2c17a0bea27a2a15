"""This module combines several systems' scores by vote, mean or stack."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from persuasion.data.taxonomy import LabelMatrix, known_in
from persuasion.scoring.calibration import sigmoid
from persuasion.scoring.scores import Floats, Probabilities

# L2 penalties on the summed loss. They hold a label with few examples at the shared weights.
SHARED_PENALTY, WEIGHT_PENALTY, BIAS_PENALTY = 1.0, 100.0, 10.0
SUREST = 1e-4

Opinion = tuple[Probabilities, LabelMatrix]  # a member's scores, and the labels that it gives


@dataclass(frozen=True)
class Stack:
    """A stack is a logistic regression for each label, on several systems' logits."""

    weights: Floats  # [systems, labels], on the systems' logits
    bias: Floats  # [labels]

    @classmethod
    def fit(cls, scores: Probabilities, gold: LabelMatrix) -> "Stack":
        """Fit a stack to scores of [systems, examples, labels].

        With no evidence, it is the mean of the systems' logits.
        """
        from scipy.optimize import minimize

        logits, is_known, gold = _logits(scores), known_in(gold), np.ma.filled(gold, False)
        systems, _, labels = logits.shape
        sizes = [systems, systems * labels, labels]
        penalty = np.repeat([SHARED_PENALTY, WEIGHT_PENALTY, BIAS_PENALTY], sizes)

        def unpack(flat: Floats) -> "Stack":
            shared, by_label, bias = np.split(flat, np.cumsum(sizes)[:-1])
            return cls(1 / systems + shared[:, None] + by_label.reshape(systems, labels), bias)

        def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
            mixed = unpack(flat)._mix(logits)
            errors = (sigmoid(mixed) - gold) * is_known
            by_label = np.einsum("snl,nl->sl", logits, errors)
            gradient = np.concatenate([by_label.sum(axis=1), by_label.ravel(), errors.sum(axis=0)])
            loss = np.sum((np.logaddexp(0, mixed) - gold * mixed) * is_known)
            loss += penalty @ flat**2 / 2
            return float(loss), gradient + penalty * flat

        return unpack(minimize(loss_and_gradient, 0 * penalty, jac=True, method="L-BFGS-B").x)

    def __call__(self, scores: Probabilities) -> Probabilities:
        mixed = sigmoid(self._mix(_logits(scores)))
        # An example that no system scored, as after a failed translation, still gets no label.
        return np.where(scores.max(axis=(0, 2))[:, None] > 0, mixed, 0).astype(np.float32)

    def _mix(self, logits: Floats) -> Floats:
        return np.einsum("snl,sl->nl", logits, self.weights) + self.bias


def _logits(scores: Probabilities) -> Floats:
    bounded = np.clip(scores.astype(np.float64), SUREST, 1 - SUREST)
    return np.log(bounded / (1 - bounded))


@dataclass(frozen=True)
class Mixer:
    """A mixer combines an ensemble's members into one score for each label.

    That is the share of members that give the label, their mean probability, or a stack of them.
    """

    method: str
    teams: Sequence[int]  # each member's setting. A stack reads each setting's mean
    stack: Stack | None = None

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Mixer":
        arrays = {key: np.array(value) for key, value in (stored.get("stack") or {}).items()}
        return cls(stored["method"], stored.get("teams", ()), Stack(**arrays) if arrays else None)

    def to_dict(self) -> dict[str, Any]:
        arrays = vars(self.stack) if self.stack else {}
        stack = {key: array.tolist() for key, array in arrays.items()} or None
        return {"method": self.method, "teams": list(self.teams), "stack": stack}

    def __call__(self, members: Sequence[Opinion]) -> Probabilities:
        return self.finish(self.pool(members))

    def pool(self, members: Sequence[Opinion]) -> Probabilities:
        """Average the members into [inputs, examples, labels].

        A vote or a mean has one input, and a stack has one for each team.
        """
        is_vote = self.method == "vote"
        opinions = np.array([labels if is_vote else scores for scores, labels in members])
        teams = np.array(self.teams if self.method == "stack" else [0] * len(members))
        means = [opinions[teams == team].mean(axis=0, dtype=float) for team in np.unique(teams)]
        return np.array(means, dtype=np.float32)

    def finish(self, pooled: Probabilities) -> Probabilities:
        """Turn what `pool` gives into the ensemble's scores."""
        return self.stack(pooled) if self.stack else pooled[0]
