"""The checks of `persuasion doctor` are small real trainings that must agree with each other."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from signal import SIGTERM

import numpy as np
import torch

from persuasion.base.errors import UserError
from persuasion.base.files import nearest_existing
from persuasion.execution import hardware, locks
from persuasion.execution.distributed import process_device
from persuasion.inference.opening import load
from persuasion.models.random import make_random_model
from persuasion.pipeline import scheduler
from persuasion.pipeline.plan import Request
from persuasion.pipeline.training_plan import TrainingPlan
from persuasion.runs.folder import Run
from persuasion.runs.listing import finished_runs
from persuasion.scoring.scores import Probabilities
from persuasion.sweeps.hydra_adapter import compose
from persuasion.tracking.tracker import Tracker

FAMILIES = ("bert", "xlm-roberta", "llama")
SMALL = ["data=demo", "limit=24", "batch_size=8", "epochs=2", "lr=1e-3", "tracking=false"]
SMALL += ["model.dropout=0", "model.lora.dropout=0", "precision=fp32"]
TOLERANCE = {"fp32": 5e-4, "bf16": 3e-2}  # of a probability
RANKS_SECONDS = 240
HOLD_A_LOCK = "import filelock, sys; (l := filelock.FileLock(sys.argv[1])).acquire(); input('\\n')"


class Skipped(Exception):
    """A check raises this, with the reason, if it does not apply to the machine."""

    pass


class Checks:
    """Each check returns what it found, or raises. They train in `folder`."""

    def __init__(self, folder: Path, output_dir: Path) -> None:
        self.folder, self.output_dir = folder, output_dir

    def all(self) -> Iterator[tuple[str, Callable[[], str]]]:
        yield "the device", self.device
        yield "file locks", self.file_locks
        for precision in TOLERANCE:
            yield f"the fast path in {precision}", partial(self.fast_path, precision)
        yield "gradient checkpointing", self.gradient_checkpointing
        yield "4 bits", self.four_bits
        yield "resuming", self.resuming
        yield "two ranks", self.two_ranks

    def device(self) -> str:
        hardware.require_usable_gpu()
        hardware.require_working_kernels(process_device())
        return f"torch computes on {hardware.device_kind()}"

    def file_locks(self) -> str:
        parent = nearest_existing(self.output_dir)
        with tempfile.TemporaryDirectory(dir=parent, prefix=".doctor-") as folder:
            lock = locks.lock(Path(folder), "probe")
            command = [sys.executable, "-c", HOLD_A_LOCK, lock.lock_file]
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
                assert holder.stdout
                is_held = holder.stdout.readline() and not locks.try_to_take(lock)
                holder.kill()
            if not (is_held and locks.try_to_take(lock)):
                raise UserError(f"they do not hold in {parent}. Put output_dir on another disk.")
            lock.release()
        return f"in {parent}, one keeps a second process out, and a kill frees it"

    def fast_path(self, precision: str) -> str:
        override = f"precision={precision}"
        if precision == "bf16" and hardware.device_kind() == "mps":
            raise Skipped("Apple's GPU trains in fp32")
        pairs = [
            (self._train(family, override), self._train(family, override, "fast=false"))
            for family in FAMILIES
        ]
        return _check_agreement(pairs, precision)

    def gradient_checkpointing(self) -> str:
        override = "gradient_checkpointing=true"
        return _check_agreement(
            [(self._train(family, override), self._train(family)) for family in ("bert", "llama")]
        )

    def four_bits(self) -> str:
        if find_spec("bitsandbytes") is None:
            raise Skipped("LLaMA needs them. In the project's folder: pip install '.[quantize]'")
        overrides = ("llama", "model.quantize=true", "precision=auto", "lr=1e-2")
        run, plan = self._train(*overrides), TrainingPlan(compose(*self._overrides(*overrides)))
        first_loss, last_loss = (epoch["loss"] for epoch in run.record.history)
        change = f"from {first_loss:.3f} to {last_loss:.3f}"
        if not last_loss < first_loss:
            raise UserError(f"the loss went {change}.")
        loaded_scores = load(run.path).score(list(plan.corpus.evaluation["test"].texts))
        agreement = _check_agreement([(loaded_scores, run)], hardware.real_precision("auto"))
        return f"the loss falls {change}; saved and loaded, {agreement}"

    def resuming(self) -> str:
        plan = TrainingPlan(compose(*self._overrides("bert", "checkpoint_minutes=99")))
        request = Request(Tracker(False), watch=lambda _: signal.raise_signal(SIGTERM))
        listener = signal.signal(SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            scheduler.finish(plan, request)
        signal.signal(SIGTERM, listener)
        if not (run := scheduler.finish(plan)).record.training["resumed_after"]:
            raise UserError("the run did not go on from a checkpoint.")
        return f"stopped halfway, {_check_agreement([(run, self._train('bert'))])}"

    def two_ranks(self) -> str:
        overrides = self._overrides("bert", "devices=2")
        has_two_gpus = hardware.device_kind() == "cuda" and torch.cuda.device_count() > 1
        try:
            process = subprocess.run(
                [sys.executable, "-m", "persuasion.train", *overrides],
                env=os.environ | ({} if has_two_gpus else {"CUDA_VISIBLE_DEVICES": ""}),
                capture_output=True,
                text=True,
                timeout=RANKS_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise UserError("they hang. Between GPUs, try NCCL_P2P_DISABLE=1.") from None
        if process.returncode:
            raise UserError(process.stderr.strip().rpartition("\n")[2])
        (run,) = finished_runs(compose(*overrides).output_dir)
        agreement = _check_agreement([(run, self._train("bert"))])
        return f"on {'two GPUs' if has_two_gpus else 'the CPU'}, {agreement}"

    def _train(self, family: str, *overrides: str) -> Run:
        run = scheduler.run(compose(*self._overrides(family, *overrides)))
        assert run is not None
        return run

    def _overrides(self, family: str, *overrides: str) -> list[str]:
        if not (model := self.folder / family).exists():
            make_random_model(family, model)
        # A folder for each, since runs that should agree have the same hash.
        name = "+".join(["runs", *(override for override in overrides if override not in SMALL)])
        return [*SMALL, f"model.name='{model}'", f"output_dir='{self.folder / name}'", *overrides]


def _check_agreement(
    pairs: Sequence[tuple[Run | Probabilities, Run]], precision: str = "fp32"
) -> str:
    def scores(source: Run | Probabilities) -> Probabilities:
        return source.scores("test").values if isinstance(source, Run) else source

    gap = float(
        np.max([np.abs(scores(actual) - scores(expected)).max() for actual, expected in pairs])
    )
    if not gap <= TOLERANCE[precision]:
        raise UserError(f"probabilities that should agree differ by {gap:.2g}.")
    return f"probabilities agree to {gap:.0e}" if gap else "probabilities are the same"
