"""Large decoders: memory, 4 bits, and one base under several adapters."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from helpers import FAMILIES, cli, read_rows, refusal, runs, train
from trainers import trainer_of, untrained

import persuasion
from persuasion.base.files import RESOURCES
from persuasion.config.settings import Settings
from persuasion.execution import hardware
from persuasion.hub import Pretrained
from persuasion.training import memory
from persuasion.training.model_size import size_of

GIB = 2**30
LLAMA_13B = {"hidden_size": 5120, "intermediate_size": 13824, "num_hidden_layers": 40}

TEXTS = [example.text for example in persuasion.read_examples(RESOURCES / "demo" / "test.jsonl")]


@pytest.fixture
def llama(small_run, tiny):
    return [*small_run, f"model.name={tiny('llama')}", "limit=60", "epochs=1", "batch_size=30"]


@pytest.mark.parametrize(
    ("family", "more"), [*((family, []) for family in FAMILIES), ("llama", ["model.quantize=true"])]
)
def test_gradient_checkpointing_gives_the_same_gradients(tiny, family, more):
    gradients, passes = [], []
    for checkpoints in (False, True):
        dropout = ["model.dropout=0.1", "model.lora.dropout=0.1"] * (family == "llama")
        system, _, data = untrained(tiny(family), *more, *dropout)
        backbone = system.model.train().backbone
        for name, weight in system.model.trainable().items():
            if "lora_B" in name:  # at 0, it would let no gradient reach lora_A
                torch.nn.init.normal_(weight)
        if checkpoints:
            backbone.checkpoint_gradients()
        layer = next(m for m in backbone.modules() if type(m).__name__.endswith("Attention"))
        layer.register_forward_pre_hook(lambda *_, on=checkpoints: passes.append(on))
        with backbone.training_on(data.texts):
            trainer = trainer_of(system, data)
            trainer.accumulate(range(8), 8, 64)
            gradients.append({name: weight.grad for name, weight in trainer.parameters.items()})

    assert passes.count(True) == 2 * passes.count(False)
    torch.testing.assert_close(gradients[1], gradients[0], atol=1e-6, rtol=1e-4)


def test_the_cost_of_a_token_is_what_the_allocator_sees(tiny):
    from benchmarks.memory import TEXT, per_token

    model = untrained(tiny("llama"))[0].model
    assert memory.token_cost(model, TEXT).plain == pytest.approx(per_token(model), rel=0.33)


@pytest.mark.parametrize(
    ("room", "asked", "expected"),
    [
        (70, {}, (4096, False)),
        (17, {}, (1024, False)),
        (5, {}, (2048, True)),
        (5, {"gradient_checkpointing": False}, (256, False)),
        (17, {"token_budget": 4000}, (4000, True)),
        (-1, {}, (1, True)),
    ],
)
def test_the_budget_follows_from_the_model_and_the_free_memory(room, asked, expected):
    cost = memory.TokenCost(9.2e6, 1.3e6)
    assert memory.choose_budget(cost, room * 1e9, 300, 8192, Settings(**asked)) == expected


def test_a_run_with_little_memory_checkpoints_from_its_first_update(llama, monkeypatch):
    roomy = train(*llama, "output_dir=roomy").result["training"]
    monkeypatch.setattr(hardware, "free_memory", lambda: 1_500_000)
    log = cli("train", *llama).err

    tight = runs()[0].result["training"]
    assert roomy["token_budget"] >= 1024 and not roomy["gradient_checkpointing"]
    assert tight["token_budget"] < 1024 and tight["gradient_checkpointing"]
    assert "Out of memory" not in log


def test_a_model_without_gradient_checkpointing_says_so_first(small_run, tiny):
    albert = [f"model.name={tiny('albert')}", "gradient_checkpointing=true"]
    assert "has no gradient checkpointing" in refusal("train", *small_run, *albert)
    assert not runs()


def test_llama_2_13b_takes_what_was_published():
    transformers.LlamaConfig(num_attention_heads=40, **LLAMA_13B).save_pretrained("13b")
    source, model = Pretrained(str(Path("13b").resolve()), None, "13b"), "model=llama-2-13b"

    def gigabytes(*overrides):
        size = size_of(source, persuasion.compose(model, *overrides).model, "bf16")
        return round(size.in_training / 1e9, 1)

    assert (gigabytes(), gigabytes("model.quantize=false")) == (7.7, 26.5)


def test_a_model_that_will_not_fit_is_a_missing_row(small_run, tiny, monkeypatch):
    shutil.copytree(tiny("llama"), "large")  # its weights are not those of its config
    transformers.LlamaConfig(num_attention_heads=40, **LLAMA_13B).save_pretrained("large")
    monkeypatch.setattr(hardware, "total_memory", lambda: 24 * GIB)

    out = cli("train", "-m", *small_run, "precision=bf16", f"model.name=large,{tiny()}", code=4).out

    assert f"needs at least 26.5 GB, and the {hardware.device_kind()} device has 25.8 GB" in out
    assert "model.quantize=true" in out and len(runs()) == 1


@pytest.mark.parametrize("quantize", ["true", "false"])
def test_an_ensemble_of_adapters_holds_one_base(llama, quantize):
    cli("train", "-m", *llama, f"model.quantize={quantize}", "seed=0,1", "ensemble.method=mean")
    (path,) = Path("runs").glob("mean-*")

    ensemble = persuasion.load(path)

    first, second = (
        {w.data_ptr() for w in member.system.model.parameters() if not w.requires_grad}
        for member in ensemble.members
    )
    assert first == second and len(first) > 10
    expected = persuasion.Run(path).scores("test").values
    np.testing.assert_allclose(ensemble.score(TEXTS), expected, atol=1e-5)


def test_a_saved_model_computes_as_it_was_trained(llama, monkeypatch):
    with monkeypatch.context() as on_a_gpu:
        on_a_gpu.setattr(hardware, "real_precision", lambda _: "bf16")
        run = train(*llama)
    shutil.copytree(run.model, "moved")

    expected = run.scores("test").values
    assert np.array_equal(persuasion.load("moved").score(TEXTS), expected)
    assert np.abs(persuasion.load("moved", precision="fp32").score(TEXTS) - expected).max() > 0


def test_a_model_trained_in_4_bits_asks_for_the_extra(llama, monkeypatch):
    run = train(*llama, "model.quantize=true")
    assert read_rows(run.model / "persuasion.json")["settings"]["model"]["quantize"]
    monkeypatch.setitem(sys.modules, "bitsandbytes", None)
    assert "pip install '.[quantize]'" in refusal("predict", run.path, "--text", "x")


def test_without_the_extra_nothing_trains_in_place_of_4_bits(llama, monkeypatch):
    monkeypatch.setattr("persuasion.models.pretrained.can_quantize", bool)
    message = refusal("train", *llama, "model.quantize=true")
    assert "pip install '.[quantize]'" in message and "model.quantize=false" in message
    assert not list(Path().glob("runs/*/result.json"))
