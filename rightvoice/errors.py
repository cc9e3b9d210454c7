"""The one kind of error a user is meant to read."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


class RightVoiceError(Exception):
    """A mistake the user can mend. The CLI prints it without a traceback and exits with status 2.

    >>> print(RightVoiceError("out/a.wav", "it is not audio", "Write it again as WAV"))
    out/a.wav: it is not audio. Write it again as WAV.
    """

    def __init__(self, subject: object, cause: str, remedy: str) -> None:
        super().__init__(str(subject), cause, remedy)
        self.subject = str(subject)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.subject}: {self.cause.rstrip('.')}. {self.remedy.rstrip('.')}."


def name_some(names: Iterable[object], most: int = 8) -> str:
    """A list short enough for a message.

    >>> name_some("abcd", most=2)
    'a, b and 2 more'
    """
    every = [str(name) for name in names]
    shown = ", ".join(every[:most])
    return shown if len(every) <= most else f"{shown} and {len(every) - most} more"


def named(records: Mapping[str, T], name: str, kind: str) -> T:
    if name not in records:
        raise RightVoiceError(name, f"no {kind} has this name", f"Choose from {', '.join(records)}")
    return records[name]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
