import numpy as np
import pytest

from rightvoice.audio import read_audio
from rightvoice.data_sources.demo.sources import demo_speech
from rightvoice.recogniser.hub import RecogniserUnavailable
from rightvoice.recogniser.load import load_whisper
from rightvoice.recogniser.text import normalise
from rightvoice.recogniser.whisper.forced_alignment import load_aligner


@pytest.fixture(scope="session")
def tiny():
    try:
        return load_whisper("tiny", device="cpu")
    except RecogniserUnavailable as error:
        pytest.skip(f"needs Whisper tiny: {error}")


@pytest.fixture(scope="session")
def aligner():
    try:
        return load_aligner("en")
    except RecogniserUnavailable as error:
        pytest.skip(f"needs Whisper base: {error}")


@pytest.fixture(scope="session")
def spoken():
    """A demo utterance's samples and words, by id."""
    speech = demo_speech()

    def read(name):
        utterance = next(each for each in speech.utterances if each.id == name)
        return np.array(read_audio(speech.root / utterance.file)), normalise(utterance.transcript, "en")

    return read
