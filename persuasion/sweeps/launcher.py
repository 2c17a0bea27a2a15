"""This module sends jobs through the launcher that Hydra's config names, and waits for them all.

Hydra's own submitit launcher gives up at the first dead job, and cannot find its jobs again. So
we take only its options, and call submitit ourselves.
"""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from persuasion.base import console
from persuasion.base.cache import cache_dir
from persuasion.base.console import log, pluralize, progress
from persuasion.base.errors import UserError
from persuasion.base.files import digest, write_json
from persuasion.catalog.queued_jobs import JOBS_FORMAT, Sent, is_live, job_states, still_queued
from persuasion.execution import locks, slurm
from persuasion.execution.signals import HeldSignals
from persuasion.sweeps.hydra_adapter import Launcher
from persuasion.sweeps.hydra_adapter.hydra_jobs import launch_with_plugin
from persuasion.sweeps.jobs import Job, OnEnd, Work, perform
from persuasion.tracking.store import has_server

SHORTEST_PAUSE, LONGEST_PAUSE = 0.5, 30.0  # seconds between two looks at the queue


class Task:
    """Submitit calls a task on a node, and with `checkpoint` requeues one that runs out of time."""

    def __call__(self, work: Work, tracking: bool) -> None:
        with console.command():
            perform(work, tracking)

    def checkpoint(self, *arguments: Any) -> Any:
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, *arguments)


def send(jobs: Sequence[Job], launchers: Sequence[Launcher], on_end: OnEnd) -> None:
    """Send each job through its launcher, and call `on_end` for each as it ends.

    Jobs that an earlier command sent are joined, and not sent again.
    """
    cluster, output_dir = launchers[0].kind, launchers[0].output_dir
    if cluster == "plugin":
        return _through_plugin(jobs, launchers[0], on_end)
    ledger = output_dir / ".launcher" / f"jobs-{cluster}.json"
    pending: dict[Sent, list[Job]] = {}
    try:
        with locks.lock(output_dir, "launcher"):
            queued = still_queued(cluster, ledger)
            unsent: dict[str, list[Job]] = {}
            launcher_by_options = {}
            for job, launcher in zip(jobs, launchers, strict=True):
                if sent := _sent_for(job, queued):
                    pending.setdefault(sent, []).append(job)
                else:
                    launcher_by_options[key := digest(launcher.options)] = launcher
                    unsent.setdefault(key, []).append(job)
            if pending:
                log.info("Joining %s already queued or running.", pluralize(len(pending), "job"))
            for key, alike_jobs in unsent.items():
                with HeldSignals():  # a job that the ledger lacks would be sent twice
                    for job, sent in zip(
                        alike_jobs, _submit(alike_jobs, launcher_by_options[key]), strict=True
                    ):
                        queued[job.key], pending[sent] = sent, [job]
                    write_json(ledger, {"format": JOBS_FORMAT, "jobs": queued})
        _wait(cluster, pending, on_end)
    except BaseException:
        if pending:
            ids = [sent.id for sent in pending]
            cancel = " ".join(["scancel" if cluster == "slurm" else "kill -INT", *ids])
            log.error("These jobs go on: %s. To cancel them: %s", ", ".join(ids), cancel)
        raise


def _sent_for(job: Job, queued: dict[str, Sent]) -> Sent | None:
    """Return a queued job that has all of this one's cells. Any others are done by now."""
    job_keys = set(job.key.split())
    return next((sent for key, sent in queued.items() if job_keys <= set(key.split())), None)


def _submit(jobs: Sequence[Job], launcher: Launcher) -> list[Sent]:
    import submitit
    from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf

    cluster, request = launcher.kind, dict(launcher.options)
    if cluster == "slurm" and launcher.gpus_follow_devices:
        request = slurm.fit_gpus(request)
    request["gpus_per_node"] = request["gpus_per_node"] or None
    folder, logs = request.pop("submitit_folder"), launcher.logs
    if "%" in str(Path(logs).resolve()):  # in a log's path, Slurm takes it for a pattern
        logs = cache_dir() / "launcher" / digest(str(Path(logs).resolve()))
        folder = logs / "%j"
    common_options = BaseQueueConf.__dataclass_fields__
    options = {
        key if key in common_options else f"{cluster}_{key}": value
        for key, value in request.items()
    }
    requeues = {key: options.pop(key) for key in ["slurm_max_num_timeout"] if key in options}
    executor = submitit.AutoExecutor(folder, cluster, **requeues)
    executor.update_parameters(**options)
    tracking = [has_server()] * len(jobs)  # SQLite on a shared disk is unsafe with several writers
    try:
        submitted = executor.map_array(Task(), [job.work for job in jobs], tracking)
    except submitit.core.utils.FailedJobError as error:
        reason = " ".join(dict.fromkeys(str(error).splitlines()))
        raise UserError(f"Slurm refused the jobs ({reason}). Check hydra.launcher.*.") from error
    log.info("Sent %s. The logs go to %s.", pluralize(len(jobs), "job"), logs)
    return [Sent(job.job_id, str(job.paths.stderr)) for job in submitted]


def _wait(cluster: str, pending: dict[Sent, list[Job]], on_end: OnEnd) -> None:
    """Wait for the jobs, and take each out of `pending` when it ends."""
    started, has_warned = time.monotonic(), False
    with progress("jobs", len(pending), "job") as bar:
        while pending:
            time.sleep(min(max(SHORTEST_PAUSE, (time.monotonic() - started) / 20), LONGEST_PAUSE))
            try:
                states = job_states(cluster, [sent.id for sent in pending])
            except UserError as error:  # a busy controller, or one that restarts
                if not has_warned:
                    log.warning("%s Still waiting.", error)
                has_warned = True
                continue
            running = list(states.values()).count("RUNNING")
            bar.set_postfix_str(f"{running} running", refresh=False)
            bar.update(0)
            for sent in [sent for sent in pending if not is_live(states.get(sent.id))]:
                state = states.get(sent.id, "gone")
                bar.clear()
                log_hint = f" See {sent.log}." if Path(sent.log).exists() else ""
                for job in pending.pop(sent):
                    log.info("Job %s (%s) has ended: %s.", sent.id, job.label, state)
                    on_end(job, f"Its job {sent.id} ended early ({state}).{log_hint}")
                bar.update()


def _through_plugin(jobs: Sequence[Job], launcher: Launcher, on_end: OnEnd) -> None:
    works, tracking, reason = [job.work for job in jobs], has_server(), "Its job ended early."
    try:
        launch_with_plugin(launcher, lambda number: Task()(works[number], tracking), len(jobs))
    except Exception as error:  # a job that was killed; the others have left their state
        reason = console.explain(error).partition("\n")[0]
    for job in jobs:
        on_end(job, f"{reason} See the logs in {launcher.logs}.")
