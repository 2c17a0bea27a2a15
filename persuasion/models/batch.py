"""Token sequences are laid out in rows, as a backbone takes them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad as padded

from persuasion.models.base_tokenizer import Tokens

Rows = list[list[int]]  # for each row, the indexes of the texts in it
NARROWEST_ROUND_ROW = 128


class Packing(Enum):
    """Packing says how texts are laid out in rows."""

    NONE = auto()  # one text in a row
    TIGHT = auto()  # several, at the width that wastes the least
    ROUND = auto()  # several, at a round width: a GPU minds new shapes more than it minds padding


def round_width(tokens: int) -> int:
    """Return the narrowest round width of a row that holds so many tokens."""
    return max(NARROWEST_ROUND_ROW, 1 << (tokens - 1).bit_length())


@dataclass(frozen=True)
class Batch:
    """A batch has N texts in R rows of width L. A row holds one text, or several end to end."""

    tokens: Tensor  # [R, L]
    positions: Tensor  # [R, L], from 0 in each text
    owner: Tensor  # [R, L], the text that a token belongs to, and N for padding
    starts: Tensor  # [N], where each text starts in the flattened rows
    lengths: Tensor  # [N]
    examples: Tensor  # [N], each text's index in the data
    texts: Sequence[Tokens] = ()  # the N texts, on the host

    @classmethod
    def of(cls, rows: Rows, texts: Sequence[Tokens], pad: int, device: torch.device) -> "Batch":
        """Build the batch whose rows hold the texts with these indexes."""
        examples = [index for row in rows for index in row]
        width = max(sum(len(texts[index]) for index in row) for row in rows)
        tokens = np.full(len(rows) * width, pad)
        positions = np.zeros_like(tokens)
        owner = np.full_like(tokens, len(examples))
        starts: list[int] = []
        for number, row in enumerate(rows):
            start = number * width
            for index in row:
                end = start + len(texts[index])
                tokens[start:end] = texts[index]
                positions[start:end] = np.arange(end - start)
                owner[start:end] = len(starts)
                starts.append(start)
                start = end
        grids = [grid.reshape(-1, width) for grid in (tokens, positions, owner)]
        lists = [starts, [len(texts[index]) for index in examples], examples]
        tensors: list[Any] = [_to_device(values, device) for values in (*grids, *lists)]
        return replace(cls(*tensors), texts=[texts[index] for index in examples])

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def mask(self) -> Tensor:
        """The mask, [R, L], is false for padding."""
        return self.owner < len(self)

    def by_text(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """Return the rows' states with one text in a row and zeros after it, and their mask."""
        places = torch.arange(max(map(len, self.texts)), device=states.device)
        mask = places < self.lengths[:, None]  # [N, longest text]
        by_text = states.flatten(0, 1)[self.starts[:, None] + places * mask]
        return by_text.masked_fill(~mask[..., None], 0), mask

    def grown_to(self, rows: int, width: int) -> Self:
        """Return the batch with more padding, to the right and below."""
        old_rows, old_width = self.tokens.shape
        margins = (0, width - old_width, 0, rows - old_rows)
        return replace(
            self,
            tokens=padded(self.tokens, margins),
            positions=padded(self.positions, margins),
            owner=padded(self.owner, margins, value=len(self)),
            starts=self.starts + self.starts // old_width * (width - old_width),
        )

    @property
    def packed(self) -> bool:
        return len(self) > len(self.tokens)


def _to_device(values: np.ndarray | list[int], device: torch.device) -> Tensor:
    # Only a copy from pinned memory lets the host go on while the GPU works.
    if device.type == "cuda":
        return torch.as_tensor(values).pin_memory().to(device, non_blocking=True)
    return torch.as_tensor(values).to(device)
