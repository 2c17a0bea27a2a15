import gc
import os
import shutil
from pathlib import Path

# Before torch loads: tiny models are slower on more threads, and tests run side by side.
os.environ["OMP_NUM_THREADS"] = "1"
# So that `precision=auto` is fp32 on every processor, as the tests' tolerances expect.
os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("PERSUASION_TEST_GPU", "")
os.environ["TOKENIZERS_PARALLELISM"] = "false"

import pytest
from chat_api import mock_api
from drawing import make_tiny_siglip
from helpers import OWN_CONFIGS, ROOT, SHARED, TESTS, mlflow_runs, write_manual_files
from hypothesis import settings
from quick_hydra import remember_merged_files

from persuasion.models.random import make_random_model

gc.set_threshold(50_000)
remember_merged_files()
settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, tmp_path_factory, monkeypatch):
    """Each test has an empty working folder, and so its own runs, data, cache and MLflow."""
    gc.freeze()  # else each run's clean-up walks through every object of torch and transformers
    monkeypatch.chdir(tmp_path)
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "PERSUASION_DATA"):
        monkeypatch.delenv(name, raising=False)
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PERSUASION_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TMPDIR", scratch := str(tmp_path_factory.mktemp("tmp")))
    monkeypatch.setattr("tempfile.tempdir", scratch)  # where commands share out the machine
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, [TESTS / "plugin", ROOT])))
    monkeypatch.syspath_prepend(TESTS / "plugin")


@pytest.fixture(autouse="PERSUASION_TEST_GPU" in os.environ, scope="session")
def fp32_on_a_gpu_too():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "torch.cuda.is_bf16_supported", lambda including_emulation=True: including_emulation
        )
        yield


@pytest.fixture(autouse=True)
def blank_plots(request, monkeypatch):
    """Rendering is most of a report's time, so only the tests marked `renders` wait for it."""
    if not request.node.get_closest_marker("renders"):
        monkeypatch.setattr("persuasion.base.plots.Canvas.savefig", lambda *_, **__: None)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """`tiny("bert")` is the folder of a tiny random model of that family."""
    root = tmp_path_factory.mktemp("models")

    def folder(family="bert") -> Path:
        if not (root / family).exists():
            make_random_model(family, root / family)
        return root / family

    return folder


@pytest.fixture
def small_run(tiny):
    """Overrides for a run of a few updates on the demo corpus."""
    sizes = ["limit=23", "batch_size=8", "epochs=2", "lr=1e-2"]
    return [f"model.name={tiny()}", "data=demo", "tracking=false", *sizes]


@pytest.fixture
def shared(monkeypatch):
    """The folder of real data and scorer outputs, which is no part of the project."""
    if not (SHARED / "scorer").is_dir():
        pytest.skip(f"the reference data is not in {SHARED}; set PERSUASION_REFERENCE")
    monkeypatch.setenv("PERSUASION_DATA", str(SHARED / "data"))
    return SHARED


@pytest.fixture
def program():
    """`program("chromium")` is its path. Without it a test is skipped, but fails in CI."""

    def path(*names):
        if not (found := next(filter(None, map(shutil.which, names)), None)):
            give_up = pytest.fail if "PERSUASION_NEEDS_PROGRAMS" in os.environ else pytest.skip
            give_up(f"it needs {names[0]}")
        return found

    return path


@pytest.fixture
def page(program):
    """A page of Chromium, as wide as a phone. A script's error fails the test."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as driver:
        path = program("chromium", "chromium-browser")
        with driver.chromium.launch(executable_path=path, args=flags) as browser:
            page = browser.new_page(viewport={"width": 360, "height": 700})
            page.asked, errors = [], []
            page.on("request", lambda request: page.asked.append(request.url))
            page.on("pageerror", errors.append)
            yield page
    assert not errors


@pytest.fixture
def watched(small_run):
    """As `small_run`, for the command, with the loss of plugin/own_parts.py."""
    return [*OWN_CONFIGS, *small_run, "loss=watched"]


@pytest.fixture
def ideas(monkeypatch):
    """Overrides for the manual's R-Drop and label-wise attention, which come from its page."""
    write_manual_files("ideas.py", "myconf/step/rdrop.yaml", "myconf/head/attention.yaml")
    monkeypatch.syspath_prepend(Path.cwd())
    return [
        f"hydra.searchpath=[{Path('myconf').resolve().as_uri()}]",
        "step=rdrop",
        "head=attention",
    ]


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "mlflow.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{path}")
        assert mlflow_runs() == []
    return path


@pytest.fixture
def store(empty_store):
    """A real, empty MLflow database in the working folder. Copying one saves its migrations."""
    shutil.copy(empty_store, "mlflow.db")


@pytest.fixture
def api(monkeypatch):
    with mock_api(monkeypatch) as mock:
        yield mock


@pytest.fixture(scope="session")
def tiny_ner(tiny, tmp_path_factory):
    """It finds people at random, and is sure of many."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("ner")
    torch.manual_seed(0)
    tags = {0: "O", 1: "B-PER"}
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        tiny(), id2label=tags, label2id={"O": 0, "B-PER": 1}
    )
    model.classifier.weight.data *= 5
    model.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(tiny()).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_nli(tiny, tmp_path_factory):
    import torch
    import transformers

    torch.manual_seed(0)
    names = dict(enumerate(["contradiction", "neutral", "entailment"]))
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        tiny(), id2label=names, label2id={name: at for at, name in names.items()}
    )
    model.save_pretrained(folder := tmp_path_factory.mktemp("nli"))
    transformers.AutoTokenizer.from_pretrained(tiny()).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def siglip(tmp_path_factory):
    make_tiny_siglip(folder := tmp_path_factory.mktemp("siglip"))
    return folder
