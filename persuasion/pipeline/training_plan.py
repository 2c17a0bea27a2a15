"""This module says what a training run is: its settings, its hashes, its needs and its folder."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

from filelock import BaseFileLock

from persuasion.base.errors import UserError
from persuasion.base.files import digest
from persuasion.config import parts
from persuasion.config.settings import TRAINING_GROUPS, Settings
from persuasion.corpora.loading import Corpora
from persuasion.execution import locks
from persuasion.formats.stored_identity import stored_otherwise
from persuasion.pipeline import checks, identity, leaks, long_texts, recipes, refitting, teachers
from persuasion.pipeline.plan import Need, Plan
from persuasion.pipeline.run_data import RunData
from persuasion.runs.folder import Run
from persuasion.runs.listing import readable_runs
from persuasion.scoring.objective import HF1
from persuasion.systems.base import System

LONGEST_NAME = 150
# No system of ours reads its texts differently for these settings.
NOT_IN_READING = (
    *("seed", "lr", "epochs", "batch_size", "patience", "recipe", "loss", "threshold", "given"),
    *TRAINING_GROUPS,
)
T = TypeVar("T")


class TrainingPlan(Plan):
    """A training plan is a run whose settings and data are checked, and which is yet to be made.

    It loads no weights. `remarks` are words for the folder's name, beyond the usual choices.
    `auto_precision` is what `precision=auto` means, which by default is for this machine to say.
    """

    def __init__(
        self,
        settings: Settings,
        corpora: Corpora | None = None,
        remarks: Sequence[str] = (),
        auto_precision: str | None = None,
    ) -> None:
        self.corpora = corpora or Corpora()
        self.remarks, self.auto_precision, self._requested = remarks, auto_precision, settings
        settings = recipes.with_recipe(checks.check_settings(settings), self.corpora)
        self._adopt(settings)
        checks.check_parts_fit(self.data)

        self.teacher = self._plan_teacher()
        self.identity = self._identify()
        if stored := stored_otherwise(settings, self.identity, self.output_dir):
            self._adopt(stored.settings)
            self.identity = stored.identity

        if self.run.finished:
            leaks.check_finished(settings, self.corpora)
        else:
            checks.check_texts(self.data)
            self._check_sources()

    def _adopt(self, settings: Settings) -> None:
        self.settings, self.output_dir = settings, settings.output_folder
        self.corpus = self.corpora.get(settings)
        self.system = self.new_system()  # never fitted, so a plan holds no model
        self.data = RunData(settings, self.corpora, self.system)

    def new_system(self) -> System:
        """Build the run's system, which is not fitted yet."""
        system: System = parts.build(self.settings.system, self.settings, self.corpus.taxonomy)
        system.auto_precision = self.auto_precision
        return system

    def _identify(self) -> identity.Identity:
        windows = self._remembered(
            "windows", lambda: long_texts.in_windows(self.settings, self.system, self.corpora)
        )
        planned_teacher = self.teacher.identity if self.teacher else None
        stored_teacher = leaks.teacher_of(self.settings)
        return identity.run_identity(self.data, windows, stored_teacher, planned_teacher)

    @property
    def hash(self) -> str:
        """The hash is equal for runs with the same result, and ends the folder's name."""
        return digest(self.identity)

    @cached_property
    def training_key(self) -> str:
        """The training key is equal for runs with the same trained weights."""
        inputs = self._remembered(
            "inputs", lambda: identity.training_inputs(self.identity, self.data)
        )
        return digest([self.identity["training"], inputs])

    def _remembered(self, name: str, compute: Callable[[], T]) -> T:
        """Compute a fact about the texts once for all the plans that read them alike."""
        ignored = NOT_IN_READING if parts.is_ours(self.settings.system) else ()
        reading = repr([value for key, value in vars(self.settings).items() if key not in ignored])
        return self.corpora.remembered((name, reading), compute)

    def runs_of_same_training(self) -> list[Run]:
        """Return the finished runs that have this plan's weights, or had them."""
        runs = readable_runs(self.output_dir)
        return [run for run in runs if run.record.training_key == self.training_key]

    def lock(self) -> BaseFileLock:
        return locks.lock(self.output_dir, self.training_key)

    @property
    def precision(self) -> str:
        return self.system.wanted_precision

    @cached_property
    def twin(self) -> "TrainingPlan | None":
        """The twin is this plan in the other precision, where `auto` may still mean either."""
        is_open = self.settings.precision == "auto" and not self.auto_precision
        if is_open and self.system.has_precisions:
            other_precision = "fp32" if self.precision == "bf16" else "bf16"
            with suppress(UserError):  # it is unfinished, and can no longer be made
                twin = TrainingPlan(self._requested, self.corpora, self.remarks, other_precision)
                return twin if twin.hash != self.hash else None
        return None

    @cached_property
    def needs(self) -> list[Need]:
        folds = [
            Need("fold", TrainingPlan(settings, self.corpora, self.remarks, self.auto_precision))
            for settings in refitting.fold_settings(self.settings)
        ]
        teacher = [Need("teacher", self.teacher)] if self.teacher else []
        return [*self._sources, *folds, *teacher]

    @cached_property
    def _sources(self) -> list[Need]:
        return leaks.safe_sources(self.settings, self.corpora)

    def _check_sources(self) -> None:
        """Raise if a stored model that this run learns from has lost its weights."""
        if self._sources and not (self.twin and self.twin.run.finished):
            for need in self._sources:
                need.plan.is_done(needs_weights=True)

    def _plan_teacher(self) -> "TrainingPlan | None":
        if not self.settings.teacher.model:
            return None
        settings = teachers.settings_of_teacher(self.settings, self.corpora)
        return TrainingPlan(settings, self.corpora, (), self.auto_precision)

    @property
    def run(self) -> Run:
        """The run is the folder whose name ends in this plan's hash, however the name begins."""
        ending = f"-{self.hash}"
        default = self.output_dir / (self.name + ending)
        may_differ = self.output_dir.is_dir() and not default.exists()
        names = os.listdir(self.output_dir) if may_differ else []  # noqa: PTH208 (paths are slow)
        existing = min((name for name in names if name.endswith(ending)), default=None)
        return Run(self.output_dir / existing if existing else default)

    @cached_property
    def axes(self) -> dict[str, str]:
        """The axes are the choices that tell this run from others, in its name and in tables."""
        settings = self.settings
        weights = " ".join(f"{name}:{weight:g}" for name, weight in self.corpus.weights.items())
        return {
            "system": settings.system["name"],
            **self.system.axes(),
            **({"teacher": settings.teacher.name} if self.teacher else {}),
            "style": settings.style["name"],
            "threshold": settings.threshold["name"],
            **({} if settings.objective == HF1.name else {"metric": settings.objective}),
            "translate": settings.translate["name"] if self.data.translator else "none",
            "data": self.corpus.name,
            **({"weights": weights} if weights else {}),
            "seed": str(settings.seed),
            **({} if settings.fold is None else {"fold": str(settings.fold)}),
        }

    @property
    def name(self) -> str:
        """The name begins the run's folder, and leaves out the commonest choices."""
        unsaid = {"system": "finetune", "threshold": "global", "translate": "none"}
        words = [
            f"{key}{value}" if key in ("seed", "fold", "lr") else value
            for key, value in self.axes.items()
            if unsaid.get(key) != value
            and key not in ("teacher", "weights")
            and (key != "lr" or self.settings.lr is not None)
        ]
        words += [f"without-{self.corpus.left_out}"] if self.corpus.left_out else []
        words += ["refit"] if self.settings.refit else []
        words += ["taught"] if self.teacher else []
        name = "-".join([*words, *self.remarks]).replace(",", "+")
        name = re.sub(r"[^\w.=+-]+", "_", re.sub(r"[\[\]]", "", name), flags=re.ASCII)
        return name.lstrip(".")[:LONGEST_NAME]
