"""MLflow's own web app is made to open on our table of runs."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

from persuasion.base.console import log
from persuasion.base.files import RESOURCES
from persuasion.runs.choices import varying_choices
from persuasion.scoring.objective import score_names
from persuasion.tracking import annotations, view
from persuasion.tracking.tracker import Tracker, import_mlflow

VIEW_TAG = "mlflow.sharedViewState.scores"
MOST_COLUMNS = 12  # of settings
MOST_BEFORE_SCORES = 4  # of those, where no sweep says which matter


class Focus(NamedTuple):
    """The table's first columns are the settings that this sweep varied."""

    sweep: str | None = None
    hides_other_runs: bool = False


def make_app(tracker: Tracker, focus: Focus) -> Any:
    """Return MLflow's ASGI app for the tracker's store."""
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")  # it takes long to start
    import_mlflow()
    from mlflow import server
    from mlflow.server import handlers

    handlers.initialize_backend_stores(tracker.uri, tracker.uri, "mlruns")
    try:
        _add_script(server.app, tracker, focus)
    except Exception as error:  # it rests on MLflow's insides, which may change
        log.warning("This MLflow opens with its own columns (%r). Pick others in its table.", error)
    from mlflow.server.fastapi_app import app

    return app


def runs_page(tracker: Tracker, focus: Focus, shared: bool = False) -> str:
    """Return the app's path to the table of runs. A remote server needs a `shared` view for it."""
    table = _table(tracker.entries.search(), focus)
    if shared:
        with suppress(Exception):  # a server that lets us only read
            tracker.client.set_experiment_tag(tracker.experiment_id, VIEW_TAG, json.dumps(table))
        query = {"workflowType": "machine_learning", "viewStateShareKey": "scores"}
    else:
        keys = ("orderByKey", "orderByAsc", "searchFilter")
        query = {key: json.dumps(table[key], ensure_ascii=False).strip('"') for key in keys}
    return f"/#/experiments/{tracker.experiment_id}/runs?{urlencode(query)}"


def _add_script(flask_app: Any, tracker: Tracker, focus: Focus) -> None:
    """Have the first page store our columns in the browser, since Back forgets those of a link."""
    script = (RESOURCES / "mlflow.js").read_text(encoding="utf-8")
    page = Path(flask_app.static_folder, "index.html").read_text(encoding="utf-8")

    def first_page() -> str:
        table = _table(tracker.entries.search(), focus)
        arguments = json.dumps([tracker.experiment_id, table]).replace("<", "\\u003c")
        call = f"try {{ openOn(...{arguments}); }} catch (error) {{ console.warn(error); }}"
        return page.replace("<head>", f"<head><script>{script}\n{call}</script>", 1)

    endpoint, _ = flask_app.url_map.bind("").match("/")
    flask_app.view_functions[endpoint] = first_page


def _table(entries: Sequence[Any], focus: Focus) -> dict[str, Any]:
    """Return the table's columns, order and filter: what varies, then scores, the best first."""
    sweep_tag = view.sweep_tag(focus.sweep or "")
    in_sweep = [entry for entry in entries if sweep_tag in entry.data.tags]
    entries = in_sweep if focus.hides_other_runs else entries
    varying = _varying_settings(entries) or ["system", "model"]
    leading = _varying_settings(in_sweep) or varying[:MOST_BEFORE_SCORES]
    settings = list(dict.fromkeys([*leading, *varying]))[:MOST_COLUMNS]

    objectives = [entry.data.params.get("metric", "hF1") for entry in entries] or ["hF1"]
    objectives = list(dict.fromkeys(objectives))
    cross_fitted = [f"{view.CROSS_FITTED}/{name}" for name in objectives]
    rankings = {entry.data.tags.get("table") for entry in entries} - {None}
    sections = [
        ("params", settings[: len(leading)]),
        ("metrics", [*cross_fitted, *objectives]),
        ("tags", [annotations.TAGS, annotations.NOTE]),
        ("metrics", [*score_names(*objectives), view.RANK]),
        ("params", settings[len(leading) :]),
        ("tags", ["sweep", "best", "table"] if len(rankings) > 1 else ["sweep", "best"]),
    ]
    widths = {f"{kind}.`{name}`": _width_for(name) for kind, names in sections for name in names}
    has_ranks = any(view.RANK in entry.data.metrics for entry in entries)
    return {
        "selectedColumns": list(widths),
        "columnOrder": list(widths),
        "columnWidths": widths,
        "orderByKey": f"metrics.`{view.RANK if has_ranks else cross_fitted[0]}`",
        "orderByAsc": has_ranks,
        "searchFilter": f"tags.`{sweep_tag}` != ''" if focus.hides_other_runs else "",
    }


def _varying_settings(entries: Sequence[Any]) -> list[str]:
    choices = [view.logged_choices(entry.data.params, entry.data.tags) for entry in entries]
    return varying_choices(choices)


def _width_for(heading: str) -> int:
    """Return a column's width in pixels. MLflow's own 100 cut a note, or a longer heading."""
    return 200 if heading == annotations.NOTE else max(100, 25 + 7 * len(heading))
