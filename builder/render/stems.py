"""Renders a plan to samples. It makes no choices of its own, and the mixture never depends on who the target is."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import (
    FULL_SCALE,
    Pcm,
    Samples,
    amplitude,
    db,
    frame_power,
    from_pcm,
    speech_level_db,
    to_pcm,
    to_samples,
)
from rightvoice.builder.material import rirs
from rightvoice.builder.material.decoded import DecodedSpeech, read_source
from rightvoice.builder.render import device, rooms
from rightvoice.builder.render.codecs import transmit
from rightvoice.builder.render.noise import comfort_noise, floor_noise, play_layer
from rightvoice.builder.render.portable import convolve, quarter_sine
from rightvoice.builder.turn_taking import longest_silence_s, talk_intervals, turn_taking
from rightvoice.dataset.codecs import TELEPHONE_HZ, WIDE_HZ, codec_named
from rightvoice.dataset.manifest import PACKET_S, Enrollment, Measured, Phrase, Plan, Rir

FADE_S = 0.015
# A cut at a dip is inside speech, and needs a longer fade than one in a pause.
DIP_FADE_S = 0.03
PEAK = 0.89
BACK_OFF = 0.7

Wide = NDArray[np.int32]


@dataclass(frozen=True)
class SourceFiles:
    """Where one plan's material lies."""

    utterances: Mapping[str, Path]
    rooms: Path
    noise: Path


@dataclass(frozen=True)
class Rendered:
    stems: dict[str, Pcm]
    measured: Measured


def render(plan: Plan, files: SourceFiles) -> Rendered:
    talk, rt60s_s = {}, []

    def measure_talker(reader: str, dry: Samples, rir: Samples) -> None:
        talk[reader] = talk_intervals(dry)
        rt60s_s.append(rirs.rt60_s(rir))

    tracks = _tracks(plan, files, measure_talker)
    stems, clipped_share = _stems(plan, tracks)
    stems["sample"] = render_enrollment(plan.sample, files)
    levels_db = {name: speech_level_db(from_pcm(stems[name])) for name in ("target", "partner", "mixture")}
    two_voices = not plan.target_absent and bool(plan.partner_readers)
    measured = Measured(
        overlap_share=round(turn_taking(*talk.values()).overlap_share, 4) if len(talk) == 2 else None,
        target_to_partner_db=round(levels_db["target"] - levels_db["partner"], 2) if two_voices else None,
        snr_db=_snr_db(tracks) if plan.background else None,
        rt60_s=round(float(np.mean(rt60s_s)), 3),
        input_level_db=round(levels_db["mixture"], 2),
        longest_silence_s=None if plan.target_absent else round(longest_silence_s(talk[plan.target_reader]), 2),
        clipped_share=round(clipped_share, 5),
        lost_share=round(len(plan.device.lost_packets) * PACKET_S / plan.duration_s, 5),
    )
    return Rendered(stems, measured)


def render_unmeasured(plan: Plan, files: SourceFiles) -> dict[str, Pcm]:
    """The same stems, a tenth sooner."""
    return _stems(plan, _tracks(plan, files))[0] | {"sample": render_enrollment(plan.sample, files)}


def render_enrollment(enrollment: Enrollment, files: SourceFiles) -> Pcm:
    voice = place_phrases(enrollment.phrases, files, to_samples(enrollment.duration_s))
    if enrollment.kind == "phone":
        voice = device.band_limit(voice, TELEPHONE_HZ)
    voice *= np.float32(amplitude(enrollment.level_db - speech_level_db(voice)))
    if enrollment.noise and enrollment.snr_db is not None:
        voice += _at_level(
            play_layer(enrollment.noise, files.noise, len(voice)), enrollment.level_db - enrollment.snr_db
        )
    voice *= min(1.0, PEAK / float(np.abs(voice).max()))
    codec, band_hz = ("g711_ulaw", TELEPHONE_HZ) if enrollment.kind == "phone" else ("none", WIDE_HZ)
    assert enrollment.noise_floor, "only stored builds of edition 1 have none"
    floor = floor_noise(enrollment.noise_floor, band_hz, len(voice))
    received = transmit(voice + floor, codec)
    return to_pcm(received if codec == "none" else received + comfort_noise(enrollment.noise_floor, floor))


def _tracks(
    plan: Plan, files: SourceFiles, measure_talker: Callable[[str, Samples, Samples], None] | None = None
) -> dict[tuple[str, str], Samples]:
    """Each source as the device captures it, before the level is set."""
    length = to_samples(plan.duration_s)
    band = device.band_filter(codec_named(plan.device.codec).band_hz)
    # Keyed by reader, then by "early" and the reader, then "background"; the keys are tuples so that none can collide.
    tracks: dict[tuple[str, str], Samples] = {}
    for voice in plan.voices:
        phrases = [phrase for turn in plan.turns if turn.reader == voice.reader for phrase in turn.phrases]
        dry = place_phrases(phrases, files, length)
        rir = _response(voice.response, files)
        played = device.through_loudspeaker(dry, voice.loudspeaker) if voice.loudspeaker else dry
        captured = through_room(played, rir, band)
        gain = np.float32(amplitude(voice.level_db - speech_level_db(captured)))
        tracks["bystander" if voice.role == "bystander" else "talker", voice.reader] = captured * gain
        if measure_talker and voice.role != "bystander":
            measure_talker(voice.reader, dry, rir)
        # In a triple, each talker's early stem must count towards the headroom of all three items.
        if voice.role == "target" or (plan.swap and voice.role == "partner"):
            tracks["early", voice.reader] = through_room(dry, rooms.early(rir), band) * gain
    if plan.snr_db is not None:
        speech_db = speech_level_db(_total(tracks, "talker"))
        tracks["background", ""] = _at_level(_background(plan, files, band, length), speech_db - plan.snr_db)
    if plan.device.gain_control:
        curve = device.agc_curve(_total(tracks, "talker", "bystander", "background"))
        for track in tracks.values():
            track *= curve
    return tracks


def _stems(plan: Plan, tracks: Mapping[tuple[str, str], Samples]) -> tuple[dict[str, Pcm], float]:
    """Sets the level, runs the lossy part of the chain, and splits the result into stems that add up exactly."""
    captured = _total(tracks, "talker", "bystander", "background")
    sums = [captured, _total(tracks, "talker")]
    sums += [_total(tracks, "bystander")] if len(plan.bystander_readers) > 1 else []
    peak = max(float(np.abs(each).max()) for each in (*sums, *tracks.values()))
    gain = min(amplitude(plan.input_level_db - speech_level_db(captured)), PEAK / peak)
    assert plan.noise_floor, "only stored builds of edition 1 have none"
    floor = floor_noise(plan.noise_floor, codec_named(plan.device.codec).band_hz, len(captured))
    comfort = comfort_noise(plan.noise_floor, floor) if plan.device.codec != "none" else None
    del captured, sums
    while True:
        scale = np.float32(gain)
        pcm = {key: to_pcm(track * scale) for key, track in tracks.items()}
        # In the background's stem, where the scorer looks for whatever is not a voice.
        pcm["background", ""] = to_pcm(floor + tracks.get(("background", ""), np.float32(0)) * scale)
        talkers = _sum_pcm(each for key, each in pcm.items() if key[0] == "talker")
        sent = _sum_pcm(each for key, each in pcm.items() if key[0] != "early")
        ceiling = np.quantile(np.abs(sent), 1 - plan.device.clipped_share) if plan.device.clipped_share else FULL_SCALE
        clipped_share = float(np.mean(np.abs(sent) > ceiling))
        sent = np.clip(sent, -int(ceiling), int(ceiling))
        coded = sent.astype(np.float32) / np.float32(FULL_SCALE)
        received = transmit(coded, plan.device.codec, plan.device.bitrate_bps, plan.device.lost_packets)
        mixture = to_pcm(received if comfort is None else received + comfort)
        others = mixture - talkers
        # Concealment can point the other way from the speech it replaces, which makes `others` larger than either.
        if np.abs(others).max() < FULL_SCALE and np.abs(received).max() < 0.999:
            break
        gain *= BACK_OFF
    silence = np.zeros_like(mixture)
    target = pcm.get(("talker", plan.target_reader), silence)
    stems = {
        "mixture": mixture,
        "target": target,
        "partner": (talkers - target).astype(np.int16),
        "others": others.astype(np.int16),
        "target_early": pcm.get(("early", plan.target_reader), silence),
    }
    if bystanders := [each for key, each in pcm.items() if key[0] == "bystander"]:
        stems["bystander"] = _sum_pcm(bystanders).astype(np.int16)
    return stems | {"background": pcm["background", ""]}, clipped_share


def place_phrases(
    phrases: Sequence[Phrase],
    files: SourceFiles,
    length: int,
    decode: Callable[[Path, tuple[float, float] | None], DecodedSpeech] = read_source,
) -> Samples:
    """One voice's dry track."""
    track = np.zeros(length, dtype=np.float32)
    read = lru_cache(maxsize=16)(decode)  # a recording may be too long for its cache
    for phrase in phrases:
        source = read(files.utterances[phrase.utterance], phrase.within_s)
        cut = source.cut(to_samples(phrase.source_start_s), to_samples(phrase.source_end_s))
        cut = (cut - source.mean) * np.float32(amplitude(phrase.gain_db))
        rise, fall = quarter_sine(FADE_S) ** 2, quarter_sine(FADE_S if phrase.ends_in_pause else DIP_FADE_S)[::-1] ** 2
        cut[: len(rise)] *= rise
        cut[-len(fall) :] *= fall
        start = to_samples(phrase.start_s)
        track[start : start + len(cut)] += cut
    return track


def _response(rir: Rir, files: SourceFiles) -> Samples:
    return rirs.as_planned(rooms.impulse_response(rir, files.rooms), rir)


def through_room(dry: Samples, rir: Samples, band: Samples) -> Samples:
    """Room and band limit in one pass."""
    kernel = convolve(np.pad(rir, (0, len(band))), band, 0)
    return convolve(dry, kernel, rirs.DIRECT + len(band) // 2)


def _background(plan: Plan, files: SourceFiles, band: Samples, length: int) -> Samples:
    total = np.zeros(length, dtype=np.float32)
    for layer in plan.background:
        played = play_layer(layer, files.noise, length)
        if layer.response:
            captured = through_room(played, _response(layer.response, files), band)
        else:
            captured = convolve(played, band, len(band) // 2)
        total += _at_level(captured, layer.level_db)
    return total


def _at_level(samples: Samples, level_db: float) -> Samples:
    return samples * np.float32(amplitude(level_db - db(frame_power(samples).mean())))


def _snr_db(tracks: Mapping[tuple[str, str], Samples]) -> float:
    return round(speech_level_db(_total(tracks, "talker")) - db(frame_power(tracks["background", ""]).mean()), 2)


def _total(tracks: Mapping[tuple[str, str], Samples], *kinds: str) -> Samples:
    first, *rest = (track for key, track in tracks.items() if key[0] in kinds)
    return sum(rest, start=first)


def _sum_pcm(parts: Iterable[Pcm]) -> Wide:
    first, *rest = parts
    total = first.astype(np.int32)
    for part in rest:
        total += part
    return total
