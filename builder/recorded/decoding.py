"""A track at 16 kHz, block by block, so that hours of audio at any rate need little memory."""

from collections.abc import Iterator

import numpy as np
import soundfile
import soxr

from rightvoice.audio import SAMPLE_RATE, Samples, read_frames, to_samples
from rightvoice.data_sources.recordings.records import VIDEO_SUFFIXES, AudioTrack
from rightvoice.dataset.native_rate import NATIVE_RATE, doubled
from rightvoice.errors import RightVoiceError
from rightvoice.util.ffmpeg_audio import decode_blocks, needs_ffmpeg

_BLOCK = 2**18


def source_rate(track: AudioTrack) -> int:
    return next(_file_blocks(track))[1]


def blocks(track: AudioTrack, *, published: bool = False) -> Iterator[Samples]:
    """Frames by channels, from the start of the recording. Published 8 kHz audio keeps its own sample values."""
    own = _resampled(track, published)
    first = next(own)
    yield np.zeros((to_samples(track.delay_s), first.shape[1]), dtype=np.float32)
    yield first
    yield from own


def _resampled(track: AudioTrack, published: bool) -> Iterator[Samples]:
    rate = source_rate(track)
    native = (block for block, _ in _file_blocks(track))
    if rate == SAMPLE_RATE:
        yield from native
    elif published and rate == NATIVE_RATE:
        yield doubled(np.concatenate(list(native)))
    else:
        block = next(native)
        stream = soxr.ResampleStream(rate, SAMPLE_RATE, block.shape[1])
        for following in native:
            yield stream.resample_chunk(block)
            block = following
        yield stream.resample_chunk(block, last=True)


def _file_blocks(track: AudioTrack) -> Iterator[tuple[Samples, int]]:
    empty, by_ffmpeg = True, needs_ffmpeg(track.path) or track.path.suffix.lower() in VIDEO_SUFFIXES
    for block, rate in decode_blocks(track.path) if by_ffmpeg else _sound_blocks(track):
        if not np.isfinite(block).all():
            raise RightVoiceError(track.path, "it holds NaN or infinity", "Restore or replace it")
        if track.channel is not None and track.channel >= block.shape[1]:
            raise RightVoiceError(track.path, f"it has no channel {track.channel}", "Restore or replace it")
        empty = False
        yield np.ascontiguousarray(block if track.channel is None else block[:, [track.channel]]), rate
    if empty:
        raise RightVoiceError(track.path, "it holds no samples", "Restore or replace it")


def _sound_blocks(track: AudioTrack) -> Iterator[tuple[Samples, int]]:
    try:
        with soundfile.SoundFile(track.path) as file:
            while len(block := read_frames(file, _BLOCK)):
                yield block, file.samplerate
    except soundfile.SoundFileError as error:
        raise RightVoiceError(track.path, f"it cannot be read as audio ({error})", "Convert it to WAV") from None
