"""A frozen image encoder gives each picture a vector, which joins the text's."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import torch
from annotated_types import Gt
from torch import Tensor, nn

from persuasion.base.errors import UserError
from persuasion.hub import Pretrained, load_weights, locate
from persuasion.models.batch import Batch
from persuasion.models.pretrained import load_config

if TYPE_CHECKING:
    from persuasion.data.images.picture import Picture

IMAGES_AT_ONCE = 8


class Siglip:
    """The image half of SigLIP (Zhai et al., 2023) turns pictures into vectors.

    `scale` is the size of its vector's features beside the text's.
    """

    def __init__(
        self, model: str, revision: str | None = None, scale: Annotated[float, Gt(0)] = 0.3
    ) -> None:
        self.model, self.revision, self.scale = model, revision, scale

    @cached_property
    def source(self) -> Pretrained:
        return locate(self.model, self.revision)

    @cached_property
    def config(self) -> Any:
        config = load_config(self.source)
        if config.model_type not in ("siglip", "siglip_vision_model"):
            raise UserError(f"vision.model: {self.model} is no SigLIP model. Name one that is.")
        return getattr(config, "vision_config", config)

    @torch.no_grad()
    def __call__(self, pictures: Sequence["Picture"], device: torch.device) -> list[Tensor]:
        """Return one vector for each picture, [1, D], on the host."""
        from PIL.Image import Resampling

        size, vectors = (self.config.image_size,) * 2, list[Tensor]()
        for start in range(0, len(pictures), IMAGES_AT_ONCE):
            chunk = pictures[start : start + IMAGES_AT_ONCE]
            resized = (picture.open().resize(size, Resampling.BICUBIC) for picture in chunk)
            pixels = np.stack(list(map(np.asarray, resized)))
            inputs = torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2) / 127.5 - 1
            vectors += _encoder(self.source, device)(inputs).pooler_output.cpu().split(1)
        return vectors


@lru_cache(maxsize=1)
def _encoder(source: Pretrained, device: torch.device) -> Any:
    from transformers import SiglipVisionModel

    return load_weights(SiglipVisionModel, source).to(device).eval()


class TokensWithPicture(list[int]):
    """A text's tokens carry its picture's vector through batching."""

    def __init__(self, tokens: Sequence[int], vector: Tensor) -> None:
        super().__init__(tokens)
        self.vector = vector


class PictureJoiner(nn.Module):
    """A joiner appends the picture's vector, standardised as on the training pictures."""

    centre: Tensor
    factor: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("factor", torch.ones(width))

    def start_at(self, vectors: Tensor, scale: float) -> None:
        self.centre.copy_(vectors.mean(dim=0))
        self.factor.copy_(scale / vectors.std(dim=0, correction=0).clamp(min=1e-3))

    def forward(self, vectors: Tensor, batch: Batch) -> Tensor:
        pictures = torch.cat(
            [text.vector for text in batch.texts if isinstance(text, TokensWithPicture)]
        )
        return torch.cat([vectors, (pictures.to(vectors.device) - self.centre) * self.factor], 1)
