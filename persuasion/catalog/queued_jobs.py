"""This module tells which of the jobs that were sent to a launcher are still queued or running."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from persuasion.base.errors import UserError
from persuasion.base.files import read_versioned
from persuasion.execution import slurm

JOBS_FORMAT = 1


class Sent(NamedTuple):
    """A job that was sent has an id in the queue, and a log file."""

    id: str
    log: str


def still_queued(cluster: str, ledger: Path) -> dict[str, Sent]:
    stored = read_versioned(ledger, JOBS_FORMAT)["jobs"] if ledger.exists() else {}
    sent_jobs = {key: Sent(*sent) for key, sent in stored.items()}
    states = job_states(cluster, [sent.id for sent in sent_jobs.values()])
    return {key: sent for key, sent in sent_jobs.items() if is_live(states.get(sent.id))}


def is_live(state: str | None) -> bool:
    return state is not None and state not in slurm.ENDED


def job_states(cluster: str, ids: Collection[str]) -> dict[str, str]:
    if cluster == "slurm":
        return slurm.states(ids)
    states = {}
    for job_id in ids:  # a local job's id is its process's
        with suppress(psutil.Error):
            if "submitit" in " ".join(psutil.Process(int(job_id)).cmdline()):
                states[job_id] = "RUNNING"
    return states


def has_queued_jobs(output_dir: Path) -> bool:
    """Return whether a job may still run, though the command that sent it has ended."""
    ledgers = output_dir.glob(".launcher/jobs-*.json")
    try:
        return any(still_queued(path.stem.removeprefix("jobs-"), path) for path in ledgers)
    except (UserError, OSError):  # such as on a machine that cannot ask Slurm
        return True
