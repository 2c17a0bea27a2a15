"""MLflow's own web app, opening on our table of runs."""

import json
import os
from pathlib import Path
from typing import Any

from persuasion.base.files import RESOURCES
from persuasion.tracking.tracker import Tracker, import_mlflow


def make_app(tracker: Tracker) -> Any:
    """MLflow keeps a table's columns in the browser, and forgets those of a link after Back."""
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")  # it takes long to start
    import_mlflow()
    from mlflow import server
    from mlflow.server import handlers

    handlers.initialize_backend_stores(tracker.uri, tracker.uri, "mlruns")
    script = (RESOURCES / "mlflow.js").read_text(encoding="utf-8")
    page = Path(server.app.static_folder, "index.html").read_text(encoding="utf-8")

    def first_page() -> str:
        given = json.dumps([tracker.experiment_id, tracker.table()]).replace("<", "\\u003c")
        return page.replace("<head>", f"<head><script>{script}\nopenOn(...{given});</script>", 1)

    server.app.view_functions["serve"] = first_page
    from mlflow.server.fastapi_app import app

    return app
