import hashlib
import os

import pytest

from rightvoice.errors import RightVoiceError
from rightvoice.util import store
from rightvoice.util.files import file_digest
from rightvoice.util.overwrite import check_replaceable, is_ours, replacing, write_ours
from rightvoice.util.store import Store


def test_an_entry_is_found_only_with_what_it_was_made_from(tmp_path):
    kept = Store(tmp_path)
    kept.keep("clip", [1, 2], made_from="first")
    assert kept.find("clip", list[int], "first") == [1, 2]
    assert kept.find("clip", list[int], "second") is None
    assert kept.value("clip", list[int], lambda: [3], "second") == [3]
    assert kept.find("clip", list[int], "first") is None
    assert kept.names() == ["clip"]


@pytest.mark.parametrize("damage", [b"", b"[1, ", b"\xff", b'"text"', b"[" * 100_000])
def test_a_damaged_entry_is_made_again(tmp_path, damage):
    (tmp_path / "clip.json").write_bytes(damage)
    assert Store(tmp_path).value("clip", list[int], lambda: [1]) == [1]
    assert Store(tmp_path).find("clip", list[int]) == [1]


def test_a_folder_that_cannot_be_written_fails_only_a_store_that_must_keep(tmp_path):
    (tmp_path / "file").touch()
    assert Store(tmp_path / "file/store").value("clip", int, lambda: 1) == 1
    with pytest.raises(OSError):
        Store(tmp_path / "file/store", must_keep=True).keep("clip", 1)


def test_a_file_is_read_again_though_its_size_and_modification_time_are_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_SETTLED_NS", 0)
    path, kept = tmp_path / "audio", Store(tmp_path / "store")
    path.write_text("one")
    before = path.stat()
    if not store.stamp_of(path):
        pytest.skip("needs a file system with exact status-change times")
    assert kept.of_file("audio", path, str, path.read_text) == "one"
    assert kept.of_file("audio", path, str, lambda: "not asked") == "one"
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_text("two")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert kept.of_file("audio", path, str, path.read_text) == "two"


def test_a_file_digest_by_a_published_algorithm(tmp_path):
    (tmp_path / "file").write_bytes(b"abc")
    assert file_digest(tmp_path / "file", "sha256") == hashlib.sha256(b"abc").hexdigest()


def test_our_own_file_is_replaced_even_after_its_folder_moved(tmp_path):
    write_ours(tmp_path / "a/report.tex", "first")
    (tmp_path / "a").rename(tmp_path / "b")
    write_ours(tmp_path / "b/report.tex", "second")
    assert (tmp_path / "b/report.tex").read_text() == "second"


def test_a_users_file_is_kept(tmp_path):
    (path := tmp_path / "report.tex").write_text("my paper")
    with pytest.raises(RightVoiceError, match=r"report\.tex: rightvoice did not write it"):
        write_ours(path, "table")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("my paper", [path])


def test_our_file_is_the_users_once_they_have_edited_it(tmp_path):
    write_ours(path := tmp_path / "report.tex", "table")
    path.write_text("table, with my caption")
    with pytest.raises(RightVoiceError, match="changed after rightvoice wrote it"):
        write_ours(path, "table", recognise=lambda _: True)
    path.unlink()
    write_ours(path, "table")
    assert is_ours(path)


def test_a_file_with_no_record_can_be_recognised(tmp_path):
    (path := tmp_path / "old.pack").write_text("pack")
    with replacing(path, lambda found: found.read_text() == "pack", record=False) as scratch:
        scratch.write_text("new")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("new", [path])


def test_a_folder_in_the_way_is_refused(tmp_path):
    with pytest.raises(RightVoiceError):
        check_replaceable([tmp_path], lambda _: True)
