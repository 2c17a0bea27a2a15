"""Finding, listing and cleaning runs, and what a researcher takes from them."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from helpers import (
    cli,
    finish,
    mlflow_runs,
    read_rows,
    refusal,
    runs,
    start,
    train,
    wait_for,
    write_rows,
)

import persuasion
from benchmarks import listing
from persuasion.base.files import RESOURCES

TFIDF = ["system=tfidf", "data=demo", "limit=60", "tracking=false"]
TEST_FILE = RESOURCES / "demo" / "test.jsonl"


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    cli("train", "-m", *TFIDF, "system.c=0.1,3,1000", "keep=all", f"output_dir={folder}")
    return folder


@pytest.fixture
def ranked(swept):
    shutil.copytree(swept, "runs")
    return sorted(runs(), key=lambda run: -run.validation_score)


def listed(*words):
    return json.loads(cli("ls", *words, "--json").out)


def table(path, **dialect):
    with Path(path).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream, **dialect))


def test_ls_shows_the_best_first_with_what_differs(ranked):
    ranked[2].drop_weights()
    rows = listed()
    assert [row["hash"] for row in rows] == [run.hash for run in ranked]
    assert [row["best"] for row in rows] == [True, False, False]
    assert [row["weights"] for row in rows] == [True, True, False]
    size = sum(path.stat().st_size for path in ranked[0].path.rglob("*") if path.is_file())
    assert rows[0] | {"path": ""} == {
        "hash": ranked[0].hash,
        "name": ranked[0].name,
        "path": "",
        "settings": {"system.c": str(ranked[0].result["settings"]["system"]["c"])},
        "kind": "run",
        "state": "finished",
        "weights": True,
        "bytes": size,
        "best": True,
        "beats_constant": True,
        "flaw": None,
        "tags": [],
        "note": "",
        "metric": "hF1",
        "validation": ranked[0].validation_score,
        "setting_mean": ranked[0].validation_score,
        "test_split": "test",
        "test": ranked[0].headline["hF1"],
    }
    assert cli("ls", "grid").out.splitlines()[2].split()[:2] == ["*", ranked[0].hash]


def test_ls_filters_and_shows_runs_without_a_result(ranked):
    assert len(listed("system.c=3,1e3")) == len(listed("grid", "system.c!=3")) == 2
    assert len(listed("system=tf*", "--top", 1)) == 1 and listed("style=raw") == []
    assert "Did you mean 'system.c'" in refusal("ls", "sistem.c=3")
    assert "'grid'" in refusal("ls", "grit")

    (ranked[0].path / "result.json").unlink()
    (ranked[1].path / "result.json").write_text("{")
    Path("runs/my-notes").mkdir()
    assert sorted(row["state"] for row in listed()) == ["damaged", "finished", "unfinished"]
    assert [row["hash"] for row in listed("state=unfinished")] == [ranked[0].hash]


def test_a_run_goes_by_best_and_by_the_start_of_its_hash(ranked):
    best, other = ranked[:2]
    for name in ("best", "best:grid", best.hash[:5], best.name):
        assert persuasion.find_run(name) == best
    assert persuasion.load("best").predict("x") == persuasion.load(best.path).predict("x")
    cli("ensemble", "best", other.hash[:5], "-o", "vote")
    assert persuasion.Run.open("vote").result["members"] == [best.name, other.name]
    assert best.hash in cli("report", "best", "--no-baselines").out
    assert "No hash" in refusal("predict", "abcdef", "--text", "x")

    shutil.move("runs", "elsewhere")
    cli("predict", "best", "--runs", "elsewhere", "--text", "x")


def test_best_asks_where_runs_cannot_be_compared(ranked):
    other = train(*TFIDF, "limit=30")
    message = refusal("predict", "best", "--text", "x")
    assert "ambiguous" in message and ranked[0].hash in message and other.hash in message
    assert persuasion.find_run("best:grid") == ranked[0]

    cli("train", *TFIDF, "system.c=1,9", "folds=2", "fold=all")
    assert "on 2 folds" in refusal("predict", "best:grid", "--text", "x")
    cli("ensemble", "best:grid", "-o", "folds")
    assert persuasion.Run.open("folds").has_weights


def test_training_goes_on_from_the_best_which_then_stays(small_run):
    first = train(*small_run)
    second = train(*small_run, "model.start_from=best")
    assert second.result["settings"]["model"]["start_from"] == str(first.path)
    assert "starts from it" in cli("clean", first.hash, "--yes").out and first.has_weights


def test_clean_shows_first_and_spares_the_best(ranked):
    out = cli("clean").out
    assert all(run.name in out and run.has_weights for run in ranked) and "--yes" in out
    cli("clean", "--yes")
    assert [run.has_weights for run in ranked] == [True, False, False]
    cli("clean", "grid", "--remove", "--yes")
    assert runs() == ranked[:1]
    assert "state=" in refusal("clean", "--remove")
    cli("clean", "best", "--remove", "--yes")
    assert sorted(path.name for path in Path("runs").iterdir()) == [".locks", "sweeps"]


def test_clean_breaks_no_ensemble_and_nothing_of_the_user_s(ranked):
    cli("ensemble", ranked[0].path, ranked[1].path, "-o", "vote")
    (ranked[2].path / "keep.txt").touch()
    out = cli("clean", "grid", "--all", "--remove", "--yes").out
    assert out.count("member of the ensemble") == 2 and all(run.has_weights for run in ranked)

    shutil.copytree(ranked[0].model, "shipped")
    assert "not a run's folder" in refusal("clean", "shipped", "--remove", "--yes")
    cli("clean", "vote", ranked[0].hash, "--remove", "--yes")
    cli("clean", ranked[1].hash, "--yes")
    assert not Path("vote").exists() and not ranked[0].finished and not ranked[1].has_weights


@pytest.mark.slow
def test_clean_leaves_a_running_sweep_alone_and_sync_ends_it_once_it_is_gone(watched, store):
    cli("train", *watched, "seed=0")
    Path("hold").touch()
    process = start("train", "-m", *watched, "seed=0,1", "tracking=true")
    try:
        wait_for(Path("held").exists, process)
        assert [row["state"] for row in listed()] == ["finished", "running"]
        out = cli("clean", "seed=0,1", "--all", "--remove", "--yes").out
        assert "it is running" in out and "the sweep grid-" in out and len(listed()) == 2
    finally:
        process.kill()
    finish(process, code=-9)

    assert [one.info.status for one in mlflow_runs()] == ["RUNNING"]
    cli("clean", "state=unfinished", "--remove", "--yes")
    cli("sync")
    assert [one.info.status for one in mlflow_runs()] == ["FINISHED"]


def test_mlflow_has_the_varied_settings_and_each_run_s_files_and_follows_the_folder(ranked, store):
    from persuasion.tracking.mlflow_app import VIEW_TAG, Focus, runs_page
    from persuasion.tracking.tracker import Tracker

    cli("sync")
    runs_page(tracker := Tracker(), Focus(), shared=True)
    view = tracker.client.get_experiment(tracker.experiment_id).tags[VIEW_TAG]
    columns = [one.split("`")[1] for one in json.loads(view)["selectedColumns"]]
    assert columns[:5] == ["system.c", "cross_fitted/hF1", "hF1", "tags", "note"]
    assert columns[5:] == ["hP", "hR", "rank", "sweep", "best"]
    assert len({one.info.run_name[:10] for one in mlflow_runs()}) == 3
    files = tracker.client.list_artifacts(mlflow_runs()[0].info.run_id)
    assert [one.path for one in files] == ["config.yaml", "labels.png", "model_card.md"]

    shutil.rmtree(ranked[0].path)
    assert "Moved 1 run" in cli("sync").out and len(persuasion.mlflow_table()) == 2
    shutil.move("runs", "moved")
    cli("sync", "--runs", "moved")
    assert "no finished run" in refusal("sync") and len(mlflow_runs()) == 2
    shutil.rmtree("moved")
    assert "Moved 2 runs" in cli("sync", "--runs", "moved").out


def test_a_column_for_each_label(ranked):
    cli("predict", "best", TEST_FILE, "--one-hot", "-o", "out.csv")
    rows, (ids, expected) = table("out.csv"), ranked[0].predicted("test")
    assert Path("out.csv").read_bytes().startswith(b"id,")
    assert [row.pop("id") for row in rows] == ids and tuple(rows[0]) == ranked[0].taxonomy.labels
    assert [[int(cell) for cell in row.values()] for row in rows] == expected.tolist()
    assert "text" not in json.loads(
        cli("predict", "best", "--text=x", "--no-text", "--format=jsonl").out
    )


def test_a_submission_follows_its_sample(ranked):
    ids, expected = ranked[0].predicted("test")
    sample = Path("sample.tsv")
    sample.write_text("ID\tsmears\tDoubt\n" + "".join(f"{one}\t0\t0\n" for one in ids[::-1]))
    line = ["best", TEST_FILE, "--sample-submission", sample, "-o", "out.tsv"]
    assert "no column for" in cli("predict", *line).err
    columns = [ranked[0].taxonomy.index[label] for label in ("Smears", "Doubt")]
    assert [list(row.items()) for row in table("out.tsv", delimiter="\t")] == [
        [("ID", one), ("smears", str(int(a))), ("Doubt", str(int(b)))]
        for one, (a, b) in zip(ids[::-1], expected[::-1, columns], strict=True)
    ]

    clean = Path("out.tsv").read_bytes()
    sample.write_text("Our task\t\t\n" + sample.read_text().replace("\n", "\t\n") + "  \n")
    cli("predict", *line)
    assert Path("out.tsv").read_bytes() == clean

    sample.write_text(sample.read_text().replace(ids[0], "other"))
    assert "'other'" in refusal("predict", *line)
    sample.write_text("id,Smeers\n")
    assert "'Smears'" in refusal("predict", *line)
    assert "is the input" in refusal("predict", *line[:-1], sample)


@pytest.fixture
def fruit():
    """Rows 8 and 31 have the wrong label."""
    kinds = ["apple", "melon", "grape"]
    rows = [{"text": f"{kinds[n % 3]} no. {n}", "label": kinds[n % 3]} for n in range(60)]
    rows[7]["label"], rows[30]["label"] = "apple", "grape"
    write_rows("train.json", rows[:50]), write_rows("dev.json", rows[50:])
    files = ["data.train=train.json", "data.validation=dev.json", "data.taxonomy=infer"]
    return train("system=tfidf", *files, "tracking=false")


def test_review_finds_the_wrong_labels_once_there_are_folds(fruit):
    command = refusal("review", fruit.hash).partition("persuasion train ")[2].split()
    cli("train", *command)
    cli("review", fruit.hash)
    rows = table("review.csv")
    assert len(rows) == 60 and {
        (row["split"], row["id"], row["suggested"]) for row in rows[:2]
    } == {
        ("train", "8", '["melon"]'),
        ("train", "31", '["apple"]'),
    }
    Path("review.csv").write_text("my corrections")
    assert "exists" in refusal("review", "best")
    cli("review", "grid", "--runs=runs/folds", "--top", 2, "-o", "top.csv")
    assert table("top.csv") == rows[:2]

    write_rows("dev.json", read_rows("dev.json")[1:])
    assert "has changed" in refusal("review", "best", "-o", "top.csv")


def test_review_ranks_the_texts_to_label_next(fruit):
    Path("new.txt").write_text("apple no. 3\n=melon apple\nmelon no. 4\nApple no. 3\n")
    cli("review", "best", "new.txt")
    first, *rest = table("review.csv")
    assert (first["id"], first["text"], len(rest)) == ("2", "'=melon apple", 2)


@pytest.mark.slow
def test_a_report_s_baselines_never_become_the_best(small_run):
    run = train(*small_run, "lr=1e-9", "threshold=fixed", "threshold.value=0.99")
    cli("report")
    assert persuasion.find_run("best") == run and len(runs()) == 3


def test_an_ensemble_is_built_again_once_its_members_have_weights(ranked):
    ranked[1].drop_weights()
    line = [ranked[0].hash, ranked[1].hash, "-o", "vote"]
    assert "cannot predict" in cli("ensemble", *line).err
    cli("train", "--from", ranked[1].path / "config.yaml", "output_dir=runs")
    cli("ensemble", *line)
    cli("predict", "vote", "--text=x")


def test_a_run_s_taxonomy_scores_its_files_as_the_run_did(fruit):
    write_rows("gold.json", [{"id": 1, "labels": ["apple"]}])
    Path("hot.csv").write_text("id,apple,grape,melon\n1,1,0,0\n")
    for taxonomy in ("best", fruit.model / "persuasion.json", "infer"):
        out = cli("evaluate", "-g", "gold.json", "-p", "hot.csv", "--taxonomy", taxonomy).out
        assert "macro-F1 0.33333 (over 3)" in out


def test_a_setting_that_is_at_its_default_in_some_runs_is_a_column(fruit):
    cli("train", "--from", fruit.path / "config.yaml", "data.group_column=label")
    assert {row["settings"]["data.group_column"] for row in listed()} == {"None", "label"}


def test_the_benchmark_of_ls_runs(capsys):
    listing.main(runs=3, repeats=1)
    assert "3 runs: " in capsys.readouterr().out
