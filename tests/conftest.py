"""Fixtures that every part's tests share."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest
from click.testing import CliRunner
from filelock import FileLock
from practice_data import write_corpus

from rightvoice.cli.main import main
from rightvoice.dataset.build_folder import open_build
from rightvoice.util import installation
from rightvoice.util.files import atomic, cache_dir

# Test processes run side by side, and torch, which is imported later, would take every core in each.
os.environ.setdefault("OMP_NUM_THREADS", "1")

REAL_DATA = Path(os.environ.get("RIGHTVOICE_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data").absolute()
MODEL_FOLDERS = ("models", "deepfilternet3")


class CorpusFolders(NamedTuple):
    speech: Path
    timelines: Path
    rooms: Path
    noise: Path


def pytest_addoption(parser):
    parser.addoption("--real-speech", action="store_true", help="Use the real corpora in place of the demo voices.")


def pytest_configure(config):
    if config.getoption("--real-speech") and not (REAL_DATA / "speech").is_dir():
        raise pytest.UsageError(f"--real-speech: {REAL_DATA} has no speech/. Set RIGHTVOICE_TEST_DATA.")


def invoke(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


@pytest.fixture(scope="session", autouse=True)
def no_real_downloads(tmp_path_factory):
    """An empty folder as the mirror: a test that forgets a source flag fails, and contacts nobody."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RIGHTVOICE_MIRROR", str(tmp_path_factory.mktemp("empty-mirror")))
        yield


@pytest.fixture(scope="session", autouse=True)
def installed_by_uv_sync():
    """Advice on extras reads the same in every test, whatever made the environment that runs them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(installation, "find", lambda: installation.Installation(True, Path(Path.cwd().anchor)))
        yield


@pytest.fixture(scope="session")
def cli():
    """Runs `rightvoice ...` in this process; the result has exit_code, stdout and stderr."""
    return invoke


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """A folder that all pytest-xdist workers of one run share."""
    folder = tmp_path_factory.getbasetemp()
    return folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder


@pytest.fixture(scope="session", autouse=True)
def run_cache(run_folder):
    """The run's own cache, which subprocesses inherit. Only its folders of models are links into the user's."""
    folder = run_folder / "run-cache"
    folder.mkdir(exist_ok=True)
    for name in MODEL_FOLDERS:
        # Another worker has made the link, or none can be made and the run keeps its own models.
        with suppress(OSError):
            kept = cache_dir().absolute() / name
            kept.mkdir(parents=True, exist_ok=True)
            (folder / name).symlink_to(kept, target_is_directory=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RIGHTVOICE_CACHE", str(folder))
        yield folder


@pytest.fixture(scope="session")
def data():
    """The real corpora, for tests of their own files. They are kept outside the project."""
    if not (REAL_DATA / "speech").is_dir():
        pytest.skip("needs the real corpora: set RIGHTVOICE_TEST_DATA (see docs/development.md)")
    return REAL_DATA


@pytest.fixture(scope="session")
def real_speech(pytestconfig):
    return pytestconfig.getoption("--real-speech")


@pytest.fixture(scope="session")
def corpus(real_speech, run_folder):
    """The folders of speech, timelines, rooms and noise: the demo's, or with --real-speech the real corpora."""
    if real_speech:
        return CorpusFolders(*(REAL_DATA / name for name in ("speech", "ami", "rooms", "noise")))
    folder = run_folder / "demo-corpus"
    with FileLock(run_folder / "demo-corpus.lock"):
        if not folder.exists():
            with atomic(folder) as scratch:
                write_corpus(scratch)
    return CorpusFolders(*(folder / name for name in CorpusFolders._fields))


@pytest.fixture(scope="session")
def speech_build(corpus, run_folder):
    """24 clips and 2 swap triples from `corpus`. It is shared: keep scores elsewhere, with --scores."""
    folder = run_folder / "speech-build"
    with FileLock(run_folder / "speech-build.lock"):
        if not folder.exists():
            sources = [part for name, path in corpus._asdict().items() for part in (f"--{name}", path)]
            counts = ["--clips", 24, "--long", 0, "--swap", 2]
            result = invoke("build", "--seed", 7, *sources, *counts, "--no-words", "--jobs", 1, "--out", folder)
            assert result.exit_code == 0, result.stderr
    return open_build(folder)
