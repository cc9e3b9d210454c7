"""Every test here has its own cache and a mirror, so none can reach an official host."""

import pytest
from support.mock_corpora import official_archives
from support.mock_mirror import MockMirror

from rightvoice.data_sources.fetch import download


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("RIGHTVOICE_CACHE", str(folder))
    monkeypatch.setenv("RIGHTVOICE_MIRROR", str(tmp_path_factory.mktemp("empty-mirror")))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return folder


@pytest.fixture(scope="session")
def archives():
    return official_archives()


@pytest.fixture
def waits(monkeypatch):
    """The pauses between tries, which are noted and not taken."""
    noted = []
    monkeypatch.setattr(download, "sleep", noted.append)
    return noted


@pytest.fixture
def mirror(cache, archives, waits, tmp_path, monkeypatch):
    with MockMirror(tmp_path / "mirror.toml") as server:
        server.publish(archives)
        monkeypatch.setenv("RIGHTVOICE_MIRROR", str(server.toml))
        yield server
        server.shutdown()
