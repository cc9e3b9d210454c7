"""What the runner knows about a system. It lies beside the outputs as `system.json`, and scoring copies it."""

from msgspec import Struct

SYSTEM_INFO = "system.json"
IDEAL_MASK = "ideal-mask"
HEADSET = "headset"
CONTROL_NAMES = ("mixture", "silence", "oracle", IDEAL_MASK, HEADSET)


def is_control_name(name: str) -> bool:
    """No user's system may take such a name. Case does not tell two folders apart on every file system."""
    return name.strip().casefold() in CONTROL_NAMES


class FrameTimes(Struct, frozen=True, kw_only=True):
    """How long a streaming system took, by the wall clock. `frame_ms` is the length of the audio in one frame.

    `enrollment_ms` is the items' median. `held_ms` is the most audio that it had taken and not yet given back.
    """

    frame_ms: float
    enrollment_ms: float
    p50_ms: float
    p99_ms: float
    worst_ms: float
    missed_deadline_rate: float
    held_ms: float = 0.0


class SweepPoint(Struct, frozen=True, kw_only=True):
    """One value of `run --sweep`. Systems with the same `system` and `key` are points on one curve."""

    system: str
    key: str
    value: str

    @property
    def name(self) -> str:
        return f"{self.system}-{self.key}-{self.value}"


class SystemInfo(Struct, frozen=True, kw_only=True):
    """`failures` maps an item's id to why it has no output. `uses_sample=False` means the no-sample track."""

    name: str
    description: str = ""
    licence: str | None = None
    uses_sample: bool = True
    sample_rate: int | None = None
    real_time_factor: float | None = None
    peak_memory_mb: float | None = None
    look_ahead_ms: float | None = None
    failures: dict[str, str] = {}
    # How much of the start of each enrollment it was given, if not all.
    sample_s: float | None = None
    # CPU time is the fairer figure on a busy machine, and misses what a GPU does.
    cpu_real_time_factor: float | None = None
    frame_times: FrameTimes | None = None
    # The corpora that its makers say it was trained on.
    trained_on: tuple[str, ...] = ()
    # The SHA-256 of each file or folder that a setting named, such as its weights, by the setting.
    digests: dict[str, str] = {}
    sweep: SweepPoint | None = None
