"""A run's annotations are its tags and its note, which lie beside its result and are in no hash."""

from persuasion.config.settings import Settings
from persuasion.runs.folder import Run


def annotate(run: Run, settings: Settings) -> None:
    """Give the run the tags and the note that the settings ask for."""
