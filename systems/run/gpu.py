"""Whether a system takes a GPU, and whether it ran out of memory there. Nothing here imports a framework."""

import platform
import re
import shutil
import sys
from pathlib import Path

# NVIDIA's and AMD's drivers on Linux. A process that computes on a card has its driver's file mapped.
_DEVICES = ("/dev/nvidia-uvm", "/dev/kfd")
_MAPPED = re.compile("|".join(_DEVICES).encode())
# As torch, CTranslate2, onnxruntime, CuPy, JAX and TensorFlow put it.
_NO_MEMORY = re.compile(
    r"\b(CUDA|HIP|MPS|GPU)\b.*\bout of memory|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation"
    r"|CU(BLAS|DNN)_STATUS_ALLOC_FAILED|cupy\S*OutOfMemoryError|RESOURCE_EXHAUSTED: Out of memory|OOM when .*GPU"
)
_LAST_LINES = 12


def machine_has_gpu() -> bool:
    apple_silicon = sys.platform == "darwin" and platform.machine() == "arm64"
    return apple_silicon or bool(shutil.which("nvidia-smi")) or any(Path(device).exists() for device in _DEVICES)


def torch_took_gpu() -> bool:
    """In this process, on any platform."""
    torch = sys.modules.get("torch")
    if torch is None:
        return False
    return torch.cuda.is_initialized() or (
        torch.backends.mps.is_available() and torch.mps.driver_allocated_memory() > 0
    )


def has_gpu_mapped(pid: int) -> bool:
    """Any program with any framework, on Linux."""
    try:
        return bool(_MAPPED.search(Path(f"/proc/{pid}/maps").read_bytes()))
    except OSError:
        return False


def ran_out_of_memory(log: str) -> bool:
    """By the end of what a failed system printed. Earlier on, it may have run out and recovered."""
    return any(map(_NO_MEMORY.search, log.strip().splitlines()[-_LAST_LINES:]))


def memory_remedy(alone: bool) -> str:
    """`alone` is whether this was the only copy of the system."""
    if alone:
        return "Pass --chunk SECONDS to give it shorter pieces, or stop other programs that use the GPU"
    return "Pass --jobs 1, so that one copy has the GPU to itself"
