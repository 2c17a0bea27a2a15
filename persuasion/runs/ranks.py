"""One run on several processes. Rank 0 goes through the pipeline, and the others only train."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from persuasion import console, signals
from persuasion.config import Settings
from persuasion.errors import Diverged, ModelUnavailable, UserError
from persuasion.files import write_json
from persuasion.hardware import cores, rank_and_size
from persuasion.runs.lessons import lesson_of
from persuasion.runs.plan import Plan
from persuasion.runs.tracking import Tracker
from persuasion.sharing import CoreShare
from persuasion.systems.base import Record

if TYPE_CHECKING:
    from persuasion.runs.pipeline import Caller, Watch

POLL_SECONDS = 0.1
STOPPED = 130
KINDS = {kind.__name__: kind for kind in (Diverged, ModelUnavailable)}

_others_wait = False


def are_wanted(plan: Plan) -> bool:
    """Whether `devices` asks for ranks that no launcher has started."""
    return plan.settings.devices > 1 and plan.system.distributed and rank_and_size()[1] == 1


def help_to_fit(plan: Plan) -> None:
    """All that a rank above 0 does."""
    _meet().broadcast_object_list(to_fit := [False])
    if to_fit[0]:
        with CoreShare():
            plan.new_system().fit(*lesson_of(plan))


@contextmanager
def leading() -> Iterator[None]:
    """Rank 0's block, for which the others wait. It may never need them."""
    global _others_wait
    if _others_wait := rank_and_size()[1] > 1:
        _meet()
    yield
    call_the_others(to_fit=False)


def call_the_others(to_fit: bool) -> None:
    global _others_wait
    if _others_wait:
        _others_wait = False
        _meet().broadcast_object_list([to_fit])


def _meet() -> Any:
    import torch

    from persuasion.training.distributed import accelerator

    accelerator()
    return torch.distributed


def spawn(plan: Plan, caller: "Caller") -> None:
    """Run the plan on `devices` new processes of this machine, and end them all if one fails."""
    import torch

    devices = plan.settings.devices
    if 0 < torch.cuda.device_count() < devices:
        raise UserError(
            f"devices={devices}, but only {torch.cuda.device_count()} GPUs are visible."
        )
    job = {
        "settings": asdict(plan.settings),
        "remarks": list(plan.remarks),
        "caller": [caller.needs_weights, caller.sweep],
        "tracking": caller.tracker.enabled and not caller.tracker.failure,
    }
    with signals.HeldSignals() as held:
        while True:
            with tempfile.TemporaryDirectory(prefix="persuasion-") as folder:
                Path(folder, "job.json").write_text(json.dumps(job), encoding="utf-8")
                if _supervise(Path(folder), devices, held, caller.watch):
                    return
            if not held.held:
                raise KeyboardInterrupt  # the ranks were told to stop, and we were not
            held.release()


def _supervise(
    folder: Path, devices: int, held: signals.HeldSignals, watch: "Watch | None"
) -> bool:
    """Whether the ranks finished; False if they stopped at a checkpoint."""
    ranks = [_start(folder, rank, devices) for rank in range(devices)]
    asked_to_stop, epochs_seen = False, 0
    try:
        while None in (codes := [process.poll() for process in ranks]):
            if any(codes) and not (asked_to_stop or held.held):
                break
            if held.held and not asked_to_stop:
                asked_to_stop = True
                for process in ranks:
                    process.terminate()
            if watch and not asked_to_stop and (news := folder / f"epoch-{epochs_seen}").exists():
                epochs_seen += 1
                watch(json.loads(news.read_text(encoding="utf-8")))
            time.sleep(POLL_SECONDS)
    finally:
        for process in ranks:
            process.kill()
            process.wait()
    if codes[0] == 0:
        return True
    if asked_to_stop or STOPPED in codes:
        return False
    # The first failure is the cause. The others only lost their peer.
    if reports := sorted(folder.glob("error-*"), key=lambda path: path.stat().st_mtime_ns):
        kind = KINDS.get(reports[0].suffix[1:], UserError)
        raise kind(reports[0].read_text(encoding="utf-8"))
    raise UserError(f"A rank died (exit codes {codes}), perhaps for lack of memory.")


def _start(folder: Path, rank: int, devices: int) -> subprocess.Popen[bytes]:
    defaults = {
        "OMP_NUM_THREADS": str(max(1, cores() // devices)),
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }
    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": devices, "LOCAL_WORLD_SIZE": devices}
    environment = defaults | dict(os.environ) | {key: str(value) for key, value in place.items()}
    return subprocess.Popen(
        [sys.executable, "-c", f"import {__name__} as ranks; ranks.serve()", str(folder)],
        env=environment,
        stdin=subprocess.PIPE,
        start_new_session=True,  # so that Ctrl-C reaches the ranks once, through us
    )


def _work(folder: Path) -> None:
    import torch

    from persuasion.runs.pipeline import Caller, make
    from persuasion.training.distributed import PATIENCE

    rank, size = rank_and_size()
    job = json.loads((folder / "job.json").read_text(encoding="utf-8"))
    # Meeting in a file needs no free port, so sweeps on one machine cannot collide.
    backend = "nccl" if torch.cuda.is_available() else "gloo"
    torch.distributed.init_process_group(backend, (folder / "meet").as_uri(), PATIENCE, size, rank)
    plan = Plan(Settings.from_dict(job["settings"]), remarks=job["remarks"])
    if rank > 0:
        return help_to_fit(plan)

    def tell_parent(history: list[Record]) -> None:
        write_json(folder / f"epoch-{next(epochs)}", history)

    epochs = itertools.count()
    with leading():
        make(plan, Caller(Tracker(job["tracking"]), *job["caller"])._replace(watch=tell_parent))


def _die_with_parent() -> None:
    os.read(0, 1)  # returns when the parent's end of the pipe closes, even after `kill -9`
    os._exit(1)


def serve() -> None:
    """The whole life of a rank that `spawn` started."""
    folder = Path(sys.argv[1])
    threading.Thread(target=_die_with_parent, daemon=True).start()
    signals.stop_like_ctrl_c()
    rank, code = rank_and_size()[0], 0
    with console.command():
        console.log.disabled = rank > 0
        try:
            _work(folder)
        except KeyboardInterrupt:
            code = STOPPED
        except Exception as error:
            code = 1
            message = f"{console.explain(error)} (on rank {rank})"
            (folder / f"error-{rank}.{type(error).__name__}").write_text(message, encoding="utf-8")
    os._exit(code)  # a clean exit would wait for peers that may be gone
