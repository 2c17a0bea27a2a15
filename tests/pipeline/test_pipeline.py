"""What every run goes through: its result, its examples and its quick answer."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    CURVE,
    OWN_CONFIGS,
    cli,
    mlflow_runs,
    read_rows,
    refusal,
    runs,
    train,
    write_rows,
)

import persuasion
from persuasion.tracking.tracker import Tracker

CONSTANT = ["system=constant", "data=demo", "limit=9", "tracking=false"]
OPTIONAL = {"objective", "metric", "ancestor_floor", "peak_memory_mb", "teams", "stack", "levels"}
OPTIONAL |= {"accuracy", "window_size", "languages", "scripts", "written_breaks"}
OPTIONAL |= {"dropped_copies", "also_in_train", "in_windows", "cut", "skipped", "texts_per_label"}


def without_one_field(result):
    """Each copy of the result that lacks one field."""
    nested = (result["data"], result["splits"]["test"], result["metrics"]["test"])
    for holder in (result, *nested):
        for key in holder.keys() - OPTIONAL:
            value = holder.pop(key)
            yield key
            holder[key] = value


def test_a_result_that_lacks_any_field_is_a_damaged_run():
    cli("train", "-m", *CONSTANT, "seed=0,1", "ensemble.method=vote")
    for run in runs()[1:]:
        result = read_rows(path := run.path / "result.json")
        for key in without_one_field(result):
            write_rows(path, result)
            with pytest.raises(persuasion.UserError, match="damaged") as caught:
                assert not persuasion.Run(run.path).metrics
            assert key == "format" or key in str(caught.value)

    assert "Passing over" in cli("report", "--no-baselines").err
    assert "is damaged" in refusal("train", *CONSTANT, "seed=1")
    assert type(runs()[0].result) is dict


def test_a_system_can_be_given_whole_examples_and_never_sees_their_labels():
    own = [*OWN_CONFIGS, "system=priors", "system._target_=own_parts.ById", "tracking=false"]
    for name, ids in {"a": ["1", "22"], "b": ["333", "4444"]}.items():
        write_rows(f"{name}.json", [{"id": one, "text": "same", "labels": []} for one in ids])
    cli("train", *own, "data=demo", "+data.extra.a.path=a.json")
    cli("train", *own, "data=demo", "+data.extra.b.path=b.json")

    (run,) = (run for run in runs() if "b" in run.metrics)
    assert run.scores("b").values[:, 0].tolist() == pytest.approx([0.3, 0.4])
    model = persuasion.load(run.path, trust_code=True)
    found = model.score([persuasion.Example("55555", "text", ("Doubt",)), "text"])
    np.testing.assert_allclose(found[:, 0], [0.5, 0.1])


def test_a_finished_run_answers_without_torch_or_mlflow(small_run, store):
    command = [*small_run, "tracking=true", "head=evidence"]  # its options are later ones
    first = cli("train", *command).out
    line = [sys.executable, "-X", "importtime", "-m", "persuasion.train", *command]

    done = subprocess.run(line, capture_output=True, text=True, check=True)

    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert done.stdout == first and "hydra" in imported
    assert not imported & {"mlflow", "pandas", "optuna", "transformers", "sklearn"}
    assert "torch" not in imported or Path("/dev/nvidiactl").exists()

    Tracker().client.delete_run(mlflow_runs()[0].info.run_id)
    cli("train", *command)
    assert len(mlflow_runs()) == 1


def test_the_quick_answer_is_never_for_other_data_or_another_model(small_run, tiny):
    rows = [{"text": f"the {n}", "labels": ["Doubt"] * (n % 2)} for n in range(30)]
    shutil.copytree(tiny(), "model")
    command = [*small_run, "model.name=model", "data=custom", "data.train=d.json", "epochs=1"]
    changes = [
        lambda: write_rows("d.json", rows),
        lambda: write_rows("d.json", rows[1:]),
        lambda: shutil.copytree(tiny("roberta"), "model", dirs_exist_ok=True),
    ]
    for number, change in enumerate(changes, 1):
        change()
        assert train(*command) == train(*command) and len(runs()) == number


def test_settings_that_python_changed_are_checked():
    settings = persuasion.compose(*CURVE[3:])
    settings.recipe.warmup = float("nan")
    with pytest.raises(persuasion.UserError, match=r"recipe\.warmup=nan"):
        persuasion.run(settings)


def test_what_a_user_s_system_returns_is_checked():
    own = [*OWN_CONFIGS, *CONSTANT, "system=priors", "system._target_=own_parts.Careless"]
    _, out, _ = cli("train", "-m", *own, "+system.slip=exit,numpy,list,logits,'nan',shape", code=3)

    assert sorted(run.result["settings"]["system"]["slip"] for run in runs()) == [
        "list",
        "numpy",
    ]
    assert "NaN" in out and "of shape (8, 28)" in out
    assert "outside 0 to 1" in out and "it calls sys.exit(None)" in out


def test_a_program_s_own_signal_handler_may_end_it():
    settings = persuasion.compose(*CONSTANT)
    settings.system = {"name": "own", "_target_": "own_parts.Careless", "slip": "signal"}
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
    try:
        with pytest.raises(SystemExit, match="7"):
            persuasion.run(settings)
    finally:
        signal.signal(signal.SIGTERM, before)


@pytest.mark.slow
def test_a_damaged_run_stops_no_other_cell_and_no_report(store):
    cli("train", *CONSTANT)
    write_rows(path := runs()[0].path / "result.json", {"format": 1})

    out = cli("train", "-m", *CONSTANT, "system=constant,tfidf", "tracking=true", code=3).out
    _, ending, log = cli("report", "grid")

    assert f"Not run (cell 1): {path} is damaged" in out and len(runs()) == 2
    assert "1 of 2 rows" in ending and "MLflow" not in log
