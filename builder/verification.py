"""Checks a build's audio against the sample hashes in its manifest."""

from rightvoice.audio import pcm_hash, read_pcm
from rightvoice.dataset.build_folder import manifest_fault, read_dry_index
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
    faults = [f"{MANIFEST}: {fault}"] if (fault := manifest_fault(build)) else []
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
            pcm = read_pcm(path)
        except RightVoiceError:
            faults.append(f"items/{item.id}/{path.name}: {'unreadable' if path.exists() else 'missing'}")
            continue
        if pcm is None or pcm_hash(pcm) != expected:
            faults.append(f"items/{item.id}/{path.name}: its samples differ from the manifest's")
    return faults
