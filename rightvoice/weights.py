"""A file of weights from its makers: downloaded once, and checked against its SHA-256."""

import hashlib
from pathlib import Path

from rightvoice.errors import RightVoiceError
from rightvoice.util.files import file_digest, write_bytes


def published_file(url: str, sha256: str, path: Path, alternative: str) -> Path:
    """`path`, once it holds the file. `alternative` is how the user can name a copy instead."""
    import httpx

    if path.is_file() and file_digest(path, "sha256") == sha256:
        return path
    remedy = f"Download it yourself to {path}, or {alternative}"
    try:
        data = httpx.get(url, follow_redirects=True, timeout=60).raise_for_status().content
    except httpx.HTTPError as error:
        detail = str(error).partition("\n")[0]
        raise RightVoiceError(url, f"it cannot be downloaded ({detail})", remedy) from None
    if hashlib.sha256(data).hexdigest() != sha256:
        raise RightVoiceError(url, "the download is not the published file (its SHA-256 differs)", remedy)
    write_bytes(path, data)
    return path
