"""`report --require`: bounds that a system's metrics must meet, as a gate for CI."""

import difflib
import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec import Struct

from rightvoice.errors import RightVoiceError, counted
from rightvoice.scoring.metrics.catalogue import METRICS, TURN_KEYS
from rightvoice.scoring.stats.intervals import Estimate
from rightvoice.scoring.views.display.numbers import interval, quantity, symbol
from rightvoice.scoring.views.display.terminal import listed
from rightvoice.scoring.views.report.records import SystemReport

_SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_FORM = re.compile(r"\s*([\w-]+)\s*([<>]=?)\s*([-+]?(?:\d{1,9}\.?\d*|\.\d+)(?:e-\d+)?)\s*(%|db|ms)?\s*", re.IGNORECASE)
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


class Outcome(Struct, frozen=True):
    """An entry of `requirements` in `report --json`."""

    system: str
    requirement: str
    met: bool
    reason: str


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
    if key not in METRICS:
        near = difflib.get_close_matches(key.lower(), METRICS)
        raise RightVoiceError(subject, f"there is no metric {key}", f"Use one of {', '.join(near or METRICS)}")
    if suffix and suffix.lower() != symbol(key).lower():
        raise RightVoiceError(subject, f"{key} is not in {suffix}", f"Write '{key}{sign}{number}'")
    bound = float(f"{float(number) / 100:.12g}") if suffix == "%" else float(number)
    if symbol(key) == "%":
        is_share = METRICS[key].unit == "share"
        always_met = is_share and bound == 1 and sign.startswith("<")
        too_high = bound > 1 if is_share else bound >= _IMPLAUSIBLE_RATIO
        if not suffix and (too_high or always_met):
            raise RightVoiceError(subject, "rates are fractions", f"For {number}%, write '{key}{sign}{number}%'")
        if bound < 0 or (is_share and too_high):
            raise RightVoiceError(subject, f"{key} cannot be {quantity(key, bound)}", "Give a rate that it can have")
    return Requirement(text.strip(), key, sign, bound)


def check(systems: Sequence[SystemReport], requirements: Sequence[Requirement], *, on_value: bool) -> Iterator[Outcome]:
    """On the end of the 95% interval that is nearer to failing, or on the value."""
    for system in systems:
        for requirement in requirements:
            yield Outcome(system.name, requirement.text, *_judged(system, requirement, on_value))


def describe(outcomes: Sequence[Outcome]) -> str:
    title = f"Requirements: {sum(one.met for one in outcomes)} of {len(outcomes)} met."
    return listed(
        title, (f"{'Met' if one.met else 'FAILED'}: {one.system}, {one.requirement}. {one.reason}" for one in outcomes)
    )


def _judged(system: SystemReport, requirement: Requirement, on_value: bool) -> tuple[bool, str]:
    key = requirement.key
    if system.partial:
        return False, f"There is no score for {counted(len(system.missing), 'item')}, and the rest may flatter it."
    cell = _measured(system, key)
    bounds = f"95% interval {interval(key, cell)}" if cell.low is not None else "no interval"
    reading = f"It is {quantity(key, cell.value)} ({bounds}; {counted(cell.n, 'item')})."
    if on_value or not requirement.holds(cell.value):
        return requirement.holds(cell.value), reading
    if requirement.holds(cell.low) and requirement.holds(cell.high):
        return True, reading
    return False, f"{reading} The value meets it, but these items are too few to show it; --on-value judges the value."


def _measured(system: SystemReport, key: str) -> Estimate:
    """On clips, or on long files in a set that has nothing else."""
    has_clips = any(cell.n for name, cell in system.overall.items() if not METRICS[name].of_triples)
    table = system.overall if has_clips or not system.long or METRICS[key].of_triples else system.long.overall
    if table[key].value is not None:
        return table[key]
    if METRICS[key].needs_words and not system.recogniser:
        cause, remedy = "it was scored without words", "Score it again without --no-words"
    elif key in TURN_KEYS and any(table[other].n for other in TURN_KEYS):
        cause, remedy = "no item has such a turn, silence or source of sound", "Leave it out, or use a set that has"
    elif key in TURN_KEYS:
        cause, remedy = "it was scored without turn-taking", "Score it again with words, or with --with turns"
    elif METRICS[key].added_by:
        cause, remedy = "no item has it", f"Score it again with --with {METRICS[key].added_by}"
    else:
        cause = "no item defines it, or the scores are older than the metric"
        remedy = "Score it again, on a set with such items"
    raise RightVoiceError(system.name, f"{key} was not measured: {cause}", remedy)
