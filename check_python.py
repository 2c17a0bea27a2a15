"""Say at once why persuasion cannot be installed with this Python. It runs on old ones too."""

import os
import platform
import shutil
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

OLDEST, NEWEST = (3, 11), (3, 14)
NEWEST_WITH_A_WHEEL = (3, 13)  # of pycld2, which is compiled elsewhere


def fault() -> str:
    """Return what is wrong and how to mend it, or an empty string."""
    version, machine = sys.version_info[:2], platform.machine()
    if not OLDEST <= version <= NEWEST:
        return (
            "persuasion needs Python {}.{} to {}.{}. ".format(*OLDEST, *NEWEST)
            + "Install one, and name it if it is not found, as in: make PYTHON=python3.13"
        )
    if sys.platform == "darwin" and (machine != "arm64" or int(platform.release()[:2]) < 23):
        return "torch needs a Mac with Apple silicon and macOS 14 or later, and a Python for arm64."
    if not find_spec("pip" if sys.prefix != sys.base_prefix else "ensurepip"):
        return "it cannot install packages. On Debian and Ubuntu, install python3-venv."
    has_wheel = version <= NEWEST_WITH_A_WHEEL and (sys.platform != "linux" or machine == "x86_64")
    compiler = os.environ.get("CXX") or sysconfig.get_config_var("CXX") or "c++"
    has_headers = Path(sysconfig.get_path("include"), "Python.h").is_file()
    if not (
        has_wheel or find_spec("pycld2") or (shutil.which(compiler.split()[0]) and has_headers)
    ):
        return (
            "pycld2 has no wheel for it, and compiling that takes a C++ compiler and Python's "
            "headers. Install them (on Debian and Ubuntu, g++ and python3-dev)."
        )
    return ""


if __name__ == "__main__" and fault():
    sys.exit(f"error: {sys.executable} is Python {platform.python_version()}, and {fault()}")
