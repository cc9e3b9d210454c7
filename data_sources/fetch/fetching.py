"""Bringing official corpora into the cache: show the cost, ask, then download, verify and unpack part by part."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from posixpath import basename

import click
from tqdm import tqdm

from rightvoice.data_sources.catalogue import fetchable, for_import
from rightvoice.data_sources.corpus import Archive, Corpus, Part
from rightvoice.data_sources.fetch import cache
from rightvoice.data_sources.fetch.download import download, download_whole, public_url, verify
from rightvoice.data_sources.fetch.mirror import find_mirror, is_address
from rightvoice.data_sources.fetch.unpack import BadArchive, unpack, unpack_tar, unpacking
from rightvoice.data_sources.folders import list_files
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.util.files import remove
from rightvoice.util.progress import notify

ARCHIVE_NAMES = {
    archive.name
    for corpus in (*fetchable(), *fetchable(training=True), for_import())
    for part in corpus.parts
    for archive in part.archives
}
OWN_ARCHIVE_DEPTH = 3


@dataclass(frozen=True)
class PartFetch:
    """A part to fetch. `own` holds the archives of it that the user already has, by name."""

    corpus: Corpus
    part: Part
    own: Mapping[str, Path]

    @property
    def wanted(self) -> list[Archive]:
        return [archive for archive in self.part.archives if archive.name not in self.own]

    @property
    def saved_bytes(self) -> int:
        partials = [cache.partial_path(archive) for archive in self.wanted]
        return sum(path.stat().st_size for path in partials if path.exists())

    @property
    def download_bytes(self) -> int:
        return max(sum(archive.size_bytes for archive in self.wanted) - self.saved_bytes, 0)

    @property
    def kept_bytes(self) -> int:
        return round(sum(archive.size_bytes for archive in self.part.archives) * self.part.unpacked_ratio)


def fetch(
    corpora: Sequence[Corpus], *, assume_yes: bool, own_folders: Sequence[Path] = (), mirror: str | None = None
) -> None:
    """Make sure that the cache holds these corpora. Nothing is contacted before the user has agreed."""
    if jobs := _plan(corpora, own_folders, mirror):
        _show(jobs)
        _check_space(jobs)
        if not assume_yes and any(job.wanted for job in jobs):
            _ask(jobs)
        for number, job in enumerate(jobs):
            with cache.writing() as scratch:
                # Another process may have fetched it while this one waited for the cache.
                if not cache.has_part(job.corpus, job.part):
                    _run(job, scratch, spare_bytes=_free_bytes() - peak_bytes(jobs[number:]))
    for corpus in corpora:
        _say_if_unofficial(corpus)


def peak_bytes(jobs: Sequence[PartFetch]) -> int:
    """The most room the jobs need at once. A part's archives are deleted before the next part starts."""
    peak = used = 0
    for job in jobs:
        peak = max(peak, used + job.kept_bytes + (0 if job.part.streamed else job.download_bytes))
        used += job.kept_bytes - job.saved_bytes
    return peak


def show_size(size_bytes: int) -> str:
    """
    >>> show_size(9_308_593_693)
    '9.31 GB'
    """
    text = tqdm.format_sizeof(size_bytes) if size_bytes >= 1000 else str(size_bytes)
    return f"{text[:-1]} {text[-1]}B" if text[-1].isalpha() else f"{text} B"


def _plan(corpora: Sequence[Corpus], own_folders: Sequence[Path], named_mirror: str | None) -> list[PartFetch]:
    if all(cache.has_part(corpus, part) for corpus in corpora for part in corpus.parts):
        return []
    mirror = find_mirror(named_mirror, ARCHIVE_NAMES)
    own = _own_archives(own_folders)
    jobs = []
    for corpus in map(mirror.apply, corpora) if mirror else corpora:
        for part in corpus.parts:
            if not cache.has_part(corpus, part):
                copies = {archive.name: path for archive in part.archives if (path := _own_copy(archive, own))}
                jobs.append(PartFetch(corpus, part, copies))
    return jobs


def _own_archives(folders: Sequence[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for folder in (*folders, cache.downloads_dir()):
        files = list_files(folder, OWN_ARCHIVE_DEPTH) if folder.is_dir() else []
        # Tools that save a Zenodo address as it is leave its query in the name.
        here = {name: folder / file for file in files if (name := basename(file).partition("?")[0]) in ARCHIVE_NAMES}
        if not here and folder in folders:
            raise RightVoiceError(
                folder,
                "it holds no archive under its official name",
                "Name the folder of the archives. An unpacked corpus needs no fetch: give it to `rightvoice build` as "
                "--speech, --timelines, --rooms or --noise",
            )
        found = here | found
    return found


def _own_copy(archive: Archive, own: Mapping[str, Path]) -> Path | None:
    if archive.name in own or is_address(archive.url):
        return own.get(archive.name)
    if not Path(archive.url).is_file():
        raise RightVoiceError(archive.url, "the mirror lacks this file", "Put it there, or name another mirror")
    return Path(archive.url)


def _show(jobs: Sequence[PartFetch]) -> None:
    def line(title: str, some: Sequence[PartFetch], origin: str) -> str:
        download_bytes, kept_bytes = sum(job.download_bytes for job in some), sum(job.kept_bytes for job in some)
        return f"{title:<26}{show_size(download_bytes):>10}{show_size(kept_bytes):>10}  {origin}".rstrip()

    lines = [f"{'Corpus':<26}{'Download':>10}{'Kept':>10}  From"]
    for corpus in dict.fromkeys(job.corpus for job in jobs):
        its_jobs = [job for job in jobs if job.corpus == corpus]
        hosts = {public_url(archive).split("/")[2] for job in its_jobs for archive in job.wanted}
        origin = ", ".join(sorted(hosts)) or "your archives"
        mirrored = any(archive.other_urls for job in its_jobs for archive in job.wanted)
        lines.append(line(corpus.title, its_jobs, f"{origin} or its mirrors" if mirrored else origin))
    lines.append(line("Total", jobs, ""))
    lines.append(f"{cache.corpora_dir()} needs {show_size(peak_bytes(jobs))} and has {show_size(_free_bytes())} free.")
    notify("\n".join(lines))


def _free_bytes() -> int:
    folder = cache.corpora_dir()
    return shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free


def _check_space(jobs: Sequence[PartFetch]) -> None:
    # Taking the cache clears what a killed run left half unpacked, which may be what fills the disk.
    if _free_bytes() < peak_bytes(jobs):
        with cache.writing():
            jobs = [job for job in jobs if not cache.has_part(job.corpus, job.part)]
    if (free := _free_bytes()) < (needed := peak_bytes(jobs)):
        raise RightVoiceError(
            cache.corpora_dir(),
            f"the corpora need {show_size(needed)} and the disk has {show_size(free)} free",
            f"Free some space, or {cache.MOVE_CACHE}",
        )


def _ask(jobs: Sequence[PartFetch]) -> None:
    corpora = dict.fromkeys(job.corpus for job in jobs if job.wanted)
    size = show_size(sum(job.download_bytes for job in jobs))
    titles = name_some(corpus.title for corpus in corpora)
    own_data = f"or build from your own data with {', '.join(corpus.flag for corpus in corpora)}"
    if any(corpus.key == for_import().key for corpus in corpora):
        own_data = "or name the folder of your own copy"
    if not _has_terminal():
        cause = f"{size} must be downloaded, and there is no terminal to ask at"
        raise RightVoiceError(titles, cause, f"Pass --yes to download it, {own_data}")
    if not click.confirm(f"Download {size}?", err=True):
        raise RightVoiceError(titles, "nothing was downloaded", f"Run the command again and answer y, {own_data}")


def _has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _run(job: PartFetch, scratch: Path, spare_bytes: int) -> None:
    for archive in job.part.archives:
        if archive.name in job.own:
            verify(archive, job.own[archive.name])
    if job.part.streamed and job.wanted:
        _stream(job, scratch, save=spare_bytes > 2 * job.download_bytes)
    else:
        for archive in job.wanted:
            download_whole(archive)
        pieces = [job.own.get(archive.name) or cache.partial_path(archive) for archive in job.part.archives]
        try:
            with unpacking(job.own.get(job.part.name, job.part.name), scratch, job.corpus.keep) as destination:
                unpack(job.part.name, pieces, destination)
        except BadArchive:
            # No checksum has vouched for these bytes, so another try must not resume from them.
            for archive in (archive for archive in job.wanted if not archive.checksum):
                remove(cache.partial_path(archive))
            raise
    cache.add_part(job.corpus, job.part, scratch)
    for archive in job.part.archives:
        remove(cache.partial_path(archive))


def _stream(job: PartFetch, scratch: Path, *, save: bool) -> None:
    """gzip cannot be entered midway, so only saved bytes let a killed run resume. They are saved if there is room."""
    (archive,) = job.wanted
    if not save:
        notify(f"{archive.name} is not saved as it arrives, for lack of room: if this run is stopped, it starts over.")
    try:
        with (
            closing(download(archive, save=save)) as chunks,
            unpacking(public_url(archive), scratch, job.corpus.keep) as destination,
        ):
            unpack_tar(chunks, destination)
    except BadArchive:
        remove(cache.partial_path(archive))
        raise


def _say_if_unofficial(corpus: Corpus) -> None:
    other: list[str] = []
    for part in corpus.parts:
        checksums = cache.read_receipt(corpus, part).checksums
        other += [archive.name for archive in part.archives if not archive.accepts(checksums.get(archive.name))]
    if other:
        notify(
            f"{corpus.title}: {name_some(other, 2)} matched a mirror's checksums, not the official ones, so builds "
            f"may differ from the benchmark. To fetch it afresh, delete {cache.corpus_dir(corpus)}."
        )
