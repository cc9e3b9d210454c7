"""An archive's bytes, in order and verified, over a connection that may break at any point."""

import hashlib
import re
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from time import sleep

import httpx

from rightvoice import __version__
from rightvoice.data_sources.corpus import Archive
from rightvoice.data_sources.fetch.cache import partial_path
from rightvoice.data_sources.fetch.unpack import read_chunks
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import file_digest, remove
from rightvoice.util.progress import notify, progress_bar

TIMEOUT_S = 60.0
RETRY_WAITS_S = (1, 2, 4, 8, 16, 30)
LONGEST_WAIT_S = 300
PASSING_STATUSES = (408, 425, 429, 500, 502, 503, 504)
CONTENT_RANGE = re.compile(r"bytes (\d+)-\d+/(\d+|\*)")
ELSEWHERE = "get the file another way and pass its folder to `rightvoice fetch --from`, or name a mirror"
_certificates = cache(httpx.create_ssl_context)


class NotServed(RightVoiceError):
    """An address did not give the archive. Another may."""


class _Broken(Exception):
    """A failure that another try may not meet."""

    def __init__(self, cause: str, wait_s: int = 0) -> None:
        super().__init__(cause)
        self.wait_s = wait_s


def download_whole(archive: Archive) -> None:
    """Leave the verified archive at its partial path, from the first of its addresses that serves it."""
    urls = [archive.url, *archive.other_urls]
    while True:
        try:
            deque(download(replace(archive, url=urls.pop(0))), maxlen=0)
            return
        except NotServed as failure:
            if not urls:
                raise
            notify(f"{failure.subject}: {failure.cause}. Trying {urls[0]}.")


def download(archive: Archive, *, save: bool = True) -> Generator[bytes, None, None]:
    """Yield what the archive's partial file already holds, then the rest, which is appended to it if `save`.

    The checksum is compared after the last chunk: nothing made from the chunks is sound until they run out.
    """
    checksum = hashlib.new(archive.algorithm, usedforsecurity=False)
    partial = partial_path(archive)
    offset = 0
    if partial.exists():
        with progress_bar(f"Resuming {archive.name}", partial.stat().st_size, "B") as bar:
            for chunk in read_chunks(partial, bar):
                checksum.update(chunk)
                offset += len(chunk)
                yield chunk
    if not archive.checksum or not archive.accepts(f"{checksum.name}:{checksum.hexdigest()}"):
        bar = progress_bar(archive.name, max(archive.size_bytes - offset, 0), "B")
        with bar, partial.open("ab", buffering=0) if save else nullcontext() as saved:
            for chunk in _with_retries(archive, offset):
                unwritten = memoryview(chunk)
                while saved and unwritten:
                    unwritten = unwritten[saved.write(unwritten) :]
                checksum.update(chunk)
                bar.update(len(chunk))
                yield chunk
    if not archive.accepts(found := f"{checksum.name}:{checksum.hexdigest()}"):
        remove(partial)  # the bytes are not the archive's, so there is nothing to resume from
        raise NotServed(
            public_url(archive),
            f"its checksum is {found}, not {archive.checksum}, so the download was discarded",
            f"Run the command again; if that ends the same way, {ELSEWHERE}",
        )


def verify(archive: Archive, path: Path) -> None:
    """Check a user's own copy, which is never changed."""
    notify(f"Checking {archive.name}.")
    if not archive.accepts(found := f"{archive.algorithm}:{file_digest(path, archive.algorithm)}"):
        raise RightVoiceError(
            path,
            f"its checksum is {found}, not {archive.checksum}: it is cut short, damaged or another release",
            "Replace it, or move it away to have it downloaded",
        )


def public_url(archive: Archive) -> str:
    """The address without any password in it."""
    return re.sub(r"(?<=://)[^/]*@", "", archive.url)


def _client() -> httpx.Client:
    # Without `identity`, a server may compress on the way, and offsets would no longer be the file's.
    headers = {"User-Agent": f"rightvoice/{__version__}", "Accept-Encoding": "identity"}
    try:
        return httpx.Client(headers=headers, timeout=TIMEOUT_S, follow_redirects=True, verify=_certificates())
    except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
        raise RightVoiceError(
            "the network settings", f"they cannot be used ({error})", "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE"
        ) from None


def _with_retries(archive: Archive, offset: int) -> Iterator[bytes]:
    """Only tries in a row that bring nothing new count against the limit."""
    failures = 0
    with _client() as client:
        while True:
            try:
                for chunk in _request(client, archive, offset):
                    offset += len(chunk)
                    failures = 0
                    yield chunk
                return
            except _Broken as broken:
                if failures == len(RETRY_WAITS_S):
                    raise NotServed(
                        public_url(archive),
                        f"{failures + 1} tries in a row failed ({broken})",
                        f"Run the command again to go on, or {ELSEWHERE}",
                    ) from None
                wait_s = max(RETRY_WAITS_S[failures], min(broken.wait_s, LONGEST_WAIT_S))
                notify(f"{archive.name}: {broken}. Trying again in {wait_s} s.")
                sleep(wait_s)
                failures += 1


def _request(client: httpx.Client, archive: Archive, offset: int) -> Iterator[bytes]:
    """The bytes from `offset` on, also from a server that ignores Range and starts over."""
    if archive.size_is_exact and offset >= archive.size_bytes:
        return
    try:
        with client.stream("GET", archive.url, headers={"Range": f"bytes={offset}-"} if offset else {}) as response:
            if offset and response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                return
            position, total = _extent(response, archive, offset)
            for chunk in response.iter_raw():
                if fresh := chunk[max(offset - position, 0) :]:
                    yield fresh
                position += len(chunk)
                if total is not None and position > total:
                    return
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.TooManyRedirects) as error:
        raise NotServed(public_url(archive), f"it leads to no file ({error})", ELSEWHERE.capitalize()) from None
    except httpx.RequestError as error:
        raise _Broken(str(error).rstrip(".") or type(error).__name__) from None
    if total is not None and position < total:
        raise _Broken("the connection closed early")


def _extent(response: httpx.Response, archive: Archive, offset: int) -> tuple[int, int | None]:
    """Where in the file the response starts, and the file's size if that is known."""
    status = f"the server answered {response.status_code} {response.reason_phrase}".rstrip()
    if response.status_code in PASSING_STATUSES:
        wait = response.headers.get("Retry-After", "")
        raise _Broken(status, int(wait) if wait.isdecimal() else 0)
    if response.status_code == httpx.codes.OK:
        start, size = 0, response.headers.get("Content-Length", "")
    elif response.status_code == httpx.codes.PARTIAL_CONTENT:
        span = CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
        if not span or int(span[1]) > offset:
            raise _Broken("the server sent another range than the one asked for")
        start, size = int(span[1]), span[2]
    else:
        raise NotServed(public_url(archive), status, ELSEWHERE.capitalize())
    total = int(size) if size.isdecimal() else None
    # A sign-in page in the archive's place must not cost what has been downloaded so far.
    if response.headers.get("Content-Type", "").startswith("text/html"):
        raise NotServed(public_url(archive), "the server sent a web page, not the file", ELSEWHERE.capitalize())
    if archive.size_is_exact and total not in (None, archive.size_bytes):
        raise NotServed(
            public_url(archive), f"it has {total:,} bytes, not {archive.size_bytes:,}", ELSEWHERE.capitalize()
        )
    return start, archive.size_bytes if archive.size_is_exact else total
