"""Prove that this machine trains correctly, with tiny random models, no network and no MLflow.

It takes about two minutes. Run it on the node that will train, and add its output to a bug report.
"""

import logging
import os
import platform
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from persuasion.base import console
from persuasion.base.console import gigabytes
from persuasion.base.files import free_space
from persuasion.cli import arguments
from persuasion.execution import hardware

MORE_LIBRARIES = ("bitsandbytes", "hydra-core", "submitit", "optuna", "mlflow", "huggingface-hub")
# Only these are shown, since others may hold keys.
VARIABLES = ("CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS", "PYTORCH_CUDA_ALLOC_CONF", "SLURM_JOB_ID")


def make_parser() -> arguments.Parser:
    parser = arguments.Parser("doctor", __doc__)
    parser.add_runs("the folder whose file locks and free space to check")
    return parser


def main(argv: list[str] | None = None) -> None:
    options = make_parser().parse_args(argv)
    os.environ["HF_HUB_OFFLINE"] = "1"
    with console.command(), tempfile.TemporaryDirectory(prefix="persuasion-doctor-") as folder:
        from persuasion.cli.machine_checks import Checks, Skipped

        for name, value in _machine_facts(options.runs):
            print(f"{name + ':':14}{value}", flush=True)
        print()
        console.log.setLevel(logging.ERROR)
        verdicts = []
        for name, check in Checks(Path(folder), options.runs).all():
            start = time.monotonic()
            try:
                verdict, detail = "ok", check()
            except Skipped as reason:
                verdict, detail = "skipped", str(reason)
            except Exception as error:  # whatever it is, the other checks still tell something
                verdict, detail = "FAILED", console.explain(error)
            verdicts.append(verdict)
            print(f"{verdict:9}{name}: {detail} ({time.monotonic() - start:.0f} s)", flush=True)
        counts = (verdicts.count(verdict) for verdict in ("ok", "FAILED", "skipped"))
        print("\nChecks: {} ok, {} failed, {} skipped.".format(*counts))
    if "FAILED" in verdicts:
        raise SystemExit(1)


def _machine_facts(output_dir: Path) -> Iterator[tuple[str, str]]:
    """Yield what a bug report needs to say of a machine, each fact with its title."""
    import torch

    from persuasion.formats import result

    versions = result.versions(*MORE_LIBRARIES)
    yield "versions", ", ".join(f"{name} {version}" for name, version in versions.items())
    yield "system", platform.platform()
    memory = gigabytes(psutil.virtual_memory().total)
    kernels = torch.backends.cpu.get_cpu_capability()
    yield "CPU", f"{hardware.cores()} cores, {kernels}, {memory} of memory"
    yield "device", f"{hardware.device_kind()}, {hardware.real_precision('auto')} by default"
    if hardware.device_kind() == "cuda":
        yield "CUDA", f"{torch.version.cuda}, built for {' '.join(torch.cuda.get_arch_list())}"
        for number in range(torch.cuda.device_count()):
            gpu = torch.cuda.get_device_properties(number)
            memory = gigabytes(gpu.total_memory)
            yield f"GPU {number}", f"{gpu.name}, sm_{gpu.major}{gpu.minor}, {memory}"
    yield "disk", f"{gigabytes(free_space(output_dir))} free for {output_dir}"
    yield "Slurm", "sbatch is here" if shutil.which("sbatch") else "no sbatch"
    settings = [f"{name}={os.environ[name]}" for name in VARIABLES if name in os.environ]
    yield "environment", " ".join(settings) or "nothing of note"


if __name__ == "__main__":
    main()
