"""A user's own parts: their code is in the run's identity, and a recipe treats them as ours."""

import importlib
import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import CURVE, OWN_CONFIGS, cli, mlflow_runs, refusal, runs, table, train

import persuasion
from persuasion.config import parts
from persuasion.config.own_code.sources import forget_sources
from persuasion.sweeps import jobs

MINE = '''"""My parts."""
import torch
from my_helpers import power
from persuasion import Head
from persuasion.models.heads.flat import FlatHead
from persuasion.systems.finetune import FineTune

SCALE = 1.0
REGISTRY = {}


def registered(function):
    REGISTRY[function.__name__] = function
    return function


@registered
def gap(logits, gold):
    return logits.sigmoid() - gold


def squared(targets):
    return lambda logits, gold: SCALE * power(REGISTRY["gap"](logits, gold))


class Learnt(torch.nn.Module):
    def __init__(self, targets: "Unknown", **options):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.zeros(targets.shape[1]))

    def forward(self, logits, gold):
        return (logits.sigmoid() - gold) ** 2 * self.scale.exp()


def hidden(targets):
    return Learnt(targets).forward


def scalar(targets):
    return torch.nn.BCEWithLogitsLoss()


def other(targets):
    return 1


class Cosine(Head):
    def __init__(self, backbone, taxonomy):
        super().__init__()
        self.output = torch.nn.Linear(backbone.width, len(taxonomy), bias=False)

    def forward(self, vectors):
        return 0.01 * self.output(vectors / vectors.norm(dim=1, keepdim=True))


class Damped(FlatHead):
    def forward(self, vectors):
        return 0.01 * super().forward(vectors)


class Tuned(FineTune):
    pass
'''
HELPERS = "def power(gaps):\n    return gaps**2\n\n\ndef unused():\n    return 0\n"
LOSS = {"name": "squared", "_target_": "my_parts.squared"}


@pytest.fixture
def write(monkeypatch):
    """`write(old, new)` saves the modules with that edit, and has them imported anew."""
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    seconds = itertools.count(int(time.time()) + 5)

    def forget():
        for name in ("my_parts", "my_helpers"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    def edited(old="", new="", reloads=True):
        assert old in MINE + HELPERS
        for name, text in {"my_parts.py": MINE, "my_helpers.py": HELPERS}.items():
            Path(name).write_text(text.replace(old, new) if old else text)
            os.utime(name, (now := next(seconds), now))
        if reloads:
            forget()

    edited()
    yield edited
    forget()
    forget_sources()


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("SCALE = 1.0", "SCALE = 2.0", True),
        ("SCALE * power", "SCALE + power", True),
        ("gaps**2", "gaps**4", True),
        ("logits.sigmoid() - gold", "gold - logits.sigmoid()", True),
        ("SCALE = 1.0", "SCALE = 1.0\nSCALE *= 2", True),
        ("REGISTRY = {}", "REGISTRY = {}\ntorch.set_flush_denormal(False)", True),
        ("SCALE = 1.0", "SCALE = (\n    1.00  # as in the paper\n)", False),
        ('REGISTRY["gap"]', "REGISTRY['gap']", False),
        ("def squared(targets):", 'def squared(targets: object):\n    """Brier."""', False),
        ("import torch", "import math, torch", False),
        ("return 1", "return 2", False),
        ("return 0\n", "return 3\n", False),
        ("    pass", "    pass\n\nif __name__ == '__main__':\n    print(SCALE)", False),
    ],
)
def test_only_what_a_part_can_run_is_its_code(write, old, new, counts):
    before = parts.with_stamp(LOSS)
    write(old, new)
    assert (parts.with_stamp(LOSS) != before) == counts


@pytest.mark.parametrize(
    ("module", "counts"),
    [
        ("import my_helpers\ndef f(): return my_helpers.power", False),
        ("def f():\n import my_helpers as h\n return h.power", False),
        ("import my_helpers\ndef f(): return my_helpers.unused", True),
        ("import my_helpers\ndef f(): return vars(my_helpers)", True),
        ("import importlib\ndef f(): return importlib.import_module('my_helpers')", True),
        ("import importlib\ndef f(n=''): return importlib.import_module('my_' + n)", True),
        ("R = []\ndef add(g): R.append(g)\n_ = add(lambda: 0)\ndef f(): return R", True),
        ("W = [1]\nV = W\nV += [lambda: 0]\ndef f(): return W", True),
        ("if __name__ == '__main__': pass\nelse: G = lambda: 0\ndef f(): return G", True),
        ("class f:\n def __init_subclass__(c): f.last = c\nclass B(f): g = lambda: 0", True),
    ],
)
def test_code_counts_by_whatever_way_it_is_reached(write, module, counts):
    def stamp(number):
        write("return 0\n", f"return {number}\n")
        Path("my_parts.py").write_text(module.replace("lambda: 0", f"lambda: {number}"))
        forget_sources()
        return parts.with_stamp({"name": "f", "_target_": "my_parts.f"})

    assert (stamp(0) != stamp(3)) == counts


def test_a_loss_s_parameters_are_trained_and_a_reduced_loss_is_refused(write, small_run):
    def loss(name):
        return [*small_run, f"loss._target_=my_parts.{name}"]

    learnt, plain = train(*loss("Learnt"), "+loss.any=1"), train(*loss("squared"))
    assert learnt.result["history"][-1]["loss"] < 0.99 * plain.result["history"][-1]["loss"]
    assert (
        "1 to train"
        in cli("train", "--from", learnt.path / "config.yaml", "dry_run=true", "seed=1").out
    )
    assert 'reduction="none"' in refusal("train", *loss("scalar"))
    assert "nn.Module" in refusal("train", *loss("hidden"))


def test_each_version_of_a_loss_has_its_own_effect(write, small_run):
    own = [*small_run, "loss._target_=my_parts.squared", "loss.name=squared"]
    train(*small_run), train(*own)
    write("gaps**2", "gaps**4")
    train(*own)
    cli("report", "--no-baselines")
    effects = [row for row in table("reports/all/effects.csv") if row["axis"] == "loss"]
    assert [row["pairs"] for row in effects] == ["1", "1"]


def test_the_hash_of_code_is_the_same_under_every_python(write):
    assert parts.code_of_part(LOSS).digest == "8d19e5e5d146"


def test_a_part_from_a_notebook_goes_by_its_code_too(monkeypatch):
    def stamp(cell):
        monkeypatch.setitem(sys.modules, "notebook", module := type(sys)("notebook"))
        exec(cell, vars(module))
        return parts.with_stamp({"name": "own", "_target_": "notebook.loss"})

    cell = "G = 2\ndef power(x): return x ** G\ndef loss(t): return lambda a, b: power(a - b)\n"
    assert stamp(cell) == stamp(f"# mine\n{cell}") != stamp(cell.replace("2", "3"))
    assert stamp(cell) != stamp(cell.replace("a - b", "a + b"))


def test_an_edited_loss_trains_again_and_a_comment_does_not(write, small_run):
    sweep = ["-m", *small_run, "loss._target_=my_parts.squared", "seed=0,1"]
    cli("train", *sweep)
    write("SCALE = 1.0", "SCALE = 1.0  # enough")
    assert "2 cells: 0 to do" in cli("train", *sweep).err
    earlier = runs()

    write("gaps**2", "gaps**4")
    assert "2 cells: 2 to do" in cli("train", *sweep).err
    for target, rows in ((["grid"], 1), ([], 2)):
        cli("report", *target, "--no-baselines", "-o", "out")
        assert [row["runs"] for row in table("out/results.csv")] == ["2"] * rows
    assert len({row["loss._code_"] for row in table("out/results.csv")}) == 2
    assert (earlier[0].path / "code/my_helpers.py").read_text() == HELPERS
    assert "already" in cli("train", "--from", earlier[0].path / "config.yaml").err
    cli("clean", "seed=0,1", "--all", "--remove", "--yes")
    assert not runs()


def test_code_that_was_edited_and_not_reloaded_never_passes_for_the_new(write, small_run):
    train(*small_run, "loss._target_=my_parts.squared")
    for edit in (("SCALE = 1.0", "SCALE = 3.0"), ("SCALE * power", "SCALE - power")):
        write(*edit, reloads=False)
        with pytest.raises(persuasion.UserError, match=r"importlib\.reload\(my_parts\)"):
            train(*small_run, "loss._target_=my_parts.squared")


def test_a_job_runs_no_other_code_than_its_command_had(write):
    work = {"own_parts": [parts.with_stamp(LOSS)]}
    write("SCALE = 1.0", "SCALE = 2.0")
    with pytest.raises(persuasion.UserError, match="changed since the command began"):
        jobs.perform(work)


def test_a_model_does_not_predict_with_a_head_that_it_was_not_trained_with(write, small_run):
    run = train(*small_run, "head._target_=my_parts.Cosine", "loss._target_=my_parts.squared")
    write("SCALE = 1.0", "SCALE = 2.0")
    cli("predict", run.path, "--trust-code", "--text", "Wake up")
    write("0.01 * self.output", "5 * self.output")
    assert str(run.path / "code") in refusal("predict", run.path, "--trust-code", "--text", "Hi")


@pytest.mark.parametrize("head", ["own_parts.ScaledHead", "my_parts.Cosine", "my_parts.Damped"])
def test_every_head_starts_at_the_labels_frequencies(write, small_run, head):
    own = [f"head._target_={head}", *(["+head.scale=0.01"] if "Scaled" in head else [])]
    run = train(*small_run, *own, "recipe=small", "lr=0", "limit=100")
    corpus = persuasion.load_corpus(run.record.settings.data)
    frequencies = corpus.taxonomy.encode(corpus.train.gold).mean(axis=0)
    scores = run.scores("test")
    np.testing.assert_allclose(scores.values.mean(axis=0), frequencies, atol=0.1)

    model = persuasion.load(run.path, trust_code=True)
    np.testing.assert_allclose(
        model.score(corpus.evaluation["test"].texts), scores.values, atol=1e-5
    )


def test_a_subclass_of_fine_tuning_is_trained_as_that_is(write, tiny):
    words = [
        f"model.name={tiny()}",
        "data=demo",
        "limit=16",
        "model.max_length=8",
        "tracking=false",
    ]
    ours, theirs = train(*words), train(*words, "system._target_=my_parts.Tuned")
    assert theirs.result["axes"]["recipe"] == "small" and theirs.hash != ours.hash
    np.testing.assert_array_equal(theirs.scores("test").values, ours.scores("test").values)


def test_an_own_system_is_not_taken_for_done_under_another_schedule():
    cli("train", "-m", *CURVE, "epochs=2,3")
    assert sorted(len(run.result["history"]) for run in runs()) == [2, 3]


def test_an_english_teacher_teaches_on_english_data_under_an_own_head(small_run, tiny):
    teacher = ["teacher=roberta-large", f"teacher.model={tiny()}", "teacher.freeze=1"]
    line = [*OWN_CONFIGS, *small_run, *teacher, "teacher.layers=null", "teacher.epochs=1"]
    cli("train", *line, "head=scaled")
    assert sorted("teacher" in run.result["axes"] for run in runs()) == [False, True]
    assert "teacher.translations" in refusal("train", *line, "teacher.translations=added")


def test_a_run_records_the_commit_of_its_working_folder(store, program):
    git = [program("git"), "-c", "user.name=a", "-c", "user.email=a@example.org"]
    Path("notes.txt").write_text("first")
    for words in (["init"], ["add", "notes.txt"], ["commit", "-m", "first"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()

    clean = train("system=constant", "data=demo")
    Path("notes.txt").write_text("second")
    assert train("system=constant", "data=demo") == clean
    edited = train("system=constant", "data=demo", "seed=1")
    assert [run.result["git"] for run in (clean, edited)] == [
        {"commit": commit, "modified": modified} for modified in (False, True)
    ]
    assert {one.data.tags["mlflow.source.git.commit"] for one in mlflow_runs()} == {commit}
