"""What each rank does in tests/training/test_gradient_sum.py."""

import json
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import torch

from persuasion.training import gradient_sum


def sum_in_three_ways(*_):
    """Rank 1 works as rank 0 does, then fails late in its backward pass, and then has no text."""
    rank, report = torch.distributed.get_rank(), {"errors": [], "sums": []}
    torch.manual_seed(0)
    layers = torch.nn.Sequential(*(torch.nn.Linear(4, 4) for _ in range(4)))
    weights, inputs = list(layers.parameters()), torch.randn(2, 3, 4)
    gradient_sum.BUCKET_BYTES = 4 * (16 + 4)
    summed = gradient_sum.GradientSum(weights, 2)

    def backward(fails):
        def reached(_):
            report.setdefault("before_the_first_layer", []).append(sums.call_count)
            if fails:
                raise torch.OutOfMemoryError

        layers.zero_grad()
        (states := layers[0](inputs[rank])).register_hook(reached)
        summed.last_backward(layers[1:](states).square().sum())

    for way in ("plain", "retried", "idle"):
        layers.zero_grad()
        with patch("torch.distributed.all_reduce", wraps=torch.distributed.all_reduce) as sums:
            if rank and way == "retried":
                with suppress(torch.OutOfMemoryError):
                    backward(fails=True)
            if not (rank and way == "idle"):
                backward(fails=False)
            summed.finish()
        loss = layers(inputs[:1] if way == "idle" else inputs).square().sum()
        pairs = zip(weights, torch.autograd.grad(loss, weights), strict=True)
        report["errors"] += [(weight.grad - whole).abs().max().item() for weight, whole in pairs]
        report["sums"].append(sums.call_count)
    Path(f"rank{rank}.json").write_text(json.dumps(report))
