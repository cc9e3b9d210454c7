"""LiveKit and Pipecat filters by name, on stand-ins that keep each framework's calls."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from rightvoice import RightVoiceError
from rightvoice.audio import from_pcm, read_audio
from rightvoice.systems.choice import Choice, resolve
from rightvoice.systems.run.pipeline import load_pipeline

AUDIO = from_pcm(2 * np.random.default_rng(0).integers(-4000, 4000, 20_050, dtype=np.int16))
RTC = """
class FrameProcessor:
    def _on_stream_info_updated(self, *, room_name, participant_identity, publication_sid): ...
class AudioFrame:
    def __init__(self, data, sample_rate, num_channels, samples_per_channel):
        self.data = memoryview(data).cast("B").cast("h")
        self.sample_rate, self.num_channels, self.samples_per_channel = sample_rate, num_channels, samples_per_channel
"""
PLUGIN = """
import asyncio
import numpy as np
from livekit import rtc
CALLS = []

class Quieter(rtc.FrameProcessor):
    enabled = True
    def __init__(self, strength=0.0, enabled=True, rate=None):
        self.gain, self.enabled, self.rate = 1 - strength, enabled, rate
        CALLS.append("new")
    def _process(self, frame):
        pcm = (np.frombuffer(frame.data, np.int16) * self.gain).astype(np.int16)
        # A frame's buffer may be longer than its audio.
        return rtc.AudioFrame(pcm.tobytes() + bytes(8), self.rate or frame.sample_rate, 1, len(pcm))
    def _close(self):
        CALLS.append("close")

def noise_suppression(**keywords):
    return Quieter(**keywords)

class Buffering:
    def __init__(self, *, block):
        asyncio.get_running_loop()
        self.size, self.waiting = 2 * block, b""
    async def start(self, sample_rate):
        CALLS.append(sample_rate)
    async def filter(self, audio):
        self.waiting += audio
        whole = len(self.waiting) // self.size * self.size
        output, self.waiting = self.waiting[:whole], self.waiting[whole:]
        return output
    async def stop(self):
        CALLS.append("stop")

INSTANCE = Quieter()
CALLS.clear()
"""


@pytest.fixture
def plugin(here, monkeypatch):
    """A plugin in the current folder, with a stand-in for LiveKit unless that is installed."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    stand_in = not find_spec("livekit")
    if stand_in:
        Path("livekit").mkdir()
        Path("livekit/rtc.py").write_text(RTC)
    Path("plugin.py").write_text(PLUGIN)
    yield
    for name in ("plugin", "livekit", "livekit.rtc") if stand_in else ("plugin",):
        sys.modules.pop(name, None)


def loaded(spec, **settings):
    return load_pipeline(resolve(Choice(spec=spec, settings=tuple(settings.items())))[0])


@pytest.mark.parametrize(
    ("spec", "settings", "gain", "calls"),
    [
        ("livekit:plugin:noise_suppression", {"strength": "0.5"}, 0.5, ["new", "close"]),
        ("pipecat:plugin.py:Buffering", {"block": "480"}, 1, [16_000, "stop"]),
    ],
)
def test_each_item_gets_a_new_filter_with_its_keywords_which_is_then_closed(plugin, spec, settings, gain, calls):
    system = loaded(spec, **settings)
    sys.modules["plugin"].CALLS.clear()
    for _ in range(2):
        assert np.array_equal(system(AUDIO, AUDIO), gain * AUDIO)
    assert 2 * calls == sys.modules["plugin"].CALLS


@pytest.mark.parametrize(
    ("spec", "settings", "message"),
    [
        ("livekit:plugin", {}, "not livekit:MODULE:NAME"),
        ("livekit:nowhere:make", {}, "no module nowhere"),
        ("livekit:plugin:INSTANCE", {}, "makes a new filter"),
        ("livekit:plugin:Quieter", {"strenght": "1"}, "It takes: strength, enabled, rate"),
        ("livekit:plugin:Quieter", {"enabled": "false"}, "switched off"),
        ("livekit:plugin:Quieter", {"rate": "48000"}, "at 48000 Hz for one at 16000 Hz"),
        ("livekit:argparse:Namespace", {}, "Namespace, not an rtc.FrameProcessor"),
        ("pipecat:plugin:Buffering", {}, "missing .*'block'"),
        ("pipecat:plugin:Quieter", {}, "Quieter, not a BaseAudioFilter"),
    ],
)
def test_a_wrong_filter_is_explained(plugin, spec, settings, message):
    with pytest.raises(RightVoiceError, match=message):
        loaded(spec, **settings)(AUDIO, AUDIO)


def test_a_filter_runs_by_name_at_the_rate_given_as_a_stream_with_no_sample(plugin, run, hums):
    assert run("livekit:plugin:noise_suppression", "--set", "strength=0.75", "--rate", 24_000).exit_code == 0

    info = json.loads(Path("out/system.json").read_text())
    assert (info["name"], info["uses_sample"], info["sample_rate"]) == ("plugin-noise_suppression", False, 24_000)
    assert info["frame_times"]["frame_ms"] == 50
    output = read_audio(Path("out/item0.wav"))[200:31_800]
    assert output == pytest.approx(hums[0].audio("mixture")[200:31_800] / 4, abs=1e-3)
