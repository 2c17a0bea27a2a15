"""A backbone is stored as a transformers model, or as a peft adapter and its base's config.

An encoder with frozen layers is two shards, so that models with one frozen part can share its file.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from persuasion.base.errors import first_few
from persuasion.base.files import read_versioned, write_json
from persuasion.formats.saved_model import WEIGHTS
from persuasion.hub import WEIGHT_FILES, Pretrained, locate_again
from persuasion.models.backbone import Backbone

TRAINED = "trained.safetensors"
BASE_FORMAT = FROZEN_FORMAT = 1


def save(
    backbone: Backbone, folder: Path, base: Pretrained, key: str | None, output_dir: Path
) -> None:
    """Write the backbone into `folder`.

    `key` names its frozen part, whose file another run in `output_dir` may have already.
    """
    transformer, target = backbone.transformer, folder / "backbone"
    if backbone.causal:
        transformer.save_pretrained(target, save_embedding_layers=False)
        transformer.config.save_pretrained(target)
        write_json(folder / "base.json", {"format": BASE_FORMAT, **asdict(base)})
    elif key:
        _save_shards(transformer, target, key, output_dir)
    else:
        transformer.save_pretrained(target)
    if key:
        write_json(folder / "frozen.json", {"format": FROZEN_FORMAT, "key": key})


def base_of(folder: Path) -> Pretrained | None:
    """Return the pretrained model under a saved adapter, or None if the folder has no adapter."""
    path = folder / "base.json"
    return locate_again(read_versioned(path, BASE_FORMAT), path) if path.exists() else None


def frozen_key_of(folder: Path) -> str | None:
    path = folder / "frozen.json"
    return f"{int(read_versioned(path, FROZEN_FORMAT)['key'], 16):012x}" if path.exists() else None


def complete(
    backbone: Backbone, folder: Path, to_train: bool = False, is_cut: bool = False
) -> None:
    """Add the adapter, if there is one, and make sure that no weight is left at random."""
    transformer = backbone.transformer
    if backbone.causal:
        import peft

        adapter = load_file(folder / "backbone" / "adapter_model.safetensors")
        expected = peft.get_peft_model_state_dict(transformer, save_embedding_layers=False)
        wrong, spare = expected.keys() - adapter.keys(), adapter.keys() - expected.keys()
        peft.set_peft_model_state_dict(transformer, adapter)
    else:
        report = transformer.load_report
        wrong = transformer.state_dict().keys() & report["missing_keys"]
        wrong = {key for key in wrong if not (to_train and "pooler" in key)}
        spare = set(report["unexpected_keys"])
    if not is_cut:  # else the upper layers are left over on purpose
        wrong |= spare
    if wrong:
        raise ValueError(f"weights are missing or left over: {first_few(sorted(wrong), 3)}")


def _save_shards(transformer: Any, backbone: Path, key: str, output_dir: Path) -> None:
    """Write the frozen and the trained weights apart, as transformers shards any model."""
    transformer.config.save_pretrained(backbone)
    trained = {name for name, weight in transformer.named_parameters() if weight.requires_grad}
    weights, frozen = transformer.state_dict(), _frozen_name(key)
    file_of = {name: TRAINED if name in trained else frozen for name in weights}
    for file in set(file_of.values()):
        if file == TRAINED or not _link_from_a_run(output_dir, backbone / file):
            shard = {name: weights[name].contiguous() for name in weights if file_of[name] == file}
            save_file(shard, backbone / file, {"format": "pt"})
    write_json(backbone / WEIGHT_FILES[1], {"metadata": {}, "weight_map": file_of})


@contextmanager
def with_both_shards(backbone: Path, key: str | None, shared: Path | None) -> Iterator[Path]:
    """Yield the folder itself, or if an ensemble holds its frozen shard, one of links to both."""
    if not (key and shared and (shard := shared / _frozen_name(key)).exists()):
        yield backbone
        return
    with tempfile.TemporaryDirectory(prefix="persuasion-") as links:
        for name, path in {path.name: path for path in (shard, *backbone.iterdir())}.items():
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
