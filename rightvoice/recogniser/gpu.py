"""Running a recogniser on NVIDIA cards: choosing to, loading cuBLAS, feeding one model, and a card that is full."""

import ctypes
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from threadpoolctl import threadpool_limits

from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import BatchRecogniser, Recogniser
from rightvoice.util.extras import install_command
from rightvoice.util.jobs import Result, Task, Workers
from rightvoice.util.progress import notify

# Batches at once on a card. They share its one copy of the weights, and keep it busy while others are in Python.
STREAMS = 4
_TRIAL_TIMEOUT_S = 120
# The first is one that the second needs.
_CUBLAS = {
    "linux": ("lib/libcublasLt.so.12", "lib/libcublas.so.12"),
    "win32": ("bin/cublasLt64_12.dll", "bin/cublas64_12.dll"),
}
_FULL = ("out of memory", "alloc_failed")
_MAKE_ROOM = "Stop other programs on the card, or use --jobs 1 or a smaller --recogniser"


@dataclass(frozen=True)
class Fault:
    """Why the recogniser cannot run on a card. `seen` is whether the machine has one."""

    cause: str
    remedy: str
    seen: bool = True


def choose_device(asked: str, trial: Callable[[], Fault | None]) -> str:
    if asked == "cpu":
        return "cpu"
    fault = trial()
    if fault is None:
        return "cuda"
    if asked == "cuda":
        cause = f"the recogniser cannot run there ({fault.cause})"
        raise RightVoiceError("--device cuda", cause, f"{fault.remedy}, or use --device cpu")
    if fault.seen:
        _notify_once(f"There is a GPU, but the recogniser runs on the CPU ({fault.cause}). {fault.remedy}.")
    return "cpu"


@cache
def _notify_once(message: str) -> None:
    notify(message)


def card_count() -> int:
    import ctranslate2

    return int(ctranslate2.get_cuda_device_count())


def driver_lists_a_card() -> bool:
    """CUDA counts no card if the driver is too old for it. One that the user has hidden is not looked for."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not (tool := shutil.which("nvidia-smi")):
        return False
    with suppress(OSError, subprocess.TimeoutExpired):
        return subprocess.run([tool, "-L"], capture_output=True, timeout=10).stdout.startswith(b"GPU")
    return False


@cache
def whisper_fault(folder: Path) -> Fault | None:
    """Why a trial run fails, if it does. It has a process of its own, since a missing CUDA library can abort one."""
    if not card_count():
        return Fault("CUDA 12 finds no device", "Check that the NVIDIA driver is 525 or later", driver_lists_a_card())
    command = [sys.executable, "-m", "rightvoice.recogniser.whisper.engine", str(folder), "cuda"]
    try:
        trial = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_TRIAL_TIMEOUT_S)
    except subprocess.TimeoutExpired:
        return Fault(f"a trial run took over {_TRIAL_TIMEOUT_S} s", "See with nvidia-smi whether the card is busy")
    if not trial.returncode:
        return None
    cause = (trial.stderr.strip() or f"exit status {trial.returncode}").splitlines()[-1]
    if "cublas" in cause.lower() and "cannot be loaded" in cause:
        return Fault("it needs cuBLAS 12", f"Install that with `{install_command('cuda')}`")
    return explained(cause, "Check the NVIDIA driver, and that CTranslate2 supports the card")


def explained(cause: str, remedy: str) -> Fault:
    return Fault("the GPU ran out of memory", _MAKE_ROOM) if _is_full(cause) else Fault(cause, remedy)


def _is_full(message: str) -> bool:
    return any(sign in message.lower() for sign in _FULL)


@contextmanager
def naming_a_full_card(device: str) -> Iterator[None]:
    """CTranslate2 and torch both raise a RuntimeError, which would fail one item after another."""
    try:
        yield
    except RuntimeError as error:
        if device != "cuda" or not _is_full(str(error)):
            raise
        remedy = f"{_MAKE_ROOM}, or --device cpu. Finished items are kept"
        raise RightVoiceError("the recogniser", "the GPU ran out of memory", remedy) from None


@cache
def preload_cublas() -> None:
    """CTranslate2 asks the system for cuBLAS by name, which finds the `cuda` extra's copy only once it is loaded."""
    for folder in sys.path:
        libraries = [Path(folder, "nvidia", "cublas", name) for name in _CUBLAS.get(sys.platform, ())]
        if libraries and all(library.is_file() for library in libraries):
            for library in libraries:
                ctypes.CDLL(str(library))
            return


def workers_for(recogniser: Recogniser, workers: Workers) -> Workers:
    """On a GPU, threads of this process: each process would put a model of its own on the card."""
    if recogniser.device != "cuda" or workers.scheduler:
        return workers
    # A torch model is not safe to share between threads.
    most = STREAMS * card_count() if isinstance(recogniser, BatchRecogniser) else 1
    return _Threads(min(workers.jobs or most, most), shard=workers.shard)


class _Threads(Workers):
    def _results(
        self, function: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> Generator[tuple[Task, Result], None, None]:
        pool = ThreadPoolExecutor(self.jobs)
        with threadpool_limits(1):
            try:
                running = {pool.submit(function, task): task for task in tasks}
                for future in as_completed(running):
                    yield running.pop(future), future.result()
            finally:
                pool.shutdown(cancel_futures=True)
