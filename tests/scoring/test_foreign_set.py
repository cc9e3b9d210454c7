import json
import shutil

import pytest

from rightvoice.dataset import foreign_set
from rightvoice.dataset.build_folder import open_build
from rightvoice.errors import RightVoiceError


@pytest.fixture
def with_rows(toy, tmp_path):
    def make(row, count=10):
        if not (tmp_path / "items").exists():
            shutil.copytree(toy.root / "items", tmp_path / "items")
        (tmp_path / "manifest.jsonl").write_text("".join(json.dumps(row(n)) + "\r\n" for n in range(count)))
        return open_build(tmp_path)

    return make


def test_absence_and_duration_come_from_the_audio(toy):
    assert [(item.target_absent, item.duration_s) for item in toy] == [(False, 6)] * 9 + [(True, 6)]
    warnings = " ".join(toy.warnings)
    assert "as independent" in warnings and "no si_sdr_early" in warnings


@pytest.mark.parametrize(
    "row", [lambda n: {"clip": f"toy-{n}"}, lambda n: {"id": n, "mix": f"items/toy-{n}/mixture.wav"}, lambda n: {}]
)
def test_no_field_is_assumed(with_rows, toy, row):
    build = with_rows(row)
    assert (build.id, [item.id for item in build]) == (toy.id, [item.id for item in toy])


@pytest.mark.parametrize(
    "readers",
    [
        {"target_reader": "7", "partner_readers": ["8"]},
        {"target_speaker_id": 7, "partner_speaker": 8},
        {"target": {"speaker": "7", "level": 3}, "interferer": {"speaker": "8"}},
        {"readers": {"target": 7, "partner": 8}, "target_speaker_sex": "f"},
    ],
)
def test_readers_are_found(with_rows, readers):
    build = with_rows(lambda n: {"id": f"toy-{n}"} | readers)
    assert (build[0].target_reader, build[0].partner_readers) == ("7", ("8",))
    assert "target and partner readers" in build.warnings[0]


def test_labels_are_found(with_rows):
    loose = with_rows(lambda n: {"id": f"toy-{n}", "codec": "ab"[n % 2], "snr": n / 3, "file": f"{n}.flac"})
    assert loose[1].buckets == {"duration": "clip", "codec": "b"}
    grouped = with_rows(lambda n: {"id": f"toy-{n}", "note": "ab"[n % 2], "buckets": {"snr": "low"}})
    assert grouped[1].buckets == {"duration": "clip", "snr": "low"}


def test_the_quick_subset_does_not_depend_on_the_rows_order(with_rows, monkeypatch):
    monkeypatch.setattr(foreign_set, "QUICK_ITEMS", 4)
    builds = [with_rows(lambda n: {"id": f"toy-{n}"}), with_rows(lambda n: {"id": f"toy-{9 - n}"})]
    first, second = ({item.id for item in build.select(quick=True)} for build in builds)
    assert first == second and len(first) == 4


def test_other_audio_is_another_set(with_rows, toy, tmp_path):
    with_rows(lambda n: {})
    shutil.copy(tmp_path / "items/toy-1/target.wav", tmp_path / "items/toy-0/target.wav")
    assert open_build(tmp_path).id != toy.id


@pytest.mark.parametrize(
    ("row", "count", "message"),
    [
        (lambda n: {"id": f"toy-{n}"}, 11, "no folder: toy-10"),
        (lambda n: {"id": f"toy-{n}" if n else "../../x"}, 10, "no folder"),
        (lambda n: {"id": f"toy-{n // 2}"}, 10, "several rows"),
        (lambda n: {"x": 1}, 3, "no field"),
        (lambda n: [n], 3, "line 1"),
        (lambda n: {}, 0, "no rows"),
    ],
)
def test_faults_are_named(with_rows, row, count, message):
    with pytest.raises(RightVoiceError, match=message):
        with_rows(row, count)


def test_a_lost_stem_is_named(with_rows, tmp_path):
    with_rows(lambda n: {})
    (tmp_path / "items/toy-4/partner.wav").unlink()
    with pytest.raises(RightVoiceError, match=r"toy-4.partner\.wav: the file is missing"):
        open_build(tmp_path)
