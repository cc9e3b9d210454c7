"""Codecs, loss, gain control, rooms and pauses, on signals whose right answer is known."""

from dataclasses import replace

import numpy as np
import pytest
from support import made_up

from rightvoice.audio import db, frame_power, from_pcm, speech_level_db, to_pcm
from rightvoice.builder.material import rirs
from rightvoice.builder.material.pauses import find_spans
from rightvoice.builder.plan.device import lose_packets
from rightvoice.builder.render import codecs, device, rooms
from rightvoice.builder.turn_taking import turn_taking
from rightvoice.dataset.codecs import CODECS
from rightvoice.dataset.manifest import SimulatedRir
from rightvoice.errors import RightVoiceError

CODED = [("opus", 24000), ("amr_nb", 12200), ("g711_ulaw", 64000), ("g711_alaw", 64000)]


def buzz(duration_s):
    cycles = np.cumsum(170 + 10 * np.sin(np.arange(duration_s * 16_000) / 4000)) / 16_000
    return (0.3 * (cycles % 1 - 0.5)).astype(np.float32)


def syllables(codec):
    """Opus would take a steady buzz for background, and answer a loss with comfort noise as loud."""
    time_s = np.arange(64_000, dtype=np.float32) / 16_000
    return device.band_limit(buzz(4) * np.sin(2.5 * np.pi * time_s) ** 2 * (time_s > 0.4), CODECS[codec].band_hz)


@pytest.mark.parametrize(("codec", "bitrate_bps"), CODED)
def test_a_codec_changes_the_signal_but_neither_delays_it_nor_turns_its_phase(codec, bitrate_bps):
    sent = syllables(codec)
    heard = codecs.transmit(sent, codec, bitrate_bps)
    assert len(heard) == len(sent)
    assert max(range(-60, 61), key=lambda lag: sent[60:-60] @ heard[60 + lag :][: len(sent) - 120]) == 0
    assert 15 < db(sent @ sent) - db((heard - sent) @ (heard - sent)) < 45


@pytest.mark.parametrize(("codec", "bitrate_bps"), CODED)
def test_a_lost_packet_is_concealed_and_a_long_burst_fades(codec, bitrate_bps):
    sent = syllables(codec)
    whole = codecs.transmit(sent, codec, bitrate_bps)
    lossy = codecs.transmit(sent, codec, bitrate_bps, lost=[50, *range(110, 140)])
    change_db = 10 * np.log10((frame_power(lossy, 320) + 1e-12) / (frame_power(whole, 320) + 1e-12))
    assert len(lossy) == len(sent)
    assert np.abs(lossy - whole)[50 * 320 : 51 * 320].max() > 1e-3 and change_db[50] > -10
    assert change_db[130] < -12
    assert np.abs(change_db[[150, 170, 190]]).max() < 3


def test_a_law_has_the_standards_256_levels():
    ramp = from_pcm(np.arange(-32768, 32768).astype(np.int16))
    decoded = to_pcm(codecs.g711_round_trip(ramp, "g711_alaw"))
    assert len(set(decoded.tolist())) == 256 and (decoded.min(), decoded.max()) == (-32256, 32256)


def test_a_missing_codec_is_an_error(monkeypatch):
    amr = CODECS["amr_nb"]
    monkeypatch.setitem(CODECS, "amr_nb", replace(amr, ffmpeg=replace(amr.ffmpeg, name="no_such_codec")))
    with pytest.raises(RightVoiceError, match="no other codec may stand in"):
        codecs.transmit(syllables("amr_nb"), "amr_nb", 12200)


@pytest.mark.parametrize("rate", [0.01, 0.1, 0.5])
def test_loss_has_the_asked_rate_and_comes_in_bursts(rate):
    lost = np.array(lose_packets(np.random.default_rng(0), 300_000, rate))
    assert len(lost) / 300_000 == pytest.approx(rate, rel=0.1)
    assert len(lost) / (np.diff(lost) > 1).sum() == pytest.approx(2.5, rel=0.1)


def test_gain_control_narrows_a_step_in_level_and_holds_through_a_pause():
    signal = np.concatenate([buzz(8), np.zeros(48_000, np.float32), buzz(8) / 4])
    curve = device.agc_curve(signal)
    levelled = signal * curve
    assert speech_level_db(levelled[112_000:128_000]) - speech_level_db(levelled[-16_000:]) < 2
    assert np.ptp(curve[136_000:172_000]) == 0


@pytest.mark.parametrize("asked_s", [0.2, 0.5, 0.85])
def test_a_simulated_room_has_its_rt60_and_its_direct_sound_on_time(asked_s):
    room = SimulatedRir((6, 5, 3), asked_s, (1, 1.5, 1.2), (1.6, 2, 1.4), seed=3)
    response = rooms.simulate(room)
    assert rirs.rt60_s(response) == pytest.approx(asked_s, rel=0.25)
    assert abs(np.argmax(np.abs(response)) - rirs.DIRECT) <= 1
    assert np.array_equal(response, rooms.simulate(room))


def test_rt60_of_a_known_decay():
    time_s = np.arange(24_000) / 16_000
    decay = np.random.default_rng(0).standard_normal(24_000) * 10 ** (-3 * time_s / 0.6)
    assert rirs.rt60_s(decay.astype(np.float32)) == pytest.approx(0.6, rel=0.05)


def test_a_weak_hiss_belongs_to_its_word_and_a_stop_is_no_pause():
    rng = np.random.default_rng(0)
    vowel = 0.2 * np.sin(np.arange(8000) * 0.06)
    hiss = 0.002 * np.diff(rng.standard_normal(3201))
    parts = [np.zeros(3200), vowel, np.zeros(1280), vowel, hiss, np.zeros(4800), vowel, np.zeros(3200)]
    spans = find_spans(np.concatenate(parts).astype(np.float32))
    assert np.allclose([(span.start, span.end) for span in spans], [(20, 148), (178, 228)], atol=1)
    assert len(find_spans(made_up.babble(rng, 120, 20).astype(np.float32))) > 5


def test_turn_taking_tells_gaps_overlaps_and_insertions_apart():
    taking = turn_taking([(0, 5), (9.5, 12)], [(1, 1.5), (6, 10)])
    assert (taking.offsets_s, taking.insertions_s) == ((1, -0.5), (0.5,))
    assert (taking.speech_s, taking.overlap_s) == (11, 1)
