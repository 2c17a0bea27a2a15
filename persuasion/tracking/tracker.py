"""The tracker mirrors run folders in MLflow. If that fails, runs go on and `sync` catches up."""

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

from persuasion.base.console import log
from persuasion.base.errors import Pruned, UserError
from persuasion.base.files import digest
from persuasion.execution import locks
from persuasion.formats.result import Header
from persuasion.runs.annotations import edit
from persuasion.runs.folder import Run
from persuasion.runs.update_curve import Point, UpdateCurve, read_points
from persuasion.systems.base import Epoch
from persuasion.tracking import annotations, receipts, store, view
from persuasion.tracking.entries import FINISHED_AT, HASH, TRAINING_KEY, Entries, folder_of

if TYPE_CHECKING:
    from pandas import DataFrame

ENVIRONMENT = {
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",  # by default a dead server stalls a run for minutes
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
FAILURE = (
    "MLflow at %s failed (%s). The run folders are whole: `persuasion sync` fills it from them."
)
MOVED = "the project's folder has moved. Run `persuasion sync`."
FILES_TAG = "persuasion.files"  # set once the config, the card and the plot are there
SECONDS_BETWEEN_WRITES = 10.0  # of the update curve
AMBIGUOUS_NAMES = ("loss", "lr", "threshold")  # each names a parameter and a metric


def import_mlflow() -> Any:
    """Import MLflow, set to be quiet and to give up soon on a dead server."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    return mlflow


def _forgiving(method: Callable[..., None]) -> Callable[..., None]:
    """Make a method warn of whatever the store raises, and do nothing after one failure."""

    @wraps(method)
    def attempt(self: "Tracker", *arguments: Any, **options: Any) -> None:
        try:
            if self.enabled and not self.failure:
                with receipts.editing(self.uri) as self._receipts:
                    method(self, *arguments, **options)
        except Exception as error:
            self.failure = _reason(error)
            log.warning(FAILURE, store.without_secrets(self.uri), self.failure)
            if database := store.database_of(self.uri):
                log.warning("If %s is damaged, move it away first.", database)

    return attempt


def _reason(error: Exception) -> str:
    return store.without_secrets(str(error)).partition("\n")[0][:200]


def _receipt_for(run: Run) -> str:
    return digest([run.record.finished_at, run.tags, run.note])


class LiveRun(NamedTuple):
    """A live run is the one that is training, with the id of its entry in MLflow."""

    run: Run
    header: Header
    history: list[Epoch]
    run_id: str
    earlier_curve: view.Curve  # what the entry showed before this process took it up


class Tracker:
    """A tracker makes MLflow show what the run folders hold. No fault of MLflow's stops a run."""

    def __init__(self, enabled: bool = True) -> None:
        self.enabled = enabled
        self.uri = store.tracking_uri()
        self.failure: str | None = None
        self.dropped = 0  # how many entries `drop_gone` has deleted
        self._live: LiveRun | None = None
        self._receipts: dict[str, str] = {}  # the state of each mirrored folder, and "standings"
        self._curve: UpdateCurve | None = None
        self._next_write = 0.0
        self._last_logged_update = 0  # in the live run's entry

    @contextmanager
    def running(self, run: Run, header: Header) -> Iterator[None]:
        """Show the run as running. An interrupted run goes on in the same entry."""
        self._curve = UpdateCurve(run.path)
        self._start(run, header)
        try:
            yield
        except BaseException as error:
            was_stopped = isinstance(error, Pruned) or not isinstance(error, Exception)
            self._end("KILLED" if was_stopped else "FAILED")
            raise
        finally:
            self._write_curve()
            self._curve = None

    def update(self, update: int, figures: dict[str, float]) -> None:
        """Add an update to the curve of the run that is training, which is written now and then.

        The run's folder gets it even if MLflow does not, so that `sync` can catch up.
        """
        if self._curve:
            self._curve.add(update, figures)
            if time.monotonic() >= self._next_write:
                self._write_curve()

    def epoch(self, record: Epoch) -> None:
        """Add an epoch to the curves of the run that is training."""
        self._add_epoch(record)
        self._write_curve()

    def _write_curve(self) -> None:
        if self._curve and not self._curve.is_saved:
            self._curve.save()
            self._add_points(self._curve.points)
            self._next_write = time.monotonic() + SECONDS_BETWEEN_WRITES

    @_forgiving
    def _add_points(self, points: Sequence[Point]) -> None:
        assert self._live
        self._log_points(self._live.run_id, points, after=self._last_logged_update)
        self._last_logged_update = max(self._last_logged_update, int(points[-1]["update"]))

    @_forgiving
    def _add_epoch(self, record: Epoch) -> None:
        live = self._live
        assert live
        live.history.append(record)
        if view.contradicts(live.earlier_curve, live.history):  # it began again, and differs
            self.client.set_terminated(live.run_id, "KILLED")
            self._open(live.run, live.header, live.history)
        else:
            self._log_epochs(live.run_id, [record], live.earlier_curve)

    @_forgiving
    def mirror(self, run: Run, thorough: bool = False) -> None:
        """Make MLflow show a finished run. A `thorough` call trusts no receipt that it does."""
        result, folder = run.record, str(run.path.resolve())
        if not thorough and self._receipts.get(folder) == _receipt_for(run):
            return
        with locks.lock(run.path.parent, f"mlflow-{result.hash}"):
            ended = datetime.fromisoformat(result.finished_at).timestamp()
            entry = self._entry(run, result, result.history, round(1000 * (ended - result.seconds)))
            if not self._is_up_to_date(entry, run):
                run_id, metrics = entry.info.run_id, view.metrics(run.ranked_record)
                self._log_files(run_id, run)
                self._log_epochs(run_id, result.history, self.entries.curve(entry))
                trained = run.path.parent / result.reused_from if result.reused_from else run.path
                self._log_points(
                    run_id, read_points(trained), after=self.entries.last_update(entry)
                )
                self._log(run_id, [(key, value, 0) for key, value in metrics.items()])
                self._log(run_id, tags={FINISHED_AT: result.finished_at, **view.tags(result)})
                self.client.set_terminated(run_id, "FINISHED", round(1000 * ended))
            self._merge_annotations(entry, run, result)
        self._receipts[folder] = _receipt_for(run)

    @_forgiving
    def merge_annotations(self, output_dir: Path) -> None:
        """Bring the tags and notes of the folder's finished runs in line with those in MLflow."""
        for entry in self.entries.search("attributes.status = 'FINISHED'"):
            run = Run(folder_of(entry))
            if run.path.parent == output_dir.resolve() and run.readable:
                self._merge_annotations(entry, run, run.record)

    @_forgiving
    def rank(self, standings: Mapping[str, view.Standing]) -> None:
        """Show the standings of the runs with these hashes."""
        stamp = digest(standings)
        if "client" not in vars(self) and self._receipts.get("standings") == stamp:
            return
        entries = self.entries  # opening them takes the same lock
        with store.lock(self.uri):
            for entry in entries.search():
                standing = standings.get(entry.data.tags[HASH])
                if standing and standing.finished_at == entry.data.tags.get(FINISHED_AT):
                    self._log_standing(entry, standing)
        self._receipts["standings"] = stamp

    @_forgiving
    def nest(self, search: Path, tags: dict[str, dict[str, str]], best: dict[str, float]) -> None:
        """Put runs under the entry of a search's file, with `tags` by their hashes.

        The search's own entry shows the metrics in `best`.
        """
        output_dir, search_hash = search.parent.parent, search.stem.rpartition("-")[2]
        with locks.lock(output_dir, f"mlflow-{search_hash}"):
            parent = self.entries.of_search(search, search_hash)
            parent_id, changed = parent.info.run_id, best.items() - parent.data.metrics.items()
            self._log(parent_id, [(key, value, 0) for key, value in changed])
            self.client.set_terminated(parent_id, "FINISHED")  # it only holds the others
            nesting = {"mlflow.parentRunId": parent_id, "search": search.stem}
            for run_hash, trial_tags in tags.items():
                for entry in self.entries.with_hash(run_hash, output_dir):
                    self._update_tags(entry, trial_tags | nesting)
                    is_open = entry.info.status in ("RUNNING", "FAILED")
                    if trial_tags["trial_state"] == "pruned" and is_open:
                        self.client.set_terminated(entry.info.run_id, "KILLED")

    @_forgiving
    def close_dead_runs(self) -> None:
        """End the entries that `kill -9` left as RUNNING. A free lock gives them away."""
        for entry in self.entries.search("attributes.status = 'RUNNING'"):
            output_dir, run_id = folder_of(entry).parent, entry.info.run_id
            if output_dir.is_dir():
                with locks.if_free(output_dir, entry.data.tags[TRAINING_KEY]) as is_free:
                    if is_free and self.client.get_run(run_id).info.status == "RUNNING":
                        self.client.set_terminated(run_id, "KILLED")

    @_forgiving
    def drop_gone(self, output_dir: Path, only: Collection[str] | None = None) -> None:
        """Delete the entries of runs that the folder no longer has, or of `only` those names."""
        for entry in self.entries.search():
            folder = folder_of(entry)
            is_gone = folder.parent == output_dir.resolve() and not folder.exists()
            if is_gone and (only is None or folder.name in only):
                if entry.info.status == "RUNNING":
                    self.client.set_terminated(entry.info.run_id, "KILLED")
                if entry.data.tags.get("trial_state") != "pruned":  # its curve is only here
                    self.client.delete_run(entry.info.run_id)
                    self._receipts.pop(str(folder), None)
                    self.dropped += 1

    @_forgiving
    def follow_project(self) -> None:
        """Start a new experiment if the project's folder has moved, and keep the earlier one."""
        if store.has_moved(self.uri, self.experiment):
            with store.lock(self.uri):
                self.experiment = store.replace_experiment(self.client, self.uri, self.experiment)
            self._receipts.clear()
            log.info("The project has moved. MLflow keeps its earlier runs as another experiment.")

    def attach_model(self, run: Run, folder: Path, name: str | None) -> str:
        """Add an export to its run's files, register it if it has a name, and return its URI."""
        self.mirror(run)
        try:
            run_id = self._entry(run, run.record, run.record.history).info.run_id
            place = f"exports/{digest([(folder / 'MLmodel').read_text('utf-8')])}"
            self._upload(run_id, str(folder), place)
            if not name:
                return f"runs:/{run_id}/{place}"
            with suppress(import_mlflow().MlflowException):  # it may be there already
                self.client.create_registered_model(name)
            source = f"{self.client.get_run(run_id).info.artifact_uri}/{place}"
            version = self.client.create_model_version(name, source, run_id).version
        except Exception as error:
            message = f"{folder} is written, but MLflow did not take it: {_reason(error)}"
            raise UserError(message) from None
        return f"models:/{name}/{version}"

    @cached_property
    def client(self) -> Any:
        mlflow = import_mlflow()
        with store.lock(self.uri):  # processes that make a new database together break it
            store.create_if_new(self.uri, mlflow.MlflowClient)
            return mlflow.MlflowClient(self.uri)

    @cached_property
    def experiment(self) -> Any:
        client = self.client  # opening it takes the same lock
        with store.lock(self.uri):
            return store.open_experiment(client, self.uri)

    @property
    def experiment_id(self) -> str:
        return self.experiment.experiment_id

    @property
    def entries(self) -> Entries:
        return Entries(self.client, self.experiment_id)

    @_forgiving
    def _start(self, run: Run, header: Header) -> None:
        self._receipts.pop(str(run.path.resolve()), None)
        self._open(run, header, [])

    def _open(self, run: Run, header: Header, history: list[Epoch]) -> None:
        entry = self._entry(run, header, history)
        self._live = LiveRun(run, header, history, entry.info.run_id, self.entries.curve(entry))
        self.client.update_run(entry.info.run_id, status="RUNNING")
        self._merge_annotations(entry, run, header)
        self._log_epochs(entry.info.run_id, history, self._live.earlier_curve)
        self._last_logged_update = self.entries.last_update(entry)
        if self._curve and self._curve.points:  # a new entry lacks what an earlier one was given
            self._curve.is_saved = False

    @_forgiving
    def _end(self, status: str) -> None:
        assert self._live
        self.client.set_terminated(self._live.run_id, status)

    def _entry(
        self, run: Run, header: Header, history: Sequence[Epoch], start_ms: int | None = None
    ) -> Any:
        """Return the run's entry, after giving it the parameters that it lacks."""
        entry = self.entries.of_run(run, header, history, start_ms)
        # MLflow refuses to change a parameter, and names such as the recipe's may differ.
        parameters = view.parameters(header).items()
        missing = {key: value for key, value in parameters if key not in entry.data.params}
        self._log(entry.info.run_id, params=missing)
        self._update_tags(entry, view.choices_tag(header))  # a later release may have more
        return entry

    def _is_up_to_date(self, entry: Any, run: Run) -> bool:
        is_local = entry.info.artifact_uri.startswith(("file:", "/"))
        return (
            entry.info.status == "FINISHED"
            and entry.data.tags.get(FINISHED_AT) == run.record.finished_at
            and view.metrics(run.ranked_record).keys() <= entry.data.metrics.keys()
            and view.has_same_scores(entry.data.metrics, run.ranked_record)
            and FILES_TAG in entry.data.tags
            and (not is_local or bool(self.client.list_artifacts(entry.info.run_id)))
        )

    def _merge_annotations(self, entry: Any, run: Run, header: Header) -> None:
        logged, caveat = entry.data.tags, header.data.caveat
        stored = edit(run, lambda stored: annotations.merged(stored, logged, caveat))
        tags = annotations.as_tags(stored, logged, caveat)
        for tag in (tag for tag, value in tags.items() if tag in logged and not value):
            self.client.delete_tag(entry.info.run_id, tag)
        self._update_tags(entry, {tag: value for tag, value in tags.items() if value})

    def _log_standing(self, entry: Any, standing: view.Standing) -> None:
        for tag in filter(view.is_standing_tag, entry.data.tags.keys() - standing.tags.keys()):
            self.client.delete_tag(entry.info.run_id, tag)
        if standing.rank and entry.data.metrics.get(view.RANK) != standing.rank:
            self._log(entry.info.run_id, [(view.RANK, standing.rank, 0)])
        self._update_tags(entry, standing.tags)

    def _update_tags(self, entry: Any, tags: Mapping[str, str]) -> None:
        self._log(entry.info.run_id, tags=dict(tags.items() - entry.data.tags.items()))

    def _log_files(self, run_id: str, run: Run) -> None:
        try:
            with tempfile.TemporaryDirectory() as folder:
                for name, content in view.files(run).items():
                    Path(folder, name).write_bytes(content)
                self._upload(run_id, folder)
            self._log(run_id, tags={FILES_TAG: "1"})
        except Exception as error:  # a server may take figures and no files
            log.warning("MLflow took no files: %s", _reason(error))

    def _upload(self, run_id: str, folder: str, place: str | None = None) -> None:
        if store.has_moved(self.uri, self.experiment):  # they would go to its earlier place
            raise UserError(MOVED)
        self.client.log_artifacts(run_id, folder, place)

    def _log_epochs(self, run_id: str, epochs: Sequence[Epoch], earlier_curve: view.Curve) -> None:
        metrics = [
            (key, value, step)
            for (key, step), value in view.curve_of(epochs).items()
            if ("epoch", step) not in earlier_curve
        ]
        self._log(run_id, metrics)

    def _log_points(self, run_id: str, points: Sequence[Point], after: int) -> None:
        new_points = [point for point in points if point["update"] > after]
        self._log(run_id, view.update_metrics(new_points))

    def _log(
        self,
        run_id: str,
        metrics: Sequence[tuple[str, float, int]] = (),
        params: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> None:
        from mlflow.entities import Metric, Param, RunTag

        now_ms = int(time.time() * 1000)
        if metrics or params or tags:
            self.client.log_batch(
                run_id,
                [Metric(key, value, now_ms, step) for key, value, step in metrics],
                [Param(key, value) for key, value in (params or {}).items()],
                [RunTag(key, value) for key, value in (tags or {}).items()],
            )


def mlflow_table() -> "DataFrame":
    """Return MLflow's finished runs as a table, with their parameters and final metrics.

    It reads the store that training writes to: `MLFLOW_TRACKING_URI`, or else `mlflow.db` in the
    current folder. A run with `tracking=false` is there only after `persuasion sync`.

    Returns:
        A DataFrame with one row for each run. The column `run` is the name of the run's folder.
        Each parameter is a column of strings, and each metric one of numbers. `loss`, `lr` and
        `threshold` name settings too, so those metrics are `loss_value`, `lr_value` and
        `threshold_value`. The columns `tags` and `note` hold text.

    Examples:
        >>> import persuasion
        >>> run = persuasion.run(persuasion.compose("data=demo", "system=tfidf"))
        >>> table = persuasion.mlflow_table()
        >>> table[["system", "data", "hF1"]]
          system  data       hF1
        0  tfidf  demo  0...
        >>> table["run"][0] == run.name
        True
    """
    import pandas as pd

    rows = []
    for entry in Tracker().entries.search("attributes.status = 'FINISHED'"):
        metrics = {
            f"{key}_value" if key in AMBIGUOUS_NAMES else key: value
            for key, value in entry.data.metrics.items()
        }
        tags = {key: entry.data.tags.get(key, "") for key in (annotations.TAGS, annotations.NOTE)}
        rows.append({"run": folder_of(entry).name, **entry.data.params, **metrics, **tags})
    return pd.DataFrame(rows)
