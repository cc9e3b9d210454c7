import csv
import errno
import io
import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import mock_corpora as mocks

from rightvoice.data_sources.catalogue import FETCH_KEYS, fetchable, for_import
from rightvoice.data_sources.fetch import download, fetching, unpack
from rightvoice.data_sources.fetch.mirror import Mirror
from rightvoice.data_sources.load import load_noise, load_sources

AMI = "ami_public_manual_1.6.2.zip"
ROOMS = "BUT_ReverbDB_rel_19_06_RIR-Only.tgz"
SAVED_AND_STREAMED = pytest.mark.parametrize(("corpus", "name"), [("ami", AMI), ("reverbdb", ROOMS)])
TRIES = len(download.RETRY_WAITS_S) + 1


def load(*paths):
    """The records without their roots."""
    sources = load_sources(*(paths or [None] * 4), need_rooms=True, need_noise=True, assume_yes=False)
    return [sources.timelines, *(replace(each, root=None) for each in (sources.speech, sources.rooms, sources.noise))]


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("[!.]*") if path.is_file())


def set_free_bytes(monkeypatch, free):
    monkeypatch.setattr(fetching.shutil, "disk_usage", lambda _: SimpleNamespace(free=free))


def test_fetch_then_build_with_no_source_flags(cli, mirror, tmp_path):
    mirror.publish(mocks.official_archives(utterance_s=14))
    assert cli("fetch", "--yes").exit_code == 0
    mirror.requests.clear()
    recipe, out = tmp_path / "recipe.toml", tmp_path / "set"
    recipe.write_text("[shares]\nmeasured_room = 1\n[background]\nnoise_and_music = 1\n")
    flags = ["--clips", 3, "--long", 0, "--recipe", recipe, "--no-words", "--jobs", 1]
    built = cli("build", "--seed", 20261022, *flags, "--out", out)
    assert built.exit_code == 0, built.stderr
    assert cli("verify", "--build", out).exit_code == 0
    assert mirror.requests == []
    names = {source["name"] for source in json.loads((out / "build_info.json").read_text())["sources"].values()}
    assert names == {"LibriTTS-R", "AMI manual annotations", "BUT ReverbDB", "FSD50K eval"}
    rows = [json.loads(line) for line in (out / "manifest.jsonl").read_text().splitlines()]
    assert len(rows) == 3
    assert mocks.FAILED_UTTERANCE not in str(rows)
    microphones = [
        {
            (*Path(file).parts[:2], Path(file).parts[3])
            for each in row["voices"]
            if (file := each["response"].get("file"))
        }
        for row in rows
        if row["capture"] != "call"
    ]
    assert max(map(len, microphones)) == 1
    with (out / "attribution.csv").open(encoding="utf-8-sig") as table:
        uploaders = {row["uploader"] for row in csv.DictReader(table)}
    assert {"user 103"} < uploaders <= {"user 101", "user 102", "user 103"}


def test_fetch_reports_each_corpus_and_keeps_only_what_is_needed(cli, mirror, cache):
    result = cli("fetch", "--yes")
    assert [line.partition(", in ")[0] for line in result.stdout.splitlines()] == [
        "AMI manual annotations: 1 meeting",
        "LibriTTS-R dev and test: 8 readers, 47 utterances",
        "FSD50K eval: 2 noise clips, 1 music clip",
        "BUT ReverbDB: 4 microphones, 12 responses",
    ]
    assert "not the official ones" in result.stderr
    assert not [file for file in files_in(cache) if "silence" in file or "dev_audio" in file or "downloads" in file]
    asked = len(mirror.requests)
    assert cli("fetch").stdout == result.stdout
    assert len(mirror.requests) == asked


def test_cache_moved_or_archives_or_trees_give_the_same_records(cli, mirror, archives, cache, tmp_path, monkeypatch):
    cli("fetch", "--yes")
    mirror.requests.clear()
    fetched = load()
    monkeypatch.setenv("RIGHTVOICE_CACHE", str(shutil.move(cache, tmp_path / "moved cache")))
    assert load() == fetched
    own = mocks.write_tree(tmp_path / "own", {name: data for name, data in archives.items() if "dev_audio" not in name})
    assert load(own, own / AMI, own / ROOMS, own / "FSD50K.eval_audio.z01") == fetched
    trees = tmp_path / "trees"
    for files in mocks.libritts_r(0.3).values():
        mocks.write_tree(trees / "speech", files)
    for files in mocks.fsd50k().values():
        mocks.write_tree(trees / "noise", files)
    meetings, rooms = (
        mocks.write_tree(trees / "ami", mocks.ami()),
        mocks.write_tree(trees / "rooms", mocks.reverbdb("top/")),
    )
    assert load(trees / "speech" / "LibriTTS_R", meetings, rooms, trees / "noise" / "FSD50K.eval_audio") == fetched
    assert mirror.requests == []


def test_dev_clips_come_by_flag_and_do_not_change_the_benchmark(cli, mirror, cache):
    assert "FSD50K eval and dev: 3 noise clips" in cli("fetch", "--yes", "--fsd50k-dev").stdout
    assert load()[3].name == "FSD50K eval"
    assert load_noise(cache / "corpora" / "fsd50k").clips[0].file == "FSD50K.dev_audio/201.wav"


def test_training_sources_share_no_reader_or_clip_with_the_benchmark_and_leave_it_as_it_is(cli, mirror):
    cli("fetch", "--yes")
    benchmark = load()
    assert "LibriTTS-R train: 3 readers" in cli("fetch", "--training", "--yes").stdout
    mirror.requests.clear()
    training = load_sources(None, None, None, None, need_rooms=True, need_noise=True, assume_yes=False, training=True)
    assert [(reader.id, reader.sex, reader.subset) for reader in training.speech.readers] == [
        ("31", "male", "train"),
        ("32", "female", "train"),
        ("33", "male", "train"),
    ]
    assert [clip.file for clip in training.noise.clips] == ["FSD50K.dev_audio/201.wav"]
    assert (load(), mirror.requests) == (benchmark, [])


def test_training_fetches_none_of_the_benchmarks_audio(mirror):
    load_sources(None, None, None, None, need_rooms=False, need_noise=True, assume_yes=True, training=True)
    asked = {name for name, _ in mirror.requests}
    assert {"train_other_500.tar.gz", "FSD50K.dev_audio.z05"} < asked
    assert not [name for name in asked if name.startswith(("dev_", "test_", "FSD50K.eval"))]


def test_a_part_that_lost_a_file_is_fetched_again(cli, mirror, cache):
    whole = cli("fetch", "libritts-r", "--yes").stdout
    shutil.rmtree(cache / "corpora" / "libritts-r" / "LibriTTS_R" / "dev-other" / "13")
    mirror.requests.clear()
    assert cli("fetch", "libritts-r", "--yes").stdout == whole
    assert mirror.requests == [("dev_other.tar.gz", 0)]


def test_a_users_file_in_the_cache_is_not_replaced_but_what_a_stopped_fetch_left_is(cli, mirror, cache):
    assert cli("fetch", "ami", "--yes").exit_code == 0
    folder = cache / "corpora/ami"
    shutil.rmtree(folder / ".fetched")
    words = next(folder.rglob("*.words.xml"))
    official = words.read_bytes()
    words.write_text("mine")
    refused = cli("fetch", "ami", "--yes")
    assert refused.exit_code == 2 and words.name in refused.stderr and words.read_text() == "mine"
    words.unlink()
    mirror.requests.clear()
    assert cli("fetch", "ami", "--yes").exit_code == 0
    assert words.read_bytes() == official and mirror.requests == []


def test_only_the_corpora_a_build_needs_are_fetched(mirror, tmp_path):
    meetings = mocks.write_tree(tmp_path / "ami", mocks.ami(1))
    sources = load_sources(None, meetings, None, None, need_rooms=False, need_noise=False, assume_yes=True)
    assert (sources.rooms, sources.noise) == (None, None)
    assert all(name.endswith(".tar.gz") for name, _ in mirror.requests)


def test_sizes_come_first_and_nothing_is_asked_of_a_server_without_consent(cli, mirror, monkeypatch):
    set_free_bytes(monkeypatch, 10**12)
    result = cli("fetch", "--mirror", mirror.url)
    assert result.exit_code == 2
    assert "9.31 GB" in result.stderr
    assert "20.1 GB must be downloaded, and there is no terminal to ask at. Pass --yes" in result.stderr
    assert mirror.requests == []


@pytest.mark.parametrize(("answer", "status", "requests"), [(True, 0, 1), (False, 2, 0)])
def test_the_question(cli, mirror, monkeypatch, answer, status, requests):
    monkeypatch.setattr(fetching, "_has_terminal", lambda: True)
    monkeypatch.setattr(fetching.click, "confirm", lambda *_, **__: answer)
    assert (cli("fetch", "ami").exit_code, len(mirror.requests)) == (status, requests)


def test_too_little_disk_stops_before_any_request(cli, mirror, monkeypatch):
    set_free_bytes(monkeypatch, 1000)
    result = cli("fetch", "--yes")
    assert result.exit_code == 2
    assert "1.00 kB free" in result.stderr
    assert mirror.requests == []


@SAVED_AND_STREAMED
def test_a_disk_that_fills_loses_no_download(cli, mirror, cache, monkeypatch, corpus, name):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(unpack.Destination, "write", fail)
        result = cli("fetch", corpus, "--yes")
    assert result.exit_code == 2
    assert "the disk is full" in result.stderr
    assert [file.partition("/")[0] for file in files_in(cache / "corpora")] == ["downloads"]
    assert cli("fetch", corpus, "--yes").exit_code == 0
    assert mirror.starts(name).count(0) == 1


@SAVED_AND_STREAMED
def test_a_disk_that_fills_mid_download_resumes_from_the_last_byte_written(cli, mirror, monkeypatch, corpus, name):
    class Cramped(io.FileIO):
        def write(self, data):
            if self.tell() >= 1000:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data[: 1000 - self.tell()])

    plain_open = Path.open

    def cramped_open(path, mode="r", *arguments, **options):
        return Cramped(path, "a") if mode == "ab" else plain_open(path, mode, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", cramped_open)
        assert "the disk is full" in cli("fetch", corpus, "--yes").stderr
    assert cli("fetch", corpus, "--yes").exit_code == 0
    assert mirror.starts(name) == [0, 1000]


@SAVED_AND_STREAMED
@pytest.mark.parametrize("habit", [{}, {"ignore_range": True}, {"no_length": True}])
def test_cut_connections_go_on_from_where_they_broke(cli, mirror, corpus, name, habit):
    cuts = [300 * number for number in range(1, TRIES + 3)]
    mirror.faults[name] = [*({"cut_at": cut, **habit} for cut in cuts), habit]
    assert cli("fetch", corpus, "--yes").exit_code == 0
    assert mirror.starts(name) == [0, *cuts]


@SAVED_AND_STREAMED
def test_a_run_that_gave_up_is_resumed_by_the_next(cli, mirror, waits, corpus, name):
    mirror.faults[name] = [{"cut_at": 2000}, *[{"status": 503}] * (TRIES - 1)]
    result = cli("fetch", corpus, "--yes")
    assert result.exit_code == 2
    assert "503 Service Unavailable" in result.stderr
    assert waits == list(download.RETRY_WAITS_S)
    assert cli("fetch", corpus, "--yes").exit_code == 0
    assert mirror.starts(name) == [0, *[2000] * TRIES]


def test_reverbdb_needs_no_room_for_its_archive(cli, mirror, archives, cache, monkeypatch):
    set_free_bytes(monkeypatch, len(archives[ROOMS]) // 2)
    on_disk = []
    monkeypatch.setattr(download, "sleep", lambda _: on_disk.append(files_in(cache / "corpora" / "downloads")))
    mirror.faults[ROOMS] = [{"cut_at": 50_000}]
    assert cli("fetch", "reverbdb", "--yes").exit_code == 0
    assert on_disk == [[]]


def test_redirects_and_retry_after_are_heeded(cli, mirror, waits):
    moved = {"status": 302, "headers": {"Location": f"/moved/{AMI}"}}
    mirror.faults[AMI] = [{"status": 429, "headers": {"Retry-After": 45}}, {"cut_at": 900}, moved]
    assert cli("fetch", "ami", "--yes").exit_code == 0
    assert (waits, mirror.starts(AMI)) == ([45, 1], [0, 0, 900, 900])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"status": 403}, "403 Forbidden"),
        ({"status": 200, "headers": {"Content-Type": "text/html"}}, "a web page"),
        ({"status": 200, "headers": {"Content-Length": 0}}, "it has 0 bytes"),
    ],
)
def test_a_refusal_is_final_and_shows_no_password(cli, mirror, fault, cause):
    mirror.faults[AMI] = [fault]
    result = cli("fetch", "ami", "--yes", "--mirror", mirror.url.replace("//", "//me:secret@"))
    assert (result.exit_code, len(mirror.requests)) == (2, 1)
    assert cause in result.stderr
    assert "secret" not in result.stderr


@SAVED_AND_STREAMED
@pytest.mark.parametrize("place", [4, 1500, -1])
def test_one_wrong_byte_leaves_nothing_behind(cli, mirror, archives, cache, corpus, name, place):
    wrong = bytearray(archives[name])
    wrong[place] ^= 0xFF
    mirror.files[name] = bytes(wrong)
    result = cli("fetch", corpus, "--yes")
    assert result.exit_code == 2
    assert "its checksum is" in result.stderr or "damaged" in result.stderr
    assert files_in(cache) == []
    mirror.files[name] = archives[name]
    assert cli("fetch", corpus, "--yes").exit_code == 0


def test_a_mirror_need_not_give_sizes(cli, mirror):
    mirror.publish({}, sizes=False)
    mirror.faults[AMI] = [{"cut_at": 700}]
    assert cli("fetch", "ami", "--yes").exit_code == 0


def test_own_archives_are_checked_used_and_left_as_they_are(cli, mirror, archives, tmp_path, cache):
    first = "FSD50K.eval_audio.z01"
    own = mocks.write_tree(tmp_path / "own", {f"zenodo/{first}?download=1": archives[first], AMI: archives[AMI][:-1]})
    result = cli("fetch", "ami", "--from", own)
    assert result.exit_code == 2
    assert f"{own / AMI}: its checksum is" in result.stderr
    assert cli("fetch", "fsd50k", "--from", own, "--yes").exit_code == 0
    assert len(files_in(own)) == 2
    placed = mocks.write_tree(cache / "corpora" / "downloads", {ROOMS: archives[ROOMS]})
    assert cli("fetch", "reverbdb").exit_code == 0
    assert files_in(placed) == [ROOMS]
    assert not {first, AMI, ROOMS} & {name for name, _ in mirror.requests}


def test_a_folder_as_mirror_means_no_network(cli):
    result = cli("fetch", "--yes")
    assert result.exit_code == 2
    assert "the mirror lacks this file" in result.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "missing required field `url`"),
        ('url = "."\nsize = 1', "unknown field `size`"),
        ('url = "."\n[files."dev-clean.tar.gz"]', "no official archive is called dev-clean.tar.gz"),
        ('url = "."\n[files."doc.tar.gz"]\nchecksum = "abc"', "is not md5:<hex>"),
    ],
)
def test_mistakes_in_a_mirror_file_are_named(cli, tmp_path, text, cause):
    (tmp_path / "mirror.toml").write_text(text)
    result = cli("fetch", "--mirror", tmp_path / "mirror.toml")
    assert result.exit_code == 2
    assert cause in result.stderr


def test_a_mirror_replaces_every_address():
    corpora = [Mirror("elsewhere").apply(corpus) for corpus in (*fetchable(), *fetchable(training=True), for_import())]
    archives = [archive for corpus in corpora for part in corpus.parts for archive in part.archives]
    urls = {url for archive in archives for url in (archive.url, *archive.other_urls)}
    assert urls == {f"elsewhere/{name}" for name in fetching.ARCHIVE_NAMES}
    assert tuple(corpus.key for corpus in fetchable()) == FETCH_KEYS
