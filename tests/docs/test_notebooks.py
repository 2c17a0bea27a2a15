import shutil

import nbformat
import pytest
from helpers import ROOT, cli, train
from nbclient import NotebookClient


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.stem)
def test_a_notebook_runs_to_its_end(path, store, request):
    if path.stem == "estimate-shares":
        request.getfixturevalue("shared")
    elif path.stem == "study-speeches":
        request.getfixturevalue("shared")
        shutil.copytree(ROOT / "notebooks/speeches", "notebooks/speeches")
        shutil.copytree(train("system=tfidf", "tracking=false").model, "general")
    elif path.stem != "fit-a-dataframe":
        cli("train", "-m", "system=constant,tfidf")
    notebook = NotebookClient(nbformat.read(path, as_version=4), timeout=300).execute()
    assert all(cell.outputs for cell in notebook.cells[2:] if cell.cell_type == "code")
