"""This module describes the device that this process uses: its kind, precision and memory."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from persuasion.base.errors import UserError

if TYPE_CHECKING:
    import torch

GPU_DRIVERS = ("nvidiactl", "kfd", "dxg", "nvmap")  # NVIDIA, AMD, WSL and Jetson
ON_THE_CPU = "To train on the CPU instead, put CUDA_VISIBLE_DEVICES= before the command."


def rank_and_size() -> tuple[int, int]:
    """Return this process's rank and the number of ranks, which its launcher has set."""
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


def require_what_was_launched(precision: str, is_given: bool) -> None:
    """Raise if `accelerate launch` was asked for something that would silently not happen."""
    wants_ranks = "ACCELERATE_USE_CPU" in os.environ and "MASTER_PORT" in os.environ
    if wants_ranks and rank_and_size()[1] == 1:
        raise UserError(
            "`accelerate launch` has started one process, and not those that you asked for: it "
            "starts several only on several GPUs. Leave it out, and add devices=N."
        )
    mixed = os.environ.get("ACCELERATE_MIXED_PRECISION", "no")
    if mixed != "no" and not is_given and mixed != real_precision(precision):
        raise UserError(
            f"Accelerate's mixed precision {mixed} has no effect here, since precision is a "
            "setting of the run. Add precision=bf16 or precision=fp32."
        )


def cores() -> int:
    """Return the number of physical cores that this process may use."""
    allowed = len(allowed_cores())
    return min(allowed, psutil.cpu_count(logical=False) or allowed)


def allowed_cores() -> list[int]:
    """Return the numbers of the logical cores on which this process may run."""
    has_affinity = hasattr(os, "sched_getaffinity")
    return sorted(os.sched_getaffinity(0) if has_affinity else range(os.cpu_count() or 1))


def may_have_a_gpu() -> bool:
    """Return whether there may be a GPU, without spending seconds on importing torch."""
    return "torch" in sys.modules or any(Path("/dev", name).exists() for name in GPU_DRIVERS)


def device_kind() -> str:
    """Return "cuda", "mps" or "cpu".

    This starts CUDA, after which the process can no longer choose its GPUs.
    """
    import torch

    if torch.cuda.is_available():
        return "cuda"
    is_alone = rank_and_size()[1] == 1  # ranks cannot talk to each other on Apple's GPU
    return "mps" if is_alone and torch.backends.mps.is_available() else "cpu"


def real_precision(requested: str) -> str:
    """Return the requested precision, or for `auto` the quickest one on this device."""
    if requested != "auto":
        return requested
    return "fp32" if device_kind() == "mps" or emulates_bf16() else "bf16"


def emulates_bf16() -> bool:
    """Return whether the device lacks instructions for bf16, which is then many times slower."""
    import torch

    if (kind := device_kind()) == "cpu":
        has_instructions = (
            torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
        )
        # It is oneDNN that uses them, if torch was built with it and ONEDNN_MAX_CPU_ISA allows.
        is_built = torch.backends.mkldnn.is_available()
        return not (has_instructions and is_built and torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return kind == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)


def has_int8() -> bool:
    """Return whether the device can compute in int8."""
    return device_kind() == "cpu" and platform.machine() == "x86_64"


def require_usable_gpu() -> None:
    """Raise if there is a GPU that torch cannot use, which would turn hours into weeks."""
    import torch

    if device_kind() == "cuda":
        return
    if torch.cuda.device_count():
        fault = f"its driver does not work with torch {torch.__version__}. Update the driver, or"
    elif os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1") and _driver_lists_a_gpu():
        fault = f"torch {torch.__version__} does not see it. Check CUDA_VISIBLE_DEVICES, or"
    else:
        return
    raise UserError(
        f"This machine has a GPU, but {fault} install a torch built for the CUDA version that "
        f"`nvidia-smi` shows. {ON_THE_CPU}"
    )


def require_working_kernels(device: "torch.device") -> None:
    """Raise unless the device computes: CUDA also starts on a card that torch has no code for."""
    import torch

    try:
        torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        raise UserError(
            f"torch {torch.__version__} cannot compute on this GPU ({reason}). Free it, or "
            f"install a torch that is built for it. {ON_THE_CPU}"
        ) from error


def total_memory() -> int:
    """Return the bytes that the device could give to one process, were it alone."""
    import torch

    if device_kind() == "cuda":
        return torch.cuda.get_device_properties(torch.cuda.current_device()).total_memory
    return psutil.virtual_memory().total + psutil.swap_memory().total


def free_memory() -> int:
    """Return the bytes that this process can still take on the device."""
    import torch

    if device_kind() == "cuda":
        unused_reserve = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        return torch.cuda.mem_get_info()[0] + unused_reserve
    return psutil.virtual_memory().available


def _driver_lists_a_gpu() -> bool:
    if not shutil.which("nvidia-smi"):
        return False
    return subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout.startswith(b"GPU ")
