"""This module stores what `persuasion adapt` adds to a saved model."""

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
    """Cross-fitted predictions of an adaptation's texts were each made without that text."""

    texts: NDArray[np.int64]  # their hashes
    probabilities: Probabilities
    labels: LabelMatrix


def read(model: Path) -> CrossFitted | None:
    """Return the cross-fitted predictions in a model's folder, or None if it has none."""
    if not (model / CROSS_FITTED).is_file():
        return None
    with opening(model):
        stored = load_file(model / CROSS_FITTED)
        check_format(model / CROSS_FITTED, int(stored["format"][0]), CROSS_FITTED_FORMAT)
        return CrossFitted(*(stored[name] for name in CrossFitted._fields))


def write(cross_fitted: CrossFitted, model: Path) -> None:
    """Store the cross-fitted predictions in a model's folder."""
    arrays = {name: np.ascontiguousarray(array) for name, array in cross_fitted._asdict().items()}
    (model / CROSS_FITTED).write_bytes(save(arrays | {"format": np.array([CROSS_FITTED_FORMAT])}))
