"""The inside of a system's own process: answers pickled requests until its parent goes. See `host`."""

import os
import pickle
import shutil
import signal
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import psutil

from rightvoice.audio import Samples
from rightvoice.errors import RightVoiceError
from rightvoice.systems.choice import Choice, SystemCard, resolve
from rightvoice.systems.command import CommandFailed, work_folder
from rightvoice.systems.identity import setting_digests
from rightvoice.systems.run.gpu import torch_took_gpu
from rightvoice.systems.run.pipeline import load_pipeline
from rightvoice.systems.run.streaming import StreamTimes
from rightvoice.util.parent import when_parent_dies


class HostedSystem:
    """The requests, in the order they come."""

    def describe(self, choice: Choice) -> SystemCard:
        self._system, card = resolve(choice)
        return card

    def digests(self) -> dict[str, str]:
        return setting_digests(self._system)

    def load(self) -> None:
        self._streams: list[StreamTimes] = []
        self._pipeline = load_pipeline(self._system, self._streams.append)

    def extract(
        self, mixture: Samples, enrollment: Samples, native_rate: int
    ) -> tuple[Samples, float, float, StreamTimes | None]:
        """The output, with the wall and CPU seconds it took, and a stream's times."""
        started, cpu_started = time.perf_counter(), _cpu_s()
        output = self._pipeline(mixture, enrollment, native_rate)
        spent = time.perf_counter() - started, _cpu_s() - cpu_started
        return output, *spent, self._streams.pop() if self._streams else None

    def took_gpu(self) -> bool:
        return torch_took_gpu()


def _cpu_s() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def _answer(hosted: HostedSystem, request: str, arguments: tuple[Any, ...]) -> tuple[str, object]:
    try:
        return "done", getattr(hosted, request)(*arguments)
    except RightVoiceError as error:
        return "refused", error
    except CommandFailed as error:
        return "command failed", str(error)
    except Exception as error:
        traceback.print_exc()
        place = traceback.extract_tb(error.__traceback__)[-1]
        message = " ".join(str(error).split())[:300]
        return "raised", f"raised {type(error).__name__}: {message} ({Path(place.filename).name}, line {place.lineno})"


def _leave(scratch: Path) -> NoReturn:
    """Take everything the system started along."""
    if sys.platform == "win32":
        # Windows has no process group to kill, and does not delete a file that is open.
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
    shutil.rmtree(scratch, ignore_errors=True)
    if sys.platform != "win32" and os.getpgrp() == os.getpid():
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)


def main() -> None:
    parent, scratch = int(sys.argv.pop()), Path(sys.argv.pop())
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # What the system prints goes to the log, and a question it asks gets no answer.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    when_parent_dies(parent, lambda: _leave(scratch))
    work_folder.set(scratch)
    hosted = HostedSystem()
    with suppress(EOFError, BrokenPipeError):
        while True:
            pickle.dump(_answer(hosted, *pickle.load(requests)), answers)
            answers.flush()
    _leave(scratch)


if __name__ == "__main__":
    main()
