"""Checks a build's audio against the sample hashes in its manifest."""

from functools import partial
from pathlib import Path

from rightvoice.audio import pcm_hash, read_pcm
from rightvoice.dataset.build_folder import manifest_fault, read_dry_index
from rightvoice.dataset.items import Build
from rightvoice.dataset.manifest import MANIFEST
from rightvoice.errors import RightVoiceError
from rightvoice.util.jobs import Workers


def verify(build: Build, workers: Workers) -> list[str]:
    """A line for each fault, with paths relative to the build."""
    if build.items and not any(item.hashes for item in build):
        remedy = "Only built and imported sets verify"
        if build.made_by == "fetch v1":
            remedy = "Run `rightvoice fetch v1` with this folder as --out, which checks every file against the hub"
        raise RightVoiceError(build.root, "it was made elsewhere and has no sample hashes", remedy)
    faults = [f"{MANIFEST}: {fault}"] if (fault := manifest_fault(build)) else []
    for root in {item.dry_root for item in build if item.dry_root}:
        reels = {entry.file for entry in read_dry_index(root).values()}
        faults += [f"{file}: missing" for file in reels if not (root / file).is_file()]
    # The items of an imported set share files, which are checked once.
    files = {item.path(stem): expected for item in build for stem, expected in item.hashes.items()}
    tasks = [(item, {path: files.pop(path) for path in map(item.path, item.hashes) if path in files}) for item in build]
    check = partial(_file_faults, build.root)
    for _, own in workers.map(
        check, [(item.duration_s, own) for item, own in tasks], "Verifying", lambda task: task[0]
    ):
        faults += own
    return sorted(faults)


def _file_faults(root: Path, task: tuple[float, dict[Path, str]]) -> list[str]:
    faults = []
    for path, expected in task[1].items():
        name = path.relative_to(root).as_posix()
        try:
            pcm = read_pcm(path)
        except RightVoiceError:
            faults.append(f"{name}: {'unreadable' if path.exists() else 'missing'}")
            continue
        if pcm is None or pcm_hash(pcm) != expected:
            faults.append(f"{name}: its samples differ from the manifest's")
    return faults
