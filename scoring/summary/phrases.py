"""Metrics and names in words for someone who has not read the docs."""

from collections.abc import Sequence

from rightvoice.scoring.metrics.catalogue import COLLAPSE_KEY, METRICS

RANKING_NAMES = {
    "target_wer": "word error rate",
    "si_sdr_improvement": "signal gain (SI-SDR improvement)",
    "selectivity_db": "selectivity for the wanted voice",
}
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
