"""This module opens a run's folder, which is the truth about it. `formats/` has its files."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from persuasion.base.console import log
from persuasion.base.errors import UserError
from persuasion.base.files import remove, write_json, write_text
from persuasion.config.settings import CODE, Settings
from persuasion.execution import locks
from persuasion.execution.signals import HeldSignals
from persuasion.formats.annotations import ANNOTATIONS, Annotations
from persuasion.formats.result import Result
from persuasion.formats.run_files import BY_SPLIT, OWN_CODE
from persuasion.formats.saved_model import describe_model, is_whole
from persuasion.formats.stored_run import StoredRun
from persuasion.runs.card import model_card
from persuasion.runs.update_curve import UPDATES

PINS = "keep.txt"  # each line names someone who needs the weights


class _Dumper(yaml.SafeDumper):
    """This dumper quotes a name such as 1e3, which `--from` would read as a number."""


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+.\d_]+[eE][-+]?\d+$"), None
)


@dataclass(frozen=True)
class Run(StoredRun):
    """A run is the folder of one training or ensemble, with its scores, labels and model.

    `run`, `find_run`, `finished_runs` and `Run.open` each give one. It loads no model.

    Attributes:
        path: The run's folder.

    Examples:
        >>> import persuasion
        >>> run = persuasion.run(persuasion.compose("data=demo", "system=tfidf", "tracking=false"))
        >>> ids, predicted = run.predicted("test")
        >>> predicted.shape == (len(ids), len(run.taxonomy.labels))
        True
        >>> sorted(run.metrics)
        ['test', 'test_ar', 'test_bg', 'test_mk', 'validation']
    """

    @classmethod
    def open(cls, path: Path | str) -> "Run":
        """Open the finished run in a folder.

        Args:
            path: The run's folder.

        Returns:
            The run.

        Raises:
            UserError: The folder holds no finished run.
        """
        run = cls(Path(path))
        if not run.finished:
            raise UserError(
                f"{path} is not a finished run: it has no result.json. Give a folder that "
                "`persuasion train` wrote, or run that command again to finish it."
            )
        return run

    @classmethod
    def holding(cls, model: Path) -> "Run | None":
        """Return the finished run in whose folder this saved model lies, if it does."""
        return run if model.name == "model" and (run := cls(model.parent)).readable else None

    @property
    def metrics(self) -> dict[str, dict[str, Any]]:
        """These are the scores of each split that has gold labels, by the split's name."""
        return self.record.metrics

    @property
    def headline(self) -> dict[str, Any]:
        """These are the scores of the split that tables show, such as `headline["hF1"]`."""
        return self.record.headline

    @property
    def validation_score(self) -> float:
        """Runs are compared by this cross-fitted score on validation."""
        score = self.ranked_record.cross_fitted
        return self.metrics["validation"][self.metric] if score is None else score

    @property
    def sort_key(self) -> tuple[bool, float]:
        """The seeds of a setting are ordered by this: first those with weights, then by score."""
        return self.model.is_dir(), self.validation_score

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def hash(self) -> str:
        return self.record.hash if self.readable else self.name.rpartition("-")[2]

    @property
    def metric(self) -> str:
        """This names the metric by which everything in the run was chosen."""
        return self.record.objective

    @property
    def tags(self) -> list[str]:
        """These are the words that `tags=` has given it, in alphabetical order."""
        return list(Annotations.read(self.path).tags)

    @property
    def note(self) -> str:
        """This is the text that `note=` has given it, or an empty one."""
        return Annotations.read(self.path).note

    @property
    def is_ensemble(self) -> bool:
        return self.record.kind == "ensemble"

    @property
    def finished(self) -> bool:
        return (self.path / "result.json").is_file()

    @property
    def is_a_run(self) -> bool:
        """This says whether the folder is a run's, finished or not, and not some user's folder."""
        is_named_so = (
            re.fullmatch(r".+-[0-9a-f]{12}", self.name) and (self.path / "config.yaml").exists()
        )
        return bool(is_named_so) or (self.finished and (self.path / "scores").is_dir())

    @property
    def state(self) -> str:
        if self.finished:
            return "finished" if self.readable and self.has_its_files() else "damaged"
        return "running" if self.is_running else "unfinished"

    @cached_property
    def settings(self) -> Settings | None:
        """These are its settings, from config.yaml if it has no result. An ensemble has none."""
        if self.readable:
            return None if self.is_ensemble else self.record.settings
        with suppress(OSError, yaml.YAMLError, UserError, TypeError, KeyError):
            return Settings.from_dict(yaml.safe_load((self.path / "config.yaml").read_bytes()))
        return None

    @property
    def is_running(self) -> bool:
        return locks.is_held(self.path.parent, self.lock_name)

    @property
    def lock_name(self) -> str:
        """This names the lock that a command holds while it works in the folder."""
        return f"run-{self.name.rpartition('-')[2]}"

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def has_weights(self) -> bool:
        """This says whether it has a whole model. A damaged one is trained again when needed."""
        return self.model.is_dir() and is_whole(self.model)

    @property
    def staging(self) -> Path:
        """New files are written here, so that a finished run stays whole until the very end."""
        return self.path / ".staging"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    def is_done(self, needs_weights: bool) -> bool:
        """Return whether the run is finished, with weights if they are needed. Raise if damaged."""
        return self.finished and bool(self.record) and (not needs_weights or self.has_weights)

    def clear_scratch(self) -> None:
        """Remove what an interrupted command left. The caller holds the training's lock."""
        for leftover in (self.staging, *self.path.glob(".*.partial"), *self.path.glob(".tmp*")):
            remove(leftover)

    @contextmanager
    def in_work(self, settings: dict[str, Any]) -> Iterator[None]:
        """Make the folder ready, and show other commands that it is in use."""
        with locks.lock(self.path.parent, self.lock_name):
            self._begin(settings)
            yield

    def _begin(self, settings: dict[str, Any]) -> None:
        self.clear_scratch()
        self.staging.mkdir(parents=True)
        if not self.finished:
            write_text(
                self.path / "config.yaml", yaml.dump(settings, None, _Dumper, sort_keys=False)
            )
        elif self.model.exists():
            log.warning("%s is damaged, and is made again.", self.model)

    def commit(self, result: Result) -> None:
        """Move the staged files in. All is written first, so a full disk harms nothing."""
        if (model := self.staging / "model").exists():
            describe_model(model, result, model_card(result))
        write_json(self.staging / "result.json", result.to_dict())
        own_code = [OWN_CODE] if (self.staging / OWN_CODE).exists() else []
        with HeldSignals():
            remove(self.path / "result.json")
            for name in (*BY_SPLIT, *own_code, "model", "result.json"):
                remove(self.path / name)
                if (self.staging / name).exists():
                    (self.staging / name).rename(self.path / name)
            remove(self.checkpoint)
            remove(self.staging)

    def drop_weights(self) -> None:
        """Delete the model, and keep the scores."""
        # Renamed first, so that half a model never passes for a whole one.
        remove(self.staging)
        remove(self.model.rename(self.staging))

    def pin(self, holder: str) -> None:
        """Keep any sweep from deleting the weights."""
        holders = self.pins
        if holder not in holders:
            write_text(self.path / PINS, "".join(f"{line}\n" for line in [*holders, holder]))

    @property
    def pins(self) -> list[str]:
        """These are the lines of keep.txt, each of which names someone who needs the weights."""
        path = self.path / PINS
        return path.read_text(encoding="utf-8").splitlines() if path.exists() else []

    @property
    def foreign_files(self) -> list[str]:
        """These are the names of the files that a user has put into the folder."""
        run_files = {*BY_SPLIT, "model", "result.json", "config.yaml", PINS, self.checkpoint.name}
        run_files |= {ANNOTATIONS, UPDATES}
        if self.settings and any(CODE in part for part in self.settings.parts.values()):
            run_files.add(OWN_CODE)
        return sorted(path.name for path in self.path.glob("[!.]*") if path.name not in run_files)
