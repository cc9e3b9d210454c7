"""Noticing that the process which started this one has gone. A system's own process imports this, so it stays light."""

import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil


def when_parent_dies(parent: int, leave: Callable[[], object]) -> None:
    """Call `leave` from a thread of its own. The parent must pass its own id: it may be dead before we could ask."""

    def watch() -> None:
        _wait_for(parent)
        leave()

    threading.Thread(target=watch, daemon=True).start()


def _wait_for(parent: int) -> None:
    if sys.platform == "win32":
        # There `getppid` never changes, and in a virtual environment it names a launcher that stands between us.
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
    else:
        while os.getppid() == parent:
            time.sleep(0.2)
