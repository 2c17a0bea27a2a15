"""Under `vision=`, a network also gets the vectors of the examples' pictures."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from safetensors.torch import load_file, save_file

from persuasion.base.errors import UserError, first_few
from persuasion.base.files import read_versioned, write_json
from persuasion.config import parts
from persuasion.config.settings import Settings
from persuasion.data.examples import Split
from persuasion.formats.hashes import part_identity
from persuasion.hub import locate_again
from persuasion.models.backbone import Backbone
from persuasion.models.vision import PictureJoiner, TokensWithPicture
from persuasion.training.encoding import EncodedSplit
from persuasion.training.frozen_states import StatesOnDisk
from persuasion.training.recent_states import StatesInMemory

if TYPE_CHECKING:  # it imports PIL, which a run without pictures does not need
    from persuasion.data.images.picture import Picture

VISION_FORMAT = 1
IMAGES_A_SHARD = 64


class ImageFeatures:
    """Image features join each picture's vector to its text's, and compute it only once."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.encoder = settings, parts.build(settings.vision)
        self.in_memory = StatesInMemory[torch.Tensor]()  # the members of an ensemble share one

    def identity(self) -> dict[str, Any]:
        encoder = {"model": self.encoder.source.fingerprint, "revision": None}
        encoder["width"] = self.encoder.config.hidden_size
        return part_identity(self.settings.vision) | encoder

    def attach(self, backbone: Backbone) -> None:
        """Make the backbone append the picture's vector to the text's."""
        self.joining = backbone.joining = PictureJoiner(self.encoder.config.hidden_size)
        backbone.width += self.encoder.config.hidden_size

    def added_to(self, data: EncodedSplit, examples: Split, remember: bool) -> EncodedSplit:
        """Return the encoded examples with their pictures' vectors."""
        # The cache knows texts by their tokens, so a picture is one token: its digest.
        pictures = pictures_of(examples)
        keys = [(int(picture.digest[:15], 16),) for picture in pictures]
        by_key, device = dict(zip(keys, pictures, strict=True)), self.joining.centre.device

        def compute(missing: Sequence[Sequence[int]]) -> list[torch.Tensor]:
            return self.encoder([by_key[(key[0],)] for key in missing], device)

        vectors: dict[tuple[int], Any] = dict.fromkeys(keys)
        if remember and (room := self.settings.cache_gb * 1e9):
            maker = ["vision", VISION_FORMAT, self.encoder.source.fingerprint, device.type]
            vector_bytes = self.joining.centre.nbytes
            on_disk = StatesOnDisk(maker, room, vector_bytes, shard_tokens=IMAGES_A_SHARD)
            on_disk.fill(keys, compute)
            vectors = {key: on_disk.get(key) for key in keys}
        self.in_memory.fill(uncached := [key for key in vectors if vectors[key] is None], compute)
        vectors |= {key: self.in_memory.get(key) for key in uncached}
        pieces = zip(data.texts, data.owners, strict=True)
        texts = [TokensWithPicture(text, vectors[keys[row]]) for text, row in pieces]
        return replace(data, texts=texts)

    def start_at(self, train: EncodedSplit) -> None:
        """Standardise the vectors by those of the training pictures."""
        first_pieces: list[Any] = [train.texts[train.pieces(row)[0]] for row in range(len(train))]
        self.joining.start_at(torch.cat([text.vector for text in first_pieces]), self.encoder.scale)

    def save(self, folder: Path) -> None:
        write_json(folder / "vision.json", {"format": VISION_FORMAT, **asdict(self.encoder.source)})
        save_file(self.joining.state_dict(), folder / "vision.safetensors")

    def find_encoder(self, folder: Path) -> None:
        """Use the image encoder that a saved model names."""
        path = folder / "vision.json"
        self.encoder.source = locate_again(read_versioned(path, VISION_FORMAT), path)

    def load(self, folder: Path) -> None:
        self.joining.load_state_dict(load_file(folder / "vision.safetensors"))


def pictures_of(examples: Split) -> list["Picture"]:
    """Return each example's picture, or raise if one has none."""
    if ids := [example.id for example in examples if example.image is None]:
        raise UserError(
            f"This model needs an image with each text, and the ids {first_few(ids, 3)} have none. "
            "Give images, a folder of them, or a table with `image_column`."
        )
    return [picture for picture in examples.images or () if picture]
