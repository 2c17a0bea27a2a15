"""Where MLflow keeps its records: a server, or an SQLite file that we make whole or not at all."""

import os
import re
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote, unquote

from persuasion.base.files import atomic, digest

SQLITE = "sqlite:///"
FINISHED_RUN = """
    SELECT 1 FROM tags JOIN runs USING (run_uuid) JOIN experiments USING (experiment_id)
    WHERE key = ? AND value = ? AND experiments.name = ? AND status = 'FINISHED'
    AND runs.lifecycle_stage = 'active' AND experiments.lifecycle_stage = 'active'
"""
EXPERIMENT_TAG = """
    SELECT 1 FROM experiment_tags JOIN experiments USING (experiment_id)
    WHERE key = ? AND value = ? AND name = ?
"""
PATHS = (
    *(("experiments", "artifact_location"), ("runs", "artifact_uri")),
    *(("model_versions", "source"), ("model_versions", "storage_location")),
)
REPLACE_START = """
    UPDATE {0} SET {1} = :new || substr({1}, length(:old) + 1)
    WHERE substr({1}, 1, length(:old)) = :old
"""


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or _uri_of(Path("mlflow.db"))


def experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or "persuasion"


def has_run(uri: str, tag: str, value: str) -> bool:
    """Whether a local store surely shows this finished run. Asking MLflow takes seconds."""
    return _finds(uri, FINISHED_RUN, tag, value)


def has_tag(uri: str, tag: str, value: str) -> bool:
    """The same for a tag of the experiment."""
    return _finds(uri, EXPERIMENT_TAG, tag, value)


def _finds(uri: str, query: str, *values: str) -> bool:
    if (database := database_of(uri)) and database.is_file():
        with suppress(sqlite3.Error), closing(sqlite3.connect(database)) as connection:
            return bool(connection.execute(query, (*values, experiment_name())).fetchone())
    return False


def has_server() -> bool:
    return "://" in tracking_uri() and not tracking_uri().startswith(("sqlite:", "file:"))


def exists() -> bool:
    """Return whether there is a store, so that asking MLflow would not make one."""
    database = database_of(tracking_uri())
    return database.is_file() if database else has_server()


def without_secrets(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@|(?<=[?&])[^\s'\"]*=[^\s'\"]*", "", text)


def database_of(uri: str) -> Path | None:
    name = unquote(uri.removeprefix(SQLITE).partition("?")[0])
    return Path(name) if uri.startswith(SQLITE) and name not in ("", ":memory:") else None


def files_uri(uri: str, experiment: str) -> str | None:
    """Beside a local database. MLflow's own choice would lose a `?` or `%` in the folder's name."""
    database = database_of(uri)
    return (
        (database.resolve().parent / "mlruns" / digest(experiment)).as_uri() if database else None
    )


def create_if_new(database: Path, create: Callable[[str], object]) -> None:
    """`create(uri)` runs MLflow's migrations, which cannot go on once they were cut short."""
    if not database.exists() or _was_never_finished(database):
        with atomic(database) as scratch:
            create(_uri_of(scratch))
            for suffix in ("-journal", "-wal", "-shm"):  # they belong to the file that goes
                Path(f"{database}{suffix}").unlink(missing_ok=True)


def relocate(database: Path, experiment: str, folder_tag: str) -> None:
    """After a project's folder has moved. MLflow stores whole paths, and cannot change one."""
    here = database.resolve().parent
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        query = "SELECT artifact_location FROM experiments WHERE name = ?"
        (location,) = connection.execute(query, (experiment,)).fetchone() or [""]
        start, found, rest = location.rpartition("/mlruns/")
        was = Path(unquote(start.removeprefix("file://")))
        if not (found and was.is_absolute()) or was == here:
            return
        if (was / "mlruns" / rest).exists() and not (here / "mlruns" / rest).exists():
            return  # only the database was moved
        for table, column in PATHS:
            old, new = f"{start}/mlruns/", f"{here.as_uri()}/mlruns/"
            connection.execute(REPLACE_START.format(table, column), {"old": old, "new": new})
        only = REPLACE_START.format("tags", "value") + " AND key = :key"
        connection.execute(only, {"old": f"{was}/", "new": f"{here}/", "key": folder_tag})


def _was_never_finished(database: Path) -> bool:
    """A finished store has at least its default experiment, so this one holds nothing."""
    with closing(sqlite3.connect(database, timeout=20)) as connection:
        names = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        tables = [name.replace('"', '""') for (name,) in names if name != "alembic_version"]
        # The migrations themselves put a row in `workspaces`.
        rows = (f'SELECT 1 FROM "{name}" LIMIT 1' for name in tables if name != "workspaces")
        return not any(connection.execute(query).fetchone() for query in rows)


def _uri_of(database: Path) -> str:
    return SQLITE + quote(str(database.resolve()))


def where_to_look() -> str:
    way = without_secrets(tracking_uri()) if has_server() else "persuasion ui (or: make ui)"
    return f"MLflow: {way}"
