"""A publisher's own mirrors. Three loopback servers stand in for them."""

import hashlib
from contextlib import ExitStack
from dataclasses import replace

import pytest
from support.mock_corpora import tar_gz, write_tree
from support.mock_mirror import MockMirror

from rightvoice.data_sources.catalogue import fetchable
from rightvoice.data_sources.corpora import libritts_r
from rightvoice.data_sources.fetch.fetching import fetch
from rightvoice.errors import RightVoiceError

DOC = "doc.tar.gz"
FIRST, SECOND, WRONG = (tar_gz({"packing.txt": text}) for text in ("first", "second", "wrong"))


@pytest.fixture
def hosts(tmp_path, waits):
    with ExitStack() as stack:
        servers = [stack.enter_context(MockMirror(tmp_path / "unused.toml")) for _ in range(3)]
        for server in servers:
            server.files[DOC] = FIRST
            stack.callback(server.shutdown)
        yield servers


@pytest.fixture
def fetch_doc(hosts, cache, monkeypatch):
    """Fetches doc.tar.gz alone, with no mirror named, and returns which packing came."""
    monkeypatch.delenv("RIGHTVOICE_MIRROR")
    url, *other_urls = (f"{host.url}/{DOC}" for host in hosts)
    first, second = (f"md5:{hashlib.md5(data).hexdigest()}" for data in (FIRST, SECOND))
    part = libritts_r.TABLES[0]
    archive = replace(
        part.archives[0], url=url, other_urls=tuple(other_urls), checksum=first, other_checksums=(second,)
    )
    corpus = replace(libritts_r.CORPUS, parts=(replace(part, archives=(archive,)),))

    def run(**options):
        fetch([corpus], assume_yes=True, **options)
        return (cache / "corpora" / corpus.key / "packing.txt").read_text()

    return run


def test_a_refusal_and_a_wrong_checksum_lead_to_the_next_address(hosts, fetch_doc, capsys):
    hosts[0].faults[DOC] = [{"status": 403}]
    hosts[1].files[DOC] = WRONG
    assert fetch_doc() == "first"
    assert [host.starts(DOC) for host in hosts] == [[0], [0], [0]]
    assert f"403 Forbidden. Trying {hosts[1].url}" in capsys.readouterr().err


def test_the_next_address_goes_on_from_the_last_byte(hosts, fetch_doc):
    hosts[0].faults[DOC] = [{"cut_at": 50}, *[{"status": 503}] * 20]
    assert fetch_doc() == "first"
    assert [host.starts(DOC) for host in hosts[1:]] == [[50], []]


def test_when_every_address_fails_nothing_is_kept(hosts, fetch_doc, cache):
    for host in hosts:
        host.files[DOC] = WRONG
    with pytest.raises(RightVoiceError, match="its checksum is"):
        fetch_doc()
    assert not [path for path in cache.rglob("[!.]*") if path.is_file()]


def test_a_named_mirror_is_the_only_address(hosts, fetch_doc):
    hosts[0].faults[DOC] = [{"status": 403}]
    with pytest.raises(RightVoiceError, match="403"):
        fetch_doc(mirror=hosts[0].url)
    assert [len(host.requests) for host in hosts] == [1, 0, 0]


@pytest.mark.parametrize("route", ["official", "mirror", "own"])
def test_the_other_known_packing_is_as_official_as_the_first(hosts, fetch_doc, tmp_path, capsys, route):
    hosts[0].files[DOC] = SECOND
    own = write_tree(tmp_path / "own", {DOC: SECOND})
    assert (
        fetch_doc(**{"official": {}, "mirror": {"mirror": hosts[0].url}, "own": {"own_folders": [own]}}[route])
        == "second"
    )
    assert "not the official" not in capsys.readouterr().err


def test_every_official_address_is_https():
    parts = [part for corpus in (*fetchable(), *fetchable(training=True)) for part in corpus.parts]
    urls = [url for part in parts for archive in part.archives for url in (archive.url, *archive.other_urls)]
    assert {url.partition(":")[0] for url in urls} == {"https"}
