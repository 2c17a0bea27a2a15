"""A run on disk. The folder is the truth; formats/ describes its files."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import yaml

from persuasion.base.console import log
from persuasion.base.errors import UserError
from persuasion.base.files import read_versioned, remove, remove_abandoned, write_json, write_text
from persuasion.config.settings import CODE, Settings
from persuasion.data.taxonomy import LabelMatrix
from persuasion.execution import locks
from persuasion.execution.signals import HeldSignals
from persuasion.formats import early_runs
from persuasion.formats.result import RUN_FORMAT, Result
from persuasion.formats.run_files import BY_SPLIT, OWN_CODE, RunFiles
from persuasion.formats.saved_model import describe_model, is_whole
from persuasion.runs import cross_fitting
from persuasion.runs.card import model_card

NEEDED_BY = "needed by the run "
SINGLE_RUN = "a single run"
OUR_PINS = (NEEDED_BY, "ensemble ", "sweep ", SINGLE_RUN)  # other lines of keep.txt are a user's


class _Dumper(yaml.SafeDumper):
    """Quotes a name such as 1e3, which `--from` would read as a number."""


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+.\d_]+[eE][-+]?\d+$"), None
)


@dataclass(frozen=True)
class Run(RunFiles):
    """The folder of a run or of an ensemble."""

    @classmethod
    def open(cls, path: Path | str) -> "Run":
        """The finished run in that folder."""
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

    @cached_property
    def record(self) -> Result:
        return early_runs.upgraded(RunFiles(self.path))

    @cached_property
    def ranked_record(self) -> Result:
        """With `cross_fitted` and `constant`, which are worked out if they were not stored."""
        if self.record.cross_fitted is not None:
            return self.record
        near = [Run(self.path.parent / name) for name in cross_fitting.rests_on(self.record)]
        return cross_fitting.afterwards(self, near if all(one.readable for one in near) else [])

    @cached_property
    def result(self) -> dict[str, Any]:
        """Its result.json, as a dict."""
        found = read_versioned(self.path / "result.json", RUN_FORMAT) | {"metrics": self.metrics}
        if self.record.counted_implied_labels:
            found |= self.ranked_record.model_dump(include={"cross_fitted", "constant"})
        return found

    @property
    def metrics(self) -> dict[str, dict[str, Any]]:
        """The scores of each split that has gold labels."""
        return self.record.metrics

    @property
    def headline(self) -> dict[str, Any]:
        """The scores of the split that tables show."""
        return self.record.headline

    def predicted(self, split: str) -> tuple[list[str], LabelMatrix]:
        return early_runs.predicted(self, split)

    @property
    def validation_score(self) -> float:
        """Cross-fitted. Runs are compared by it."""
        found = self.ranked_record.cross_fitted
        return self.metrics["validation"][self.metric] if found is None else found

    @property
    def rank(self) -> tuple[bool, float]:
        """Among the seeds of a setting."""
        return self.model.is_dir(), self.validation_score

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def hash(self) -> str:
        return self.record.hash if self.readable else self.name.rpartition("-")[2]

    @property
    def metric(self) -> str:
        """The name of the metric by which everything in it was chosen."""
        return self.record.objective

    @property
    def is_ensemble(self) -> bool:
        return self.record.kind == "ensemble"

    @property
    def finished(self) -> bool:
        return (self.path / "result.json").is_file()

    @property
    def readable(self) -> bool:
        try:
            return bool(self.record)
        except (UserError, OSError):
            return False

    @property
    def is_a_run(self) -> bool:
        """Finished or not. A user's folder beside the runs is none."""
        named = re.fullmatch(r".+-[0-9a-f]{12}", self.name) and (self.path / "config.yaml").exists()
        return bool(named) or (self.finished and (self.path / "scores").is_dir())

    @property
    def state(self) -> str:
        if self.finished:
            return "finished" if self.readable and self.has_its_files() else "damaged"
        return "running" if self.is_running else "unfinished"

    @cached_property
    def settings(self) -> Settings | None:
        """Of a run without a result, as its config.yaml has them. An ensemble has none."""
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
        """Of the lock that a command holds while it works in this folder."""
        return f"run-{self.name.rpartition('-')[2]}"

    @property
    def model(self) -> Path:
        return self.path / "model"

    @property
    def has_weights(self) -> bool:
        """A damaged model counts as none, so it is trained again when it is needed."""
        return self.model.is_dir() and is_whole(self.model)

    @property
    def staging(self) -> Path:
        """A finished run that is trained again for its weights stays whole until the very end."""
        return self.path / ".staging"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    def is_done(self, needs_weights: bool) -> bool:
        """Raises if it is damaged."""
        return self.finished and bool(self.record) and (not needs_weights or self.has_weights)

    def clear_scratch(self) -> None:
        """Only for whoever holds the lock of its training."""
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
        # Renamed first, so that half a model never passes for a whole one.
        remove(self.staging)
        remove(self.model.rename(self.staging))

    def pin(self, holder: str) -> None:
        """Keep any sweep from deleting the weights."""
        holders = self.pins
        if holder not in holders:
            write_text(self.path / "keep.txt", "".join(f"{one}\n" for one in [*holders, holder]))

    @property
    def pins(self) -> list[str]:
        path = self.path / "keep.txt"
        return path.read_text(encoding="utf-8").splitlines() if path.exists() else []

    @property
    def foreign_files(self) -> list[str]:
        """What a user has put into its folder."""
        ours: tuple[str, ...] = (
            *BY_SPLIT,
            "model",
            "result.json",
            "config.yaml",
            "keep.txt",
            self.checkpoint.name,
        )
        if self.settings and any(CODE in part for part in self.settings.parts.values()):
            ours += (OWN_CODE,)
        return sorted(path.name for path in self.path.glob("[!.]*") if path.name not in ours)


def all_runs(output_dir: Path) -> list[Run]:
    return [run for run in map(Run, sorted(output_dir.glob("[!.]*"))) if run.is_a_run]


def finished_runs(output_dir: Path | str) -> list[Run]:
    """Every finished run and ensemble in that folder."""
    return [Run(path.parent) for path in sorted(Path(output_dir).glob("[!.]*/result.json"))]


def whole_runs(output_dir: Path | str) -> list[Run]:
    """Return the finished runs in that folder whose results can be read."""
    return [run for path in sorted(Path(output_dir).glob("[!.]*")) if (run := whole_run(path))]


def whole_run(path: Path) -> Run | None:
    """Return the finished run in that folder, if its result can be read.

    A sweep asks this of every cell after every cell, so an unchanged result is read only once.
    """
    try:
        status = (path / "result.json").stat()
    except OSError:
        return None
    run = _run_as_of(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return run if run.readable else None


@lru_cache(maxsize=4096)
def _run_as_of(path: Path, *stamp: int) -> Run:
    return Run(path)


def runs_to_show(output_dir: Path | str) -> list[Run]:
    """The finished runs, of which there must be one. A damaged one is named and passed over."""
    if not (runs := finished_runs(output_dir)):
        raise UserError(f"{output_dir} has no finished run. Train first, or give --runs DIR.")
    for run in (run for run in runs if not run.readable):
        log.warning("Passing over %s: its result is damaged, or newer than this release.", run.path)
    return [run for run in runs if run.readable]


def tidy(output_dir: Path) -> None:
    """Remove what a killed command left, and nothing that is still of use."""
    with suppress(OSError):  # a folder that is read-only, or that another command is tidying
        remove_abandoned(output_dir)
        for run in map(Run, filter(Path.is_dir, output_dir.glob("[!.]*"))):
            remove_abandoned(run.path)
            if (run.checkpoint.exists() or any(run.path.glob(".*"))) and run.readable:
                _tidy_finished(run)


def _tidy_finished(run: Run) -> None:
    with locks.if_free(run.path.parent, run.record.training_key) as free:
        if free:
            run.clear_scratch()
            # A checkpoint that is newer than the result is a training for weights that were gone.
            ended = (run.path / "result.json").stat().st_mtime
            if run.checkpoint.exists() and (
                run.has_weights or run.checkpoint.stat().st_mtime <= ended
            ):
                remove(run.checkpoint)


def members_of(ensemble: Run, output_dir: Path) -> list[Run]:
    folders = (output_dir, ensemble.path.parent)
    near = [[Run(one / name) for one in folders] for name in ensemble.record.members]
    members = [next((run for run in places if run.readable), None) for places in near]
    if None in members:
        raise UserError(
            f"{output_dir} lacks members of {ensemble.path}. Give --runs DIR, or output_dir=DIR."
        )
    return [run for run in members if run]


def singles_of(run: Run, output_dir: Path) -> list[Run]:
    """Itself, or the runs that it is an ensemble of."""
    members = members_of(run, output_dir) if run.is_ensemble else ()
    return [one for member in members for one in singles_of(member, output_dir)] or [run]
