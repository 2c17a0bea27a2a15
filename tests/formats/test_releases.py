"""What a release stored, from the archives in releases/, under today's code."""

import json
import shutil
import sqlite3
import sys
import tarfile
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock, patch

import numpy as np
import pandas as pd
import pytest
from helpers import TESTS, cli, mlflow_runs, read_rows, refusal, runs, train, write_rows

import persuasion
from persuasion.analysis import score_cache
from persuasion.base.cache import cache_dir
from persuasion.base.files import RESOURCES
from persuasion.formats.early_scores import EarlyScores
from persuasion.tracking.tracker import Tracker, import_mlflow


@pytest.fixture(params=sorted(TESTS.glob("releases/*.tar.xz")), ids=lambda path: path.name[:7])
def commands(request, monkeypatch):
    return unpacked(request.param, monkeypatch)


@pytest.fixture
def first(monkeypatch):
    return unpacked(TESTS / "releases/176b831.tar.xz", monkeypatch)["finished"]


@pytest.fixture
def second(monkeypatch):
    return unpacked(TESTS / "releases/d29c8a0.tar.xz", monkeypatch)["finished"]


@pytest.fixture
def third(monkeypatch):
    return unpacked(TESTS / "releases/da28731.tar.xz", monkeypatch)["finished"]


@pytest.fixture(params=["d29c8a0", "da28731"])
def since_second(request, monkeypatch):
    return unpacked(TESTS / f"releases/{request.param}.tar.xz", monkeypatch)["finished"]


class Asked(BaseException):
    """A chat model was asked, where a stored reply should have done."""


def named(name):
    return persuasion.Run.open(read_rows("names.json")[name])


def unpacked(path, monkeypatch):
    """Unpacks a release's working folder, and gives the commands that made it."""
    with tarfile.open(path) as archive:
        archive.extractall(filter="data")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(Path("hub").resolve()))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("persuasion.data.chat_client.Chat._ask", Mock(side_effect=Asked))
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    return read_rows("commands.json")


def stored(pattern):
    return {path: path.read_bytes() for path in Path().glob(pattern) if path.is_file()}


def assert_predicts_its_scores(run):
    pictured = "vision" in run.result["axes"]
    layout = persuasion.FileLayout(image_column="image" if pictured else None)
    file = "pictures_test.json" if pictured else "data/test.jsonl"
    found = persuasion.load(run.path).score(list(persuasion.read_examples(file, layout=layout)))
    training = run.result.get("identity", {}).get("training", {})
    rounds_by_processor = training.get("precision") in ("bf16", "int8") or training.get("quantized")
    tolerance = 1e-2 if rounds_by_processor else 1e-5
    np.testing.assert_allclose(found, run.scores("test").values, atol=tolerance, err_msg=run.name)


def test_every_run_opens_and_every_model_predicts_its_stored_scores(commands):
    kinds = set()
    if prompted := commands["finished"].get("prompted"):
        cli("train", *prompted)  # which shows whose the cached replies are
    for run in runs():
        for split, metrics in run.metrics.items():
            ids, gold = run.gold(split)
            assert run.predicted(split)[0] == ids == list(run.scores(split).ids)
            assert len(gold) == metrics["examples"]
        if run.has_weights and "test" in run.metrics:
            assert_predicts_its_scores(run)
            kinds.add(run.result.get("method") or run.result["axes"]["system"])
    assert kinds >= {"constant", "tfidf", "fralak", "finetune", "vote", "mean", "stack"}


def test_every_command_finds_its_work_done(commands):
    patterns = ("runs/*/result.json", "runs/*/model/**/*", "runs/*/checkpoint*")
    before, folders = list(map(stored, patterns)), sorted(Path("runs").glob("[!.]*/[!.]*"))

    for name, command in commands["finished"].items():
        log = cli("train", *command).err
        assert "Training on" not in log and "Trial" not in log, name

    assert list(map(stored, patterns)) == before
    assert sorted(Path("runs").glob("[!.]*/[!.]*")) == folders  # no second sweep or study


def test_an_interrupted_run_ends_as_the_release_would_have_ended_it(commands):
    for command in commands["interrupted"].values():
        assert "update 4 of 6" in cli("train", *command).err

    assert len(runs("unbroken")) == len(commands["interrupted"])
    for unbroken in runs("unbroken"):
        resumed = persuasion.Run.open(Path("runs", unbroken.name))
        found, expected = (run.scores("test").values for run in (resumed, unbroken))
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.slow
def test_a_search_goes_on_and_everything_is_reported_and_mirrored(commands, store):
    out = cli("train", *commands["finished"]["search"], "trials=4")
    assert out.err.count("Training on") == 1 and "Trial 3:" in out.err
    assert len(list(Path("runs/searches").glob("*.journal"))) == 1

    for target in ("search", "grid"):
        cli("report", target, "--no-baselines")
        assert "hF1" in Path("reports", target, "report.md").read_text()
    cli("sync")
    assert {run.name for run in runs()} <= set(persuasion.mlflow_table()["run"])


def test_cached_embeddings_names_and_translations_are_used(commands):
    cached = stored("cache/**/*.json")
    names = {run.name for run in runs()}
    identities = [run.result["identity"] for run in runs() if not run.is_ensemble]
    shutil.rmtree("runs")
    for weights in Path("hub").rglob("*.safetensors"):
        weights.write_bytes(b"no model can be run")

    # There is no key, so a request for a translation would fail.
    translators = filter(None, (one["translate"] for one in identities))
    (translator,) = (one for one in translators if one["provider"] == "openai")
    cli("train", *commands["finished"]["translated"], f"translate.model={translator['model']}")
    cli("train", *commands["finished"]["fralak"])

    assert stored("cache/**/*.json") == cached
    assert len(names & {run.name for run in runs()}) == 2


def test_an_early_model_that_only_wished_for_4_bits_predicts_without_them(commands):
    (run,) = runs("unquantised")
    assert run.has_weights
    assert_predicts_its_scores(run)


def test_a_translator_that_is_named_is_never_answered_by_a_stored_gpt_4_run(first):
    named_default = "translate.model=gpt-5.5-2026-04-23"
    assert "OPENAI_API_KEY" in refusal("train", *first["translated"], named_default)


@pytest.mark.parametrize("options", [["--method=mean"], ["--method=vote"]])
def test_a_vote_or_mean_that_was_tuned_on_itself_is_corrected_when_it_is_opened(first, options):
    (old,) = (run for run in runs() if run.result.get("method") == "vote")
    members = [Path("runs", name) for name in old.result["members"]]
    cli("ensemble", *members, *options, "-o", "new")
    new = persuasion.Run.open("new")
    if new.result["method"] == "mean":  # the archive's own is over folds, so make one as it was
        old = persuasion.Run(Path(shutil.copytree("new", "runs/old")))
        result = {k: v for k, v in new.result.items() if k not in ("metric", "cross_fitted")}
        result = json.loads(json.dumps(result).replace(persuasion.__version__, "0.1.0"))
        result["metrics"]["validation"]["hF1"] = 0.99
        write_rows(old.path / "result.json", result)
    assert (
        old.metrics["validation"] == new.metrics["validation"]
        and old.validation_score == new.validation_score
    )
    assert np.array_equal(old.predicted("validation")[1], new.predicted("validation")[1])
    assert old.metrics["validation"] != read_rows(old.path / "result.json")["metrics"]["validation"]


def test_span_f1_is_corrected_when_a_run_is_opened(second):
    run = named("spans")
    files = ["-g", "data/spans_test.jsonl", "-p", run.path / "spans/test.json", "--json"]
    expected = json.loads(cli("evaluate", *files).out)["span_f1"]
    as_stored = read_rows(run.path / "result.json")["metrics"]["test"]["span_f1"]
    assert run.headline["span_f1"] == pytest.approx(expected) != as_stored


def test_an_early_grid_of_rules_gets_its_true_best_without_training(second):
    assert "Training on" not in cli("train", *second["rules"]).err
    ranked = json.loads(cli("ls", "grid", "--json").out)
    assert ranked[0]["weights"] and persuasion.find_run("best:grid").hash == ranked[0]["hash"]


def test_exports_and_adapted_models_predict_as_they_did(since_second):
    texts = [example.text for example in persuasion.read_examples("data/test.jsonl")]
    Path("exports/mlflow/code").mkdir()  # the copy of the release, which today's code stands in for
    for path, expected in read_rows("predictions.json").items():
        if "mlflow" in path:
            table = import_mlflow().pyfunc.load_model(path).predict(pd.DataFrame({"text": texts}))
            found = table.to_dict("records")
        else:
            found = [one.to_dict() for one in persuasion.load(path).predict(texts)]
        for now, then in zip(found, expected, strict=True):
            tolerance = 1e-2 if "int8" in path else 1e-5
            assert now["probabilities"] == pytest.approx(then["probabilities"], abs=tolerance)
            assert now["labels"] == then["labels"] or "int8" in path
            places = ([(s["start"], s["end"], s["label"]) for s in p["spans"]] for p in (now, then))
            assert next(places) == next(places)


def test_the_caches_of_frozen_layers_pictures_ocr_and_written_examples_are_used(
    since_second, monkeypatch
):
    encoder, before = shutil.copytree(named("encoder").model, "encoder"), stored("meme.jsonl")
    cached = {*stored("cache/frozen/*/*.safetensors"), *stored("cache/ocr/**/*")}
    shutil.rmtree("runs")
    for computing in (
        "persuasion.systems.network_system.frozen_states",
        "persuasion.models.vision.Siglip.__call__",
        "persuasion.data.images.ocr._read",
    ):
        monkeypatch.setattr(
            computing, lambda *given: [] if given[1] == [] else pytest.fail("again")
        )

    cli("train", *since_second["frozen"])
    cli("train", *since_second["vision"])
    cli("predict", encoder, "meme.png", "-o", "meme.jsonl", "--overwrite")
    cli("augment", "-o", "written.jsonl", "--label", "Doubt", "--per-label", "1")

    assert stored("meme.jsonl") == before
    assert {*stored("cache/frozen/*/*.safetensors"), *stored("cache/ocr/**/*")} == cached


def test_an_early_run_is_checked_as_a_start_or_teacher_and_its_report_is_replaced(second):
    encoder = named("encoder")
    for key in ("start_from", "teacher"):
        assert "has seen" in refusal(
            "train", *second["encoder"], "fold=0", f"model.{key}={encoder.path}"
        )
    copy = shutil.copytree(encoder.model, "copy")
    assert "model.start_unchecked" in refusal(
        "train", *second["encoder"], "seed=5", f"model.start_from={copy}"
    )

    cli("report", encoder.path, "--no-baselines", "-o", "reports/all")
    assert not list(Path("reports/all").glob("spans*"))


def test_an_early_run_that_cut_only_training_texts_stands_and_one_that_cut_a_test_text_does_not(
    tiny,
):
    rows = [
        {"text": f"{'the ' * (200 if n == 0 else 1)}{n}", "labels": ["Doubt"]} for n in range(12)
    ]
    files = {"train": rows[:8], "validation": rows[8:10], "test": rows[10:]}
    own = [f"data.{name}={write_rows(f'{name}.json', one)}" for name, one in files.items()]
    own += [f"model.name={tiny()}", "epochs=1", "tracking=false"]

    def as_in_0_1_0():
        run = persuasion.run(persuasion.compose(*own, "model.windows=false"))
        versions = {"versions": run.result["versions"] | {"persuasion": "0.1.0"}}
        return write_rows(run.path / "result.json", run.result | versions).parent

    early = as_in_0_1_0()
    assert persuasion.run(persuasion.compose(*own)).path == early
    write_rows("test.json", [{"text": "a " * 200, "labels": ["Doubt"]}])
    early = as_in_0_1_0()
    whole = persuasion.run(persuasion.compose(*own))
    assert whole.path != early
    flaws = {row["name"]: row["flaw"] for row in json.loads(cli("ls", "--json").out)}
    assert "cut" in flaws[early.name] and not flaws[whole.name]


@pytest.mark.parametrize(
    ("name", "key"), [("prompted", "system.base_url"), ("own translator", "translate.base_url")]
)
def test_an_earlier_run_s_replies_serve_its_own_chat_server_alone(third, name, key):
    assert "Run " in cli("train", *third[name], "seed=1").err
    with pytest.raises(Asked):
        cli("train", *third[name], f"{key}=http://127.0.0.1:8081/v1")


def test_an_earlier_run_of_own_parts_predicts_as_it_did_and_a_new_one_stands_beside_it(third):
    (earlier,) = runs("own")
    texts = list(persuasion.read_examples("data/test.jsonl"))
    scores = persuasion.load(earlier.path, trust_code=True).score(texts)
    np.testing.assert_allclose(scores, earlier.scores("test").values, atol=1e-5)

    cli("train", *read_rows("own.json"))
    rows = json.loads(cli("ls", "--runs", "own", "--json").out)
    codes = {row["name"]: row["settings"]["head._code_"] for row in rows}
    assert len(codes) == 2 and codes[earlier.name] == "unknown"


def test_sheets_and_a_classifier_s_data_are_used(third):
    for name in ("sheet.csv", "sheet.xlsx", "tasks.json"):
        drawn = persuasion.draw_sample("posts.jsonl", 70, shutil.copy(name, f"longer-{name}"))
        assert (drawn.kept, drawn.added) == (60, 10)
    shares = persuasion.estimate_shares(named("encoder").path, "posts.jsonl", labelled="sheet.csv")
    now, then = shares.to_dict()["shares"], read_rows("shares.json")["shares"]
    for row, earlier in zip(now, then, strict=True):
        # A category's share is now kept within what its labels' shares allow.
        tolerance = 1e-6 if row["label"] in persuasion.semeval().leaves else 0.005
        assert row["share"] == pytest.approx(earlier["share"], abs=tolerance)

    examples, before = list(persuasion.read_examples("data/train.jsonl")), stored("fitted/**/*.j*")
    words = ["system=tfidf", "system.max_features=30", "tracking=false", "output_dir=fitted"]
    persuasion.Classifier(*words).fit(examples, [one.labels for one in examples])
    assert stored("fitted/**/*.j*") == before


def test_an_earlier_export_is_replaced_and_an_earlier_mlflow_run_goes_on(third):
    Path("exports/int8-ensemble/notes.txt").write_text("mine")
    cli("export", named("encoder").path, "--to=onnx", "-o", "exports/int8-ensemble", "--overwrite")
    names = {path.name for path in Path("exports/int8-ensemble").glob("[!.]*")}
    assert names - {"seen.safetensors"} == {
        "README.md",
        "model.onnx",
        "notes.txt",
        "persuasion.json",
        "tokenizer.json",
    }

    (before,) = mlflow_runs()
    Tracker().mirror(named("tracked"), thorough=True)
    assert [entry.info.run_id for entry in mlflow_runs()] == [before.info.run_id]


def test_scores_that_counted_labels_known_only_when_present_are_corrected(small_run):
    run = train(
        *small_run,
        "system=tfidf",
        "data=custom",
        "data.judged=[Doubt,Smears]",
        f"data.train={RESOURCES / 'demo/train.jsonl'}",
    )
    before, former = run.result, json.loads((path := run.path / "result.json").read_text())
    former |= {"cross_fitted": 0.9, "constant": 0.88, "versions": {"persuasion": "0.2.0"}}
    former["metrics"]["test"]["hF1"] = 0.9
    path.write_text(json.dumps(former))
    for _ in ("worked out", "cached"):
        now = persuasion.Run.open(run.path).result
        for key in ("metrics", "cross_fitted", "constant"):
            assert now[key] == before[key]


@pytest.mark.parametrize("is_right", [True, False])
def test_an_earlier_cache_of_scores_is_used_if_the_model_bears_it_out(third, is_right):
    model, texts = (
        persuasion.load(named("encoder").path),
        list(persuasion.read_examples("posts.jsonl")),
    )
    (stored_then,) = (path for path in cache_dir().glob("scores/*") if _rows_in(path) >= len(texts))
    model = model if is_right else persuasion.load(named("small recipe").path)
    stored_then.rename(EarlyScores(model.folder, score_cache._how_it_reads(model)).path)
    expected = model.score(texts)
    with patch.object(model, "infer", wraps=model.infer) as infer:
        found = score_cache.score_all(model, texts, any_language=True).scores
    assert found == pytest.approx(expected, abs=1e-5)
    assert sum(len(call.args[0]) for call in infer.mock_calls) == 3 + (not is_right) * len(texts)


def _rows_in(database):
    with closing(sqlite3.connect(database)) as store:
        return store.execute("SELECT count(*) FROM scores").fetchone()[0]
