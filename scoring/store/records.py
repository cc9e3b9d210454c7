"""The stored form of a scoring: `scores/<system>/items.jsonl` and `run.json`. Field names are a file format."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from rightvoice.system_info import SystemInfo

SCORES_FORMAT_VERSION = 1
# Raise this whenever the same output could get another score.
SCORER_VERSION = 2

Tally = tuple[float, float]
Tallies = dict[str, Tally]
Flag = Literal["not_waveform_preserving", "normalised_per_file"]
Mark = Literal["target", "partner", "bystander", "ambiguous", "invented", "lost"]

# The labels of `ItemScore.parts`, in the order a report shows them.
PART_LABELS = {
    "elapsed": ("0-1 min", "1-3 min", "3-5 min", "5 min or more"),
    "after_silence": ("2-5 s", "5-12 s", "12-30 s", "30 s or more"),
}


class Signature(Struct, frozen=True):
    """Runs are compared only when all of this is equal. `recogniser` is `None` for a scoring without words.

    The exception is `vad` in `settings`. It bears on the turn-taking metrics, and only those need it to be equal.
    """

    build_id: str
    scorer_version: int
    recogniser: str | None
    settings: dict[str, str]

    @property
    def vad(self) -> str | None:
        return self.settings.get("vad")

    def with_vad(self, vad: str | None) -> "Signature":
        others = {key: value for key, value in self.settings.items() if key != "vad"}
        return replace(self, settings=others | ({"vad": vad} if vad else {}))


class MarkedWord(Struct, frozen=True, array_like=True):
    """A word heard in the output, or one of the target's that was not (`lost`). Times are the mixture's."""

    text: str
    start_s: float
    end_s: float
    mark: Mark


class ItemScore(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A line of `items.jsonl`.

    `parts` holds a long file's tallies by `elapsed` and by `after_silence`, then by label. An item of a swap triple has
    only `swap_right`; its triple's rates are made when pooling. An item with an `error` has no tallies.
    `sample_rate` is given for a file that was resampled, and `extra_samples` is how much too long it was.
    `bandwidth_hz` is the output's, where the target is wide-band. `observations` has each turn's value for the
    delays, whose quantiles are pooled from them; such a metric's tally gives the item's own median.
    """

    id: str
    output_digest: str
    tallies: Tallies = {}
    parts: dict[str, dict[str, Tallies]] = {}
    swap_right: bool | None = None
    swap_level_db: float | None = None
    words: tuple[MarkedWord, ...] = ()
    empty: bool = False
    sample_rate: int | None = None
    extra_samples: int = 0
    bandwidth_hz: int | None = None
    error: str | None = None
    observations: dict[str, tuple[float, ...]] = {}


class Run(Struct, frozen=True, kw_only=True):
    """`run.json`. `missing` names the items in scope that have no score, which makes the run partial.

    `outputs` is the folder they were read from, relative to this file's; `None` for controls and arrays. `work_id`
    names the folder in `work/` that holds the per-item results. `with_metrics` are the choices of `--with`: they are no
    part of the signature, since they change no other number. `items_digest` is of the lines of `items.jsonl`.
    """

    format_version: int
    system: str
    signature: Signature
    device: str | None
    scope: Literal["quick", "full"]
    delay_samples: int
    gain_db: float
    missing: tuple[str, ...] = ()
    flags: tuple[Flag, ...] = ()
    warnings: tuple[str, ...] = ()
    outputs: str | None = None
    channel: int | None = None
    info: SystemInfo | None = None
    item_count: int | None = None
    work_id: str | None = None
    with_metrics: tuple[str, ...] = ()
    items_digest: str | None = None


class Scores(Struct, frozen=True):
    """One system's scoring, with its items by id."""

    run: Run
    items: dict[str, ItemScore]
