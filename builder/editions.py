"""The editions of the set. Each is a table of values in the recipe; nothing asks for an edition's number but its label.

A published edition never changes. Whatever would give other plans or samples is a new value here.
"""

from msgspec import Struct

from rightvoice.dataset.captures import HANDSET_M, NEAR_M
from rightvoice.errors import RightVoiceError


class Edition(Struct, frozen=True):
    """The defaults are edition 1."""

    number: int = 1
    # How far the microphone's own noise lies under the speech.
    noise_floor_db: tuple[float, float] | None = None
    # The least direct-to-reverberant ratio (DRR) of a near talker, and of a caller.
    near_drr_db: float | None = None
    handset_drr_db: float | None = None
    # Two callers are in two physical rooms, not at two microphones of one.
    callers_apart: bool = False
    # Branches that the measured rooms can stage make up the measured share of those that they cannot.
    keep_measured_share: bool = False
    # A file that does not decay is no RIR, and an RIR ends where it meets its noise.
    screen_rirs: bool = False
    # A copied file, or a second microphone's take, is not more speech.
    drop_copies: bool = False
    # A long recording is used as parts, each an utterance of its own.
    split_recordings: bool = False
    # The share of a large source's meetings that is left for validation and training.
    spare_meetings: float = 0.0
    least_quick_absent: int = 0

    def least_drr_db(self, distance_m: tuple[float, float]) -> float | None:
        """What a seat at such a distance must reach."""
        if distance_m[1] <= HANDSET_M[1]:
            return self.handset_drr_db
        return self.near_drr_db if distance_m[1] <= NEAR_M[1] else None


LATEST = Edition(
    number=2,
    noise_floor_db=(45.0, 55.0),
    near_drr_db=3.0,
    handset_drr_db=12.0,
    callers_apart=True,
    keep_measured_share=True,
    screen_rirs=True,
    drop_copies=True,
    split_recordings=True,
    spare_meetings=0.25,
    least_quick_absent=32,
)
EDITIONS = {edition.number: edition for edition in (Edition(), LATEST)}


def edition_numbered(number: int) -> Edition:
    if number not in EDITIONS:
        raise RightVoiceError("--edition", "there is no such edition", f"Choose {' or '.join(map(str, EDITIONS))}")
    return EDITIONS[number]
