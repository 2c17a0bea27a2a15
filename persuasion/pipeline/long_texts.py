"""This module finds the texts that are longer than a system reads, and says how they are read."""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

from persuasion.config.settings import Settings
from persuasion.corpora.loading import Corpora
from persuasion.data.examples import DESCRIBED, Corpus, Split
from persuasion.data.styles import style_of
from persuasion.data.windows import longest_whole, usual_size
from persuasion.predictors import Predictor
from persuasion.predictors.styled import Styled
from persuasion.systems.base import System

TAIL_SHARE = 0.05  # any corpus has so many texts that are far longer than the rest
WINDOW_WITHOUT_TRAINING_TEXTS = 400  # characters


class InWindows(NamedTuple):
    """These flags say where a run reads long texts in windows, alike for all its folds."""

    training: bool = False
    scoring: bool = False
    beyond_training: bool = False  # many held-out texts are far longer than the training texts


def in_windows(settings: Settings, system: System, corpora: Corpora) -> InWindows:
    """Return where a run with these settings has texts to read in windows."""
    if settings.model.windows is False:
        return InWindows()
    has_folds, corpus = (
        settings.refit or settings.fold is not None,
        _before_folds(settings, corpora),
    )

    def any_long(*splits: Split) -> bool:
        return any(over_the_limit(settings, system, corpus, split) for split in splits)

    learnt = [*corpus.learnt.values(), corpus.tuning]
    scored = [*corpus.held_out.values(), *([corpus.train] if has_folds else [])]
    beyond = system.learns_length and has_texts_beyond_training(settings, corpora)
    return InWindows(settings.fine_tunes and any_long(*learnt), any_long(*scored), beyond)


def has_texts_beyond_training(settings: Settings, corpora: Corpora) -> bool:
    """Return whether many texts of a held-out split are far longer than the training texts."""
    if settings.model.windows is False:
        return False
    longest = longest_whole(window_size_of(corpus := _before_folds(settings, corpora)))
    return any(
        sum(len(text) > longest for text in split.texts) > max(TAIL_SHARE * len(split), 1)
        for split in corpus.held_out.values()
    )


def window_size_of(corpus: Corpus) -> int:
    """Return the size in characters of the windows in which long texts are scored."""
    return (
        usual_size(corpus.train.texts)
        if corpus.name != DESCRIBED
        else WINDOW_WITHOUT_TRAINING_TEXTS
    )


def _before_folds(settings: Settings, corpora: Corpora) -> Corpus:
    has_folds = settings.refit or settings.fold is not None
    return corpora.get(
        replace(settings, fold=None, refit=False, limit=None) if has_folds else settings
    )


def over_the_limit(settings: Settings, system: System, corpus: Corpus, split: Split) -> list[str]:
    """Return the split's texts that are longer than the system reads at once."""
    return list(
        compress(split.texts, with_style(settings, system, corpus, split).is_cut(split.texts))
    )


def with_style(settings: Settings, system: Predictor, corpus: Corpus, split: Split) -> Styled:
    """Wrap the system, so that it takes this split's texts as they were written."""
    has_written_breaks = corpus.train.written_breaks or split.written_breaks
    return Styled(system, style_of(settings.style, has_written_breaks))
