"""A corpus as one run uses it: with splits joined, a fold taken and the limit applied."""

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
    """With its splits joined, and no copy of an evaluation text in train or validation."""
    corpus = splits.train_on(corpus, settings.train_on, data := settings.data)
    scored = corpus.evaluation.items()
    own = {name: one for name, one in scored if corpus.name not in PUBLISHED or name in data.extra}
    for side in NEED_LABELS if own and not data.keep_copies else ():
        corpus = _without_copies(corpus, side, own)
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
    whole = getattr(corpus, side)
    if not len(kept := splits.without_copies(whole, held_out.values())):
        raise UserError(
            f"Every text of {side} is also in {' or '.join(held_out)}, so the scores would be too "
            "good. Give each split its own texts, or give only data.train, which is then cut. To "
            "score such texts on purpose, add data.keep_copies=true."
        )
    changes: dict[str, Any] = {side: kept}
    return replace(corpus, dropped_copies=corpus.dropped_copies + len(whole) - len(kept), **changes)


def _translated(split: Split, data: DataConfig) -> Split:
    """A split that would be left empty stays as it is."""
    if not len(kept := split.where(lambda one: one.text_in(data.language))):
        return split
    examples = (_as_translation(one, data) if one.translation else one for one in kept)
    return replace(Split.of(examples, data.language), groups=kept.groups)


def _with_translations(train: Split, held_out: list[Split], data: DataConfig) -> Split:
    more = (_as_translation(one, data) for one in train if one.translation)
    kept = splits.without_copies(Split.of(replace(one, id=f"{one.id}+") for one in more), held_out)
    return Split.joined([train, kept]) if len(kept) else train


def _as_translation(one: Example, data: DataConfig) -> Example:
    source = one.source and replace(one.source, language=data.language)
    spans = None if one.labels else one.spans
    return replace(one, text=str(one.translation), spans=spans, source=source)
