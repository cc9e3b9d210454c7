"""The stored form of a build: what `manifest.jsonl`, `build_info.json` and `dry/index.json` hold.

Field names here are a file format. Times are seconds from the start of the item unless a name says `source_`, and
paths are relative to the source folder they came from. `capture` and `codec` are keys of `CAPTURES` and `CODECS`.

A build id digests the encoded plans, so a field that is added later must be left out when it has its default.
Stored builds of edition 1 lack every such field.
"""

from typing import Any, Literal

from msgspec import Struct

FORMAT_VERSION = 2
MANIFEST = "manifest.jsonl"
BUILD_INFO = "build_info.json"
SELECTION = "selection.json"
DRY_INDEX = "dry/index.json"

Role = Literal["target", "partner", "bystander"]
Kind = Literal["clip", "long", "swap"]
SwapRole = Literal["a", "b", "absent"]
Loudspeaker = Literal["tv", "phone", "echo"]
AddedKind = Literal["none", "talker", "tv", "noise"]
Point = tuple[float, float, float]

PACKET_S = 0.02


class Phrase(Struct, frozen=True, omit_defaults=True):
    """A stretch of one utterance, and where it is placed. An utterance cut from a long file lies `within_s` of it."""

    utterance: str
    source_start_s: float
    source_end_s: float
    start_s: float
    gain_db: float
    ends_in_pause: bool
    transcript: str | None
    within_s: tuple[float, float] | None = None

    @property
    def end_s(self) -> float:
        return self.start_s + self.source_end_s - self.source_start_s


class Turn(Struct, frozen=True):
    """`start_s` and `end_s` are the meeting's; the phrases fill them as nearly as they can."""

    reader: str
    role: Role
    start_s: float
    end_s: float
    backchannel: bool
    phrases: tuple[Phrase, ...]


class Timeline(Struct, frozen=True):
    meeting: str
    source_start_s: float
    speakers: tuple[str, ...]


class SimulatedRir(Struct, frozen=True, omit_defaults=True, tag="simulated", tag_field="kind"):
    """If its direct-to-reverberant ratio comes out under `least_drr_db`, the direct sound is raised to meet it."""

    size_m: Point
    asked_rt60_s: float
    microphone_m: Point
    source_m: Point
    seed: int
    least_drr_db: float | None = None


class MeasuredRir(Struct, frozen=True, omit_defaults=True, tag="measured", tag_field="kind"):
    """After `length_s`, the file holds only the noise of its measurement."""

    room: str
    file: str
    length_s: float | None = None


Rir = SimulatedRir | MeasuredRir


class Voice(Struct, frozen=True):
    """A reader in the mixture. `level_db` is as captured, relative to the first voice."""

    reader: str
    sex: str | None
    role: Role
    level_db: float
    response: Rir
    loudspeaker: Loudspeaker | None = None


class BackgroundLayer(Struct, frozen=True):
    """Clips played end to end, the first from `source_start_s`. No RIR means as recorded."""

    kind: Literal["noise", "music"]
    files: tuple[str, ...]
    source_start_s: float
    level_db: float
    response: Rir | None


class Device(Struct, frozen=True):
    """The chain in order. `lost_packets` are indices of 20 ms packets."""

    gain_control: bool
    clipped_share: float
    codec: str
    bitrate_bps: int | None
    lost_packets: tuple[int, ...]


class NoiseFloor(Struct, frozen=True):
    """The microphone's own noise. `level_db` is in dBFS."""

    level_db: float
    seed: int


class Enrollment(Struct, frozen=True, omit_defaults=True):
    reader: str
    sex: str | None
    kind: Literal["clean", "noisy", "phone"]
    other_chapter: bool
    duration_s: float
    level_db: float
    phrases: tuple[Phrase, ...]
    noise: BackgroundLayer | None
    snr_db: float | None
    noise_floor: NoiseFloor | None = None


class Swap(Struct, frozen=True):
    """One of three items that share a mixture. In `a` and `b`, `partner.wav` is the other reader of the pair."""

    triple: int
    role: SwapRole


class Plan(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Every choice behind one item. Rendering it makes no new ones."""

    id: str
    index: int
    kind: Kind
    duration_s: float
    target_absent: bool
    quick: bool
    target_reader: str
    partner_readers: tuple[str, ...]
    bystander_readers: tuple[str, ...]
    reader_subset: str
    swap: Swap | None
    timeline: Timeline
    capture: str
    voices: tuple[Voice, ...]
    turns: tuple[Turn, ...]
    sample: Enrollment
    background: tuple[BackgroundLayer, ...]
    snr_db: float | None
    device: Device
    input_level_db: float
    noise_floor: NoiseFloor | None = None


class Measured(Struct, frozen=True):
    """What buckets are labelled from. `None` where an item has no such thing."""

    overlap_share: float | None
    target_to_partner_db: float | None
    snr_db: float | None
    rt60_s: float
    input_level_db: float
    longest_silence_s: float | None
    clipped_share: float
    lost_share: float


class Row(Plan, frozen=True, kw_only=True):
    """A line of `manifest.jsonl`. `hashes` maps each WAV's name to the SHA-256 of its samples."""

    measured: Measured
    buckets: dict[str, str]
    hashes: dict[str, str]


class Added(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What an import added to an excerpt of a call. The untouched excerpt has the kind `none`.

    Items with one `excerpt` have the same target, and those that also have one `kind` differ only in `level_db`, which
    is against the caller's speech. `lead_s` of silence stand before the excerpt, to let another voice start first.
    `sources` are the calls, readers or noise files that were used. `band_hz` and `codec` are the call's own.
    """

    excerpt: int
    kind: AddedKind
    level_db: float | None = None
    first_voice: Literal["caller", "other"] | None = None
    takes_turns: bool = False
    lead_s: float = 0.0
    sources: tuple[str, ...] = ()
    response: SimulatedRir | None = None
    band_hz: tuple[float, float | None] | None = None
    codec: str = "none"


class Counts(Struct, frozen=True):
    """Of the whole set, also where only its quick subset is rendered."""

    clips: int
    long: int
    absent: int
    quick: int
    swap_triples: int


class SourceInfo(Struct, frozen=True):
    name: str
    digest: str
    count: int


class BuildInfo(Struct, frozen=True, kw_only=True):
    """`rendered` is `none` until a first run finishes, then `quick` or `all`."""

    format_version: int
    build_id: str
    edition: int = 1
    seed: int
    counts: Counts
    rendered: Literal["none", "quick", "all"]
    language: str
    synthetic: bool
    sources: dict[str, SourceInfo]
    recipe: dict[str, Any]
    versions: dict[str, str]


class DryUtterance(Struct, frozen=True):
    """Where a source utterance lies in `dry/`. A file there holds up to 30 s of one reader, or one utterance."""

    file: str
    offset_s: float
    duration_s: float
    reader: str
    transcript: str | None
