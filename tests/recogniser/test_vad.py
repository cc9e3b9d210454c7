import numpy as np
import pytest

from rightvoice.audio import SAMPLE_RATE, amplitude, db, from_pcm, to_pcm
from rightvoice.recogniser import vad
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.windows import WINDOW, Condensed, by_window, piece_spans, windows

NOISE = np.random.default_rng(0).standard_normal(5 * SAMPLE_RATE).astype(np.float32)


@pytest.mark.parametrize(
    "samples",
    [NOISE[:0], NOISE[:10], NOISE * 0, NOISE * 0 + 0.1, from_pcm(to_pcm(NOISE / 32768)), NOISE * 0.05],
    ids=["empty", "ten samples", "zeros", "offset", "dither", "hiss"],
)
def test_steady_sound_is_not_speech(samples):
    assert not vad.has_speech(samples)


@pytest.mark.parametrize("gain_db", [0, -45])
def test_one_faint_second_late_in_a_file_is_speech(spoken, gain_db):
    second = spoken("john-ferry-01")[0][SAMPLE_RATE : 2 * SAMPLE_RATE] * amplitude(gain_db)
    assert vad.has_speech(from_pcm(to_pcm(np.pad(second, (40 * SAMPLE_RATE, 0)))))


def test_speech_that_silero_misses_is_still_speech(spoken, monkeypatch):
    monkeypatch.setattr(vad, "_model", lambda: lambda samples: np.zeros(len(samples) // 512))
    assert vad.has_speech(spoken("john-ferry-01")[0])


def test_windows_cover_long_audio_and_end_in_pauses():
    samples = np.tile(NOISE, 120)
    samples[27 * SAMPLE_RATE : round(27.3 * SAMPLE_RATE)] = 0
    starts_s, pieces = zip(*windows(samples), strict=True)
    assert np.array_equal(np.concatenate(pieces), samples)
    assert max(map(len, pieces)) <= WINDOW
    assert 27 < starts_s[1] < 27.3
    assert len(list(windows(samples[:WINDOW]))) == 1


def test_silent_windows_are_skipped_and_times_run_on():
    samples = np.pad(NOISE, (70 * SAMPLE_RATE, 0))

    def first_sound(window):
        return [Word("noise", *np.flatnonzero(window)[[0, -1]] / SAMPLE_RATE)]

    assert by_window(first_sound, samples) == [Word("noise", 70.0, 75.0)]
    with pytest.raises(ValueError, match="NaN"):
        by_window(first_sound, NOISE * np.nan)


def test_condensing_keeps_what_is_50_db_down_and_gives_words_their_times_back():
    samples = np.zeros(30 * SAMPLE_RATE + 7, np.float32)
    for start_s, level_db in (2, -23), (11, -73), (17, -95), (28, -23):
        samples[start_s * SAMPLE_RATE :][:SAMPLE_RATE] = NOISE[:SAMPLE_RATE] * amplitude(level_db)
    condensed = Condensed(samples)
    assert len(condensed.samples) / SAMPLE_RATE == pytest.approx(3 * 1.4)
    restored = [condensed.restored(Word("a", 1.4 * n + 0.2, 1.4 * n + 1.2)) for n in range(3)]
    assert restored == [Word("a", 2, 3), Word("a", 11, 12), Word("a", 28, 29)]
    assert piece_spans(Condensed(samples * 1e-5).samples) == []


def test_a_long_window_is_halved_in_a_pause():
    samples = np.tile(NOISE, 6)
    samples[round(13.5 * SAMPLE_RATE) : round(13.7 * SAMPLE_RATE)] = 0
    assert piece_spans(samples) == [(0, 13.6), (13.6, 30)]
    assert piece_spans(samples[: 16 * SAMPLE_RATE]) == [(0, 16)]


def test_evening_raises_a_quiet_turn_by_12_db_and_leaves_a_loud_one():
    samples = np.concatenate([NOISE * amplitude(-23), NOISE * amplitude(-53)])
    evened = vad.evened(samples)
    gains_db = [db((evened[n * SAMPLE_RATE] / samples[n * SAMPLE_RATE]) ** 2) for n in (2, 7)]
    assert gains_db == pytest.approx([0, 12], abs=0.01)
