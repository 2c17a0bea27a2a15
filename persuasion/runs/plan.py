"""A run before it starts: its data, its hashes and its folder. No weights are loaded."""

import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

from persuasion import hub, parts
from persuasion.config import PART_GROUPS, ModelConfig, Settings
from persuasion.console import log
from persuasion.data.corpora import Corpora
from persuasion.data.examples import Split
from persuasion.data.languages import Languages
from persuasion.data.offsets import Alignment
from persuasion.data.splits import count_copies
from persuasion.data.summary import data_report
from persuasion.data.translation import Translator, report_failures, translate
from persuasion.data.windows import usual_size
from persuasion.errors import UserError, some
from persuasion.files import digest
from persuasion.predictors import Predictor
from persuasion.predictors.windowed import Windowed
from persuasion.runs import identity, leaks, long_texts, recipes, refitting
from persuasion.runs.folder import Run, whole_runs
from persuasion.runs.result import Data, Header, HeldOut
from persuasion.saved_model import model_folder
from persuasion.scoring.decisions import is_single
from persuasion.scoring.objective import HF1, objective_of
from persuasion.scoring.spans import SPAN_F1
from persuasion.systems.base import System

LONGEST_NAME = 150

Untranslated = dict[str, dict[str, str]]  # by split and id, the reason


def check_settings(settings: Settings) -> Settings:
    """The one check before a run: every value, and every part's options against its code."""
    groups = [group for group in PART_GROUPS if "_target_" in getattr(settings, group)]
    typed = {group: parts.typed(group, getattr(settings, group)) for group in groups}
    return Settings.from_dict(asdict(settings) | typed)


def refuse_idle_settings(cells: Sequence[Settings]) -> None:
    """In a sweep, it is enough that one cell has a use for them."""
    shares = {one.model.teacher_share for one in cells} - {ModelConfig.teacher_share}
    if shares and not any(one.model.teacher for one in cells):
        raise UserError("model.teacher_share needs a teacher. Add model.teacher=RUN.")


class Plan:
    """`remarks` are words for the folder's name, beyond the usual choices."""

    def __init__(
        self, settings: Settings, corpora: Corpora | None = None, remarks: Sequence[str] = ()
    ) -> None:
        self.remarks, self.corpora = remarks, corpora or Corpora()
        self.settings = settings = recipes.with_recipe(check_settings(settings), self.corpora)
        self.output_dir, self.objective = settings.output_folder, objective_of(settings.metric)
        self.corpus = self.corpora.get(settings)
        if not self.objective.tally:  # a slip in a user's metric must not cost a training
            gold = self.corpus.taxonomy.encode(self.corpus.validation.gold)
            self.objective.measure(self.corpus.taxonomy, gold, gold & False)
        self.system = self.new_system()  # never fitted, so a plan holds no model

        self._check_spans()
        self._check_abilities()

        translation = translator.identity() if (translator := self.translator) else None
        windows = long_texts.in_windows(settings, self.system, self.corpora)
        self.identity = identity.run_identity(
            settings, self.system, self.corpus, translation, leaks.teacher_of(settings), windows
        )
        if windows.training and not windows.scoring and not self.run.finished:
            self._keep_early_cut()
        if translator and not self.run.finished:
            self._keep_former_translator()
        leaks.check_start(settings, self.corpora, self.run.finished)
        if not self.run.finished:
            self._check_texts()
            for member in self.teachers:
                model_folder(member.path)  # it must still have its weights

    @property
    def hash(self) -> str:
        return digest(self.identity)

    @cached_property
    def teachers(self) -> list[Run]:
        return leaks.fit_to_teach(self.settings, self.corpora)

    @cached_property
    def folds(self) -> list["Plan"]:
        """Those that a refit rests on."""
        each = refitting.fold_settings(self.settings)
        return [Plan(settings, self.corpora, self.remarks) for settings in each]

    @property
    def fold_runs(self) -> list[Run]:
        return [plan.run for plan in self.folds]

    @property
    def translator(self) -> Translator | None:
        """Into the training data's language, if it is asked for and a split is in another."""
        language = self.corpus.train.language
        foreign = any(split.language != language for split in self.corpus.evaluation.values())
        if not foreign or "_target_" not in self.settings.translate:
            return None
        return parts.build(self.settings.translate).into(language)

    @property
    def marks_spans(self) -> bool:
        return self.system.learns_spans and bool(self.corpus.all_train.span_labels)

    def is_translated(self, split: Split) -> bool:
        return self.translator is not None and split.language != self.corpus.train.language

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
        if translator and translator.pretrained_models():
            sources += translator.pretrained_models()
        elif translator:
            self.prepare()  # its translations are cached
        trusted = self.settings.model.trust_remote_code
        files = [str(path) for source in sources for path in hub.download(source, trusted)]
        ours = all(parts.is_ours(getattr(self.settings, group)) for group in PART_GROUPS)
        return files if ours and not trusted else None

    def new_system(self) -> System:
        return parts.build(self.settings.system, self.settings, self.corpus.taxonomy)

    @property
    def run(self) -> Run:
        """The folder with this hash, whatever its name, as it is now."""
        existing = sorted(self.output_dir.glob(f"*-{self.hash}"))
        return Run(existing[0] if existing else self.output_dir / f"{self.name}-{self.hash}")

    @cached_property
    def axes(self) -> dict[str, str]:
        settings = self.settings
        return {
            "system": settings.system["name"],
            **self.system.axes(),
            "style": settings.style["name"],
            "threshold": settings.threshold["name"],
            **({} if settings.objective == HF1.name else {"metric": settings.objective}),
            "translate": settings.translate["name"] if self.translator else "none",
            "data": self.corpus.name,
            "seed": str(settings.seed),
            **({} if settings.fold is None else {"fold": str(settings.fold)}),
        }

    @property
    def name(self) -> str:
        usual = {"system": "finetune", "threshold": "global", "translate": "none"}
        words = [
            f"{key}{value}" if key in ("seed", "fold", "lr") else value
            for key, value in self.axes.items()
            if usual.get(key) != value and (key != "lr" or self.settings.lr is not None)
        ]
        words += ["refit"] if self.settings.refit else []
        name = "-".join([*words, *self.remarks]).replace(",", "+")
        name = re.sub(r"[^\w.=+-]+", "_", re.sub(r"[\[\]]", "", name), flags=re.ASCII)
        return name.lstrip(".")[:LONGEST_NAME]

    def styled(self, split: Split) -> Split:
        spans, style = None, long_texts.styled(self.settings, self.system, self.corpus, split).style
        if split.spans and self.system.learns_spans:
            spans = [one.spans and Alignment(style, one.text).styled(one.spans) for one in split]
        return replace(split, texts=list(map(style, split.texts)), spans=spans)

    def predictor(self, fitted: System, split: Split) -> Predictor:
        """As the saved model will read that split."""
        styled = long_texts.styled(self.settings, fitted, self.corpus, split)
        return (
            styled if self.settings.model.windows is False else Windowed(styled, self.window_size)
        )

    @cached_property
    def window_size(self) -> int:
        return usual_size(self.corpus.train.texts)

    @cached_property
    def languages(self) -> Languages:
        train = self.corpus.all_train
        return Languages.of(train.texts, train.language)

    def wordless(self, split: Split) -> list[int]:
        """The rows that get no labels, as in `predict`."""
        texts = split.texts if self._reads_only_text else ()
        return [row for row, text in enumerate(texts) if self.languages.finds_no_words(text)]

    @cached_property
    def training_key(self) -> str:
        train, validation = self.styled(self.corpus.all_train), self.styled(self.corpus.validation)
        return identity.training_key(self.identity, self.system, train, validation)

    def twins(self) -> list[Run]:
        """The finished runs with the same training."""
        runs = whole_runs(self.output_dir)
        return [run for run in runs if run.result["training_key"] == self.training_key]

    @property
    def stored_settings(self) -> dict[str, Any]:
        settings = self.settings.to_dict()
        return settings | {"data": settings["data"] | {"name": self.corpus.name}}

    def header(self, held_out: dict[str, Split], failed: Untranslated, sweep: str | None) -> Header:
        corpus, settings = self.corpus, self.settings
        data: Data = {
            "name": corpus.name,
            "hash": self.identity["data"],
            "caveat": corpus.caveat,
            "headline": corpus.headline,
            "train_examples": len(corpus.train),
            "trained_on": list(corpus.trained_on),
            "window_size": self.window_size,
            "dropped_copies": corpus.dropped_copies,
            "cut": 0 if self._trains_whole else len(self._long(corpus.all_train)),
            "languages": list(self.languages.codes),
            "scripts": list(self.languages.scripts),
            "written_breaks": corpus.train.written_breaks,
        }
        if settings.model.start_from and settings.model.start_unchecked:
            data["start_unchecked"] = True
        if corpus.added:
            data["added_examples"] = len(corpus.added.split)
            data["added_by_a_model"] = corpus.added.model_written
        if settings.fold is not None:
            folds = (replace(settings, fold=fold) for fold in range(settings.folds))
            data["folds"] = [self.corpora.get(fold).content_hash for fold in folds]
        return {
            "kind": "run",
            "hash": self.hash,
            "training_key": self.training_key,
            "sweep": sweep,
            "objective": settings.objective,
            "metric": settings.metric,
            "axes": self.axes,
            "data": data,
            "splits": {n: self._held_out(n, one, failed.get(n, {})) for n, one in held_out.items()},
        }

    def data_report(self) -> list[str]:
        corpus, long = self.corpus, {}
        for name, split in {"train": corpus.all_train, **corpus.held_out}.items():
            whole = (
                self._trains_whole if name == "train" else self.settings.model.windows is not False
            )
            if count := len(self._long(split)):
                how = "read in windows" if whole else "cut at the length limit"
                long[name] = f"{how}: {count:,} ({count / len(split):.1%})"
        notes = (self._recipe_note, self._teacher_note, self._span_notes, self._single_warning)
        return data_report(corpus, long) + [line for note in notes for line in note()]

    @property
    def _reads_only_text(self) -> bool:
        return not self.settings.sees and self.settings.system["name"] != "constant"

    @property
    def _trains_whole(self) -> bool:
        return self.settings.fine_tunes and self.settings.model.windows is not False

    def _long(self, split: Split) -> list[str]:
        return long_texts.long_texts(self.settings, self.system, self.corpus, split)

    def _held_out(self, name: str, translated: Split, failed: dict[str, str]) -> HeldOut:
        split, long = self.corpus.held_out[name], self._long(translated)
        blanked = [row for row, one in enumerate(split.ids) if one in failed]
        translation = self.settings.translate["name"] if self.translator else "zero-shot"
        cuts, refitted = (
            self.settings.model.windows is False,
            name == "validation" and self.corpus.folds,
        )
        inputs = [identity.inputs_hash(self.system, self.styled(translated)), blanked]
        facts: HeldOut = {
            "examples": len(split),
            "language": split.language,
            "hash": split.content_hash,
            "inputs": digest(inputs if cuts or not long else [*inputs, long, self.window_size]),
            "translation": "none" if split.language == self.corpus.train.language else translation,
            "untranslated": failed,
            "also_in_train": 0 if refitted else count_copies(split, self.corpus.train),
            "in_windows": 0 if cuts else len(long),
            "cut": len(long) if cuts else 0,
            "skipped": len(self.wordless(split)),
        }
        if refitted:
            facts["folds"] = list(self.corpus.folds)
        return facts

    def _recipe_note(self) -> list[str]:
        settings = self.settings
        if "recipe" in settings.given or settings.recipe.name != "small":
            return []
        updates = recipes.paper_updates(settings, self.corpora)
        return [f"  It takes recipe=small, since recipe=paper would make only {updates} updates."]

    def _check_abilities(self) -> None:
        settings, name = self.settings, self.settings.system["name"]
        if settings.refit and not self.system.refits:
            raise UserError(
                f"system={name} needs validation while it trains, so it cannot be refitted. "
                "Use fold=all ensemble.method=mean."
            )
        if settings.sees and not self.system.sees:
            raise UserError(f"system={name} reads only text. Use system=finetune, or vision=none.")
        for split, examples in {"train": self.corpus.all_train, **self.corpus.held_out}.items():
            if settings.sees and not all(examples.images or [None]):
                bare = some([one.id for one in examples if not one.image])
                raise UserError(
                    f"vision={settings.vision['name']} needs an image with each text, and {split} "
                    f"has texts without: {bare}. Name their images in data.image_column, and add "
                    "no texts that have none."
                )
        if settings.model.teacher and not self.system.distils:
            raise UserError(f"system={name} cannot learn from model.teacher. Use system=finetune.")
        if settings.data.unlabelled and not settings.model.teacher:
            raise UserError("data.unlabelled needs a run to label it. Add model.teacher=RUN.")

    def _teacher_note(self) -> list[str]:
        model = self.settings.model
        if not model.teacher or self.run.finished:
            return []
        fit, every = len(self.teachers), len(leaks.all_teachers(self.settings))
        note = (
            f"  {fit} of the teacher's {every} members teach. The others have seen held-out texts."
        )
        return [note] if fit < every else []

    def _keep_early_cut(self) -> None:
        """0.1.0 cut long training texts by default. If it scored no long one, its run stands."""
        training = {key: one for key, one in self.identity["training"].items() if key != "windows"}
        former = self.identity | {"training": training}
        if any(
            Run(path).readable and Run(path).is_early
            for path in self.output_dir.glob(f"*-{digest(former)}")
        ):
            self.settings = replace(
                self.settings, model=replace(self.settings.model, windows=False)
            )
            self.identity, self.system = former, self.new_system()

    def _check_texts(self) -> None:
        """A model that does not see the pictures would learn from nothing, or be scored on it."""
        if not self._reads_only_text:
            return
        for name, split in {"train": self.corpus.train, **self.corpus.held_out}.items():
            empty = sum(not text.strip() for text in split.texts)
            if empty == len(split) or (split.images and 2 * empty > len(split)):
                fix = "Check data.text_column."
                if split.images:
                    fix = "Check data.ocr and data.ocr_script, or add vision=siglip."
                raise UserError(f"{empty:,} of the {len(split):,} texts of {name} are empty. {fix}")

    def _keep_former_translator(self) -> None:
        """A run that was finished when the paper's translator was the default stays finished."""
        from persuasion.data.chat import PAPER_MODEL

        asked = self.settings.translate
        usual = asked.get("model") == parts.shipped("translate", "openai")["model"]
        if not usual or "translate.model" in self.settings.given:
            return
        former = self.identity | {"translate": self.identity["translate"] | {"model": PAPER_MODEL}}
        if any(self.output_dir.glob(f"*-{digest(former)}/result.json")):
            self.settings = replace(self.settings, translate=asked | {"model": PAPER_MODEL})
            self.identity = former
            log.info("%s was translated by %s, and stands.", self.run.name, PAPER_MODEL)

    def _check_spans(self) -> None:
        corpus = self.corpus
        if self.system.learns_spans and corpus.span_fault:
            raise UserError(corpus.span_fault)
        if self.settings.objective != SPAN_F1:
            return
        if not self.system.learns_spans:
            raise UserError("metric=span_f1 needs spans. Add head=evidence, with system=finetune.")
        splits = {"train": corpus.all_train, "validation": corpus.validation}
        for name, split in (splits | {corpus.headline: corpus.held_out[corpus.headline]}).items():
            if not split.span_labels or self.is_translated(split):
                raise UserError(
                    f"metric=span_f1: {name} has no spans to score. Give it some, as "
                    "data=semeval2021-spans has, or choose another metric."
                )

    def _span_notes(self) -> list[str]:
        train = self.corpus.all_train
        if not self.system.learns_spans:
            note = "  The data has spans, which only head=evidence learns."
            return [note] if self.corpus.train.spans else []
        if not self.marks_spans:
            return ["  No training text has a span, so its evidence will be by leaving out words."]
        marked = [spans for spans in train.spans or () if spans]
        notes = [f"  {sum(map(len, marked)):,} spans in {len(marked):,} training texts."]
        if not self.corpus.validation.span_labels:
            notes.append("  Validation has no spans, so the span threshold is not tuned.")
        return notes

    def _single_warning(self) -> list[str]:
        if not is_single(self.settings.threshold):
            return []
        leaves = set(self.corpus.taxonomy.leaves)
        others = sum(len(leaves.intersection(row)) != 1 for row in self.corpus.train.gold)
        warning = f"Warning: threshold=single gives one label, and {others:,} training examples"
        return [f"{warning} have none or several."] if others else []
