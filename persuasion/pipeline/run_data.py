"""This module prepares a corpus for one run: it translates, styles and windows the texts."""

from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

from persuasion.config import parts
from persuasion.config.settings import Settings
from persuasion.corpora.loading import Corpora
from persuasion.data.examples import Split
from persuasion.data.languages import Languages
from persuasion.data.offsets import Alignment
from persuasion.data.translation import Translator, cached, report_failures, translate
from persuasion.pipeline import long_texts
from persuasion.predictors import Predictor
from persuasion.predictors.styled import Styled
from persuasion.predictors.windowed import Windowed
from persuasion.scoring.output import Output
from persuasion.systems.base import System


class PreparedSplit(NamedTuple):
    """A prepared split is a held-out split as it is scored, so translated if the run asks."""

    examples: Split
    untranslated: dict[str, str]  # why the translation failed, by id
    is_translated: bool = False


class RunData:
    """A run's data is its corpus, as the run's system reads it.

    The system is never fitted. It only tells how long a text may be, and whether spans are learnt.
    """

    def __init__(self, settings: Settings, corpora: Corpora, system: System) -> None:
        self.settings, self.corpora, self.system = settings, corpora, system
        self.corpus = corpora.get(settings)

    def prepare_held_out(self) -> dict[str, PreparedSplit]:
        """Return the held-out splits by name, with the foreign ones translated if the run asks."""
        prepared, translator = {}, self.translator
        for name, split in self.corpus.held_out.items():
            if translator and self.is_translated(split):
                translations = translate(translator, split.texts)
                failures = report_failures(name, split.ids, translations)
                texts = [translation.text or "" for translation in translations]
                translated = replace(split, texts=texts, spans=None)
                prepared[name] = PreparedSplit(translated, failures, is_translated=True)
            else:
                prepared[name] = PreparedSplit(split, {})
        return prepared

    def styled(self, split: Split) -> Split:
        """Return the split in the run's style, with its spans moved to the styled texts."""
        spans, style = None, self._with_style(self.system, split).style
        if split.spans and self.system.learns_spans:
            spans = [
                example.spans and Alignment(style, example.text).styled(example.spans)
                for example in split
            ]
        return replace(split, texts=list(map(style, split.texts)), spans=spans)

    def score(self, fitted: System, split: PreparedSplit) -> Output:
        """Score a held-out split in the run's style and windows, as the saved model will."""
        predictor: Predictor = self._with_style(fitted, split.examples)
        if self.scores_in_windows:
            predictor = Windowed(predictor, self.window_size)
        return predictor.infer(split.examples, self.predicts_spans and not split.is_translated)

    @property
    def translator(self) -> Translator | None:
        """The translator into the training language exists if it is asked for and needed."""
        language = self.corpus.train.language
        has_foreign = any(split.language != language for split in self.corpus.evaluation.values())
        if not has_foreign or "_target_" not in self.settings.translate:
            return None
        return parts.build(self.settings.translate).into(language)

    def is_translated(self, split: Split) -> bool:
        return self.translator is not None and split.language != self.corpus.train.language

    def texts_to_translate(self) -> set[str]:
        """Return the held-out texts whose translations are not cached yet."""
        if not (translator := self.translator):
            return set()
        foreign = filter(self.is_translated, self.corpus.held_out.values())
        texts = {text for split in foreign for text in split.texts}
        return texts - cached(translator, texts).keys()

    def long_texts(self, split: Split) -> list[str]:
        """Return the split's texts that are longer than the system reads at once."""
        return long_texts.over_the_limit(self.settings, self.system, self.corpus, split)

    def windowed_texts(self, split: Split) -> list[str]:
        """Return the split's texts that are scored in windows."""
        if not self.scores_in_windows:
            return []
        windowed = Windowed(self._with_style(self.system, split), self.window_size)
        return list(compress(split.texts, windowed.is_long(split.texts)))

    def wordless_rows(self, split: Split) -> list[int]:
        """Return the rows without any word, which get no labels, as in `predict`."""
        texts = split.texts if self.reads_only_text else ()
        return [row for row, text in enumerate(texts) if self.languages.finds_no_words(text)]

    @property
    def scores_in_windows(self) -> bool:
        return self.settings.model.windows is not False

    @property
    def trains_in_windows(self) -> bool:
        return self.settings.fine_tunes and self.scores_in_windows

    @property
    def predicts_spans(self) -> bool:
        return self.system.learns_spans and bool(self.corpus.all_train.span_labels)

    @property
    def reads_only_text(self) -> bool:
        return not self.settings.uses_images and self.settings.built_in_system != "Constant"

    @cached_property
    def window_size(self) -> int:
        return long_texts.window_size_of(self.corpus)

    @cached_property
    def languages(self) -> Languages:
        """These are the training texts' languages, as detected and as a mixture states them."""
        train = self.corpus.all_train
        detected = Languages.of(tuple(train.texts), train.language)
        origins = filter(None, train.sources or ())
        stated = (origin.language for origin in origins if origin.language != "en")
        return replace(detected, codes=list(dict.fromkeys([*detected.codes, *stated])))

    def _with_style(self, system: System, split: Split) -> Styled:
        return long_texts.with_style(self.settings, system, self.corpus, split)
