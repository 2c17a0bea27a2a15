"""This module reads the files of a corpus into its splits."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from persuasion.base.errors import UserError
from persuasion.config.file_layout import FileLayout
from persuasion.data.examples import CorpusInfo, Split
from persuasion.data.taxonomy import Taxonomy
from persuasion.data.unjudged import named_labels
from persuasion.reading import Reading
from persuasion.reading.labels.naming import Inferred

NO_FILE = "none"  # no test split is cut, and a corpus's own is left out
NEED_LABELS = ("train", "validation")


class Read(NamedTuple):
    """Reading gives the splits, each file's `Reading` by its split, and a mixture's corpora."""

    splits: dict[str, Split]
    readings: Mapping[str, Reading]
    about: dict[str, CorpusInfo] = {}  # noqa: RUF012


def read_files(
    files: Mapping[str, Path],
    taxonomy: Taxonomy | Inferred,
    layout: FileLayout,
    language: str,
    quiet: bool = False,
) -> Read:
    """Read each file as a split. One such as `test_ar` has its language in its name."""
    splits, readings = {}, {}
    for name, path in files.items():
        reading = readings[name] = Reading(
            path, taxonomy, layout, need_labels=name in NEED_LABELS, quiet=quiet
        )
        splits[name] = reading.split(name.partition("test_")[2] or language)
        if not len(splits[name]):
            raise UserError(f"{path} has no examples. Give a file with at least one.")
    return Read(splits, readings)


def given_files(**paths: str | None) -> dict[str, Path]:
    """Return the path of each split that has one."""
    return {
        split: Path(path).expanduser() for split, path in paths.items() if path and path != NO_FILE
    }


def settled(taxonomy: Taxonomy | Inferred, splits: Iterable[Split], origin: object) -> Taxonomy:
    """Return the taxonomy, inferring it from the splits' labels if none was given."""
    if isinstance(taxonomy, Taxonomy):
        return taxonomy
    return taxonomy.taxonomy(set().union(*map(named_labels, splits)), origin)
