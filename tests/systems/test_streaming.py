"""Streaming systems: what they are given, what they may return, their frame times and their latency."""

import itertools
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import rightvoice
from rightvoice import RightVoiceError, StreamingSystem
from rightvoice.audio import from_pcm, read_audio, to_pcm
from rightvoice.scoring.store.latency import latency_of, latency_parts
from rightvoice.systems.run.pipeline import load_pipeline
from rightvoice.systems.run.streaming import pooled_times

AUDIO = from_pcm(np.random.default_rng(0).integers(-9000, 9000, 40_050, dtype=np.int16))


def line(delay=0, block=1, drop=0):
    """Delays by `delay` samples, returns whole blocks only, and leaves out the first `drop` of its output."""
    waiting, taken, given = np.zeros(delay, np.float32), 0, drop

    def process(frame):
        nonlocal waiting, taken, given
        waiting, taken = np.concatenate([waiting, frame]), taken + len(frame)
        output, given = waiting[given : taken // block * block], max(given, taken // block * block)
        return output

    return process


def stream(start, audio=AUDIO, **fields):
    times = []
    return load_pipeline(StreamingSystem(start=start, **fields), times.append)(audio, AUDIO[:100]), pooled_times(times)


def test_a_delayed_copy_that_stalls_scores_as_the_mixture_and_shows_its_latency_and_stalls(make_set, here):
    def load(stall_s):
        now_s = 0.0
        time.perf_counter = lambda: now_s  # in the system's own process

        def start(sample):
            nonlocal now_s
            now_s += 0.25
            waiting, count = np.zeros(1440, np.float32), 0

            def process(frame):
                nonlocal waiting, count, now_s
                count += 1
                now_s += float(stall_s) if count % 200 == 100 else 0.001
                output, waiting = np.split(np.concatenate([waiting, frame]), [len(frame)])
                return output

            return process

        return start

    build = make_set(here / "set", 2, 6)
    system = StreamingSystem(load=load, sample_rate=48_000, settings={"stall_s": "0.001"})
    options = {"outputs": "out", "settings": {"stall_s": 0.04}, "jobs": 1}
    first = rightvoice.run(build, system, **options)
    Path("out/item0.wav").unlink()
    resumed = rightvoice.run(build, system, **options)
    scores = [rightvoice.score(build, *named, words=False, jobs=1) for named in (("copy", "out"), ("mixture",))]
    copy, mixture = map(rightvoice.report(build, *scores).systems.get, ("copy", "mixture"))

    assert (resumed.made, resumed.info.frame_times) == (1, first.info.frame_times)
    assert read_audio(Path("out/item0.wav"))[480:96_480] == pytest.approx(build[0].audio("mixture"), abs=0.005)
    # SI-SDR leaves out a delayed system's last 30 ms, which here are 1% of the partner: up to 0.04 dB.
    assert copy.overall["si_sdr"].value == pytest.approx(mixture.overall["si_sdr"].value, abs=0.04)
    assert copy.latency_ms == pytest.approx(40, abs=0.2)
    assert not any("trimmed" in warning for warning in copy.warnings)
    times = copy.info.frame_times
    assert (times.p50_ms, times.p99_ms, times.worst_ms, times.enrollment_ms) == pytest.approx((1, 1, 40, 250), rel=0.01)
    # Each stall makes its own frame late, and the three that queue behind it.
    assert times.missed_deadline_rate == pytest.approx(4 / 200, rel=0.01)
    assert latency_of(scores[1].run) is None


@pytest.mark.parametrize(
    ("shape", "delay", "parts"),
    [
        ({"delay": 480}, 480, (10, 30, 0)),
        ({"delay": 480, "drop": 480}, 0, (10, 0, 30)),
        ({"block": 640}, 0, (10, 0, 30)),
        ({"delay": 160, "block": 320}, 160, (10, 10, 10)),
        ({"drop": 800}, -800, (10, 0, 0)),
    ],
)
def test_each_wait_counts_once_and_no_end_is_lost(shape, delay, parts):
    output, times = stream(lambda: line(**shape))
    found = latency_parts(times, 25.0, delay)
    assert (found.frame_ms, found.delay_ms, found.look_ahead_ms) == parts
    assert np.array_equal(output, np.r_[np.zeros(max(0, delay)), AUDIO[max(0, -delay) :], np.zeros(max(0, -delay))])


def test_frames_may_come_back_in_any_form_and_hold_no_future():
    buffer = np.zeros(160, np.float32)

    def in_one_buffer(frame):
        assert (frame.base, frame.dtype, len(frame)) == (None, np.float32, 160)
        buffer[:] = frame
        return buffer

    for form in (in_one_buffer, to_pcm, lambda frame: to_pcm(frame).tobytes(), np.ndarray.tolist, np.atleast_2d):
        assert np.array_equal(stream(lambda sample, form=form: form)[0], AUDIO)
    output, times = stream(lambda: lambda frame: None)
    assert (len(output), times.held_ms) == (0, 0)


@pytest.mark.parametrize(
    ("process", "message"),
    [
        (None, "`start` returned NoneType"),
        (lambda frame: b"abc", "frame at 0.00 s: it has 3 bytes"),
        (lambda frame: "text", "not an array"),
        (lambda frame: frame * np.nan, "NaN"),
        (lambda frame: frame.tobytes(), "ahead of the input"),
        (lambda frame: frame[::3], "behind the input"),
    ],
)
def test_a_bad_output_is_named(process, message):
    with pytest.raises(RightVoiceError, match=message):
        stream(lambda: process)


def in_turn(first, second):
    return lambda frame: second(first(frame))


def every(count, change):
    """Passes frames on, and applies `change` to each `count`th."""
    numbers = itertools.count(1)
    return lambda frame: frame if next(numbers) % count else change(frame)


@pytest.mark.parametrize(
    ("start", "message"),
    [
        (lambda: every(100, lambda frame: None), "returned 90 ms less than it was given"),
        (lambda: every(700, lambda frame: None), "10 ms less"),
        (lambda: every(1, lambda frame: frame[1:]), "ms less"),
        (lambda: every(100, lambda frame: np.r_[frame, frame]), "ms more than it was given"),
        (lambda: in_turn(every(100, lambda frame: frame[:0]), line(480, 512)), "ms less"),
    ],
)
def test_a_stream_that_loses_or_adds_samples_is_named(start, message):
    with pytest.raises(RightVoiceError, match=message):
        stream(start, np.tile(AUDIO, 4), uses_sample=False)


@given(size=st.integers(40, 1600), block=st.integers(1, 7000), delay=st.integers(0, 4000), trims=st.booleans())
@settings(max_examples=40, deadline=None, derandomize=True)
def test_bursts_and_delays_are_never_taken_for_that(size, block, delay, trims):
    output, _ = stream(lambda: line(delay, block, delay * trims), frame_s=size / 16_000)
    assert np.array_equal(output[0 if trims else delay :], AUDIO)


@pytest.mark.parametrize(("rate", "quality"), [(48_000, "VHQ"), (44_100, "HQ"), (24_000, "MQ"), (8000, "HQ")])
def test_nor_are_a_resamplers_uneven_pieces(rate, quality):
    def start():
        there, back = (soxr.ResampleStream(*rates, 1, quality=quality) for rates in ((16_000, rate), (rate, 16_000)))
        return lambda frame: back.resample_chunk(there.resample_chunk(frame))

    for seconds in (2.5, 3.1, 7.3):
        audio = np.resize(AUDIO, round(seconds * 16_000))
        assert np.corrcoef(stream(start, audio)[0][: len(audio)], audio)[0, 1] > 0.6


def test_a_stream_that_returns_all_its_audio_so_far_fails_within_a_second():
    frames = []

    def process(frame):
        frames.append(frame)
        return np.concatenate(frames)

    with pytest.raises(RightVoiceError, match="ahead of the input"):
        stream(lambda: process)
    assert len(frames) < 20


def test_the_command_line_sets_a_start_that_takes_no_sample_on_several_workers(run, hums):
    Path("live.py").write_text("""
from rightvoice import StreamingSystem
LIVE = StreamingSystem(start=lambda gain: lambda frame: frame * float(gain), settings={"gain": "1"}, frame_s=0.02)
""")
    assert "A 20 ms frame takes" in run("live:LIVE", "--set", "gain=0.5", "--chunk", 1, "--jobs", 2).stdout
    assert not json.loads(Path("out/system.json").read_text())["uses_sample"]
    assert all(np.array_equal(read_audio(Path(f"out/{item.id}.wav")), item.audio("mixture") / 2) for item in hums)


def test_a_bad_definition_is_refused():
    for fields in ({}, {"start": line, "load": line}, {"start": line, "frame_s": 10}, {"start": 3}):
        with pytest.raises(RightVoiceError):
            StreamingSystem(**fields)


def test_a_chain_keeps_the_end_of_a_delayed_first_stage():
    first = StreamingSystem(start=lambda: line(480))
    assert np.array_equal(load_pipeline(replace(first, first=first))(AUDIO, AUDIO)[960:], AUDIO)


def test_a_probe_after_scoring_reaches_the_report_while_the_outputs_are_those_scored(cli, make_set, here):
    Path("late.py").write_text("import numpy\ndef extract(x):\n    return numpy.r_[[0] * 480, x[:-480]]")
    build = make_set(here / "set", 1, 8)
    system = ["late:extract", "--build", build.root, "--outputs", "out"]
    cli("run", *system, "--jobs", 1, "--score", "--no-words")

    def latency():
        return latency_of(rightvoice.load_scores(build, "late-extract").run)

    assert latency() is None
    assert "has a latency of 30 ms" in cli("probe", *system).stdout
    assert latency().total_ms == 30
    Path("out/item0.wav").write_bytes(build[0].path("mixture").read_bytes())
    assert latency() is None


def test_a_system_whose_delay_is_unknown_has_no_latency(hums, here):
    Path("out").mkdir()
    Path("out/system.json").write_text(json.dumps({"name": "mute", "look_ahead_ms": 0}))
    for item in hums:
        Path(f"out/{item.id}.wav").touch()
    assert latency_of(rightvoice.score(hums, "mute", "out", words=False, jobs=1).run) is None
