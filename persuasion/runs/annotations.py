"""This module changes a run's tags and note, as a command or an edit in MLflow asks."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from persuasion.base.console import log
from persuasion.config.settings import Settings
from persuasion.execution import locks
from persuasion.formats.annotations import Annotations
from persuasion.runs.folder import Run

REMOVAL = "-"  # before a tag


def annotate(run: Run, settings: Settings) -> None:
    """Give the run the tags and the note that the settings ask for, if they ask for any."""

    def as_asked(annotations: Annotations) -> Annotations:
        if settings.tags is not None:
            annotations = replace(annotations, tags=_changed(annotations.tags, settings.tags))
        note = settings.note
        # A command that is only repeated must not undo an edit in MLflow.
        if note is None or (note and note == annotations.given_note):
            return annotations
        return replace(annotations, note=note, given_note=note)

    edit(run, as_asked)


def edit(run: Run, change: Callable[[Annotations], Annotations]) -> Annotations:
    """Change the run's annotations and return them. Without a change, nothing is written."""
    if change(current := Annotations.read(run.path)) == current:
        return current
    with locks.lock(run.path.parent, "annotations"):
        changed = change(current := Annotations.read(run.path))
        changed.write(run.path)
    if current.note not in changed.note:
        log.info("The note of %s was: %r", run.name, current.note)
    return changed


def _changed(tags: Sequence[str], changes: Sequence[str]) -> tuple[str, ...]:
    """Return the tags with these added, or removed if they begin with `-`. No change clears all."""
    removed = {change[1:] for change in changes if change.startswith(REMOVAL)}
    added = {change for change in changes if not change.startswith(REMOVAL)}
    return tuple(sorted({*tags, *added} - removed)) if changes else ()
