"""A track at 16 kHz, block by block, so that hours of audio at any rate need little memory."""

from collections.abc import Iterator

import numpy as np
import soxr

from rightvoice.audio import NATIVE_RATE, SAMPLE_RATE, Samples, doubled, to_samples
from rightvoice.data_sources.recordings.records import AudioTrack
from rightvoice.errors import RightVoiceError
from rightvoice.formats.audio_files import AudioFile, open_audio


def source_rate(track: AudioTrack) -> int:
    with open_audio(track.path) as file:
        return file.rate


def blocks(track: AudioTrack, *, published: bool = False) -> Iterator[Samples]:
    """Frames by channels, from the start of the recording. Published 8 kHz audio keeps its own sample values."""
    with open_audio(track.path) as file:
        width, native = file.channels if track.channel is None else 1, _checked_blocks(file, track.channel)
        yield np.zeros((to_samples(track.delay_s), width), dtype=np.float32)
        if file.rate == SAMPLE_RATE:
            yield from native
        elif published and file.rate == NATIVE_RATE:
            yield doubled(np.concatenate(list(native)))
        else:
            stream = soxr.ResampleStream(file.rate, SAMPLE_RATE, width)
            yield from map(stream.resample_chunk, native)
            yield stream.resample_chunk(np.zeros((0, width), dtype=np.float32), last=True)


def _checked_blocks(file: AudioFile, channel: int | None) -> Iterator[Samples]:
    if channel is not None and channel >= file.channels:
        raise RightVoiceError(file.path, f"it has no channel {channel}", "Restore or replace it")
    block = None
    for block in file.blocks():
        if not np.isfinite(block).all():
            raise RightVoiceError(file.path, "it holds NaN or infinity", "Restore or replace it")
        yield np.ascontiguousarray(block if channel is None else block[:, [channel]])
    if block is None:
        raise RightVoiceError(file.path, "it holds no samples", "Restore or replace it")
