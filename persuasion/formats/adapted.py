"""What `persuasion adapt` adds to a saved model."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from persuasion.base.files import check_format
from persuasion.data.taxonomy import LabelMatrix
from persuasion.formats.saved_model import opening
from persuasion.scoring.scores import Probabilities

ADAPTED = "adapted"  # in the description: whether it was `trained`, and the decision `before`
ORIGINAL = "original"  # the folder of the model that it was trained on from
CROSS_FITTED, CROSS_FITTED_FORMAT = "cross-fitted.safetensors", 1


class CrossFitted(NamedTuple):
    """What the same adaptation says of each of its texts when it has not seen that text."""

    texts: NDArray[np.int64]  # their hashes
    probabilities: Probabilities
    labels: LabelMatrix


def read(model: Path) -> CrossFitted | None:
    if not (model / CROSS_FITTED).is_file():
        return None
    with opening(model):
        stored = load_file(model / CROSS_FITTED)
        check_format(model / CROSS_FITTED, int(stored["format"][0]), CROSS_FITTED_FORMAT)
        return CrossFitted(*(stored[name] for name in CrossFitted._fields))


def write(found: CrossFitted, model: Path) -> None:
    arrays = {name: np.ascontiguousarray(one) for name, one in found._asdict().items()}
    (model / CROSS_FITTED).write_bytes(save(arrays | {"format": np.array([CROSS_FITTED_FORMAT])}))
