"""Checking a set's files before a system or an export gets them."""

import re

import soundfile

from rightvoice.audio import samples_hash
from rightvoice.dataset.items import Item
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import digest

# How libsndfile notes a WAV that holds less than its header says. It then reads what there is.
_SHORT_DATA = re.compile(r"^data : (\d+) \(should be (\d+)\)", re.MULTILINE)
# A program that writes to a pipe puts a huge length in the header.
_UNKNOWN_BYTES = 2**31 - 2**16


def check_stems(item: Item, stems: tuple[str, ...]) -> str | None:
    """Refuse a stem that is changed or cut short. Where the manifest has no hashes, return a digest of them."""
    audio = [item.audio(stem) for stem in stems]
    if item.hashes:
        return None
    for path in map(item.path, stems):
        sizes = _SHORT_DATA.search(soundfile.info(path).extra_info)
        if sizes and int(sizes[2]) + 1 < int(sizes[1]) < _UNKNOWN_BYTES:
            cause = f"it is cut short: it holds {sizes[2]} of the {sizes[1]} bytes that its header gives"
            raise RightVoiceError(path, cause, "Restore it from where the set came from")
    return digest(*map(samples_hash, audio))
