"""Whether a run has texts that are longer than its system reads, and what it does with them."""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple

from persuasion.config.settings import Settings
from persuasion.corpora.loading import Corpora
from persuasion.data.examples import Corpus, Split
from persuasion.data.styles import style_of
from persuasion.predictors import Predictor
from persuasion.predictors.styled import Styled
from persuasion.systems.base import System


class InWindows(NamedTuple):
    """Where long texts are read in windows. It is the same for every fold of a corpus."""

    training: bool = False
    scoring: bool = False


def in_windows(settings: Settings, system: System, corpora: Corpora) -> InWindows:
    if settings.model.windows is False:
        return InWindows()
    pooled = settings.refit or settings.fold is not None
    whole = replace(settings, fold=None, refit=False, limit=None) if pooled else settings
    corpus = corpora.get(whole)

    def any_long(*splits: Split) -> bool:
        return any(long_texts(settings, system, corpus, one) for one in splits)

    learnt = [*corpus.learnt.values(), corpus.tuning]
    scored = [*corpus.held_out.values(), *([corpus.train] if pooled else [])]
    return InWindows(settings.fine_tunes and any_long(*learnt), any_long(*scored))


def long_texts(settings: Settings, system: System, corpus: Corpus, split: Split) -> list[str]:
    return list(compress(split.texts, styled(settings, system, corpus, split).is_cut(split.texts)))


def styled(settings: Settings, system: Predictor, corpus: Corpus, split: Split) -> Styled:
    written = corpus.train.written_breaks or split.written_breaks
    return Styled(system, style_of(settings.style, written))
