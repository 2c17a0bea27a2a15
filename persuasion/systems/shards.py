"""An encoder saved as two shards, so that models with one frozen part can share its file."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from persuasion.base.files import write_json
from persuasion.formats.saved_model import WEIGHTS
from persuasion.hub import WEIGHT_FILES

TRAINED = "trained.safetensors"


def save_shards(transformer: Any, backbone: Path, key: str, output_dir: Path) -> None:
    """transformers loads the folder as any sharded model."""
    transformer.config.save_pretrained(backbone)
    trained = {name for name, weight in transformer.named_parameters() if weight.requires_grad}
    weights, frozen = transformer.state_dict(), _frozen_name(key)
    places = {name: TRAINED if name in trained else frozen for name in weights}
    for file in set(places.values()):
        if file == TRAINED or not _link_from_a_run(output_dir, backbone / file):
            own = {name: one.contiguous() for name, one in weights.items() if places[name] == file}
            save_file(own, backbone / file, {"format": "pt"})
    write_json(backbone / WEIGHT_FILES[1], {"metadata": {}, "weight_map": places})


@contextmanager
def with_both_shards(backbone: Path, key: str | None, shared: Path | None) -> Iterator[Path]:
    """The folder itself, or if an ensemble holds its frozen shard, one of links to both."""
    if not (key and shared and (shard := shared / _frozen_name(key)).exists()):
        yield backbone
        return
    with tempfile.TemporaryDirectory(prefix="persuasion-") as links:
        for name, path in {one.name: one for one in (shard, *backbone.iterdir())}.items():
            Path(links, name).symlink_to(path.resolve())
        yield Path(links)


def _frozen_name(key: str) -> str:
    return f"frozen-{key}.safetensors"


def _link_from_a_run(output_dir: Path, target: Path) -> bool:
    for path in output_dir.glob(f"*/model/{WEIGHTS}/backbone/{target.name}"):
        with suppress(OSError, SafetensorError):
            safe_open(path, "numpy")
            os.link(path, target)
            return True
    return False
