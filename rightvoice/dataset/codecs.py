"""Every codec that an item can pass through. The builder, the buckets and the scorer all read these records."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from rightvoice.errors import named

Band = tuple[float, float | None]

WIDE_HZ = (70.0, None)
TELEPHONE_HZ = (300.0, 3400.0)
NARROWBAND_RATE = 8000


@dataclass(frozen=True)
class FfmpegCodec:
    """`delay_samples` is at 16 kHz. `lost_frame` turns a packet into one that makes the decoder conceal its loss."""

    name: str
    delay_samples: int
    lost_frame: Callable[[bytes], bytes]
    options: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Codec:
    """`family` is its name in recipes and buckets. `band_hz` is the channel's pass band, which the stems get too.

    It runs through `ffmpeg`, or through libsndfile with `companding`; with neither, it changes nothing.
    `bitrates_bps` are its modes, or `None` for one that takes any rate in the recipe's `opus_kbps`.
    """

    name: str
    family: str
    title: str
    band_hz: Band
    sample_rate: int = 16_000
    bitrates_bps: tuple[int, ...] | None = ()
    ffmpeg: FfmpegCodec | None = None
    companding: str | None = None


# Phones use complexity 5; the default of 10 takes twice as long.
_LIBOPUS = FfmpegCodec(
    "libopus",
    104,
    lambda packet: bytes([packet[0] & 0xFC]),
    {"application": "voip", "frame_duration": "20", "compression_level": "5"},
)
_OPENCORE = FfmpegCodec("libopencore_amrnb", 78, lambda _: b"\x7c")

CODECS = {
    codec.name: codec
    for codec in (
        Codec("none", "none", "none", WIDE_HZ),
        # Opus's speech mode has a high-pass of its own, which would otherwise turn the phase of low voices.
        Codec("opus", "opus", "Opus", (120.0, None), bitrates_bps=None, ffmpeg=_LIBOPUS),
        Codec("amr_nb", "amr_nb", "AMR-NB", TELEPHONE_HZ, NARROWBAND_RATE, (4750, 5900, 7400, 12200), _OPENCORE),
        Codec("g711_ulaw", "g711", "G.711", TELEPHONE_HZ, NARROWBAND_RATE, (64_000,), companding="ULAW"),
        Codec("g711_alaw", "g711", "G.711", TELEPHONE_HZ, NARROWBAND_RATE, (64_000,), companding="ALAW"),
    )
}
CODEC_FAMILIES = {codec.family: codec.title for codec in CODECS.values()}


def codec_named(name: str) -> Codec:
    return named(CODECS, name, "codec")
