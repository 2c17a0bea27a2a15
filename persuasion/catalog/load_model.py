"""This module opens a model by any name that a user may give it."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from persuasion.base.console import log
from persuasion.formats.saved_model import DESCRIPTION
from persuasion.hub import fetch_saved_model

if TYPE_CHECKING:
    from persuasion.inference.model import Model
from persuasion.catalog.run_names import find_folder

HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?")


def load(
    path: Path | str,
    trust_code: bool = False,
    precision: str | None = None,
    runs: Path | str = "runs",
) -> "Model":
    """Open a model, to label texts with it.

    Args:
        path: The folder of a saved model or an ONNX export, a hub id, or any name that `find_run`
            takes for a run or an ensemble.
        trust_code: Whether the model may import code from outside persuasion, and read files
            outside its folder.
        precision: `"fp32"`, `"bf16"`, `"int8"` for frozen layers, or `"auto"` for the quicker of
            the first two. By default it is as the model was trained, but fp32 on a device without
            instructions for that.
        runs: The folder in which names such as `"best"` are looked up.

    Returns:
        The model.

    Raises:
        UserError: There is no such model, it is damaged, or it needs `trust_code`.

    Examples:
        >>> import persuasion
        >>> _ = persuasion.run(persuasion.compose("data=demo", "system=tfidf", "tracking=false"))
        >>> model = persuasion.load("best")
        >>> "Pathos" in model.predict("These crooked liars are ruining our town!").probabilities
        True
    """
    from persuasion.inference import opening

    folder = find_folder(path, Path(runs))
    # A slip in a path must not be sent to the hub.
    local = folder.exists() or folder.parent.exists() or folder.parent.name == Path(runs).name
    if isinstance(path, str) and not local and HUB_ID.fullmatch(path):
        folder = fetch_saved_model(path, DESCRIPTION)
    model = opening.load(folder, trust_code, precision)
    systems = (single.system for single in model.singles if single.system)
    if precision == "int8" and not any(system.settings.model.freeze for system in systems):
        log.warning(
            "The precision int8 changes nothing here: it is for a run with frozen layers. To round "
            "a whole model, use `persuasion export RUN --to onnx --int8`."
        )
    return model
