"""Getting the published set from the Hugging Face hub.

A file is downloaded aside, checked against the hub's digest and then moved into place, so what is in place is whole.
A file that is already there is never replaced.
"""

import hashlib
import logging
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import huggingface_hub
from huggingface_hub.hf_api import RepoFile
from huggingface_hub.utils.tqdm import disable_progress_bars

from rightvoice.dataset.build_folder import read_manifest
from rightvoice.dataset.manifest import BUILD_INFO, MANIFEST
from rightvoice.dataset.published_set import REPOSITORY, SCORES, PublishedRow, quick_ids
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.util.files import file_digest, remove
from rightvoice.util.progress import progress_bar

_THREADS = 8
_TIMEOUT_S = 30
_AGAIN = "Check the connection and run the same command again: it resumes"


@dataclass(frozen=True)
class HubFile:
    """The hub gives a large file's SHA-256, and for a small one the id that git has for it."""

    name: str
    size_bytes: int
    sha256: str | None
    git_id: str

    def is_at(self, path: Path) -> bool:
        if not path.is_file() or path.stat().st_size != self.size_bytes:
            return False
        if self.sha256:
            return file_digest(path, "sha256") == self.sha256
        blob = b"blob %d\0%b" % (self.size_bytes, path.read_bytes())
        return hashlib.sha1(blob, usedforsecurity=False).hexdigest() == self.git_id


@dataclass(frozen=True)
class Download:
    """The files of one revision that `root` lacks."""

    root: Path
    revision: str
    files: Sequence[HubFile]

    @property
    def size_bytes(self) -> int:
        return sum(file.size_bytes for file in self.files)

    def run(self) -> None:
        # The manifest comes last, so that a folder that has one is a set that opens.
        last = [file for file in self.files if file.name == MANIFEST]
        with progress_bar("Downloading", self.size_bytes, "B") as bar, _threads() as pool:
            for file in pool.map(self._place, [file for file in self.files if file not in last]):
                bar.update(file.size_bytes)
            for file in map(self._place, last):
                bar.update(file.size_bytes)
        remove(_aside(self.root))

    def _place(self, file: HubFile) -> HubFile:
        path = _downloaded(self.root, self.revision, file)
        (self.root / file.name).parent.mkdir(parents=True, exist_ok=True)
        path.replace(self.root / file.name)
        return file


def plan_download(root: Path, *, quick: bool) -> Download:
    """It checks the files that are there. For `quick` it downloads the manifest, which says which clips those are."""
    with _asking_the_hub():
        api = huggingface_hub.HfApi()
        revision = api.dataset_info(REPOSITORY, timeout=_TIMEOUT_S).sha or "main"
        tree = api.list_repo_tree(REPOSITORY, repo_type="dataset", revision=revision, recursive=True)
        listed = {
            one.path: HubFile(one.path, one.size, one.lfs.sha256 if one.lfs else None, one.blob_id)
            for one in tree
            if isinstance(one, RepoFile) and _is_of_the_set(one.path)
        }
    if not {MANIFEST, BUILD_INFO} <= listed.keys():
        raise RightVoiceError(REPOSITORY, f"the hub lists no {MANIFEST} or {BUILD_INFO} there", "Check HF_ENDPOINT")
    present = [file for file in listed.values() if os.path.lexists(root / file.name)]
    _check_present(root, present)
    lacking = [listed[name] for name in sorted(listed.keys() - {file.name for file in present})]
    if quick:
        manifest = root / MANIFEST if (root / MANIFEST).exists() else _downloaded(root, revision, listed[MANIFEST])
        ids = quick_ids(read_manifest(manifest, PublishedRow, "Upgrade rightvoice"))
        lacking = [file for file in lacking if not file.name.startswith("items/") or file.name.split("/")[1] in ids]
    return Download(root, revision, lacking)


def _is_of_the_set(name: str) -> bool:
    """Which leaves out the repository's own files, and any path that would lead out of the folder."""
    parts = PurePosixPath(name).parts
    plain = not any(part.startswith((".", "/")) or "\\" in part or ":" in part for part in parts)
    return plain and (len(parts) == 1 or parts[0] in ("items", SCORES))


def _check_present(root: Path, files: Sequence[HubFile]) -> None:
    differing = []
    with progress_bar("Checking", sum(file.size_bytes for file in files), "B") as bar, _threads() as pool:
        for file, whole in zip(files, pool.map(lambda file: file.is_at(root / file.name), files), strict=True):
            differing += [] if whole else [file.name]
            bar.update(file.size_bytes)
    if differing:
        cause = f"it has files that differ from the published set's, and they are not replaced: {name_some(differing)}"
        raise RightVoiceError(root, cause, "Delete them if they are damaged, or name another folder with --out")


def _downloaded(root: Path, revision: str, file: HubFile) -> Path:
    """Aside, and checked. A file that arrives damaged is asked for once more."""
    for again in (False, True):
        with _asking_the_hub():
            path = huggingface_hub.hf_hub_download(
                REPOSITORY,
                file.name,
                repo_type="dataset",
                revision=revision,
                local_dir=_aside(root),
                force_download=again,
            )
        if file.is_at(Path(path)):
            return Path(path)
        Path(path).unlink()
    raise RightVoiceError(file.name, "it arrived twice with other content than the hub's digest says", _AGAIN)


def _aside(root: Path) -> Path:
    return root / ".rightvoice" / "download"


@contextmanager
def _threads() -> Iterator[ThreadPoolExecutor]:
    """After an error or an interruption, what has not begun is dropped."""
    pool = ThreadPoolExecutor(_THREADS)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _asking_the_hub() -> Iterator[None]:
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    disable_progress_bars()
    try:
        yield
    except Exception as error:  # the hub's client raises the errors of whichever HTTP library its release uses
        if isinstance(error, OSError) and error.filename:
            raise
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise RightVoiceError(REPOSITORY, f"it cannot be downloaded ({reason})", _AGAIN) from None
