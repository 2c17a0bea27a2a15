"""Searches: their trials, their budget, their workers and their report."""

import csv
import os
import re
import shlex
import shutil
import signal
from collections import Counter
from pathlib import Path
from statistics import mean

import pytest
from helpers import (
    CURVE,
    TESTS,
    cli,
    finish,
    mlflow_runs,
    read_rows,
    refusal,
    runs,
    start,
    trainings,
    wait_for,
    write_rows,
)

import persuasion
from persuasion.base.files import RESOURCES
from persuasion.catalog.search_space import Range
from persuasion.catalog.study import Study
from persuasion.config.sweep_options import SearchOptions
from persuasion.sweeps import sampler

ANY_SKILL = "system.skill=interval(0.1,0.9)"


def study(folder="runs"):
    return Study.all_in(Path(folder))[-1]


def course(folder="runs"):
    return [(t.overrides, t.state, t.score, t.epochs) for t in study(folder).trials()]


@pytest.mark.slow
def test_a_search_prunes_keeps_its_winner_and_is_grouped_in_mlflow(store):
    outcome = cli("train", *CURVE, ANY_SKILL, "trials=7", "tracking=true", "search.seed=1")

    trials, best = study().trials(), study().best()
    states = Counter(trial.state for trial in trials)
    assert states.keys() == {"complete", "pruned"} and len(trials) == trainings() == 7
    assert all(trial.epochs in (1, 3) for trial in trials if trial.state == "pruned")
    assert best == max(trials, key=lambda trial: float(trial.overrides["system.skill"]))
    assert not re.search("error|fail|traceback", outcome.out + outcome.err, re.IGNORECASE)
    assert outcome.err.count("is pruned after epoch") == states["pruned"]
    assert len(list(Path("runs").glob("curve-*"))) == len(runs()) == states["complete"] > 1
    assert [run.name for run in runs() if run.has_weights] == best.runs

    def children():
        (parent,) = (one for one in mlflow_runs() if "trial" not in one.data.tags)
        assert (parent.info.status, parent.data.metrics["validation/hF1"]) == (
            "FINISHED",
            best.score,
        )
        return Counter(
            (one.data.tags["trial_state"], one.info.status)
            for one in mlflow_runs()
            if one.data.tags.get("mlflow.parentRunId") == parent.info.run_id
        )

    finished = {("complete", "FINISHED"): states["complete"]}
    assert children() == finished | {("pruned", "KILLED"): states["pruned"]}
    assert len(persuasion.mlflow_table()) == states["complete"]
    os.environ["MLFLOW_EXPERIMENT_NAME"] = "rebuilt"
    cli("sync")
    assert children() == finished

    cli("report", "search", "--no-baselines")
    for page in ("report.md", "report.html"):
        text = Path("reports/search", page).read_text()
        assert all(part in text for part in ("Search history", "importance", study().command(best)))
    assert Path("reports/search/history.png").exists()
    with Path("reports/search/history.csv").open(encoding="utf-8-sig") as file:
        assert [row["state"] for row in csv.DictReader(file)] == [trial.state for trial in trials]


@pytest.mark.slow
def test_the_budget_is_a_total_and_no_setting_is_tried_twice():
    space = [*CURVE, "system.skill=0.2,0.4,0.6", "search.prune=false"]
    for budget, total in (
        ("trials=2", 2),
        ("trials=2", 2),
        ("search.minutes=1e-9", 2),
        ("trials=9", 3),
    ):
        cli("train", *space, budget)
        assert len(Study.all_in(Path("runs"))) == 1 and trainings() == len(course()) == total
    assert study().best().overrides == {"system.skill": "0.6"}

    cli("train", *CURVE, ANY_SKILL, "search.minutes=1e-9")
    assert len(course()) == 1


@pytest.mark.slow
def test_a_killed_search_goes_on_as_if_unbroken(watched):
    search = [*watched, "lr=tag(log,interval(1e-3,1e-1))", "head=flat,dag", "trials=4"]
    search += ["checkpoint_minutes=0", "epochs=3"]
    cli("train", *search, "trials=2")
    finish(start("train", *search, env=os.environ | {"STOP_WITH": "SIGKILL"}), -signal.SIGKILL)
    assert [state for _, state, _, _ in course()][2:] == ["interrupted"]
    with study().path.with_suffix(".journal").open("a") as journal:
        journal.write('{"op_code": 7, "half a li')

    assert "Resuming after update" in cli("train", *search).err

    cli("train", *search, "output_dir=unbroken")
    assert course() == course("unbroken") and len(course()) == 4
    assert {state for _, state, _, _ in course()} <= {"complete", "pruned"}


@pytest.mark.slow
def test_two_workers_share_a_study_and_one_takes_over_from_the_other():
    Path("hold").touch()
    workers = [start("train", *CURVE, ANY_SKILL, "trials=6") for _ in range(2)]
    try:
        wait_for(lambda: trainings() == 2, workers[0])
        assert sorted(Path("trainings.log").read_text().split()) == sorted(
            str(w.pid) for w in workers
        )
        held = [trial for trial in study().trials() if trial.state == "running"]
        workers[1].kill()
        finish(workers[1], -signal.SIGKILL)
        Path("hold").unlink()
        finish(workers[0])
    finally:
        for worker in workers:
            worker.kill()

    trials = study().trials()
    assert len(Study.all_in(Path("runs"))) == 1 and len({str(t.overrides) for t in trials}) == 6
    assert {trial.state for trial in trials} <= {"complete", "pruned"}
    assert held and all(trials[one.number].overrides == one.overrides for one in held)


@pytest.mark.slow
def test_a_launcher_s_jobs_are_workers():
    launcher = ["hydra/launcher=submitit_local", "search.workers=2"]
    cli("train", *CURVE, ANY_SKILL, "trials=3", *launcher)
    assert len(course()) == trainings() == 3
    assert str(os.getpid()) not in Path("trainings.log").read_text().split()


@pytest.mark.slow
def test_a_trial_on_two_processes_is_pruned_while_it_trains():
    search = ["system.skill=0.9,0.1", "system.fault=stall", "trials=2", "search.seed=2"]
    cli("train", *CURVE, *search, "devices=2")
    assert [(state, epochs) for _, state, _, epochs in course()] == [("complete", 4), ("pruned", 1)]
    assert trainings() == 4 and len(runs()) == 1


@pytest.mark.parametrize("evaluate", [[], ["evaluate=true"]])
def test_no_evaluation_split_reaches_the_objective(evaluate):
    demo = RESOURCES / "demo"
    rows = [
        {"text": e.text, "labels": e.labels} for e in persuasion.read_examples(demo / "test.jsonl")
    ]
    others = [{"text": row["text"][::-1], "labels": ["Doubt"]} for row in rows[:9]]
    search = ["data=custom", f"data.train={demo / 'train.jsonl'}", "data.test=test.json"]
    search += [f"data.validation={demo / 'validation.jsonl'}", "limit=24", "tracking=false"]
    search += [
        "system=tfidf",
        "system.c=tag(log,interval(1,1000))",
        "folds=2",
        "trials=2",
        *evaluate,
    ]

    for folder, test in (("first", rows), ("second", others)):
        write_rows("test.json", test)
        cli("train", *search, f"output_dir={folder}")

    assert course("first") == course("second")
    best = study("first").best()
    folds = study("first").finished_runs(best)
    assert [run.result["axes"]["fold"] for run in folds] == ["0", "1"]
    assert best.score == mean(run.result["cross_fitted"] for run in folds)
    assert all(("test" in run.result["splits"]) == bool(evaluate) for run in runs("first"))
    assert "evaluation split" in refusal("train", *search, "train_on=[train,test]")


def test_the_winner_s_command_scores_the_test_split_without_training(watched):
    out = cli("train", *watched, "head=flat,dag", "folds=2", "trials=2").out
    before = trainings()
    command = shlex.split(out.partition("Train the winner: ")[2].partition("\n")[0])

    cli(*command[1:])

    (ensemble,) = (run for run in runs() if run.result["kind"] == "ensemble")
    assert trainings() == before and "test" in ensemble.metrics and ensemble.has_weights
    assert ensemble.result["axes"]["head"] == study().best().overrides["head"]


def test_a_failed_trial_stops_nothing_and_one_that_diverges_is_no_error(small_run):
    outcome = cli("train", *CURVE, "system.fault=none,crash", "trials=2", code=3)
    assert {t.overrides["system.fault"]: t.state for t in study().trials()} == {
        "none": "complete",
        "crash": "failed",
    }
    assert "told to fail" in outcome.out and "Traceback" not in outcome.err

    cli("train", *CURVE, "system.fault=crash", ANY_SKILL, "trials=50", code=3)
    assert [state for _, state, _, _ in course()] == ["failed"] * 3
    cli("report", "search")

    cli("train", *small_run, "lr=1e-2,1e30", "trials=2", "search.prune=false")
    assert sorted(state for _, state, _, _ in course()) == ["complete", "pruned"]


def test_neither_a_full_disk_nor_an_edit_costs_a_trial():
    shutil.copytree(TESTS / "plugin" / "conf", "own")
    search = ["--config-dir", "own", *CURVE[2:], "system.fault=edit", ANY_SKILL, "trials=2"]
    Path("disk is full").touch()
    assert "No space left" in refusal("train", *search)
    ((first, state, _, _),) = course()
    Path("disk is full").unlink()

    cli("train", *search)

    assert state == "interrupted" and len(course()) == 2 and course()[0][:2] == (first, "complete")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["-m", "lr=interval(0,1)"], "add a budget"),
        (["trials=3"], "nothing to search"),
        (["trials=0", "lr=1,2"], "at least 1"),
        (["trials=2,3", "lr=1,2"], "one value"),
        (["trials=3", "lr=tag(log,interval(0,1))"], "above 0"),
        (["trials=3", "recipe.warmup=interval(0,2)"], "from 0 to 1"),
        (["trials=3", "epochs=interval(1,3)"], "int(interval("),
        (["trials=3", "head=flat,dga"], "Did you mean 'dag'?"),
        (["trials=3", "limit=10,20"], "cannot be searched"),
        (["trials=3", "lr=1,2", "search.prun=false"], "Did you mean 'search.prune'?"),
        (["lr=1,2", "search.seed=1"], "need a budget"),
        (["ensemble.method=mean"], "two runs or more"),
        (["trials=3", "sweeps=demo"], "several grids"),
        (["seed=0,1", "ensemble.method=median"], "vote, mean, stack"),
        (["fold=all", "ensemble.method=vote"], "mean or stack"),
    ],
    ids=str,
)
def test_a_mistake_in_a_search_leaves_nothing(arguments, expected):
    assert expected in refusal("train", "system=constant", *arguments)
    assert not list(Path().iterdir())


def test_the_shipped_search_composes(tiny):
    out = cli("train", "sweeps=search", f"model.name={tiny()}", "head=dag", "dry_run=true").out
    assert "3e-05 to 0.0005" in out and "Runs in a trial: 3" in out and "dag" not in out


def test_a_space_may_be_saved_as_windows_does():
    Path("sweeps").mkdir()
    lines = ["set: {system: tfidf, trials: 2}", "space:", "  system.c: interval(1, 30)"]
    Path("sweeps/mine.yaml").write_text("\r\n".join(lines), encoding="utf-16")
    assert "1.0 to 30.0" in cli("train", "sweeps=mine", "dry_run=true").out
    Path("sweeps/mine.yaml").write_text("space:\n\tlr: 1")
    assert "YAML at line 2" in refusal("train", "sweeps=mine")


def test_tpe_finds_the_peak_and_the_key_that_matters():
    import optuna

    space = {"x": Range(0.0, 1.0), "noise": ["a", "b"], "n": Range(1, 3)}
    past = []
    for _ in range(30):
        point = sampler.propose(space, past, [one.params for one in past], SearchOptions())
        shapes, value = sampler.to_distributions(space), -abs(point["x"] - 0.3)
        past.append(optuna.trial.create_trial(params=point, distributions=shapes, value=value))
        past[-1].number = len(past) - 1

    assert mean(one.value for one in past[-10:]) > mean(one.value for one in past[:5]) / 2
    shares = sampler.importances(space, past)
    assert max(shares, key=shares.get) == "x" and sum(shares.values()) == pytest.approx(1)


def test_a_study_that_is_newer_or_damaged_is_refused():
    made = Study(Path("runs"), "search", "abc", {"lr": Range(0.1, 1.0)}, {}, [{}], SearchOptions())
    made.write()
    assert Study.read(made.path) == made
    made.path.with_suffix(".journal").write_text("spoilt\n{}\n")
    assert "journal is damaged" in refusal("report", "search")
    write_rows(made.path, read_rows(made.path) | {"format": 99})
    assert "Upgrade" in refusal("report", "search")
