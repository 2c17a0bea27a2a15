"""The mirror of the run folders in MLflow. If it fails, runs go on and `sync` fills it later."""

import json
import logging
import os
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlencode

from filelock import BaseFileLock, FileLock

from persuasion.base.console import log
from persuasion.base.errors import Pruned, UserError
from persuasion.base.files import digest
from persuasion.execution import locks, sharing
from persuasion.formats.result import Header, Result
from persuasion.runs.folder import Run
from persuasion.systems.base import Epoch
from persuasion.tracking import store, view
from persuasion.tracking.store import without_secrets

if TYPE_CHECKING:
    from pandas import DataFrame

DEFAULTS = {
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",  # by default a dead server stalls a run for minutes
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
VIEW_TAG = "mlflow.sharedViewState.scores"
FAILURE = (
    "MLflow at %s failed (%s). The run folders are whole: `persuasion sync` fills it from them."
)
SHARED_NAMES = ("loss", "lr", "threshold")
HASH, FINISHED = "persuasion.hash", "persuasion.finished_at"
SEARCH, STANDINGS = "persuasion.search", "persuasion.standings"
FOLDER, TRAINING_KEY = "persuasion.folder", "persuasion.training_key"
SEARCH_FOLDER = "persuasion.search_folder"
FILES = "persuasion.files"  # set once the config, the card and the plot are there


def import_mlflow() -> Any:
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    return mlflow


def _forgiving(method: Callable[..., None]) -> Callable[..., None]:
    """Whatever the store raises, training must go on. After one failure, we stop asking."""

    @wraps(method)
    def attempt(self: "Tracker", *arguments: Any, **options: Any) -> None:
        try:
            if self.enabled and not self.failure:
                method(self, *arguments, **options)
        except Exception as error:
            self.failure = without_secrets(str(error)).partition("\n")[0][:200]
            log.warning(FAILURE, without_secrets(self.uri), self.failure)

    return attempt


class LiveRun(NamedTuple):
    """The run that is training, and its MLflow run."""

    run: Run
    header: Header
    history: list[Epoch]
    run_id: str
    logged: view.Curve  # before this process took it up


class Tracker:
    def __init__(self, enabled: bool = True) -> None:
        self.enabled = enabled
        self.uri = store.tracking_uri()
        self.failure: str | None = None
        self.dropped = 0
        self._training: LiveRun | None = None
        self._moved_from: set[Path] = set()

    @contextmanager
    def running(self, run: Run, header: Header) -> Iterator[None]:
        """Show the run as running. An interrupted run goes on under the same MLflow id."""
        self._start(run, header)
        try:
            yield
        except BaseException as error:
            stopped = isinstance(error, Pruned) or not isinstance(error, Exception)
            self._end("KILLED" if stopped else "FAILED")
            raise

    @_forgiving
    def epoch(self, record: Epoch) -> None:
        training = self._training
        assert training
        training.history.append(record)
        if view.contradicts(training.logged, training.history):  # it began again, and differs
            self.client.set_terminated(training.run_id, "KILLED")
            self._open(training.run, training.header, training.history)
        else:
            self._log_epochs(training.run_id, [record], training.logged)

    @_forgiving
    def mirror(self, run: Run, thorough: bool = False) -> None:
        """Make MLflow show this finished run. If it does, only a `thorough` look adds to that."""
        result = run.record
        if not thorough and store.has_run(self.uri, FINISHED, result.finished_at):
            return
        with locks.lock(run.path.parent, f"mlflow-{result.hash}"):
            ended = datetime.fromisoformat(result.finished_at).timestamp()
            entry = self._entry(run, result, result.history, round(1000 * (ended - result.seconds)))
            run_id, shown = entry.info.run_id, (entry.data.tags.get(FINISHED), entry.info.status)
            figures = view.metrics(run.ranked_record).items()
            whole = self._has_files(entry) and dict(figures).keys() <= entry.data.metrics.keys()
            is_right = view.has_same_scores(entry.data.metrics, run.ranked_record)
            if shown != (result.finished_at, "FINISHED") or not (whole and is_right):
                self._log_files(run_id, run)
                self._log_epochs(run_id, result.history, self._curve(entry))
                self._log(run_id, [(key, value, 0) for key, value in figures])
                self._log(run_id, tags={FINISHED: result.finished_at, **view.tags(result)})
                self.client.set_terminated(run_id, "FINISHED", round(1000 * ended))

    @_forgiving
    def rank(self, standings: Mapping[str, view.Standing]) -> None:
        """Show the standings of the runs with these hashes."""
        stamp = digest(standings)
        if "client" not in vars(self) and store.has_tag(self.uri, STANDINGS, stamp):
            return
        with self._alone:
            for entry in self.entries():
                run_id, shown = entry.info.run_id, entry.data.tags
                if (own := standings.get(shown[HASH])) and own.finished_at == shown.get(FINISHED):
                    for tag in filter(view.is_of_a_standing, shown.keys() - own.tags.keys()):
                        self.client.delete_tag(run_id, tag)
                    moved = own.rank and entry.data.metrics.get(view.RANK) != own.rank
                    news = {key: one for key, one in own.tags.items() if shown.get(key) != one}
                    self._log(run_id, [(view.RANK, own.rank or 0, 0)] if moved else None, tags=news)
            self.client.set_experiment_tag(self.experiment_id, STANDINGS, stamp)

    @_forgiving
    def nest(self, search: Path, tags: dict[str, dict[str, str]], best: dict[str, float]) -> None:
        """Tag the runs with these hashes, and put them under the parent for the search's file."""
        own_hash = search.stem.rpartition("-")[2]
        with locks.lock(search.parent.parent, f"mlflow-{own_hash}"):
            known = self._search(f"tags.`{SEARCH}` = '{own_hash}'")
            parent = next((one for one in known if not _is_elsewhere(one, search.parents[1])), None)
            own_tags = {SEARCH: own_hash, SEARCH_FOLDER: str(search.parent.resolve())}
            parent = parent or self.client.create_run(
                self.experiment_id, None, own_tags, search.stem
            )
            news = [(key, v, 0) for key, v in best.items() if parent.data.metrics.get(key) != v]
            self._log(parent.info.run_id, news)
            self.client.set_terminated(parent.info.run_id, "FINISHED")  # it only holds the others
            for run_hash, own in tags.items():
                wanted = own | {"mlflow.parentRunId": parent.info.run_id, "search": search.stem}
                for entry in self._with_hash(run_hash):
                    if _is_elsewhere(entry, search.parent.parent):
                        continue
                    if not wanted.items() <= entry.data.tags.items():
                        self._log(entry.info.run_id, tags=wanted)
                    unended = entry.info.status in ("RUNNING", "FAILED")
                    if own["trial_state"] == "pruned" and unended:
                        self.client.set_terminated(entry.info.run_id, "KILLED")

    @_forgiving
    def close_dead_runs(self) -> None:
        """After `kill -9` a run would stay RUNNING for ever. Its free lock gives it away."""
        for entry in self._search("attributes.status = 'RUNNING'"):
            tags, run_id = entry.data.tags, entry.info.run_id
            if FOLDER in tags and (folder := Path(tags[FOLDER])).parent.is_dir():
                with locks.if_free(folder.parent, tags[TRAINING_KEY]) as free:
                    if free and self.client.get_run(run_id).info.status == "RUNNING":
                        self.client.set_terminated(run_id, "KILLED")

    @_forgiving
    def drop_gone(self, output_dir: Path, only: Collection[str] | None = None) -> None:
        """Move to MLflow's bin the runs that this folder no longer has, or `only` these of them."""
        for entry in list(self.entries()):
            folder, status = _folder_of(entry), entry.info.status
            if only is not None and folder.name not in only:
                continue
            was_here = folder.parent in self._moved_from and not folder.parent.exists()
            if (was_here or folder.parent == output_dir.resolve()) and not folder.exists():
                if status == "RUNNING":
                    self.client.set_terminated(entry.info.run_id, "KILLED")
                if entry.data.tags.get("trial_state") != "pruned":  # its curve is only here
                    self.client.delete_run(entry.info.run_id)
                    self.dropped += 1

    def attach_model(self, run: Run, folder: Path, name: str | None) -> str:
        """Add an export to its run's files, and register it if it has a name. Returns its URI."""
        self.mirror(run)
        try:
            run_id = self._entry(run, run.record, run.record.history).info.run_id
            place = f"exports/{digest([(folder / 'MLmodel').read_text('utf-8')])}"
            self.client.log_artifacts(run_id, str(folder), place)
            if not name:
                return f"runs:/{run_id}/{place}"
            with suppress(import_mlflow().MlflowException):  # it may be there already
                self.client.create_registered_model(name)
            source = f"{self.client.get_run(run_id).info.artifact_uri}/{place}"
            version = self.client.create_model_version(name, source, run_id).version
        except Exception as error:
            reason = without_secrets(str(error)).partition("\n")[0][:200]
            raise UserError(f"{folder} is written, but MLflow did not take it: {reason}") from None
        return f"models:/{name}/{version}"

    def entries(self, condition: str = "") -> Iterator[Any]:
        """MLflow's runs that stand for one of ours."""
        page = None
        while True:
            found = self._search(condition, page)
            yield from (entry for entry in found if HASH in entry.data.tags)
            if not (page := found.token):
                return

    def table(self) -> dict[str, Any]:
        return view.table(list(self.entries()))

    def runs_page(self, sweep: str | None = None, shared: bool = False) -> str:
        """The UI's path to the table of runs. On a remote server it is a shared view."""
        table = self.table() | {
            "searchFilter": f"tags.`{view.sweep_tag(sweep)}` != ''" if sweep else ""
        }
        query = {
            key: json.dumps(one).strip('"')
            for key, one in table.items()
            if key != "selectedColumns"
        }
        if shared:
            with suppress(Exception):  # a server that lets us only read
                self.client.set_experiment_tag(self.experiment_id, VIEW_TAG, json.dumps(table))
            query = {"workflowType": "machine_learning", "viewStateShareKey": "scores"}
        return f"/#/experiments/{self.experiment_id}/runs?{urlencode(query)}"

    @cached_property
    def client(self) -> Any:
        mlflow = import_mlflow()
        with self._alone:  # processes that make a new database together break it
            if database := store.database_of(self.uri):
                store.create_if_new(database, mlflow.MlflowClient)
                store.relocate(database, store.experiment_name(), FOLDER)
            return mlflow.MlflowClient(self.uri)

    @cached_property
    def experiment_id(self) -> str:
        name, client = store.experiment_name(), self.client
        with self._alone:
            if client.get_experiment_by_name(name) is None:
                # Without this tag the UI opens on its GenAI view, which shows no runs.
                tags = {"mlflow.experimentKind": "custom_model_development"}
                try:
                    client.create_experiment(name, store.files_uri(self.uri, name), tags)
                except Exception:  # another machine may have been first
                    if client.get_experiment_by_name(name) is None:
                        raise
            experiment = client.get_experiment_by_name(name)
            if experiment.lifecycle_stage == "deleted":  # its name stays taken
                log.info("Restoring the MLflow experiment %r, which was deleted.", name)
                client.restore_experiment(experiment.experiment_id)
            return experiment.experiment_id

    @_forgiving
    def _start(self, run: Run, header: Header) -> None:
        self._open(run, header, [])

    def _open(self, run: Run, header: Header, history: list[Epoch]) -> None:
        entry = self._entry(run, header, history)
        self._training = LiveRun(run, header, history, entry.info.run_id, self._curve(entry))
        self.client.update_run(entry.info.run_id, status="RUNNING")
        self._log_epochs(entry.info.run_id, history, self._training.logged)

    @_forgiving
    def _end(self, status: str) -> None:
        assert self._training
        self.client.set_terminated(self._training.run_id, status)

    def _entry(
        self, run: Run, result: Header, history: Sequence[Epoch], began: int | None = None
    ) -> Any:
        """Return the MLflow run that shows this run and no other, which may be a new one."""
        entry = None
        for candidate in self._with_hash(result.hash):
            if _may_be_of(candidate, run) and self._agrees(candidate, result, history):
                entry = entry or candidate
            elif _folder_of(candidate) == run.path.resolve():  # of what was here before
                self.client.delete_run(candidate.info.run_id)
        if entry is None:
            tags = {HASH: result.hash, TRAINING_KEY: result.training_key}
            name = f"{result.hash[:6]} {run.name}"  # the table shows only a name's start
            tags[FOLDER] = str(run.path.resolve())
            entry = self.client.create_run(self.experiment_id, began, tags, name)
        run_id = entry.info.run_id
        if not (was := _folder_of(entry)).exists():  # it was moved
            self._moved_from.add(was.parent)
            self._log(run_id, tags={FOLDER: str(run.path.resolve())})
        # MLflow refuses to change a parameter, and names such as the recipe's may differ.
        parameters = view.parameters(result).items()
        self._log(run_id, params={k: v for k, v in parameters if k not in entry.data.params})
        return entry

    def _agrees(self, entry: Any, result: Header, history: Sequence[Epoch]) -> bool:
        """Return whether nothing that the entry shows differs from this run, as far as it is."""
        curve, has_ended = self._curve(entry), isinstance(result, Result)
        if view.contradicts(curve, history, has_ended):
            return False
        if not isinstance(result, Result) or entry.data.tags.get(FINISHED) in (
            None,
            result.finished_at,
        ):
            return True
        return view.has_same_scores(entry.data.metrics, result)

    def _curve(self, entry: Any) -> view.Curve:
        keys = filter(view.is_of_an_epoch, entry.data.metrics)
        rows = (
            row for key in keys for row in self.client.get_metric_history(entry.info.run_id, key)
        )
        return {(row.key, row.step): row.value for row in rows}

    def _with_hash(self, run_hash: str) -> Any:
        return self._search(f"tags.`{HASH}` = '{run_hash}'")

    def _has_files(self, entry: Any) -> bool:
        is_local = entry.info.artifact_uri.startswith(("file:", "/"))
        return FILES in entry.data.tags and bool(
            not is_local or self.client.list_artifacts(entry.info.run_id)
        )

    def _log_files(self, run_id: str, run: Run) -> None:
        """A server may take figures and no files."""
        try:
            with tempfile.TemporaryDirectory() as folder:
                for name, content in view.files(run).items():
                    Path(folder, name).write_bytes(content)
                self.client.log_artifacts(run_id, folder)
            self._log(run_id, tags={FILES: "1"})
        except Exception as error:
            log.warning("MLflow took no files: %s", without_secrets(str(error))[:200])

    def _log_epochs(self, run_id: str, records: Sequence[Epoch], logged: view.Curve) -> None:
        new = [record for record in records if ("epoch", int(record["epoch"])) not in logged]
        figures = ((view.epoch_metrics(row), int(row["epoch"])) for row in new)
        self._log(run_id, [(key, one, step) for own, step in figures for key, one in own.items()])

    def _log(
        self,
        run_id: str,
        metrics: list[tuple[str, float, int]] | None = None,
        params: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        from mlflow.entities import Metric, Param, RunTag

        now = int(time.time() * 1000)
        if metrics or params or tags:
            self.client.log_batch(
                run_id,
                [Metric(key, value, now, step) for key, value, step in metrics or ()],
                [Param(*item) for item in (params or {}).items()],
                [RunTag(*item) for item in (tags or {}).items()],
            )

    def _search(self, condition: str, page: str | None = None) -> Any:
        return self.client.search_runs([self.experiment_id], condition, page_token=page)

    @cached_property
    def _alone(self) -> BaseFileLock:
        """MLflow looks before it inserts, so of two who add the same thing at once, one fails."""
        if database := store.database_of(self.uri):
            return FileLock(f"{database}.lock")
        return sharing.machine_lock(f"mlflow-{digest(self.uri)}")


def _folder_of(entry: Any) -> Path:
    tags = entry.data.tags
    return Path(tags.get(FOLDER) or tags.get(SEARCH_FOLDER, ""))


def _is_elsewhere(entry: Any, output_dir: Path) -> bool:
    folder = _folder_of(entry)
    return folder.is_absolute() and folder.exists() and folder.parent != output_dir.resolve()


def _may_be_of(entry: Any, run: Run) -> bool:
    """Return whether the entry is of this folder, or of one that was moved or copied here."""
    folder, finished_at = _folder_of(entry), entry.data.tags.get(FINISHED)
    if folder == run.path.resolve():
        return True
    if finished_at:
        return run.readable and finished_at == run.record.finished_at
    return run.checkpoint.exists() and not folder.exists()


def mlflow_table() -> "DataFrame":
    """MLflow's finished runs, one row each, with their parameters and final metrics."""
    import pandas as pd

    rows = []
    for entry in Tracker().entries("attributes.status = 'FINISHED'"):
        # `loss`, `lr` and `threshold` are each the name of a choice and of a figure.
        chosen, figures = entry.data.params, entry.data.metrics.items()
        named = {f"{key}_value" if key in SHARED_NAMES else key: v for key, v in figures}
        rows.append({"run": Path(entry.data.tags[FOLDER]).name, **chosen, **named})
    return pd.DataFrame(rows)
