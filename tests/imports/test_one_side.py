"""`rightvoice import --channel`: one side of each call as the target, with or without labels."""

from functools import cache

import numpy as np
import pytest
from support.made_up_calls import write

import rightvoice
from rightvoice.audio import amplitude, read_audio, resample, speech_level_db
from rightvoice.builder.recorded import agreement
from rightvoice.data_sources.demo.sources import demo_speech

RATE, SECONDS = 8_000, 60
CALLER_S, AGENT_S = (4, 12, 44, 52), (0.5, 8, 48)
TURN_S = 2.5


@cache
def phrases(sex, number=0):
    """A demo voice at 8 kHz and -26 dBFS, in pieces of `TURN_S`."""
    speech = demo_speech()
    reader = [each for each in speech.readers if each.sex == sex][number]
    said = (read_audio(speech.root / each.file) for each in speech.utterances if each.reader == reader.id)
    long = [samples[3_200:] for samples in said if len(samples) > (TURN_S + 0.5) * 16_000][:8]
    return [
        resample(each, 16_000, RATE)[: int(TURN_S * RATE)] * amplitude(-26 - speech_level_db(each)) for each in long
    ]


def line(starts_s, sex="female", number=0):
    samples = np.zeros(SECONDS * RATE)
    for at, start_s in enumerate(starts_s):
        samples[int(start_s * RATE) :][: int(TURN_S * RATE)] = phrases(sex, number)[at % len(phrases(sex, number))]
    return samples


def music(start_s, end_s):
    """Chords that change twice a second."""
    times = np.arange(SECONDS * RATE) / RATE
    root_hz = 220 * 2 ** (np.array([0, 5, 7, 3])[(times * 2).astype(int) % 4] / 12)
    return (
        0.03
        * sum(np.sin(2 * np.pi * root_hz * step * times) for step in (1, 1.26, 1.5, 2))
        * (times >= start_s)
        * (times < end_s)
    )


@pytest.fixture
def call(tmp_path):
    def write_call(caller=None, agent=None, name="call"):
        sides = [line(AGENT_S, "male") if agent is None else agent, line(CALLER_S) if caller is None else caller]
        noise = np.random.default_rng(0).normal(0, amplitude(-70), (SECONDS * RATE, 2))
        write(tmp_path / f"audio/{name}.wav", np.stack(sides, axis=1) + noise, RATE, subtype="ULAW")

    return write_call


def kept_s(build):
    """The middles of the seconds of the call that are in an untouched item."""
    spans = [span for item in build if item.added.kind == "none" for span in item.trial.source_spans_s]
    return {second for second in range(SECONDS) if any(a <= second + 0.5 < b for a, b in spans)}


def turn_starts_s(build):
    """On the call's clock. A breath within a turn does not start another."""
    starts = []
    for item in (item for item in build if item.added.kind == "none"):
        clock = np.concatenate([np.arange(a, b, 0.01) for a, b in item.trial.source_spans_s])
        starts += [clock[round((label.start_s - item.added.lead_s) * 100)] for label in item.labels]
    return [start for before, start in zip([-9, *starts], starts, strict=False) if start - before > TURN_S]


def test_the_channel_alone_is_the_target_and_its_turns_come_from_the_vad(call, imported):
    call()
    build = imported("--channel", 1, labels=None)

    assert turn_starts_s(build) == pytest.approx(CALLER_S, abs=0.25)
    assert not kept_s(build) & set(range(19, 40)) and {2, 9, 16, 42} <= kept_s(build)
    assert build.imported.labels == "activity" and "cannot be detected" in " ".join(build.imported.notes)
    for item in build:
        assert np.array_equal(item.audio("mixture"), item.audio("target")) and item.narrowband
        talking = np.zeros(len(item.audio("target")), dtype=bool)
        for label in item.labels:
            talking[max(0, int((label.start_s - 0.2) * 16_000)) : int((label.end_s + 0.2) * 16_000)] = True
        assert np.abs(item.audio("target")[~talking]).max() < 0.01


def test_a_mono_file_of_one_speaker_needs_no_channel(tmp_path, imported):
    write(tmp_path / "audio/a.wav", line(CALLER_S), RATE)
    write(tmp_path / "audio/saved twice.wav", np.stack([line(CALLER_S)] * 2, axis=1), RATE)
    assert imported(labels=None).imported.recordings == 2


def test_hold_music_and_a_fainter_voice_are_left_out(call, imported):
    call(line(CALLER_S) + music(16, 30) + amplitude(-22) * line([39.5], "male"))
    build = imported("--channel", 1, labels=None)
    left_out = (build.root / "left_out.csv").read_text()

    assert turn_starts_s(build) == pytest.approx(CALLER_S, abs=0.25)
    assert not kept_s(build) & {*range(16, 30), 40, 41}
    assert "music or other lasting sound" in left_out and "another voice" in left_out


def test_the_echo_of_the_other_side_is_no_turn(call, imported):
    agent = line((*AGENT_S, *range(17, 41, 3)), "male")
    call(line(CALLER_S) + amplitude(-17) * np.roll(agent, 800), agent)
    assert turn_starts_s(imported("--channel", 1, labels=None)) == pytest.approx(CALLER_S, abs=0.25)


@pytest.mark.parametrize(
    ("caller", "agent", "cause"),
    [
        (lambda: line(CALLER_S) + amplitude(-22) * line(np.arange(0, 57, 2.5), "male"), None, "such as a TV"),
        (
            lambda: line(CALLER_S) + amplitude(-8) * line(np.arange(0, 57, 2.5), number=1),
            lambda: line(range(17, 41, 3), "male"),
            "such as a TV",
        ),
        (lambda: line(CALLER_S) + music(0, SECONDS) / 2, None, "noise or music is only"),
        (
            lambda: line(CALLER_S) + resample(line((6, 14, 20, 26), "male"), 3, 4)[: SECONDS * RATE],
            lambda: line(()),
            "it holds two voices",
        ),
        (lambda: line(CALLER_S), lambda: line(CALLER_S) / 2, "its channels hold the same voices"),
        (lambda: music(0, 30), None, "channel 1 holds 0.0 s of speech"),
    ],
)
def test_a_call_that_would_make_a_poor_reference_is_refused(call, attempt, caller, agent, cause):
    call(caller(), agent and agent())
    result = attempt("--channel", 1, labels=None)
    assert result.exit_code == 2 and cause in result.stderr


def test_a_call_that_cannot_be_used_does_not_stop_the_others(call, tmp_path, imported):
    call()
    write(tmp_path / "audio/mono.wav", line(CALLER_S), RATE)
    (tmp_path / "audio/broken.wav").write_text("Access denied")
    build = imported("--channel", 1, labels=None)
    left_out = (build.root / "left_out.csv").read_text()

    assert "Left out: 2 of 3 recordings" in build.imported.notes[0]
    assert "it is not audio" in left_out and "it has 1 channel, and so no channel 1" in left_out


@pytest.mark.parametrize(
    ("named", "flags"),
    [(True, ("--channel", 1)), (True, ("--target", "caller", "--add", "tv", "--levels=-9")), (False, ("--channel", 1))],
)
def test_labels_give_the_turns_and_the_words(call, tmp_path, imported, named, flags):
    turns = sorted([(start, "caller") for start in CALLER_S] + [(start, "agent") for start in AGENT_S])
    cues = (f"0:{at:06.3f} --> 0:{at + TURN_S:06.3f}\n{f'<v {who}>' * named}the {who} says\n\n" for at, who in turns)
    text = "WEBVTT\n\n" + "".join(cues)
    for number, name in enumerate(("one", "two")):
        call(line(CALLER_S, number=number), name=name)
        (tmp_path / f"audio/{name}.vtt").write_text(text.replace("says", f"says {name}"))
    build = imported(*flags, labels="audio")
    own = [label for item in build if item.added.kind == "none" for label in item.labels]

    assert [label.text for label in own] == ["the caller says one"] * 4 + ["the caller says two"] * 4
    assert {round(label.end_s - label.start_s, 2) for label in own} == {TURN_S}


def test_what_is_added_is_seeded_and_verifies(call, cli, tmp_path, imported):
    call(name="one")
    call(line(CALLER_S, "male"), name="two")
    flags = ("--channel", 1, "--add", "talker, TV", "--levels=-20,-10")
    build = imported(*flags, labels=None)
    again = rightvoice.import_recordings(
        audio=tmp_path / "audio", channel=1, add=["talker", "tv"], levels=[-20, -10], out=tmp_path / "again", jobs=1
    )

    assert {(item.added.kind, item.added.level_db) for item in build} == {
        ("none", None),
        *((kind, level) for kind in ("talker", "tv") for level in (-20, -10)),
    }
    assert again.id == build.id == imported(*flags, labels=None).id
    assert cli("verify", "--build", build.root, "--jobs", 1).exit_code == 0


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "it has 2 channels. Name the caller's with --channel"),
        (("--channel", 2), "no channel 2. The first is 0"),
        (("--channel", 1, "--levels=-5"), "--levels: nothing is added"),
        (("--channel", 1, "--add", "tv", "--levels=loud"), "give numbers of dB"),
        (("--channel", 1, "--mix-down"), "--mix-down: the target is one channel alone"),
        (("--target", "caller"), "with no labels, speakers have no names"),
    ],
)
def test_flags_that_do_not_fit_are_refused_and_leave_nothing(call, tmp_path, attempt, flags, message):
    call()
    result = attempt(*flags, labels=None)
    assert result.exit_code == 2 and message in result.stderr and not (tmp_path / "set").exists()


def test_the_vad_gets_few_lengths_of_input(monkeypatch):
    """Its memory grows with each new one."""
    lengths = set()
    monkeypatch.setattr(agreement, "speech_probabilities", lambda x: lengths.add(len(x)) or np.ones(len(x) // 512))
    for length in range(70_000, 120_000, 7_001):
        assert len(agreement.speech_frames(np.ones(length, np.int16))) == length // 160 + 1
    assert len(lengths) == 1
