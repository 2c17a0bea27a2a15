"""This module arranges a corpus for one run: it joins splits, takes a fold and applies limits."""

from dataclasses import replace
from functools import partial
from typing import Any

from persuasion.base.errors import UserError
from persuasion.config.settings import DataConfig, Settings
from persuasion.corpora import additions, folds, splits
from persuasion.corpora.split_files import NEED_LABELS
from persuasion.data.examples import DESCRIBED, Addition, Corpus, Example, Split

# Their own splits stay as they are, to compare with papers.
PUBLISHED = (
    *("semeval2024", "semeval2021", "semeval2021-spans", "demo", "goemotions"),
    *("semeval2021-images", "semeval2024-images", DESCRIBED),
)


def arrange(corpus: Corpus, settings: Settings) -> Corpus:
    """Return the corpus as a run with these settings trains and is scored on it."""
    data, corpus = settings.data, before_folds(corpus, settings)
    if settings.fold is not None:
        corpus = folds.one_fold(corpus, settings)
    published = (settings.fold is not None and not corpus.train.sources) or corpus.name in PUBLISHED
    held_out = {"validation": corpus.validation} | ({"seen": corpus.seen} if corpus.seen else {})
    if not (settings.refit or data.keep_copies or published):
        corpus = _without_copies(corpus, "train", held_out)
    sampled = partial(splits.sample, limit=settings.limit, seed=data.split_seed)

    def usable(addition: Addition | None) -> Addition | None:
        if addition and not settings.refit:
            addition = additions.without(addition, held_out.values())
        return addition and replace(addition, split=sampled(addition.split))

    def as_read(split: Split) -> Split:
        return sampled(_translated(split, data) if data.translations == "instead" else split)

    corpus = replace(corpus, added=usable(corpus.added), unlabelled=usable(corpus.unlabelled))
    if settings.refit:
        corpus = folds.all_folds(corpus, settings, as_read)
    evaluation = corpus.evaluation.items() if settings.evaluate else ()
    train = _of_size(as_read(corpus.train), data)
    if data.translations == "added":
        scored = [*corpus.evaluation.values(), *(() if settings.refit else held_out.values())]
        train = _with_translations(train, scored, data)
    return replace(
        corpus,
        train=train,
        validation=corpus.validation if settings.refit else as_read(corpus.validation),
        seen=corpus.seen and as_read(corpus.seen),
        evaluation={name: as_read(split) for name, split in evaluation},
    )


def before_folds(corpus: Corpus, settings: Settings) -> Corpus:
    """Return the corpus with its splits joined, and no evaluation text in train or validation."""
    corpus = splits.train_on(corpus, settings.train_on, data := settings.data)
    evaluation = corpus.evaluation
    names = [name for name in evaluation if corpus.name not in PUBLISHED or name in data.extra]
    guarded = {name: evaluation[name] for name in names}
    for side in NEED_LABELS if guarded and not data.keep_copies else ():
        corpus = _without_copies(corpus, side, guarded)
    return corpus


def _of_size(train: Split, data: DataConfig) -> Split:
    if (size := data.train_size) is None:
        return train
    if (count := int(size) if size >= 1 else max(1, round(size * len(train)))) > len(train):
        raise UserError(
            f"data.train_size={count}: there are {len(train):,} training examples. "
            "For all, write null."
        )
    return splits.sample(train, count, data.split_seed)


def _without_copies(corpus: Corpus, side: str, held_out: dict[str, Split]) -> Corpus:
    split = getattr(corpus, side)
    if not len(remaining := splits.without_copies(split, held_out.values())):
        raise UserError(
            f"Every text of {side} is also in {' or '.join(held_out)}, so the scores would be too "
            "good. Give each split its own texts, or give only data.train, which is then cut. To "
            "score such texts on purpose, add data.keep_copies=true."
        )
    dropped = corpus.dropped_copies + len(split) - len(remaining)
    changes: dict[str, Any] = {side: remaining, "dropped_copies": dropped}
    return replace(corpus, **changes)


def _translated(split: Split, data: DataConfig) -> Split:
    """Put translations in the place of texts. A split that would be left empty stays."""
    if not len(readable := split.where(lambda example: example.text_in(data.language))):
        return split
    examples = (_in_translation(example, data) for example in readable)
    return replace(Split.of(examples, data.language), groups=readable.groups)


def _with_translations(train: Split, held_out: list[Split], data: DataConfig) -> Split:
    translations = (_in_translation(example, data) for example in train if example.translation)
    added = Split.of(replace(example, id=f"{example.id}+") for example in translations)
    added = splits.without_copies(added, held_out)
    return Split.joined([train, added]) if len(added) else train


def _in_translation(example: Example, data: DataConfig) -> Example:
    if not example.translation:
        return example
    source = example.source and replace(example.source, language=data.language)
    spans = None if example.labels else example.spans
    return replace(example, text=example.translation, spans=spans, source=source)
