"""This module defines plans, which name the runs that they need and so form a graph."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from persuasion.config.settings import Settings
from persuasion.formats.saved_model import DESCRIPTION, WEIGHTS, model_folder
from persuasion.runs.folder import Run
from persuasion.systems.base import Epoch
from persuasion.tracking.tracker import Tracker

Watch = Callable[[list[Epoch]], None]  # sees the epochs so far, and may raise `Pruned`


class Request(NamedTuple):
    """A request says who wants a run, and what of it."""

    tracker: Tracker
    needs_weights: bool = False
    sweep: str | None = None
    watch: Watch | None = None
    waits: bool = True  # for another command that has the same training; else `Busy` is raised


class Need(NamedTuple):
    """A need is a run that must be finished first, with the role that it plays."""

    role: Literal["fold", "teacher", "start", "member"]
    plan: "Plan"

    @property
    def is_learnt_from(self) -> bool:
        """This says whether its weights must be there, and what it has seen is passed on."""
        return self.role in ("teacher", "start")


class Plan(ABC):
    """A plan is a run before it is made."""

    @property
    @abstractmethod
    def run(self) -> Run:
        """The run is the plan's folder, as it is now."""

    @property
    @abstractmethod
    def needs(self) -> Sequence[Need]: ...

    def is_done(self, needs_weights: bool) -> bool:
        return self.run.is_done(needs_weights)

    def needed(self, role: str) -> list[Run]:
        """Return the runs that the plan needs in that role."""
        return [need.plan.run for need in self.needs if need.role == role]

    def walk(self) -> Iterator["Plan"]:
        """Yield the plans that must be made for this one, in order, and then this one."""
        for need in self.needs:
            if not isinstance(need.plan, Stored):
                yield from need.plan.walk()
        yield self


@dataclass(frozen=True)
class Stored(Plan):
    """A stored plan is a run or a saved model on disk, which is never made again."""

    path: Path

    @property
    def run(self) -> Run:
        in_a_run = self.path.name == "model" and Run(self.path.parent).finished
        return Run(self.path.parent if in_a_run else self.path)

    @property
    def needs(self) -> list[Need]:
        """These are the runs that it rests on. An ensemble's members are taken to lie beside it."""
        if settings := (run := self.run).settings:
            return named_in(settings)
        names = run.record.members if run.readable else ()
        return [Need("member", Stored(run.path.parent / name)) for name in names]

    def is_done(self, needs_weights: bool) -> bool:
        if needs_weights:
            model_folder(self.path)  # raises if they are gone
        return True


def named_in(settings: Settings) -> list[Need]:
    """Return the earlier models that a run with these settings learns from."""
    teacher, start = (
        settings.model.teacher,
        settings.model.start_from or _saved_model_behind(settings),
    )
    needs = [Need("teacher", Stored(Path(teacher).expanduser()))] if teacher else []
    return needs + ([Need("start", Stored(Path(start).expanduser()))] if start else [])


def _saved_model_behind(settings: Settings) -> Path | None:
    """Return the saved model whose trained backbone `model.name` points into, if it does."""
    weights = Path(settings.model.name).expanduser().absolute().parent
    inside = settings.fine_tunes and weights.name == WEIGHTS
    return weights.parent if inside and (weights.parent / DESCRIPTION).is_file() else None
