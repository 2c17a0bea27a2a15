"""Cross-validation: train and validation are pooled, and cut by example or by corpus."""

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

    def others(split: Split) -> Split:
        return split.where(lambda one: one.corpus != name)

    train, seen = others(corpus.train), others(corpus.validation)
    if not any(seen.gold):
        raise UserError(f"fold_by=corpus: without {name}, no validation text has a label. Add one.")
    unlabelled = corpus.unlabelled and replace(
        corpus.unlabelled, split=others(corpus.unlabelled.split)
    )
    return replace(
        corpus, train=train, validation=validation, seen=seen, unlabelled=unlabelled, left_out=name
    )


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
    parts = [pool.take([n for n, one in enumerate(pool) if one.corpus == name]) for name in names]
    for name, part in zip(names, parts, strict=True):
        if not len(part):
            raise UserError(f"fold_by=corpus: {name} has nothing to score. Set its `train_only`.")
    return pool, parts
