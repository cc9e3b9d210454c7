import dataclasses
import shutil
import struct

import numpy as np
import pytest
import soundfile

from rightvoice.dataset.buckets import CONDITIONS
from rightvoice.dataset.imported_set import imported_item
from rightvoice.dataset.manifest import Added
from rightvoice.dataset.trials import Label, Trial
from rightvoice.errors import RightVoiceError


def trial(**changes):
    fields = {
        "id": "clip-0000",
        "index": 0,
        "kind": "clip",
        "duration_s": 10.0,
        "target_absent": False,
        "quick": True,
        "target_reader": "call-1/caller",
        "partner_readers": ("call-2/caller",),
        "swap": None,
        "recording": "call-1",
        "source_spans_s": ((0.0, 10.0),),
        "source_rate": 8000,
        "sample_source": "same recording",
        "sample_recording": "call-1",
        "sample_spans_s": ((0.0, 2.0), (3.0, 4.5)),
        "input_level_db": -25.0,
        "crosstalk_db": None,
        "buckets": {},
        "hashes": {},
        "labels": (Label("caller", "target", 0, 6), Label("other", "partner", 4, 8)),
    }
    return Trial(**fields | changes)


@pytest.mark.parametrize(
    ("kind", "level_db", "levels", "dominates"),
    [
        ("none", None, {}, True),
        ("tv", -15.0, {"added_level_db": -15.0, "target_to_others_db": 15.0}, True),
        ("talker", 0.0, {"added_level_db": 0.0, "target_to_others_db": 0.0}, False),
        ("noise", -5.0, {"added_level_db": -5.0, "snr_db": 5.0}, True),
    ],
)
def test_what_was_added_to_a_call_is_a_condition(tmp_path, kind, level_db, levels, dominates):
    item = imported_item(trial(added=Added(excerpt=0, kind=kind, level_db=level_db)), tmp_path)
    assert item.conditions == levels | {"overlap_share": 0.25, "sample_s": 3.5, "input_level_db": -25.0}
    assert (item.target_dominates, item.target_speaker) == (dominates, "caller")


def test_intervals_resample_what_can_recur(tmp_path):
    trials = (trial(), trial(conversation="talk"), trial(target_reader="ann", partner_readers=("bo",)))
    assert [imported_item(one, tmp_path).clusters for one in trials] == [("call-1",), ("talk",), ("ann", "bo")]


def test_a_built_item_has_its_conditions_and_segments(speech_build):
    for item in speech_build:
        assert item.conditions.keys() <= CONDITIONS.keys()
        assert any(one.role == "target" for one in item.segments) != item.target_absent
        if (over_partner_db := item.measured.target_to_partner_db) is not None:
            over_others_db = item.conditions["target_to_others_db"]
            assert over_others_db <= over_partner_db if item.has("bystander") else over_others_db == over_partner_db


def test_a_span_is_that_part_of_the_stem_and_is_checked_too(speech_build, tmp_path):
    item = dataclasses.replace(speech_build[0], folder=shutil.copytree(speech_build[0].folder, tmp_path / "item"))
    whole = item.audio("mixture")
    for span in (slice(100, 900), slice(None, 5), slice(len(whole) - 3, len(whole) + 9), slice(10**7, None)):
        assert np.array_equal(item.audio("mixture", span), whole[span])
    soundfile.write(item.path("mixture"), whole[::-1], 16_000, "PCM_16")
    with pytest.raises(RightVoiceError, match="differ from the manifest's"):
        item.audio("mixture", slice(0, 5))


@pytest.mark.parametrize("subtype", ["FLOAT", "PCM_24", "unfinished"])
def test_a_part_of_a_stem_made_elsewhere(tmp_path, monkeypatch, subtype):
    path, samples = tmp_path / "mixture.wav", np.arange(2_000, dtype=np.float32) / 2**15
    soundfile.write(path, samples, 16_000, "PCM_16" if subtype == "unfinished" else subtype)
    if subtype == "unfinished":
        path.write_bytes(path.read_bytes()[:40] + struct.pack("<I", 100) + path.read_bytes()[44:])
    else:
        monkeypatch.setattr("rightvoice.dataset.items.read_audio", None)  # which decodes it whole
    item = dataclasses.replace(
        imported_item(trial(), tmp_path), folder=tmp_path, files={"mixture": path.name}, hashes={}
    )

    assert np.array_equal(item.audio("mixture", slice(700, 1_500)), samples[700:1_500])
