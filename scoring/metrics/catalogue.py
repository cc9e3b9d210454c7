"""Every metric's record. Statistics, verdicts, tables and pages all follow from these.

An item stores a tally per metric, `(numerator, denominator)`, and a report shows the sum of the first over the sum of
the second. A metric that an item does not define has no tally there.
"""

from dataclasses import dataclass, replace
from typing import Literal

ColumnGroup = Literal["headline", "detail", "quality", "errors", "turns", "barge_ins"]
SI_SDR_LIMITS_DB = (-30, 50)
LEVEL_LIMITS_DB = (-60, 60)
DELAY_LIMITS_MS = (0, 10_000)
# The choice of `--with` that adds the turn-taking metrics. A scoring with words has them unasked.
TURNS = "turns"


@dataclass(frozen=True)
class Column:
    """A column of a report: its place from the left, the two lines of its narrow heading, its meaning and its table."""

    place: int
    lines: tuple[str, ...]
    meaning: str
    group: ColumnGroup


@dataclass(frozen=True)
class Metric:
    """`share` lies in 0..1; `ratio` may pass 1; `db` and `score` are means over items; `delay_ms` is a quantile.

    `margin` is the least difference that counts in a verdict. A metric without one is shown but does not decide.
    Silence leaks nothing, so no gain counts while a metric that `guards_target` is down by its margin.
    A mean lies within its `limits`. `added_by` is the choice of `score --with` that adds the metric.
    `quantile` is a key and a share: the metric is that quantile of all the values that items have under that key.
    """

    key: str
    title: str
    unit: Literal["db", "score", "share", "ratio", "per_min", "windows_per_min", "delay_ms"]
    better: Literal["higher", "lower"] | None
    needs_words: bool = False
    margin: float | None = None
    guards_target: bool = False
    of_triples: bool = False
    limits: tuple[float, float] | None = None
    added_by: str | None = None
    column: Column | None = None
    quantile: tuple[str, float] | None = None

    def in_column(self, place: int, heading: str, meaning: str, group: ColumnGroup = "headline") -> "Metric":
        """A slash parts the two lines of `heading`."""
        return replace(self, column=Column(place, tuple(heading.split("/")), meaning, group))


def _barge_ins_by(cause: str, title: str, place: int, meaning: str) -> Metric:
    metric = Metric(
        f"false_barge_ins_{cause}_per_min", f"False barge-ins by {title}", "per_min", "lower", added_by=TURNS
    )
    return metric.in_column(place, f"{cause.title()}/a min", f"The false barge-ins that {meaning}.", "barge_ins")


def _delay(key: str, title: str, quantile: tuple[str, float]) -> Metric:
    return Metric(key, title, "delay_ms", "lower", limits=DELAY_LIMITS_MS, added_by=TURNS, quantile=quantile)


METRICS = {
    metric.key: metric
    for metric in (
        Metric("si_sdr", "SI-SDR", "db", "higher", margin=0.5, limits=SI_SDR_LIMITS_DB).in_column(
            1,
            "SI-SDR/dB",
            "How close the output's waveform is to the target's voice alone, from -30 to 50 dB.",
            "detail",
        ),
        Metric("si_sdr_improvement", "SI-SDR improvement", "db", "higher", limits=(-80, 80)).in_column(
            3, "SI-SDRi/dB", "How much closer to the target's waveform the output is than the mixture was."
        ),
        Metric(
            "si_sdr_median", "Median SI-SDR", "db", "higher", limits=SI_SDR_LIMITS_DB, quantile=("si_sdr", 0.5)
        ).in_column(
            2,
            "Median/SI-SDR",
            "The middle item's SI-SDR. A few muted items pull the mean down, but not this.",
            "detail",
        ),
        Metric("si_sdr_overlap", "SI-SDR in overlap", "db", "higher", limits=SI_SDR_LIMITS_DB),
        Metric("si_sdr_early", "SI-SDR against early target", "db", "higher", limits=SI_SDR_LIMITS_DB),
        Metric("failure_rate", "Failures", "share", "lower"),
        Metric("selectivity_db", "Selectivity", "db", "higher", margin=1.0, limits=(-40, 40)).in_column(
            4,
            "Select./dB",
            "How much more of the target passes than of the other voices. The mixture has 0 at any volume.",
        ),
        Metric("target_level_db", "Target's level", "db", None, limits=LEVEL_LIMITS_DB),
        Metric("confusion_rate", "Wrong speaker", "share", "lower", margin=0.02).in_column(
            5,
            "Wrong/spkr %",
            "Of the items with two voices, the share where the other is kept 6 dB or more above the target.",
        ),
        Metric("muted_rate", "Muted when present", "share", "lower").in_column(
            12,
            "Muted/pres. %",
            "Of the items where the person asked for speaks, the share that came out silent.",
            "detail",
        ),
        Metric("absent_silent_rate", "Silent when absent", "share", "higher", margin=0.02).in_column(
            11, "Silent/abs. %", "Of the items where the person asked for never speaks, the share left silent."
        ),
        Metric("absent_suppression_db", "Suppression when absent", "db", "higher", limits=LEVEL_LIMITS_DB),
        Metric("wrong_voice_rate", "Wrong-voice words", "share", "lower", True, margin=0.01).in_column(
            7,
            "Wrong/words %",
            "Of the words that other people spoke, the share that a recogniser still hears in the output.",
        ),
        Metric("wrong_voice_partner_rate", "Partner's words", "share", "lower", True),
        Metric("wrong_voice_bystander_rate", "Bystander's words", "share", "lower", True),
        Metric("wrong_voice_per_min", "Wrong-voice words a minute", "per_min", "lower", True),
        Metric("wrong_voice_chance_rate", "Chance floor of wrong-voice words", "share", None, True),
        Metric("invented_per_min", "Invented words a minute", "per_min", "lower", True, margin=2.0),
        Metric(
            "partner_suppression_db",
            "Suppression of other voices",
            "db",
            "higher",
            margin=1.0,
            limits=LEVEL_LIMITS_DB,
        ),
        Metric(
            "target_word_recall", "Target recall", "share", "higher", True, margin=0.01, guards_target=True
        ).in_column(8, "Target/recall %", "Of the target's words, the share that a recogniser hears in the output."),
        Metric("target_wer", "Target WER", "ratio", "lower", True).in_column(
            6,
            "Target/WER %",
            "Word errors over the target's words. Both leaked and lost words count, and silence has 100%.",
        ),
        Metric("target_insertion_rate", "Insertions", "ratio", "lower", True).in_column(
            19, "Inserted/words %", "The part of target WER that is extra words: leaked or invented.", "errors"
        ),
        Metric("target_deletion_rate", "Deletions", "share", "lower", True).in_column(
            20, "Deleted/words %", "The part of target WER that is words with nothing heard in their place.", "errors"
        ),
        Metric("target_substitution_rate", "Substitutions", "share", "lower", True).in_column(
            21, "Substit./words %", "The part of target WER that is words heard as other words.", "errors"
        ),
        Metric("first_word_recall", "First-word recall", "share", "higher", True),
        Metric("backchannel_recall", "Back-channel recall", "share", "higher", True),
        Metric("leak_events_per_min", "Leak events a minute", "windows_per_min", "lower", margin=3.0).in_column(
            9,
            "Leaks/a min",
            "Windows of 200 ms in which another voice passes within 20 dB of the target. The most is 300.",
            "detail",
        ),
        Metric("leak_measurable_share", "Other voices' speech measurable", "share", None),
        Metric("target_lost_rate", "Target lost", "share", "lower", margin=0.01, guards_target=True).in_column(
            10, "Target/lost %", "The share of the target's speech that is turned down by more than 20 dB.", "detail"
        ),
        Metric("target_measurable_share", "Target's speech measurable", "share", None),
        Metric("activity_precision", "Activity precision", "share", "higher").in_column(
            22, "Activity/prec. %", "Of the time that the output sounds, the share when the target speaks.", "errors"
        ),
        Metric("activity_recall", "Activity recall", "share", "higher").in_column(
            23, "Activity/recall %", "Of the time that the target speaks, the share when the output sounds.", "errors"
        ),
        Metric("activity_f1", "Activity F1", "share", "higher").in_column(
            24, "Activity/F1 %", "The harmonic mean of activity precision and recall in each item.", "errors"
        ),
        Metric("swap_pass_rate", "Swap triples passed", "share", "higher", margin=0.02, of_triples=True).in_column(
            13,
            "Swaps/pass %",
            "One mixture, asked for each of two voices and for an absent one: all three must be right.",
        ),
        Metric("swap_pair_rate", "Swap pairs passed", "share", "higher", of_triples=True),
        Metric("pesq", "PESQ", "score", "higher", limits=(1, 4.65), added_by="pesq").in_column(
            14, "PESQ/", "Predicted quality against the target, from 1 to 4.64.", "quality"
        ),
        Metric("stoi", "STOI", "score", "higher", limits=(-1, 1), added_by="stoi").in_column(
            15, "STOI/", "Predicted intelligibility against the target, up to 1.", "quality"
        ),
        Metric("estoi", "ESTOI", "score", "higher", limits=(-1, 1), added_by="stoi").in_column(
            16, "ESTOI/", "STOI extended to noise that fluctuates, such as another voice.", "quality"
        ),
        Metric("dnsmos_ovrl", "DNSMOS overall", "score", "higher", limits=(1, 5), added_by="dnsmos").in_column(
            17, "DNSMOS/overall", "Predicted quality of the output alone, from 1 to 5, whoever speaks.", "quality"
        ),
        Metric(
            "speaker_similarity", "Speaker similarity", "score", "higher", limits=(-1, 1), added_by="similarity"
        ).in_column(
            18,
            "Speaker/similarity",
            "How like the target's voice the output is to a speaker encoder, up to 1.",
            "quality",
        ),
        Metric(
            "campplus_similarity", "CAM++ similarity", "score", "higher", limits=(-1, 1), added_by="similarity-campplus"
        ).in_column(31, "CAM++/similarity", "Speaker similarity by WeSpeaker's CAM++, up to 1.", "quality"),
        Metric(
            "false_barge_ins_per_min", "False barge-ins a minute", "per_min", "lower", margin=1.0, added_by=TURNS
        ).in_column(
            25,
            "Barge-in/a min",
            "How often a VAD on the output starts, or stays open 2 s more, in a minute of the target's silence.",
            "turns",
        ),
        Metric(
            "missed_turn_rate", "Missed turns", "share", "lower", margin=0.02, guards_target=True, added_by=TURNS
        ).in_column(26, "Missed/turns %", "Of the target's turns, the share that never trigger the VAD.", "turns"),
        _delay("onset_delay_ms", "Onset delay", ("onset_delay_ms", 0.5)).in_column(
            27, "Onset/ms", "The median time from a turn's first sound until the VAD triggers, if it does.", "turns"
        ),
        Metric("late_turn_end_rate", "Late turn ends", "share", "lower", added_by=TURNS).in_column(
            28,
            "Late/ends %",
            "Of the target's turns, the share after which other sound holds the VAD open over 300 ms.",
            "turns",
        ),
        _delay("turn_end_delay_ms", "Turn-end delay", ("turn_end_delay_ms", 0.5)).in_column(
            29, "End/ms", "The median time that other sound adds to the VAD's wait after a turn.", "turns"
        ),
        _delay("turn_end_delay_p90_ms", "Turn-end delay, p90", ("turn_end_delay_ms", 0.9)).in_column(
            30, "End p90/ms", "The time added to the VAD's wait that one turn in ten exceeds.", "turns"
        ),
        _barge_ins_by("partner", "the partner", 31, "the partner's voice causes"),
        _barge_ins_by("bystander", "a bystander", 32, "a bystander, television or phone causes"),
        _barge_ins_by("echo", "echo", 33, "the agent's own voice causes"),
        _barge_ins_by("noise", "noise", 34, "no other voice accounts for"),
    )
}
TURN_KEYS = tuple(key for key, one in METRICS.items() if one.added_by == TURNS)
COLUMNS = dict(
    sorted(((key, one.column) for key, one in METRICS.items() if one.column), key=lambda pair: pair[1].place)
)
HEADLINE = {key: column for key, column in COLUMNS.items() if column.group == "headline"}
# These compare the output with the target's clean waveform, which a real recording may lack.
NEED_STEM = (
    *(key for key in METRICS if key.startswith("si_sdr")),
    "failure_rate",
    "pesq",
    "stoi",
    "estoi",
    "speaker_similarity",
    "campplus_similarity",
)
# Systems are ordered by the first of these that they have.
RANKED_BY = ("target_wer", "si_sdr_improvement", "selectivity_db")
# The share of items that collapse, less those that recover, is of two systems: it has a margin, but is no metric.
COLLAPSE_KEY = "collapse_rate"
DEFAULT_MARGINS = {key: one.margin for key, one in METRICS.items() if one.margin is not None} | {COLLAPSE_KEY: 0.01}


def gain(key: str, difference: float | None) -> float:
    """A change in a metric, with the sign that makes an improvement positive."""
    return (difference or 0.0) * (1 if METRICS[key].better == "higher" else -1)
