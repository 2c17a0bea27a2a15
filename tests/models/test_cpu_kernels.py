"""Our dropout and attention against torch's."""

import pytest
import torch
from torch.nn import functional
from trainers import trainer_of, untrained

from persuasion.models import cpu_kernels
from persuasion.models.batch import Batch
from persuasion.models.rounding import keep_in_bf16


@pytest.mark.parametrize("rate", [0.05, 0.1, 0.5])
def test_dropout_drops_independently_at_its_rate_and_keeps_the_expectation(rate):
    torch.manual_seed(0)
    values = torch.ones(1001, 999, requires_grad=True)
    first, second = (cpu_kernels.dropout(values, rate) for _ in range(2))
    first.sum().backward()

    dropped = first == 0
    assert dropped.float().mean() == pytest.approx(rate, abs=2e-3)
    for other in (second == 0, dropped.roll(1, 0), dropped.roll(1, 1)):
        assert (dropped & other).float().mean() == pytest.approx(rate**2, abs=2e-3)
    assert first.max().item() == pytest.approx(1 / (1 - rate), rel=1e-4)
    assert torch.equal(values.grad, first)
    torch.manual_seed(0)
    assert torch.equal(cpu_kernels.dropout(values, rate), first)
    assert torch.equal(cpu_kernels.dropout(values, rate, training=False), values)


@pytest.mark.parametrize("kind", ["none", "boolean", "additive"])
def test_attention_has_torch_s_values_and_gradients(kind):
    torch.manual_seed(0)
    inputs = [torch.randn(2, 7, 3, 4).transpose(1, 2).requires_grad_() for _ in range(3)]
    visible = (torch.rand(2, 1, 7, 7) < 0.5) | torch.eye(7, dtype=torch.bool)
    mask = {"none": None, "boolean": visible, "additive": torch.where(visible, 0, -1e9)}[kind]
    actual = cpu_kernels.attention(*inputs, mask, dropout_p=1e-12)
    expected = functional.scaled_dot_product_attention(*inputs, mask)

    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(o.square().sum(), inputs) for o in (actual, expected))
    )


@pytest.mark.parametrize("lowest", [None, torch.finfo(torch.float32).min, -torch.inf])
def test_attention_in_bf16_is_near_that_in_fp32_also_beside_a_row_of_padding(lowest):
    torch.manual_seed(0)
    inputs = [torch.randn(2, 3, 7, 4, requires_grad=True) for _ in range(3)]
    visible = (torch.rand(2, 1, 7, 7) < 0.5) | torch.eye(7, dtype=torch.bool)
    visible[:, :, -1] = False
    mask = visible if lowest is None else torch.where(visible, 0, lowest)
    actual = cpu_kernels.attention(*(states.bfloat16() for states in inputs), mask)[:, :, :-1]
    expected = functional.scaled_dot_product_attention(*inputs, visible)[:, :, :-1]

    torch.testing.assert_close(actual.float(), expected, atol=0.03, rtol=0)
    gradients = (torch.autograd.grad(output.sum(), inputs) for output in (actual, expected))
    torch.testing.assert_close(*gradients, atol=0.05, rtol=0)


def test_attention_drops_weights_and_not_values():
    torch.manual_seed(0)
    blank, values = torch.zeros(200, 2, 10, 10), torch.eye(10).expand(200, 2, 10, 10)
    weights = cpu_kernels.attention(blank, blank, values, dropout_p=0.25)
    assert weights.unique().tolist() == pytest.approx([0, 0.1 / 0.75])
    assert (weights == 0).float().mean() == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_checkpointed_layer_draws_the_same_masks_again(tiny, precision):
    gradients = []
    for checkpoints in (False, True):
        overrides = ["model.dropout=0.3", "recipe.pooling=mean", f"precision={precision}"]
        system, _, data = untrained(tiny(), *overrides, "limit=12")
        if checkpoints:
            system.model.backbone.checkpoint_gradients()
        system.model.train()
        with torch.profiler.profile() as profile:
            trainer_of(system, data).accumulate(range(12), 12, 128)
        gradients.append([weight.grad for weight in system.model.trainable().values()])
        drawn_by_torch = [e for e in profile.events() if e.name == "aten::bernoulli_"]
        assert len(drawn_by_torch) <= sum(e.name == "aten::randint" for e in profile.events()) / 4
    torch.testing.assert_close(*gradients)


def test_weights_that_are_rounded_once_give_what_autocast_gives(tiny):
    system, _, data = untrained(tiny(), "precision=bf16", "limit=12")
    model, trainer = system.model, trainer_of(system, data)
    batch = Batch.of([[0, 1], [2]], data.texts, model.pad, model.device)
    before = model(batch).logits
    trainer.update(range(12), 0)
    trainer.update(range(12), 1)
    after = model(batch).logits
    keep_in_bf16(model.backbone, goes_on_training=False)
    assert torch.equal(model(batch).logits, after) and not torch.equal(before, after)
