"""This module starts ranks, the processes that train together, and lets rank 0 lead them.

`torch.multiprocessing` and `elastic_launch` would run the user's script again in each rank, and
hand an error back as a traceback. `elastic_launch` also listens on every interface by default.
"""

import itertools
import json
import os
import pkgutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from persuasion.base import console
from persuasion.base.errors import Diverged, ModelUnavailable, UserError
from persuasion.base.files import write_json
from persuasion.execution import signals
from persuasion.execution.hardware import cores, rank_and_size

POLL_SECONDS = 0.1
ERROR_KINDS = {kind.__name__: kind for kind in (Diverged, ModelUnavailable)}

Tell = Callable[[Any], None]  # takes news from a rank to the process that spawned it


@contextmanager
def leading() -> Iterator[None]:
    """Run the block on rank 0 while the other ranks wait for invitations, and then dismiss them."""
    if rank_and_size()[1] > 1:
        _process_group()  # now, so that a missing rank is found before any work
    yield
    invite(None)


def invite(training_hash: str | None) -> None:
    """Tell the other ranks the hash of the training to join, or with None that there is no more."""
    if rank_and_size()[1] > 1:
        _broadcast(training_hash)


def invitations() -> Iterator[str]:
    """Yield the hash of each training to which rank 0 invites this rank."""
    while training_hash := _broadcast(None):
        yield training_hash


def _broadcast(training_hash: str | None) -> str | None:
    _process_group().broadcast_object_list(box := [training_hash])
    return box[0]


def _process_group() -> Any:
    import torch

    from persuasion.execution.distributed import accelerator

    accelerator()
    return torch.distributed


def spawn(task: Callable[[Any, Tell], None], job: Any, devices: int, watch: Tell | None) -> None:
    """Call the task with the job, which is plain data, on new ranks. If one fails, all end.

    `watch` gets whatever a rank tells the task's second argument.
    """
    import torch

    if 0 < (gpu_count := torch.cuda.device_count()) < devices:
        raise UserError(f"devices={devices}, but only {gpu_count} GPUs are visible.")
    call = json.dumps([f"{task.__module__}:{task.__name__}", job])
    with signals.HeldSignals() as stop_signals:
        while True:
            with tempfile.TemporaryDirectory(prefix="persuasion-") as folder:
                Path(folder, "job.json").write_text(call, encoding="utf-8")
                if _supervise(Path(folder), devices, stop_signals, watch):
                    return
            if not stop_signals.held:
                raise KeyboardInterrupt  # the ranks were told to stop, and we were not
            stop_signals.release()


def _supervise(
    folder: Path, devices: int, stop_signals: signals.HeldSignals, watch: Tell | None
) -> bool:
    """Run the ranks. Return True if they finished, and False if they stopped at a checkpoint."""
    ranks = [_start(folder, rank, devices) for rank in range(devices)]
    is_stopping, epochs_seen = False, 0
    try:
        while None in (exit_codes := [process.poll() for process in ranks]):
            if any(exit_codes) and not (is_stopping or stop_signals.held):
                break
            if stop_signals.held and not is_stopping:
                is_stopping = True
                for process in ranks:
                    process.terminate()
            if watch and not is_stopping and (news := folder / f"epoch-{epochs_seen}").exists():
                epochs_seen += 1
                watch(json.loads(news.read_text(encoding="utf-8")))
            time.sleep(POLL_SECONDS)
    finally:
        for process in ranks:
            process.kill()
            process.wait()
    if exit_codes[0] == 0:
        return True
    if is_stopping or signals.STOPPED in exit_codes:
        return False
    # The first failure is the cause. The others only lost their peer.
    if reports := sorted(folder.glob("error-*"), key=lambda path: path.stat().st_mtime_ns):
        kind = ERROR_KINDS.get(reports[0].suffix[1:], UserError)
        raise kind(reports[0].read_text(encoding="utf-8"))
    raise UserError(f"A rank died (exit codes {exit_codes}), perhaps for lack of memory.")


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

    from persuasion.execution.distributed import PATIENCE

    rank, size = rank_and_size()
    task, job = json.loads((folder / "job.json").read_text(encoding="utf-8"))
    # Meeting in a file needs no free port, so sweeps on one machine cannot collide.
    backend = "nccl" if torch.cuda.is_available() else "gloo"
    torch.distributed.init_process_group(backend, (folder / "meet").as_uri(), PATIENCE, size, rank)
    epochs = itertools.count()
    pkgutil.resolve_name(task)(job, lambda news: write_json(folder / f"epoch-{next(epochs)}", news))


def _die_with_parent() -> None:
    os.read(0, 1)  # returns when the parent's end of the pipe closes, even after `kill -9`
    os._exit(1)


def serve() -> None:
    """Do the job of a rank that `spawn` started, and exit."""
    folder = Path(sys.argv[1])
    threading.Thread(target=_die_with_parent, daemon=True).start()
    signals.stop_like_ctrl_c()
    rank, code = rank_and_size()[0], 0
    with console.command():
        console.log.disabled = rank > 0
        try:
            _work(folder)
        except KeyboardInterrupt:
            code = signals.STOPPED
        except Exception as error:
            code = 1
            message = f"{console.explain(error)} (on rank {rank})"
            (folder / f"error-{rank}.{type(error).__name__}").write_text(message, encoding="utf-8")
    os._exit(code)  # a clean exit would wait for peers that may be gone
