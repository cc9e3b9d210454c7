"""Every metric's key, unit and direction.

An item stores a tally per metric, `(numerator, denominator)`, and a report shows the sum of the first over the sum of
the second. A metric that an item does not define has no tally there.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    """`share` lies in 0..1; `ratio` may pass 1; `per_min` has minutes as its denominator; `db` is a mean over items.

    `margin` is the least difference that counts in a verdict. A metric without one is shown but does not decide.
    """

    key: str
    title: str
    unit: Literal["db", "share", "ratio", "per_min"]
    better: Literal["higher", "lower"] | None
    needs_words: bool = False
    margin: float | None = None


METRICS = {
    metric.key: metric
    for metric in (
        Metric("si_sdr", "SI-SDR", "db", "higher", margin=0.5),
        Metric("si_sdr_improvement", "SI-SDR improvement", "db", "higher"),
        Metric("si_sdr_overlap", "SI-SDR in overlap", "db", "higher"),
        Metric("si_sdr_early", "SI-SDR against early target", "db", "higher"),
        Metric("failure_rate", "Failures", "share", "lower"),
        Metric("absent_silent_rate", "Silent when absent", "share", "higher", margin=0.02),
        Metric("absent_suppression_db", "Suppression when absent", "db", "higher"),
        Metric("wrong_voice_rate", "Wrong-voice words", "share", "lower", True, margin=0.01),
        Metric("wrong_voice_partner_rate", "Partner's words", "share", "lower", True),
        Metric("wrong_voice_bystander_rate", "Bystander's words", "share", "lower", True),
        Metric("wrong_voice_per_min", "Wrong-voice words a minute", "per_min", "lower", True),
        Metric("wrong_voice_chance_rate", "Chance floor of wrong-voice words", "share", None, True),
        Metric("invented_per_min", "Invented words a minute", "per_min", "lower", True, margin=2.0),
        Metric("partner_suppression_db", "Suppression of other voices", "db", "higher", margin=1.0),
        Metric("target_word_recall", "Target recall", "share", "higher", True, margin=0.01),
        Metric("target_wer", "Target WER", "ratio", "lower", True),
        Metric("first_word_recall", "First-word recall", "share", "higher", True),
        Metric("backchannel_recall", "Back-channel recall", "share", "higher", True),
        Metric("leak_events_per_min", "Leak events a minute", "per_min", "lower", margin=3.0),
        Metric("leak_measurable_share", "Other voices' speech measurable", "share", None),
        Metric("target_lost_rate", "Target lost", "share", "lower", margin=0.01),
        Metric("target_measurable_share", "Target's speech measurable", "share", None),
        Metric("swap_pass_rate", "Swap triples passed", "share", "higher", margin=0.02),
        Metric("swap_pair_rate", "Swap pairs passed", "share", "higher"),
    )
}
