"""An archive given as a source flag is unpacked into the cache once, and read from there."""

from collections.abc import Sequence
from pathlib import Path

from rightvoice.data_sources.corpus import Corpus
from rightvoice.data_sources.fetch import cache
from rightvoice.data_sources.fetch.unpack import ARCHIVE_NAME, pieces_of, unpack, unpacking
from rightvoice.data_sources.folders import list_files, printable
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import digest


def open_source(path: Path, corpus: Corpus) -> Path:
    """The folder to read for a source flag: the one named, or the unpacked copy of the archives it is or holds."""
    path = path.expanduser().absolute()
    if path.is_dir():
        archives = [path / part.name for part in corpus.parts if not part.tables and (path / part.name).is_file()]
        # Archives beside what came out of them are left alone.
        if not archives or any(corpus.content.fullmatch(file) for file in list_files(path)):
            if corpus.flag != "--timelines" and str(path) != printable(str(path)):
                raise RightVoiceError(printable(str(path)), "its name is not UTF-8", "Rename it, or name a link to it")
            return path
    elif path.is_file() and ARCHIVE_NAME.fullmatch(path.name):
        archives = [path]
    else:
        cause = "it is not a folder, nor a zip or tar archive" if path.exists() else "there is no such folder"
        raise RightVoiceError(path, cause, f"Correct {corpus.flag}")
    folder = _unpacked(archives, corpus)
    inside = list(folder.iterdir())
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else folder


def _unpacked(archives: Sequence[Path], corpus: Corpus) -> Path:
    """The folder that holds these archives' files. An official archive brings along the tables that lie beside it."""
    groups = [pieces_of(archive) for archive in archives]
    if any(group[-1].name == part.name for group in groups for part in corpus.parts):
        beside = [archives[0].with_name(part.name) for part in corpus.parts if part.tables]
        groups += [[path] for path in beside if path.is_file() and path not in archives]
    stamps = [
        (printable(piece.name), piece.stat().st_size, piece.stat().st_mtime_ns) for group in groups for piece in group
    ]
    folder = cache.corpora_dir() / "unpacked" / digest(corpus.key, stamps)
    if not folder.is_dir():
        with cache.writing() as scratch:
            if not folder.is_dir():
                for group in groups:
                    with unpacking(group[-1], scratch, corpus.keep) as destination:
                        unpack(group[-1].name, group, destination)
                folder.parent.mkdir(exist_ok=True)
                scratch.replace(folder)
    return folder
