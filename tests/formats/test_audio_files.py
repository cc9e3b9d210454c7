"""Audio is read by its content, whole, and on its container's clock."""

import io
import struct

import numpy as np
import pytest
import soundfile
from support.encoded_audio import encode

from rightvoice.audio import read_channels
from rightvoice.errors import RightVoiceError
from rightvoice.formats.audio_files import audio_duration_s, open_audio


def beeps(*starts_s, seconds=6, rate=16_000):
    times = np.arange(seconds * rate) / rate
    return 0.4 * np.sin(2 * np.pi * 500 * times) * sum((times >= at) & (times < at + 0.5) for at in starts_s)


def onsets_s(path, channel=0):
    samples, rate = read_channels(path)
    loud = np.flatnonzero(np.abs(samples[:, channel]) > 0.2)
    return (loud[np.diff(loud, prepend=-rate) > rate / 4] / rate).tolist()


@pytest.mark.parametrize(("name", "start_s"), [("a.webm", 0), ("a.mka", 900), ("a.ogg", 0)])
def test_holes_in_the_timestamps_are_silence(tmp_path, name, start_s):
    holes = [(start_s + a, start_s + b) for a, b in ((1.2, 2.6), (3.7, 3.72), (4, 4.8))]
    options = {"page_duration": "1000"} if name == "a.ogg" else None
    path = encode(tmp_path / name, beeps(0.5, 3, 5), holes=holes, start_s=start_s, options=options)

    assert onsets_s(path) == pytest.approx([0.5, 3, 5], abs=0.01)
    assert audio_duration_s(path) == pytest.approx(6, abs=0.03)


def test_tracks_are_channels_even_if_one_ends_early(tmp_path):
    path = encode(tmp_path / "a.mkv", beeps(1, 5), [beeps(2, seconds=4), beeps(3, seconds=4)])

    assert [onsets_s(path, channel) for channel in range(3)] == [pytest.approx(s, abs=0.01) for s in ([1, 5], [2], [3])]


@pytest.mark.parametrize("first", ["noise", "silence"])
def test_an_mp3_without_its_length_is_read_whole(tmp_path, first):
    """Its length would be estimated from the bit rate of its first frames."""
    parts = {"noise": np.random.default_rng(0).normal(0, 0.03, 16_000), "silence": np.zeros(16_000)}
    soundfile.write(
        buffer := io.BytesIO(),
        np.r_[parts[first], beeps(4)],
        16_000,
        format="MP3",
        bitrate_mode="VARIABLE",
        compression_level=0.3,
    )
    data = buffer.getvalue()
    (path := tmp_path / "a.mp3").write_bytes(data[data.index(b"\xff\xf3", data.index(b"Xing")) :])

    assert abs(soundfile.info(path).duration - 7) > 1
    assert audio_duration_s(path) == pytest.approx(7, abs=0.15)
    assert onsets_s(path) == pytest.approx([5], abs=0.08)


@pytest.mark.parametrize("format", ["MP3", "OGG"])
def test_files_joined_end_to_end_are_read_whole(tmp_path, format):
    soundfile.write(buffer := io.BytesIO(), beeps(1, seconds=3), 16_000, format=format)
    if format == "OGG":
        soundfile.write(second := io.BytesIO(), beeps(1, seconds=3), 16_000, format=format)
    (path := tmp_path / "a.wav").write_bytes(buffer.getvalue() + (second if format == "OGG" else buffer).getvalue())

    assert onsets_s(path) == pytest.approx([1, 4], abs=0.25)


@pytest.mark.parametrize("format", ["MP3", "OGG", "FLAC"])
def test_blocks_are_the_samples_of_one_reading(tmp_path, format):
    soundfile.write(path := tmp_path / "a", np.random.default_rng(0).normal(0, 0.1, 300_000), 16_000, format=format)
    with open_audio(path) as file, soundfile.SoundFile(path) as plain:
        assert np.array_equal(np.concatenate(list(file.blocks()))[:, 0], plain.read(dtype="float32"))


@pytest.mark.parametrize(
    ("name", "format", "codec", "rate"),
    [
        ("a.wav", "webm", "libopus", 16_000),
        ("a.mp3", "ipod", "aac", 16_000),
        ("a.m4a", "wav", "pcm_s16le", 16_000),
        ("a.raw", "flac", "flac", 16_000),
        ("a.wav", "wav", "g722", 16_000),
        ("a.wav", "wav", "g726", 8_000),
        ("a.sln", "wav", "pcm_s16le", 16_000),
        ("a.sln", "s16le", "pcm_s16le", 8_000),
        ("a.sln16", "s16le", "pcm_s16le", 16_000),
        ("a.ulaw", "mulaw", "pcm_mulaw", 8_000),
        ("a.alaw", "alaw", "pcm_alaw", 8_000),
        ("a.g722", "g722", "g722", 16_000),
    ],
)
def test_the_content_says_what_a_file_is_and_failing_that_a_telephone_suffix(tmp_path, name, format, codec, rate):
    path = encode(
        tmp_path / name, beeps(1, 2, seconds=3, rate=rate), rate=rate, codec=codec, format=format, bit_rate=32_000
    )

    assert onsets_s(path) == pytest.approx([1, 2], abs=0.01)
    assert audio_duration_s(path) == pytest.approx(3, abs=0.07)


def test_raw_gsm(tmp_path):
    soundfile.write(tmp_path / "a.gsm", beeps(1, rate=8_000), 8_000, "GSM610", format="RAW")
    assert onsets_s(tmp_path / "a.gsm") == pytest.approx([1], abs=0.02)


@pytest.mark.parametrize(("subtype", "codec"), [("ULAW", "pcm_mulaw"), ("ALAW", "pcm_alaw"), ("PCM_16", "pcm_s16le")])
@pytest.mark.parametrize("size", [None, 0, 4_096, 0xFFFFFFFF])
def test_a_wav_whose_writer_never_finished_its_header(tmp_path, subtype, codec, size):
    soundfile.write(path := tmp_path / "a.wav", np.stack([beeps(1), beeps(2)], axis=1), 16_000, subtype)
    whole, data = soundfile.read(path, dtype="float32")[0], path.read_bytes()
    at = data.index(b"data") + 4
    path.write_bytes(data if size is None else data[:at] + struct.pack("<I", size) + data[at + 4 :])

    with open_audio(path) as file:
        assert (file.codec, file.duration_s) == (codec, 6) and np.array_equal(file.read(), whole)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.wav", "pcm_s16le"), ("a.flac", "flac"), ("a.webm", "libopus"), ("a.m4a", "aac")]
)
def test_a_file_that_was_cut_off_is_refused(tmp_path, name, codec):
    path = encode(tmp_path / name, np.random.default_rng(0).normal(0, 0.1, 96_000), codec=codec)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(RightVoiceError, match="cut off"):
        read_channels(path)


def test_a_timestamp_that_is_hours_off_is_refused(tmp_path):
    silence = np.zeros(16_000)
    first, late = (encode(tmp_path / f"{at}.ts", silence, codec="aac", start_s=at).read_bytes() for at in (1, 30_000))
    (tmp_path / "a.ts").write_bytes(first + late)
    with pytest.raises(RightVoiceError, match="timestamps jump by 8 hours"):
        read_channels(tmp_path / "a.ts")


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_vorbis_with_many_transients_has_the_samples_that_libsndfile_gives(tmp_path, rate):
    """A build's id rests on them, and FFmpeg's differ between processors."""
    samples = np.random.default_rng(0).normal(0, 0.002, 5 * rate)
    samples[:: rate // 9] = 0.9
    soundfile.write(path := tmp_path / "clicks.ogg", samples, rate)
    with open_audio(path) as file:
        assert np.array_equal(file.read(), soundfile.read(path, dtype="float32", always_2d=True)[0])


@pytest.mark.parametrize(("rate", "seconds"), [(8_000, 1.3), (48_000, 0.05)])
def test_vorbis_that_fits_on_one_page_keeps_its_length(tmp_path, rate, seconds):
    soundfile.write(path := tmp_path / "a.ogg", np.random.default_rng(0).normal(0, 0.02, round(rate * seconds)), rate)
    assert np.array_equal(read_channels(path)[0][:, 0], soundfile.read(path, dtype="float32")[0])


def test_mp3_in_a_wav_is_not_taken_for_cut_off(tmp_path):
    path = encode(tmp_path / "a.wav", beeps(1, seconds=2), codec="libmp3lame")
    assert onsets_s(path) == pytest.approx([1], abs=0.08)


LIST = b"LIST" + struct.pack("<I", 40) + b"INFO" + b"a" * 36


@pytest.mark.parametrize(
    "trailer",
    [bytes(3_000), b"APETAGEX" + b"\xd0\x07" * 200, LIST + bytes(500), LIST + b"TAG" + b"a" * 125],
    ids=["zeros", "APE", "LIST and zeros", "LIST and ID3v1"],
)
def test_what_follows_the_audio_of_a_wav_is_not_audio(tmp_path, trailer):
    soundfile.write(path := tmp_path / "a.wav", beeps(0, seconds=1), 16_000)
    path.write_bytes(path.read_bytes() + trailer)
    assert len(read_channels(path)[0]) == 16_000


@pytest.mark.parametrize("header", [36, 44])
def test_a_wav_whose_size_counts_its_header_is_whole(tmp_path, header):
    soundfile.write(path := tmp_path / "a.wav", beeps(0, seconds=1), 16_000)
    data = path.read_bytes()
    path.write_bytes(data[:40] + struct.pack("<I", 32_000 + header) + data[44:])
    assert len(read_channels(path)[0]) == 16_000
