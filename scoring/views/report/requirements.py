"""What the user asks of a report: bounds that a system must meet (`--require`), and a metric to pick by (`--pick`)."""

import operator
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from rightvoice.errors import RightVoiceError, counted, named
from rightvoice.scoring.metrics.catalogue import METRICS, TURN_KEYS
from rightvoice.scoring.stats.curves import CurvePoint
from rightvoice.scoring.stats.intervals import Estimate
from rightvoice.scoring.views.display.numbers import interval
from rightvoice.scoring.views.display.wording import joined
from rightvoice.scoring.views.report.columns import HEADINGS, heading_named
from rightvoice.scoring.views.report.records import Outcome, SystemReport

_LEVEL = "target_to_others_db"
_SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_NUMBER = r"[-+]?(?:\d{1,9}\.?\d*|\.\d+)(?:e-\d+)?"
_FORM = re.compile(rf"\s*([\w-]+)\s*([<>]=?)\s*({_NUMBER})\s*(%|db|ms|mb)?\s*", re.IGNORECASE)
# WER can pass 100%, but a bound of 200% or more is a percentage that has lost its sign.
_IMPLAUSIBLE_RATIO = 2


@dataclass(frozen=True)
class Requirement:
    text: str
    key: str
    sign: str
    bound: float

    def holds(self, number: float | None) -> bool:
        return number is not None and _SIGNS[self.sign](number, self.bound)

    def is_met(self, cell: Estimate, *, on_value: bool) -> bool:
        """On the end of the 95% interval that is nearer to failing, or on the value. A cost has only a value."""
        numbers = (cell.value,) if on_value or self.key not in METRICS else (cell.value, cell.low, cell.high)
        return all(map(self.holds, numbers))


@dataclass(frozen=True)
class Goal:
    """It is asked of `names`, or else of every system but the controls. With `pick`, requirements only filter."""

    requirements: tuple[Requirement, ...] = ()
    on_value: bool = False
    pick: str | None = None
    names: tuple[str, ...] = ()

    def outcomes(self, systems: Mapping[str, SystemReport]) -> tuple[Outcome, ...]:
        """A metric that a system lacks is an error. With `pick`, it is one only if every system lacks it."""
        asked = self._asked(systems)
        for key in filter(None, (self.pick, *(one.key for one in self.requirements))):
            lacking = [system for system in asked if system.figure(key).value is None]
            if self.pick and lacking and len(lacking) == len(asked):
                raise _not_measured(lacking[0], key)
            if not self.pick and (whole := [system for system in lacking if not system.partial]):
                raise _not_measured(whole[0], key)
        return tuple(_outcome(system, one, self.on_value) for system in asked for one in self.requirements)

    def values(self, systems: Mapping[str, SystemReport], outcomes: Sequence[Outcome]) -> dict[str, float]:
        """On the metric to pick by, of each system that may be picked."""
        failed = {one.system for one in outcomes if not one.met}
        whole = (one for one in self._asked(systems) if not (one.control or one.partial or one.name in failed))
        return {one.name: value for one in whole if (value := one.figure(self.pick or "").value) is not None}

    def loudest_voices_db(self, systems: Mapping[str, SystemReport]) -> dict[str, float | None]:
        """Against the target, the level of other voices up to which each system meets the requirements at every point.

        What has no curve, such as a cost or silence when the target is absent, must be met overall.
        """

        def loudest_db(system: SystemReport) -> float | None:
            points = system.curves[_LEVEL][::-1]
            curved = {key for point in points for key in point.estimates}

            def meets(point: CurvePoint, one: Requirement) -> bool:
                cell = point.estimates.get(one.key, Estimate()) if one.key in curved else system.figure(one.key)
                return one.is_met(cell, on_value=self.on_value)

            met = takewhile(lambda point: all(meets(point, one) for one in self.requirements), points)
            return max((0.0 - point.at for point in met), default=None)

        whole = (one for one in self._asked(systems) if _LEVEL in one.curves and not one.partial)
        return {one.name: loudest_db(one) for one in whole} if self.requirements else {}

    def _asked(self, systems: Mapping[str, SystemReport]) -> list[SystemReport]:
        chosen = [named(systems, name, "system in the report") for name in dict.fromkeys(self.names)]
        return chosen or [system for system in systems.values() if not system.control]


def loudest_voices_sentences(
    loudest_db: Mapping[str, float | None], goal: Goal, systems: Mapping[str, SystemReport]
) -> Iterator[str]:
    by_level: dict[float, list[str]] = {}
    for name, level_db in loudest_db.items():
        if level_db is not None:
            by_level.setdefault(level_db, []).append(name)
    # The systems of a report share the points of their curves.
    top_db = 0.0 - systems[next(iter(loudest_db))].curves[_LEVEL][0].at
    parts = [
        f"{joined(names, len(names))} up to {level_db:+z.0f} dB" + ", the loudest tested" * (level_db == top_db)
        for level_db, names in sorted(by_level.items(), reverse=True)
    ]
    if parts:
        others = "; the rest at no level" * (None in loudest_db.values())
        yield f"As other voices get louder against the target, the requirements are met by {'; '.join(parts)}{others}."
    else:
        yield "Level by level, no system is shown to meet the requirements, even where other voices are quietest."
    if replace(goal, on_value=True).loudest_voices_db(systems) != loudest_db:
        yield "Each level has few items, so its interval is wide. Judged by the values, more levels are met."


def parse_goal(
    require: str | Iterable[str] = (), *, on_value: bool = False, pick: str | None = None, names: Sequence[str] = ()
) -> Goal:
    requirements = tuple(map(parse_requirement, [require] if isinstance(require, str) else require))
    if on_value and not requirements:
        raise RightVoiceError("--on-value", "there is nothing to judge", "Add --require, or leave it out")
    if pick is not None and heading_named(pick, f"--pick {pick}").better is None:
        raise RightVoiceError(f"--pick {pick}", "neither more nor less of it is better", "Pick by another metric")
    return Goal(requirements, on_value, pick, tuple(names))


def parse_requirement(text: str) -> Requirement:
    """
    >>> parse_requirement("confusion_rate <= 2%")
    Requirement(text='confusion_rate <= 2%', key='confusion_rate', sign='<=', bound=0.02)
    """
    subject = f"--require {text!r}"
    if not (parts := _FORM.fullmatch(text)):
        remedy = "Write it like 'selectivity_db>=15' or 'confusion_rate<=2%', with the quotes: a shell acts on > and <"
        raise RightVoiceError(subject, "it is not a metric, one of >= <= > <, and a number", remedy)
    key, sign, number, suffix = parts.groups()
    heading = heading_named(key, subject)
    if suffix and suffix.lower() != heading.symbol.lower():
        raise RightVoiceError(subject, f"{key} is not in {suffix}", f"Write '{key}{sign}{number}'")
    bound = float(f"{float(number) / 100:.12g}") if suffix == "%" else float(number)
    if heading.symbol == "%":
        is_share = heading.unit == "share"
        always_met = is_share and bound == 1 and sign.startswith("<")
        too_high = bound > 1 if is_share else bound >= _IMPLAUSIBLE_RATIO
        if not suffix and (too_high or always_met):
            raise RightVoiceError(subject, "rates are fractions", f"For {number}%, write '{key}{sign}{number}%'")
        if bound < 0 or (is_share and too_high):
            raise RightVoiceError(subject, f"{key} cannot be {heading.quantity(bound)}", "Give a rate that it can have")
    return Requirement(text.strip(), key, sign, bound)


def _outcome(system: SystemReport, requirement: Requirement, on_value: bool) -> Outcome:
    key, cell = requirement.key, system.figure(requirement.key)
    by_value = met = requirement.holds(cell.value) and not system.partial
    if system.partial:
        reason = f"There is no score for {counted(len(system.missing), 'item')}, and the rest may flatter it."
    else:
        reason = _reading(key, cell)
    if met and not requirement.is_met(cell, on_value=on_value):
        met = False
        reason += " The value meets it, but these items are too few to show it; --on-value judges the value."
    return Outcome(system.name, requirement.text, met, reason, by_value)


def _reading(key: str, cell: Estimate) -> str:
    if cell.value is None:
        return "It was not measured."
    bounds = f"95% interval {interval(key, cell)}" if cell.low is not None else "no interval"
    return f"It is {HEADINGS[key].quantity(cell.value)} ({bounds}; {counted(cell.n, 'item')})."


def _not_measured(system: SystemReport, key: str) -> RightVoiceError:
    if key not in METRICS:
        cause, remedy = "its outputs do not record it", "`rightvoice run` measures costs, and `probe` latency"
    elif METRICS[key].needs_words and not system.recogniser:
        cause, remedy = "it was scored without words", "Score it again without --no-words"
    elif key in TURN_KEYS and any(system.figure(other).n for other in TURN_KEYS):
        cause, remedy = "no item has such a turn, silence or source of sound", "Leave it out, or use a set that has"
    elif key in TURN_KEYS:
        cause, remedy = "it was scored without turn-taking", "Score it again with words, or with --with turns"
    elif METRICS[key].added_by:
        cause, remedy = "no item has it", f"Score it again with --with {METRICS[key].added_by}"
    else:
        cause = "no item defines it, or the scores are older than the metric"
        remedy = "Score it again, on a set with such items"
    return RightVoiceError(system.name, f"{key} was not measured: {cause}", remedy)
