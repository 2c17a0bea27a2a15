"""Refitting on all folds, and learning from another run's probabilities."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    NO_DROPOUT,
    assert_same_weights,
    cli,
    finish,
    refusal,
    runs,
    start,
    train,
    trainings,
    write_rows,
)

import persuasion
from persuasion.pipeline.training import arguments_of_fit
from persuasion.pipeline.training_plan import TrainingPlan

TFIDF = ["data=demo", "system=tfidf", "tracking=false"]


def refits():
    return [run for run in runs() if "refit" in run.result]


def folds():
    return [run for run in runs() if "fold" in run.result["axes"]]


def test_a_refit_takes_the_folds_epoch_and_threshold_and_trains_on_everything(small_run):
    run = train(*small_run, "limit=null", "batch_size=64", "epochs=3", "folds=2", "refit=true")
    histories = [[one["validation_hF1"] for one in fold.result["history"]] for fold in folds()]
    assert run.result["training"]["best_epoch"] == 1 + np.mean(histories, axis=0).argmax()
    assert len(run.result["history"]) == run.result["training"]["best_epoch"]
    assert run.result["data"]["train_examples"] == 340 and "test" in run.metrics
    assert not any("test" in fold.metrics or fold.has_weights for fold in folds())

    each = (fold.scores("validation") for fold in folds())
    held_out = {name: row for one in each for name, row in zip(one.ids, one.values, strict=True)}
    own = run.scores("validation")
    np.testing.assert_array_equal(own.values, [held_out[one] for one in own.ids])
    cli("ensemble", *(fold.path for fold in folds()), "-o", "joined")
    assert run.result["thresholds"] == persuasion.find_run("joined").result["thresholds"]
    assert "refitted" in (run.model / "README.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_grid_refits_only_its_best_setting_and_trains_no_fold_again(watched):
    grid = ["-m", *watched, "lr=1e-6,1e-2", "folds=2", "fold=all", "evaluate=false"]
    grid.remove("lr=1e-2")
    cli("train", *grid)
    best = max(
        {1e-6, 1e-2}, key=lambda lr: sum(r.validation_score for r in folds() if lr_of(r) == lr)
    )
    for _ in range(2):
        cli("train", *grid, "refit=true")
        assert trainings() == 5 and [lr_of(run) for run in refits()] == [best]
    assert persuasion.find_run("best") == refits()[0]
    cli("report", "grid")
    assert "refit" in cli("ls").out


def lr_of(run):
    return run.result["settings"]["lr"]


def test_refitted_members_make_an_ensemble_that_is_judged_as_its_folds_are(small_run):
    grid = ["-m", *small_run, "data.augment=memes", "head=evidence,flat", "folds=2"]
    cli("train", *grid, "refit=true", "ensemble.method=mean")
    (ensemble,) = (run for run in runs() if run.is_ensemble)
    assert len(ensemble.result["members"]) == 2
    cli("ensemble", *(fold.path for fold in folds()), "-o", "joined")
    joined = persuasion.find_run("joined")
    assert ensemble.result["thresholds"] == joined.result["thresholds"]
    assert ensemble.metrics["validation"]["hF1"] == joined.metrics["validation"]["hF1"]
    assert persuasion.load(ensemble.path).predict("Join us").evidence == "trained"


def test_what_cannot_be_refitted_says_so(small_run):
    assert "Leave fold out" in refusal("train", *small_run, "refit=true", "fold=1")
    assert train(*TFIDF, "refit=true", "folds=2").has_weights


def lesson(*overrides):
    return arguments_of_fit(TrainingPlan(persuasion.compose(*map(str, overrides))))


def test_a_student_learns_the_teachers_probabilities_also_of_unlabelled_texts(small_run):
    teacher = train(*TFIDF)
    demo = persuasion.load_corpus(persuasion.compose("data=demo").data)
    Path("texts.txt").write_text("Join the millions\nWhat a vile printer\n")
    write_rows("leak.json", [{"text": demo.validation.texts[0]}, {"text": "Join the millions"}])
    own = [*small_run, "limit=null", "style=raw", f"model.teacher={teacher.path}"]

    texts, _, session = lesson(*own, "data.unlabelled=texts.txt", "model.teacher_share=0.25")
    said = persuasion.load(teacher.path).score(texts.texts)
    gold = demo.taxonomy.encode(demo.train.gold)
    np.testing.assert_allclose(session.targets[:280], said[:280] / 4 + gold * 0.75, atol=1e-6)
    np.testing.assert_allclose(session.targets[280:], said[280:], atol=1e-6)
    assert (len(texts), len(lesson(*own, "data.unlabelled=leak.json")[0])) == (282, 281)

    student = train(*own, "data.unlabelled=texts.txt", "batch_size=64", "epochs=1")
    assert student.hash != train(*own, "batch_size=64", "epochs=1").hash
    shutil.rmtree(teacher.path)
    assert persuasion.load(student.path).predict("Join us").probabilities


@pytest.mark.slow
def test_a_teacher_never_saw_what_its_student_is_scored_on(small_run):
    cli("train", *TFIDF, "folds=3", "fold=all", "ensemble.method=mean")
    (ensemble,) = (run for run in runs() if run.is_ensemble)
    student = [*small_run, "limit=null", "folds=3"]
    for fold in "012":
        plan = TrainingPlan(
            persuasion.compose(*student, f"fold={fold}", f"model.teacher={ensemble.path}")
        )
        assert [run.result["axes"]["fold"] for run in plan.needed("teacher")] == [fold]

    whole, on_test = train(*TFIDF), train(*TFIDF, "train_on=[train,test]")
    for teacher, more in ((whole, ["fold=0"]), (whole, ["refit=true"]), (on_test, [])):
        said = refusal("train", *student, *more, f"model.teacher={teacher.path}")
        assert "fold=all" in said


def test_a_text_that_the_corpus_has_in_two_splits_is_no_teacher_s_fault(tiny):
    own = ["data.taxonomy=infer", "data.keep_copies=true", "tracking=false"]
    for split, word in {"train": "one", "validation": "Two", "test": "two!"}.items():
        rows = [{"text": f"{label} {word}", "labels": [label]} for label in ("Card", "Loan")]
        own.append(f"data.{split}={write_rows(f'{split}.json', rows)}")
    teacher = train(*own, "system=tfidf")
    plan = TrainingPlan(
        persuasion.compose(*own, f"model.name={tiny()}", f"model.teacher={teacher.path}")
    )
    assert [run.name for run in plan.needed("teacher")] == [teacher.name]


def test_a_teacher_with_an_unknown_past_or_a_shifting_name_is_refused(small_run):
    copy = shutil.copytree(train(*small_run, "output_dir=first").model, "copy")
    assert "give a run" in refusal("train", *small_run, f"model.teacher={copy}")
    Path(copy, "seen.safetensors").unlink()
    started = train(*small_run, f"model.start_from={copy}", "model.start_unchecked=true")
    assert "no record" in refusal("train", *small_run, f"model.teacher={started.path}")
    assert "write model.start_from=copy" in refusal("train", *small_run, "model.start_from=best")


def test_a_teacher_that_cannot_teach_is_refused_before_training(small_run):
    bare = train(*TFIDF, "keep=none")
    assert "has no weights" in refusal("train", *small_run, f"model.teacher={bare.path}")
    assert "nowhere" in refusal("train", *small_run, "model.teacher=nowhere")
    assert "cannot learn" in refusal("train", *TFIDF, f"model.teacher={bare.path}")
    Path("texts.txt").write_text("one text\nand another\n")
    assert "model.teacher=RUN" in refusal("train", *small_run, "data.unlabelled=texts.txt")
    assert "model.teacher=RUN" in refusal("train", *small_run, "model.teacher_share=1")
    assert "model.teacher=RUN" in refusal("train", "-m", *small_run, "model.teacher_share=0,1")


@pytest.mark.slow
def test_two_ranks_refit_a_student_as_one_does(small_run):
    cli("train", *TFIDF, "folds=2", "fold=all", "ensemble.method=mean", "output_dir=teacher")
    (teacher,) = (run for run in runs("teacher") if run.is_ensemble)
    own = [*small_run, *NO_DROPOUT, "lr=1e-3", "folds=2", "refit=true"]
    own.append(f"model.teacher={teacher.path}")
    finish(start("train", *own, "devices=2"))
    assert_same_weights(refits()[0], train(*own, "output_dir=one"), 2e-5)
