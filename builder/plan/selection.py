"""Fills each quota from a pool of candidates, keeping the set balanced and its readers evenly used."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

import msgspec

from rightvoice.builder.material.speech_bank import SpeechBank
from rightvoice.builder.material.stretches import LONG_LENGTHS_S, Stretch, clip_stretches, long_stretches
from rightvoice.builder.plan.casting import Cast, Casting
from rightvoice.builder.recipe import Range, Recipe, draw_uniform, draw_weighted
from rightvoice.data_sources.records import Timelines
from rightvoice.dataset.captures import CAPTURES, Capture
from rightvoice.dataset.manifest import Kind
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import digest
from rightvoice.util.streams import stream

CANDIDATES_PER_ITEM = 6
MOST_USES_OF_A_STRETCH = 10
HEAVY_OVERLAP = 0.22
LONG_SILENCE_S = 12.5
QUIET_TARGET_DB = -8.5
# The share of a large source's meetings that is left for validation and training.
SPARE_MEETINGS = 0.25
LEAST_MEETINGS_TO_SPARE = 40

LONG_QUOTAS = ("long", "long_absent")
WANTS = {
    "heavy_overlap": f"30 s two-speaker stretches with {HEAVY_OVERLAP:.0%} overlap",
    "long_silence": f"30 s two-speaker stretches where one comes back after {LONG_SILENCE_S} s",
    "long": "two-speaker stretches of 5 minutes or more that the readers have enough speech for",
}


@dataclass(frozen=True)
class Candidate:
    """`side` is the stretch's speaker whom the target plays; `level_db` is that voice over the other."""

    stretch: Stretch
    side: int
    capture: Capture
    level_db: float

    @property
    def needs_s(self) -> tuple[float, float]:
        return self.stretch.needs_s[self.side], self.stretch.needs_s[1 - self.side]

    @property
    def leads(self) -> tuple[int, int, int]:
        """+1 or -1 for whether the target is louder, first, and more talkative."""
        own, other = self.stretch.slots[self.side], self.stretch.slots[1 - self.side]
        signs = (self.level_db > 0, own[0].start < other[0].start, self.side == 0)
        louder, first, talkative = (1 if sign else -1 for sign in signs)
        return louder, first, talkative


@dataclass(frozen=True)
class Pick:
    """One mixture. A swap triple is one pick, and takes three indices from `index` on."""

    index: int
    kind: Kind
    quota: str
    pool: tuple[Candidate, ...]
    chosen: Candidate
    cast: Cast


def quota_counts(clips: int, long: int, recipe: Recipe, *, sexes_known: bool) -> dict[str, int]:
    """Items per quota. Rounding is over the whole set for absent items, so that 1,530 items have exactly 121."""
    shares = msgspec.structs.asdict(recipe.quotas)
    absent_share = shares.pop("absent")
    absent = max(1, round(absent_share * (clips + long))) if absent_share else 0
    long_absent = min(long, max(round(absent_share * long), absent - clips))
    counts = {"absent": absent - long_absent}
    for quota, share in shares.items():
        wanted = round(share * clips) if sexes_known or quota != "same_sex" else 0
        counts[quota] = min(wanted, clips - sum(counts.values()))
    counts["general"] = clips - sum(counts.values())
    return counts | {"long": long - long_absent, "long_absent": long_absent}


def select(seed: int, counts: dict[str, int], timelines: Timelines, bank: SpeechBank, recipe: Recipe) -> list[Pick]:
    """`counts` is `quota_counts` plus `swap`."""
    casting = Casting(bank, seed)
    try:
        eligible = _eligible(counts, _without_spare(timelines), bank, casting, recipe)
    except RightVoiceError:
        eligible = _eligible(counts, timelines, bank, casting, recipe)
    uses: Counter[tuple[str, int]] = Counter()
    lean = [0, 0, 0]

    def place(stretch: Stretch) -> tuple[str, int]:
        return stretch.meeting.id, stretch.start_s if stretch.duration_s < LONG_LENGTHS_S[0] else -1

    picks = []
    for index, kind, quota in _slots(seed, counts):
        pool = draw_pool(seed, index, quota, eligible[quota], recipe)
        two_voices = kind != "swap" and quota not in ("absent", "long_absent", "target_alone")
        # A fresh stretch comes first; then whatever leans against the items so far.
        costs = [
            8 * uses[place(each.stretch)] + two_voices * sum(a * b for a, b in zip(lean, each.leads, strict=True))
            for each in pool
        ]
        chosen = pool[costs.index(min(costs))]
        uses[place(chosen.stretch)] += 1
        lean = [a + two_voices * b for a, b in zip(lean, chosen.leads, strict=True)]
        picks.append(Pick(index, kind, quota, pool, chosen, casting.cast(index, quota, chosen.needs_s)))
    return picks


def selection_record(picks: Sequence[Pick], ids: dict[int, list[str]], counts: dict[str, int]) -> dict[str, Any]:
    """The part of `selection.json` that says what was on offer and what was taken."""
    return {
        "quotas": counts,
        "items": {item: pick.quota for pick in picks for item in ids[pick.index]},
        "pool": [
            {
                "for_item": ids[pick.index][0],
                "chosen": each is pick.chosen,
                "meeting": each.stretch.meeting.id,
                "source_start_s": each.stretch.start_s,
                "duration_s": each.stretch.duration_s,
                "target_speaker": each.stretch.speakers[each.side],
                "capture": each.capture.name,
                "target_to_partner_db": each.level_db,
                "overlap_share": round(each.stretch.taking.overlap_share, 3),
                "longest_silence_s": round(each.stretch.silence_s(each.side), 2),
            }
            for pick in picks
            for each in pick.pool
        ],
    }


def _slots(seed: int, counts: dict[str, int]) -> list[tuple[int, Kind, str]]:
    """Quotas are shuffled: an index must not give away the answer, and no quota alone pays for another's lean."""
    slots: list[tuple[int, Kind, str]] = []
    kinds: tuple[Kind, Kind] = ("clip", "long")
    for kind in kinds:
        own = [quota for quota in counts if quota != "swap" and (quota in LONG_QUOTAS) == (kind == "long")]
        quotas = [quota for quota in own for _ in range(counts[quota])]
        for position in stream(seed, "order", kind).permutation(len(quotas)):
            slots.append((len(slots), kind, quotas[position]))
    return slots + [(len(slots) + 3 * triple, "swap", "swap") for triple in range(counts["swap"])]


def _without_spare(timelines: Timelines) -> Timelines:
    """A full set uses nearly every meeting it may, which would leave `--exclude` none. Any seed spares the same."""
    meetings = sorted(timelines.meetings, key=lambda meeting: digest(meeting.id))
    spare = round(SPARE_MEETINGS * len(meetings)) if len(meetings) >= LEAST_MEETINGS_TO_SPARE else 0
    return replace(timelines, meetings=tuple(meetings[spare:]))


def _eligible(
    counts: dict[str, int], timelines: Timelines, bank: SpeechBank, casting: Casting, recipe: Recipe
) -> dict[str, list[tuple[Stretch, int]]]:
    """The stretches, each with a side, that can serve each quota. Raises for the first quota that has too few."""
    clips = stretches_of(timelines, recipe, long=False)
    longs = stretches_of(timelines, recipe, long=True) if counts["long"] + counts["long_absent"] else []
    return {
        quota: eligible_sides(quota, counts[quota], longs if quota in LONG_QUOTAS else clips, bank, casting)
        for quota in sorted((quota for quota in counts if counts[quota]), key=lambda quota: quota != "general")
    }


def stretches_of(timelines: Timelines, recipe: Recipe, *, long: bool) -> list[Stretch]:
    meetings = sorted(timelines.meetings, key=lambda meeting: meeting.id)
    if long:
        shortest_s, longest_s = recipe.ranges.long_s
        stretches = [each for each in long_stretches(meetings) if shortest_s <= each.duration_s < longest_s + 30]
    else:
        stretches = clip_stretches(meetings)
    talk_over = recipe.shares.talk_over
    return [replace(each, talk_over=talk_over) for each in stretches] if talk_over else stretches


def eligible_sides(
    quota: str, count: int, stretches: Sequence[Stretch], bank: SpeechBank, casting: Casting
) -> list[tuple[Stretch, int]]:
    """Raises if they are too few for `count` items."""
    if quota == "same_sex" and not casting.can_cast(quota, (0, 0)):
        raise _unfilled(quota, "no subset has two readers of the same sex", "Add readers")
    sides = [
        (stretch, side)
        for stretch in stretches
        if casting.can_cast(quota, stretch.needs_s)
        and (quota != "heavy_overlap" or stretch.taking.overlap_share >= HEAVY_OVERLAP)
        for side in (0, 1)
        if quota != "long_silence" or stretch.silence_s(side) >= LONG_SILENCE_S
    ]
    found = len({stretch for stretch, _ in sides})
    if found * MOST_USES_OF_A_STRETCH < count:
        wants = WANTS.get(
            "long" if quota in LONG_QUOTAS else quota, "30 s two-speaker stretches that the readers can fill"
        )
        raise _unfilled(quota, f"{count} items need {wants}, and the sources have {found}", "Add timelines or speech")
    # Stretches that only the few longest-reading readers can fill would put those readers everywhere.
    typical_s = median(speech.capacity_s for speech in bank.readers.values())
    common = [each for each in sides if max(each[0].needs_s) <= typical_s]
    return common if len(common) >= min(2 * count, len(sides)) else sides


def _unfilled(quota: str, cause: str, remedy: str) -> RightVoiceError:
    fewer = {
        "long": "pass --long 0",
        "long_absent": "pass --long 0",
        "swap": "lower --swap",
        "general": "lower --clips",
    }
    other_way = fewer.get(quota, f"set {quota} = 0 under [quotas] in a --recipe file")
    return RightVoiceError(f"quota {quota}", f"it cannot be filled: {cause}", f"{remedy}, or {other_way}")


def draw_pool(
    seed: int, index: int, quota: str, sides: Sequence[tuple[Stretch, int]], recipe: Recipe
) -> tuple[Candidate, ...]:
    rng = stream(seed, index, "timeline")
    if quota in LONG_QUOTAS:
        wanted_s = rng.uniform(*recipe.ranges.long_s)
        length_s = min({stretch.duration_s for stretch, _ in sides}, key=lambda each: (abs(each - wanted_s), each))
        # Up to a minute less will do: the longest length that the readers can fill may have very few stretches.
        sides = [each for each in sides if length_s - 60 * (wanted_s > length_s + 15) <= each[0].duration_s <= length_s]
    levels = _level_ranges(recipe, quiet=quota == "quiet_target")
    if not levels:
        cause = f"no capture branch in the recipe puts the target at {QUIET_TARGET_DB} dB or below"
        raise _unfilled("quiet_target", cause, "Widen the level ranges")
    weights = {capture: recipe.capture[capture] for capture in levels}
    pool = []
    for _ in range(CANDIDATES_PER_ITEM):
        stretch, side = sides[int(rng.integers(len(sides)))]
        capture = draw_weighted(rng, weights)
        pool.append(Candidate(stretch, side, CAPTURES[capture], draw_uniform(rng, levels[capture])))
    return tuple(pool)


def capture_shares(recipe: Recipe) -> dict[Capture, float]:
    """The share of items that each branch can expect: not all of them can serve the quota of quiet targets."""
    shares: dict[Capture, float] = defaultdict(float)
    for quiet, share in ((False, 1 - recipe.quotas.quiet_target), (True, recipe.quotas.quiet_target)):
        names = _level_ranges(recipe, quiet=quiet)
        for name in names:
            shares[CAPTURES[name]] += share * recipe.capture[name] / sum(recipe.capture[each] for each in names)
    return shares


def _level_ranges(recipe: Recipe, *, quiet: bool) -> dict[str, Range]:
    every = {}
    for name, capture in CAPTURES.items():
        low, high = getattr(recipe.ranges, capture.level_range)
        every[name] = (-high, -low) if capture.nearer < 0 else (low, high)
    ceiling = QUIET_TARGET_DB if quiet else float("inf")
    return {
        capture: (low, min(high, ceiling))
        for capture, (low, high) in every.items()
        if recipe.capture.get(capture) and low <= ceiling
    }
