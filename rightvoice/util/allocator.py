"""Settings of glibc's allocator, from mallopt(3), for processes of our own.

Whoever has set the allocator through the environment keeps their settings.
"""

import ctypes
import os
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_MEGABYTES = {_TRIM_THRESHOLD: 512, _TOP_PAD: 64, _MMAP_THRESHOLD: 32}
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


def keep_freed_memory() -> None:
    """Rendering and Whisper free large arrays and ask for them again, and the kernel would clear each page anew."""
    if _is_ours_to_set():
        for setting, megabytes in _MEGABYTES.items():
            ctypes.CDLL(None).mallopt(setting, megabytes * 2**20)


def huge_pages() -> dict[str, str]:
    """For a new process's environment, the only place where glibc takes it. Transparent huge pages save page faults."""
    return dict(_HUGE_PAGES) if _is_ours_to_set() else {}


def _is_ours_to_set() -> bool:
    given = {name: value for name, value in os.environ.items() if name.startswith(("MALLOC_", "GLIBC_TUNABLES"))}
    return platform.libc_ver()[0] == "glibc" and given in ({}, _HUGE_PAGES)
