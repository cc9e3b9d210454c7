"""The stored form of a scoring: `scores/<system>/items.jsonl` and `run.json`. Field names are a file format."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from rightvoice.system_info import CONTROL_NAMES, HEADSET, IDEAL_MASK, SystemInfo

SCORES_FORMAT_VERSION = 2
# Raise this whenever the same output could get another score.
SCORER_VERSION = 3

Tally = tuple[float, float]
Tallies = dict[str, Tally]
Flag = Literal[
    "not_waveform_preserving",
    "normalised_per_file",
    "copies_target",
    "drifts",
    "delay_past_limit",
    "clipped",
    "uncalibrated",
    "uneven_gain",
    "given_calibration",
    "narrow_band",
]
Mark = Literal["target", "partner", "bystander", "ambiguous", "invented", "lost"]

# Each flag in a few words. A run's `warnings` say it in full.
FLAG_CAVEATS: dict[Flag, str] = {
    "not_waveform_preserving": "not waveform-preserving",
    "normalised_per_file": "normalised per file",
    "copies_target": "copies the target",
    "drifts": "drifts against its input",
    "delay_past_limit": "delay over a second",
    "clipped": "clipped",
    "uncalibrated": "too little speech to calibrate on",
    "uneven_gain": "uneven levels",
    "given_calibration": "delay or gain as claimed",
    "narrow_band": "narrow-band",
}
_FORMAT_1_WORDS: dict[Flag, str] = {
    "copies_target": "outputs match target.wav",
    "clipped": "outputs calibrated on are clipped",
    "uncalibrated": "taken at 0 dB and with no delay",
    "uneven_gain": "A few loud outputs set the gain",
    "given_calibration": "Scored at a given delay and gain",
    "narrow_band": "The outputs' bandwidth is about",
}
# The `output_digest` of a control's items, which are made from the set and not read.
CONTROL_DIGEST = "control"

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
    """A word of the hypothesis, or one of the target's that it lacks (`lost`). Times are the mixture's."""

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

    `delay_samples` is the delay that the output showed, which was undone. Without one the run's was, as it always was
    before scorer 3. `delay_past_limit_s` and `drift_ppm` were found, and not undone. `audio_digest` is of the item's
    stem files, in a set that gives no hashes of its own. `v1` has the published set's own measures.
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
    delay_samples: float | None = None
    delay_past_limit_s: float | None = None
    drift_ppm: float | None = None
    audio_digest: str | None = None
    v1: Tallies = {}


class Run(Struct, frozen=True, kw_only=True):
    """`run.json`. `missing` names the items in scope that have no score, which makes the run partial.

    `outputs` is the folder they were read from, relative to this file's; `None` for controls and arrays. `work_id`
    names the folder in `work/` that holds the per-item results. `with_metrics` are the choices of `--with`: they are no
    part of the signature, since they change no other number. `items_digest` is of the lines of `items.jsonl`.
    `delay_samples` is the items' median, and `delay_range_samples` their 5th and 95th percentiles.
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
    delay_range_samples: tuple[float, float] | None = None


class Scores(Struct, frozen=True):
    """One system's scoring, with its items by id."""

    run: Run
    items: dict[str, ItemScore]

    def delay_of(self, item_id: str) -> float:
        """The delay in samples that was undone on an item."""
        own = self.items[item_id].delay_samples
        return self.run.delay_samples if own is None else own


def as_stored(tallies: Tallies) -> Tallies:
    """As they are read back from disk. With nothing to count, a metric is undefined."""
    return {key: (float(count), float(total)) for key, (count, total) in tallies.items() if total}


def migrated(run: Run) -> Run:
    """With the flags that format 1 held only as sentences."""
    if run.format_version > 1:
        return run
    worded = [flag for flag, words in _FORMAT_1_WORDS.items() if any(words in warning for warning in run.warnings)]
    return replace(run, flags=tuple(dict.fromkeys((*run.flags, *worded))))


def is_control(scores: Scores) -> bool:
    """Earlier releases let a user's system be named `ideal-mask` or `headset`, and such scores stay a system's."""
    if scores.run.system in (IDEAL_MASK, HEADSET):
        return all(item.output_digest == CONTROL_DIGEST for item in scores.items.values())
    return scores.run.system in CONTROL_NAMES
