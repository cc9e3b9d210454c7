"""Where the audio of AMI's test meetings is published. Its makers give no checksums or sizes."""

import re

from rightvoice.data_sources.corpus import Archive, Corpus, Part

ADDRESS = "https://groups.inf.ed.ac.uk/ami/AMICorpusMirror/amicorpus/{meeting}/audio/{name}"
DISTANT, HEADSET_MIX = "Array1-01", "Mix-Headset"
# The test meetings of the corpus's own partition for speech recognition, each with its length in minutes.
TEST_MINUTES = {
    f"{series}{session}": length
    for series, lengths in {
        "EN2002": (36, 30, 50, 37),
        "ES2004": (17, 39, 39, 37),
        "IS1009": (14, 34, 30, 32),
        "TS3003": (25, 37, 43, 44),
    }.items()
    for session, length in zip("abcd", lengths, strict=True)
}
_BYTES_A_MINUTE = 60 * 16_000 * 2
_UNWORN = ("EN2002c", "Headset-0")


def audio_corpus(*microphones: str) -> Corpus:
    """These microphones and the headsets."""
    parts = []
    for meeting, minutes in TEST_MINUTES.items():
        for microphone in (*microphones, *(f"Headset-{channel}" for channel in range(4))):
            name = f"{meeting}.{microphone}.wav"
            file = Archive(name, ADDRESS.format(meeting=meeting, name=name), "", minutes * _BYTES_A_MINUTE, False)
            parts += [Part((file,), 1.0)] * ((meeting, microphone) != _UNWORN)
    return Corpus("ami-audio", "AMI test meetings", "--audio", re.compile(r".*\.wav"), tuple(parts))


CORPUS = audio_corpus(DISTANT, HEADSET_MIX)
