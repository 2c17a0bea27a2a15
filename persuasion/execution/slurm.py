"""This module asks Slurm with the commands that every cluster has, and so without `sacct`."""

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
    """Return the state of each of these jobs. Slurm forgets a job some minutes after its end."""
    options = ["--user", getpass.getuser(), "--states=all", "--array", "--format=%i %T"]
    user_jobs = dict(line.split()[:2] for line in _ask("squeue", *options))
    return {job_id: user_jobs[job_id] for job_id in ids if job_id in user_jobs}


def fit_gpus(request: dict[str, Any]) -> dict[str, Any]:
    """Return the request, without our default of a GPU for each device if Slurm would refuse it."""
    options = request | request["additional_parameters"]
    if any("gpu" in f"{key}{options[key]}" for key in OTHER_WAYS_TO_GPUS if options.get(key)):
        return request | {"gpus_per_node": None}
    requested = options["partition"] or os.environ.get("SBATCH_PARTITION")
    offers = [line.split()[:2] for line in _ask("sinfo", "--format=%P %G")]
    if requested:
        resources = [
            gres for partition, gres in offers if partition.rstrip("*") in requested.split(",")
        ]
    else:
        resources = [gres for partition, gres in offers if partition.endswith("*")]
    if requested and offers and not resources:
        choices = ", ".join(dict.fromkeys(partition.rstrip("*") for partition, _ in offers))
        raise UserError(f"Slurm has no partition {requested!r}. Choose from: {choices}.")
    if resources and not any("gpu" in resource for resource in resources):
        log.warning("Slurm's %s partition has no GPUs, so jobs use CPUs.", requested or "default")
        return request | {"gpus_per_node": None}
    return request


def _ask(command: str, *options: str) -> list[str]:
    # A user's own defaults, such as SQUEUE_PARTITION, would hide jobs.
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(command.upper())
    }
    line = [command, "--all", "--noheader", *options]
    try:
        answer = subprocess.run(
            line, capture_output=True, text=True, env=environment, timeout=ANSWER_SECONDS
        )
    except FileNotFoundError:
        raise UserError(
            f"There is no `{command}` here. Run this where you submit jobs, or without a launcher."
        ) from None
    except subprocess.TimeoutExpired:
        raise UserError(f"Slurm does not answer `{command}`. Try again later.") from None
    if answer.returncode:
        reason = answer.stderr.strip().rpartition("\n")[2]
        raise UserError(f"`{command}` failed ({reason}). Try again later.")
    return answer.stdout.splitlines()
