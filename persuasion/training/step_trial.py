"""A user's training step is tried before training, for slips and for what it needs."""

import math
import random
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from persuasion.base.errors import UserError
from persuasion.training.checked_loss import parameters_between
from persuasion.training.micro_batch import MicroBatches, Step

TEXTS, TOKENS = 8, 16  # a trial's micro-batch has so many texts, of about so many tokens
ROUNDING = 2e-6


def seed_every_generator(seed: int) -> None:
    """Seed Python and NumPy beside torch, since a user's step may draw from any of them."""
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


class StepTrial:
    """A trial calls a step on a few short texts, and changes no weight."""

    def __init__(
        self, step: Step, name: str, batches: MicroBatches, weights: Iterable[nn.Parameter]
    ) -> None:
        self.step, self.name, self.batches, self.weights = step, name, batches, set(weights)

    def needs_whole_batch(self) -> bool:
        """Return whether a text's loss depends on the texts beside it, as a contrastive one does.

        If it does not, two micro-batches can swap texts, and their losses keep their sum. Copies of
        two texts are tried, since they are sure to make pairs, and then distinct texts.
        """
        train = self.batches.train
        by_length = np.argsort([abs(len(text) - TOKENS) for text in train.texts], kind="stable")
        pieces = np.resize(by_length, 2 * TEXTS).tolist()
        pieces.sort(key=lambda piece: train.targets[train.owners[piece]].tolist())
        width = max(len(train.texts[piece]) for piece in pieces)
        trials = [
            ([pieces[0]] * TEXTS, [pieces[-1]] * TEXTS, 0.25),
            (pieces[:TEXTS], pieces[TEXTS:], 0.75),
        ]
        for first, second, progress in trials:
            before = self._loss(first, width, progress) + self._loss(second, width, progress)
            first[::2], second[::2] = second[::2], first[::2]
            after = self._loss(first, width, progress) + self._loss(second, width, progress)
            if not math.isclose(before, after, rel_tol=ROUNDING):
                return True
        few, many = (self._loss([pieces[0]] * texts, width, 0.25) for texts in (1, TEXTS))
        if few and 0.6 < many / few / TEXTS < 1.6:
            raise UserError(
                f"step={self.name} returns a sum, which would depend on the size of a micro-batch. "
                "Return the mean over its texts."
            )
        return False

    def _loss(self, pieces: list[int], width: int, progress: float) -> float:
        # With one shape and one seed, a row's dropout and rounding are the same each time.
        batch = self.batches.of([[piece] for piece in pieces], progress).grown_to(TEXTS, width)
        seed_every_generator(round(100 * progress))
        loss = self.step(self.batches.model, batch)
        if not (isinstance(loss, Tensor) and loss.ndim == 0 and loss.requires_grad):
            raise UserError(
                f"step={self.name} must return one number with a gradient: the mean loss of the "
                "micro-batch's texts, as batch.loss(model(batch)) is."
            )
        if any(weight.grad is not None for weight in self.weights):
            raise UserError(
                f"step={self.name} calls backward(). Return the loss instead, and take any "
                "gradient that the step needs from torch.autograd.grad."
            )
        if parameters_between(None, loss) - self.weights:
            raise UserError(
                f"step={self.name} has parameters, which nothing would train. Put them in a head."
            )
        return loss.item()
