"""This module runs a grid's cells to the end, whatever happens to some of them."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property

from persuasion.base.console import explain_and_log, log, pluralize
from persuasion.base.errors import ModelUnavailable, UserError
from persuasion.base.files import digest
from persuasion.catalog.manifest import Cell, Manifest
from persuasion.config.parts import with_stamps
from persuasion.config.settings import Settings
from persuasion.corpora.described import has_no_texts
from persuasion.corpora.loading import Corpora, missing_evaluation
from persuasion.corpora.split_files import NO_FILE
from persuasion.formats.hashes import cell_identity
from persuasion.pipeline.checks import refuse_idle_settings
from persuasion.pipeline.freeing import free_memory
from persuasion.pipeline.notes import data_report
from persuasion.pipeline.plan import Request
from persuasion.pipeline.precision import PrecisionChoice
from persuasion.pipeline.prefetching import prefetch
from persuasion.pipeline.recipes import with_recipes
from persuasion.pipeline.scheduler import Busy, finish
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.runs.annotations import annotate
from persuasion.runs.folder import Run
from persuasion.runs.tidying import tidy
from persuasion.sweeps import axes, keep
from persuasion.tracking.tracker import Tracker

SPARE_BYTES = 5 * 10**9


class Grid:
    """A grid checks, trains and records the cells of a sweep.

    `here` says whether this machine trains, or one that a launcher finds. `precision` is that in
    which the work began, where its caller knows that.
    """

    def __init__(
        self,
        name: str,
        overrides: Sequence[axes.Overrides],
        settings: Sequence[Settings],
        arguments: Sequence[str] = (),
        here: bool = True,
        precision: str | None = None,
    ) -> None:
        self._corpora = Corpora()
        refuse_idle_settings(settings)
        settings = with_recipes(list(map(with_stamps, settings)), self._corpora)
        overrides = list(map(axes.without_annotations, overrides))
        self.overrides, self.all_settings, self.here = overrides, settings, here
        self.settings, self.varying = settings[0], axes.varying_keys(overrides)
        for key in {"output_dir", "keep", "dry_run", "tracking"}.intersection(self.varying):
            raise UserError(f"{key} holds for a whole sweep. Give it one value.")
        cells = list(map(Cell, overrides, map(Settings.to_dict, settings)))
        grid_hash = digest(list(map(cell_identity, settings)))
        self.manifest = Manifest(
            self.settings.output_folder, name, grid_hash, list(arguments), cells
        )
        self.tracker = Tracker(self.settings.tracking)
        self.in_work = ExitStack()  # holds the sweep's sign, from when it has passed its check
        self._plans: dict[int, TrainingPlan] = {}
        self.precision = PrecisionChoice(self.settings.output_folder, here, precision)

    def run(self, send: Callable[[list[int]], None] | None = None) -> None:
        """Check, train what is missing, and settle whose weights stay. `send` trains elsewhere."""
        self.check()
        self.in_work.enter_context(self.manifest.in_use_lock())
        tidy(self.manifest.output_dir)
        with self.manifest.editing(refresh=False):
            to_do = self._in_state("pending")
        for cell, settings in zip(self.manifest.cells, self.all_settings, strict=True):
            if finished := self.manifest.run_of(cell):
                annotate(finished, settings)
        self.tracker.close_dead_runs()
        log.info("%s: %d to do.", pluralize(len(self.overrides), "cell"), len(to_do))
        train = send or self._run_here
        if to_do:
            train(to_do)

        with self.manifest.editing():
            again = keep.lacking_weights(self.manifest, self.settings.keep)
            for number in again:
                self.manifest.cells[number].state = "pending"
        if again:
            log.info("Training %d cells again, since their weights are needed.", len(again))
            train(again)
        if send:
            self.tracker.close_dead_runs()  # those of the jobs that died
        self.free_weights()
        for cell in self.manifest.cells:  # a copy of this command may have put it on its own list
            if cell.state == "pending" and self.manifest.run_of(cell):
                cell.state = "done"
        keep.pin_borrowed(self.manifest, self.settings.keep)
        for run in self.manifest.runs():
            self.tracker.mirror(run)

    def check(self) -> None:
        """Plan all cells. Bad settings or data stop them all, and a missing model its own."""
        available, reported = self._plan_available_cells(), set()
        self.precision.prefer_begun(map(self._own_plan, available))
        for number in available:
            cell, run = self.manifest.cells[number], (plan := self.plan(number)).run
            try:
                key = run.record.training_key if run.readable else plan.training_key
                if self.here and not run.finished and key not in self.precision.trainings:
                    plan.system.check_machine()
            except ModelUnavailable as error:
                cell.state, cell.reason = "unavailable", str(error)
                continue
            cell.run, cell.training_key = run.name, key
            cell.state = "done" if run.readable else "pending"
            if not run.finished and plan.identity["data"] not in reported:
                reported.add(plan.identity["data"])
                log.info("\n".join(data_report(plan)))

    def _plan_available_cells(self) -> list[int]:
        """Return the cells whose models can be had, and mark the others as unavailable."""
        reasons: dict[str, str] = {}
        available = []
        for number, cell in enumerate(self.manifest.cells):
            models = digest([cell.settings[key] for key in ("system", "model", "translate")])
            try:
                if models in reasons:
                    raise ModelUnavailable(reasons[models])
                self._own_plan(number)
                available.append(number)
            except ModelUnavailable as error:
                cell.state, cell.reason = "unavailable", reasons.setdefault(models, str(error))
        return available

    def plan(self, number: int, needs_weights: bool = False) -> TrainingPlan:
        """Return the cell's plan, in the precision in which it has come furthest."""
        return self.precision.choose(self._own_plan(number), needs_weights)

    def plan_for_any_machine(self, number: int) -> TrainingPlan:
        """Return the cell's plan in bf16 if it has one, whose hashes name its job on a cluster."""
        plan = self._own_plan(number)
        return plan.twin if plan.twin and plan.twin.precision == "bf16" else plan

    def _own_plan(self, number: int) -> TrainingPlan:
        if number not in self._plans:
            remarks = axes.remarks(self.varied(number))
            self._plans[number] = TrainingPlan(self.all_settings[number], self._corpora, remarks)
        return self._plans[number]

    def run_cell(self, number: int, wait: bool = True) -> None:
        """Run one cell and note its outcome. Only `Busy` and a stop signal get out."""
        state, reason, run = "done", None, None
        try:
            with self.manifest.reading():
                is_finished = self.manifest.run_of(self.manifest.cells[number]) is not None
                lacks_weights = is_finished and number in keep.lacking_weights(
                    self.manifest, self.settings.keep
                )
            need_weights = lacks_weights or self.settings.keep == "all"
            plan = self.plan(number, need_weights)
            run = finish(plan, Request(self.tracker, need_weights, self.manifest.hash, waits=wait))
        except Busy:
            raise
        except Exception as error:
            state = "unavailable" if isinstance(error, ModelUnavailable) else "failed"
            reason = explain_and_log(
                error, self.manifest.path.with_suffix(f".cell{number + 1}.log")
            )
            log.error("Cell %d failed: %s", number + 1, reason)
        if not run:  # a training that ends frees its own
            free_memory()
        self._note(number, state, reason, run)

    def free_weights(self) -> None:
        with suppress(OSError), self.manifest.reading():
            room = self._room_to_leave() if self.awaited_splits else math.inf
            keep.free_unwanted(self.manifest, self.settings.keep, room)

    @cached_property
    def awaited_splits(self) -> list[str]:
        """These are the evaluation splits that the data still lacks, for which all weights stay."""
        if self.settings.keep != "best":
            return []
        scored = (cell for cell in self.all_settings if cell.evaluate and not has_no_texts(cell))
        corpora = (
            self._corpora.as_on_disk(cell.data) for cell in scored if cell.data.test != NO_FILE
        )
        missing = (name for corpus in corpora for name in missing_evaluation(corpus))
        return list(dict.fromkeys(missing))

    def _room_to_leave(self) -> int:
        """Return the bytes that the trainings still to come may need at once, and a margin."""
        needs = [0]
        for number in self._in_state("pending"):
            with suppress(UserError):
                if use := self.plan(number).system.disk_use():
                    needs.append(use.at_most)
        folders = (self.manifest.output_dir / cell.run for cell in self.manifest.cells if cell.run)
        at_once = 1 + sum(Run(folder).is_running for folder in folders)
        return SPARE_BYTES + sum(sorted(needs, reverse=True)[:at_once])

    def download(self, cells: Sequence[int]) -> dict[int, list[str] | None]:
        """Fetch each cell's models and return their files. A cell that cannot is left out."""
        fetched = {}
        for number in cells:
            try:
                fetched[number] = prefetch(self.plan(number))
            except ModelUnavailable as error:
                self._note(number, "unavailable", str(error), None)
        return fetched

    def settle(self, cells: Sequence[int], reason: str) -> None:
        """Note how a job's cells have ended. Those that it left undone have failed."""
        with self.manifest.reading():
            pending = set(self._in_state("pending"))
            lacking = keep.lacking_weights(self.manifest, self.settings.keep)
        for number in cells:
            run = self.plan(number).run
            if run.readable and run.is_done(
                number in lacking
            ):  # perhaps by the job of another sweep
                self._note(number, "done", None, run)
                annotate(run, self.all_settings[number])
                self.tracker.mirror(run)
            elif number in pending:
                log.error("Cell %d failed: %s", number + 1, reason)
                self._note(number, "failed", reason, None)

    def _run_here(self, cells: list[int]) -> None:
        """Train the cells that no other command is training, and then wait for the rest."""
        busy = []
        for position, number in enumerate(cells, 1):
            log.info("[%d/%d] %s", position, len(cells), axes.as_command_line(self.varied(number)))
            try:
                self.run_cell(number, wait=False)
            except Busy:
                log.info("Another command has it.")
                busy.append(number)
            self.free_weights()
        for number in busy:
            self.run_cell(number)

    def varied(self, number: int) -> axes.Overrides:
        """Return the cell's overrides of the keys that vary in this grid."""
        overrides = self.overrides[number]
        return {key: overrides[key] for key in self.varying if key in overrides}

    def choices(self, cell: Cell) -> list[str]:
        """Return the cell's value for each varying key, as a table shows it."""
        return [re.sub(r"\\(\W)", r"\1", cell.overrides.get(key, "")) for key in self.varying]

    def _in_state(self, state: str) -> list[int]:
        return [number for number, cell in enumerate(self.manifest.cells) if cell.state == state]

    def _note(self, number: int, state: str, reason: str | None, run: Run | None) -> None:
        news = {"state": state, "reason": reason}
        if run:
            news |= {"run": run.name, "training_key": run.record.training_key}
        vars(self.manifest.cells[number]).update(news)  # for the summary, even if the disk is full
        with suppress(OSError), self.manifest.editing():
            vars(self.manifest.cells[number]).update(news)
