"""Fixtures that every part's tests share."""

import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from filelock import FileLock

from rightvoice.build_folder import open_build
from rightvoice.cli.main import main

# Test processes run side by side, and torch, which is imported later, would take every core in each.
os.environ.setdefault("OMP_NUM_THREADS", "1")


def invoke(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


@pytest.fixture(scope="session", autouse=True)
def no_real_downloads(tmp_path_factory):
    """An empty folder as the mirror: a test that forgets a source flag fails, and contacts nobody."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RIGHTVOICE_MIRROR", str(tmp_path_factory.mktemp("empty-mirror")))
        yield


@pytest.fixture(scope="session")
def cli():
    """Runs `rightvoice ...` in this process; the result has exit_code, stdout and stderr."""
    return invoke


@pytest.fixture(scope="session")
def data():
    """Real speech, timelines, rooms and noise. They are other people's work, and are kept outside the project."""
    folder = Path(os.environ.get("RIGHTVOICE_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not (folder / "speech").is_dir():
        pytest.skip("needs real audio: set RIGHTVOICE_TEST_DATA (see docs/development.md)")
    return folder


@pytest.fixture(scope="session")
def source_flags(data):
    return [
        "--speech",
        data / "speech",
        "--timelines",
        data / "ami",
        "--rooms",
        data / "rooms",
        "--noise",
        data / "noise",
    ]


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """A folder that all pytest-xdist workers of one run share."""
    folder = tmp_path_factory.getbasetemp()
    return folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder


@pytest.fixture(scope="session")
def real_build(source_flags, run_folder):
    """24 clips and 2 swap triples of real speech. It is shared: keep scores elsewhere, with --scores."""
    folder = run_folder / "real-build"
    with FileLock(run_folder / "real-build.lock"):
        if not folder.exists():
            counts = ["--clips", 24, "--long", 0, "--swap", 2]
            result = invoke("build", "--seed", 7, *source_flags, *counts, "--no-words", "--jobs", 1, "--out", folder)
            assert result.exit_code == 0, result.stderr
    return open_build(folder)
