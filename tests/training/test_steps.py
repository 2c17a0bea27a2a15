"""A user's step, a head that reads tokens, the optimiser, the schedule and stopping early."""

import signal
from contextlib import suppress

import numpy as np
import pytest
import torch
from helpers import NO_DROPOUT, assert_same_weights, cli, refusal, train
from trainers import trainer_of, untrained

import persuasion
from persuasion.models.backbone import Backbone
from persuasion.models.batch import Packing
from persuasion.pipeline import scheduler
from persuasion.pipeline.plan import Request
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.tracking.tracker import Tracker
from persuasion.training import schedules


def step(name):
    return [f"step.name={name}", f"step._target_=own_steps.{name}"]


def stopped_and_resumed(*overrides):
    plan = TrainingPlan(persuasion.compose(*overrides, "output_dir=resumed"))
    request = Request(Tracker(False), watch=lambda _: signal.raise_signal(signal.SIGTERM))
    listener = signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        scheduler.finish(plan, request)
    signal.signal(signal.SIGTERM, listener)
    run = scheduler.finish(plan)
    assert run.record.training["resumed_after"]
    return run


def test_the_manual_s_ideas_work_with_accumulation_resuming_and_saved_models(small_run, ideas):
    whole = train(*small_run, *ideas, *NO_DROPOUT, "lr=1e-3")
    in_parts = train(*small_run, *ideas, *NO_DROPOUT, "lr=1e-3", "token_budget=32", "output_dir=a")
    assert_same_weights(whole, in_parts, tolerance=2e-5)

    run = train(*small_run, *ideas)
    assert_same_weights(run, stopped_and_resumed(*small_run, *ideas))
    assert run.record.axes["step"] == "rdrop" and "whole_batch" not in run.record.training

    texts = TrainingPlan(run.settings).corpus.validation.texts
    model = persuasion.load(run.path, trust_code=True)
    alone = np.concatenate([model.score([text]) for text in texts])
    np.testing.assert_allclose(alone, run.scores("validation").values, atol=1e-5)


def test_a_step_that_does_the_usual_gives_the_usual_weights(small_run):
    same = [*small_run, *NO_DROPOUT, "lr=1e-3", "loss=weighted", "model.max_length=12"]
    usual, by_hand = train(*same), train(*same, *step("same"))
    assert usual.hash != by_hand.hash
    assert_same_weights(usual, by_hand, tolerance=2e-5)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_only_a_step_that_compares_texts_gets_the_whole_batch(tiny, precision):
    expected = {"same": False, "word_dropout": False, "contrastive": True, "mixup": True}
    system, _, data = untrained(tiny(), "model.dropout=0.1", f"precision={precision}")
    for name, needs_whole_batch in expected.items():
        system.settings.step = {"name": name, "_target_": f"own_steps.{name}"}
        with system.model.backbone.as_in_transformers():
            assert trainer_of(system, data).needs_whole_batch == needs_whole_batch, name


def test_no_cuda_graph_replays_the_passes_of_a_user_s_code(tiny, monkeypatch):
    system, *_ = untrained(tiny())
    monkeypatch.setattr(Backbone, "packing", Packing.ROUND)  # as on a GPU
    assert system._can_replay
    for group in ("system", "head", "step", "optimizer"):
        with monkeypatch.context() as patch:
            patch.setattr(system.settings, group, {"name": "mine", "_target_": "ideas.mine"})
            assert not system._can_replay, group


def test_the_token_budget_does_not_cut_a_whole_batch(small_run):
    same = [*small_run, *step("mixup")]
    run, tight = train(*same), train(*same, "token_budget=16", "output_dir=tight")
    assert run.record.training["whole_batch"]
    assert_same_weights(run, tight)


def test_a_whole_batch_without_room_is_refused(small_run, monkeypatch):
    monkeypatch.setattr("persuasion.execution.hardware.free_memory", lambda: 400_000)
    assert "batch_size" in refusal("train", *small_run, *step("contrastive"))


def test_frozen_layers_read_the_tokens_that_a_step_has_changed(small_run):
    same = [*small_run, *step("word_dropout"), "model.freeze=1"]
    assert_same_weights(train(*same), train(*same, "cache_gb=0", "output_dir=uncached"))


@pytest.mark.parametrize(
    ("overrides", "fix"),
    [
        (step("terms"), "one number"),
        (step("summed"), "mean over its texts"),
        (step("backward"), "torch.autograd.grad"),
        (step("stray"), "in a head"),
        (["head._target_=own_steps.Unmasked"], "mask is false"),
        (["optimizer=adafactor", "optimizer._target_=own_steps.Unstorable"], "holds a set"),
    ],
)
def test_a_part_that_would_train_something_else_is_refused(small_run, overrides, fix):
    assert fix in refusal("train", *small_run, *overrides)


@pytest.mark.parametrize(
    "optimizer",
    [["optimizer=adafactor"], ["optimizer=sgd", "optimizer._target_=own_steps.Counting"]],
)
def test_any_optimiser_resumes(small_run, optimizer):
    same = [*small_run, *optimizer, "schedule=cosine", "recipe.last_epoch=true"]
    run = train(*same)
    assert_same_weights(run, stopped_and_resumed(*same))
    assert run.record.history[-1]["loss"] < run.record.history[0]["loss"]


@pytest.mark.parametrize("name", ["linear", "cosine", "constant"])
def test_the_schedules_are_those_of_transformers(name):
    from transformers import get_scheduler

    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1)
    stock = get_scheduler(name.replace("constant", "constant_with_warmup"), optimizer, 4, 40)
    ours = [schedules.rate_factor(getattr(schedules, name), 0.1, step, 40) for step in range(40)]
    assert ours == pytest.approx([stock.lr_lambdas[0](step) for step in range(40)])


def test_patience_stops_after_so_many_epochs_without_a_gain(small_run):
    still = [*small_run, "lr=0", "epochs=9", "patience=2"]
    assert "Stopping early" in cli("train", *still).err
    run, resumed = train(*still), stopped_and_resumed(*still)
    assert [len(each.record.history) for each in (run, resumed)] == [3, 3]
    assert run.record.training["best_epoch"] == 1 and run.record.identity["training"]["patience"]
