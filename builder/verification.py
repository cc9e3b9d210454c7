"""Checks a build's audio against the sample hashes in its manifest."""

import numpy as np

from rightvoice.audio import FULL_SCALE, SAMPLE_RATE, pcm_hash, read_channels, to_pcm
from rightvoice.dataset.build_folder import read_dry_index
from rightvoice.dataset.items import Build, Item
from rightvoice.dataset.manifest import MANIFEST
from rightvoice.errors import RightVoiceError
from rightvoice.util.jobs import Workers


def verify(build: Build, workers: Workers) -> list[str]:
    """A line for each fault, with paths relative to the build."""
    if build.info is None:
        raise RightVoiceError(
            build.root, "it was made elsewhere and has no sample hashes", "Only our own builds verify"
        )
    counts = build.info.counts
    expected = 3 * counts.swap_triples + (
        counts.quick if build.info.rendered == "quick" else counts.clips + counts.long
    )
    found = len({item.id for item in build})
    faults = [] if found == expected else [f"{MANIFEST}: it lists {found} items, not {expected}"]
    reels = {entry.file for entry in read_dry_index(build.root).values()}
    faults += [f"{file}: missing" for file in reels if not (build.root / file).is_file()]
    for _, own in workers.map(_item_faults, build.items, "Verifying", cost=lambda item: item.duration_s):
        faults += own
    return sorted(faults)


def _item_faults(item: Item) -> list[str]:
    faults = []
    for stem, expected in item.hashes.items():
        path = item.path(stem)
        try:
            channels, rate = read_channels(path)
        except RightVoiceError:
            faults.append(f"items/{item.id}/{path.name}: {'unreadable' if path.exists() else 'missing'}")
            continue
        pcm = to_pcm(np.nan_to_num(channels[:, 0]))
        # A float file can differ by less than one step, which the 16-bit hash would not show.
        same_form = rate == SAMPLE_RATE and channels.shape[1] == 1 and np.array_equal(pcm, channels[:, 0] * FULL_SCALE)
        if not same_form or pcm_hash(pcm) != expected:
            faults.append(f"items/{item.id}/{path.name}: its samples differ from the manifest's")
    return faults
