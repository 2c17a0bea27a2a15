"""Running a list of cells to the end, whatever happens to some of them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from persuasion.config import EXECUTION_KEYS, Settings
from persuasion.console import log
from persuasion.errors import ModelUnavailable, UserError
from persuasion.files import digest
from persuasion.runs import locks
from persuasion.runs.execute import Busy, execute
from persuasion.runs.manifest import Entry, Manifest
from persuasion.runs.plan import Corpora, Plan, checked
from persuasion.runs.tracking import Tracker
from persuasion.sweeping import aftermath, grid, keep


@dataclass(frozen=True)
class Cell:
    overrides: grid.Overrides
    settings: Settings


class Sweep:
    def __init__(self, name: str, cells: Sequence[Cell], arguments: Sequence[str] = ()) -> None:
        self.cells = cells
        self.settings = cells[0].settings
        self.varying = grid.varying([cell.overrides for cell in cells])
        for key in {"output_dir", "keep", "dry_run", "tracking"}.intersection(self.varying):
            raise UserError(f"{key} holds for a whole sweep. Give it one value.")
        entries = [Entry(cell.overrides, cell.settings.to_dict()) for cell in cells]
        meant = [{k: v for k, v in e.settings.items() if k not in EXECUTION_KEYS} for e in entries]
        output_dir = Path(self.settings.output_dir).expanduser()
        self.manifest = Manifest(output_dir, name, digest(meant), list(arguments), entries)
        self.tracker = Tracker(self.settings.tracking)
        self._corpora = Corpora()
        self._plans: dict[int, Plan] = {}

    def run(self, send: Callable[[list[int]], None] | None = None) -> None:
        """Check, train what is missing, and settle whose weights stay. `send` trains elsewhere."""
        if send is None:
            locks.claim_gpus(self.manifest.output_dir, max(c.settings.devices for c in self.cells))
        self.check()
        with self.manifest.editing(refresh=False):
            to_do = self._in_state("pending")
        self.tracker.close_dead_runs()
        log.info("%d cells: %d to do.", len(self.cells), len(to_do))
        train = send or self._run_here
        if to_do:
            train(to_do)

        with self.manifest.editing():
            again = keep.lacking_weights(self.manifest, self.settings.keep)
            for cell in again:
                self.manifest.cells[cell].state = "pending"
        if again:
            log.info("Training %d cells again, since their weights are needed.", len(again))
            train(again)
        self.prune()
        keep.pin_borrowed(self.manifest, self.settings.keep)
        for entry in self.manifest.cells:
            if run := self.manifest.run_of(entry):
                self.tracker.mirror(run)

    def check(self) -> None:
        """Before any training: bad settings or data stop all; a missing model stops its cells."""
        for cell in self.cells:
            checked(cell.settings)
            self._corpora.get(cell.settings)
        unavailable: dict[str, str] = {}
        reported = set()
        for number, entry in enumerate(self.manifest.cells):
            models = digest([entry.settings[key] for key in ("system", "model", "translate")])
            try:
                if models in unavailable:
                    raise ModelUnavailable(unavailable[models])
                plan = self.plan(number)
                run = plan.run
                key = run.result["training_key"] if run.finished else plan.training_key
            except ModelUnavailable as error:
                entry.state = "unavailable"
                entry.reason = unavailable[models] = str(error)
                continue
            entry.run, entry.training_key = run.name, key
            entry.state = "done" if run.finished else "pending"
            if not run.finished and plan.identity["data"] not in reported:
                reported.add(plan.identity["data"])
                log.info("\n".join(plan.data_report()))

    def plan(self, number: int) -> Plan:
        if number not in self._plans:
            cell = self.cells[number]
            remarks = grid.remarks(
                {k: cell.overrides[k] for k in self.varying if k in cell.overrides}
            )
            self._plans[number] = Plan(cell.settings, self._corpora, remarks)
        return self._plans[number]

    def run_cell(self, number: int, wait: bool = True) -> None:
        """Run one cell and note its outcome. Only `Busy` and a stop signal get out."""
        state, reason, name = "done", None, None
        try:
            plan = self.plan(number)
            with self.manifest.editing():
                wanted = number in keep.lacking_weights(self.manifest, self.settings.keep)
            need_weights = wanted or self.settings.keep == "all"
            name = execute(plan, self.tracker, need_weights, self.manifest.hash, wait).name
        except Busy:
            raise
        except Exception as error:
            state = "unavailable" if isinstance(error, ModelUnavailable) else "failed"
            reason = aftermath.reason(
                error, self.manifest.path.with_suffix(f".cell{number + 1}.log")
            )
            log.error("Cell %d failed: %s", number + 1, reason)
        aftermath.free_memory()
        self._note(number, state, reason, name)

    def prune(self) -> None:
        with suppress(OSError), self.manifest.editing():
            keep.prune(self.manifest, self.settings.keep)

    def fail_pending(self, cells: list[int], reason: str) -> None:
        with self.manifest.editing():
            for number in set(cells).intersection(self._in_state("pending")):
                self.manifest.cells[number].state = "failed"
                self.manifest.cells[number].reason = reason

    def _run_here(self, cells: list[int]) -> None:
        """First whatever no other command is training, then wait for the rest."""
        busy = []
        for position, number in enumerate(cells, 1):
            log.info("[%d/%d] %s", position, len(cells), self.describe(number))
            try:
                self.run_cell(number, wait=False)
            except Busy:
                log.info("Another command has it.")
                busy.append(number)
            self.prune()
        for number in busy:
            self.run_cell(number)

    def describe(self, number: int) -> str:
        overrides = self.cells[number].overrides
        return " ".join(f"{key}={overrides[key]}" for key in self.varying if key in overrides)

    def _in_state(self, state: str) -> list[int]:
        return [number for number, cell in enumerate(self.manifest.cells) if cell.state == state]

    def _note(self, number: int, state: str, reason: str | None, run: str | None) -> None:
        def change() -> None:
            entry = self.manifest.cells[number]
            entry.state, entry.reason, entry.run = state, reason, run or entry.run

        try:
            with self.manifest.editing():
                change()
        except OSError:  # a full disk; the summary must still name the cell
            change()
