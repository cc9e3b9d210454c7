"""What follows from comparing systems in pairs: who beats doing nothing, who is in the running, the order and the pick.

No single number ranks. A system's rivals are those that gain something over doing nothing without doing harm. It is
picked only if it beats doing nothing, is clearly better than every other system at something, and is clearly worse than
a rival at nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from typing import Literal

from rightvoice.scoring.judge.findings import Difference
from rightvoice.scoring.judge.paired import INTELLIGIBILITY, SMALL_SHARE, Change, Paired, pair
from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.stats.coverage import Coverage
from rightvoice.scoring.stats.intervals import ALPHA, FEWEST_ITEMS

# What a system does, against passing the mixture on untouched.
Effect = Literal["better", "small cost", "trade-off", "no clear gain", "harm"]
BEATS_NOTHING: tuple[Effect, ...] = ("better", "small cost")
_PLACES: dict[Effect | None, int] = {
    "better": 0,
    "small cost": 0,
    None: 0,
    "trade-off": 1,
    "no clear gain": 2,
    "harm": 3,
}

# A loss is harm from these: of intelligibility, by the metric that shows it, and in any share.
GRAVE_LOSS = {INTELLIGIBILITY: 0.1, "si_sdr": 2.5}
GRAVE_SHARE = 0.25
# A loss in a metric that is no share is small up to this many margins.
SMALL_MARGINS = 3
# Systems that the comparisons leave level are listed by these.
_LISTED_BY = (INTELLIGIBILITY, "selectivity_db", "target_word_recall", "si_sdr")


def effect_of(against_nothing: Paired) -> Effect:
    """Real systems all lose a little of the target, so a small loss is a cost. A loss of intelligibility never is."""
    losses = costs(against_nothing)
    if against_nothing.verdict == "worse" or any(_is_grave(change, against_nothing) for change in losses):
        return "harm"
    if not against_nothing.gains_something:
        return "no clear gain"
    if against_nothing.verdict == "better":
        return "better"
    small = all(_is_small(change, against_nothing) for change in losses)
    measured = not (against_nothing.unmeasured_in_b or against_nothing.target_unmeasured)
    collapsed = against_nothing.collapses.finding == "worse" and against_nothing.collapses.net_rate > SMALL_SHARE
    return "small cost" if small and measured and not collapsed else "trade-off"


def costs(paired: Paired) -> list[Change]:
    """The gravest first, then those to the target, and SI-SDR last, as it mixes the questions."""

    def place(change: Change) -> tuple[bool, ...]:
        metric = METRICS[change.key]
        return not _is_grave(change, paired), _is_small(change, paired), not metric.guards_target, metric.needs_waveform

    return sorted([*paired.found("worse"), *paired.possible_losses], key=place)


def _is_grave(change: Change, paired: Paired) -> bool:
    if change.cell.finding != "worse":
        return False
    if change.key == _intelligibility_key(paired):
        return change.loss >= GRAVE_LOSS[change.key]
    return METRICS[change.key].unit == "share" and change.loss >= GRAVE_SHARE


def _is_small(change: Change, paired: Paired) -> bool:
    metric = METRICS[change.key]
    if change.key == _intelligibility_key(paired) or metric.needs_waveform:
        # Beside ESTOI, SI-SDR counts only with another loss, which is judged by its own size.
        return change.key != _intelligibility_key(paired)
    return change.loss <= (SMALL_SHARE if metric.unit == "share" else SMALL_MARGINS * (metric.margin or 0.0))


def _intelligibility_key(paired: Paired) -> str:
    """Scores of earlier scorers have only SI-SDR to show that the target is damaged."""
    return INTELLIGIBILITY if paired.main[INTELLIGIBILITY].n else "si_sdr"


@dataclass(frozen=True)
class Lead:
    """The best system on one metric. `close` are those that it does not clearly lead, and `gap` is over `closest`."""

    name: str
    key: str
    close: tuple[str, ...]
    closest: str | None
    gap: Difference | None


class Ranking:
    """Of systems that were scored alike. `mixture` is the control that stands for doing nothing, if it is at hand."""

    def __init__(self, runs: Sequence[Coverage], mixture: Coverage | None) -> None:
        self.runs = {run.name: run for run in sorted(runs, key=lambda run: run.name)}
        self.mixture = mixture
        self.against_nothing = {run.name: pair(mixture.of(run.items), run) for run in runs if mixture and run.items}
        self.against = cache(self._against)

    def _against(self, rival: str, name: str) -> Paired:
        return pair(self.runs[rival], self.runs[name])

    @cached_property
    def effects(self) -> dict[str, Effect]:
        return {name: effect_of(paired) for name, paired in self.against_nothing.items() if paired.changes}

    @cached_property
    def behind(self) -> dict[str, set[str]]:
        """For each system, those that it is clearly worse than at something, and clearly better than at nothing."""
        found: dict[str, set[str]] = {name: set() for name in self.runs}
        for a, b in combinations(self.runs, 2):
            paired = self.against(a, b)
            if paired.gains_something != paired.loses_something:
                ahead, loser = (b, a) if paired.gains_something else (a, b)
                found[loser].add(ahead)
        return found

    @cached_property
    def order(self) -> list[str]:
        """No system stands above one that it is behind, unless three or more are behind each other in a ring."""

        def merit(name: str) -> tuple[int, list[float], str]:
            values = [self.runs[name].value(key) for key in _LISTED_BY]
            return _PLACES[self.effects.get(name)], [float("inf") if one is None else -one for one in values], name

        order, left = [], sorted(self.runs, key=merit)
        while left:
            order.append(min(left, key=lambda name: len(self.behind[name].intersection(left))))
            left.remove(order[-1])
        return order

    @cached_property
    def rivals(self) -> list[str]:
        return [name for name in self.order if self.effects.get(name) not in ("no clear gain", "harm")]

    @cached_property
    def running(self) -> list[str]:
        """The rivals that are behind no other."""
        return [name for name in self.rivals if self.behind[name].isdisjoint(self.rivals)] or self.rivals

    @property
    def partial(self) -> bool:
        return any(run.missing for run in self.runs.values())

    @property
    def thin(self) -> bool:
        return any(paired.thin for paired in self.against_nothing.values())

    def knows_intelligibility(self, name: str) -> bool:
        """Whether ESTOI or words were held against the mixture's."""
        paired = self.against_nothing.get(name)
        return paired is not None and any(paired.main[key].n for key in (INTELLIGIBILITY, "target_word_recall"))

    def not_beaten_by(self, name: str) -> list[str]:
        """The systems that stand in the way of its being picked. Any of several could have come first by luck."""

        def beaten(other: str) -> bool:
            paired = self.against(other, name)
            return paired.wins_among(len(self.runs) - 1) and (paired.verdict == "better" or other not in self.rivals)

        return [other for other in self.order if other != name and not beaten(other)]

    @cached_property
    def pick(self) -> str | None:
        if self.partial or self.thin or len(self.running) != 1:
            return None
        [name] = self.running
        return name if self.effects.get(name) in BEATS_NOTHING and not self.not_beaten_by(name) else None

    def lead_on(self, key: str, values: Mapping[str, float]) -> Lead:
        """Among the systems that `values` has, of a metric or a cost. Equal ones go by the order.

        Every system counts as one that was tried.
        """
        name, *others = sorted(
            (name for name in self.order if name in values),
            key=lambda name: -values[name] if key in METRICS and METRICS[key].better == "higher" else values[name],
        )
        pairs = {other: self.against(other, name) for other in others}
        gaps = {other: (paired.clips | paired.main).get(key) for other, paired in pairs.items()}

        def is_clear(gap: Difference | None) -> bool:
            if gap is None or gap.p_value is None or gap.n < FEWEST_ITEMS or gap.thin:
                return False
            lead = METRICS[key].improvement(gap.value)
            return lead > 0 and lead >= (METRICS[key].margin or 0.0) and gap.p_value * (len(self.runs) - 1) < ALPHA

        close = [other for other in others if not is_clear(gaps[other])]
        closest = next(iter(close or others), None)
        return Lead(name, key, tuple(close), closest, gaps.get(closest or ""))
