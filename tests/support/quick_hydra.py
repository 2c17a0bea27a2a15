"""Hydra reads and merges the same config files for every command: a third of the quick tests' time.

Here it does so once for each choice of the project's own files. Overrides are applied each time,
and the tests that start a process have Hydra as it is.
"""

import copy
from dataclasses import replace

from helpers import ROOT
from hydra._internal import config_loader_impl as loading
from hydra._internal.defaults_list import Overrides
from hydra.core.config_store import ConfigStore


def unchanging(repo, chosen):
    """What identifies these files, or None if a test may have written one of them."""
    sources = tuple(source.full_path() for source in repo.get_sources())
    own = all(one.startswith((f"file://{ROOT}/", "pkg://", "structured://")) for one in sources)
    return (sources, *chosen) if own and not any("sweeps" in one for one in chosen) else None


def remember_merged_files():
    listed, merged, known = loading.create_defaults_list, {}, {}
    merge = loading.ConfigLoaderImpl._compose_config_from_defaults_list

    def create_defaults_list(repo, config_name, overrides_list, **options):
        values = Overrides(repo, overrides_list).config_overrides
        choices = [one for one in overrides_list if not (one in values or one.is_sweep_override())]
        key = unchanging(repo, [config_name, str(options), *(one.input_line for one in choices)])
        found = known.get(key) or listed(repo, config_name, choices, **options)
        if key:
            known[key] = found
        return replace(found, config_overrides=values)

    def merge_once(loader, defaults, repo):
        key = unchanging(repo, [f"{one.config_path}@{one.package}" for one in defaults])
        if not key:
            return merge(loader, defaults, repo)
        if key not in merged:
            merged[key] = merge(loader, defaults, repo)
        return copy.deepcopy(merged[key])

    loading.create_defaults_list = create_defaults_list
    loading.ConfigLoaderImpl._compose_config_from_defaults_list = merge_once
    ConfigStore.__deepcopy__ = lambda store, _: store  # it copies whatever it hands out
