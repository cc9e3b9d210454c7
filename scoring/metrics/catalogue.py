"""Every metric's record. Statistics, verdicts, tables and pages all follow from these.

An item stores a tally per metric, `(numerator, denominator)`, and a report shows the sum of the first over the sum of
the second. A metric that an item does not define has no tally there.
"""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Literal

ColumnGroup = Literal["headline", "detail", "quality", "errors", "turns", "barge_ins"]
Question = Literal["kept", "removed", "absent"]
QUESTIONS: dict[Question, str] = {
    "kept": "Is the target kept?",
    "removed": "Are the others removed?",
    "absent": "Is it silent when the target is absent?",
}
SI_SDR_LIMITS_DB = (-30, 50)
LEVEL_LIMITS_DB = (-60, 60)
OUTPUT_LEVEL_LIMITS_DB = (-120, 60)
DELAY_LIMITS_MS = (0, 10_000)
# The choice of `--with` that adds the turn-taking metrics. A scoring with words has them unasked.
TURNS = "turns"
_KEEPING = "keeping the wanted voice"
_REMOVING = "keeping other voices out"
_FOLLOWING = "following the right speaker"
_SILENCE = "staying silent when the wanted speaker is absent"


@dataclass(frozen=True)
class Column:
    """A column of a report: its place from the left, the two lines of its narrow heading, its meaning and its table."""

    place: int
    lines: tuple[str, ...]
    meaning: str
    group: ColumnGroup


@dataclass(frozen=True)
class Plain:
    """A metric for someone who has not read the docs: its heading in a summary, and what it means."""

    heading: str
    meaning: str


@dataclass(frozen=True)
class Metric:
    """`share` lies in 0..1; `ratio` may pass 1; `db` and `score` are means over items; `delay_ms` is a quantile."""

    key: str
    title: str
    unit: Literal["db", "score", "share", "ratio", "per_min", "windows_per_min", "delay_ms"]
    better: Literal["higher", "lower"] | None
    # Which of `QUESTIONS` it answers. One that mixes them, as SI-SDR and WER do, answers none.
    question: Question | None = None
    _: KW_ONLY
    # A mean lies within these.
    limits: tuple[float, float] | None = None
    # A key and a share: the metric is that quantile of all the values that items have under that key.
    quantile: tuple[str, float] | None = None
    of_triples: bool = False

    needs_words: bool = False
    # The target's clean stem, which a real recording may lack.
    needs_stem: bool = False
    # It compares waveforms, so a filter or a new phase that nobody hears can ruin it.
    needs_waveform: bool = False
    # The choice of `score --with` that adds it.
    added_by: str | None = None

    # The least difference that counts in a verdict. A metric without one is shown, but does not decide.
    margin: float | None = None
    # Silence leaks nothing, so no improvement counts while such a metric is down by its margin.
    guards_target: bool = False
    # The same measure against another reference. A difference counts only if both show it.
    second_reference: str | None = None
    # The metric, asking the same, whose place it takes in scores that lack that one.
    stands_in_for: str | None = None
    # Bystanders are quieter than partners and leak less, so a bucket with fewer of them looks worse for any system.
    pools_voices: bool = False

    column: Column | None = None
    plain: Plain | None = None
    # Completes "best at ...".
    skill: str | None = None
    # Names what went wrong in an item that fails outright by it.
    failure: str | None = None

    def improvement(self, difference: float | None) -> float:
        """A change in it, with the sign that makes an improvement positive."""
        return (difference or 0.0) * (1 if self.better == "higher" else -1)

    def in_column(self, place: int, heading: str, meaning: str, group: ColumnGroup = "headline") -> "Metric":
        """A slash parts the two lines of `heading`."""
        return replace(self, column=Column(place, tuple(heading.split("/")), meaning, group))

    def in_summary(self, heading: str, meaning: str) -> "Metric":
        return replace(self, plain=Plain(heading, meaning))


_si_sdr = partial(Metric, unit="db", better="higher", limits=SI_SDR_LIMITS_DB, needs_stem=True, needs_waveform=True)
_score = partial(Metric, unit="score", better="higher", needs_stem=True)
_of_words = partial(Metric, needs_words=True)
_of_turns = partial(Metric, added_by=TURNS)


def _barge_ins_by(cause: str, title: str, place: int, meaning: str) -> Metric:
    metric = _of_turns(f"false_barge_ins_{cause}_per_min", f"False barge-ins by {title}", "per_min", "lower", "removed")
    return metric.in_column(place, f"{cause.title()}/a min", f"The false barge-ins that {meaning}.", "barge_ins")


def _dnsmos(key: str, title: str, place: int, meaning: str) -> Metric:
    metric = _score(f"dnsmos_{key}", f"DNSMOS {title}", limits=(1, 5), added_by="dnsmos", needs_stem=False)
    return metric.in_column(place, f"DNSMOS/{title}", meaning, "quality")


def _similarities(choice: str, to_target: str, to_enrollment: str, title: str, place: int) -> tuple[Metric, Metric]:
    similarity = partial(_score, question="kept", limits=(-1, 1), added_by=choice)
    meaning = "How like {} the output is to a speaker encoder, up to 1."
    return (
        similarity(to_target, f"{title} similarity").in_column(
            place, f"{title}/similarity", meaning.format("the target's voice"), "quality"
        ),
        similarity(to_enrollment, f"{title} similarity to the sample", needs_stem=False).in_column(
            place + 1, f"{title}/to sample", meaning.format("the voice sample"), "quality"
        ),
    )


def _delay(key: str, title: str, question: Question, quantile: tuple[str, float]) -> Metric:
    return _of_turns(key, title, "delay_ms", "lower", question, limits=DELAY_LIMITS_MS, quantile=quantile)


METRICS = {
    metric.key: metric
    for metric in (
        _si_sdr(
            "si_sdr",
            "SI-SDR",
            margin=0.5,
            second_reference="si_sdr_early",
            skill="giving a clean signal",
            failure="SI-SDR lost",
        ).in_column(
            10,
            "SI-SDR/dB",
            "How close the output's waveform is to the target's voice alone, from -30 to 50 dB.",
            "detail",
        ),
        _si_sdr("si_sdr_improvement", "SI-SDR improvement", limits=(-80, 80)).in_column(
            30, "SI-SDRi/dB", "How much closer to the target's waveform the output is than the mixture was."
        ),
        _si_sdr("si_sdr_median", "Median SI-SDR", quantile=("si_sdr", 0.5)).in_column(
            20,
            "Median/SI-SDR",
            "The middle item's SI-SDR. A few muted items pull the mean down, but not this.",
            "detail",
        ),
        _si_sdr("si_sdr_overlap", "SI-SDR in overlap"),
        _si_sdr("si_sdr_early", "SI-SDR against early target"),
        Metric("failure_rate", "Failures", "share", "lower", needs_stem=True, needs_waveform=True),
        _score(
            "estoi",
            "Intelligibility (ESTOI)",
            question="kept",
            limits=(-1, 1),
            margin=0.02,
            guards_target=True,
            second_reference="estoi_early",
            skill=_KEEPING,
            failure="Garbled",
        )
        .in_column(
            5,
            "Intellig./ESTOI",
            "How well the target's words could be made out, from 0 for silence or other speech to 1.",
        )
        .in_summary("Intelligibility", "How well the wanted speaker can be understood (ESTOI), from 0 to 1."),
        _score("estoi_early", "ESTOI against early target", question="kept", limits=(-1, 1)),
        Metric(
            "selectivity_db",
            "Selectivity",
            "db",
            "higher",
            "removed",
            margin=1.0,
            limits=(-40, 40),
            skill=_REMOVING,
            failure="Selectivity lost",
        )
        .in_column(
            40,
            "Select./dB",
            "How much more of the target passes than of the other voices. The mixture has 0 at any volume.",
        )
        .in_summary("Selectivity", "How much more of the wanted voice passes than of the other voices."),
        Metric("target_level_db", "Target's level", "db", None, "kept", limits=LEVEL_LIMITS_DB),
        Metric(
            "confusion_rate",
            "Wrong speaker",
            "share",
            "lower",
            "removed",
            margin=0.02,
            skill=_FOLLOWING,
            failure="Wrong speaker",
        ).in_column(
            50,
            "Wrong/spkr %",
            "Of the items with two voices, the share where the other is kept 6 dB or more above the target.",
        ),
        Metric("muted_rate", "Muted when present", "share", "lower", "kept", failure="Muted").in_column(
            120,
            "Muted/pres. %",
            "Of the items where the person asked for speaks, the share that came out silent.",
            "detail",
        ),
        Metric("absent_silent_rate", "Silent when absent", "share", "higher", "absent", margin=0.02, skill=_SILENCE)
        .in_column(110, "Silent/abs. %", "Of the items where the person asked for never speaks, the share left silent.")
        .in_summary(
            "Silent when absent", "The share of items without the wanted speaker in which the output stays silent."
        ),
        Metric(
            "absent_suppression_db",
            "Suppression when absent",
            "db",
            "higher",
            "absent",
            margin=3.0,
            limits=LEVEL_LIMITS_DB,
            skill=_SILENCE,
        ),
        Metric("absent_eer", "Absent-target EER", "share", "lower", "absent").in_column(
            115,
            "Absent/EER %",
            "The equal error rate of telling from the output's level that the target is absent.",
            "detail",
        ),
        Metric("output_level_db", "Output's level", "db", None, limits=OUTPUT_LEVEL_LIMITS_DB),
        _of_words(
            "wrong_voice_rate",
            "Wrong-voice words",
            "share",
            "lower",
            "removed",
            margin=0.01,
            pools_voices=True,
            skill=_REMOVING,
        )
        .in_column(
            70,
            "Wrong/words %",
            "Of the words that other people spoke, the share that a recogniser still hears in the output.",
        )
        .in_summary("Others let through", "The share of other people's words that can still be made out."),
        _of_words("wrong_voice_partner_rate", "Partner's words", "share", "lower", "removed"),
        _of_words("wrong_voice_bystander_rate", "Bystander's words", "share", "lower", "removed"),
        _of_words("wrong_voice_per_min", "Wrong-voice words a minute", "per_min", "lower", "removed"),
        _of_words("wrong_voice_chance_rate", "Chance floor of wrong-voice words", "share", None),
        _of_words(
            "invented_per_min",
            "Invented words a minute",
            "per_min",
            "lower",
            "kept",
            margin=2.0,
            skill="not inventing words",
        ),
        Metric(
            "partner_suppression_db",
            "Suppression of other voices",
            "db",
            "higher",
            "removed",
            margin=1.0,
            limits=LEVEL_LIMITS_DB,
            skill=_REMOVING,
        ),
        _of_words(
            "target_word_recall",
            "Target recall",
            "share",
            "higher",
            "kept",
            margin=0.01,
            guards_target=True,
            skill=_KEEPING,
        )
        .in_column(80, "Target/recall %", "Of the target's words, the share that a recogniser hears in the output.")
        .in_summary("Words kept", "The share of the wanted speaker's words that a recogniser still hears."),
        _of_words("target_wer", "Target WER", "ratio", "lower").in_column(
            60,
            "Target/WER %",
            "Word errors over the target's words. Both leaked and lost words count, and silence has 100%.",
        ),
        _of_words("target_insertion_rate", "Insertions", "ratio", "lower", "removed").in_column(
            190, "Inserted/words %", "The part of target WER that is extra words: leaked or invented.", "errors"
        ),
        _of_words("target_deletion_rate", "Deletions", "share", "lower", "kept").in_column(
            200, "Deleted/words %", "The part of target WER that is words with nothing heard in their place.", "errors"
        ),
        _of_words("target_substitution_rate", "Substitutions", "share", "lower", "kept").in_column(
            210, "Substit./words %", "The part of target WER that is words heard as other words.", "errors"
        ),
        _of_words("first_word_recall", "First-word recall", "share", "higher", "kept"),
        _of_words("backchannel_recall", "Back-channel recall", "share", "higher", "kept"),
        Metric(
            "leak_events_per_min",
            "Leak events a minute",
            "windows_per_min",
            "lower",
            "removed",
            margin=3.0,
            pools_voices=True,
            stands_in_for="wrong_voice_rate",
            skill=_REMOVING,
        )
        .in_column(
            90,
            "Leaks/a min",
            "Windows of 200 ms in which another voice passes within 20 dB of the target. The most is 300.",
            "detail",
        )
        .in_summary("Others let through", "The share of other people's speech that can still be heard."),
        Metric("leak_measurable_share", "Other voices' speech measurable", "share", None),
        Metric(
            "target_lost_rate",
            "Target lost",
            "share",
            "lower",
            "kept",
            margin=0.01,
            guards_target=True,
            stands_in_for="target_word_recall",
            skill=_KEEPING,
        )
        .in_column(
            100,
            "Target/lost %",
            "The share of the target's speech that is turned down by more than 20 dB, or replaced.",
            "detail",
        )
        .in_summary("Wanted voice lost", "The share of the wanted speech that is all but muted."),
        Metric(
            "target_muffled_rate",
            "Target muffled",
            "share",
            "lower",
            "kept",
            margin=0.02,
            guards_target=True,
            skill=_KEEPING,
        ).in_column(
            105,
            "Target/muffled %",
            "The share of the target's speech that has lost a band, as to a low-pass filter.",
            "detail",
        ),
        Metric(
            "added_sound_rate",
            "Added sound",
            "share",
            "lower",
            "kept",
            margin=0.02,
            guards_target=True,
            skill="adding no sound of its own",
        ).in_column(
            107, "Added/sound %", "The share of the target's speech with sound that was not in the input.", "detail"
        ),
        Metric("target_measurable_share", "Target's speech measurable", "share", None),
        Metric("activity_precision", "Activity precision", "share", "higher", "removed").in_column(
            220, "Activity/prec. %", "Of the time that the output sounds, the share when the target speaks.", "errors"
        ),
        Metric("activity_recall", "Activity recall", "share", "higher", "kept").in_column(
            230, "Activity/recall %", "Of the time that the target speaks, the share when the output sounds.", "errors"
        ),
        Metric("activity_f1", "Activity F1", "share", "higher").in_column(
            240, "Activity/F1 %", "The harmonic mean of activity precision and recall in each item.", "errors"
        ),
        Metric(
            "swap_pass_rate",
            "Swap triples passed",
            "share",
            "higher",
            "removed",
            margin=0.02,
            of_triples=True,
            skill=_FOLLOWING,
        ).in_column(
            130,
            "Swaps/pass %",
            "One mixture, asked for each of two voices and for an absent one: all three must be right.",
        ),
        Metric("swap_pair_rate", "Swap pairs passed", "share", "higher", "removed", of_triples=True),
        _score("pesq", "PESQ", limits=(1, 4.65), added_by="pesq").in_column(
            140, "PESQ/", "Predicted quality against the target, from 1 to 4.64.", "quality"
        ),
        _score("stoi", "STOI", limits=(-1, 1), added_by="stoi", question="kept").in_column(
            150, "STOI/", "Predicted intelligibility against the target, up to 1.", "quality"
        ),
        _si_sdr("sdr", "SDR", added_by="sdr").in_column(
            160, "SDR/dB", "BSS Eval's SDR: as SI-SDR, but it forgives a filter of 512 taps.", "quality"
        ),
        _dnsmos("ovrl", "overall", 170, "Predicted quality of the output alone, from 1 to 5, whoever speaks."),
        _dnsmos("sig", "SIG", 171, "Predicted quality of the speech in the output, from 1 to 5."),
        _dnsmos("bak", "BAK", 172, "Predicted quality of the background in the output, from 1 to 5."),
        _dnsmos("p808", "P.808", 173, "Predicted quality of the output by DNSMOS's older network, from 1 to 5."),
        *_similarities("similarity", "speaker_similarity", "enrollment_similarity", "Speaker", 180),
        *_similarities("similarity-campplus", "campplus_similarity", "campplus_enrollment_similarity", "CAM++", 182),
        *_similarities("similarity-ecapa", "ecapa_similarity", "ecapa_enrollment_similarity", "ECAPA", 184),
        _of_turns(
            "false_barge_ins_per_min",
            "False barge-ins a minute",
            "per_min",
            "lower",
            "removed",
            margin=1.0,
            skill="avoiding false barge-ins",
        )
        .in_column(
            250,
            "Barge-in/a min",
            "How often a VAD on the output starts, or stays open 2 s more, in a minute of the target's silence.",
            "turns",
        )
        .in_summary(
            "False barge-ins",
            "How often a voice detector opens in a minute of the wanted speaker's silence. One that stays open counts "
            "again every 2 s.",
        ),
        _of_turns(
            "missed_turn_rate",
            "Missed turns",
            "share",
            "lower",
            "kept",
            margin=0.02,
            guards_target=True,
            skill="catching every turn",
        )
        .in_column(260, "Missed/turns %", "Of the target's turns, the share that never trigger the VAD.", "turns")
        .in_summary("Missed turns", "The share of the wanted speaker's turns that a voice agent would not notice."),
        _delay("onset_delay_ms", "Onset delay", "kept", ("onset_delay_ms", 0.5)).in_column(
            270, "Onset/ms", "The median time from a turn's first sound until the VAD triggers, if it does.", "turns"
        ),
        _of_turns("late_turn_end_rate", "Late turn ends", "share", "lower", "removed").in_column(
            280,
            "Late/ends %",
            "Of the target's turns, the share after which other sound holds the VAD open over 300 ms.",
            "turns",
        ),
        _delay("turn_end_delay_ms", "Turn-end delay", "removed", ("turn_end_delay_ms", 0.5)).in_column(
            290, "End/ms", "The median time that other sound adds to the VAD's wait after a turn.", "turns"
        ),
        _delay("turn_end_delay_p90_ms", "Turn-end delay, p90", "removed", ("turn_end_delay_ms", 0.9)).in_column(
            300, "End p90/ms", "The time added to the VAD's wait that one turn in ten exceeds.", "turns"
        ),
        _barge_ins_by("partner", "the partner", 310, "the partner's voice causes"),
        _barge_ins_by("bystander", "a bystander", 320, "a bystander, television or phone causes"),
        _barge_ins_by("echo", "echo", 330, "the agent's own voice causes"),
        _barge_ins_by("noise", "noise", 340, "no other voice accounts for"),
    )
}
TURN_KEYS = tuple(key for key, one in METRICS.items() if one.added_by == TURNS)
COLUMNS = dict(
    sorted(((key, one.column) for key, one in METRICS.items() if one.column), key=lambda pair: pair[1].place)
)
HEADLINE = {key: column for key, column in COLUMNS.items() if column.group == "headline"}
NEED_STEM = tuple(key for key, one in METRICS.items() if one.needs_stem)
# The share of items that collapse, less those that recover, is of two systems: it has a margin, but is no metric.
COLLAPSE_KEY = "collapse_rate"
DEFAULT_MARGINS = {key: one.margin for key, one in METRICS.items() if one.margin is not None} | {COLLAPSE_KEY: 0.01}
