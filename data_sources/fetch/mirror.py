"""A mirror stands in for every official address. With one named, the official hosts are never contacted."""

import os
import re
import tomllib
from dataclasses import replace
from pathlib import Path

import msgspec

from rightvoice.data_sources.corpus import Archive, Corpus
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.formats.text import read_text

MIRROR_VARIABLE = "RIGHTVOICE_MIRROR"
CHECKSUM = re.compile(r"md5:[0-9a-f]{32}|sha256:[0-9a-f]{64}")
SEE_DOCS = "See the example under Mirrors in docs/corpora.md"


class MirroredFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    url: str | None = None
    size_bytes: int | None = None
    checksum: str | None = None


class Mirror(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`url` is an address or a folder that holds the archives under their official names."""

    url: str
    files: dict[str, MirroredFile] = {}

    def apply(self, corpus: Corpus) -> Corpus:
        parts = (replace(part, archives=tuple(map(self._archive, part.archives))) for part in corpus.parts)
        return replace(corpus, parts=tuple(parts))

    def _archive(self, official: Archive) -> Archive:
        file = self.files.get(official.name, MirroredFile())
        checksum = (file.checksum or official.checksum).lower()
        return Archive(
            official.name,
            file.url or f"{self.url.rstrip('/')}/{official.name}",
            checksum,
            file.size_bytes or official.size_bytes,
            bool(file.size_bytes) or (official.size_is_exact and checksum == official.checksum),
            other_checksums=() if file.checksum else official.other_checksums,
        )


def is_address(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def find_mirror(named: str | None, archive_names: set[str]) -> Mirror | None:
    """The mirror named here or in the environment: an address, a folder or a TOML file."""
    named = named or os.environ.get(MIRROR_VARIABLE)
    if not named:
        return None
    if is_address(named):
        return Mirror(named)
    path = Path(named).expanduser()
    if path.is_dir():
        return Mirror(str(path))
    if not path.is_file():
        raise RightVoiceError(
            f"the mirror {named}",
            "it is not an http(s) address, a folder or a file",
            f"Correct --mirror or {MIRROR_VARIABLE}",
        )
    return _read_mirror(path, archive_names)


def _read_mirror(path: Path, archive_names: set[str]) -> Mirror:
    try:
        mirror = msgspec.convert(tomllib.loads(read_text(path)), Mirror, strict=False)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise RightVoiceError(path, f"it is not a mirror file ({error})", SEE_DOCS) from None
    if unknown := sorted(set(mirror.files) - archive_names):
        raise RightVoiceError(path, f"no official archive is called {name_some(unknown)}", SEE_DOCS)
    for name, file in mirror.files.items():
        if file.checksum is not None and not CHECKSUM.fullmatch(file.checksum.lower()):
            raise RightVoiceError(path, f"the checksum of {name} is not md5:<hex> or sha256:<hex>", SEE_DOCS)
        if file.size_bytes is not None and file.size_bytes <= 0:
            raise RightVoiceError(path, f"the size of {name} is not positive", SEE_DOCS)

    def anchored(url: str) -> str:
        return url if is_address(url) else str(path.parent / Path(url).expanduser())

    files = {
        name: MirroredFile(file.url and anchored(file.url), file.size_bytes, file.checksum)
        for name, file in mirror.files.items()
    }
    return Mirror(anchored(mirror.url), files)
