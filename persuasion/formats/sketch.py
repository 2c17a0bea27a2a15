"""This module stores which texts a saved model has seen, each as 64 bits of a hash."""

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file, save

from persuasion.base.files import check_format
from persuasion.data.text_keys import text_key
from persuasion.formats.saved_model import SKETCH, opening

SKETCH_FORMAT = 1


class Seen(NamedTuple):
    """These are the hashes of the texts that a model has seen."""

    trained: set[int]  # also at second hand
    validated: set[int]  # those that chose an epoch


def hash_of(key: str) -> int:
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest(), signed=True)


def hash_of_text(text: str) -> int:
    return hash_of(text_key(text))


def read(model: Path) -> Seen | None:
    """Return what the saved model has seen, or None if it has no sketch."""
    if not (model / SKETCH).is_file():
        return None
    with opening(model):
        stored = load_file(model / SKETCH)
        check_format(model / SKETCH, int(stored["format"][0]), SKETCH_FORMAT)
        return Seen(*(set(stored[name].tolist()) for name in Seen._fields))


def write(seen: Seen, model: Path) -> None:
    arrays = {name: np.array(sorted(hashes), np.int64) for name, hashes in seen._asdict().items()}
    (model / SKETCH).write_bytes(save(arrays | {"format": np.array([SKETCH_FORMAT])}))
