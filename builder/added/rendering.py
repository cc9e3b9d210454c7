"""Renders an excerpt untouched, and with each added source at each level. It makes no choices of its own."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct

from rightvoice.audio import (
    FULL_SCALE,
    Pcm,
    Samples,
    amplitude,
    db,
    frame_power,
    from_pcm,
    read_audio,
    speech_level_db,
    to_pcm,
    to_samples,
)
from rightvoice.builder.added.planning import AddedSource, ExcerptPlan
from rightvoice.builder.material.decoded import decode_speech
from rightvoice.builder.material.speech_bank import DRY_LEVEL_DB
from rightvoice.builder.render.codecs import transmit
from rightvoice.builder.render.device import band_filter, through_loudspeaker
from rightvoice.builder.render.noise import play_layer
from rightvoice.builder.render.portable import quarter_sine
from rightvoice.builder.render.rooms import simulate
from rightvoice.builder.render.stems import PEAK, SourceFiles, place_phrases, through_room
from rightvoice.dataset.trials import audio_name, store_audio

# A file does not say at what rate its call was sent. These are the usual ones, of WebRTC and of a good mobile line.
BITRATES_BPS = {"opus": 32_000, "amr_nb": 12_200}
JOINT_S = 0.005


class AddedAudio(Struct, frozen=True):
    """One item. `level_error_db` is how far the stem that was written lies from the level that was asked for."""

    hashes: dict[str, str]
    input_level_db: float
    level_error_db: float


def render_excerpt(folder: Path, levels_db: Sequence[float], task: tuple[ExcerptPlan, SourceFiles]) -> list[AddedAudio]:
    """The untouched item, then each source at each level. A source's levels differ only by a gain."""
    plan, files = task
    target = np.pad(to_pcm(read_audio(folder / audio_name(plan.target))), (to_samples(plan.lead_s), 0))
    shared = {"target": store_audio(folder, target), "partner": store_audio(folder, np.zeros_like(target))}

    def item(mixture: Pcm, stems: dict[str, str], error_db: float) -> AddedAudio:
        own = {"mixture": store_audio(folder, mixture), "sample": store_audio(folder, _enrollment(mixture, plan))}
        return AddedAudio(own | shared | stems, round(speech_level_db(from_pcm(mixture)), 2), error_db)

    items = [item(target, {}, 0.0)]
    for source in plan.added:
        if source.layer:
            dry, stem, known = play_layer(source.layer, files.noise, len(target)), "background", {}
        else:
            # Not cached: each call lends its speech only once or twice, and memory would grow with the calls.
            dry, stem = _unclipped(place_phrases(source.phrases, files, len(target), decode_speech)), "partner"
            known = {"partner_dry": store_audio(folder, to_pcm(dry))}
        received = _through_line(dry, source, plan)
        over_caller_db = _level_db(received, source) - plan.caller_db
        for level_db in levels_db:
            # A sum that is too loud clips, as it would on the line. That counts as added, so the stems still add up.
            total = target.astype(np.int32) + to_pcm(received * np.float32(amplitude(level_db - over_caller_db)))
            mixture = total.clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16)
            added = mixture - target
            error_db = round(_level_db(from_pcm(added), source) - plan.caller_db - level_db, 2)
            items.append(item(mixture, known | {stem: store_audio(folder, added)}, error_db))
    return items


def _through_line(dry: Samples, source: AddedSource, plan: ExcerptPlan) -> Samples:
    """Coded at the level of speech, whatever its own will be: the caller's channel has the line's noise already."""
    played = through_loudspeaker(dry, "tv") if source.kind == "tv" else dry
    captured = through_room(played, simulate(source.rir), band_filter(plan.band_hz))
    captured *= np.float32(amplitude(DRY_LEVEL_DB - _level_db(captured, source)))
    return transmit(_unclipped(captured), plan.codec, BITRATES_BPS.get(plan.codec))


def _level_db(samples: Samples, source: AddedSource) -> float:
    """Of a voice while it talks, and of a noise throughout."""
    return db(frame_power(samples).mean()) if source.layer else speech_level_db(samples)


def _unclipped(samples: Samples) -> Samples:
    return samples * np.float32(PEAK / max(PEAK, float(np.abs(samples).max())))


def _enrollment(mixture: Pcm, plan: ExcerptPlan) -> Pcm:
    """The caller's first seconds as they sound in this mixture, without the pauses, in which only others are heard."""
    parts = [from_pcm(mixture[to_samples(start_s) : to_samples(end_s)]) for start_s, end_s in plan.enrollment_s]
    for part in parts:
        rise = quarter_sine(JOINT_S)[: len(part) // 2]
        part[: len(rise)] *= rise
        part[len(part) - len(rise) :] *= rise[::-1]
    return to_pcm(np.concatenate(parts))
