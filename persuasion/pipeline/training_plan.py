"""The plan of a training: its data, its hashes and its folder. No weights are loaded."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any, TypeVar

from filelock import BaseFileLock

from persuasion import hub
from persuasion.base.errors import UserError
from persuasion.base.files import digest
from persuasion.config import parts
from persuasion.config.settings import Settings
from persuasion.corpora.loading import Corpora
from persuasion.data.examples import Split
from persuasion.data.languages import Languages
from persuasion.data.offsets import Alignment
from persuasion.data.translation import Translator, cached, report_failures, translate
from persuasion.execution import locks
from persuasion.formats import early_chats, early_runs
from persuasion.pipeline import checks, identity, leaks, long_texts, recipes, refitting, teachers
from persuasion.pipeline.plan import Need, Plan
from persuasion.predictors import Predictor
from persuasion.predictors.windowed import Windowed
from persuasion.runs.folder import Run, whole_runs
from persuasion.scoring.objective import HF1
from persuasion.scoring.output import Output
from persuasion.systems.base import System

LONGEST_NAME = 150
# No system of ours reads its texts differently for these settings.
NOT_IN_READING = ("seed", "lr", "epochs", "batch_size", "recipe", "loss", "threshold", "given")
T = TypeVar("T")

Untranslated = dict[str, dict[str, str]]  # by split and id, the reason


class TrainingPlan(Plan):
    """`remarks` are words for the folder's name, beyond the usual choices.

    `auto_precision` is what `precision=auto` means, which by default is for this machine to say.
    """

    def __init__(
        self,
        settings: Settings,
        corpora: Corpora | None = None,
        remarks: Sequence[str] = (),
        auto_precision: str | None = None,
    ) -> None:
        self.remarks, self.corpora = remarks, corpora or Corpora()
        self.auto_precision, self._asked = auto_precision, settings
        settings = recipes.with_recipe(checks.check_settings(settings), self.corpora)
        self.settings, self.output_dir = settings, settings.output_folder
        self.corpus = corpus = self.corpora.get(settings)
        checks.check_metric(settings, corpus)
        self.system = system = self.new_system()  # never fitted, so a plan holds no model
        checks.check_spans(settings, system, corpus, self.is_translated)
        checks.check_abilities(settings, system, corpus)

        translation = translator.identity() if (translator := self.translator) else None
        windows = self._remembered(
            "windows", lambda: long_texts.in_windows(settings, system, self.corpora)
        )
        self.teacher: TrainingPlan | None = None
        if settings.teacher.model:
            teaching = teachers.settings_of_teacher(settings, self.corpora)
            self.teacher = TrainingPlan(teaching, self.corpora, (), auto_precision)
        planned = self.teacher.identity if self.teacher else None
        self.identity: dict[str, Any] = identity.run_identity(
            settings, system, corpus, translation, leaks.teacher_of(settings), planned, windows
        )
        early_chats.take_over_replies(self.identity, self.output_dir)
        if not self.run.finished and (
            standing := early_runs.standing_run(settings, self.identity, self.output_dir)
        ):
            self.settings, self.identity = standing
            self.system = self.new_system()

        if self.run.finished:
            return leaks.check_finished(settings, self.corpora)
        if self._reads_only_text:
            checks.check_texts(corpus)
        if self._sources and not (self.twin and self.twin.run.finished):
            for need in self._sources:
                need.plan.is_done(needs_weights=True)

    @property
    def hash(self) -> str:
        return digest(self.identity)

    @property
    def precision(self) -> str:
        return self.system.wanted_precision

    @cached_property
    def twin(self) -> "TrainingPlan | None":
        """The plan in the other precision that `auto` can mean, if it is open which is meant."""
        is_open = self.settings.precision == "auto" and not self.auto_precision
        if is_open and self.system.has_precisions:
            other = "fp32" if self.precision == "bf16" else "bf16"
            with suppress(UserError):  # it is unfinished, and can no longer be made
                twin = TrainingPlan(self._asked, self.corpora, self.remarks, other)
                return twin if twin.hash != self.hash else None
        return None

    @cached_property
    def needs(self) -> list[Need]:
        each = refitting.fold_settings(self.settings)
        folds = (
            TrainingPlan(fold, self.corpora, self.remarks, self.auto_precision) for fold in each
        )
        teacher = [Need("teacher", self.teacher)] if self.teacher else []
        return [*self._sources, *(Need("fold", plan) for plan in folds), *teacher]

    @cached_property
    def _sources(self) -> list[Need]:
        return leaks.safe_sources(self.settings, self.corpora)

    def lock(self) -> BaseFileLock:
        return locks.lock(self.output_dir, self.training_key)

    @property
    def translator(self) -> Translator | None:
        """Into the training data's language, if it is asked for and a split is in another."""
        language = self.corpus.train.language
        foreign = any(split.language != language for split in self.corpus.evaluation.values())
        if not foreign or "_target_" not in self.settings.translate:
            return None
        return parts.build(self.settings.translate).into(language)

    @property
    def predicts_spans(self) -> bool:
        return self.system.learns_spans and bool(self.corpus.all_train.span_labels)

    def is_translated(self, split: Split) -> bool:
        return self.translator is not None and split.language != self.corpus.train.language

    @property
    def texts_to_translate(self) -> set[str]:
        """The held-out texts whose translations are not cached yet."""
        foreign = filter(self.is_translated, self.corpus.held_out.values())
        texts = {text for split in foreign for text in split.texts}
        return (
            texts - cached(translator, texts).keys() if (translator := self.translator) else texts
        )

    def prepare(self) -> tuple[dict[str, Split], Untranslated]:
        """The held-out splits, translated if asked."""
        splits, translator, untranslated = self.corpus.held_out, self.translator, {}
        for name, split in splits.items():
            if translator and self.is_translated(split):
                results = translate(translator, split.texts)
                untranslated[name] = report_failures(name, split.ids, results)
                texts = [result.text or "" for result in results]
                splits[name] = replace(split, texts=texts, spans=None)
        return splits, untranslated

    def download(self) -> list[str] | None:
        """Fetch what a node without internet would miss.

        Returns the weights' files, or None if there is other code, which may fetch more.
        """
        sources, translator = self.system.pretrained_models(), self.translator
        sources += self.teacher.system.pretrained_models() if self.teacher else []
        if translator and translator.pretrained_models():
            sources += translator.pretrained_models()
        elif translator:
            self.prepare()  # its translations are cached
        trusted = self.settings.model.trust_remote_code
        files = [str(path) for source in sources for path in hub.download(source, trusted)]
        ours = all(map(parts.is_ours, self.settings.parts.values()))
        return files if ours and not trusted else None

    def new_system(self) -> System:
        system: System = parts.build(self.settings.system, self.settings, self.corpus.taxonomy)
        system.auto_precision = self.auto_precision
        return system

    @property
    def run(self) -> Run:
        """The folder with this hash, whatever its name, as it is now."""
        ending = f"-{self.hash}"
        usual = self.output_dir / (self.name + ending)
        may_differ = self.output_dir.is_dir() and not usual.exists()
        names = os.listdir(self.output_dir) if may_differ else []  # noqa: PTH208 (paths are slow)
        existing = min((name for name in names if name.endswith(ending)), default=None)
        return Run(self.output_dir / existing if existing else usual)

    @cached_property
    def axes(self) -> dict[str, str]:
        settings = self.settings
        weights = " ".join(f"{name}:{one:g}" for name, one in self.corpus.weights.items())
        return {
            "system": settings.system["name"],
            **self.system.axes(),
            **({"teacher": settings.teacher.name} if self.teacher else {}),
            "style": settings.style["name"],
            "threshold": settings.threshold["name"],
            **({} if settings.objective == HF1.name else {"metric": settings.objective}),
            "translate": settings.translate["name"] if self.translator else "none",
            "data": self.corpus.name,
            **({"weights": weights} if weights else {}),
            "seed": str(settings.seed),
            **({} if settings.fold is None else {"fold": str(settings.fold)}),
        }

    @property
    def name(self) -> str:
        usual = {"system": "finetune", "threshold": "global", "translate": "none"}
        words = [
            f"{key}{value}" if key in ("seed", "fold", "lr") else value
            for key, value in self.axes.items()
            if usual.get(key) != value
            and key not in ("teacher", "weights")
            and (key != "lr" or self.settings.lr is not None)
        ]
        words += [f"without-{self.corpus.left_out}"] if self.corpus.left_out else []
        words += ["refit"] if self.settings.refit else []
        words += ["taught"] if self.teacher else []
        name = "-".join([*words, *self.remarks]).replace(",", "+")
        name = re.sub(r"[^\w.=+-]+", "_", re.sub(r"[\[\]]", "", name), flags=re.ASCII)
        return name.lstrip(".")[:LONGEST_NAME]

    def styled(self, split: Split) -> Split:
        spans, style = None, long_texts.styled(self.settings, self.system, self.corpus, split).style
        if split.spans and self.system.learns_spans:
            spans = [one.spans and Alignment(style, one.text).styled(one.spans) for one in split]
        return replace(split, texts=list(map(style, split.texts)), spans=spans)

    def infer(self, fitted: System, name: str, split: Split) -> Output:
        """On the held-out split of that name, as the saved model will read it."""
        predictor: Predictor = long_texts.styled(self.settings, fitted, self.corpus, split)
        if self.settings.model.windows is not False:
            predictor = Windowed(predictor, self.window_size)
        words = self.predicts_spans and not self.is_translated(self.corpus.held_out[name])
        return predictor.infer(split, words)

    def long_texts(self, split: Split) -> list[str]:
        return long_texts.long_texts(self.settings, self.system, self.corpus, split)

    def scored_in_windows(self, split: Split) -> list[str]:
        if self.settings.model.windows is False:
            return []
        reader = long_texts.styled(self.settings, self.system, self.corpus, split)
        return list(compress(split.texts, Windowed(reader, self.window_size).is_long(split.texts)))

    @property
    def trains_in_windows(self) -> bool:
        return self.settings.fine_tunes and self.settings.model.windows is not False

    @cached_property
    def window_size(self) -> int:
        return long_texts.window_size_of(self.corpus)

    @cached_property
    def languages(self) -> Languages:
        train = self.corpus.all_train
        found = Languages.of(tuple(train.texts), train.language)
        stated = (one.language for one in train.sources or () if one and one.language != "en")
        return replace(found, codes=list(dict.fromkeys([*found.codes, *stated])))

    def wordless(self, split: Split) -> list[int]:
        """The rows that get no labels, as in `predict`."""
        texts = split.texts if self._reads_only_text else ()
        return [row for row, text in enumerate(texts) if self.languages.finds_no_words(text)]

    @cached_property
    def training_key(self) -> str:
        def learnt() -> list[Any]:
            train, validation = self.styled(self.corpus.all_train), self.styled(self.corpus.tuning)
            return identity.learnt_inputs(self.identity, self.system, train, validation)

        return digest([self.identity["training"], self._remembered("learnt", learnt)])

    def _remembered(self, name: str, compute: Callable[[], T]) -> T:
        """Compute a fact about the texts once for all the plans that read them alike."""
        ignored = NOT_IN_READING if parts.is_ours(self.settings.system) else ()
        reading = repr([value for key, value in vars(self.settings).items() if key not in ignored])
        return self.corpora.remembered((name, reading), compute)

    def same_training(self) -> list[Run]:
        """The finished runs that have its weights, or had them."""
        runs = whole_runs(self.output_dir)
        return [run for run in runs if run.record.training_key == self.training_key]

    @property
    def _reads_only_text(self) -> bool:
        return not self.settings.uses_images and self.settings.built_in_system != "Constant"
