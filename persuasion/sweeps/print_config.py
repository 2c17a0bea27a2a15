"""This module answers `--cfg`: it prints the settings as each run would take them."""

from dataclasses import asdict, replace
from typing import Any

from omegaconf import OmegaConf

from persuasion.base.errors import UserError
from persuasion.config.parts import with_stamps
from persuasion.corpora.loading import Corpora, real_name
from persuasion.pipeline.recipes import with_recipes
from persuasion.sweeps.axes import as_command_line, varying_keys
from persuasion.sweeps.hydra_adapter.command_line import CommandLine
from persuasion.sweeps.search import Design


def print_settings(command: CommandLine) -> None:
    """Print one YAML document for each cell, with its recipe chosen."""
    composer = command.composer
    request = composer.request(command.overrides)
    options = composer.options(request.options)
    if options.has_budget:
        cells = Design.of(request.space(), composer).probes
    else:
        cells = composer.grid_cells(request)

    varied_keys, all_settings = varying_keys(cells), [composer.cell(cell)[0] for cell in cells]
    if command.show != "hydra":
        all_settings = with_recipes(list(map(with_stamps, all_settings)), Corpora())
    for cell, settings in zip(cells, all_settings, strict=True):
        document: Any = {}
        if command.show != "hydra":
            settings = replace(settings, data=replace(settings.data, name=real_name(settings.data)))
            document |= settings.to_dict() | asdict(options)
            document |= {"tags": settings.tags, "note": settings.note}
        if command.show != "job":
            document["hydra"] = OmegaConf.to_container(composer.cell_config(cell).hydra)
        if command.package not in (None, "_global_"):
            document = _select(document, str(command.package))
        if len(cells) > 1:
            print("--- #", as_command_line({key: cell[key] for key in varied_keys if key in cell}))
        print(OmegaConf.to_yaml(document).rstrip() if isinstance(document, dict) else document)


def _select(document: Any, package: str) -> Any:
    for key in package.split("."):
        if not isinstance(document, dict) or key not in document:
            raise UserError(f"--package: there is no setting {package!r}.")
        document = document[key]
    return document
