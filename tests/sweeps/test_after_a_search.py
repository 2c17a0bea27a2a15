"""A search goes on to refit its winner, or to join its best trials."""

import pytest
from helpers import cli, refusal, runs, trainings

import persuasion
from persuasion.catalog.study import Study

TFIDF = ["system=tfidf", "data=demo", "limit=80", "tracking=false"]
SEARCH = [*TFIDF, "system.c=0.01,0.1,1,10,100", "trials=5"]


def ranked_values():
    (study,) = Study.all_in(runs()[0].path.parent)
    return [float(trial.overrides["system.c"]) for trial in study.ranking()]


def value_of(run):
    return run.result["settings"]["system"]["c"]


def test_a_search_refits_its_best_trial_on_the_folds_that_it_has():
    cli("train", *SEARCH, "folds=2", "refit=true")

    (refit,) = [run for run in runs() if "refit" in run.result]
    assert len(runs()) == 5 * 2 + 1 and value_of(refit) == ranked_values()[0]
    assert [run for run in runs() if "test" in run.metrics] == [refit]
    assert persuasion.find_run("best:search") == refit and refit.has_weights

    before = [run.result for run in runs()]
    cli("train", *SEARCH, "folds=2", "refit=true")
    assert [run.result for run in runs()] == before


def test_a_search_without_folds_trains_its_winner_s_and_says_so_beforehand():
    assert "6 trainings" in cli("train", *SEARCH, "refit=true", "dry_run=true").out
    assert "best:search" in cli("train", *SEARCH, "refit=true").out
    assert len(persuasion.find_run("best:search").result["refit"]["folds"]) == 5


@pytest.mark.parametrize("repeats", [[], ["folds=2"]])
def test_a_search_ends_with_an_ensemble_of_its_best_trials(repeats):
    cli("train", *SEARCH, *repeats, "ensemble.method=mean", "ensemble.top=2")

    ensemble = persuasion.find_run("search")
    members = [persuasion.find_run(name) for name in ensemble.result["members"]]
    assert len(members) == (4 if repeats else 2) and "test" in ensemble.metrics
    assert set(map(value_of, members)) == set(ranked_values()[:2])
    assert all(run.result["reused_from"] for run in members)
    assert persuasion.load("search").predict("They are all liars and crooks.").probabilities

    cli("train", *TFIDF, "system.c=2,3", "trials=2")  # another search of that name
    assert "best:search" in refusal("predict", "search", "--text", "Vote")


def test_a_grid_joins_only_its_best_settings():
    cli("train", "-m", *SEARCH[:-1], "ensemble.method=mean", "ensemble.top=2")

    singles = sorted((run for run in runs() if not run.is_ensemble), key=lambda run: run.sort_key)
    assert set(persuasion.find_run("grid").result["members"]) == {one.name for one in singles[-2:]}


def test_what_cannot_follow_is_refused_before_any_trial(watched):
    search = [*watched, "head=flat,dag", "trials=2"]
    assert "mean or stack" in refusal("train", *search, "folds=2", "ensemble.method=vote")
    assert "two runs" in refusal("train", *search, "ensemble.method=mean", "ensemble.top=1")
    assert not trainings()
