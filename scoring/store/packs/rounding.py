"""Telling a copy of a build that another CPU rounded otherwise from one whose audio really differs.

Other vector instructions change the last bit of a stem, and Opus and AMR then make other errors of the same size. So
the hashes differ, while what the builder measured stays nearly the same.
"""

from msgspec.structs import asdict

from rightvoice.dataset.items import Build
from rightvoice.dataset.manifest import Measured
from rightvoice.scoring.store.packs.pack_file import Pack, audio_digest

# Without AVX2, a coded mixture's level moves by up to about 0.1 dB, and the other measures stay as they are.
_LEVEL_TOLERANCE_DB = 0.5
# Of seconds and shares.
_OTHER_TOLERANCE = 0.02


def differing_items(build: Build, pack: Pack) -> tuple[list[str], list[str]]:
    """The ids of the items whose hashes differ: those that rounding explains, and the others."""
    rounded: list[str] = []
    changed: list[str] = []
    for item in build:
        if item.id in pack.audio and pack.audio[item.id] != audio_digest(item):
            theirs = pack.measured.get(item.id)
            (rounded if item.row and theirs and _alike(item.row.measured, theirs) else changed).append(item.id)
    return rounded, changed


def _alike(ours: Measured, theirs: Measured) -> bool:
    for name, own in asdict(ours).items():
        other = getattr(theirs, name)
        tolerance = _LEVEL_TOLERANCE_DB if name.endswith("_db") else _OTHER_TOLERANCE
        if own != other and (own is None or other is None or abs(own - other) > tolerance):
            return False
    return True
