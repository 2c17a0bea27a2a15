"""This module completes the settings of `train` in a shell."""

import glob
import io
from collections.abc import Sequence
from contextlib import redirect_stderr

from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.plugins.completion_plugin import CompletionPlugin
from omegaconf import DictConfig, OmegaConf

from persuasion.base.errors import UserError
from persuasion.sweeps.hydra_adapter.command_line import read_command_line
from persuasion.sweeps.hydra_adapter.composer import Composer
from persuasion.sweeps.hydra_adapter.messages import explained


def print_shell_script(request: str) -> None:
    """Print Hydra's script for a request such as `install=bash` or `uninstall=fish`."""
    action, _, shell = request.partition("=")
    plugins = Plugins.instance().discover(CompletionPlugin)
    shells = {plugin.provides(): plugin for plugin in plugins}  # type: ignore[attr-defined]
    if action not in ("install", "uninstall") or shell not in shells:
        raise UserError(f"-sc takes install=SHELL or uninstall=SHELL, for {', '.join(shells)}.")
    getattr(shells[shell](Composer().loader), action)()  # type: ignore[call-arg]


def completions(arguments: Sequence[str], word: str) -> list[str]:
    """Return the ways to go on with a word that follows these arguments.

    Hydra's own answer needs its argument parser, which Python 3.14 rejects.
    """
    try:
        with explained(), redirect_stderr(io.StringIO()):
            command = read_command_line(["-m", *arguments])
    except (UserError, SystemExit):
        return []
    bare_word = word.lstrip("+~")
    key, equals, value = bare_word.partition("=")
    if equals:
        names = command.composer.names_in(key, ObjectType.CONFIG)
        names = names or glob.glob(f"{glob.escape(value)}*")  # noqa: PTH207 (pathlib drops "./")
        endings = [f"{key}={name}" for name in names]
    else:
        parent, slash, _ = key.rpartition("/")
        groups = command.composer.names_in(parent, ObjectType.GROUP)
        endings = [f"{parent}{slash}{name}{'/' if name == 'hydra' else '='}" for name in groups]
        endings += _keys_beside(key, command.config)
    signs = word.removesuffix(bare_word)
    return sorted({signs + ending for ending in endings if ending.startswith(bare_word)})


def _keys_beside(key: str, config: DictConfig) -> list[str]:
    parent, dot, _ = key.rpartition(".")
    node = OmegaConf.select(config, parent, throw_on_resolution_failure=False)
    children = node.items_ex(resolve=False) if isinstance(node, DictConfig) else []
    return [
        f"{parent}{dot}{name!s}{'.' if OmegaConf.is_config(child) else '='}"
        for name, child in children
    ]
