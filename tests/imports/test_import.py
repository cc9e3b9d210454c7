"""`rightvoice import` on a user's recordings, and the commands that then take the set."""

import json
import shutil

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.made_up_calls import CALLS, assert_true_to_its_labels, heard, mixed, voice, write, write_labels

import rightvoice
from rightvoice.builder.recorded import writing
from rightvoice.builder.recorded.planning import plan_trials
from rightvoice.data_sources.recordings.records import LabelledRecording, Recordings
from rightvoice.formats.timed_text import Segment


def test_each_speaker_is_the_target_and_gives_up_a_few_seconds(calls, imported):
    before = {path: path.read_bytes() for path in calls.rglob("*.*")}
    build = imported()

    assert [item.target_reader for item in build] == ["one/ann", "one/bob", "three/di", "three/ed", "two/ann", "two/cy"]
    assert_true_to_its_labels(build)
    assert (build.info, build.imported.labels, build.imported.stems) == (None, "segments", False)
    for item in build:
        assert (item.stems, item.turns, item.narrowband) == (("mixture", "sample"), (), None)
        assert item.duration_s == 32 and len(item.labels) == len(CALLS["one"]) - 4
    assert len(list((build.root / "audio").iterdir())) <= 3 + 6
    assert before == {path: path.read_bytes() for path in before}
    with pytest.raises(rightvoice.RightVoiceError, match="has no `target` stem"):
        build[0].audio("target")


def test_global_names_give_other_recordings_samples_absent_trials_and_triples(calls, imported):
    build = imported("--global-speakers")

    assert_true_to_its_labels(build)
    anns = [item.trial for item in build if item.target_reader == "ann" and not item.target_absent]
    assert {(trial.recording, trial.sample_recording) for trial in anns} == {("one", "two"), ("two", "one")}
    assert (build.imported.counts.absent, build.imported.counts.swap_triples) == (3, 3)
    triple = [item for item in build if item.swap and item.swap.triple == 0]
    assert [(item.swap.role, item.target_absent) for item in triple] == [("a", False), ("b", False), ("absent", True)]
    assert len({item.path("mixture") for item in triple}) == 1


def test_a_sample_never_comes_from_the_same_talk_on_another_microphone(calls, imported):
    write(calls / "audio/far.wav", mixed(CALLS["one"], level=0.05))
    write_labels(calls / "labels.csv", {"one": CALLS["one"], "far": CALLS["one"]})

    assert {item.trial.sample_source for item in imported("--global-speakers")} == {"same recording"}


def test_doubtful_names_and_missing_text_are_noted(calls, imported):
    roles = {"ann": "agent", "di": "agent"}
    write_labels(
        calls / "labels.csv",
        {
            name: [(roles.get(who, who), a, b, text * (a < 20)) for who, a, b, text in own]
            for name, own in CALLS.items()
        },
    )
    notes = " ".join(imported("--global-speakers").imported.notes)

    assert "Each of the names agent is taken for one person" in notes and "speech has no text" in notes


def test_clips_and_chosen_targets(calls, imported):
    build = imported("--clip-s", 12, "--target", "ANN")

    assert {item.target_reader for item in build} == {"one/ann", "two/ann"}
    assert all(6 <= item.duration_s <= 12 for item in build)
    assert_true_to_its_labels(build)
    assert "three,,it has no target" in (build.root / "left_out.csv").read_text()


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(-100, 200), st.integers(0, 500)), min_size=5, max_size=50),
    st.sampled_from([None, 5, 20]),
    st.booleans(),
)
def test_a_sample_is_of_one_voice_and_is_never_scored(steps, clip_s, with_text):
    labels, now = [], 0
    for number, (speaker, pause, length) in enumerate(steps):
        start = max(now + pause, 0)
        labels.append(Segment(speaker, start / 100, (now := start + length) / 100, f"w{number}" if with_text else None))
    duration_s = max(label.end_s for label in labels) + 1
    found = Recordings("", (LabelledRecording("r", (), tuple(labels)),))
    trials, left_out = plan_trials(found, {"r": duration_s}, (), clip_s)

    def overlap(spans, others):
        return any(min(a[1], b[1]) - max(a[0], b[0]) > 1e-6 for a in spans for b in others)

    assert {label.speaker for label in labels} <= {t.enrollment.speaker for t in trials} | {e.speaker for e in left_out}
    for audio, enrollment, absent, _ in trials:
        assert not overlap(enrollment.spans, audio.spans)
        assert not overlap(enrollment.spans, [label[1:3] for label in labels if label.speaker != enrollment.speaker])
        assert overlap(audio.spans, [label[1:3] for label in labels if label.speaker == enrollment.speaker]) != absent
        if with_text:
            lengths = {
                label.text: label.end_s - label.start_s for label in labels if overlap([label[1:3]], audio.spans)
            }
            kept = {label.text: label.end_s - label.start_s for label in audio.labels if label.end_s > label.start_s}
            assert kept == pytest.approx(lengths, abs=0.002)


def test_given_samples_leave_the_recording_whole(calls, imported, attempt):
    for name, speaker in (("one/ann", "ann"), ("two_ann", "ann"), ("bob", "bob")):
        write(calls / "samples" / f"{name}.flac", voice([(speaker, 0, 4, "")], speaker, 4, 44_100), 44_100)
    build = imported("--samples", calls / "samples")

    assert_true_to_its_labels(build)
    assert [(item.trial.sample_source, item.duration_s) for item in build][:2] == [("given", 40)] * 2
    (calls / "samples/two_ann.flac").rename(calls / "samples/ann.flac")
    assert "Pass --global-speakers" in attempt("--samples", calls / "samples", out="other").stderr


@pytest.mark.parametrize("layout", ["stereo", "call_{}.wav", "{}/call.flac", "call/{}.wav"])
def test_a_channel_for_each_speaker_gives_stems_and_crosstalk(tmp_path, imported, layout):
    ann, bob = (voice(CALLS["one"], who, rate=8_000, level=0.95) for who in ("ann", "bob"))
    sides = {"left": bob + 0.1 * ann, "right": ann + 0.01 * bob}
    if layout == "stereo":
        write(tmp_path / "audio/call.wav", np.stack(list(sides.values()), axis=1), 8_000)
    for side in sides if layout != "stereo" else ():
        write(tmp_path / "audio" / layout.format(side), sides[side], 8_000)
    write_labels(tmp_path / "labels.csv", {"call": CALLS["one"]})
    build, mixed_down = imported(), imported("--mix-down", out="mixed")

    assert [item.trial.crosstalk_db for item in build] == pytest.approx([-40, -20], abs=0.2)
    assert build.imported.crosstalk.worst_db == pytest.approx(-20, abs=0.2)
    for item, other, target, partner in zip(build, mixed_down, ("ann", "bob"), ("bob", "ann"), strict=True):
        assert (heard(item.audio("target")), heard(item.audio("partner"))) == ({target}, {partner})
        assert np.array_equal(item.audio("mixture"), item.audio("target") + item.audio("partner"))
        assert item.narrowband and other.stems == ("mixture", "sample")
        assert other.hashes["mixture"] == item.hashes["mixture"]


def test_two_microphones_in_a_room_are_not_stems(tmp_path, imported):
    ann, bob = (voice(CALLS["one"], who) for who in ("ann", "bob"))
    write(tmp_path / "audio/call.wav", np.stack([ann + 0.6 * bob, bob + 0.6 * ann], axis=1))
    write_labels(tmp_path / "labels.csv", {"call": CALLS["one"]})
    build = imported()

    assert not build.imported.stems and any("were averaged" in note for note in build.imported.notes)
    assert_true_to_its_labels(build)


def test_a_call_without_channels_among_calls_with_them_is_left_out(calls, imported):
    for name in ("one", "two"):
        sides = [voice(CALLS[name], turn[0]) for turn in CALLS[name][:2]]
        write(calls / "audio" / f"{name}.wav", np.stack(sides, axis=1))
    build = imported()

    assert all(item.has("target") for item in build) and len(build) == 4
    assert 'three,,"it has no channel for each speaker' in (build.root / "left_out.csv").read_text()


def test_a_video_file_and_labels_without_text(tmp_path, imported):
    (tmp_path / "audio").mkdir()
    with av.open(str(tmp_path / "audio/call.mp4"), "w") as file:
        stream = file.add_stream("aac", 22_050, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.float32([mixed(CALLS["one"], rate=22_050)]), "fltp", "mono")
        frame.sample_rate = 22_050
        file.mux([*stream.encode(frame), *stream.encode()])
    lines = (f"SPEAKER call 1 {start} 2 <NA> <NA> {who} <NA> <NA>\n" for who, start, _, _ in CALLS["one"])
    (tmp_path / "call.rttm").write_text("".join(lines))
    build = imported(labels="call.rttm")

    assert build.imported.labels == "activity" and {label.text for label in build[0].labels} == {None}
    assert_true_to_its_labels(build)


def test_what_an_stm_file_bars_from_scoring_is_cut_out(calls, imported):
    lines = [f"one 1 {who} {start} {end} {text}" for who, start, end, text in CALLS["one"] if end < 30]
    (calls / "one.stm").write_text("\n".join([*lines, "one 1 x 30 40 ignore_time_segment_in_scoring"]))
    build = imported(labels="one.stm")

    assert len(build) == 2 and build[0].trial.source_spans_s[-1][1] == 30


@pytest.mark.parametrize(
    ("labels", "flags", "message"),
    [
        ({"four": CALLS["one"]}, (), "is named for four"),
        ({"one": [("ann", 1000, 3000, "in ms")]}, (), "line 2: 1000 to 3000 s is outside the 40.0 s of one"),
        ({"one": [("ann", 0, 0, "yes")]}, (), "have no times"),
        ({"one": CALLS["one"][:2]}, (), "no speaker can be a target"),
        (CALLS, ("--target", "zed"), "Choose from ann, bob"),
        (CALLS, ("--clip-s", "nan"), "Give 5 seconds or more"),
        (CALLS, ("--corpus", "lhotse"), "either --audio, or --corpus"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(calls, attempt, labels, flags, message):
    write_labels(calls / "labels.csv", labels)
    result = attempt(*flags)

    assert result.exit_code == 2 and message in result.stderr
    assert not (calls / "set").exists()


def test_an_import_repeats_resumes_verifies_and_mends(calls, cli, imported, attempt, monkeypatch):
    whole, cut_recording, cut = imported(out="audio/whole"), writing.cut_recording, []

    def stop_at_the_second(*arguments):
        cut.append(arguments)
        if len(cut) == 2:
            raise KeyboardInterrupt
        return cut_recording(*arguments)

    monkeypatch.setattr(writing, "cut_recording", stop_at_the_second)
    assert attempt().exit_code == 130
    assert "the import is not finished" in cli("verify", "--build", calls / "set").stderr
    build = imported()
    assert len(cut) == 4 and build.id == whole.id and build.imported == whole.imported

    build = rightvoice.open_build(shutil.move(build.root, calls / "moved"))
    write(build[0].path("mixture"), np.zeros(16_000))
    result = cli("verify", "--build", build.root, "--jobs", 1)
    assert result.exit_code == 1 and result.stdout.count("its samples differ") == 1
    build[0].path("mixture").unlink()
    assert imported(out="moved").id == whole.id and len(cut) == 5
    assert cli("verify", "--build", build.root, "--jobs", 1).exit_code == 0

    assert "imported from other audio, labels or options" in attempt("--clip-s", 10, out="moved").stderr
    assert "it holds other files" in attempt(out="audio").stderr
    write_labels(calls / "labels.csv", CALLS | {"one": [(*turn[:3], "other words") for turn in CALLS["one"]]})
    assert imported(out="other").id != whole.id
    manifest = build.root / "manifest.jsonl"
    manifest.write_text("".join(manifest.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(rightvoice.RightVoiceError, match="it lists 5 items"):
        rightvoice.open_build(build.root)


def test_run_probe_and_export_need_no_stems(calls, cli, imported):
    build = imported()
    on = ("--build", build.root)
    result = rightvoice.run(build, "pitch-gate", outputs=calls / "out", jobs=1)
    assert result.made == len(build) and not result.failures
    assert cli("probe", "pitch-gate", *on).exit_code == 0

    for form in ("flat", "huggingface", "lhotse"):
        assert cli("export", *on, "--format", form, "--out", calls / form).exit_code == 0
    assert len(list((calls / "flat").iterdir())) == 2 * len(build)
    row = json.loads((calls / "huggingface/test/metadata.jsonl").read_text().splitlines()[0])
    assert "target_file_name" not in row and row["labels"][0]["text"] == build[0].labels[0].text
    lhotse = pytest.importorskip("lhotse")
    cuts = lhotse.CutSet.from_file(calls / "lhotse/cuts.jsonl.gz").to_eager()
    lhotse.validate(cuts)
    assert [each.text for each in cuts[0].supervisions] == [label.text for label in build[0].labels]


def test_the_api_imports_as_the_command_does(calls, imported):
    sources = {"audio": calls / "audio", "labels": str(calls / "labels.csv")}
    build = rightvoice.import_recordings(out=calls / "called", target="ann", global_speakers=True, jobs=1, **sources)
    assert build.id == imported("--target", "ann", "--global-speakers").id != imported(out="all").id
