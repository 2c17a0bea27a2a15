"""MLflow keeps our experiment in a store, which is a server or an SQLite file."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from filelock import BaseFileLock, FileLock

from persuasion.base.console import log
from persuasion.base.files import atomic, digest
from persuasion.execution import sharing

SQLITE = "sqlite:///"
# Without this tag the UI opens on its GenAI view, which shows no runs.
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or _uri_of(Path("mlflow.db"))


def experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or "persuasion"


def has_server() -> bool:
    return "://" in tracking_uri() and not tracking_uri().startswith(("sqlite:", "file:"))


def exists() -> bool:
    """Return whether there is a store, so that asking MLflow would not make one."""
    database = database_of(tracking_uri())
    return database.is_file() if database else has_server()


def where_to_look() -> str:
    """Return the line that tells a user how to see the runs in MLflow."""
    way = without_secrets(tracking_uri()) if has_server() else "persuasion ui (or: make ui)"
    return f"MLflow: {way}"


def without_secrets(text: str) -> str:
    """Remove the user, the password and the query from each URL in a text."""
    return re.sub(r"(?<=://)[^/\s]*@|(?<=[?&])[^\s'\"]*=[^\s'\"]*", "", text)


def database_of(uri: str) -> Path | None:
    """Return the SQLite file that a URI names, or None for any other store."""
    name = unquote(uri.removeprefix(SQLITE).partition("?")[0])
    return Path(name) if uri.startswith(SQLITE) and name not in ("", ":memory:") else None


def lock(uri: str) -> BaseFileLock:
    """Return the lock to hold while adding what another process may add too.

    MLflow looks before it inserts, so of two who add the same thing at once, one fails.
    """
    if database := database_of(uri):
        return FileLock(f"{database}.lock")
    return sharing.machine_lock(f"mlflow-{digest(uri)}")


def create_if_new(uri: str, migrate: Callable[[str], object]) -> None:
    """Make a missing SQLite store whole or not at all, by `migrate(uri)` on a scratch file.

    MLflow's migrations cannot go on once they were cut short.
    """
    database = database_of(uri)
    if database and not (database.exists() and database.stat().st_size):
        with atomic(database) as scratch:
            migrate(_uri_of(scratch))
            for suffix in ("-journal", "-wal", "-shm"):  # left by a database that was removed
                Path(f"{database}{suffix}").unlink(missing_ok=True)


def open_experiment(client: Any, uri: str) -> Any:
    """Return our experiment, after creating or restoring it if need be."""
    name = experiment_name()
    if client.get_experiment_by_name(name) is None:
        # MLflow's own choice of a folder would lose a `?` or `%` in the path.
        database = database_of(uri)
        location = (_files_beside(database) / digest(name)).as_uri() if database else None
        try:
            client.create_experiment(name, location, EXPERIMENT_TAGS)
        except Exception:  # another machine may have been first
            if client.get_experiment_by_name(name) is None:
                raise
    experiment = client.get_experiment_by_name(name)
    if experiment.lifecycle_stage == "deleted":  # its name stays taken
        log.info("Restoring the MLflow experiment %r, which was deleted.", name)
        client.restore_experiment(experiment.experiment_id)
    if has_moved(uri, experiment) and not client.search_runs(
        [experiment.experiment_id], max_results=1
    ):
        return replace_experiment(client, uri, experiment)
    return experiment


def has_moved(uri: str, experiment: Any) -> bool:
    """Return whether the experiment's files point to where the project's folder was before.

    MLflow stores whole paths, and its client cannot change one.
    """
    database = database_of(uri)
    location = Path(unquote(experiment.artifact_location.removeprefix("file://")))
    if not database or not location.is_absolute() or location.parent.name != "mlruns":
        return False
    expected = _files_beside(database) / location.name
    is_abandoned = location.name == digest(experiment.name) and not location.exists()
    return location != expected and (expected.exists() or is_abandoned)


def replace_experiment(client: Any, uri: str, experiment: Any) -> Any:
    """Keep an experiment under another name, and return a new one with its name."""
    new_name = f"{experiment.name} (before move {experiment.experiment_id})"
    client.rename_experiment(experiment.experiment_id, new_name)
    return open_experiment(client, uri)


def _files_beside(database: Path) -> Path:
    return database.resolve().parent / "mlruns"


def _uri_of(database: Path) -> str:
    return SQLITE + quote(str(database.resolve()))
