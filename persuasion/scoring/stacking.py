"""A logistic regression that learns how far to trust each of several systems, label by label."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from persuasion.scoring.scores import Probabilities
from persuasion.taxonomy import LabelMatrix

# L2 penalties on the summed loss. They hold a label with few examples at the shared weights.
SHARED_PENALTY, WEIGHT_PENALTY, BIAS_PENALTY = 1.0, 100.0, 10.0
SUREST = 1e-4

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Stack:
    weights: Floats  # [systems, labels], on the systems' logits
    bias: Floats  # [labels]

    @classmethod
    def fit(cls, scores: Probabilities, gold: LabelMatrix) -> "Stack":
        """`scores` is [systems, examples, labels]. With no evidence, it is their mean logit."""
        from scipy.optimize import minimize

        logits = _logits(scores)
        systems, _, labels = logits.shape
        sizes = [systems, systems * labels, labels]
        penalty = np.repeat([SHARED_PENALTY, WEIGHT_PENALTY, BIAS_PENALTY], sizes)

        def unpack(flat: Floats) -> "Stack":
            shared, own, bias = np.split(flat, np.cumsum(sizes)[:-1])
            return cls(1 / systems + shared[:, None] + own.reshape(systems, labels), bias)

        def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
            mixed = unpack(flat)._mix(logits)
            errors = _sigmoid(mixed) - gold
            own = np.einsum("snl,nl->sl", logits, errors)
            gradient = np.concatenate([own.sum(axis=1), own.ravel(), errors.sum(axis=0)])
            loss = np.sum(np.logaddexp(0, mixed) - gold * mixed) + penalty @ flat**2 / 2
            return float(loss), gradient + penalty * flat

        return unpack(minimize(loss_and_gradient, 0 * penalty, jac=True, method="L-BFGS-B").x)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Stack":
        return cls(np.array(stored["weights"]), np.array(stored["bias"]))

    def to_dict(self) -> dict[str, Any]:
        return {"weights": self.weights.tolist(), "bias": self.bias.tolist()}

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
