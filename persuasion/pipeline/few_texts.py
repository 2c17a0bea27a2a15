"""This module says when `recipe=auto` treats a corpus as tiny, and how it then spares its texts."""

from collections.abc import Set
from dataclasses import replace

from persuasion.config import parts
from persuasion.config.settings import TRAINING_GROUPS, Settings
from persuasion.corpora import mixture
from persuasion.corpora.loading import Corpora
from persuasion.formats.hashes import training_choices
from persuasion.runs.listing import readable_runs

MOST_FOR_PROBE, MOST_FOR_FEW = 16, 40  # texts a label
MOST_TEXTS = 600  # of a tiny corpus, since a refit trains three times as long as one run
METHODS = {
    "probe": "a logistic regression on the pretrained vectors, and no fine-tuning",
    "few": "fine-tuning in small batches",
}
FOLDS = 3
FEWEST_TO_CHOOSE_ON = 30  # validation texts
USUAL_PARTS = {"head": "hierarchical", "loss": "bce"}
# A sweep that varies one of these must have one method in all its cells, so naming it is enough.
OWN_TRAINING = {
    *(*USUAL_PARTS, *TRAINING_GROUPS, "lr", "epochs", "batch_size", "patience", "recipe"),
    *("teacher", "model.teacher", "model.start_from", "vision", "limit", "data.train_size"),
}
# With one of these, runs are to be ranked or combined on the validation split that they ask for.
OWN_VALIDATION = {"refit", "fold", "system", "train_on", "data.validation"}


def texts_per_label(settings: Settings, corpora: Corpora) -> float:
    """Return how many texts could be trained on for each leaf, alike for folds and their refit."""
    corpus = corpora.get(replace(settings, fold=None, refit=False))
    leaves = set(corpus.taxonomy.leaves).intersection(set().union(*corpus.all_train.gold))
    return _trainable_texts(settings, corpora) / max(1, len(leaves))


def gets_own_method(settings: Settings, corpora: Corpora, given: Set[str]) -> bool:
    """Return whether the corpus is tiny, and nothing that the user did says how to train on it."""
    return (
        not given & OWN_TRAINING
        and _is_plain_fine_tuning(settings)
        and _trainable_texts(settings, corpora) <= MOST_TEXTS
        and texts_per_label(settings, corpora) <= MOST_FOR_FEW
        and not _began_with_a_cut(settings, corpora)
    )


def recipe_for(settings: Settings, corpora: Corpora) -> str:
    return "probe" if texts_per_label(settings, corpora) <= MOST_FOR_PROBE else "few"


def with_threshold(settings: Settings, corpora: Corpora, given: Set[str]) -> Settings:
    """Take the likeliest label where each text has one, as a few texts choose a threshold badly."""
    corpus = corpora.get(replace(settings, fold=None, refit=False))
    leaves = set(corpus.taxonomy.leaves)
    rows = (row for split in (corpus.all_train, corpus.validation) for row in split.gold)
    is_open = "threshold" not in given and settings.threshold["name"] == "global"
    if is_open and corpus.inferred and all(len(leaves.intersection(row)) == 1 for row in rows):
        return replace(settings, threshold=parts.shipped_part("threshold", "single"))
    return settings


def on_all_texts(settings: Settings, corpora: Corpora, given: Set[str]) -> Settings:
    """Return the settings with a refit in the place of a validation split that would be cut."""
    has_own_splits = settings.data.validation or settings.fold is not None or settings.refit
    if has_own_splits or given & OWN_VALIDATION:
        return settings
    if "folds" in given or settings.folds != Settings.folds:
        return replace(settings, refit=True)
    corpus = corpora.get(settings)
    distinct = len({*corpus.train.keys, *corpus.validation.keys})
    return replace(settings, refit=True, folds=max(2, min(FOLDS, distinct)))


def _trainable_texts(settings: Settings, corpora: Corpora) -> int:
    corpus = corpora.get(replace(settings, fold=None, refit=False))
    return len(corpus.all_train) + (0 if settings.data.validation else len(corpus.validation))


def _is_plain_fine_tuning(settings: Settings) -> bool:
    """Return whether the values are the usual ones, since a change in Python names no key."""
    data = settings.data
    values = (settings.lr, settings.epochs, settings.batch_size, settings.limit, data.train_size)
    usual_parts = {group: parts.shipped_part(group, name) for group, name in USUAL_PARTS.items()}
    return (
        settings.fine_tunes
        and parts.is_ours(settings.system)
        and bool(data.train and not mixture.entries(data))
        and all(value is None for value in (*values, settings.model.start_from))
        and all(settings.parts[group] == part for group, part in usual_parts.items())
        and not (training_choices(settings) or settings.is_taught or settings.uses_images)
    )


def _began_with_a_cut(settings: Settings, corpora: Corpora) -> bool:
    """Return whether the folder has a run on this corpus by a release that had no such method.

    Its work stays finished, and further seeds and models stay comparable with it.
    """
    results = (run.record for run in readable_runs(settings.output_folder))
    cuts = [corpora.get(settings), corpora.get(replace(settings, fold=None, refit=False))]
    return any(
        corpus.content_hash in (result.data.hash, *result.data.folds)
        # A test file that comes later changes the hash, and not the training.
        or (result.settings.data.train, result.data.train_examples)
        == (settings.data.train, len(corpus.train))
        for result in results
        if result.data.texts_per_label is None and result.axes.get("recipe") == "small"
        for corpus in cuts
    )
