"""Laken (2024) has three modules. Each trains on its own, and the third reads the other two."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from persuasion.base.errors import Diverged
from persuasion.config.settings import Settings
from persuasion.data.taxonomy import LabelMatrix
from persuasion.execution.busy_cores import adjust_spinning
from persuasion.systems.fralak.paths import Paths

CELLS = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}
END_ID, PADDING = 0, -1
HALFWAY_SCORE = 4.0
PROJECTED = 32
DROPOUT = 0.2
OUT_OF_FOLD_PARTS = 5

Report = Callable[[str, float], None]  # a module's name and an epoch's mean loss


class Perceptron(nn.Module):
    """Modules 1 and 3 join their inputs, and have one hidden layer and one output per label."""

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
            nn.Linear(width, PROJECTED) if project else nn.Identity() for width in inputs
        )
        width = PROJECTED * len(inputs) if project else sum(inputs)
        self.hidden = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Dropout(dropout))
        self.output = nn.Linear(hidden, labels)
        if self.softmax:
            nn.init.ones_(self.output.bias)  # an output that starts below the ReLU never learns

    def forward(self, *inputs: Tensor) -> Tensor:
        entered = [entry(values) for entry, values in zip(self.entries, inputs, strict=True)]
        outputs = self.output(self.hidden(torch.cat(entered, dim=1)))  # [N, labels]
        return outputs.relu() if self.softmax else outputs

    def loss(self, targets: Tensor, *inputs: Tensor) -> Tensor:
        if self.softmax:
            return functional.cross_entropy(self(*inputs), targets)
        return functional.binary_cross_entropy_with_logits(self(*inputs), targets)

    def scores(self, *inputs: Tensor) -> Tensor:
        """Return scores from 0 to 1.

        A ReLU output z becomes z / (z + 4), which suits the threshold grid.
        """
        outputs = self(*inputs)
        return outputs / (outputs + HALFWAY_SCORE) if self.softmax else outputs.sigmoid()


class PathWriter(nn.Module):
    """Module 2 is a recurrent network that starts from the embedding, and writes a path string."""

    def __init__(self, width: int, hidden: int, words: int, cell: str) -> None:
        super().__init__()
        self.words = words
        self.first_state = nn.Linear(width, hidden)
        self.recurrent = CELLS[cell](words, hidden, batch_first=True)
        self.output = nn.Linear(hidden, words)

    def loss(self, strings: Tensor, embeddings: Tensor) -> Tensor:
        """Return the loss under teacher forcing. `strings` is [N, T], padded."""
        strings = strings[:, : int((strings != PADDING).sum(dim=1).max())]
        targets = functional.one_hot(strings.clamp(min=0), self.words).float()  # [N, T, words]
        previous = functional.pad(targets[:, :-1], (0, 0, 1, 0))  # zeros stand for the start
        outputs = self.output(self.recurrent(previous, self._start(embeddings))[0])
        is_word = strings != PADDING
        return functional.smooth_l1_loss(outputs[is_word], targets[is_word])

    def write(self, embeddings: Tensor, length: int, end_penalty: float) -> Tensor:
        """Decode greedily to [N, length], filled with the end token once that is written."""
        strings = torch.full((len(embeddings), length), END_ID)
        previous, state = torch.zeros(len(embeddings), 1, self.words), self._start(embeddings)
        ended = torch.zeros(len(embeddings), dtype=torch.bool)
        for step in range(length):
            hidden, state = self.recurrent(previous, state)
            outputs = self.output(hidden[:, 0])
            outputs[:, END_ID] -= end_penalty
            strings[:, step] = outputs.argmax(dim=1).masked_fill(ended, END_ID)
            if (ended := strings[:, step] == END_ID).all():
                break
            previous = functional.one_hot(strings[:, step, None], self.words).float()
        return strings

    def _start(self, embeddings: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        state = self.first_state(embeddings)[None]
        return (state, torch.zeros_like(state)) if isinstance(self.recurrent, nn.LSTM) else state


@dataclass(frozen=True)
class Hyperparameters:
    """The three modules take these options, which conf/system/fralak.yaml explains."""

    modules: Literal["all", "first", "second"] = "all"
    hidden: PositiveInt = 128
    first_epochs: PositiveInt = 45
    second_epochs: PositiveInt = 25
    max_length: PositiveInt = 50
    depths: Literal["all", "deepest"] = "all"
    cell: Literal["rnn", "gru", "lstm"] = "rnn"
    end_penalty: NonNegativeFloat = 0.0
    loss: Literal["cross_entropy", "bce"] = "cross_entropy"
    path_input: Literal["words", "numbers"] = "words"
    out_of_fold: bool = False


class Modules(nn.Module):
    """The three modules train in turn, and together score embeddings."""

    def __init__(self, options: Hyperparameters, paths: Paths, width: int) -> None:
        super().__init__()
        self.options, self.paths, self.width = options, paths, width
        labels, words = len(paths.taxonomy), len(paths.vocabulary)
        numbers = options.path_input == "numbers"
        inputs = [width, labels, options.max_length if numbers else words]
        self.first = Perceptron([width], options.hidden, labels, options.loss, 0.0, project=False)
        self.second = PathWriter(width, options.hidden, words, options.cell)
        self.third = Perceptron(
            inputs, options.hidden, labels, options.loss, DROPOUT, project=numbers
        )

    def fit(
        self, embeddings: Tensor, targets: LabelMatrix, settings: Settings, report: Report
    ) -> None:
        self._fit_lower(embeddings, targets, settings, report)
        if self.options.modules != "all":
            return
        opinions = self._opinions(embeddings)
        if self.options.out_of_fold:
            # The first two are too good on their training texts, so the third over-trusts them.
            parts = torch.randperm(len(embeddings)) % OUT_OF_FOLD_PARTS
            for held_out in (parts == part for part in parts.unique()):
                modules = Modules(self.options, self.paths, self.width)
                modules._fit_lower(
                    embeddings[~held_out], targets[~held_out.numpy()], settings, lambda *_: None
                )
                unseen = modules._opinions(embeddings[held_out])
                for opinion, out_of_fold in zip(opinions, unseen, strict=True):
                    opinion[held_out] = out_of_fold
        data = [torch.from_numpy(targets).float(), embeddings, *opinions]
        _train("module3", self.third, data, settings.effective_epochs, settings, report)

    @torch.no_grad()
    def scores(self, embeddings: Tensor) -> Tensor:
        self.eval()
        if self.options.modules == "first":
            return self.first.scores(embeddings)
        if self.options.modules == "all":
            return self.third.scores(embeddings, *self._opinions(embeddings))
        paths, strings = self.paths, self._write(embeddings).tolist()
        labels = [paths.read(paths.vocabulary[word] for word in string) for string in strings]
        return torch.from_numpy(paths.taxonomy.encode(labels)).float()

    def _fit_lower(
        self, embeddings: Tensor, targets: LabelMatrix, settings: Settings, report: Report
    ) -> None:
        options, limit = self.options, settings.effective_epochs
        if options.modules != "second":
            data = [torch.from_numpy(targets).float(), embeddings]
            _train("module1", self.first, data, min(options.first_epochs, limit), settings, report)
        if options.modules != "first":
            strings, owners = self._strings(targets)
            data, epochs = [strings, embeddings[owners]], min(options.second_epochs, limit)
            _train("module2", self.second, data, epochs, settings, report)

    def _strings(self, targets: LabelMatrix) -> tuple[Tensor, list[int]]:
        """Return every training string as word numbers, and the example that it belongs to."""
        number = {word: place for place, word in enumerate(self.paths.vocabulary)}
        strings, owners = [], []
        for row, labels in enumerate(self.paths.taxonomy.decode(targets)):
            depths = self.paths.all_depths(labels)
            for words in depths if self.options.depths == "all" else depths[-1:]:
                strings.append(torch.tensor([number[word] for word in words]))
                owners.append(row)
        return pad_sequence(strings, batch_first=True, padding_value=PADDING), owners

    def _write(self, embeddings: Tensor) -> Tensor:
        return self.second.write(embeddings, self.options.max_length, self.options.end_penalty)

    @torch.no_grad()
    def _opinions(self, embeddings: Tensor) -> list[Tensor]:
        """Return what the first two modules pass to the third."""
        strings = self._write(embeddings)
        if self.options.path_input == "words":
            strings = torch.zeros(len(strings), self.second.words).scatter_(1, strings, 1.0)
        return [self.first.scores(embeddings), strings.float()]


def _train(
    name: str,
    module: Perceptron | PathWriter,
    data: Sequence[Tensor],
    epochs: int,
    settings: Settings,
    report: Report,
) -> None:
    optimizer = torch.optim.Adam(module.parameters(), settings.effective_lr, fused=True)
    module.train()
    for _ in range(epochs):
        adjust_spinning()
        total = torch.zeros(())
        for rows in torch.randperm(len(data[0])).split(settings.effective_batch_size):
            loss = module.loss(*(column[rows] for column in data))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach() * len(rows)
        if not total.isfinite():
            raise Diverged(
                f"The loss of {name} became NaN. Lower lr (now {settings.effective_lr:g})."
            )
        report(name, total.item() / len(data[0]))
    module.eval()
