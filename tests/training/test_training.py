"""The mathematics of the loop."""

import numpy as np
import pytest
import torch
import transformers
from helpers import FAMILIES, NO_DROPOUT, assert_same_weights, refusal, train, weights
from trainers import trainer_of, untrained

from persuasion.models import losses
from persuasion.models.batch import Batch
from persuasion.systems.base import Session
from persuasion.training import batching
from persuasion.training.loop import Trainer


@pytest.mark.parametrize(
    ("family", "fast"), [("bert", False), ("bert", True), ("xlm-roberta", True)]
)
def test_the_paper_recipe_ends_with_the_weights_of_the_hugging_face_trainer(tiny, family, fast):
    overrides = ["recipe=paper", "head=flat", "limit=256", "epochs=3", "lr=1e-2", f"fast={fast}"]
    system, split, data = untrained(tiny(family), *overrides, "recipe.max_grad_norm=0.2")
    reference = transformers.AutoModelForSequenceClassification.from_pretrained(
        tiny(family),
        num_labels=28,
        problem_type="multi_label_classification",
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
    )
    head = reference.classifier
    pairs = (
        [(head, "output")]
        if family == "bert"
        else [(head.out_proj, "output"), (head.dense, "hidden.1")]
    )
    for layer, name in pairs:
        layer.load_state_dict(system.model.head.get_submodule(name).state_dict())

    class SameOrder(torch.utils.data.Sampler):
        def __init__(self):
            self.epochs = iter(range(3))

        def __len__(self):
            return 256

        def __iter__(self):
            return iter(np.concatenate(batching.updates(256, 128, 0, next(self.epochs))).tolist())

    class OrderedTrainer(transformers.Trainer):
        def _get_train_sampler(self, *_):
            return SameOrder()

    arguments = transformers.TrainingArguments(
        per_device_train_batch_size=32,
        gradient_accumulation_steps=4,
        num_train_epochs=3,
        learning_rate=1e-2,
        weight_decay=0.01,
        max_grad_norm=0.2,
        save_strategy="no",
        report_to=[],
        use_cpu=True,
    )
    rows = [
        {"input_ids": t, "labels": y.astype("float32")}
        for t, y in zip(data.texts, data.targets, strict=True)
    ]
    collator = transformers.DataCollatorWithPadding(
        transformers.AutoTokenizer.from_pretrained(tiny(family))
    )
    stock = OrderedTrainer(reference, arguments, collator, rows)
    # Else transformers 5 takes each micro-batch's mean loss for a share of the update's, and sums.
    stock.model_accepts_loss_kwargs = False
    stock.train()

    # The Trainer keeps its last epoch, so each of ours must count as the best so far.
    system.model = None
    with pytest.MonkeyPatch.context() as patch:
        rising = iter(range(3))
        patch.setattr(Trainer, "validate", lambda *_: {"validation_hF1": next(rising)})
        facts = system.fit(split, split.take([0]), Session())

    assert facts["updates"] == 6
    trained = system.model.cpu().backbone.transformer.state_dict()
    for name, expected in reference.base_model.state_dict().items():
        if not name.endswith("key.bias"):  # its true gradient is 0, and Adam scales up the noise
            torch.testing.assert_close(trained[name], expected, atol=2e-5, rtol=0, msg=name)
    for layer, name in pairs:
        torch.testing.assert_close(system.model.head.get_submodule(name).weight, layer.weight)


@pytest.mark.parametrize("size", [16, 5], ids=["full update", "last, short update"])
@pytest.mark.parametrize("fast", [False, True])
def test_the_accumulated_gradient_is_the_whole_batch_s(tiny, size, fast):
    system, _, data = untrained(tiny(), "batch_size=16", "loss=weighted", f"fast={fast}")
    trainer, model = trainer_of(system, data), system.model
    examples = list(range(size))
    whole = Batch.of([[index] for index in examples], data.texts, model.pad, model.device)
    targets = torch.from_numpy(data.targets[:size]).float().to(model.device)
    trainer.loss(model(whole).logits, targets).mean().backward()
    expected = {name: weight.grad.clone() for name, weight in trainer.parameters.items()}

    gradients = {}
    trainer.settings.recipe.max_grad_norm = 1e9
    trainer.optimizer.register_step_pre_hook(
        lambda *_: gradients.update(
            {name: w.grad.clone() for name, w in trainer.parameters.items()}
        )
    )
    trainer.update(examples, step=0)

    assert (
        len(list(batching.micro_batches(examples, trainer.lengths, 64, model.backbone.packing))) > 1
    )
    torch.testing.assert_close(gradients, expected, atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize("head", ["hierarchical", "flat"])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_head_parameter_gets_a_gradient(tiny, family, head):
    system, _, data = untrained(tiny(family), f"head={head}")
    trainer_of(system, data).accumulate(range(8), 8, 64)

    assert all(weight.grad.abs().sum() > 0 for weight in system.model.head.parameters())
    assert all(weight.grad is not None for weight in system.model.trainable().values())
    backbone = [name for name in system.model.trainable() if name.startswith("backbone")]
    assert {"lora" in name for name in backbone} == {family == "llama"}


@pytest.mark.parametrize("pooling", ["native", "mean"])
@pytest.mark.parametrize("family", [*FAMILIES, "roberta", "distilbert"])
def test_a_text_s_scores_do_not_depend_on_its_batch(tiny, family, pooling):
    plain, split, _ = untrained(tiny(family), f"recipe.pooling={pooling}", "fast=false")
    fast, _, _ = untrained(tiny(family), f"recipe.pooling={pooling}")
    texts = [*split.texts[:20], "", "<pad> the <pad>", "the " * 300]

    alone = np.concatenate([plain.score([text]) for text in texts])

    assert np.ptp(alone, axis=0).min() > 1e-3
    np.testing.assert_allclose(plain.score(texts), alone, atol=1e-6)
    np.testing.assert_allclose(fast.score(texts), alone, atol=1e-6)


def test_the_hierarchical_head_has_the_paper_s_layers(tiny):
    head = untrained(tiny())[0].model.head
    shapes = [tuple(level.weight.shape) for level in head.levels]
    assert shapes == [(3, 16), (3, 19), (2, 22), (20, 24)]


def test_the_dense_layer_of_xlm_r_s_flat_head_can_be_turned_off(tiny):
    def layers(*overrides):
        head = untrained(tiny("xlm-roberta"), "head=flat", *overrides)[0].model.head
        return sum(isinstance(module, torch.nn.Linear) for module in head.modules())

    assert (layers(), layers("head.dense=false")) == (2, 1)


def test_the_weighted_loss_scales_whole_terms_and_survives_a_label_without_examples():
    targets = torch.tensor([[1.0, 1, 0], [1, 0, 0], [1, 0, 0]])
    logits = torch.randn(3, 3)
    scale = losses.weighted(targets)(logits, targets) / losses.bce(targets)(logits, targets)
    torch.testing.assert_close(scale, torch.tensor([4 / 9, 4 / 3, 1]).expand(3, 3))


def test_a_seed_repeats_its_run_and_no_other(small_run):
    first, again = (train(*small_run, "seed=0", f"output_dir={folder}") for folder in "ab")
    other = train(*small_run, "seed=1")

    assert_same_weights(first, again)
    assert first.metrics == again.metrics
    assert not any(
        torch.equal(value, weights(other)[name])
        for name, value in weights(first).items()
        if name.startswith("head")
    )


def test_the_best_epoch_is_the_one_that_is_kept(small_run):
    run = train(
        *small_run, *NO_DROPOUT, "epochs=6", "lr=0.1", "threshold=fixed", "threshold.value=0.2"
    )
    scores = [epoch["validation_hF1"] for epoch in run.result["history"]]

    assert scores[-1] < max(scores)
    assert run.metrics["validation"]["hF1"] == max(scores)
    assert run.result["training"]["best_epoch"] == scores.index(max(scores)) + 1


def test_a_loss_that_goes_nan_names_the_fix(small_run):
    assert "NaN" in (message := refusal("train", *small_run, "lr=1e30"))
    assert "Lower lr" in message


def test_precision_can_change_between_the_runs_of_one_process(small_run):
    scores = [
        train(*small_run, f"precision={precision}", f"output_dir={number}").scores("test").values
        for number, precision in enumerate(["fp32", "bf16", "fp32"])
    ]
    assert np.array_equal(scores[0], scores[2])
    assert 0 < np.abs(scores[0] - scores[1]).max() < 0.2


def test_the_last_epoch_is_kept_if_asked_even_where_an_earlier_one_scores_as_well(small_run):
    still = [*small_run, "lr=0", "epochs=3"]
    runs = [train(*still, f"recipe.last_epoch={flag}") for flag in ("false", "true")]
    assert [run.result["training"]["best_epoch"] for run in runs] == [1, 3]
