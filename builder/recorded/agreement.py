"""Whether labels and sound agree. Most faults of a recording or of its labels show as labels that cover silence."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from rightvoice.audio import FRAME, FRAME_S, Pcm, Samples, amplitude, from_pcm, speech_level_db, to_samples
from rightvoice.builder.recorded.spans import Mask, mask_of, spans_in, spans_of, widened, within_s
from rightvoice.dataset.trials import Span
from rightvoice.formats.timed_text import Segment
from rightvoice.recogniser.vad import VAD_STEP, speech_probabilities

# How far a voice may reach outside its label, or a label outside its voice.
LABEL_ERROR_S = 0.3
_MOSTLY, _NEARLY_ALL = 0.5, 0.75
_FEWEST_FRAMES = 200
# Another clock is believed if it fits this well, and this much better, and the labels as they are cover this silence.
_GOOD_FIT, _BETTER_FIT, _SOME_SILENCE = 0.6, 0.35, 0.2
_SPEEDS = (1 / 6, 1 / 3, 1 / 2, 44.1 / 48, 48 / 44.1, 2, 3, 6, 60, 1000)
# Shorter sounds are mostly the speaker's own: a cough, or a keyboard.
_SHORTEST_STRAY_S, _LEAST_ALONE_S = 3.0, 1.0
_VAD_LEVEL_DB = -23.0
_VAD_BLOCK = to_samples(64)  # whole steps of the VAD, and whole frames
# onnxruntime keeps a plan for each length of input, and memory would grow with every call of a new length.
_VAD_LENGTH_STEP = to_samples(4)

Powers = NDArray[np.float64]


def smoothed(power: Samples, over_s: float = 0.05) -> Powers:
    return np.maximum(uniform_filter1d(power.astype(np.float64), round(over_s / FRAME_S)), 0)


def sounding(power: Samples) -> Mask:
    """Frames 6 dB above the noise floor, or within 20 dB of the loud ones; never those 40 dB below them."""
    if not power.any():
        return np.zeros(len(power), dtype=bool)
    level = smoothed(power)
    loud = np.percentile(level[level > level.max() * 1e-4], 95)
    floor = np.percentile(level[level > loud * 1e-8], 2)
    return level > max(loud * 1e-4, min(4 * floor, loud * 1e-2))


def speech_frames(pcm: Pcm) -> Mask:
    """Where Silero VAD hears speech, once the signal is at a speaking level."""
    starts = range(0, len(pcm), _VAD_BLOCK)
    level_db = max(speech_level_db(from_pcm(pcm[at : at + _VAD_BLOCK])) for at in starts)
    gain = np.float32(amplitude(min(_VAD_LEVEL_DB - level_db, 30)))
    blocks = (from_pcm(pcm[at : at + _VAD_BLOCK]) * gain for at in starts)
    steps = np.concatenate([speech_probabilities(np.pad(each, (0, -len(each) % _VAD_LENGTH_STEP))) for each in blocks])
    frames = steps[np.minimum(np.arange(len(pcm) // FRAME + 1) * FRAME // VAD_STEP, len(steps) - 1)]
    # As in a voice agent, speech starts at a probability of 0.5, and goes on down to 0.35.
    sure = frames > 0.5
    return mask_of((span for span in spans_in(frames > 0.35) if within_s(sure, span)), len(frames))


def best_shift(sound: Mask, labelled: Mask, least_s: float, most_s: float) -> tuple[float, float]:
    """How much later the sound is than the labels, within these bounds, and their correlation then."""
    frames, spread = len(sound), float(sound.std() * labelled.std())
    if not spread:
        return 0.0, 0.0
    size = 1 << (2 * frames).bit_length()
    products = np.fft.irfft(np.fft.rfft(sound - sound.mean(), size) * np.fft.rfft(labelled, size).conj(), size)
    lags = np.arange(max(round(least_s / FRAME_S), -frames), min(round(most_s / FRAME_S), frames) + 1)
    fits = (products[lags] / (frames * spread)).round(6)
    best = np.flatnonzero(fits == fits.max())
    # A label is wider than its speech, so several lags may tie.
    return round(float(lags[best[np.abs(lags[best]).argmin()]]) * FRAME_S, 2), float(fits.max())


def disagreement(
    mixed: Samples, by_speaker: Mapping[str, Samples], labels: Sequence[Segment], unscored: Sequence[Span]
) -> str | None:
    """What is wrong with the labels, and its likely cause. `by_speaker` has the power of each one's own channel."""
    scored, sound = ~mask_of(unscored, len(mixed)), sounding(mixed)
    labelled = mask_of(spans_of(labels), len(mixed)) & scored
    if not labelled.any():
        return None
    if not sound.any():
        return "it is silent throughout"
    silent = _silent_share(sound, labelled)
    covers = f"{silent:.0%} of what its labels cover is silence"
    if clock := _other_clock(sound & scored, labelled, labels):
        return f"its labels do not fit the sound: {clock}"
    shares = {}
    for speaker in sorted({label.speaker for label in labels}):
        own = mask_of(spans_of(label for label in labels if label.speaker == speaker), len(mixed)) & scored
        if own.sum() >= _FEWEST_FRAMES:
            shares[speaker] = _silent_share(sounding(by_speaker[speaker]) if speaker in by_speaker else sound, own)
    if (unheard := [who for who in shares if shares[who] > _NEARLY_ALL]) and min(shares.values()) < _SOME_SILENCE:
        return f"the labels of {unheard[0]} cover silence: that side of the call seems to be missing from the audio"
    if silent > _MOSTLY or unheard:
        return f"{covers}: the labels may be another recording's, or the audio may have been edited since"
    return None


def _silent_share(sound: Mask, labelled: Mask, margin_s: float = LABEL_ERROR_S) -> float:
    return float(1 - widened(sound, margin_s)[labelled].mean()) if labelled.any() else 1.0


def _other_clock(sound: Mask, labelled: Mask, labels: Sequence[Segment]) -> str | None:
    """Talk with few pauses hides a wrong clock from a count of silence, so other clocks are tried."""
    silent, frames = _silent_share(sound, labelled, 0.05), len(sound)
    if silent < _SOME_SILENCE:
        return None
    shift_s, _ = best_shift(sound, labelled, -frames * FRAME_S, frames * FRAME_S)
    side = "later" if shift_s > 0 else "earlier"
    clocks = {
        (speed, 0.0): f"it is {speed:.3g} times as slow, so check its sample rate and their unit" for speed in _SPEEDS
    }
    if abs(shift_s) > 2 * LABEL_ERROR_S:
        clocks[1, shift_s] = f"it comes {abs(shift_s):.1f} s {side}, as if one of the two had been trimmed"
    least, found = max(_GOOD_FIT, _fit(sound, labelled) + _BETTER_FIT), None
    for (speed, late_s), cause in clocks.items():
        moved = mask_of(((a * speed + late_s, b * speed + late_s) for a, b in spans_of(labels)), frames)
        inside = moved.sum() > 0.8 * speed * labelled.sum()
        if inside and (fit := _fit(sound, moved)) > least and _silent_share(sound, moved, 0.05) < 0.7 * silent:
            least, found = fit, cause
    return found


def _fit(sound: Mask, labelled: Mask) -> float:
    spread = sound.std() * labelled.std()
    return float(((sound & labelled).mean() - sound.mean() * labelled.mean()) / spread) if spread else 0.0


def stray_sound(power: Samples, own: Mask, anyone: Mask) -> list[Span]:
    """Lasting sound on a channel outside the labels of its `own` speakers, such as hold music.

    It must go on where `anyone` has no label, or it could be crosstalk.
    """
    if not own.any():
        return []
    level = smoothed(power)
    loud = (level > max(1e-3 * level[own].mean(), 10 * np.percentile(level, 5))) & ~own
    alone = loud & ~widened(anyone, LABEL_ERROR_S)
    runs = spans_in(mask_of(spans_in(loud, bridge_s=0.5), len(own)) & ~own)
    lasting = (
        run for run in runs if within_s(loud, run) >= _SHORTEST_STRAY_S and within_s(alone, run) >= _LEAST_ALONE_S
    )
    return spans_in(widened(mask_of(lasting, len(own)), 0.2) & ~own)
