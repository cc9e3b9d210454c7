"""Metrics and names in words for someone who has not read the docs."""

from collections.abc import Sequence
from os.path import commonprefix

from rightvoice.scoring.metrics.catalogue import COLLAPSE_KEY, METRICS

RANKING_NAMES = {
    "target_wer": "word error rate",
    "si_sdr_improvement": "signal gain (SI-SDR improvement)",
    "selectivity_db": "selectivity for the wanted voice",
}
# A column's heading, and what it means.
MEASURES = {
    "target_wer": (
        "Word errors",
        "Mistakes in a transcript of the output, per word of the wanted speaker. Silence has 100%, and other people's "
        "words can take it higher.",
    ),
    "si_sdr_improvement": (
        "Signal gain",
        "How much closer to the wanted voice alone the audio gets (SI-SDR improvement).",
    ),
    "selectivity_db": ("Selectivity", "How much more of the wanted voice passes than of the other voices."),
    "wrong_voice_rate": ("Others let through", "The share of other people's words that can still be made out."),
    "leak_events_per_min": ("Others let through", "The share of other people's speech that can still be heard."),
    "target_lost_rate": ("Wanted voice lost", "The share of the wanted speech that is all but muted."),
    "false_barge_ins_per_min": (
        "False barge-ins",
        "Times a minute that a voice agent would be interrupted while the wanted speaker is silent.",
    ),
    "missed_turn_rate": (
        "Missed turns",
        "The share of the wanted speaker's turns that a voice agent would not notice.",
    ),
}
LONGEST_NAME = 44
_GOOD_AT = {
    "keeping the wanted voice": ("target_word_recall", "target_lost_rate"),
    "keeping other voices out": ("wrong_voice_rate", "leak_events_per_min", "partner_suppression_db", "selectivity_db"),
    "following the right speaker": ("confusion_rate", "swap_pass_rate"),
    "staying silent when the wanted speaker is absent": ("absent_silent_rate",),
    "giving a clean signal": ("si_sdr",),
    "not inventing words": ("invented_per_min",),
    "avoiding false barge-ins": ("false_barge_ins_per_min",),
    "catching every turn": ("missed_turn_rate",),
    "avoiding outright failures": (COLLAPSE_KEY,),
}
_SKILLS = {key: skill for skill, keys in _GOOD_AT.items() for key in keys}


def skills(keys: Sequence[str], most: int = 2) -> str:
    """
    >>> skills(["target_lost_rate", "target_word_recall", "pesq"])
    'keeping the wanted voice and PESQ'
    """
    return " and ".join(list(dict.fromkeys(_SKILLS.get(key) or METRICS[key].title for key in keys))[:most])


def joined(names: Sequence[str], most: int = 3) -> str:
    """
    >>> joined("a"), joined("abc"), joined("abcde")
    ('a', 'a, b and c', 'a, b and 3 others')
    """
    shown = [*names] if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))


def short_names(names: Sequence[str]) -> dict[str, str]:
    """Each name cut to fit. Names that would then be alike keep the part where they differ.

    >>> list(short_names(["net", *(f"{'a' * 40}-v{n}-{'z' * 40}" for n in (1, 2))]).values())
    ['net', 'aaaaaaaaaaaaaa…aaaa-v1-zzzzzz…zzzzzzzzzzzzzz', 'aaaaaaaaaaaaaa…aaaa-v2-zzzzzz…zzzzzzzzzzzzzz']
    """
    half, third = LONGEST_NAME // 2, (LONGEST_NAME - 2) // 3
    cut = {name: name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}" for name in names}
    short: dict[str, str] = {}
    for name in names:
        text = cut[name]
        if twins := [other for other in names if other != name and cut[other] == text]:
            start = max(max(len(commonprefix([name, twin])) for twin in twins) - third // 2 + 1, 0)  # noqa: RUF071
            text = f"{name[:third]}…{name[start : start + third]}…{name[-third:]}"
        short[name] = f"{text} ({len(short) + 1})" if text in short.values() else text
    return short
