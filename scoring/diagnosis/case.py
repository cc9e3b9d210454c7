"""One item as the stages see it: output, clean target and dry phrases on one time line, and where the target speaks."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path

import numpy as np

from rightvoice.audio import (
    FRAME,
    Samples,
    active_frames,
    amplitude,
    frame_power,
    read_audio,
    speech_level_db,
    to_samples,
)
from rightvoice.dataset.build_folder import read_dry_index
from rightvoice.dataset.items import Item
from rightvoice.dataset.manifest import DryUtterance, Phrase
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.diagnosis.records import METHOD_VERSION
from rightvoice.scoring.metrics.stems import Stems, active_spans
from rightvoice.scoring.metrics.words import Span
from rightvoice.util.files import digest
from rightvoice.util.store import Store

MOST_SPEECH_S = 30.0  # all of a clip, and the start of a long file
SHORTEST_VOICE_S = 1.0
GAP_S = 0.2
LEVEL_DB = -26.0
LOST_DB = -20.0  # as in `target_lost_rate`
_TAIL_S = 0.1
_FADE = np.linspace(0, 1, 80, dtype=np.float32)
_ALONE_DB = 10.0
_SMOOTHING_FRAMES = 31
_SHORTEST_ALONE_S = 0.4
_PAUSE_S = 0.3
_TOP_OF_TELEPHONE_HZ = 4_200


class Case:
    """`output` is calibrated. An item with no dry speech has no phrases either."""

    def __init__(self, item: Item, stems: Stems, output: Samples, build_id: str, cache: Store) -> None:
        self.item, self.stems, self.cache, self._build_id = item, stems, cache, build_id
        self.clean = stems.audio("target")
        self.output = self.clean if _is_copy(output, self.clean) else output
        self._reels: dict[str, Samples] = {}

    @cached_property
    def phrases(self) -> list[Phrase]:
        turns = self.item.turns if self.item.dry_root else ()
        every = sorted((p for turn in turns if turn.role == "target" for p in turn.phrases), key=lambda p: p.start_s)
        return every[: _how_many([(phrase.start_s, phrase.end_s) for phrase in every])]

    @cached_property
    def spans(self) -> list[Span]:
        """The target's speech: a span for each phrase, with a little of its reverberation."""
        if not self.item.dry_root:
            spans = active_spans(self.stems.target_active, _PAUSE_S)
            return spans[: _how_many(spans)]
        limits = [*(phrase.start_s for phrase in self.phrases[1:]), self.item.duration_s]
        return [
            (phrase.start_s, max(phrase.end_s, min(phrase.end_s + _TAIL_S, limit_s)))
            for phrase, limit_s in zip(self.phrases, limits, strict=False)
        ]

    @cached_property
    def alone_spans(self) -> list[Span]:
        """Where the target is 10 dB above the other voices, so that a leak is not taken for a change of voice."""
        smoothing = np.ones(_SMOOTHING_FRAMES)
        others = np.convolve(frame_power(self.stems.other_voices()), smoothing, "same")
        alone = np.convolve(self.stems.power("target"), smoothing, "same") > others * 10 ** (_ALONE_DB / 10)
        speaks = np.zeros_like(alone)
        for start_s, end_s in self.spans:
            speaks[to_samples(start_s) // FRAME : to_samples(end_s) // FRAME] = True
        spans = [span for span in active_spans(alone & speaks, 0.05) if span[1] - span[0] >= _SHORTEST_ALONE_S]
        return spans if sum(end_s - start_s for start_s, end_s in spans) >= SHORTEST_VOICE_S else []

    @cached_property
    def narrowband(self) -> bool:
        if self.item.narrowband is not None:
            return self.item.narrowband
        power = np.abs(np.fft.rfft(joined(self.clean, self.spans))) ** 2
        return bool(power[len(power) * _TOP_OF_TELEPHONE_HZ // 8_000 :].sum() < 1e-5 * power.sum())

    @cached_property
    def dry(self) -> Samples | None:
        """The phrases as they were read, before room and channel."""
        if not self.phrases:
            return None
        track = np.zeros_like(self.clean)
        for phrase in self.phrases:
            cut = self.utterance(phrase.utterance)[to_samples(phrase.source_start_s) : to_samples(phrase.source_end_s)]
            place = track[to_samples(phrase.start_s) :][: len(cut)]
            place += cut[: len(place)] * np.float32(amplitude(phrase.gain_db))
        return track

    @property
    def dry_index(self) -> dict[str, DryUtterance]:
        root = self.item.dry_root
        if root is None:
            return {}
        return _dry_index(root, self._build_id, (root / "manifest.jsonl").stat().st_mtime_ns)

    def utterance(self, name: str) -> Samples:
        root, entry = self.item.dry_root, self.dry_index.get(name)
        if root is None or entry is None:
            raise RightVoiceError(root or self.item.id, f"its dry/ lacks the utterance {name}", self.item.remedy)
        if entry.file not in self._reels:
            self._reels[entry.file] = read_audio(root / entry.file)
        return self._reels[entry.file][to_samples(entry.offset_s) :][: to_samples(entry.duration_s)]

    def keeps_voice(self, spans: Sequence[Span]) -> bool:
        """Whether the output is within 20 dB of the clean target for half a second of the speech in these spans."""
        clean, output = (frame_power(joined(track, spans)) for track in (self.clean, self.output))
        kept = active_frames(clean) & (output > clean * 10 ** (LOST_DB / 10))
        return bool(kept.sum() * FRAME >= to_samples(SHORTEST_VOICE_S / 2))


def joined(samples: Samples, spans: Sequence[Span], gap_s: float = GAP_S) -> Samples:
    """The spans end to end, each faded and followed by a gap."""
    parts = [np.zeros(0, dtype=np.float32)]
    for start_s, end_s in spans:
        part = samples[to_samples(start_s) : to_samples(end_s)].copy()
        if len(part) >= len(_FADE):
            part[: len(_FADE)] *= _FADE
            part[-len(_FADE) :] *= _FADE[::-1]
        parts += [part, np.zeros(to_samples(gap_s), dtype=np.float32)]
    return np.concatenate(parts)


def speech_of(samples: Samples) -> Samples:
    """Whatever speech a track holds, without its pauses."""
    spans = active_spans(active_frames(frame_power(samples)), _PAUSE_S)
    return joined(samples, spans[: _how_many(spans)], gap_s=0)


def at_speaking_level(samples: Samples) -> Samples:
    """Models judge quiet audio otherwise than loud, and level is no part of a voice."""
    if not frame_power(samples).any():
        return samples
    return (samples.astype(np.float64) * amplitude(LEVEL_DB - speech_level_db(samples))).astype(np.float32)


def _how_many(spans: Sequence[Span]) -> int:
    before_s = accumulate((end_s - start_s for start_s, end_s in spans[:-1]), initial=0.0)
    return sum(total_s < MOST_SPEECH_S for total_s in before_s) if spans else 0


def _is_copy(output: Samples, clean: Samples) -> bool:
    """The clean target itself, but for the fraction of a dB by which calibration missed."""
    peak = int(np.abs(clean).argmax())
    gain = float(output[peak] / clean[peak]) if clean[peak] else 0.0
    return 0.9 < gain < 1.1 and np.allclose(output, clean * np.float32(gain), rtol=1e-5, atol=0)


@lru_cache(maxsize=1)
def _dry_index(root: Path, _build_id: str, _written_ns: int) -> dict[str, DryUtterance]:
    return read_dry_index(root)


def cache_entry(measurement: str, key: object) -> str:
    """Measurements are kept by what they were made from, so systems share those of the clean target and the readers."""
    return f"{measurement}/{digest(METHOD_VERSION, key, length=32)}"
