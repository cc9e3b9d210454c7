"""What must hold on every rendered item, checked on speech."""

import csv
from itertools import combinations

import numpy as np
import pytest
import soundfile
from scipy.signal import correlate

from rightvoice.audio import read_audio, to_samples
from rightvoice.builder.turn_taking import bridged, talk_intervals, total_s, turn_taking
from rightvoice.dataset.buckets import BUCKETS, NOT_APPLICABLE
from rightvoice.dataset.build_folder import read_dry_index


def pcm(item, stem):
    samples, rate = soundfile.read(item.path(stem), dtype="int16")
    assert rate == 16_000
    return samples.astype(np.int64)


def test_stems_add_up_exactly_in_wide_integers(speech_build):
    for item in speech_build:
        assert len(pcm(item, "mixture")) == to_samples(item.duration_s)
        assert np.array_equal(pcm(item, "mixture"), pcm(item, "target") + pcm(item, "partner") + pcm(item, "others"))


def test_without_a_lossy_device_others_is_the_bystander_and_the_background(speech_build):
    clean = [item for item in speech_build if item.row.device.codec == "none" and not item.row.device.clipped_share]
    assert clean
    for item in clean:
        parts = sum(pcm(item, stem) for stem in ("bystander", "background") if item.has(stem))
        assert not (pcm(item, "others") - parts).any()


def test_the_target_is_aligned_with_the_mixture(speech_build):
    assert {item.buckets["codec"] for item in speech_build} == set(BUCKETS["codec"].labels)
    for item in (item for item in speech_build if not item.target_absent):
        target, mixture = pcm(item, "target").astype(float), pcm(item, "mixture").astype(float)
        assert abs(np.argmax(correlate(mixture, target)) - (len(target) - 1)) <= 2


def test_an_absent_target_is_a_third_reader_and_all_zeros(speech_build):
    assert sum(item.target_absent for item in speech_build if item.kind == "clip") == 2
    for item in speech_build:
        talking = {turn.reader for turn in item.row.turns}
        assert (item.target_reader not in talking) == item.target_absent
        assert pcm(item, "target").any() == pcm(item, "target_early").any() == (not item.target_absent)
        assert len(item.partner_readers) == 2 or not item.target_absent


def test_the_sample_shares_nothing_with_the_mixture(speech_build):
    for row in (item.row for item in speech_build):
        assert 3 <= row.sample.duration_s <= 10
        sampled = {phrase.utterance for phrase in row.sample.phrases}
        mixed = {phrase.utterance for turn in row.turns for phrase in turn.phrases}
        assert sampled and not sampled & mixed
        chapters = [{name.rsplit("-", 1)[0] for name in names} for names in (sampled, mixed)]
        assert not (row.sample.other_chapter and chapters[0] & chapters[1])


def test_no_voice_is_used_as_noise_and_every_clip_is_credited(speech_build, corpus):
    with (corpus.noise / "clips.csv").open() as table:
        kinds = {row["file"]: row["kind"] for row in csv.DictReader(table)}
    with (speech_build.root / "attribution.csv").open() as table:
        credited = {row["file"] for row in csv.DictReader(table) if row["uploader"] and row["licence"] and row["url"]}
    layers = [layer for item in speech_build for layer in (*item.row.background, item.row.sample.noise) if layer]
    assert credited == {file for layer in layers for file in layer.files}
    assert {kinds[file] for file in credited} == {"noise", "music"}


def test_a_swap_triple_is_one_mixture_with_three_samples(speech_build):
    triples = {item.swap.triple for item in speech_build if item.swap}
    assert len(triples) == 2
    for triple in triples:
        items = {item.swap.role: item for item in speech_build if item.swap and item.swap.triple == triple}
        for one, other in combinations(items.values(), 2):
            assert np.array_equal(pcm(one, "mixture"), pcm(other, "mixture"))
            assert one.target_reader != other.target_reader
        assert np.array_equal(pcm(items["a"], "target"), pcm(items["b"], "partner"))
        assert items["absent"].target_absent


def test_levels_are_those_planned(speech_build):
    steady = [item.row for item in speech_build if not item.row.device.gain_control]
    for row in steady:
        levels_db = {voice.role: voice.level_db for voice in row.voices}
        if {"target", "partner"} <= levels_db.keys():
            assert row.measured.target_to_partner_db == pytest.approx(
                levels_db["target"] - levels_db["partner"], abs=0.2
            )
        assert row.measured.snr_db == pytest.approx(row.snr_db, abs=0.1)
    assert steady


def test_every_item_has_a_known_label_in_every_bucket(speech_build):
    for item in speech_build:
        assert list(item.buckets) == list(BUCKETS)
        assert all(label in (*BUCKETS[name].labels, NOT_APPLICABLE) for name, label in item.buckets.items())


def test_rendered_turn_taking_is_close_to_the_meetings(speech_build):
    totals = np.zeros((2, 3))
    for item in (item for item in speech_build if item.partner_readers and not item.target_absent):
        roles = ("target", "partner")
        asked = [bridged((turn.start_s, turn.end_s) for turn in item.row.turns if turn.role == role) for role in roles]
        for number, talk in enumerate((asked, [talk_intervals(item.audio(role)) for role in roles])):
            taking = turn_taking(*talk)
            totals[number] += total_s(talk[0]), taking.overlap_s, len(taking.offsets_s) + len(taking.insertions_s)
    assert totals[1] == pytest.approx(totals[0], rel=0.2)


def test_the_dry_copies_are_the_source_utterances(speech_build, corpus):
    index = read_dry_index(speech_build.root)
    assert {
        phrase.utterance for item in speech_build for turn in item.row.turns for phrase in turn.phrases
    } <= index.keys()
    for name, entry in list(index.items())[::40]:
        copy = read_audio(speech_build.root / entry.file)[to_samples(entry.offset_s) :][: to_samples(entry.duration_s)]
        assert np.array_equal(copy, read_audio(next(corpus.speech.rglob(f"{name}.flac"))))


def test_no_stored_file_names_an_absolute_path(speech_build, corpus):
    for name in (
        "manifest.jsonl",
        "build_info.json",
        "selection.json",
        "attribution.csv",
        "listen.html",
        "dry/index.json",
    ):
        text = (speech_build.root / name).read_text()
        assert str(corpus.speech.parent) not in text and str(speech_build.root) not in text
