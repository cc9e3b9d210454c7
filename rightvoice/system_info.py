"""What the runner knows about a system. It lies beside the outputs as `system.json`, and scoring copies it."""

from msgspec import Struct

SYSTEM_INFO = "system.json"
# No system may take one of these names.
CONTROL_NAMES = ("mixture", "silence", "oracle")
# Controls too, but names that users' systems could have before they were. Theirs keep them, so to tell the two apart
# use `scoring.controls.is_control`.
IDEAL_MASK = "ideal-mask"
HEADSET = "headset"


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
