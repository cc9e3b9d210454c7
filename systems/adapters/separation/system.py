"""The extractor and its settings. It hears the whole file before it decides."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from tempfile import TemporaryFile

import numpy as np

from rightvoice.audio import SAMPLE_RATE, Samples
from rightvoice.errors import RightVoiceError
from rightvoice.speaker_encoders import ONNX, SpeakerEncoder, load_encoder
from rightvoice.systems.adapters.separation.chunks import Separator, is_telephone, joined, separated
from rightvoice.systems.adapters.separation.selection import SelectionRule, embed_stream, kept, select
from rightvoice.systems.adapters.separation.separators import TIGER_WEIGHTS, load_separator, load_tiger
from rightvoice.systems.adapters.speaker_gate import TUNED_CAMPPLUS, enroll, number_setting, setting_by_band
from rightvoice.systems.protocol import Extractor, System, thread_count

_LOWEST_RATE = 4000


def separate_select(
    separator: Separator,
    encoder: SpeakerEncoder,
    wide: SelectionRule,
    narrow: SelectionRule,
    mixture: Samples,
    enrollment: Samples,
) -> Samples:
    if not (mixture.any() and enrollment.any()):
        return np.zeros_like(mixture)
    telephone = in_telephone_band(separator, mixture, enrollment)
    spans, embedded = [], []
    # The streams wait on disk, so that a long file's do not fill the memory.
    with TemporaryFile() as waiting:
        for span, streams in separated(separator, mixture):
            spans.append(span)
            embedded.append([embed_stream(encoder, stream, mixture[span], telephone=telephone) for stream in streams])
            waiting.write(streams.tobytes())
        gains = select(embedded, enroll(encoder, enrollment, telephone=telephone), narrow if telephone else wide)
        waiting.seek(0)

        def pieces() -> Iterator[Samples]:
            for span, own in zip(spans, gains, strict=True):
                data = waiting.read(4 * len(own) * (span.stop - span.start))
                yield kept(np.frombuffer(data, np.float32).reshape(len(own), -1), own)

        return joined(spans, pieces())


def in_telephone_band(separator: Separator, mixture: Samples, enrollment: Samples) -> bool:
    """Voices are compared in the band that the streams and the enrollment both have."""
    return separator.rate <= 8000 or is_telephone(mixture) or is_telephone(enrollment)


def _selection(
    device: str, encoder: str, encoder_type: str, threshold: str, margin: str, neighbourhood: str
) -> tuple[SpeakerEncoder, SelectionRule, SelectionRule]:
    reach = number_setting("neighbourhood", neighbourhood, above=0)
    limits = zip(setting_by_band("threshold", str(threshold)), setting_by_band("margin", str(margin)), strict=True)
    wide, narrow = (SelectionRule(*pair, reach) for pair in limits)
    if encoder_type == ONNX and not encoder:
        raise RightVoiceError(
            "separate-select",
            f"it needs an encoder. Its settings were tuned for 3D-Speaker's {TUNED_CAMPPLUS}",
            "Export that with 3D-Speaker's export_speaker_embedding_onnx.py, and pass --set encoder=FILE",
        )
    return load_encoder(encoder_type, encoder, device, thread_count()), wide, narrow


def _load(separator: str, weights: str, separator_rate: str, device: str, **settings: str) -> Extractor:
    if not str(separator_rate).isdecimal() or int(separator_rate) < _LOWEST_RATE:
        cause = f"{separator_rate!r} is not a whole number of Hz from {_LOWEST_RATE} up"
        raise RightVoiceError("--set separator_rate", cause, "Write it like --set separator_rate=8000")
    loaded = load_separator(separator, weights, int(separator_rate), device, thread_count())
    return partial(separate_select, loaded, *_selection(device, **settings))


def _load_with_tiger(checkout: str, weights: str, device: str, **settings: str) -> Extractor:
    return partial(separate_select, load_tiger(checkout, weights, device), *_selection(device, **settings))


# `scripts/tune_separate_select.py` chose the numbers, for TIGER and CAM++.
_SETTINGS = {
    "encoder": "",
    "encoder_type": ONNX,
    "threshold": "0.26,0.26",
    "margin": "0,0.09",
    "neighbourhood": "0.25",
    "device": "cpu",
}

SEPARATE_SELECT = System(
    name="separate-select",
    description="A blind separator, and a speaker encoder that chooses among its streams",
    licence="That of the separator and the encoder",
    load=_load,
    settings={"separator": "", "weights": "", "separator_rate": str(SAMPLE_RATE), **_SETTINGS},
    version="1",
)
SEPARATE_SELECT_TIGER = replace(
    SEPARATE_SELECT,
    name="separate-select-tiger",
    description="TIGER, and a speaker encoder that chooses among its streams",
    licence="TIGER and the encoder under their own licences",
    load=_load_with_tiger,
    settings={"checkout": "", "weights": TIGER_WEIGHTS, **_SETTINGS},
    # EchoSet's speech is LibriSpeech's.
    trained_on=("EchoSet", "LibriSpeech"),
)
