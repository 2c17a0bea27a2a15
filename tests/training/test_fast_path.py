"""The shortcuts change the time, and nothing else."""

import numpy as np
import pytest
from helpers import FAMILIES, NO_DROPOUT, assert_same_weights, train
from hypothesis import given
from hypothesis import strategies as st

from persuasion.models.batch import Packing
from persuasion.training import batching

LENGTHS = st.lists(st.integers(1, 200), min_size=1, max_size=150)


@pytest.mark.parametrize("recipe", ["paper", "small"])
@pytest.mark.parametrize("family", [*FAMILIES, "roberta"])
def test_the_fast_path_ends_with_the_weights_of_the_plain_one(small_run, tiny, family, recipe):
    # Strong decay, so that embedding rows that missed it would show.
    same = [*small_run, *NO_DROPOUT, f"model.name={tiny(family)}", f"recipe={recipe}", "lr=1e-3"]
    fast, plain = (
        train(*same, "recipe.weight_decay=5", f"fast={fast}", f"output_dir={fast}")
        for fast in (True, False)
    )

    assert fast.name == plain.name
    assert_same_weights(fast, plain, tolerance=2e-5)
    np.testing.assert_allclose(fast.scores("test").values, plain.scores("test").values, atol=1e-5)


@given(LENGTHS, st.integers(1, 2000), st.sampled_from(Packing))
def test_micro_batches_hold_each_text_once_within_the_budget(lengths, budget, packing):
    batches = list(batching.micro_batches(range(len(lengths)), lengths, budget, packing))

    assert sorted(text for rows in batches for row in rows for text in row) == [
        *range(len(lengths))
    ]
    for rows in batches:
        width = max(sum(lengths[text] for text in row) for row in rows)
        assert all(rows) and (packing is not Packing.NONE or all(len(row) == 1 for row in rows))
        assert len(rows) * width <= budget or rows == [rows[0][:1]]


@pytest.mark.parametrize(("packing", "most"), [("NONE", 1.25), ("TIGHT", 1.02), ("ROUND", 1.05)])
def test_little_padding_is_left(packing, most):
    lengths = np.random.default_rng(0).lognormal(3.1, 0.6, 128).astype(int).tolist()
    batches = batching.micro_batches(range(128), lengths, 1024, Packing[packing])
    area = sum(len(rows) * max(sum(lengths[t] for t in row) for row in rows) for rows in batches)
    assert area / sum(lengths) < most


@given(LENGTHS, st.integers(1, 9))
def test_ranks_share_the_texts_evenly_by_tokens(lengths, ranks):
    shares = [batching.share_of(rank, ranks, range(len(lengths)), lengths) for rank in range(ranks)]
    loads = [sum(lengths[text] for text in share) for share in shares]

    assert sorted(text for share in shares for text in share) == [*range(len(lengths))]
    assert max(loads) - min(loads) <= max(lengths)


@given(st.integers(1, 500), st.integers(1, 130), st.integers(0, 9))
def test_an_epoch_is_full_updates_and_one_rest(examples, size, epoch):
    updates = batching.updates(examples, size, 0, epoch)

    assert sorted(index for update in updates for index in update) == [*range(examples)]
    assert all(len(update) == size for update in updates[:-1])
