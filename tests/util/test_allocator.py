import os
import platform
import subprocess
import sys

import pytest

from rightvoice.util.allocator import huge_pages

WORKERS = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
FAULTS_OF_A_SECOND_USE = """
from resource import RUSAGE_SELF, getrusage
from rightvoice.util.allocator import keep_freed_memory
keep_freed_memory()
for _ in range(2):
    before = getrusage(RUSAGE_SELF).ru_minflt
    arrays = [b"x" * 4_000_000 for _ in range(20)]
    del arrays
print(getrusage(RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the settings are glibc's")
def test_freed_memory_is_used_again_unless_the_user_has_set_the_allocator():
    def faults(**settings):
        plain = {name: value for name, value in os.environ.items() if not name.startswith(("MALLOC_", "GLIBC_"))}
        return int(subprocess.check_output([sys.executable, "-c", FAULTS_OF_A_SECOND_USE], env=plain | settings))

    assert max(faults(), faults(**WORKERS)) < faults(MALLOC_TRIM_THRESHOLD_="0") / 10


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the settings are glibc's")
def test_workers_get_huge_pages_unless_the_user_has_set_the_allocator(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    assert huge_pages() == WORKERS
    monkeypatch.setattr(os, "environ", {"GLIBC_TUNABLES": "glibc.malloc.arena_max=1"})
    assert huge_pages() == {}
