"""The user's own recogniser: a function from mono float32 audio at 16 kHz to timed words, or to plain text."""

import reprlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rightvoice.audio import SAMPLE_RATE, Samples
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import MOST_REVERSED_S, PAST_THE_END_S, Word, check_name
from rightvoice.recogniser.text import UNSPACED_LANGUAGES, is_spoken, language_code, without_marks
from rightvoice.util.files import file_digest
from rightvoice.util.user_code import import_named

_FORM = "return text, or (word, start_s, end_s) triples"


@dataclass(frozen=True)
class UserRecogniser:
    """Only `spec` is sent to a worker, which imports the function for itself."""

    spec: str
    identity: str
    language: str
    device: str = "cpu"

    def transcribe(self, samples: Samples) -> list[Word]:
        try:
            # A copy, since the function may write into it.
            result = _function(self.spec)[0](samples.copy())
        except SystemExit as stop:
            raise RuntimeError(f"it called exit({stop.code!r})") from None
        if isinstance(result, str):
            return self._timed(samples, without_marks(result))
        if isinstance(result, Mapping | bytes) or not isinstance(result, Iterable):
            raise TypeError(f"it returned {reprlib.repr(result)}; {_FORM}")
        words = sorted((_word(entry, len(samples) / SAMPLE_RATE) for entry in result), key=lambda word: word.start_s)
        if len(words) > 2 and all(word.end_s <= 0 for word in words):
            raise ValueError("its words have no times; return them as plain text, which is then timed")
        return [word for word in words if word.text]

    def _timed(self, samples: Samples, text: str) -> list[Word]:
        from rightvoice.recogniser.whisper.forced_alignment import load_aligner, time_transcript

        pieces = list(text) if self.language in UNSPACED_LANGUAGES else text.split()
        texts = list(filter(is_spoken, pieces))
        return time_transcript(load_aligner(self.language), samples, texts) if texts else []


def load_user_recogniser(spec: str, language: str) -> UserRecogniser:
    """Its version is the function's `version` attribute, or else the digest of its file."""
    function, source = _function(spec)
    module, _, name = spec.rpartition(":")
    if module.endswith(".py"):
        path = Path(module).expanduser().absolute()
        module, spec = path.stem, f"{path}:{name}"
    if (version := getattr(function, "version", None)) is not None:
        check_name(str(version), f"{module}:{name}.version")
    elif source and source.is_file():
        version = file_digest(source)[:12]
    else:
        raise RightVoiceError(f"--recogniser {spec}", "it has no file to be known by", f"Set {name}.version")
    code = language_code(language)
    return UserRecogniser(spec, f"{module}:{name}@{version}/{code}", code)


def _function(spec: str) -> tuple[Callable[[Samples], object], Path | None]:
    try:
        found, source = import_named(spec)
    except RightVoiceError:
        raise
    except (Exception, SystemExit) as error:  # whatever the user's module does as it is imported
        raise RightVoiceError(f"--recogniser {spec}", f"importing it failed ({error!r})", "Mend the module") from None
    if isinstance(found, type) or not callable(found):
        cause = "it is a class" if isinstance(found, type) else f"it is {type(found).__name__}"
        raise RightVoiceError(f"--recogniser {spec}", cause, "Name a function that takes the audio")
    return found, source


def _word(entry: Any, duration_s: float) -> Word:
    try:
        text, start, end = entry
        word = Word(without_marks(text).strip(), float(start), float(end))
    except (TypeError, ValueError):
        raise TypeError(f"it returned {reprlib.repr(entry)} as a word; {_FORM}") from None
    if not -PAST_THE_END_S <= word.start_s <= word.end_s + MOST_REVERSED_S <= duration_s + PAST_THE_END_S:
        raise ValueError(f"it returned {reprlib.repr(entry)} for {duration_s:g} s; give a start and an end in seconds")
    return Word(word.text, word.start_s, max(word.start_s, word.end_s))
