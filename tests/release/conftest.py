import pytest
from filelock import FileLock
from release import pinned


@pytest.fixture(scope="session")
def build(run_folder):
    """The pinned build, made afresh, once for all the pytest-xdist workers of a run."""
    folder = run_folder / "release-build"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            folder.mkdir()
            pinned.make_build(folder)
    return folder / "build"
