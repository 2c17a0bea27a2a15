"""`vision=`: the vectors of the examples' pictures, each computed once."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from persuasion.base.errors import UserError, some
from persuasion.base.files import read_versioned, write_json
from persuasion.config import parts
from persuasion.config.settings import Settings
from persuasion.data.examples import Split
from persuasion.data.images.picture import Picture
from persuasion.formats.hashes import part_identity
from persuasion.hub import locate_again
from persuasion.models.backbone import Backbone
from persuasion.models.vision import Joining, Pictured
from persuasion.training.encoding import Encoded
from persuasion.training.frozen_states import OnDisk
from persuasion.training.recent_states import InMemory

VISION_FORMAT = 1
IMAGES_A_SHARD = 64


class ImageFeatures:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.encoder = settings, parts.build(settings.vision)
        self.in_memory = InMemory[torch.Tensor]()  # the members of an ensemble share one

    def identity(self) -> dict[str, Any]:
        found = {"model": self.encoder.source.fingerprint, "revision": None}
        found["width"] = self.encoder.config.hidden_size
        return part_identity(self.settings.vision) | found

    def attach(self, backbone: Backbone) -> None:
        self.joining = backbone.joining = Joining(self.encoder.config.hidden_size)
        backbone.width += self.encoder.config.hidden_size

    def added_to(self, data: Encoded, examples: Split, remember: bool) -> Encoded:
        # The cache knows texts by their tokens, so a picture is one token: its digest.
        pictures = pictures_of(examples)
        keys = [(int(one.digest[:15], 16),) for one in pictures]
        by_key, device = dict(zip(keys, pictures, strict=True)), self.joining.centre.device

        def compute(wanted: Sequence[Sequence[int]]) -> list[torch.Tensor]:
            return self.encoder([by_key[(key[0],)] for key in wanted], device)

        vectors: dict[tuple[int], Any] = dict.fromkeys(keys)
        if remember and (room := self.settings.cache_gb * 1e9):
            maker = ["vision", VISION_FORMAT, self.encoder.source.fingerprint, device.type]
            on_disk = OnDisk(maker, room, self.joining.centre.nbytes, shard_tokens=IMAGES_A_SHARD)
            on_disk.fill(keys, compute)
            vectors = {key: on_disk.get(key) for key in keys}
        self.in_memory.fill(rest := [key for key in vectors if vectors[key] is None], compute)
        vectors |= {key: self.in_memory.get(key) for key in rest}
        pieces = zip(data.texts, data.owners, strict=True)
        return replace(data, texts=[Pictured(text, vectors[keys[row]]) for text, row in pieces])

    def start_at(self, train: Encoded) -> None:
        firsts: list[Any] = [train.texts[train.pieces(row)[0]] for row in range(len(train))]
        self.joining.start_at(torch.cat([text.vector for text in firsts]), self.encoder.scale)

    def save(self, folder: Path) -> None:
        write_json(folder / "vision.json", {"format": VISION_FORMAT, **asdict(self.encoder.source)})
        save_file(self.joining.state_dict(), folder / "vision.safetensors")

    def find_encoder(self, folder: Path) -> None:
        path = folder / "vision.json"
        self.encoder.source = locate_again(read_versioned(path, VISION_FORMAT), path)

    def load(self, folder: Path) -> None:
        self.joining.load_state_dict(load_file(folder / "vision.safetensors"))


def pictures_of(examples: Split) -> list[Picture]:
    if bare := [one.id for one in examples if one.image is None]:
        raise UserError(
            f"This model needs an image with each text, and the ids {some(bare, 3)} have none. "
            "Give images, a folder of them, or a table with `image_column`."
        )
    return [one for one in examples.images or () if one]
