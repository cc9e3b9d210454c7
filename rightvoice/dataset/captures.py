"""Every capture branch: where the two talkers are from the microphone. The builder and the buckets read these."""

from dataclasses import dataclass
from typing import Literal

from rightvoice.errors import named

HANDSET_M, NEAR_M, TABLE_M, FAR_M = (0.05, 0.15), (0.15, 0.6), (0.7, 1.6), (1.5, 3.5)


@dataclass(frozen=True)
class Capture:
    """`level_range` names the recipe's range for the level of the nearer voice, or the target's, over the other.

    `nearer` is 1 if the target is nearer than the partner, -1 if farther. `mirror` is the same scene with the partner
    as its target. On a `call`, each talker has a room of their own, and there is always a codec.
    """

    name: str
    title: str
    target_m: tuple[float, float]
    partner_m: tuple[float, float]
    level_range: str
    nearer: Literal[-1, 0, 1] = 0
    mirror: str | None = None
    call: bool = False


CAPTURES = {
    capture.name: capture
    for capture in (
        Capture("target_near", "target near", NEAR_M, FAR_M, "near_over_far_db", nearer=1, mirror="target_far"),
        Capture("target_far", "target far", FAR_M, NEAR_M, "near_over_far_db", nearer=-1, mirror="target_near"),
        Capture("table", "table", TABLE_M, TABLE_M, "table_db"),
        Capture("call", "call", HANDSET_M, HANDSET_M, "call_db", call=True),
    )
}


def capture_named(name: str) -> Capture:
    return named(CAPTURES, name, "capture branch")
