"""Settings of glibc's allocator, from mallopt(3), for processes of our own."""

import ctypes
import os
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_MEGABYTES = {_TRIM_THRESHOLD: 512, _TOP_PAD: 64, _MMAP_THRESHOLD: 32}


def keep_freed_memory() -> None:
    """Rendering and Whisper free large arrays and ask for them again, and the kernel would clear each page anew.

    Whoever has set the allocator through the environment keeps their settings.
    """
    is_set = any(name.startswith("MALLOC_") or name == "GLIBC_TUNABLES" for name in os.environ)
    if platform.libc_ver()[0] == "glibc" and not is_set:
        for setting, megabytes in _MEGABYTES.items():
            ctypes.CDLL(None).mallopt(setting, megabytes * 2**20)
