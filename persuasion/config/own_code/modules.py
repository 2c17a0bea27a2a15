"""A module's source is located here, and told from a library's, without importing it."""

import site
import sys
import sysconfig
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path


def file_of(module: str) -> Path | None:
    """Return the module's Python file. The standard library counts as having none."""
    package, *inner = module.split(".")
    if _is_standard(package):
        return None
    if module in sys.modules or not inner:
        candidates = [Path(origin)] if (origin := _origin(module)) else []
    else:
        stems = [Path(folder, *inner) for folder in _folders(package)]
        candidates = [
            path for stem in stems for path in (stem / "__init__.py", stem.with_suffix(".py"))
        ]
    return next((path for path in candidates if path.suffix == ".py" and path.is_file()), None)


def is_own(module: str) -> bool:
    """Return whether the module is a user's work, and not a library from a package index."""
    package = module.partition(".")[0]
    if package == "persuasion" or _is_standard(package):
        return False
    if not (place := _origin(package) or next(iter(_folders(package)), None)):
        return False
    libraries = [*site.getsitepackages(), site.getusersitepackages()]
    is_installed = "site-packages" in place or any(map(Path(place).is_relative_to, libraries))
    return not is_installed or package in _installed_from_source()


def _is_standard(package: str) -> bool:
    """Return whether it is the standard library's, and no user's module of the same name."""
    if package not in sys.stdlib_module_names:
        return False
    origin = Path(_origin(package) or "")
    return origin.suffix != ".py" or origin.is_relative_to(sysconfig.get_path("stdlib"))


def _origin(module: str) -> str | None:
    if module in sys.modules:
        return getattr(sys.modules[module], "__file__", None)
    return spec.origin if (spec := find_spec(module)) else None


def _folders(package: str) -> list[str]:
    if package in sys.modules:
        return list(getattr(sys.modules[package], "__path__", ()))
    return list(((spec := find_spec(package)) and spec.submodule_search_locations) or ())


@cache
def _installed_from_source() -> set[str]:
    """Return the packages that pip took from a folder or from version control."""
    packages = set()
    for distribution in metadata.distributions():
        origin = distribution.read_text("direct_url.json") or ""
        if '"dir_info"' in origin or '"vcs_info"' in origin:
            packages |= {Path(path.parts[0]).stem for path in distribution.files or ()}
    return packages
