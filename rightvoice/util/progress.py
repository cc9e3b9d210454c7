"""Progress and notices. Both go to stderr: stdout is for results."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(label: str, total: float | None, unit: str = "item") -> Any:
    """A tqdm bar with time left. Quick work shows none, and a log file gets a line now and then."""
    terminal = sys.stderr.isatty()
    return tqdm(
        desc=label,
        total=total,
        unit=unit,
        unit_scale=unit == "B",
        file=sys.stderr,
        delay=0.5 if terminal else 2.0,
        mininterval=0.2 if terminal else 10.0,
        smoothing=0.0,
        dynamic_ncols=True,
    )


def notify(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
