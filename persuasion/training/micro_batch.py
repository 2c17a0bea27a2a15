"""A training step gets the network and a micro-batch, and returns the micro-batch's mean loss."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from persuasion.base.errors import UserError
from persuasion.data.taxonomy import LabelMatrix
from persuasion.models.batch import Batch, Rows
from persuasion.models.heads.evidence import EvidenceHead
from persuasion.models.losses import Loss
from persuasion.models.network import Network, NetworkOutput
from persuasion.training.encoding import EncodedSplit


@dataclass(frozen=True, kw_only=True)
class MicroBatch(Batch):
    """A micro-batch is a batch with what the run wants learnt from it."""

    targets: Tensor  # [N, labels]
    weights: Tensor  # [N, labels], of each term of the loss, and 0 for a label that is unknown
    offsets: Tensor  # [N, labels], added to the logits for the loss
    progress: float  # the share of the updates that is done
    terms: Loss
    span_loss: Callable[[Tensor], Tensor] | None  # from the tokens' logits, summed over the texts

    def loss(self, output: NetworkOutput | Tensor, targets: Tensor | None = None) -> Tensor:
        """Return the run's loss of the network's output, or of logits, as a mean over the texts."""
        logits = output if isinstance(output, Tensor) else output.logits
        terms = self.terms(logits + self.offsets, self.targets if targets is None else targets)
        loss = (terms * self.weights).mean(dim=1).sum()
        if self.span_loss:
            if isinstance(output, Tensor) or output.token_logits is None:
                raise UserError(
                    "Spans are learnt too, so give batch.loss the model's whole output."
                )
            loss = loss + self.span_loss(output.token_logits)
        return loss / len(self)


Step = Callable[[Network, MicroBatch], Tensor]


def plain_step(model: Network, batch: MicroBatch) -> Tensor:
    return batch.loss(model(batch))


class MicroBatches:
    """This makes micro-batches of the training examples, whose targets it keeps on the device."""

    def __init__(self, model: Network, loss: Loss, train: EncodedSplit) -> None:
        self.model, self.loss, self.train = model, loss, train
        self.owners = torch.tensor(train.owners, device=model.device)  # [pieces]
        self.targets = torch.from_numpy(train.targets).to(model.device)  # [examples, labels]
        self.weights = self._like_targets(train.weights, default=1)
        self.offsets = self._like_targets(train.logit_offsets, default=0)

    def of(
        self, rows: Rows, progress: float, deciding: Mapping[int, LabelMatrix] | None = None
    ) -> MicroBatch:
        """Return the micro-batch of these pieces. Each counts for the labels that it decides."""
        train, pieces = self.train, [piece for row in rows for piece in row]
        batch = Batch.of(rows, train.texts, self.model.pad, self.model.device)
        owners = self.owners[batch.examples]  # [N]
        weights = self.weights[owners]
        if deciding and len(train.texts) > len(train):  # some texts are in windows
            weights = weights * weights.new_tensor(np.array([deciding[piece] for piece in pieces]))

        def span_loss(token_logits: Tensor) -> Tensor:
            return self._span_loss(token_logits, pieces)

        return MicroBatch(
            **vars(batch),
            targets=self.targets[owners].float(),
            weights=weights,
            offsets=self.offsets[owners],
            progress=progress,
            terms=self.loss,
            span_loss=span_loss if train.marked_tokens else None,
        )

    def _span_loss(self, logits: Tensor, pieces: list[int]) -> Tensor:
        """Return the tokens' loss, in which each weighs the same, whatever its micro-batch."""
        head = self.model.head
        assert isinstance(head, EvidenceHead)
        targets, is_marked = zip(*map(self.train.token_targets, pieces), strict=True)
        lengths = np.array([len(piece_targets) for piece_targets in targets])
        is_token = np.arange(logits.shape[1]) < lengths[:, None]  # [N, L], false for padding
        owners = self.owners[np.repeat(pieces, lengths)]  # [tokens]
        terms = functional.binary_cross_entropy_with_logits(  # [tokens, labels]
            logits[np.nonzero(is_token)] + self.offsets[owners],
            logits.new_tensor(np.concatenate(targets)),
            logits.new_tensor(np.repeat(is_marked, lengths, axis=0)) * self.weights[owners],
            reduction="none",
        )
        tokens_a_text = self.train.marked_tokens / len(self.train)
        return head.span_weight * terms.mean(dim=1).sum() / tokens_a_text

    def _like_targets(self, values: np.ndarray | None, default: float) -> Tensor:
        if values is None:
            return torch.full_like(self.targets, default, dtype=torch.float32)
        return torch.from_numpy(values).to(self.model.device)
