"""This module pools train and validation, and cuts them into folds by example or by corpus."""

from collections.abc import Callable
from dataclasses import replace

from persuasion.base.errors import UserError
from persuasion.config.settings import Settings
from persuasion.corpora import splits
from persuasion.corpora.mixture import scored_corpora
from persuasion.data.examples import Corpus, Split


def one_fold(corpus: Corpus, settings: Settings) -> Corpus:
    """Validate on that fold, and train on the others.

    Where the fold is a corpus, the others' own validation makes every choice, so it stays unseen.
    """
    assert settings.fold is not None
    pool, parts = _cut(corpus, settings)
    validation = parts[settings.fold]
    if settings.fold_by != "corpus":
        return replace(corpus, train=splits.rest_of(pool, validation), validation=validation)
    name = scored_corpora(settings.data)[settings.fold]

    def without_it(split: Split) -> Split:
        return split.where(lambda example: example.corpus != name)

    train, tuning = without_it(corpus.train), without_it(corpus.validation)
    if not any(tuning.gold):
        raise UserError(f"fold_by=corpus: without {name}, no validation text has a label. Add one.")
    if unlabelled := corpus.unlabelled:
        corpus = replace(corpus, unlabelled=replace(unlabelled, split=without_it(unlabelled.split)))
    return replace(corpus, train=train, validation=validation, seen=tuning, left_out=name)


def all_folds(corpus: Corpus, settings: Settings, as_read: Callable[[Split], Split]) -> Corpus:
    """Train on the whole pool. Validation is what each fold holds out, one after another."""
    pool, cut = _cut(corpus, settings)
    parts = list(map(as_read, cut))
    return replace(
        corpus,
        train=pool,
        validation=Split.joined(parts),
        trained_on=tuple(dict.fromkeys([*corpus.trained_on, "validation"])),
        folds=tuple(part.content_hash for part in parts),
    )


def _cut(corpus: Corpus, settings: Settings) -> tuple[Split, list[Split]]:
    pool = splits.pooled({"train": corpus.train, "validation": corpus.validation})
    if settings.fold_by != "corpus":
        return pool, splits.stratify(pool, [1 / settings.folds] * settings.folds, settings.data)
    names = scored_corpora(settings.data)
    if len(names) != settings.folds:
        raise UserError(f"fold_by=corpus: data.train makes {len(names)} folds. Set folds to that.")
    corpora = [example.corpus for example in pool]
    parts = [pool.take([row for row in range(len(pool)) if corpora[row] == name]) for name in names]
    for name, part in zip(names, parts, strict=True):
        if not len(part):
            raise UserError(f"fold_by=corpus: {name} has nothing to score. Set its `train_only`.")
    return pool, parts
