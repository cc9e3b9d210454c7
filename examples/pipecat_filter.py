"""Any Pipecat audio filter as a streaming system.

pip install "pipecat-ai[rnnoise]"
rightvoice run examples/pipecat_filter.py:RNNOISE --outputs out/rnnoise --quick --score
"""

import asyncio
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

import rightvoice


def pipecat_system(make_filter: Callable[[], Any], name: str, sample_rate: int = 16_000) -> rightvoice.StreamingSystem:
    """`make_filter` returns a new `BaseAudioFilter`. It gets 20 ms of 16-bit PCM at a time, as from a transport."""

    def start() -> Callable[[np.ndarray], bytes]:
        loop, audio_filter = asyncio.new_event_loop(), make_filter()
        loop.run_until_complete(audio_filter.start(sample_rate))

        def process(frame: np.ndarray) -> bytes:
            pcm = np.clip(np.rint(frame * 32_768), -32_768, 32_767).astype("<i2")
            return loop.run_until_complete(audio_filter.filter(pcm.tobytes()))

        def stop() -> None:
            loop.run_until_complete(audio_filter.stop())
            loop.close()

        weakref.finalize(process, stop)  # when the item is over
        return process

    return rightvoice.StreamingSystem(start=start, name=name, frame_s=0.02, sample_rate=sample_rate)


def rnnoise_filter() -> Any:
    from pipecat.audio.filters.rnnoise_filter import RNNoiseFilter

    return RNNoiseFilter()


RNNOISE = pipecat_system(rnnoise_filter, "pipecat-rnnoise")
