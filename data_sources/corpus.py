"""How an official corpus is published: its archives, and which of their files are worth keeping."""

import re
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Archive:
    """`checksum` is `md5:<hex>`, `sha256:<hex>`, or empty for a plain WAV file that is published without one.

    A size that is not exact serves only the estimates. `other_urls` are the publisher's own mirrors.
    `other_checksums` are other packings of the same content.
    """

    name: str
    url: str
    checksum: str
    size_bytes: int
    size_is_exact: bool = True
    other_urls: tuple[str, ...] = ()
    other_checksums: tuple[str, ...] = ()

    @property
    def algorithm(self) -> str:
        return self.checksum.partition(":")[0] or "md5"

    def accepts(self, checksum: str | None) -> bool:
        return not self.checksum or checksum in (self.checksum, *self.other_checksums)


@dataclass(frozen=True)
class Part:
    """What is unpacked in one go: an archive, or the pieces of a split zip in order.

    `unpacked_ratio` estimates the bytes kept per byte of archive. A `streamed` part is unpacked as it arrives, so it
    needs no room for the archive. A part of `tables` describes the audio in the others.
    """

    archives: tuple[Archive, ...]
    unpacked_ratio: float
    streamed: bool = False
    tables: bool = False

    @property
    def name(self) -> str:
        return self.archives[-1].name


def keep_all(_member: str) -> bool:
    return True


@dataclass(frozen=True)
class Corpus:
    """`key` names it on the command line and in the cache; `flag` is the option of `build` that replaces it.

    `content` matches the paths of its audio or annotations once unpacked. A build reads its `subfolder`.
    """

    key: str
    title: str
    flag: str
    content: re.Pattern[str]
    parts: tuple[Part, ...]
    keep: Callable[[str], bool] = keep_all
    subfolder: str = ""
