"""`--cfg job`: the settings as each run would take them, with its recipe chosen."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from omegaconf import OmegaConf

from persuasion.base.errors import UserError
from persuasion.config.parts import with_stamps
from persuasion.config.settings import Settings, SweepOptions
from persuasion.corpora.loading import Corpora, real_name
from persuasion.pipeline.recipes import with_recipe
from persuasion.sweeps.axes import Overrides, spelled, varying


def print_settings(
    cells: Sequence[tuple[Overrides, Settings]], options: SweepOptions, hydra_node: Any
) -> None:
    """Print one YAML document for each cell."""
    corpora, keys = Corpora(), varying([overrides for overrides, _ in cells])
    for overrides, composed in cells:
        settings = with_recipe(with_stamps(composed), corpora)
        named = replace(settings, data=replace(settings.data, name=real_name(settings.data)))
        shown: Any = named.to_dict() | asdict(options)
        if hydra_node.sweeper.show == "all":
            shown["hydra"] = OmegaConf.to_container(hydra_node)
        if (package := hydra_node.sweeper.package) not in (None, "_global_"):
            shown = _within(shown, package)
        if len(cells) > 1:
            print("--- #", spelled({key: overrides[key] for key in keys if key in overrides}))
        print(OmegaConf.to_yaml(shown).rstrip() if isinstance(shown, dict) else shown)


def _within(values: Any, package: str) -> Any:
    for key in package.split("."):
        if not isinstance(values, dict) or key not in values:
            raise UserError(f"--package: there is no setting {package!r}.")
        values = values[key]
    return values
