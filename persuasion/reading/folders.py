"""This module lists the files of a folder that are the user's own documents or pictures."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from persuasion.base.files import files_under, read_versioned
from persuasion.base.outputs import FILE_INDEX, FILE_INDEX_FORMAT, is_as_written

OUR_PAGE = b'<meta name="generator" content="persuasion">'
OF_A_MODEL = ("persuasion.json", "MLmodel")
OF_MLFLOW = ("mlruns", "mlartifacts")


def users_files(root: Path) -> Iterator[Path]:
    """Yield all files but persuasion's, Word's locks, and what a browser saves beside a page."""

    @cache
    def is_passed_over(folder: Path) -> bool:
        if folder == root:
            return False
        stem, is_of_a_page = folder.name.removesuffix("_files"), folder.name.endswith("_files")
        pages = (folder.with_name(stem + suffix) for suffix in (".html", ".htm", ".xhtml"))
        return (
            (is_of_a_page and any(map(Path.is_file, pages)))
            or folder.name in OF_MLFLOW
            or any((folder / name).is_file() for name in OF_A_MODEL)
            or is_passed_over(folder.parent)
        )

    @cache
    def report_files(folder: Path) -> set[str]:
        has_index = (folder / FILE_INDEX).is_file()
        return (
            set(read_versioned(folder / FILE_INDEX, FILE_INDEX_FORMAT)["files"])
            if has_index
            else set()
        )

    for path in files_under(root):
        is_ours = path.name in report_files(path.parent) or _is_our_page(path)
        if not (is_ours or path.name.startswith("~$") or is_passed_over(path.parent)):
            yield path


def _is_our_page(path: Path) -> bool:
    if path.suffix != ".html" or not path.is_file():
        return False
    with path.open("rb") as stream:
        return OUR_PAGE in stream.read(500) or is_as_written(path, "predict")
