"""What an excerpt of one caller is like: its level, its line's band, and the phrases that another call can borrow."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.fft
from msgspec import Struct

from rightvoice.audio import FRAME, FRAME_S, SAMPLE_RATE, Samples, read_audio, speech_level_db, to_samples
from rightvoice.builder.material.pauses import SHORTEST_PAUSE, SHORTEST_PHRASE, SpeechSpan, UtteranceFacts, find_spans
from rightvoice.builder.material.speech_bank import Piece, Recording, SpeechBank
from rightvoice.builder.turn_taking import Interval, bridged
from rightvoice.data_sources.records import Utterance
from rightvoice.dataset.codecs import TELEPHONE_HZ, WIDE_HZ, Band
from rightvoice.dataset.trials import Label, Trial, audio_name

# A line's band ends where the caller's spectrum is this far under its peak. Speech itself falls towards the top.
LOW_EDGE_DB, HIGH_EDGE_DB = 20.0, 45.0
SPECTRUM_FRAME = 640
# Above this, a line is not limited at all.
WIDEBAND_HZ = 7500.0
# A label with text is borrowed whole, so that its words are known, unless it is too long for any turn.
LONGEST_WHOLE_FRAMES = 800


class ExcerptFacts(Struct, frozen=True):
    """`speech.level_db` is the caller's level within their turns."""

    speech: UtteranceFacts
    band_hz: Band


@dataclass(frozen=True)
class Interferer:
    """A voice that can be added. It is never added to an excerpt with which it shares any of its `origins`."""

    name: str
    pieces: tuple[Piece, ...]
    origins: frozenset[str] = frozenset()

    @property
    def speech_s(self) -> float:
        return sum(piece.frames for piece in self.pieces) * FRAME_S


def turns_of(labels: Sequence[Label]) -> list[Interval]:
    return bridged(((label.start_s, label.end_s) for label in labels), SHORTEST_PAUSE * FRAME_S)


def describe_excerpt(folder: Path, excerpt: Trial) -> ExcerptFacts:
    samples, turns = read_audio(folder / audio_name(excerpt.hashes["target"])), turns_of(excerpt.labels)
    speech = np.concatenate([samples[to_samples(start_s) : to_samples(end_s)] for start_s, end_s in turns])
    spans = _phrase_spans(samples - samples.mean(), turns, whole=excerpt.labels[0].text is not None)
    level_db = round(speech_level_db(speech), 2)
    return ExcerptFacts(UtteranceFacts(len(samples), level_db, tuple(spans)), _band_hz(speech))


def _band_hz(speech: Samples) -> Band:
    """Never less than the telephone's. A file's rate does not tell: a telephone call may be kept at 48 kHz."""
    frames = np.pad(speech, (0, -len(speech) % SPECTRUM_FRAME)).reshape(-1, SPECTRUM_FRAME)
    spectra = scipy.fft.rfft(frames * np.hanning(SPECTRUM_FRAME))
    power = (np.square(spectra.real) + np.square(spectra.imag)).sum(axis=0)
    hz = scipy.fft.rfftfreq(SPECTRUM_FRAME, 1 / SAMPLE_RATE)
    # Hum may be louder than the voice.
    peak = power[hz >= 200].max()
    low_hz = min(max(float(hz[power >= peak * 10 ** (-LOW_EDGE_DB / 10)][0]), WIDE_HZ[0]), TELEPHONE_HZ[0])
    high_hz = max(float(hz[power >= peak * 10 ** (-HIGH_EDGE_DB / 10)][-1]), TELEPHONE_HZ[1])
    return low_hz, None if high_hz > WIDEBAND_HZ else high_hz


def _phrase_spans(samples: Samples, turns: Sequence[Interval], *, whole: bool) -> Iterator[SpeechSpan]:
    """Only inside the caller's turns, since the rest of a channel may hold the other side's echo."""
    found = find_spans(samples)
    for start_s, end_s in turns:
        start, end = round(start_s / FRAME_S), min(round(end_s / FRAME_S), len(samples) // FRAME)
        inside = [
            SpeechSpan(max(span.start, start), min(span.end, end), span.dips if span.start >= start else ())
            for span in found
            if min(span.end, end) - max(span.start, start) >= SHORTEST_PHRASE
        ]
        if whole and inside and inside[-1].end - inside[0].start <= LONGEST_WHOLE_FRAMES:
            inside = [SpeechSpan(inside[0].start, inside[-1].end, inside[0].dips)]
        yield from inside


def origins_of(excerpt: Trial) -> frozenset[str]:
    """All by which a caller is known. The samples are among it, for a call that is there under two names."""
    names = {excerpt.target_reader, excerpt.recording, excerpt.conversation or excerpt.recording}
    return frozenset({*names, excerpt.hashes["target"]})


def callers_as_interferers(excerpts: Sequence[Trial], facts: Sequence[ExcerptFacts]) -> list[Interferer]:
    """One for each call. A phrase's utterance is the hash of its excerpt's samples."""
    pieces: dict[str, list[Piece]] = defaultdict(list)
    origins: dict[str, frozenset[str]] = defaultdict(frozenset)
    for excerpt, own in zip(excerpts, facts, strict=True):
        call, samples = excerpt.recording, excerpt.hashes["target"]
        recording = Recording(Utterance(samples, call, call, audio_name(samples), None), own.speech, samples)
        pieces[call] += [Piece(recording, span, span.end - span.start) for span in own.speech.spans]
        origins[call] |= origins_of(excerpt)
    return [Interferer(call, tuple(own), origins[call]) for call, own in pieces.items() if own]


def readers_as_interferers(bank: SpeechBank) -> list[Interferer]:
    return [Interferer(name, speech.pieces) for name, speech in bank.readers.items()]
