import numpy as np
import pytest

from rightvoice.audio import SAMPLE_RATE
from rightvoice.recogniser.whisper.forced_alignment import align, time_transcript


def test_only_the_whole_and_right_text_fits(aligner, spoken):
    (samples, written), (_, other) = spoken("john-clocks-03"), spoken("john-ferry-06")
    alignment = align(aligner, samples, written)
    assert alignment.fits and [word.text for word in alignment.words] == written
    assert not align(aligner, samples, other).fits
    assert not align(aligner, samples, written[: len(written) // 3]).fits


@pytest.mark.parametrize("time", [lambda *given: align(*given).words, time_transcript])
def test_text_is_timed_across_windows_and_silences(tiny, spoken, time):
    parts = {2: spoken("john-clocks-03"), 40: spoken("ljspeech-bakery-09")}
    samples = np.zeros(52 * SAMPLE_RATE, np.float32)
    for start_s, (part, _) in parts.items():
        samples[start_s * SAMPLE_RATE :][: len(part)] = part
    words = iter(time(tiny, samples, [text for _, written in parts.values() for text in written]))
    for start_s, (part, written) in parts.items():
        own = [next(words) for _ in written]
        assert start_s - 0.2 < own[0].middle_s < start_s + 0.7
        assert -1 < own[-1].middle_s - start_s - len(part) / SAMPLE_RATE < 0.3


@pytest.mark.parametrize(("length", "count"), [(0, 2), (900, 2), (SAMPLE_RATE, 0), (SAMPLE_RATE, 600)])
def test_any_amount_of_text_gets_times_within_any_audio(tiny, spoken, length, count):
    words = align(tiny, spoken("john-clocks-03")[0][:length], ["word"] * count).words
    assert len(words) == count and all(0 <= word.start_s <= word.end_s <= length / SAMPLE_RATE + 0.01 for word in words)
