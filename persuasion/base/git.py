"""A run records the state of the git repository that holds the working folder."""

import subprocess
from typing import NamedTuple

STATUS = "git --no-optional-locks status --porcelain=v2 --branch --untracked-files=no"
COMMIT_LINE = "# branch.oid "


class Checkout(NamedTuple):
    """A checkout is a commit, which the working folder may differ from."""

    commit: str
    modified: bool  # whether a tracked file differs from that commit


def current_checkout() -> Checkout | None:
    """Return the working folder's checkout, or None without git, a repository or a commit."""
    try:
        status = subprocess.run(STATUS.split(), capture_output=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    lines = status.stdout.decode(errors="replace").splitlines()
    commit = next(line.removeprefix(COMMIT_LINE) for line in lines if line.startswith(COMMIT_LINE))
    modified = not all(line.startswith("#") for line in lines)
    return Checkout(commit, modified) if commit.isalnum() else None
