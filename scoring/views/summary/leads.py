"""One system's paired lead over another, or over doing nothing, on the metric that ranks them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rightvoice.dataset.items import Item
from rightvoice.scoring.metrics.catalogue import METRICS, RANKED_BY, gain
from rightvoice.scoring.stats.coverage import Coverage
from rightvoice.scoring.stats.intervals import ALPHA, FEWEST_ITEMS, Estimate, TallyTable, difference
from rightvoice.scoring.stats.units import KEYS, scored, tally_table, units_of
from rightvoice.scoring.store.records import ItemScore
from rightvoice.scoring.views.report.baselines import LEAST_GAIN

WER = "target_wer"
_UNSCORED = ItemScore(id="", output_digest="")


@dataclass(frozen=True)
class Lead:
    """`gap` is positive where `own` is the better value. `clear` allows for the number of systems that could lead."""

    over: str
    key: str
    own: float
    other: float
    gap: Estimate
    clear: bool


def ranking_items(run: Coverage) -> list[Item]:
    """Clips, as in a report's first table; or long files, where the set has nothing else."""
    return [item for item in run.items if item.kind == "clip"] or [item for item in run.items if item.kind == "long"]


def column(run: Coverage, items: Sequence[Item], key: str) -> TallyTable:
    """One metric's tallies, with a row for each item whether it has a score or not."""
    have = {item.id for item in scored(run.scores, items)}
    rows = {item.id: run.scores.items[item.id] if item.id in have else _UNSCORED for item in items}
    table, at = tally_table(units_of(items, rows)), [KEYS.index(key)]
    return TallyTable(table.numerators[:, at], table.denominators[:, at], table.readers)


def lead(own: TallyTable, other: TallyTable, over: str, key: str, systems: int) -> Lead | None:
    """`None` where the two share no item with the metric."""
    own, other = own.only(other.denominators > 0), other.only(own.denominators > 0)
    (own_value,), (other_value,) = own.values, other.values
    if own_value is None or other_value is None:
        return None
    metric = METRICS[key]
    worse, better = (other, own) if gain(key, 1.0) > 0 else (own, other)
    (gap,), (p_value,) = difference(worse, better, [metric.unit])
    sure = gap.n >= FEWEST_ITEMS and p_value * systems < ALPHA
    return Lead(over, key, own_value, other_value, gap, bool(sure and (gap.value or 0) >= LEAST_GAIN[metric.unit]))


def lead_over_nothing(run: Coverage, mixture: Coverage | None, systems: int) -> Lead | None:
    """Over the mixture; or over silence, if the system clearly beats only the mixture.

    Only the mixture's word errors need its scores: its SI-SDR improvement and selectivity are zero by definition.
    """
    items = ranking_items(run)
    over_mixture = None
    for key in (key for key in RANKED_BY if can_judge(run, key)):
        own = column(run, items, key)
        if key != WER:
            over_mixture = lead(own, replace(own, numerators=0 * own.numerators), "mixture", key, systems)
        elif mixture and mixture.signature.recogniser == run.signature.recogniser:
            over_mixture = lead(own, column(mixture, items, key), "mixture", key, systems)
        if over_mixture:
            break
    words = column(run, items, WER)
    over_silence = lead(words, replace(words, numerators=words.denominators), "silence", WER, systems)
    return (
        over_silence
        if over_mixture and over_mixture.clear and over_silence and not over_silence.clear
        else over_mixture
    )


def can_judge(run: Coverage, key: str) -> bool:
    """SI-SDR says nothing of a system that makes its waveform anew."""
    if key.startswith("si_sdr") and "not_waveform_preserving" in run.scores.run.flags:
        return False
    return any(run.scores.items[item.id].tallies.get(key, (0, 0))[1] for item in ranking_items(run))
