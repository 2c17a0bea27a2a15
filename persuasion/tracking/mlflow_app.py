"""MLflow's own web app is made to open on our table of runs."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from persuasion.base.console import log
from persuasion.base.files import RESOURCES
from persuasion.runs.choices import varying_choices
from persuasion.scoring.objective import score_names
from persuasion.tracking import view
from persuasion.tracking.tracker import Tracker, import_mlflow

VIEW_TAG = "mlflow.sharedViewState.scores"
MOST_COLUMNS = 12


def make_app(tracker: Tracker) -> Any:
    """Return MLflow's ASGI app for the tracker's store."""
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")  # it takes long to start
    import_mlflow()
    from mlflow import server
    from mlflow.server import handlers

    handlers.initialize_backend_stores(tracker.uri, tracker.uri, "mlruns")
    try:
        _add_script(server.app, tracker)
    except Exception as error:  # it rests on MLflow's insides, which may change
        log.warning("This MLflow opens with its own columns (%r). Pick others in its table.", error)
    from mlflow.server.fastapi_app import app

    return app


def runs_page(tracker: Tracker, sweep: str | None = None, shared: bool = False) -> str:
    """Return the app's path to the table of runs. A remote server needs a `shared` view for it."""
    table = _table(tracker.entries.search())
    table["searchFilter"] = f"tags.`{view.sweep_tag(sweep)}` != ''" if sweep else ""
    if shared:
        with suppress(Exception):  # a server that lets us only read
            tracker.client.set_experiment_tag(tracker.experiment_id, VIEW_TAG, json.dumps(table))
        query = {"workflowType": "machine_learning", "viewStateShareKey": "scores"}
    else:
        del table["selectedColumns"]
        query = {key: json.dumps(value).strip('"') for key, value in table.items()}
    return f"/#/experiments/{tracker.experiment_id}/runs?{urlencode(query)}"


def _add_script(flask_app: Any, tracker: Tracker) -> None:
    """Have the first page store our columns in the browser, since Back forgets those of a link."""
    script = (RESOURCES / "mlflow.js").read_text(encoding="utf-8")
    page = Path(flask_app.static_folder, "index.html").read_text(encoding="utf-8")

    def first_page() -> str:
        table = _table(tracker.entries.search())
        arguments = json.dumps([tracker.experiment_id, table]).replace("<", "\\u003c")
        call = f"try {{ openOn(...{arguments}); }} catch (error) {{ console.warn(error); }}"
        return page.replace("<head>", f"<head><script>{script}\n{call}</script>", 1)

    endpoint, _ = flask_app.url_map.bind("").match("/")
    flask_app.view_functions[endpoint] = first_page


def _table(entries: Sequence[Any]) -> dict[str, Any]:
    """Return the table's columns and order: the settings that vary, and the best run first."""
    choices = [view.logged_choices(entry.data.params, entry.data.tags) for entry in entries]
    settings = varying_choices(choices)[:MOST_COLUMNS] or ["system", "model"]
    objectives = [entry.data.params.get("metric", "hF1") for entry in entries] or ["hF1"]
    objectives = list(dict.fromkeys(objectives))
    cross_fitted = [f"{view.CROSS_FITTED}/{name}" for name in objectives]
    rankings = {entry.data.tags.get("table") for entry in entries} - {None}
    names_by_kind = {
        "metrics": [view.RANK, *cross_fitted, *score_names(*objectives)],
        "params": settings,
        "tags": ["sweep", "best", "table"] if len(rankings) > 1 else ["sweep", "best"],
    }
    columns = [f"{kind}.`{name}`" for kind, names in names_by_kind.items() for name in names]
    has_ranks = any(view.RANK in entry.data.metrics for entry in entries)
    order = columns[0] if has_ranks else columns[1]
    return {"selectedColumns": columns, "orderByKey": order, "orderByAsc": has_ranks}
