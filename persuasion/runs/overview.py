"""A finished run in a few lines."""

from persuasion.console import plain_table
from persuasion.inference.card import SCORE_COLUMNS, score_rows
from persuasion.runs.folder import Run


def overview(run: Run) -> str:
    result = run.result
    submissions = [
        f"{split} has no gold labels. Its submission file: {run.path / 'predictions' / split}.json"
        for split in result["splits"]
        if split not in run.metrics
    ]
    lines = [plain_table(SCORE_COLUMNS, score_rows(result)), *submissions, result["data"]["caveat"]]
    if result["kind"] == "ensemble":
        lines.insert(0, f"Ensemble: {result['axes']['method']}")
    return "\n".join(filter(None, [*lines, f"Saved in {run.path}"]))
