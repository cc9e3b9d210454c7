"""Phone times in a dry utterance: from pocketsphinx, or from the user's TextGrids."""

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct

from rightvoice.audio import FRAME_S, Samples, to_pcm
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.text import normalise

# Enough to hold the place of a word that the dictionary lacks. Its phones are never measured.
_GUESSES = {
    "ch": "CH", "sh": "SH", "th": "TH", "ph": "F", "ng": "NG", "ee": "IY", "oo": "UW", "a": "AE", "c": "K", "e": "EH",
    "h": "HH", "i": "IH", "j": "JH", "o": "AA", "q": "K", "u": "AH", "x": "K S", "y": "IY",
}  # fmt: skip
_SPELLING = re.compile(r"(ch|sh|th|ph|ng|ee|oo|[a-z])\1?")
_GUESSED = "_guessed"
_TEXTGRID_REMEDY = "Give the aligner's own output, with a tier named phones"


class Phone(Struct, frozen=True, array_like=True):
    """Times are from the utterance's start."""

    symbol: str
    start_s: float
    end_s: float
    word: str


def align(samples: Samples, transcript: str) -> list[Phone]:
    """No phones where the transcript cannot be fitted to the audio."""
    decoder = _decoder()
    words = [_in_dictionary(decoder, word) for word in normalise(transcript, "en")]
    if not words:
        return []
    audio = to_pcm(samples).tobytes()
    try:
        decoder.set_align_text(" ".join(words))
        _decode(decoder, audio)
        if decoder.hyp() is None:
            return []
        decoder.set_alignment()
        _decode(decoder, audio)
    except RuntimeError:
        _decoder.cache_clear()  # it may be left in mid-utterance
        return []
    return [
        Phone(phone.name, _seconds(phone.start), _seconds(phone.start + phone.duration), word.name.partition("(")[0])
        for word in decoder.get_alignment()
        if _GUESSED not in word.name
        for phone in word
    ]


def _seconds(frame: int) -> float:
    # A frame is named by where its 25.6 ms window starts, and stands for the 10 ms in its middle.
    return round(frame * FRAME_S + 0.008, 3)


def _decode(decoder: Any, audio: bytes) -> None:
    decoder.reinit_feat()  # or the noise estimate of the last utterance would carry over
    decoder.start_utt()
    decoder.process_raw(audio, full_utt=True)
    decoder.end_utt()


def _in_dictionary(decoder: Any, word: str) -> str:
    if decoder.lookup_word(word) is not None:
        return word
    name = f"{re.sub('[^a-z]', '', word)}{_GUESSED}"
    if decoder.lookup_word(name) is None:
        phones = " ".join(_GUESSES.get(letters, letters.upper()) for letters in _SPELLING.findall(word))
        decoder.add_word(name, phones or "AH", False)
    return name


@cache
def _decoder() -> Any:
    from pocketsphinx import Decoder

    # The best-path search gives words times that their phones cannot fit into, and the second pass then fails.
    return Decoder(lm=None, bestpath=False, loglevel="FATAL")


def find_textgrids(folder: Path, utterances: Collection[str]) -> dict[str, Path]:
    """Each utterance's `<id>.TextGrid`, at any depth."""
    if not folder.is_dir():
        raise RightVoiceError(folder, "there is no such folder", "Name the aligner's output folder with --textgrids")
    by_ending: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() == ".textgrid":
            parts = path.relative_to(folder).with_suffix("").parts
            for first in range(len(parts)):
                by_ending["/".join(parts[first:])].append(path.absolute())
    found = {name: by_ending[name] for name in sorted(utterances) if name in by_ending}
    for name, paths in found.items():
        if len(paths) > 1:
            raise RightVoiceError(paths[0], f"{paths[1]} is also a TextGrid of {name}", "Keep one of them")
    if not found:
        cause = "it has no TextGrid of any of the target's utterances"
        raise RightVoiceError(folder, cause, f"Name each by its utterance, as in {min(utterances)}.TextGrid")
    return {name: paths[0] for name, paths in found.items()}


def read_textgrid(path: Path, duration_s: float) -> list[Phone]:
    """`duration_s` is the utterance's. A grid of another length was made from other audio."""
    from praatio import textgrid

    try:
        grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=False, reportingMode="silence")
    except Exception as error:  # the parser raises whatever it trips over
        raise RightVoiceError(path, f"it is not a TextGrid ({type(error).__name__})", _TEXTGRID_REMEDY) from None
    # With several speakers in a file, the tiers are named "<speaker> - phones".
    tiers = {
        tier.name.lower().rpartition(" ")[2]: tier.entries for tier in grid.tiers if tier.tierType == "IntervalTier"
    }
    if "phones" not in tiers:
        raise RightVoiceError(path, "it has no phones tier", _TEXTGRID_REMEDY)
    if abs(grid.maxTimestamp - duration_s) > 0.1:
        cause = f"it is {grid.maxTimestamp:.2f} s long, and its utterance {duration_s:.2f} s"
        raise RightVoiceError(path, cause, "Align the audio that the build was made from")

    def word_at(time_s: float) -> str:
        return next((word for start_s, end_s, word in tiers.get("words", ()) if start_s <= time_s < end_s), "")

    return [Phone(label, start_s, end_s, word_at((start_s + end_s) / 2)) for start_s, end_s, label in tiers["phones"]]
