"""`rightvoice import --corpus`, on mocks in each corpus's layout, and on the real calls and meetings where they are."""

import csv
import io
import json

import numpy as np
import pytest
import soundfile
from support.made_up_calls import heard, mixed, turns_of, voice, write
from support.mock_corpora import plain_zip

import rightvoice
from rightvoice.audio import doubled
from rightvoice.data_sources.corpora import ami_audio
from rightvoice.data_sources.recordings import ami_meetings
from rightvoice.scoring.metrics.si_sdr import si_sdr

TURNS = turns_of("ann", "bob")
NAMES = ("ann", "bob", "cy", "di")


@pytest.fixture
def attempt(cli, tmp_path):
    return lambda *arguments: cli("import", "--corpus", *arguments, "--out", tmp_path / "set", "--jobs", 1)


@pytest.fixture
def imported(attempt, tmp_path):
    def run(*arguments):
        result = attempt(*arguments)
        assert result.exit_code == 0, result.stderr
        return rightvoice.open_build(tmp_path / "set")

    return run


def assert_labels_fit(build, names=None):
    for item in build:
        mixture = item.audio("mixture")
        for label in item.labels:
            for edge_s in (label.start_s, label.end_s - 0.1):
                assert heard(mixture, edge_s, edge_s + 0.1) == {names[label.speaker] if names else label.speaker}


def test_harper_valley_puts_both_sides_on_one_clock(tmp_path, imported):
    root, roles, late_s = tmp_path / "hv/data", {"ann": "agent", "bob": "caller"}, {"ann": 0.4, "bob": 0.0}
    for who, role in roles.items():
        write(root / "audio" / role / "c1.wav", voice(TURNS, who, rate=8_000)[round(late_s[who] * 8_000) :], 8_000)
    said = [
        {"speaker_role": roles[who], "start_ms": round(1000 * (start - late_s[who])), "offset_ms": round(1000 * start)}
        | {"duration_ms": 2000, "human_transcript": text, "transcript": "a machine's words"}
        for who, start, _, text in TURNS
    ]
    for folder, content in (
        ("transcript", said),
        ("metadata", {"agent": {"speaker_id": 4}, "caller": {"speaker_id": 9}}),
    ):
        (root / folder).mkdir()
        for call in ("c1", "c2"):
            (root / folder / f"{call}.json").write_text(json.dumps(content))
    build = imported("harper-valley", tmp_path / "hv", "--target", "caller")

    assert [(item.target_reader, heard(item.audio("target"))) for item in build] == [("9", {"bob"})]
    assert_labels_fit(build, {"4": "ann", "9": "bob"})
    assert build[0].labels[0].text == "turn number 0"
    assert "c2,,the audio of one side is missing" in (build.root / "left_out.csv").read_text()


def test_the_real_calls_have_the_crosstalk_that_their_table_gives(data, imported):
    root = data / "conversations/harper_valley"
    if not root.is_dir():
        pytest.skip("needs the real calls")
    build = imported("harper-valley", root, "--target", "agent")
    with (root / "calls.tsv").open() as file:
        expected = {row["sid"]: -float(row["agent_isolation_db"]) for row in csv.DictReader(file, delimiter="\t")}
    measured = {item.trial.recording: item.trial.crosstalk_db for item in build if not item.target_absent}
    assert measured == pytest.approx(expected, abs=1.5)


def wav(samples):
    soundfile.write(buffer := io.BytesIO(), samples, 16_000, format="WAV")
    return buffer.getvalue()


@pytest.fixture
def one_meeting(monkeypatch, tmp_path, mirror):
    """The annotations on the loopback mirror, with audio that has no checksum there either."""
    for module in (ami_audio, ami_meetings):
        monkeypatch.setattr(module, "TEST_MINUTES", {"ES2004a": 1})
    turns, agents = turns_of(*NAMES, seconds=60), dict(zip(NAMES, "ABCD", strict=True))
    seats = (
        f'<speaker channel="{3 - n}" nxt_agent="{agents[who]}" global_name="{who}"/>' for n, who in enumerate(NAMES)
    )
    files = {"corpusResources/meetings.xml": f'<r><meeting observation="ES2004a">{"".join(seats)}</meeting></r>'}
    for who, agent in agents.items():
        words = "".join(
            f'<w starttime="{a}" endtime="{b}">T_V_</w><w starttime="{b}" endtime="{b}" punc="true">.</w>'
            for speaker, a, b, _ in turns
            if speaker == who
        )
        files[f"words/ES2004a.{agent}.words.xml"] = f"<r>{words}</r>"
    mirror.publish({"ami_public_manual_1.6.2.zip": plain_zip(files)})
    mirror.files["ES2004a.Array1-01.wav"] = wav(mixed(turns, seconds=60))
    mirror.files |= {f"ES2004a.Headset-{3 - n}.wav": wav(voice(turns, who, 60)) for n, who in enumerate(NAMES)}
    return mirror


def test_ami_is_downloaded_and_has_the_headset_as_its_ceiling(one_meeting, attempt, imported):
    assert "Pass --yes" in attempt("ami").stderr and not one_meeting.requests
    name = "ES2004a.Headset-1.wav"
    one_meeting.faults[name] += [{"no_length": True, "cut_at": 5_000}, {"cut_at": 9_000}]
    assert "not a whole WAV file" in attempt("ami", "--yes").stderr
    build = imported("ami", "--yes")

    assert one_meeting.starts(name) == [0, 0, 9_000]
    assert build.imported.source == "AMI test meetings, distant microphone"
    assert {item.target_reader for item in build} == set(NAMES)
    assert_labels_fit(build)
    for item in build:
        assert item.stems == ("mixture", "sample", "headset") and item.duration_s <= 30
        assert heard(item.audio("headset")) == (set() if item.target_absent else {item.target_reader})
        assert {label.text for label in item.labels} == {"T V"}


def test_a_copy_of_ami_without_headsets(one_meeting, tmp_path, imported):
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy/ES2004a.Mix-Headset.wav").write_bytes(one_meeting.files["ES2004a.Array1-01.wav"])
    build = imported("ami-headset-mix", tmp_path / "copy", "--yes")

    assert build[0].stems == ("mixture", "sample")
    assert {name for name, _ in one_meeting.requests} == {"ami_public_manual_1.6.2.zip"}


@pytest.mark.parametrize("form", ["array", "close-talk", "cuts"])
def test_manifests_that_lhotse_wrote(tmp_path, imported, form):
    lhotse = pytest.importorskip("lhotse")
    close = form == "close-talk"
    channels = [voice(TURNS, "bob"), voice(TURNS, "ann")] if close else [mixed(TURNS), np.zeros(640_000)]
    write(tmp_path / "m.wav", np.stack(channels, axis=1))
    recordings = lhotse.RecordingSet([lhotse.Recording.from_file(tmp_path / "m.wav")])
    word = lhotse.supervision.AlignmentItem
    supervisions = lhotse.SupervisionSet(
        [
            lhotse.SupervisionSegment(
                *(str(start), "m", start, 2, int(who == "ann") if close else [0, 1], text),
                speaker=who,
                alignment={"word": [word("first", start, 1), word("second", start + 1, 1)]} if form == "cuts" else None,
            )
            for who, start, _, text in TURNS
        ]
    )
    if form == "cuts":
        cuts = lhotse.CutSet.from_manifests(recordings, supervisions)
        lhotse.CutSet([cut.truncate(offset=5.25, duration=30) for cut in cuts]).to_file(tmp_path / "cuts.jsonl.gz")
    else:
        recordings.to_file(tmp_path / "x_recordings_dev.jsonl.gz")
        supervisions.to_file(tmp_path / "x_supervisions_dev.jsonl.gz")
    build = imported("lhotse", tmp_path / ("cuts.jsonl.gz" if form == "cuts" else "x_supervisions_dev.jsonl.gz"))

    assert (len(build), build.imported.stems) == (2, close)
    assert build.imported.labels == ("words" if form == "cuts" else "segments")
    assert_labels_fit(build)
    spans = build[0].trial.source_spans_s
    assert (spans[0][0], spans[-1][1]) == ((5.25, 35.25) if form == "cuts" else (0, 40))
    assert not close or heard(build[0].audio("target")) == {"ann"}


def test_a_lhotse_command_is_not_run(tmp_path, attempt):
    source = {"type": "command", "channels": [0], "source": f"touch {tmp_path / 'ran'}"}
    supervision = {"id": "s", "recording_id": "m", "start": 0, "duration": 9, "speaker": "a"}
    cut = {"id": "c", "duration": 9, "supervisions": [supervision], "recording": {"id": "m", "sources": [source]}}
    (tmp_path / "cuts.jsonl").write_text(json.dumps(cut))

    assert "comes from a command, not a file" in attempt("lhotse", tmp_path / "cuts.jsonl").stderr
    assert not (tmp_path / "ran").exists()


def libri2mix(root, rate):
    """White noise for voices: it fills the band to its very top, where resampling would show."""
    rng, names = np.random.default_rng(0), ("1-10-0_2-20-0", "2-21-0_1-11-0")
    for name in names:
        parts = {
            part: rng.normal(0, level, 3 * rate + 1) for part, level in (("s1", 0.1), ("s2", 0.05), ("noise", 0.03))
        }
        for part, samples in (
            parts | {"mix_clean": parts["s1"] + parts["s2"], "mix_both": sum(parts.values())}
        ).items():
            write(root / part / f"{name}.wav", samples, rate)
    lines = [f"{a} {a.split('_')[n]} s{2 - n}/{b}" for a, b in (names, names[::-1]) for n in (0, 1)]
    (root / "list").write_text("\n".join(lines))
    return names


@pytest.mark.parametrize(("rate", "mixtures"), [(8_000, "mix_both"), (8_000, "mix_clean"), (16_000, "mix_clean")])
def test_librimix_si_sdr_is_the_published_one(tmp_path, imported, rate, mixtures):
    published = pytest.importorskip("torchmetrics.functional.audio").scale_invariant_signal_distortion_ratio
    torch = pytest.importorskip("torch")
    names = libri2mix(root := tmp_path / "min/test", rate)
    build = imported("librimix", root / mixtures, "--samples", root / "list")

    def native(part, name):
        return soundfile.read(root / part / f"{name}.wav", dtype="float32")[0]

    assert sorted(item.id for item in build) == [f"{name}_{role}" for name in names for role in ("s1", "s2")]
    assert np.array_equal(build[0].audio("sample")[:: 16_000 // rate], native("s2", names[1]))
    for item in build:
        name, role = item.id.rsplit("_", 1)
        mixture, target = native(mixtures, name), native(role, name)
        assert np.array_equal(item.audio("target")[:: 16_000 // rate], target)
        assert item.has("background") == (mixtures == "mix_both")
        output = target + np.float32(0.03) * np.diff(mixture, prepend=np.float32(0))
        for ours, theirs in ((item.audio("mixture"), mixture), (doubled(output) if rate == 8_000 else output, output)):
            expected = float(published(torch.tensor(theirs), torch.tensor(target), zero_mean=True))
            assert si_sdr(ours, item.audio("target")) == pytest.approx(expected, abs=0.005)


def test_librimix_asks_which_mixtures_and_checks_the_list(tmp_path, attempt):
    names = libri2mix(root := tmp_path / "test", 8_000)
    assert "it is not mix_clean or mix_both" in attempt("librimix", root).stderr
    assert "no list of enrollments" in attempt("librimix", root / "mix_both").stderr
    (root / "list").write_text(f"{names[0]} 1-10-0 s1/{names[1]}")
    assert (
        "line 1: its enrollment is not by reader 1"
        in attempt("librimix", root / "mix_both", "--samples", root / "list").stderr
    )
