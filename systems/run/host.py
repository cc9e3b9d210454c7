"""Runs a system in a process group of its own, so that a crash or a hang costs one item and nothing else.

The process lives on from item to item with its model loaded. It is handed arrays, never an item's id or paths.
"""

import os
import pickle
import queue
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import psutil

from rightvoice.audio import SAMPLE_RATE, Samples
from rightvoice.errors import RightVoiceError
from rightvoice.systems.choice import Choice, SystemCard
from rightvoice.systems.command import describe_exit
from rightvoice.systems.run import gpu
from rightvoice.systems.run.streaming import StreamTimes
from rightvoice.systems.temporary import NoSpace, check_space, new_folder, writing_temporary
from rightvoice.util.jobs import ONE_THREAD

# Loading may include a download.
LOAD_LIMIT_S = 1800.0
ANSWER_LIMIT_S = 60.0
IDLE_S = 15.0
LOG_BYTES = 20_000

# How a request ended, with its result or its error. The first four come from the system's process.
Answer = tuple[Literal["done", "refused", "command failed", "raised", "died", "late"], Any]


class SystemFailed(Exception):
    """`reason` completes "the system ...", and `log` is the end of what it printed."""

    def __init__(self, reason: str, log: str, out_of_gpu_memory: bool = False) -> None:
        super().__init__(reason, log, out_of_gpu_memory)
        self.reason = reason
        self.log = log
        self.out_of_gpu_memory = out_of_gpu_memory


@dataclass(frozen=True)
class Extraction:
    output: Samples
    wall_s: float
    cpu_s: float
    peak_memory_mb: float | None
    stream: StreamTimes | None = None


def default_time_limit_s(mixture: Samples) -> float:
    return 60 + 20 * len(mixture) / SAMPLE_RATE


class Host:
    """One system's process. Starting it imports the system; the first `extract` loads it."""

    def __init__(self, choice: Choice) -> None:
        self._choice = choice
        self._loaded = False
        self._peak_bytes = 0
        self._watching_gpu = False
        self._gpu_mapped = False
        self._asking = threading.Thread()
        self._scratch = new_folder()
        self._log = self._scratch / "log"
        environment = os.environ | dict.fromkeys(ONE_THREAD, str(choice.threads))
        environment.pop("RIGHTVOICE_BUILD", None)
        with writing_temporary(self._scratch), self._log.open("ab") as log:
            self._process = subprocess.Popen(
                # -P keeps a user's file from standing in for one of our imports.
                [
                    sys.executable,
                    "-P",
                    "-u",
                    "-m",
                    "rightvoice.systems.run.hosted",
                    str(self._scratch),
                    str(os.getpid()),
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=choice.folder,
                env=environment,
                start_new_session=True,
            )
        self.closed = False
        self.card: SystemCard = self._prepare("describe", choice)

    def digests(self) -> dict[str, str]:
        """Asked apart from the card, so that only one of a run's copies reads a folder of weights."""
        return self._prepare("digests")

    def extract(
        self, mixture: Samples, enrollment: Samples, time_limit_s: float | None, native_rate: int = SAMPLE_RATE
    ) -> Extraction:
        """Raises `SystemFailed` for this input, or `RightVoiceError` if the system cannot run at all."""
        if not self._loaded:
            self._prepare("load")
            self._loaded = True
        os.truncate(self._log, 0)
        limit_s = time_limit_s or default_time_limit_s(mixture)
        try:
            output, wall_s, cpu_s, stream = self._ask("extract", (mixture, enrollment, native_rate), limit_s)
        except NoSpace:
            raise
        except RightVoiceError as error:
            raise SystemFailed(f"failed: {error}".rstrip("."), self._log_tail()) from None
        # One stage's frames say nothing of whether a chain keeps up, or of whether its first stage is causal.
        return Extraction(
            output, wall_s, cpu_s, self._peak_bytes / 1e6 or None, None if self.card.identity.first else stream
        )

    def watch_gpu(self) -> None:
        """Until `took_gpu` is asked. A command has the GPU only while it runs, so afterwards is too late to look."""
        self._watching_gpu = True

    def took_gpu(self) -> bool:
        try:
            return self._ask("took_gpu", (), ANSWER_LIMIT_S) or self._gpu_mapped
        except SystemFailed:
            return self._gpu_mapped
        finally:
            self._watching_gpu = False

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        # The tree holds those that left the group, and the group those that left the tree.
        family = self._family()
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        self._process.wait()
        self._close_pipes()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _close_pipes(self) -> None:
        """Unless a process that escaped still holds one open: closing would wait for the thread that reads it."""
        if self._asking.is_alive():
            self._asking.join(1)
        for pipe in (self._process.stdin, self._process.stdout):
            if pipe and not self._asking.is_alive():
                with suppress(OSError):
                    pipe.close()

    def _prepare(self, request: str, *arguments: object) -> Any:
        try:
            return self._ask(request, arguments, LOAD_LIMIT_S)
        except SystemFailed as failure:
            self.close()
            remedy = "Mend that and run the command again"
            if failure.out_of_gpu_memory:
                remedy = "Run one copy, with --jobs 1, and stop other programs that use the GPU"
            raise RightVoiceError(self._choice.label, f"while loading, it {failure.reason}", remedy) from None
        except BaseException:
            self.close()
            raise

    def _ask(self, request: str, arguments: tuple[object, ...], limit_s: float) -> Any:
        answers: queue.SimpleQueue[Answer] = queue.SimpleQueue()
        self._asking = threading.Thread(target=self._exchange, args=((request, arguments), answers), daemon=True)
        self._asking.start()
        try:
            outcome, value = self._wait(answers, limit_s)
            if outcome != "done":
                # With no space for its log, a system fails as soon as it prints.
                check_space(self._scratch)
        except BaseException:
            self.close()
            raise
        if outcome == "done":
            return value
        if outcome == "refused":
            raise value
        log = self._log_tail()
        if outcome != "command failed":
            # After an exception too: a model left half way, or a GPU in error, would spoil the next item.
            self.close()
        if outcome != "late" and gpu.ran_out_of_memory(log):
            raise SystemFailed("ran out of GPU memory", log, out_of_gpu_memory=True)
        if outcome == "died":
            value = describe_exit(self._process.returncode)
        last_line = log.strip().rpartition("\n")[2][-200:]
        raise SystemFailed(
            f"{value} (it last printed: {last_line})" if last_line and outcome != "raised" else value, log
        )

    def _exchange(self, request: object, answers: queue.SimpleQueue[Answer]) -> None:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            answers.put(pickle.load(self._process.stdout))
        except (OSError, EOFError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
            answers.put(("died", None))

    def _wait(self, answers: queue.SimpleQueue[Answer], limit_s: float) -> Answer:
        deadline, pause_s = time.monotonic() + limit_s, 0.01
        while (left_s := deadline - time.monotonic()) > 0:
            try:
                return answers.get(timeout=min(pause_s, left_s))
            except queue.Empty:
                if self._process.poll() is not None:
                    return "died", None
                pause_s = min(1.5 * pause_s, 0.25)
            finally:
                # A command's host only carries files for it.
                family = self._family()[1 if self._choice.command else 0 :]
                self._peak_bytes = max(self._peak_bytes, sum(map(_peak_resident_bytes, family)))
                if self._watching_gpu and not self._gpu_mapped:
                    self._gpu_mapped = any(gpu.has_gpu_mapped(process.pid) for process in family)
        return "late", f"was stopped at the time limit of {limit_s:g} s"

    def _family(self) -> list[psutil.Process]:
        if self._process.returncode is not None:
            return []
        try:
            process = psutil.Process(self._process.pid)
            return [process, *process.children(recursive=True)]
        except psutil.Error:
            return []

    def _log_tail(self) -> str:
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - LOG_BYTES))
            text = log.read().decode(errors="replace")
        return re.sub(r"\x1b\[[\d;]*\w|[\x00-\x08\x0b-\x1f]", "", text.replace("\r", "\n"))


def _peak_resident_bytes(process: psutil.Process) -> int:
    """Linux keeps the peak; elsewhere it is sampled. `getrusage` would count the parent's memory at the fork."""
    with suppress(OSError):
        if peak := re.search(rb"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_bytes()):
            return int(peak[1]) * 1024
    with suppress(psutil.Error):
        return process.memory_info().rss
    return 0


_idle: dict[Host, tuple[str, threading.Timer]] = {}
_idle_lock = threading.Lock()


@contextmanager
def borrowed_host(choice: Choice, run_key: str) -> Iterator[Host]:
    """A host that this process already has for the run, or a new one.

    A worker is not told when a run ends, so a host that nobody wants for a while frees its memory by itself.
    """
    with _idle_lock:
        host = next((host for host, (key, _) in _idle.items() if key == run_key), None)
        if host:
            _idle.pop(host)[1].cancel()
    host = host or Host(choice)
    try:
        yield host
    finally:
        if not host.closed:
            timer = threading.Timer(IDLE_S, close_idle_hosts, (run_key,))
            timer.daemon = True
            with _idle_lock:
                _idle[host] = run_key, timer
            timer.start()


def close_idle_hosts(run_key: str) -> None:
    with _idle_lock:
        for host in [host for host, (key, _) in _idle.items() if key == run_key]:
            _idle.pop(host)[1].cancel()
            host.close()
