"""Exports, opened by their cards' own snippets in processes that cannot import persuasion."""

import json
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import onnx
import pytest
import yaml
from helpers import cli, read_rows, refusal, runs, train, write_rows
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from servers import mlflow_server, post
from tokenizers import Tokenizer

import persuasion
from persuasion.base.files import RESOURCES
from persuasion.data import styles
from persuasion.exporting import stock_heads, styled_tokenizer
from persuasion.inference import onnx_graphs

TEXTS = ["Everyone is\\nSWITCHING.  Why haven't you? <pad>", "no", "The printer, " * 200]
OUTSIDE = """
import json, re, sys
from pathlib import Path
texts, hidden, *folders = map(json.loads, sys.argv[1:])
sys.modules.update(dict.fromkeys(hidden))
for path in folders:
    code = "".join(re.findall(r"```python(.*?)```", Path(path, "README.md").read_text(), re.S))
    code = re.sub(r"(?m)^texts = .*", "", code.replace("path/to/this/folder", path))
    exec(code)
    given = list(map(labels, probabilities)) if "def labels" in code else list(found["labels"])
    Path(path + ".json").write_text(json.dumps([probabilities, given]))
"""


def assert_outside_agrees(originals, hidden=("persuasion",), threshold=None):
    arguments = map(json.dumps, [TEXTS, hidden, *originals])
    subprocess.run([sys.executable, "-c", OUTSIDE, *arguments], check=True)
    for folder, run in originals.items():
        model, (found, given) = persuasion.load(run.path), read_rows(f"{folder}.json")
        model = model.with_threshold(threshold)
        assert list(map(set, given)) == list(map(set, model.taxonomy.decode(model.judge(TEXTS)[1])))
        said = [[row[label] for label in model.taxonomy.labels] for row in found]
        expected = model.score(TEXTS)
        if Path(folder, "MLmodel").exists():  # it runs persuasion, and so calibrates
            expected = model.decision.probabilities(expected)
        np.testing.assert_allclose(said, expected, atol=1e-4, err_msg=folder)
        assert not [p for p in Path(folder).rglob("*") if p.suffix in (".pkl", ".bin", ".pt")]


def metadata_of(folder):
    return yaml.safe_load(Path(folder, "README.md").read_text(encoding="utf-8").split("---")[1])


@pytest.fixture
def tiny_run(small_run, tiny):
    def make(family, *more):
        return train(*small_run, "epochs=1", f"model.name={tiny(family)}", *more)

    return make


@pytest.mark.slow
def test_the_stock_pipeline_or_sentence_transformers_give_the_run_s_probabilities(tiny_run):
    libraries = {
        "bert head=flat": "transformers",
        "bert head=hierarchical model.freeze=1 style=raw": "transformers",
        "bert recipe.pooling=first threshold=single": "transformers",
        "xlm-roberta head=flat style=cleaned": "transformers",
        "xlm-roberta head=hierarchical": "transformers",
        "mpnet head=flat threshold=gated threshold.floors=[0.45]": "transformers",
        "bert recipe.pooling=mean": "sentence-transformers",
        "xlm-roberta recipe.pooling=mean head=flat": "sentence-transformers",
        "llama head=hierarchical": "sentence-transformers",
    }
    originals = {f"out{n}": tiny_run(*words.split()) for n, words in enumerate(libraries)}
    for (folder, run), library in zip(originals.items(), libraries.values(), strict=True):
        cli("export", run.path, "--to", "transformers", "-o", folder)
        assert metadata_of(folder)["library_name"] == library
    assert_outside_agrees(originals)


@pytest.mark.slow
def test_onnx_gives_the_run_s_probabilities_and_evidence_without_torch(tiny_run):
    memes = ["data=custom", f"data.train={RESOURCES / 'memes' / 'political.jsonl'}", "limit=64"]
    members = [
        tiny_run("xlm-roberta", *memes, "head=evidence", "recipe.pooling=mean", "model.freeze=1"),
        tiny_run("xlm-roberta", *memes, "head=flat", "style=raw", "model.freeze=1"),
        tiny_run("bert", *memes, "head=hierarchical", "style=cleaned"),
    ]
    cli("ensemble", *(run.path for run in members), "-o", "mean", "--method", "mean")
    originals = {
        "both": persuasion.find_run("mean"),
        "dag": tiny_run("mpnet", "head=dag", "recipe.pooling=last"),
    }
    for folder, run in originals.items():
        cli("export", run.path, "--to", "onnx", "-o", folder, "--threshold", "Bandwagon=0")
    assert_outside_agrees(originals, ("persuasion", "torch", "transformers"), {"Bandwagon": 0})
    assert b"site-packages" not in Path("dag/model.onnx").read_bytes()

    code = (
        "import sys; sys.modules.update(torch=None, transformers=None); import persuasion.serve, "
        "persuasion.serving.app; from persuasion.predict import main; main(sys.argv[1:])"
    )
    Path("texts.txt").write_text("\n".join(TEXTS))
    command = ["texts.txt", "--spans", "--windows", "--threshold", "0.1", "-o"]
    subprocess.run([sys.executable, "-c", code, "both", *command, "onnx.json"], check=True)
    cli("predict", "mean", *command, "run.json")
    found = [json.loads(Path(name).read_text()) for name in ("onnx.json", "run.json")]
    places = [[(r["labels"], [list(s.values())[:3] for s in r["spans"]]) for r in f] for f in found]
    assert places[0] == places[1] and any(spans for _, spans in places[0])

    Path("dag/model.onnx").write_bytes(b"half")
    assert "damaged" in refusal("predict", "dag", "--text", "a")


@pytest.mark.slow
def test_int8_of_a_real_model_is_near_and_no_text_moves_another(tmp_path):
    real = ["model=minilm", "recipe=small", "data=demo", "limit=48", "epochs=1", "tracking=false"]
    run = train(*real, "model.windows=true", "model.max_length=64")
    demo = persuasion.load_corpus(persuasion.compose("data=demo").data).validation
    write_rows("gold.json", [one.to_row() for one in demo])
    said = cli("export", run.path, "--to", "onnx", "--int8", "--check", "gold.json", "-o", "small")
    change = re.search(r"On 60 texts.*\n(hF1: 0\.\d+ to 0\.\d+)", said.out)[1]
    assert change in Path("small/README.md").read_text(encoding="utf-8")

    small, texts = persuasion.load("small"), [*demo.texts, *TEXTS]
    together = small.score(texts)
    np.testing.assert_allclose(together, persuasion.load(run.path).score(texts), atol=0.03)
    np.testing.assert_allclose(together, [small.score([one])[0] for one in texts], atol=1e-6)
    assert Path("small/model.onnx").stat().st_size < 30e6
    assert metadata_of("small")["base_model"] == ["sentence-transformers/all-MiniLM-L6-v2"]


@pytest.mark.slow
def test_mlflow_loads_registers_and_serves_an_export(tiny_run, store):
    run = tiny_run("bert", "head=evidence", "data.augment=memes", "limit=64")
    said = cli("export", run.path, "--to", "mlflow", "-o", "out", "--register", "memes").out
    assert "models:/memes/1" in said
    assert_outside_agrees({"out": run}, hidden=())
    with mlflow_server("models:/memes/1") as url:
        status, reply = post(f"{url}/invocations", {"dataframe_records": [{"text": TEXTS[0]}]})
        for sent in ([TEXTS[0]], {"text": [TEXTS[0]]}):
            assert post(f"{url}/invocations", {"inputs": sent}) == (200, reply)
        gappy = post(f"{url}/invocations", {"inputs": [TEXTS[0], None]})[1]["predictions"]
        assert [bool(one["skipped"]) for one in gappy] == [False, True]
    ours = persuasion.load(run.path).predict(TEXTS[0])
    assert status == 200 and reply["predictions"][0]["labels"] == ours.labels
    assert len(reply["predictions"][0]["spans"]) == len(ours.spans)


@pytest.mark.parametrize("style", [styles.raw, styles.spaces, styles.cleaned, styles.all_lower])
def test_a_tokenizer_styles_as_we_do(style, tiny):
    stored = json.loads((tiny("llama") / "tokenizer.json").read_text(encoding="utf-8"))
    stored["normalizer"] = styled_tokenizer._sequence(styled_tokenizer._steps(style.__name__))
    normalize = Tokenizer.from_str(json.dumps(stored)).normalizer.normalize_str

    @given(st.text("aÉİß\\\\nN \t\n\x1c\x85\u2003\u200b.🙂Ж", max_size=20))
    def check(text):
        assert normalize(text) == style(text)

    check()
    assert normalize("ΟΔΟΣ ΣΑΣ.") == style("ΟΔΟΣ ΣΑΣ.")


def test_a_model_that_cannot_be_exported_is_told_why(tiny_run):
    def why(run, kind, *more):
        return refusal("export", run.path, "--to", kind, "-o", "out", *more)

    tfidf = train("data=demo", "system=tfidf", "tracking=false")
    assert "Use --to mlflow" in why(tfidf, "onnx")
    assert "goes with --to onnx" in why(tfidf, "mlflow", "--int8")
    assert "decoder" in why(tiny_run("llama"), "onnx")
    assert "one linear layer" in why(tiny_run("bert", "head=dag"), "transformers")
    assert "reads the tokens" in why(tiny_run("bert", "head=evidence"), "transformers")
    assert "windows" in why(tiny_run("bert", "model.windows=true"), "transformers")
    write_rows("empty.json", [{"text": "", "labels": []}])
    assert "no texts to compare" in why(tfidf, "mlflow", "--check", "empty.json")
    assert not Path("out").exists()
    write_rows("out/mine.json", [])
    assert "not empty" in why(tfidf, "mlflow")


def test_an_export_that_differs_is_never_written(watched, monkeypatch):
    cli("train", *watched, "head=scaled")
    command = [runs()[0].path, "--to", "transformers", "--trust-code", "-o", "made/out"]
    with monkeypatch.context() as patch:
        patch.setattr(stock_heads, "put_into", lambda *_: None)
        assert "differ from its own" in refusal("export", *command)
    assert not list(Path("made").iterdir())
    assert "for transformers" in cli("export", *command).out


def test_the_card_has_the_hub_s_metadata_each_label_and_the_data_s_terms(tiny_run):
    run = tiny_run("bert")
    card, about = (run.model / "README.md").read_text(encoding="utf-8"), metadata_of(run.model)
    scored = {one["dataset"]["split"]: one["metrics"] for one in about["model-index"][0]["results"]}
    assert scored["test"][0]["value"] == round(run.metrics["test"]["hF1"], 4)
    assert about["pipeline_tag"] == "text-classification" and "base_model" not in about
    assert all(f"| {label} |" in card for label in run.taxonomy.labels) and "MIT licence" in card


@pytest.mark.slow
def test_an_onnx_ensemble_stores_and_runs_its_shared_frozen_layers_once(tiny_run, monkeypatch):
    members = [
        tiny_run("bert", "model.freeze=1", "precision=int8", *more)
        for more in (["head=flat"], ["head=evidence", "recipe.pooling=mean"])
    ]
    cli("ensemble", *(run.path for run in members), "-o", "mean", "--method", "mean")
    assert "scored in int8" in cli("export", "mean", "--to", "onnx", "--int8", "-o", "small").out
    ((frozen,), upper) = Path("small/frozen").iterdir(), Path("small").rglob("model.onnx")
    for path in (frozen, *upper):  # each has one of the two layers
        assert [node.op_type for node in onnx.load(path).graph.node].count("Softmax") == 1

    model, ran, run = persuasion.load("small"), [], onnx_graphs.Graph.run

    def counted(graph, texts, states=()):
        ran.extend([] if states else map(tuple, texts))
        return run(graph, texts, states)

    monkeypatch.setattr(onnx_graphs.Graph, "run", counted)
    np.testing.assert_allclose(model.score(TEXTS), persuasion.load("mean").score(TEXTS), atol=0.03)
    assert len(ran) == len(set(ran)) >= len(TEXTS)
    assert "Give the ensemble" in refusal("predict", "small/members/1", "--text", "a")
    frozen.unlink()
    assert "small is damaged" in refusal("predict", "small", "--text", "a")


def test_an_export_replaces_only_an_export_and_only_once_it_is_whole(small_run):
    first, second = train(*small_run), train(*small_run, "seed=1")
    line = ["--to=transformers", "-o", "out", "--overwrite"]
    cli("export", first.path, *line)
    Path("out/notes.txt").write_text("mine")

    def files():
        return {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}

    before = files()
    assert "--overwrite" in refusal("export", second.path, *line[:-1])
    refusal("export", train("data=demo", "system=tfidf", "tracking=false").path, *line)
    assert files() == before

    cli("export", second.path, *line)
    assert files() != before and Path("out/notes.txt").read_text() == "mine"
    Path("out/README.md").write_text("my card")
    before = files()
    assert "README.md" in refusal("export", first.path, *line) and files() == before


@pytest.mark.slow
def test_an_mlflow_export_declares_every_package_that_it_imports(small_run):
    cli("export", train(*small_run).path, "--to=mlflow", "-o", "out")
    declared, pending = set(), Path("out/requirements.txt").read_text().split()
    while pending:
        wanted = Requirement(pending.pop())
        name = canonicalize_name(wanted.name)
        if name not in declared and (not wanted.marker or wanted.marker.evaluate({"extra": ""})):
            declared.add(name)
            pending += metadata.requires(name) or ()
    owners = metadata.packages_distributions().items()
    absent = [
        module for module, names in owners if declared.isdisjoint(map(canonicalize_name, names))
    ]
    script = (
        f"import sys; sys.modules.update(dict.fromkeys(set({absent}) - {{'persuasion'}})); "
        "import mlflow; print(mlflow.pyfunc.load_model('out').predict(['Wake up!']).skipped[0])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"
