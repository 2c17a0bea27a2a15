"""Combining several systems' scores by vote, mean or stack."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from persuasion.data.taxonomy import LabelMatrix, known_in
from persuasion.scoring.scores import Floats, Probabilities

# L2 penalties on the summed loss. They hold a label with few examples at the shared weights.
SHARED_PENALTY, WEIGHT_PENALTY, BIAS_PENALTY = 1.0, 100.0, 10.0
SUREST = 1e-4


@dataclass(frozen=True)
class Stack:
    weights: Floats  # [systems, labels], on the systems' logits
    bias: Floats  # [labels]

    @classmethod
    def fit(cls, scores: Probabilities, gold: LabelMatrix) -> "Stack":
        """`scores` is [systems, examples, labels]. With no evidence, it is their mean logit."""
        from scipy.optimize import minimize

        logits, known, gold = _logits(scores), known_in(gold), np.ma.filled(gold, False)
        systems, _, labels = logits.shape
        sizes = [systems, systems * labels, labels]
        penalty = np.repeat([SHARED_PENALTY, WEIGHT_PENALTY, BIAS_PENALTY], sizes)

        def unpack(flat: Floats) -> "Stack":
            shared, own, bias = np.split(flat, np.cumsum(sizes)[:-1])
            return cls(1 / systems + shared[:, None] + own.reshape(systems, labels), bias)

        def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
            mixed = unpack(flat)._mix(logits)
            errors = (_sigmoid(mixed) - gold) * known
            own = np.einsum("snl,nl->sl", logits, errors)
            gradient = np.concatenate([own.sum(axis=1), own.ravel(), errors.sum(axis=0)])
            loss = np.sum((np.logaddexp(0, mixed) - gold * mixed) * known) + penalty @ flat**2 / 2
            return float(loss), gradient + penalty * flat

        return unpack(minimize(loss_and_gradient, 0 * penalty, jac=True, method="L-BFGS-B").x)

    def __call__(self, scores: Probabilities) -> Probabilities:
        mixed = _sigmoid(self._mix(_logits(scores)))
        # An example that no system scored, as after a failed translation, still gets no label.
        return np.where(scores.max(axis=(0, 2))[:, None] > 0, mixed, 0).astype(np.float32)

    def _mix(self, logits: Floats) -> Floats:
        return np.einsum("snl,sl->nl", logits, self.weights) + self.bias


def _logits(scores: Probabilities) -> Floats:
    bounded = np.clip(scores.astype(np.float64), SUREST, 1 - SUREST)
    return np.log(bounded / (1 - bounded))


def _sigmoid(logits: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -logits))


Opinion = tuple[Probabilities, LabelMatrix]  # a member's scores, and the labels that it gives


@dataclass(frozen=True)
class Mixer:
    """The share of members that give each label, their mean probability, or a stack of them."""

    method: str
    teams: Sequence[int]  # each member's setting. A stack reads each setting's mean
    stack: Stack | None = None

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Mixer":
        arrays = {key: np.array(value) for key, value in (stored.get("stack") or {}).items()}
        return cls(stored["method"], stored.get("teams", ()), Stack(**arrays) if arrays else None)

    def to_dict(self) -> dict[str, Any]:
        stack = {k: v.tolist() for k, v in vars(self.stack).items()} if self.stack else None
        return {"method": self.method, "teams": list(self.teams), "stack": stack}

    def __call__(self, members: Sequence[Opinion]) -> Probabilities:
        return self.finish(self.pool(members))

    def pool(self, members: Sequence[Opinion]) -> Probabilities:
        """[inputs, examples, labels]: one input for a vote or a mean, one a team for a stack."""
        said = np.array([labels if self.method == "vote" else scores for scores, labels in members])
        teams = np.array(self.teams if self.method == "stack" else [0] * len(members))
        means = [said[teams == team].mean(axis=0, dtype=np.float64) for team in np.unique(teams)]
        return np.array(means, dtype=np.float32)

    def finish(self, pooled: Probabilities) -> Probabilities:
        return self.stack(pooled) if self.stack else pooled[0]
