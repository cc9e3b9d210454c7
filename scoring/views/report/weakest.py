"""The buckets in which a system does worst."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from rightvoice.dataset.buckets import NOT_APPLICABLE, bucket_title, label_title
from rightvoice.errors import counted
from rightvoice.scoring.metrics.catalogue import METRICS, gain
from rightvoice.scoring.stats.intervals import FEWEST_ITEMS, Estimate
from rightvoice.scoring.stats.units import Estimates
from rightvoice.scoring.views.display.numbers import quantity
from rightvoice.scoring.views.report.records import Labelled, SystemReport

# What a weak bucket is looked for in: of each row, the first metric that the system has.
WEAKNESSES = (
    ("wrong_voice_partner_rate", "wrong_voice_rate", "leak_events_per_min"),
    ("wrong_voice_bystander_rate",),
    ("target_word_recall", "target_lost_rate"),
    ("si_sdr",),
)
# These pool the partner with bystanders, who are quieter and leak less. A bucket that has fewer bystanders than the
# rest then looks worse whatever the system does.
POOLED_OVER_VOICES = ("wrong_voice_rate", "leak_events_per_min")
FEWER_BYSTANDERS = (("bystander", "none"), ("voices", "target and partner"))
# Among some 70 buckets, one is outside its 95% interval by chance. This stretches an interval to about 99.9%.
SEARCH_ALLOWANCE = 1.65


@dataclass(frozen=True)
class _Suspect:
    key: str
    bucket: str
    label: str
    cell: Estimate
    overall: Estimate

    @property
    def shortfall(self) -> float:
        return gain(self.key, (self.overall.value or 0.0) - (self.cell.value or 0.0))

    @property
    def sure_shortfall(self) -> float:
        """What is left of the shortfall at the kind end of the cell's stretched interval."""
        kindest = self.cell.high if METRICS[self.key].better == "higher" else self.cell.low
        if kindest is None or self.cell.n < FEWEST_ITEMS:
            return 0.0
        return self.shortfall - SEARCH_ALLOWANCE * gain(self.key, kindest - (self.cell.value or 0.0))

    @property
    def surprise(self) -> float:
        """The shortfall over the 95% range of as many items drawn at random. A few items cannot give their own."""
        half_width = ((self.overall.high or 0.0) - (self.overall.low or 0.0)) / 2
        others = self.overall.n if self.label == "long" else self.overall.n - self.cell.n
        return self.shortfall * math.sqrt(self.cell.n / others) / half_width if others > 0 and half_width else 0.0

    @property
    def sentence(self) -> str:
        return (
            f"{bucket_title(self.bucket)}, {label_title(self.label)}: {METRICS[self.key].title} "
            f"{quantity(self.key, self.cell.value)}, against {quantity(self.key, self.overall.value)} overall "
            f"({counted(self.cell.n, 'item')}{': thin, so it may be chance' if self.cell.thin else ''})."
        )


def weakest(overall: Estimates, buckets: Labelled) -> tuple[str, ...]:
    """For each weakness, the bucket that is worst beyond chance, and a thin one that stands out more.

    Where there is neither, the worst of all is still named if it is thin: its items were too few to clear it.
    """
    found, standouts = [], []
    for choices in WEAKNESSES:
        key = next((key for key in choices if overall[key].value is not None), None)
        if not key or not (suspects := [one for one in _suspects(key, overall[key], buckets) if one.shortfall > 0]):
            continue
        if clear := [one for one in suspects if not one.cell.thin and one.sure_shortfall > 0]:
            found.append(max(clear, key=lambda one: one.sure_shortfall))
        standouts.append(standout := max(suspects, key=lambda one: one.surprise))
        if standout.cell.thin and (standout.sure_shortfall > 0 or standout.surprise > SEARCH_ALLOWANCE):
            found.append(standout)
    if not found and standouts and (worst := max(standouts, key=lambda one: one.surprise)).cell.thin:
        found.append(worst)
    return tuple(one.sentence for one in found)


def weakest_or_why_none(system: SystemReport) -> tuple[str, ...]:
    if system.weakest:
        return system.weakest
    comparable = (
        sum(any(not cell.thin for cell in cells.values()) for cells in labels.values()) > 1
        for labels in system.buckets.values()
    )
    if any(comparable):
        return ("No bucket is clearly worse than the rest.",)
    return ("There are too few items in the buckets to tell.",)


def _suspects(key: str, overall: Estimate, buckets: Labelled) -> Iterator[_Suspect]:
    for bucket, labels in buckets.items():
        for label, cells in labels.items():
            diluted = key in POOLED_OVER_VOICES and (bucket, label) in FEWER_BYSTANDERS
            if label != NOT_APPLICABLE and cells[key].value is not None and not diluted:
                yield _Suspect(key, bucket, label, cells[key], overall)
