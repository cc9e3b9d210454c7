"""The one reader of audio files. A file is known by its content, and is read whole, on its container's clock.

libsndfile is fast and can seek, so it reads what it reads rightly. FFmpeg reads the rest: other formats, several
tracks, timestamps with holes, and files whose header does not give their true length.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate, chain, groupby, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from rightvoice.errors import RightVoiceError
from rightvoice.formats.wav import WavLayout, read_layout

if TYPE_CHECKING:
    from av.container import InputContainer

# Frames by channels, with full scale at 1.
Block = NDArray[np.float32]

BLOCK_FRAMES = 2**18
# FFmpeg goes by content, and would follow a playlist under an audio file's name to other files and hosts.
CONTAINERS = "mov,aac,asf,matroska,amr,mp3,ogg,flac,wav,w64,aiff,au,caf,nistsphere,avi,mpegts,flv,ac3,wv,ape"
# Telephone switches write these with no header, so only the name says what they are: FFmpeg's format, and the rate.
HEADERLESS = {
    ".sln": ("s16le", 8_000),
    ".sln16": ("s16le", 16_000),
    ".sln48": ("s16le", 48_000),
    ".ulaw": ("mulaw", 8_000),
    ".alaw": ("alaw", 8_000),
    ".gsm": ("gsm", 8_000),
    ".g722": ("g722", 16_000),
}
_CODECS = {"ULAW": "pcm_mulaw", "ALAW": "pcm_alaw", "MPEG_LAYER_III": "mp3", "GSM610": "gsm", "PCM_16": "pcm_s16le"}
_UNKNOWN_FRAMES = 2**62
# Other containers estimate their length from the bit rate, or do not know it.
_WITH_LENGTH = ("mov", "matroska", "asf")
_MOST_PADDING = 4_096  # frames that an encoder adds, and a decoder takes off
_JITTER_S = 0.015  # less than one lost packet
_MOST_AHEAD_S = 0.1
_RESTART_S = 1.0
_LONGEST_HOLE_S = 3_600.0
_WRITE_AGAIN = "Write or copy it again"


class AudioFile(ABC):
    """`codec` is as FFmpeg names it. `duration_s` is the header's, where it has one that can be believed.

    The channels of several tracks stand side by side.
    """

    path: Path
    rate: int
    channels: int
    codec: str
    duration_s: float | None

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """From start to end, once. A file that turns out to be cut off or damaged is refused."""

    def read(self) -> Block:
        return np.concatenate([np.zeros((0, self.channels), np.float32), *self.blocks()])

    def read_within(self, within_s: tuple[float, float]) -> Block | None:
        """`None` if a part cannot be had without decoding the whole."""
        return None

    def read_pcm(self) -> NDArray[np.int16] | None:
        """`None` unless the file holds plain 16-bit values."""
        return None


@contextmanager
def open_audio(path: Path) -> Iterator[AudioFile]:
    layout = _wav_layout(path)
    if layout and layout.promised and layout.size < layout.promised:
        raise _cut_off(path, layout.size / layout.promised)
    file = _by_libsndfile(path, layout)
    if file is None:
        yield _FfmpegFile(path, layout)
        return
    with file:
        yield _LibsndfileFile(path, file)


def audio_duration_s(path: Path) -> float:
    """From the header. A file with none there, such as a browser's recording, is decoded."""
    with open_audio(path) as file:
        return sum(map(len, file.blocks())) / file.rate if file.duration_s is None else file.duration_s


def _wav_layout(path: Path) -> WavLayout | None:
    try:
        with path.open("rb") as raw:
            return read_layout(raw, os.fstat(raw.fileno()).st_size)
    except FileNotFoundError:
        raise RightVoiceError(path, "the file is missing", "Restore or replace it") from None
    except OSError as error:
        raise RightVoiceError(path, f"it cannot be read ({error.strerror})", "Check the file's permissions") from None


class _Stream(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Otherwise soundfile seeks after every read, and an MP3 then loses the start of the next block."""
        return False


def _by_libsndfile(path: Path, layout: WavLayout | None) -> soundfile.SoundFile | None:
    """`None` unless it would read the file whole."""
    suffix = path.suffix.lower()
    if (layout.promised is None if layout else suffix in HEADERLESS) or suffix == ".raw":
        return None
    try:
        file = _Stream(path if os.name == "nt" else os.fsencode(path))
    except soundfile.SoundFileError:
        return None
    # Failing the content, libsndfile guesses from the name.
    trusted = file.format != "RAW" and file.frames < _UNKNOWN_FRAMES
    if trusted and file.subtype == "VORBIS":
        # It leaves no holes in pauses, and FFmpeg misstates how long its packets last.
        trusted = _ogg_streams(path) == 1
    elif trusted and _is_lossy(file):
        trusted = _packets_last(path, file.frames / file.samplerate)
    if trusted:
        return file
    file.close()
    return None


def _is_lossy(file: soundfile.SoundFile) -> bool:
    """Then its header's length may be an estimate, or be of only a part."""
    return file.format == "OGG" or str(file.subtype).startswith("MPEG")


def _ogg_streams(path: Path) -> int:
    """Each track, and each of several files joined end to end, starts with a page that is marked as its first."""
    count = 0
    with path.open("rb") as raw:
        while (head := raw.read(27)).startswith(b"OggS") and len(head) == 27:
            count += bool(head[5] & 2)
            raw.seek(sum(raw.read(head[26])), os.SEEK_CUR)
    return count


def _packets_last(path: Path, duration_s: float) -> bool:
    """Whether the file is one track whose packets add up to this length. They are counted, not decoded."""
    with suppress(RightVoiceError), _container(path) as container:
        track = container.streams.audio[0]
        ticks = sum(packet.duration or 0 for packet in container.demux(track))
        excess_s = float(ticks * (track.time_base or 0)) - duration_s
        return len(container.streams.audio) == 1 and abs(excess_s) * track.rate <= _MOST_PADDING
    return False


class _LibsndfileFile(AudioFile):
    def __init__(self, path: Path, file: soundfile.SoundFile) -> None:
        self.path, self._file = path, file
        self.rate, self.channels, self.duration_s = file.samplerate, file.channels, file.frames / file.samplerate
        self.codec = "flac" if file.format == "FLAC" else _CODECS.get(file.subtype, file.subtype.lower())

    def blocks(self) -> Iterator[Block]:
        for start in range(0, self._file.frames, BLOCK_FRAMES):
            yield self._floats(start, start + BLOCK_FRAMES)

    def read(self) -> Block:
        return self._floats(0, self._file.frames)

    def read_within(self, within_s: tuple[float, float]) -> Block | None:
        start, end = (round(each * self.rate) for each in within_s)
        try:
            self._file.seek(start)
        except soundfile.SoundFileError:
            return None
        return self._floats(start, end)

    def read_pcm(self) -> NDArray[np.int16] | None:
        return self._next(0, self._file.frames, "int16") if self._file.subtype == "PCM_16" else None

    def _floats(self, start: int, end: int) -> Block:
        if self._file.subtype != "PCM_16":
            return self._next(start, end, "float32")
        # numpy converts 16-bit integers five times as fast as libsndfile does.
        return np.multiply(self._next(start, end, "int16"), np.float32(2**-15), dtype=np.float32)

    def _next(self, start: int, end: int, dtype: str) -> NDArray[Any]:
        """The file is at `start`."""
        wanted = min(end, self._file.frames) - start
        try:
            block = self._file.read(wanted, dtype=dtype, always_2d=True)
        except (soundfile.SoundFileError, MemoryError, ValueError) as error:
            raise _damaged(self.path, getattr(error, "error_string", "its length is impossible")) from None
        if wanted - len(block) > (_MOST_PADDING if _is_lossy(self._file) else 0):
            raise _cut_off(self.path, (start + len(block)) / self._file.frames)
        return block


class _FfmpegFile(AudioFile):
    def __init__(self, path: Path, layout: WavLayout | None) -> None:
        self.path, self._layout = path, layout
        with _container(path, layout) as container:
            tracks = container.streams.audio
            self._widths = [track.channels for track in tracks]
            self.rate, self.channels = max(track.rate for track in tracks), sum(self._widths)
            self.codec = tracks[0].codec_context.codec.canonical_name
            # A picture may run on after the sound, and a clock need not start at zero.
            stated = container.format.name.startswith(_WITH_LENGTH) and not container.streams.video
            stated = stated and (container.start_time or 0) / 1e6 < _RESTART_S
            self._stated_s = container.duration / 1e6 if stated and container.duration else None
            self._starts_s = [float((track.start_time or 0) * (track.time_base or 0)) for track in tracks]
        self.duration_s = (layout.duration_s or None) if layout and self.codec.startswith("pcm") else self._stated_s

    def blocks(self) -> Iterator[Block]:
        """A track that ends early is padded with silence."""
        tracks = [_in_blocks(self._track(number)) for number in range(len(self._widths))]
        length = 0
        for parts in zip_longest(*tracks):
            block = np.zeros((max(len(part) for part in parts if part is not None), self.channels), np.float32)
            for part, end, width in zip(parts, accumulate(self._widths), self._widths, strict=True):
                if part is not None:
                    block[: len(part), end - width : end] = part
            length += len(block)
            yield block
        if self._stated_s and length / self.rate < self._stated_s - 2 * _RESTART_S:
            raise _cut_off(self.path, length / self.rate / self._stated_s)
        if not length and not (self._layout and self._layout.size == 0):
            raise _damaged(self.path, "it holds no samples")

    def _track(self, number: int) -> Iterator[Block]:
        """Where the timestamps have a hole, as Opus leaves in a pause, it is filled with silence."""
        width, position_s, origin_s = self._widths[number], 0.0, None
        for time_s, samples in self._decoded(number):
            if time_s is not None:
                if origin_s is None:
                    origin_s = time_s - (self._starts_s[number] - min(self._starts_s))
                late_s = time_s - origin_s - position_s
                if late_s > _LONGEST_HOLE_S:
                    raise _damaged(self.path, f"its timestamps jump by {late_s / 3600:.0f} hours")
                if late_s > _JITTER_S:
                    hole = round(late_s * self.rate)
                    for start in range(0, hole, BLOCK_FRAMES):
                        yield np.zeros((min(BLOCK_FRAMES, hole - start), width), np.float32)
                    position_s += hole / self.rate
                elif late_s < -_RESTART_S:  # two recordings, joined
                    origin_s += late_s
                elif late_s < -_MOST_AHEAD_S:  # the sound card ran faster than the clock
                    samples = samples[round(-late_s * self.rate) :]
            position_s += len(samples) / self.rate
            yield samples

    def _decoded(self, number: int) -> Iterator[tuple[float | None, Block]]:
        """A few milliseconds at a time, each with its timestamp. A track may change its rate or channels midway."""
        import av

        with _container(self.path, self._layout) as container:
            track = container.streams.audio[number]
            layout, frames = track.layout, container.decode(track)
            for _, alike in groupby(frames, lambda frame: (frame.format.name, frame.layout.name, frame.rate)):
                to_floats = av.AudioResampler("flt", layout, self.rate)
                for frame in chain(alike, [None]):
                    for floats in to_floats.resample(frame):
                        yield floats.time, np.asarray(floats.to_ndarray(), np.float32).reshape(floats.samples, -1)


def _in_blocks(pieces: Iterator[Block]) -> Iterator[Block]:
    """Of `BLOCK_FRAMES` each, but for the last."""
    held, length = [], 0
    for piece in pieces:
        held.append(piece)
        length += len(piece)
        while length >= BLOCK_FRAMES:
            joined = np.concatenate(held)
            yield joined[:BLOCK_FRAMES]
            held, length = [joined[BLOCK_FRAMES:]], length - BLOCK_FRAMES
    if length:
        yield np.concatenate(held)


@contextmanager
def _container(path: Path, layout: WavLayout | None = None) -> Iterator["InputContainer"]:
    import av

    name, options = None, {"format_whitelist": CONTAINERS}
    if layout:
        options["ignore_length"] = str(int(layout.promised is None))
    elif path.suffix.lower() in HEADERLESS:
        name, rate = HEADERLESS[path.suffix.lower()]
        options = {"sample_rate": str(rate)}
    try:
        # By its absolute path, a name with a colon is never taken for an address.
        with av.open(str(path.absolute()), "r", name, container_options=options, metadata_errors="ignore") as container:
            tracks = container.streams.audio
            if not tracks or not all(track.codec_context and track.rate and track.channels for track in tracks):
                raise ValueError("it has no audio track that can be decoded")
            yield container
    except (av.FFmpegError, OSError, ValueError) as error:
        if path.suffix.lower() in (".raw", ".pcm"):
            remedy = f"Give it a header, or the suffix that says what it is: {', '.join(HEADERLESS)}"
            raise RightVoiceError(path, "it has no header, so its rate and coding are not known", remedy) from None
        raise _damaged(path, getattr(error, "strerror", None) or str(error)) from None


def _damaged(path: Path, detail: str) -> RightVoiceError:
    return RightVoiceError(path, f"it is not audio, or is cut off or damaged ({detail.rstrip('.')})", _WRITE_AGAIN)


def _cut_off(path: Path, share: float) -> RightVoiceError:
    cause = f"it is cut off: it holds {min(share, 0.999):.3f} times the audio that its header gives"
    return RightVoiceError(path, cause, _WRITE_AGAIN)
