"""Three metrics can move far when nothing has changed that a listener would hear. Each counts only if another agrees.

A filter or a new phase ruins SI-SDR. Leak events are counted at a threshold, which a fraction of a dB takes a steady
leak across. Suppression of an absent target has no target to be held against, so a lower volume buys it.
"""

import math
from collections.abc import Collection, Mapping

from msgspec.structs import replace

from rightvoice.scoring.judge.findings import Differences, Doubt, readings
from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.stats.intervals import ALPHA

UNCORROBORATED: tuple[Doubt, ...] = ("waveform_only", "threshold_only", "volume_only")
# Each witness has the amount by which it must move the same way.
_OF_LEVELS = {"selectivity_db": 0.5, "partner_suppression_db": 0.5}
_OF_WAVEFORM = _OF_LEVELS | {"estoi": 0.02, "added_sound_rate": 0.02}
_OF_LEAKS = _OF_LEVELS | {"absent_suppression_db": 3.0}
# A target that passes this much lower explains more suppression.
_QUIETER_DB = 1.5


def corroborated(table: Differences, exempt: Collection[str], *, waveforms_kept: bool) -> Differences:
    """The same table without the findings that stand alone. The metrics in `exempt` may do so."""
    return table | {
        key: replace(cell, finding="unclear", why_unclear=doubt)
        for key, cell in table.items()
        if cell.finding
        and cell.why_unclear in (None, "chance", "many_tests")
        and key not in exempt
        and (doubt := _doubt(key, table, waveforms_kept))
    }


def _doubt(key: str, table: Differences, waveforms_kept: bool) -> Doubt | None:
    direction = math.copysign(1, METRICS[key].improvement(table[key].value))

    def any_moved(witnesses: Mapping[str, float]) -> bool:
        return any(
            all(
                direction * METRICS[witness].improvement(cell.value) >= amount
                and cell.p_value is not None
                and cell.p_value < ALPHA
                for cell in readings(table, METRICS[witness])
            )
            for witness, amount in witnesses.items()
        )

    # The scores of earlier scorers lack the witnesses that could clear a metric.
    if METRICS[key].needs_waveform and not (waveforms_kept and (any_moved(_OF_WAVEFORM) or not table["estoi"].n)):
        return "waveform_only"
    if key == "leak_events_per_min" and table["selectivity_db"].n and not any_moved(_OF_LEAKS):
        return "threshold_only"
    if key == "absent_suppression_db" and -direction * (table["target_level_db"].value or 0.0) >= _QUIETER_DB:
        return "volume_only"
    return None
