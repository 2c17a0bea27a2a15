"""Under `recipe.probe`, a head starts as a logistic regression on the pretrained vectors."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize

from persuasion.execution.distributed import accelerator, sum_over_ranks
from persuasion.models.batch import Batch, Rows
from persuasion.models.network import Network
from persuasion.training.encoding import EncodedSplit
from persuasion.training.forward_pass import map_micro_batches
from persuasion.training.memory import TokenBudget

ITERATIONS = 200
BIAS_PENALTY = 0.1  # keeps the bias finite for a label that no text has, or every text
LEAST_SPREAD = 1e-3  # of unit vectors; below it they differ only by rounding


def start_as_probe(model: Network, examples: EncodedSplit, budget: TokenBudget, c: float) -> None:
    """Make the head a logistic regression on the vectors. A smaller `c` regularises it more."""
    weight, bias = logistic_regression(vectors_of(model, examples, budget), examples, c)
    model.head.start_linear(weight, bias)  # type: ignore[operator]


def vectors_of(model: Network, examples: EncodedSplit, budget: TokenBudget) -> Tensor:
    """Return the vectors on every rank, [examples, D]. A long text has its windows' mean."""
    pieces = range(accelerator().process_index, len(examples.texts), accelerator().num_processes)
    texts = [examples.texts[piece] for piece in pieces]

    def forward(rows: Rows) -> Tensor:
        return model.encoded(Batch.of(rows, texts, model.pad, model.device))[0].float().cpu()

    model.eval()
    with model.unchanging_weights():
        of_pieces = map_micro_batches(forward, texts, budget, model.backbone.packing)
    sums = torch.zeros(len(examples), model.backbone.width)
    for piece, vector in zip(pieces, of_pieces, strict=True):
        sums[examples.owners[piece]] += vector
    windows = torch.from_numpy(np.diff(examples.piece_starts))
    return sum_over_ranks(sums.to(model.device)).cpu() / windows[:, None]


def logistic_regression(vectors: Tensor, examples: EncodedSplit, c: float) -> tuple[Tensor, Tensor]:
    """Return the weights, [labels, D], and the biases of a regression for each label.

    It is fitted to vectors of equal length, centred and with a mean square of 1, so that one `c`
    suits any backbone. What it returns applies to the vectors as they are.
    """
    length, directions = vectors.norm(dim=1).mean(), normalize(vectors.double())
    centre = directions.mean(dim=0)
    spread = (directions - centre).square().sum(dim=1).mean().sqrt().clamp(min=LEAST_SPREAD)
    inputs, targets = (directions - centre) / spread, torch.from_numpy(examples.targets).double()
    term_weights = None if examples.weights is None else torch.from_numpy(examples.weights)
    offsets = 0 if examples.logit_offsets is None else torch.from_numpy(examples.logit_offsets)
    prior = torch.from_numpy(examples.frequencies).double().logit()

    weight = inputs.new_zeros(len(prior), inputs.shape[1]).requires_grad_()
    shift = torch.zeros_like(prior).requires_grad_()
    optimizer = torch.optim.LBFGS(
        [weight, shift], max_iter=ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def penalised_loss() -> Tensor:
        optimizer.zero_grad()
        logits = inputs @ weight.T + prior + shift + offsets
        loss = binary_cross_entropy_with_logits(logits, targets, term_weights, reduction="sum")
        loss = loss + (weight.square().sum() / c + BIAS_PENALTY * shift.square().sum()) / 2
        loss.backward()
        return loss

    optimizer.step(penalised_loss)
    scaled = weight.detach() / spread
    return (scaled / length).float(), (prior + shift.detach() - scaled @ centre).float()
