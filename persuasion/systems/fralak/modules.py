"""The networks of Laken (2024)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

CELLS = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}
END_ID, PADDING = 0, -1
HALFWAY_SCORE = 4.0
PROJECTED = 32


class Classifier(nn.Module):
    """Modules 1 and 3: the joined inputs, one hidden layer, and one output per label."""

    def __init__(
        self,
        inputs: Sequence[int],
        hidden: int,
        labels: int,
        loss: str,
        dropout: float,
        project: bool,
    ) -> None:
        super().__init__()
        self.softmax = loss == "cross_entropy"
        self.entries = nn.ModuleList(
            nn.Linear(n, PROJECTED) if project else nn.Identity() for n in inputs
        )
        width = PROJECTED * len(inputs) if project else sum(inputs)
        self.hidden = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Dropout(dropout))
        self.output = nn.Linear(hidden, labels)
        if self.softmax:
            nn.init.ones_(self.output.bias)  # an output that starts below the ReLU never learns

    def forward(self, *inputs: Tensor) -> Tensor:
        joined = torch.cat([entry(x) for entry, x in zip(self.entries, inputs, strict=True)], dim=1)
        outputs = self.output(self.hidden(joined))
        return outputs.relu() if self.softmax else outputs

    def loss(self, targets: Tensor, *inputs: Tensor) -> Tensor:
        if self.softmax:
            return functional.cross_entropy(self(*inputs), targets)
        return functional.binary_cross_entropy_with_logits(self(*inputs), targets)

    def scores(self, *inputs: Tensor) -> Tensor:
        """From 0 to 1. A ReLU output z becomes z / (z + 4), which suits the threshold grid."""
        outputs = self(*inputs)
        return outputs / (outputs + HALFWAY_SCORE) if self.softmax else outputs.sigmoid()


class PathWriter(nn.Module):
    """Module 2: a recurrent network that starts from the embedding, and writes a path string."""

    def __init__(self, width: int, hidden: int, words: int, cell: str) -> None:
        super().__init__()
        self.words = words
        self.first_state = nn.Linear(width, hidden)
        self.recurrent = CELLS[cell](words, hidden, batch_first=True)
        self.output = nn.Linear(hidden, words)

    def loss(self, strings: Tensor, embeddings: Tensor) -> Tensor:
        """With teacher forcing. `strings` is [N, T], padded."""
        strings = strings[:, : int((strings != PADDING).sum(dim=1).max())]
        targets = functional.one_hot(strings.clamp(min=0), self.words).float()  # [N, T, words]
        previous = functional.pad(targets[:, :-1], (0, 0, 1, 0))  # zeros stand for the start
        outputs = self.output(self.recurrent(previous, self._start(embeddings))[0])
        real = strings != PADDING
        return functional.smooth_l1_loss(outputs[real], targets[real])

    def write(self, embeddings: Tensor, length: int, end_penalty: float) -> Tensor:
        """Greedy decoding: [N, length], filled with the end token once that is written."""
        written = torch.full((len(embeddings), length), END_ID)
        previous, state = torch.zeros(len(embeddings), 1, self.words), self._start(embeddings)
        ended = torch.zeros(len(embeddings), dtype=torch.bool)
        for step in range(length):
            hidden, state = self.recurrent(previous, state)
            outputs = self.output(hidden[:, 0])
            outputs[:, END_ID] -= end_penalty
            written[:, step] = outputs.argmax(dim=1).masked_fill(ended, END_ID)
            if (ended := written[:, step] == END_ID).all():
                break
            previous = functional.one_hot(written[:, step, None], self.words).float()
        return written

    def _start(self, embeddings: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        state = self.first_state(embeddings)[None]
        return (state, torch.zeros_like(state)) if isinstance(self.recurrent, nn.LSTM) else state
