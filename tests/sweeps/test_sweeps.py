"""Grids, reuse, failures, and whose weights stay."""

import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import CURVE, cli, refusal, runs, train, trainings, write_rows
from omegaconf import OmegaConf

import persuasion
from persuasion.base.files import SWEEPS
from persuasion.catalog.manifest import Manifest
from persuasion.reports.published import grid_rows
from persuasion.sweeps import axes
from persuasion.sweeps.grid import Grid


def cells(name, **command_line):
    grids = OmegaConf.to_container(OmegaConf.load(SWEEPS / f"{name}.yaml"))["grids"]
    return axes.cells([axes.axes_of(one) for one in grids], command_line)


def with_weights():
    return [run for run in runs() if run.has_weights]


def test_the_sweeps_are_the_66_published_rows():
    recipe = persuasion.compose().recipe
    ours = [
        (
            table,
            *(cell[key] for key in ("model", "style", "loss", "head")),
            recipe.model_lr.get(cell["model"], recipe.lr),
        )
        for table in "45"
        for cell in cells(f"table{table}")
    ]
    published = [
        (row["table"], row["model"], row["style"], row["loss"], row["head"], float(row["lr"]))
        for table in "45"
        for row in grid_rows(table)
    ]
    assert len(ours) == 66 and ours == published
    assert len(cells("table3")) == 160


def test_the_command_line_narrows_a_sweep_swaps_its_values_or_adds_seeds():
    assert len(cells("table5", model=["xlm-r-base"])) == 8
    assert len(cells("table5", model=["llama-2-7b", "xlm-r-base"])) == 9
    assert len(cells("table5", head=["flat"])) == 16
    assert len(cells("table5", model=["minilm"])) == 8
    assert len(cells("table5", seed=["0", "1", "2"])) == 102
    assert len(cells("table3", lr=["0.0005"])) == 80
    assert all("lr" not in cell for cell in cells("table2", model=["minilm"]))


def test_the_same_training_is_never_done_twice(watched, tiny):
    axes = ["style=all_lower,cleaned", "threshold=global,per_class"]
    out = cli("train", "-m", *watched, *axes).out
    assert (len(runs()), trainings()) == (4, 1)
    assert out.count("same training as 1") == 3
    assert sum(run.result["reused_from"] is not None for run in runs()) == 3

    stamps = [run.result["finished_at"] for run in runs()]
    cli("train", "-m", *watched, *axes)
    assert [run.result["finished_at"] for run in runs()] == stamps

    cli("train", "-m", *watched, *axes, f"model.name={tiny('xlm-roberta')}")  # cased
    assert trainings() == 3


def test_one_more_test_file_is_scored_with_the_stored_weights(watched):
    write_rows("more.json", [{"id": "a", "text": "the best cat in town", "labels": ["Doubt"]}])
    cli("train", *watched)
    cli("train", *watched, "+data.extra.more.path=more.json", "+data.extra.more.text_column=1")

    (run,) = [run for run in runs() if "more" in run.metrics]
    assert trainings() == 1
    expected = persuasion.load(run.path).score(["the best cat in town"])
    np.testing.assert_allclose(run.scores("more").values, expected, atol=1e-6)


def test_a_failed_cell_stops_no_other_and_keeps_no_memory(watched):
    import own_parts

    out = cli(
        "train", "-m", *watched, "head=scaled", "loss.fail_on_rank=0,-1", "seed=0,1", code=3
    ).out

    assert len(runs()) == 2
    assert out.count("this loss was told to fail") == 2 and out.count("FAILED") == 2
    assert len(own_parts.HEADS) == 0


def test_a_model_that_cannot_be_had_leaves_the_others_to_run(small_run, tiny):
    out = cli("train", "-m", *small_run, f"model.name=./no/such/folder,{tiny()}", code=4).out
    assert len(runs()) == 1 and "(cell 1): Cannot load" in out


def test_running_out_of_memory_lowers_the_budget_and_changes_no_result(watched):
    from helpers import NO_DROPOUT, assert_same_weights

    log = cli(
        "train", "-m", *watched, *NO_DROPOUT, "lr=1e-3", "loss.most_texts=3,99", "keep=all"
    ).err
    tight, roomy = sorted(runs(), key=lambda run: run.result["training"]["token_budget"])

    assert "Out of memory: going on" in log and tight.result["training"]["token_budget"] < 128
    assert_same_weights(tight, roomy, tolerance=2e-5)
    assert "one text at a time" in refusal("train", *watched, "loss.most_texts=0")


def test_a_dry_run_lists_the_work_and_does_none(watched):
    cli("train", *watched)
    before = sorted(Path().rglob("*"))

    out = cli("train", "-m", *watched, "style=all_lower,cleaned", "seed=0,1", "dry_run=true").out

    assert out.splitlines()[-1] == "1 done, 1 to train, 2 to reuse."
    assert sorted(Path().rglob("*")) == before and trainings() == 1


def test_a_grid_keeps_the_best_setting_with_all_its_seeds(watched):
    command = ["-m", *watched, "lr=0,1e-2,1e-4", "seed=0,1"]
    cli("train", *command)

    def merit(lr):
        return sum(r.metrics["validation"]["hF1"] for r in runs() if r.result["axes"]["lr"] == lr)

    best = max(["0", "0.01", "0.0001"], key=merit)
    assert [(r.result["axes"]["lr"], r.result["axes"]["seed"]) for r in with_weights()] == [
        (best, "0"),
        (best, "1"),
    ]
    dropped = next(run for run in runs() if not run.has_weights)
    assert "has no weights" in refusal("predict", dropped.path, "--text", "x")

    # Needed again, so trained again; and the sweep then leaves them alone.
    cli("train", *watched, *(f"{key}={dropped.result['axes'][key]}" for key in ("lr", "seed")))
    cli("train", *command)
    assert dropped.has_weights and trainings() == 7


def test_a_sweep_deletes_only_its_own_weights_and_none_that_an_ensemble_uses(watched):
    cli("train", *watched, "seed=0")
    command = ["-m", *watched, "seed=0,1,2,3"]
    cli("train", *command, "keep=all")
    cli("ensemble", runs()[1].path, runs()[2].path, "-o", "vote")

    cli("train", *command, "keep=none")

    assert [run.result["axes"]["seed"] for run in with_weights()] == ["0", "1", "2"]
    cli("train", *command, "keep=all")
    assert (len(with_weights()), trainings()) == (4, 5)


def test_a_finished_cell_is_done_whatever_a_later_copy_of_the_command_wrote(monkeypatch):
    free_weights = Grid.free_weights

    def after_a_copy_began(grid):
        copy = Manifest.read(grid.manifest.path)
        for cell in copy.cells:
            cell.state = "pending"  # as its check found them, before they were finished
        copy.write()
        free_weights(grid)

    monkeypatch.setattr(Grid, "free_weights", after_a_copy_began)
    out = cli("train", "-m", *CURVE, "seed=0,1").out
    assert "PENDING" not in out and out.count("weights") == trainings() == 2


def test_a_full_disk_damages_no_finished_run(small_run, monkeypatch):
    run = train(*small_run, "keep=none")
    before = {path: path.read_bytes() for path in run.path.rglob("*.*") if path.is_file()}

    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    for writer in ("persuasion.systems.network_system.save_file", "os.fsync"):
        with monkeypatch.context() as patch:
            patch.setattr(writer, full)
            assert "No space left" in refusal("train", *small_run, "checkpoint_minutes=0")
        assert {path: path.read_bytes() for path in before} == before and not run.has_weights

    assert train(*small_run).has_weights


def test_an_edit_during_a_sweep_changes_nothing(small_run, monkeypatch):
    from persuasion.sweeps.grid import Grid

    Path("conf/recipe").mkdir(parents=True)
    Path("conf/recipe/mine.yaml").write_text("name: mine\nwarmup: 0.5")
    monkeypatch.setattr(Grid, "free_weights", lambda _: shutil.rmtree("conf", ignore_errors=True))
    cli("train", "--config-dir", "conf", "-m", *small_run, "recipe=mine", "seed=0,1")
    assert [run.result["settings"]["recipe"]["warmup"] for run in runs()] == [0.5, 0.5]


def test_a_sweep_file_in_the_working_folder():
    Path("sweeps").mkdir()
    Path("sweeps/mine.yaml").write_text(
        "set: {tracking: false}\ngrids: [{system: constant, limit: [9, 10]}]"
    )
    assert "persuasion report mine-" in cli("train", "sweeps=mine").out
    assert sorted(run.name.split("-")[-2] for run in runs()) == ["limit=10", "limit=9"]


def test_a_sweep_under_a_launcher_of_ranks_points_to_devices(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert "devices=2" in refusal("train", "-m", "seed=0,1")


def test_the_slurm_launcher_s_script_asks_for_the_devices_and_its_job_can_requeue(monkeypatch):
    from submitit.core.utils import DelayedSubmission

    Path("bin").mkdir()
    answers = {"sbatch": "echo Submitted batch job 7", "sinfo": "echo 'main* gpu:4'"}
    for name in ("sbatch", "sinfo", "squeue", "srun"):
        Path("bin", name).write_text(f"#!/bin/sh\n{answers.get(name, '')}")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").resolve()))

    cli("train", "system=constant", "tracking=false", "hydra/launcher=slurm", "devices=2", code=3)

    (folder,) = Path("runs").glob(".launcher/*/.submitit/7")
    script = (folder / "7_submission.sh").read_text()
    assert "--job-name=train\n" in script
    assert "--gpus-per-node=2\n" in script and "--signal=USR2@180\n" in script
    job = DelayedSubmission.load(folder / "7_submitted.pkl")
    assert job._timeout_countdown == 20 and job._checkpoint_function().args == job.args


@pytest.mark.parametrize("name", ["demo", "fralak", "table2"])
def test_the_other_sweeps_compose(name, tiny):
    models = {"fralak": [f"system.embedder={tiny()}", f"system.ner={tiny()}"]}
    out = cli(
        "train", f"sweeps={name}", *models.get(name, [f"model.name={tiny()}"]), "dry_run=true"
    ).out
    assert out.count("to train") - 1 == {"demo": 6, "fralak": 6, "table2": 4}[name]


@pytest.mark.slow
def test_the_best_sweep_ends_with_one_predictor_of_its_folds(tiny):
    small = ("data=demo", "limit=24", "epochs=1", "model=minilm,mpnet", f"model.name={tiny()}")
    assert "Ensemble: mean of 6" in cli("train", "sweeps=best", *small).out
    (ensemble,) = Path("runs").glob("mean-*")
    predictor = persuasion.load(ensemble)
    found = predictor.predict("Vote now!").probabilities
    members = [persuasion.load(run.path) for run in runs() if not run.is_ensemble]
    each = np.array([member.score(["Vote now!"])[0] for member in members])
    assert len(found) == len(predictor.taxonomy) and len(each) == 6 and np.ptp(each, axis=0).any()
    np.testing.assert_allclose(list(found.values()), each.mean(axis=0), atol=1e-6)


@pytest.mark.slow
def test_the_strong_sweep_ends_with_refitted_models_that_its_name_opens(tiny):
    small = ["data=demo", "limit=24", "epochs=1", "batch_size=256", "tracking=false"]
    small += [f"model.name={tiny()}", "model.freeze=1", "model.layers=2"]
    assert "Ensemble: mean of 3" in cli("train", "sweeps=strong", *small).out
    made = persuasion.find_run("strong")
    assert len(made.result["members"]) == 3 and all(
        "refit" in one for one in made.result["members"]
    )
    assert persuasion.load("strong").predict("Vote now!").evidence == "trained"
    assert "write best:strong-folds" in refusal("predict", "strong-folds", "--text", "Vote")

    members = [Path("runs", one) for one in made.result["members"]]
    cli("ensemble", *members, "--method", "stack", "-o", "runs/mine")
    assert persuasion.find_run("strong").path == made.path
    cli("train", "sweeps=strong", *small, "ensemble.method=stack")
    assert persuasion.find_run("strong").result["method"] == "stack"


def test_the_parts_of_a_training_are_axes_also_where_they_are_the_usual_ones(small_run):
    cli("train", "-m", *small_run, "epochs=1", "optimizer=adamw,sgd")
    cli("train", "data=demo", "limit=23", "system=constant", "tracking=false")
    rows = json.loads(cli("ls", "--json").out)
    assert {row["settings"]["optimizer"] for row in rows} == {"adamw", "sgd", None}
    assert len(json.loads(cli("ls", "--json", "step=plain", "schedule=linear").out)) == 2
    assert not any("optimizer" in run.name for run in runs())
