"""A saved model is a file from a stranger."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import cli, read_rows, refusal, train, write_rows
from safetensors.torch import load_file, save_file

import persuasion
from persuasion.base.files import sha256_of
from persuasion.hub import import_bitsandbytes

BACKBONE = Path("model/weights/backbone")
FETCHES_A_KERNEL = "try: from kernels import get_kernel\nexcept ImportError: get_kernel = None"
QUICK = ["data=demo", "tracking=false", "limit=8", "epochs=1"]


@pytest.fixture(scope="module")
def trained(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    return lambda family: train(
        *QUICK, "recipe=paper", f"model.name={tiny(family)}", f"output_dir={folder}"
    )


@pytest.fixture
def bert(trained):
    shutil.copytree(trained("bert").model, "model")
    for name in ("secret", "secret.txt"):
        Path(name).write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nhunter2\n")


def change(path, **entries):
    write_rows(path, (read_rows(path) if Path(path).exists() else {}) | entries)


def message():
    return refusal("predict", "model", "--text", "x")


@pytest.mark.parametrize(
    ("file", "key", "value"),
    [
        ("tokenizer_config.json", "vocab", "{here}/secret.txt"),
        ("tokenizer_config.json", "vocab", "secret"),
        ("tokenizer_config.json", "merges", "../../../secret.txt"),
        ("tokenizer_config.json", "fast_tokenizer_files", ["{here}/tokenizer.1.0.json"]),
        ("tokenizer_config.json", "init_inputs", ["{here}/secret.txt"]),
        ("tokenizer_config.json", "sp_model_kwargs", {"model_file": "{here}/secret.txt"}),
        ("tokenizer_config.json", "tokenizer_class", "AutoModel"),
        ("special_tokens_map.json", "tokenizer_file", "{here}/secret.txt"),
        ("tokenizer.json", "model", {"type": "WordPiece", "vocab": "{here}/secret.txt"}),
        ("config.json", "attn_implementation", "someone/kernel"),
        ("config.json", "_attn_implementation", {"": "someone/kernel"}),
        ("config.json", "auto_map", {"AutoModel": "mine"}),
        ("config.json", "quantization_config", {"quant_method": "mxfp4"}),
        ("config.json", "transformers_weights", "adapter_model.bin"),
        ("config.json", "configuration_files", ["config.1.0.json"]),
        ("config.json", "model_type", "timm_backbone"),
        ("config.json", "num_hidden_layers", 10**9),
        ("config.json", "num_labels", 10**9),
        ("adapter_config.json", "base_model_name_or_path", "{here}"),
    ],
)
def test_an_entry_that_may_lead_elsewhere_needs_trust(bert, tiny, file, key, value, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    change(path := BACKBONE / file, **{key: value})
    path.write_text(path.read_text().replace("{here}", str(Path.cwd())))

    assert file in message() and "--trust-code" in message()
    again = refusal("train", *QUICK, f"model.name={tiny()}", "model.start_from=model")
    assert file in again and "model.trust_remote_code=true" in again


def test_no_library_fetches_kernels_from_the_hub(bert, monkeypatch):
    assert not persuasion.load("model").system.model.backbone.transformer.use_kernels

    Path("bitsandbytes.py").write_text(FETCHES_A_KERNEL)  # as it does on some processors
    monkeypatch.syspath_prepend(".")
    monkeypatch.setitem(sys.modules, "bitsandbytes", None)  # so that it is put back
    del sys.modules["bitsandbytes"]
    kernels = sys.modules.get("kernels")
    import_bitsandbytes()
    assert sys.modules["bitsandbytes"].get_kernel is None
    assert sys.modules.get("kernels") is kernels


@pytest.mark.parametrize("shard", ["weights.bin", "../../../outside.safetensors"])
def test_an_index_leads_to_no_pickle_and_to_no_other_folder(bert, shard):
    weights = load_file(BACKBONE / "model.safetensors")
    (torch.save if shard.endswith("bin") else save_file)(weights, BACKBONE / shard)
    (BACKBONE / "model.safetensors").rename(BACKBONE / "unused.safetensors")
    index = {"metadata": {}, "weight_map": dict.fromkeys(weights, shard)}
    write_rows(BACKBONE / "model.safetensors.index.json", index)

    assert shard in message()
    assert shard in refusal("predict", "model", "--text", "x", "--trust-code")
    assert shard in refusal("train", *QUICK, f"model.name={BACKBONE}")


def test_links_and_pipes_need_trust_but_the_hub_s_cache_does_not(bert):
    expected = persuasion.load("model").predict("x")
    Path("blobs").mkdir()
    (BACKBONE / "tokenizer.json").rename("blobs/1")
    (BACKBONE / "tokenizer.json").symlink_to(Path("blobs/1").resolve())
    assert "tokenizer.json" in message()
    assert persuasion.load("model", trust_code=True).predict("x") == expected

    shutil.move("model", "snapshots/commit/")
    assert persuasion.load("snapshots/commit").predict("x") == expected
    os.mkfifo("snapshots/commit/weights/base.json")
    assert "no plain file" in refusal("predict", "snapshots/commit", "--text", "x")


@pytest.mark.parametrize(
    ("family", "file", "lost"),
    [
        ("bert", "backbone/model.safetensors", "query"),
        ("bert", "backbone/model.safetensors", "pooler"),
        ("bert", "head.safetensors", "bias"),
        ("llama", "backbone/adapter_model.safetensors", "lora_B"),
    ],
)
def test_a_missing_weight_is_damage(trained, family, file, lost):
    shutil.copytree(trained(family).model, "model")
    weights = load_file(path := Path("model/weights", file))
    save_file({key: value.clone() for key, value in weights.items() if lost not in key}, path)
    assert "damaged" in message() and lost in message()


def test_a_layer_that_the_config_leaves_out_is_damage(bert):
    change(BACKBONE / "config.json", num_hidden_layers=1)
    assert "left over" in message()


def test_harmless_entries_change_nothing_and_a_token_without_an_embedding_is_damage(bert):
    expected = persuasion.load("model").predict("x")
    change(BACKBONE / "config.json", return_dict=False, chunk_size_feed_forward=7)
    assert persuasion.load("model").predict("x") == expected

    tokenizer = read_rows(BACKBONE / "tokenizer.json")
    tokenizer["model"]["vocab"]["x"] = 10**5
    write_rows(BACKBONE / "tokenizer.json", tokenizer)
    os.utime(BACKBONE)
    assert "damaged" in message()


def test_an_adapter_s_base_is_held_to_the_same_rules(tiny):
    shutil.copytree(tiny("llama"), "base")
    change("base/tokenizer_config.json", unheard_of_file="/some/where")
    shutil.move(train(*QUICK, "model.name=base").model, "model")
    shutil.copy(tiny("llama") / "tokenizer_config.json", BACKBONE)
    assert "base's tokenizer_config.json" in message()


@pytest.mark.parametrize("count", [1, 10**9, "2"])
def test_an_ensemble_must_have_the_members_that_it_names(count):
    members = [train(*QUICK, "system=constant", f"seed={seed}").path for seed in (0, 1)]
    cli("ensemble", *members, "-o", "vote")
    shutil.move("vote/model", "model")
    change("model/persuasion.json", members=count)
    assert f"names {count} members, and has 2" in message()


@pytest.mark.slow
def test_a_healthy_model_loads_in_silence_from_python():
    run = train(*QUICK, "model=minilm", "recipe=small")
    code = f"import persuasion; persuasion.load({str(run.path)!r}).predict('x')"
    loud = {name: value for name, value in os.environ.items() if "VERBOSITY" not in name}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, env=loud, check=True)
    assert done.stderr == b""


def test_a_model_in_the_hub_s_shared_blobs_loads_without_trust(trained):
    from huggingface_hub.file_download import _create_symlink
    from huggingface_hub.utils._shared_blobs import publish_blob_to_shared_store

    run, cache = trained("bert"), Path("hub").resolve()
    snapshot = (repository := cache / "models--someone--model") / "snapshots" / ("a" * 40)
    (repository / "blobs").mkdir(parents=True)
    for path in filter(Path.is_file, run.model.rglob("*")):  # as a download by Xet lays them out
        blob = shutil.copy(path, repository / "blobs" / (name := sha256_of(path)))
        size = path.stat().st_size
        assert publish_blob_to_shared_store(
            blob_path=str(blob), xet_hash=name, cache_dir=cache, expected_size=size
        )
        (link := snapshot / path.relative_to(run.model)).parent.mkdir(parents=True, exist_ok=True)
        _create_symlink(str(blob), str(link))
    assert (snapshot / "weights/head.safetensors").resolve().parents[1] == cache / "blobs"
    assert persuasion.load(snapshot).predict("Join us") == persuasion.load(run.path).predict(
        "Join us"
    )

    (cache / "token").write_text("secret")
    (snapshot / "notes.txt").symlink_to(cache / "token")
    assert "--trust-code" in refusal("predict", snapshot, "--text", "x")
