"""Combining several systems into one set of scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from persuasion.scoring.scores import Probabilities
from persuasion.scoring.stacking import Stack
from persuasion.taxonomy import LabelMatrix

Opinion = tuple[Probabilities, LabelMatrix]  # a member's scores, and the labels that it gives


@dataclass(frozen=True)
class Mixer:
    """The share of members that give each label, their mean probability, or a stack of them."""

    method: str
    teams: Sequence[int]  # each member's setting. A stack reads each setting's mean
    stack: Stack | None = None

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Mixer":
        stack = Stack.from_dict(stored["stack"]) if stored.get("stack") else None
        return cls(stored["method"], stored.get("teams", ()), stack)

    def to_dict(self) -> dict[str, Any]:
        stack = self.stack.to_dict() if self.stack else None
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


def vote_threshold(votes: int, members: int) -> float:
    """The threshold that a share of at least `votes` in `members` passes."""
    return (votes - 0.5) / members
