"""Recordings and labels as they really come: each is read rightly, or refused with its cause."""

import io
import json

import numpy as np
import pytest
import soundfile
from support.encoded_audio import encode
from support.made_up_calls import CALLS, assert_true_to_its_labels, heard, voice, write, write_labels

import rightvoice
from rightvoice.audio import read_audio
from rightvoice.builder.recorded import writing
from rightvoice.data_sources.demo.sources import demo_speech

# Turns of unlike lengths, so that they fit the sound in one way only.
TURNS = [
    (who, start, end, "some words")
    for who, start, end in (
        *(("ann", 2, 4.5), ("bob", 5.5, 8.5), ("ann", 10, 13.5), ("bob", 14, 16)),
        *(("ann", 17.5, 19.5), ("bob", 21, 24.5), ("ann", 25, 26)),
    )
]
SECONDS = 32
ANN, BOB = (voice(TURNS, who, SECONDS) for who in ("ann", "bob"))
MUSIC = voice([("ed", 26, SECONDS, "")], "ed", SECONDS, level=0.4)


@pytest.fixture(autouse=True)
def labels(tmp_path):
    write_labels(tmp_path / "labels.csv", {"call": TURNS})


@pytest.fixture
def audio(tmp_path):
    return tmp_path / "audio"


def assert_stems(build):
    assert_true_to_its_labels(build)
    for item in build:
        assert heard(item.audio("target")) == {item.target_reader.rpartition("/")[2]}
        parts = [item.audio(stem) for stem in ("target", "partner", "background") if item.has(stem)]
        assert np.array_equal(item.audio("mixture"), sum(parts))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("call.webm", {"holes": [(0.5, 1.8), (8.7, 9.8), (19.7, 20.8)]}),
        ("call.wav", {"format": "webm"}),
        ("call.wav", {"codec": "g722"}),
        ("call.sln16", {"codec": "pcm_s16le", "format": "s16le"}),
        ("call.dat", {"codec": "flac", "format": "flac"}),
        ("call", {"codec": "pcm_s16le", "format": "wav"}),
    ],
)
def test_turns_stay_on_their_labels_whatever_holds_the_audio(audio, imported, name, settings):
    encode(audio / name, ANN + BOB, **settings)
    build = imported()

    assert_true_to_its_labels(build)
    assert len(build) == 2 and build[0].trial.source_spans_s[-1][1] == pytest.approx(SECONDS, abs=0.02)


def test_raw_samples_of_no_known_kind_are_named_with_the_reason(audio, attempt):
    encode(audio / "call.raw", ANN + BOB, codec="pcm_s16le", format="s16le")
    assert "call.raw: it has no header, so its rate and coding are not known" in attempt().stderr


def test_a_track_for_each_side_gives_stems(audio, imported):
    encode(audio / "call.mkv", ANN, BOB, codec="flac")
    assert_stems(imported())


def test_a_sample_in_an_mp3_without_its_length_is_whole(audio, tmp_path, imported):
    write(audio / "call.wav", ANN + BOB)
    sample = np.r_[np.random.default_rng(0).normal(0, 0.02, 8_000), voice([("ann", 0, 7, "")], "ann", 7)]
    soundfile.write(
        buffer := io.BytesIO(), sample, 16_000, format="MP3", bitrate_mode="VARIABLE", compression_level=0.3
    )
    data = buffer.getvalue()
    (tmp_path / "samples").mkdir()
    (tmp_path / "samples/ann.mp3").write_bytes(data[data.index(b"\xff\xf3", data.index(b"Xing")) :])

    assert len(imported("--samples", tmp_path / "samples")[0].audio("sample")) / 16_000 == pytest.approx(7.5, abs=0.15)


@pytest.mark.parametrize(
    "music", [MUSIC, voice([("ed", 4.5, 10, "")], "ed", SECONDS, level=0.4)], ids=["last", "under bob"]
)
def test_hold_music_is_background_and_no_part_of_the_target(audio, imported, music):
    write(audio / "call.wav", np.stack([ANN + music, BOB], axis=1))
    build = imported()
    ann = build[0]
    exact = np.concatenate([ANN[round(a * 16_000) : round(b * 16_000)] for a, b in ann.trial.source_spans_s])

    assert np.sum((ann.audio("target") - exact) ** 2) < 1e-3 * np.sum(exact**2)
    assert np.array_equal(ann.audio("mixture"), ann.audio("target") + ann.audio("partner") + ann.audio("background"))
    assert heard(ann.audio("background")) == {"ed"} and "such as hold music" in " ".join(build.imported.notes)


def test_speech_with_no_label_is_not_called_background(audio, imported):
    speech = demo_speech()
    said = np.concatenate([read_audio(speech.root / each.file) for each in speech.utterances[:3]]) / 2
    write(audio / "call.wav", np.stack([np.r_[ANN, said], np.r_[BOB, 0 * said]], axis=1))
    build = imported()
    write(audio / "call.wav", np.r_[ANN + BOB, said])

    assert build[0].duration_s < SECONDS and "Those stretches are not scored" in " ".join(build.imported.notes)
    assert "speech has no label, and so counts as silence" in " ".join(imported(out="mono").imported.notes)


@pytest.mark.parametrize("given", ["labels", "labels/call.csv"])
def test_only_the_regions_of_a_uem_are_scored(audio, tmp_path, imported, given):
    write(audio / "call.wav", ANN + BOB)
    (tmp_path / "labels").mkdir()
    write_labels(tmp_path / "labels/call.csv", {"call": TURNS[:5]})
    (tmp_path / "labels/call.uem").write_text("call 1 1 9\ncall.wav 1 9.5 20\nanother 1 0 5\n")
    spans = imported(labels=given)[0].trial.source_spans_s

    assert (spans[0][0], spans[-1][1]) == (1, 20) and not any(a < 9.25 < b for a, b in spans)


@pytest.mark.parametrize(("start_s", "end_s"), [(1.5, SECONDS), (1, 29), (0, 28)])
def test_a_leg_that_is_shorter_is_placed_by_the_labels(audio, imported, start_s, end_s):
    write(audio / "call_a.wav", ANN[round(start_s * 16_000) : end_s * 16_000])
    write(audio / "call_b.wav", BOB)
    build = imported()

    assert_stems(build)
    assert imported("--mix-down", out="mixed")[0].hashes["mixture"] == build[0].hashes["mixture"]


@pytest.mark.parametrize("flags", [(), ("--mix-down",)])
def test_a_leg_that_fits_nowhere_is_refused_with_both_lengths(audio, attempt, flags):
    write(audio / "call_a.wav", ANN[5 * 16_000 : 9 * 16_000])
    write(audio / "call_b.wav", BOB)
    result = attempt(*flags)

    assert result.exit_code == 2 and "4.0 s and 32.0 s" in result.stderr and "--mix-down" not in result.stderr


@pytest.mark.parametrize("header", ["start,end,channel,speaker", "start,end,channel,other"])
def test_one_name_on_two_channels_is_two_speakers(audio, tmp_path, imported, header):
    write(audio / "call.wav", np.stack([ANN, BOB], axis=1))
    rows = (f"{start},{end},{int(who == 'bob')},0" for who, start, end, _ in TURNS)
    (tmp_path / "call.csv").write_text("\n".join([header, *rows]))

    assert [heard(item.audio("target")) for item in imported(labels="call.csv")] == [{"ann"}, {"bob"}]


def test_the_caller_has_a_stem_though_two_agents_share_the_other_channel(audio, tmp_path, imported):
    turns = [("cy", *turn[1:]) if turn[0] == "ann" and turn[1] > 15 else turn for turn in TURNS]
    write(audio / "call.wav", np.stack([voice(turns, "ann", SECONDS) + voice(turns, "cy", SECONDS), BOB], axis=1))
    write_labels(tmp_path / "labels.csv", {"call": turns})
    build = imported("--target", "bob")

    assert_stems(build)
    assert heard(build[0].audio("partner")) == {"ann", "cy"} and "--channel" in " ".join(build.imported.notes)


@pytest.mark.parametrize("layout", ["files", "channels"])
def test_legs_beside_their_mix_give_stems_and_count_once(audio, imported, layout):
    for name, samples in (
        {"call": (ANN + BOB) / 2, "call-in": BOB, "call-out": ANN}.items() if layout == "files" else ()
    ):
        write(audio / f"{name}.wav", samples)
    if layout == "channels":
        write(audio / "call.wav", np.stack([(ANN + BOB) / 2, ANN, BOB], axis=1))
    build = imported()

    assert_stems(build)
    assert not build[0].has("background")


def test_other_files_that_begin_with_the_name_are_not_taken_for_legs(audio, imported):
    for name, samples in {"call": ANN + BOB, "call-denoised": ANN + BOB, "call-2": MUSIC}.items():
        write(audio / f"{name}.wav", samples)
    build = imported()

    assert not build.imported.stems and "call-2.wav,,it is not one side" in (build.root / "left_out.csv").read_text()
    assert_true_to_its_labels(build)


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        (np.r_[np.zeros(32_000), ANN + BOB], 16_000, "it comes 2.0 s later"),
        (np.roll(np.stack([ANN, BOB], axis=1), -24_000, axis=0), 16_000, "it comes 1.5 s earlier"),
        (ANN + BOB, 8_000, "it is 2 times as slow, so check its sample rate"),
        (ANN, 16_000, "the labels of bob cover silence: that side of the call seems to be missing"),
        (MUSIC, 16_000, "the labels may be another recording's"),
        (0 * ANN, 16_000, "it is silent throughout"),
    ],
)
def test_labels_that_cover_silence_are_refused_with_the_likely_cause(audio, attempt, samples, rate, cause):
    write(audio / "call.wav", samples + np.random.default_rng(0).normal(0, 1e-3 * samples.any(), samples.shape), rate)
    result = attempt()
    assert result.exit_code == 2 and cause in result.stderr


def test_the_other_recordings_are_imported_all_the_same(calls, imported):
    write(calls / "audio/two.wav", voice(CALLS["two"], "ann"))
    write_labels(calls / "labels.csv", CALLS)
    build = imported()

    assert {item.trial.recording for item in build} == {"one", "three"}
    assert "Left out: 1 of 3 recordings. two: the labels of cy cover silence" in build.imported.notes[0]


def test_a_table_in_a_folder_is_refused_as_it_is_alone_and_unused_columns_are_named(audio, tmp_path, attempt):
    write(audio / "call.wav", ANN + BOB)
    rows = "".join(f"\n{who},{start},{end},{text}" for who, start, end, text in TURNS)
    (audio / "call.csv").write_text("speaker,start,end,transcript_text" + rows)
    (audio / "log.csv").write_text("call,start time,duration\ncall,2026-01-05 10:00,32")
    notices = attempt(labels="audio").stderr
    assert "these columns are not used: transcript_text" in notices and "log.csv" in notices

    (audio / "other.csv").write_text("role,start,end,text" + rows)
    assert "other.csv: no line near the top names the column speaker" in attempt(labels="audio", out="b").stderr


def lhotse_cut(audio, name, turns, late_s=0.0):
    """Its words are `late_s` after their supervisions, as `save_audios` leaves those of a cut that started then."""
    supervisions = [
        {"id": f"{name}{start}", "recording_id": name, "start": start, "duration": end - start, "speaker": who}
        | {
            "text": text,
            "alignment": {"word": [[word, start + late_s + n / 2, 0.5] for n, word in enumerate(text.split())]},
        }
        for who, start, end, text in turns
    ]
    source = {"type": "file", "channels": [0], "source": str(audio / "call.wav")}
    recording = {"id": name, "sources": [source], "duration": SECONDS}
    return json.dumps({"id": name, "duration": SECONDS, "supervisions": supervisions, "recording": recording})


@pytest.fixture
def from_lhotse(cli, tmp_path):
    def run(*cuts):
        (tmp_path / "cuts.jsonl").write_text("\n".join(cuts))
        result = cli("import", "--corpus", "lhotse", tmp_path / "cuts.jsonl", "--out", tmp_path / "set", "--jobs", 1)
        assert result.exit_code == 0, result.stderr
        return rightvoice.open_build(tmp_path / "set")

    return run


@pytest.mark.parametrize("late_s", [3, 600])
def test_words_that_lhotse_left_on_the_old_clock_give_way_to_their_supervisions(audio, from_lhotse, late_s):
    write(audio / "call.wav", ANN + BOB + voice([("bob", 0, 1, "")], "bob", SECONDS))
    build = from_lhotse(lhotse_cut(audio, "c", [("bob", -4, 1, "mostly before the cut"), *TURNS], late_s))

    assert build.imported.labels == "segments" and build[0].trial.source_spans_s[0][0] == 1
    assert {label.text for label in build[0].labels} == {"some words"}
    assert_true_to_its_labels(build)


def test_the_devices_of_one_meeting_are_one_cluster(audio, from_lhotse):
    write(audio / "call.wav", ANN + BOB)
    names = ("MTG_1_sc_a", "MTG_1_mc_b", "MTG_2_sc_a", "near", "far")
    texts = ("one", "one too", "two", "three", "three")
    build = from_lhotse(
        *(
            lhotse_cut(audio, name, [(*turn[:3], text) for turn in TURNS], 9)
            for name, text in zip(names, texts, strict=True)
        )
    )

    assert len(build) == 10 and len({item.clusters for item in build}) == 3


def test_a_second_import_into_the_folder_is_refused_while_the_first_runs(audio, attempt, imported, monkeypatch):
    write(audio / "call.wav", ANN + BOB)
    cut_recording, second = writing.cut_recording, []

    def start_another(*arguments):
        monkeypatch.undo()
        second.append(attempt("--clip-s", 10))
        return cut_recording(*arguments)

    monkeypatch.setattr(writing, "cut_recording", start_another)
    assert_true_to_its_labels(imported())
    assert second[0].exit_code == 2 and "another import is writing to it" in second[0].stderr


@pytest.mark.parametrize("name", ["manifest.jsonl", "import_info.json", "left_out.csv"])
@pytest.mark.parametrize("beside", ["nothing", ".import"])
def test_a_file_of_the_users_is_never_replaced(audio, tmp_path, attempt, name, beside):
    write(audio / "call.wav", ANN + BOB)
    (tmp_path / "set" / beside.removeprefix("nothing")).mkdir(parents=True)
    (tmp_path / "set" / name).write_text("{}")

    assert attempt().exit_code == 2 and (tmp_path / "set" / name).read_text() == "{}"


def test_a_set_that_an_earlier_release_made_otherwise_stays_as_it_is(audio, attempt, imported, monkeypatch):
    write(audio / "call.wav", np.stack([ANN + MUSIC, BOB], axis=1))
    with monkeypatch.context() as earlier:
        earlier.setattr(writing, "IMPORTER_VERSION", 1)
        earlier.setattr("rightvoice.builder.recorded.channels.stray_sound", lambda *_: [])
        before = imported()
    files = sorted((before.root / "audio").iterdir())

    assert "as an earlier release imported it" in attempt().stderr
    assert rightvoice.open_build(before.root).imported == before.imported
    assert sorted((before.root / "audio").iterdir()) == files
