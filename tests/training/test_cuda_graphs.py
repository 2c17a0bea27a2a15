"""Replayed passes train as plain ones do. These tests need PERSUASION_TEST_GPU=0."""

import numpy as np
import pytest
import torch
from helpers import FAMILIES, NO_DROPOUT, assert_same_weights, train
from trainers import trainer_of, untrained

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU")


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize(
    "setting", ["recipe=paper", "token_budget=64", "model.freeze=1", "head=evidence"]
)
@pytest.mark.parametrize("family", FAMILIES)
def test_replays_end_with_the_plain_path_s_scores(small_run, tiny, family, setting, precision):
    same = [*small_run, *NO_DROPOUT, f"model.name={tiny(family)}", setting, "lr=1e-3"]
    same += ["limit=100", "batch_size=48", f"precision={precision}", "recipe.last_epoch=true"]
    replayed, plain = (train(*same, f"fast={on}", f"output_dir={on}") for on in (True, False))

    assert replayed.record.training["cuda_graphs"] and "cuda_graphs" not in plain.record.training
    scores = (run.scores("test").values for run in (replayed, plain))
    np.testing.assert_allclose(*scores, atol=1e-4 if precision == "fp32" else 3e-2)
    if precision == "fp32":
        assert_same_weights(replayed, plain, tolerance=1e-4)


def test_dropout_follows_the_seed_whenever_a_shape_was_recorded(tiny):
    system, _, data = untrained(tiny(), "model.dropout=0.3", "lr=0")
    trainer = trainer_of(system, data)
    with system.model.backbone.replaying():
        recorded, other, replayed = (trainer.update(range(8), step) for step in (0, 1, 0))

    assert recorded == replayed != other
