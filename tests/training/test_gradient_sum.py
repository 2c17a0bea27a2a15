"""Gradients in buckets, on two real ranks."""

import json
from pathlib import Path

import pytest

from persuasion.execution import ranks


@pytest.mark.slow
def test_buckets_leave_during_the_backward_pass_and_survive_a_retry():
    from summing import sum_in_three_ways

    ranks.spawn(sum_in_three_ways, None, 2, None)

    first, second = (json.loads(Path(f"rank{rank}.json").read_text()) for rank in range(2))
    assert max(first["errors"] + second["errors"]) < 1e-6
    assert first["sums"] == second["sums"] == [4, 4, 4]  # for eight tensors
    assert first["before_the_first_layer"][0] == second["before_the_first_layer"][0] == 3
