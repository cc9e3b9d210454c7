"""NIST's formats, a record to a line: RTTM for turns, STM for text, CTM for words, UEM for what is scored."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from rightvoice.errors import RightVoiceError, name_some
from rightvoice.formats.text import read_lines
from rightvoice.formats.timed_text import UNSCORED, Segment, seconds
from rightvoice.util.files import write_text

_RTTM_FORM = "Write it as: SPEAKER recording 1 start duration <NA> <NA> speaker <NA> <NA>, with times in seconds"
_STM_FORM = "Write it as: recording channel speaker start end text, with times in seconds"
_UEM_FORM = "Write it as: recording 1 start end, with times in seconds"
_CTM_FORM = "Write each line as: item channel start_s duration_s word"
_ALTERNATIVES = "Write <ALT_BEGIN>, the alternatives with <ALT> between them, then <ALT_END>"
_OTHER_TYPES = re.compile("SEGMENT|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P|SPKR-INFO")
_EMPTY = "<NA>"
_NO_WORDS = ";; no words: "


def _records(path: Path, keep: tuple[str, ...] = ()) -> Iterator[tuple[str, list[str]]]:
    """Each line's place and its fields. Comments are passed over, but for those that start with one of `keep`."""
    for number, line in enumerate(map(str.strip, read_lines(path)), 1):
        if line and (line.startswith(keep) or not line.startswith((";", "#"))):
            yield f"{path}, line {number}", line.split()


def read_rttm(path: Path) -> Iterator[Segment]:
    for where, fields in _records(path):
        fields = " ".join(fields).partition(";;")[0].split()
        if _OTHER_TYPES.fullmatch(fields[0].upper()):
            continue
        if fields[0].upper() not in ("SPEAKER", "NOSCORE") or len(fields) < 8:
            raise RightVoiceError(where, f"{' '.join(fields)[:60]!r} is not an RTTM line", _RTTM_FORM)
        # Names with spaces break the format but are common. The two empty fields then show where the times end.
        after = next((at for at in range(5, len(fields) - 2) if fields[at] == fields[at + 1] == _EMPTY), 5)
        if not (speaker := UNSCORED if fields[0].upper() == "NOSCORE" else _rttm_speaker(fields[after + 2 :])):
            raise RightVoiceError(where, "it names no speaker", _RTTM_FORM)
        start_s = seconds(fields[after - 2], "start", where)
        end_s = start_s + seconds(fields[after - 1], "duration", where)
        yield Segment(speaker, start_s, end_s, None, where, " ".join(fields[1 : after - 3]), fields[after - 3])


def _rttm_speaker(words: list[str]) -> str:
    """The name, without the confidence and look-ahead that may follow it. A whole number is part of the name."""
    name = words[:1]
    for word in words[1:]:
        if word == _EMPTY or re.fullmatch(r"\d*[.,]\d+|NA", word):
            break
        name.append(word)
    return "" if name[0] == _EMPTY else " ".join(name)


def read_stm(path: Path) -> Iterator[Segment]:
    """Of alternatives, the first is taken. Optional words count, and hesitations do not."""
    for where, fields in _records(path):
        if len(fields) < 5:
            raise RightVoiceError(where, f"it has {len(fields)} fields, not 5 or more", _STM_FORM)
        recording, channel, speaker, start, end = fields[:5]
        text = re.sub(r"^<[^<>]*,[^<>]*>", "", " ".join(fields[5:]))  # the conditions, as <O,F0,male>
        text = re.sub(r"\{([^{}/]*)/[^{}]*\}", lambda choice: choice[1].replace("@", ""), text)
        text = re.sub(r"\((%\w+)\)|%\w+", "", text).replace("(", "").replace(")", "")
        if "ignore_time_segment_in_scoring" in text.lower() or speaker.lower() == "excluded_region":
            speaker, text = UNSCORED, ""
        if speaker.lower() != "inter_segment_gap":
            start_s, end_s = seconds(start, "start", where), seconds(end, "end", where)
            yield Segment(speaker, start_s, end_s, text, where, recording, channel)


def read_uem(path: Path) -> Iterator[Segment]:
    for where, fields in _records(path):
        if len(fields) < 4:
            raise RightVoiceError(where, f"it has {len(fields)} fields, not 4", _UEM_FORM)
        *recording, channel, start, end = fields
        start_s, end_s = seconds(start, "start", where), seconds(end, "end", where)
        yield Segment("", start_s, end_s, None, where, " ".join(recording), channel)


def read_ctm(path: Path) -> Iterator[Segment]:
    """Of the alternatives between <ALT_BEGIN> and <ALT_END>, the first is taken.

    A line that names a recording but holds no word gives a segment with empty text.
    """
    past_first: list[bool] = []  # for each open <ALT_BEGIN>
    for where, fields in _records(path, keep=(_NO_WORDS,)):
        if fields[0] == ";;":
            yield Segment("", 0.0, 0.0, "", where, fields[-1])
            continue
        if len(fields) < 5:
            raise RightVoiceError(where, f"it has {len(fields)} fields, not 5", _CTM_FORM)
        no_word = Segment("", 0.0, 0.0, "", where, fields[0], fields[1])
        if (tag := fields[4].upper()) == "<ALT_BEGIN>":
            past_first.append(False)
            yield no_word
        elif tag in ("<ALT>", "<ALT_END>"):
            if not past_first:
                raise RightVoiceError(where, f"{tag} has no <ALT_BEGIN>", _ALTERNATIVES)
            past_first[-1:] = [True] if tag == "<ALT>" else []
        elif not any(past_first):
            yield no_word if tag == "@" else _ctm_word(where, fields)
    if past_first:
        raise RightVoiceError(path, "an <ALT_BEGIN> has no <ALT_END>", _ALTERNATIVES)


def _ctm_word(where: str, fields: Sequence[str]) -> Segment:
    # The sixth field is a confidence. Text there would be a second word, or a file in another format.
    if len(fields) > 5 and not re.fullmatch(r"[-+\d.,eE]+|<?NA>?|nan|None|-?inf", fields[5]):
        raise RightVoiceError(where, f"{fields[5]!r} after the word is not a confidence", _CTM_FORM)
    start_s = seconds(fields[2], "start", where, signed=True)
    end_s = start_s + seconds(fields[3], "duration", where, signed=True)
    return Segment("", start_s, end_s, fields[4], where, fields[0], fields[1])


def write_ctm(path: Path, segments: Sequence[Segment]) -> None:
    """A segment is a word. One with no text only names its recording, in a comment."""
    if spaced := dict.fromkeys(each.recording for each in segments if len(each.recording.split()) != 1):
        raise RightVoiceError(path, f"CTM cannot hold ids with spaces ({name_some(spaced)})", "Write .json instead")
    lines = [f"{_NO_WORDS}{each.recording}\n" for each in segments if not each.text]
    lines += [
        f"{each.recording} 1 {each.start_s:.3f} {each.end_s - each.start_s:.3f} {each.text}\n"
        for each in segments
        if each.text
    ]
    write_text(path, "".join(lines))
