"""MLflow's runs, which we call entries, are matched here to our runs and searches.

An entry shows one training. A hash alone does not tell which, since the same settings may be
trained in another output folder, or again with other figures.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from persuasion.formats.result import Header, Result
from persuasion.runs.folder import Run
from persuasion.systems.base import Epoch
from persuasion.tracking import view

# These tags say what an entry stands for.
HASH, FINISHED_AT = "persuasion.hash", "persuasion.finished_at"
FOLDER, TRAINING_KEY = "persuasion.folder", "persuasion.training_key"
SEARCH, SEARCH_FOLDER = "persuasion.search", "persuasion.search_folder"


class Entries:
    """The entries of one experiment are found here, and created if they are missing."""

    def __init__(self, client: Any, experiment_id: str) -> None:
        self.client, self.experiment_id = client, experiment_id

    def search(self, condition: str = "") -> list[Any]:
        """Return the entries that stand for a run of ours and meet an MLflow filter."""
        return [entry for entry in self._search(condition) if HASH in entry.data.tags]

    def with_hash(self, run_hash: str, output_dir: Path) -> list[Any]:
        """Return the entries with that hash, except those of another output folder."""
        entries = self.search(f"tags.`{HASH}` = '{run_hash}'")
        return [entry for entry in entries if not _is_elsewhere(entry, output_dir)]

    def of_run(
        self, run: Run, header: Header, history: Sequence[Epoch], start_ms: int | None = None
    ) -> Any:
        """Return the entry that shows this run and no other, which may be a new one.

        The entry of an earlier training in the same folder goes to MLflow's deleted runs.
        """
        folder, entry = run.path.resolve(), None
        for candidate in self.search(f"tags.`{HASH}` = '{header.hash}'"):
            if _may_be_of(candidate, run) and self._agrees(candidate, header, history):
                entry = entry or candidate
            elif folder_of(candidate) == folder:
                self.client.delete_run(candidate.info.run_id)
        if entry is None:
            tags = {HASH: header.hash, TRAINING_KEY: header.training_key, FOLDER: str(folder)}
            name = f"{header.hash[:6]} {run.name}"  # the table shows only a name's start
            return self.client.create_run(self.experiment_id, start_ms, tags, name)
        if not folder_of(entry).exists():  # the run was moved
            self.client.set_tag(entry.info.run_id, FOLDER, str(folder))
        return entry

    def of_search(self, search_file: Path, search_hash: str) -> Any:
        """Return the entry under which a search's runs are nested, which may be a new one."""
        for entry in self._search(f"tags.`{SEARCH}` = '{search_hash}'"):
            if not _is_elsewhere(entry, search_file.parent.parent):
                return entry
        tags = {SEARCH: search_hash, SEARCH_FOLDER: str(search_file.parent.resolve())}
        return self.client.create_run(self.experiment_id, None, tags, search_file.stem)

    def curve(self, entry: Any) -> view.Curve:
        """Return the figures that the entry shows for each epoch."""
        return {
            (key, metric.step): metric.value
            for key in filter(view.is_epoch_metric, entry.data.metrics)
            for metric in self.client.get_metric_history(entry.info.run_id, key)
        }

    def last_update(self, entry: Any) -> int:
        """Return the last update for which the entry shows a figure, or 0."""
        keys = (key for key in entry.data.metrics if key.startswith(view.BY_UPDATE))
        curves = (self.client.get_metric_history(entry.info.run_id, key) for key in keys)
        return max((metric.step for curve in curves for metric in curve), default=0)

    def _agrees(self, entry: Any, header: Header, history: Sequence[Epoch]) -> bool:
        """Return whether nothing that the entry shows differs from the run, as far as it is."""
        if view.contradicts(self.curve(entry), history, has_ended=isinstance(header, Result)):
            return False
        finished_at = entry.data.tags.get(FINISHED_AT)
        if isinstance(header, Result) and finished_at not in (None, header.finished_at):
            return view.has_same_scores(entry.data.metrics, header)
        return True

    def _search(self, condition: str) -> Iterator[Any]:
        token = None
        while True:
            page = self.client.search_runs([self.experiment_id], condition, page_token=token)
            yield from page
            if not (token := page.token):
                return


def folder_of(entry: Any) -> Path:
    """Return the run's folder, or for a search the folder of its file."""
    tags = entry.data.tags
    return Path(tags.get(FOLDER) or tags.get(SEARCH_FOLDER, ""))


def _is_elsewhere(entry: Any, output_dir: Path) -> bool:
    folder = folder_of(entry)
    return folder.is_absolute() and folder.exists() and folder.parent != output_dir.resolve()


def _may_be_of(entry: Any, run: Run) -> bool:
    """Return whether the entry is of the run's folder, or of one that was moved or copied there."""
    folder, finished_at = folder_of(entry), entry.data.tags.get(FINISHED_AT)
    if folder == run.path.resolve():
        return True
    if finished_at:
        return run.readable and finished_at == run.record.finished_at
    return run.checkpoint.exists() and not folder.exists()
