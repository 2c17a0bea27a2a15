"""Tags and notes: on the command line, in `ls` and in MLflow."""

import json
from pathlib import Path

import pytest
from helpers import CURVE, cli, mlflow_runs, refusal, runs

import persuasion
from persuasion.sweeps.hydra_adapter.command_line import read_command_line
from persuasion.tracking.annotations import DESCRIPTION
from persuasion.tracking.tracker import Tracker

QUICK = ["data=demo", "system=constant", "limit=20"]
NOTE = "private: a, 'b' \"c\" ${oc.env:HOME} \\${ <b>мир</b> *[1]*\nlr=1e-3\\"


def listed(*filters):
    return [(row["tags"], row["note"]) for row in json.loads(cli("ls", "--json", *filters).out)]


def results():
    return {run.name: run.result for run in runs()}


@pytest.mark.parametrize(
    ("override", "meaning"),
    [
        (f"note={NOTE}", NOTE),
        ("note=1e3", "1e3"),
        ("note=caf\udce9", "caf\ufffd"),
        ("note='a, b'", "a, b"),
        ("note=range(1,3)", "range(1,3)"),
        ("tags=a,b", ["a", "b"]),
        ("tags=[1e3, größe,'true',-${x}]", ["1e3", "größe", "true", "-${x}"]),
    ],
)
def test_they_stay_text_and_make_no_sweep(override, meaning):
    command = read_command_line(["-m", override])
    (cell,) = command.composer.grid_cells(command.composer.request(command.overrides))
    for settings in (persuasion.compose(override), command.composer.cell(cell)[0]):
        assert getattr(settings, override[:4]) == meaning


def test_a_finished_run_takes_keeps_and_loses_them_and_is_not_made_again():
    command = ["train", *QUICK, "tracking=false"]
    cli(*command, "tags=draft")
    before = results()
    cli(*command, "tags=[paper,v2]", f"note={NOTE}")
    cli(*command)
    assert listed() == [(["draft", "paper", "v2"], NOTE)]
    assert "draft,paper,v2  private: a" in cli("ls").out and not runs()[0].foreign_files
    files = (path for path in runs()[0].path.rglob("*") if path.is_file())
    assert [path.name for path in files if b"private" in path.read_bytes()] == ["annotations.json"]

    assert "private" in cli(*command, "tags=-draft", "note=").err
    assert listed() == [(["paper", "v2"], "")]
    cli(*command, "tags=[]")
    assert listed("tags=") == [([], "")] and results() == before
    assert "not one word" in refusal(*command, "tags=two words")
    assert "note" in refusal(*command, "note=???")


def test_a_sweep_and_its_ensemble_stay_the_same_and_are_filtered_by_them():
    Path("sweeps").mkdir()
    Path("sweeps/mine.yaml").write_text("grids: [{seed: 0, tags: [a, 1]}, {seed: 1, tags: b}]")
    command = ["train", *QUICK, "tracking=false", "sweeps=mine", "ensemble.method=mean"]
    assert "tags" not in cli(*command).out
    before = results()
    cli(*command, "tags=b,c", "note=second, try")
    assert results() == before and len(list(Path("runs/sweeps").iterdir())) == 1
    assert sorted(run.tags for run in runs()) == [["1", "a", "b", "c"], ["b", "c"], ["b", "c"]]
    assert len(listed("tags=c", "note=*try")) == 3 and len(listed("tags=x,b", "tags!=a")) == 2


def test_a_finished_search_takes_them():
    command = ["train", *CURVE, "lr=1e-4,1e-3", "trials=2", "search.prune=false"]
    cli(*command, "tags=first")
    before = results()
    cli(*command, "tags=second")
    assert results() == before and [run.tags for run in runs()] == [["first", "second"]] * 2


def test_edits_in_mlflow_reach_the_folder_and_come_back_from_it(store):
    def edit(**tags):
        for key, value in tags.items():
            Tracker().client.set_tag(mlflow_runs()[0].info.run_id, key, value)

    command = ["train", *QUICK, "tags=a,b", f"note={NOTE}"]
    cli(*command)
    shown = mlflow_runs()[0].data.tags
    assert (shown["tags"], shown["note"]) == ("a, b", NOTE) and "<b>" not in shown[DESCRIPTION]

    edit(tags="b mine", **{DESCRIPTION: f"More. {shown[DESCRIPTION]}"})
    cli("sync")
    assert listed() == [(["b", "mine"], f"More. {NOTE}")]
    cli(*command)  # resuming it undoes no edit of the note
    assert runs()[0].note == f"More. {NOTE}"

    edit(note="there")
    cli("train", *QUICK, "note=here")
    Tracker().client.delete_run(mlflow_runs()[0].info.run_id)
    cli("sync")
    table = persuasion.mlflow_table()
    assert (*table.tags, *table.note) == ("a, b, mine", "here\n\nthere")

    cli("train", *QUICK, "tags=[]", "note=")
    shown = mlflow_runs()[0].data.tags
    assert not shown.keys() & {"tags", "note"} and shown[DESCRIPTION].startswith("The demo")
