"""Whether a run has texts that are longer than its system reads, and what it does with them."""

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

TAIL = 0.05


class InWindows(NamedTuple):
    """Where long texts are read in windows. It is the same for every fold of a corpus."""

    training: bool = False
    scoring: bool = False
    beyond_training: bool = False  # many held-out texts are far longer than the training texts


def in_windows(settings: Settings, system: System, corpora: Corpora) -> InWindows:
    if settings.model.windows is False:
        return InWindows()
    pooled, corpus = settings.refit or settings.fold is not None, _whole(settings, corpora)

    def any_long(*splits: Split) -> bool:
        return any(long_texts(settings, system, corpus, one) for one in splits)

    learnt = [*corpus.learnt.values(), corpus.tuning]
    scored = [*corpus.held_out.values(), *([corpus.train] if pooled else [])]
    beyond = system.learns_length and has_texts_beyond_training(settings, corpora)
    return InWindows(settings.fine_tunes and any_long(*learnt), any_long(*scored), beyond)


def has_texts_beyond_training(settings: Settings, corpora: Corpora) -> bool:
    """Return whether more of a held-out split are so long than any corpus has in its tail."""
    if settings.model.windows is False:
        return False
    longest = longest_whole(window_size_of(corpus := _whole(settings, corpora)))
    return any(
        sum(len(text) > longest for text in split.texts) > max(TAIL * len(split), 1)
        for split in corpus.held_out.values()
    )


def window_size_of(corpus: Corpus) -> int:
    return usual_size(corpus.train.texts) if corpus.name != DESCRIBED else 400


def _whole(settings: Settings, corpora: Corpora) -> Corpus:
    pooled = settings.refit or settings.fold is not None
    return corpora.get(
        replace(settings, fold=None, refit=False, limit=None) if pooled else settings
    )


def long_texts(settings: Settings, system: System, corpus: Corpus, split: Split) -> list[str]:
    return list(compress(split.texts, styled(settings, system, corpus, split).is_cut(split.texts)))


def styled(settings: Settings, system: Predictor, corpus: Corpus, split: Split) -> Styled:
    written = corpus.train.written_breaks or split.written_breaks
    return Styled(system, style_of(settings.style, written))
