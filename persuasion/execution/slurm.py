"""Asking Slurm, with the commands that every cluster has. `sacct` is not among them."""

import getpass
import os
import subprocess
from collections.abc import Collection
from typing import Any

from persuasion.base.console import log
from persuasion.base.errors import UserError

ENDED = {"COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL"}
ENDED |= {"PREEMPTED", "BOOT_FAIL", "DEADLINE", "REVOKED", "SPECIAL_EXIT"}
OTHER_WAYS_TO_GPUS = ("gres", "gpus", "gpus_per_task", "gpus-per-task")
ANSWER_SECONDS = 120


def states(ids: Collection[str]) -> dict[str, str]:
    """Slurm forgets a job some minutes after its end."""
    mine = ["--user", getpass.getuser(), "--states=all", "--array", "--format=%i %T"]
    found = dict(line.split()[:2] for line in _ask("squeue", *mine))
    return {one: found[one] for one in ids if one in found}


def fit_gpus(request: dict[str, Any]) -> dict[str, Any]:
    """The request without our default of a GPU for each device, where Slurm would refuse that."""
    given = request | request["additional_parameters"]
    if any("gpu" in f"{key}{given[key]}" for key in OTHER_WAYS_TO_GPUS if given.get(key)):
        return request | {"gpus_per_node": None}
    named = given["partition"] or os.environ.get("SBATCH_PARTITION")
    listed = [line.split()[:2] for line in _ask("sinfo", "--format=%P %G")]
    if named:
        resources = [has for partition, has in listed if partition.rstrip("*") in named.split(",")]
    else:
        resources = [has for partition, has in listed if partition.endswith("*")]
    if named and listed and not resources:
        known = ", ".join(dict.fromkeys(partition.rstrip("*") for partition, _ in listed))
        raise UserError(f"Slurm has no partition {named!r}. Choose from: {known}.")
    if resources and not any("gpu" in resource for resource in resources):
        log.warning("Slurm's %s partition has no GPUs, so jobs use CPUs.", named or "default")
        return request | {"gpus_per_node": None}
    return request


def _ask(command: str, *options: str) -> list[str]:
    # A user's own defaults, such as SQUEUE_PARTITION, would hide jobs.
    environment = {k: v for k, v in os.environ.items() if not k.startswith(command.upper())}
    line = [command, "--all", "--noheader", *options]
    try:
        done = subprocess.run(
            line, capture_output=True, text=True, env=environment, timeout=ANSWER_SECONDS
        )
    except FileNotFoundError:
        raise UserError(
            f"There is no `{command}` here. Run this where you submit jobs, or without a launcher."
        ) from None
    except subprocess.TimeoutExpired:
        raise UserError(f"Slurm does not answer `{command}`. Try again later.") from None
    if done.returncode:
        said = done.stderr.strip().rpartition("\n")[2]
        raise UserError(f"`{command}` failed ({said}). Try again later.")
    return done.stdout.splitlines()
