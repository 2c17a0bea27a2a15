"""This module removes what killed commands have left in an output folder."""

from contextlib import suppress
from pathlib import Path

from persuasion.base.files import remove, remove_abandoned
from persuasion.execution import locks
from persuasion.runs.folder import Run


def tidy(output_dir: Path) -> None:
    """Remove what a killed command left, and nothing that is still of use."""
    with suppress(OSError):  # a folder that is read-only, or that another command is tidying
        remove_abandoned(output_dir)
        for run in map(Run, filter(Path.is_dir, output_dir.glob("[!.]*"))):
            remove_abandoned(run.path)
            if (run.checkpoint.exists() or any(run.path.glob(".*"))) and run.readable:
                _tidy_finished(run)


def _tidy_finished(run: Run) -> None:
    with locks.if_free(run.path.parent, run.record.training_key) as free:
        if free:
            run.clear_scratch()
            # A checkpoint that is newer than the result is a training for weights that were gone.
            ended = (run.path / "result.json").stat().st_mtime
            if run.checkpoint.exists() and (
                run.has_weights or run.checkpoint.stat().st_mtime <= ended
            ):
                remove(run.checkpoint)
