"""`--vad livekit` and `--vad pipecat`: on stand-ins, and on the frameworks themselves where they are installed."""

import asyncio
import enum
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import rightvoice
from rightvoice.audio import SAMPLE_RATE, to_pcm
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.metrics.vad import STEP_S, detect, vad_settings

State = enum.Enum("State", "QUIET STARTING SPEAKING STOPPING")


def is_loud(data):
    return np.frombuffer(data, np.int16).std() > 100


class LiveKitStream(list):
    push_frame = list.append

    def end_input(self):
        pass

    async def aclose(self):
        pass

    async def __aiter__(self):
        for frame in self:
            yield SimpleNamespace(type="inference_done", probability=float(is_loud(frame)))
            yield SimpleNamespace(type="start_of_speech", probability=0.0)


def load_livekit(*, min_speech_duration=0.1, min_silence_duration=0.4, activation_threshold=0.6):
    return SimpleNamespace(stream=LiveKitStream)


def pipecat_params(confidence=0.7, start_secs=0.2, stop_secs=0.2):
    return SimpleNamespace(confidence=confidence, start_secs=start_secs, stop_secs=stop_secs)


def pipecat_analyzer(*, sample_rate, params):
    async def analyze_audio(data):
        return State.STARTING if is_loud(data) and params.confidence < 0.9 else State.STOPPING

    return SimpleNamespace(set_sample_rate=lambda _: None, analyze_audio=analyze_audio)


STAND_INS = {
    "livekit.plugins.silero": SimpleNamespace(__version__="9.1", VAD=SimpleNamespace(load=load_livekit)),
    "livekit.rtc": SimpleNamespace(AudioFrame=lambda data, *_: data),
    "loguru": SimpleNamespace(logger=SimpleNamespace(disable=lambda _: None)),
    "pipecat": SimpleNamespace(__version__="9.2"),
    "pipecat.audio.vad.vad_analyzer": SimpleNamespace(VADParams=pipecat_params),
    "pipecat.audio.vad.silero": SimpleNamespace(SileroVADAnalyzer=pipecat_analyzer),
}


@pytest.fixture
def stand_ins(monkeypatch):
    for name, module in STAND_INS.items():
        monkeypatch.setitem(sys.modules, name, module)


@pytest.mark.parametrize(
    ("given", "identity", "steps_to_open"),
    [
        ("livekit", "livekit-9.1,on=0.6,off=0.45,min_speech_s=0.1,min_silence_s=0.4", 4),
        ("LiveKit, min_silence_s=0.3", "livekit-9.1,on=0.6,off=0.45,min_speech_s=0.1,min_silence_s=0.3", 4),
        ("pipecat", "pipecat-9.2,on=0.7,off=0.55,min_speech_s=0.2,min_silence_s=0.2", 6),
    ],
)
def test_a_frameworks_own_vad_and_defaults_are_used(stand_ins, toy, tmp_path, given, identity, steps_to_open):
    outputs = {item.id: item.audio("mixture") for item in toy}
    scores = rightvoice.score(toy, "mine", outputs, words=False, vad=given, scores_dir=tmp_path, jobs=1)
    assert scores.run.signature.vad == identity
    first = scores.items["toy-0"]
    assert first.tallies["missed_turn_rate"] == (0, 1) and first.tallies["false_barge_ins_per_min"][0] == 2
    assert first.observations["onset_delay_ms"][0] == pytest.approx(steps_to_open * STEP_S * 1000, abs=32)


def test_settings_reach_pipecat_and_it_runs_inside_an_event_loop(stand_ins, toy):
    async def as_in_a_notebook(given):
        return vad_settings(given).probabilities(toy[0].audio("mixture")).any()

    assert [asyncio.run(as_in_a_notebook(given)) for given in ("pipecat", "pipecat,on=0.95")] == [True, False]
    with pytest.raises(RightVoiceError, match="no setting off"):
        vad_settings("pipecat,off=0.2")


@pytest.mark.parametrize(("name", "package"), [("livekit", "livekit-plugins-silero"), ("pipecat", "pipecat-ai")])
def test_a_framework_that_is_not_installed_is_named(monkeypatch, name, package):
    for module in STAND_INS:
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(RightVoiceError, match=f"Install {package}"):
        vad_settings(name)


def opens_and_closes(name, audio):
    vad = vad_settings(name)
    found = detect(vad.probabilities(audio), vad)
    steps = [
        step for one in found for step in (one.trigger_s / STEP_S, one.end_s / STEP_S + vad.steps(vad.min_silence_s))
    ]
    return [round(step) for step in steps]


@pytest.fixture
def speech(speech_build):
    """It ends in silence, after a whole number of steps."""
    return np.pad(speech_build[0].audio("mixture")[: 900 * 512], (0, 40 * 512))


def test_livekit_itself_opens_and_closes_when_we_say(speech):
    silero, rtc = pytest.importorskip("livekit.plugins.silero"), pytest.importorskip("livekit.rtc")

    async def events():
        stream = silero.VAD.load().stream()
        for frame in to_pcm(speech).reshape(-1, 320):
            stream.push_frame(rtc.AudioFrame(frame.tobytes(), SAMPLE_RATE, 1, len(frame)))
        stream.end_input()
        return [event.samples_index // 512 async for event in stream if event.type != "inference_done"]

    assert opens_and_closes("livekit", speech) == asyncio.run(events()) != []


def test_pipecat_itself_opens_and_closes_when_we_say(speech):
    analyzer = pytest.importorskip("pipecat.audio.vad.silero").SileroVADAnalyzer()
    analyzer.set_sample_rate(SAMPLE_RATE)

    async def states():
        return [(await analyzer.analyze_audio(step.tobytes())).name for step in to_pcm(speech).reshape(-1, 512)]

    is_open = np.isin(["QUIET", *asyncio.run(states())], ["SPEAKING", "STOPPING"])
    assert opens_and_closes("pipecat", speech) == (np.flatnonzero(np.diff(is_open)) + 1).tolist() != []
