"""The JSON that recognisers return: WhisperX, Deepgram, AssemblyAI and AWS Transcribe.

Each gives its words, with a speaker if it was asked to tell them apart. Channels are counted from 0.
"""

from collections.abc import Callable, Iterator
from typing import Any

from rightvoice.errors import RightVoiceError
from rightvoice.formats.timed_text import Segment, seconds

Json = dict[str, Any]
# From the document and its place, for messages.
Reader = Callable[[Json, str], Iterator[Segment]]


def asr_reader(document: object) -> Reader | None:
    """By the keys that only one of them has."""
    if not isinstance(document, dict):
        return None
    results = document["results"] if isinstance(document.get("results"), dict) else {}
    marks: tuple[tuple[Json, str, Reader], ...] = (
        (results, "channels", _deepgram),
        (results, "transcripts", _aws_transcribe),
        (document, "Transcript", _aws_call_analytics),
        (document, "segments", _whisperx),
        (document, "audio_url", _assemblyai),
    )
    return next((reader for holder, key, reader in marks if key in holder), None)


def read_asr_json(reader: Reader, document: Json, where: str) -> list[Segment]:
    try:
        return list(reader(document, where))
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        cause = f"it is not as a recogniser writes its JSON ({type(error).__name__}: {error})"
        raise RightVoiceError(where, cause, "Give the whole response, with word times") from None


def _segment(
    where: str, speaker: object, start: object, end: object, text: str, channel: object = None, per_second: int = 1
) -> Segment:
    start_s, end_s = (seconds(at, edge, where, per_second=per_second) for at, edge in ((start, "start"), (end, "end")))
    speaker, channel = ("" if each is None else str(each) for each in (speaker, channel))
    return Segment(speaker, start_s, max(start_s, end_s), text.strip(), where, channel=channel)


def _whisperx(document: Json, where: str) -> Iterator[Segment]:
    """A word that could not be aligned, such as a numeral, has no times. It gets the gap between its neighbours."""
    for number, segment in enumerate(document["segments"], 1):
        here, words, reached = f"{where}, segment {number}", segment.get("words"), segment["start"]
        for at, word in enumerate(words or [segment]):
            following = (each["start"] for each in (words or ())[at:] if each.get("start") is not None)
            start, end = word.get("start"), word.get("end")
            if start is None or end is None:
                start, end = reached, next(following, segment["end"])
            text = word["word"] if "word" in word else word["text"]
            yield _segment(here, word.get("speaker", segment.get("speaker")), start, reached := end, text)


def _deepgram(document: Json, where: str) -> Iterator[Segment]:
    for channel, heard in enumerate(document["results"]["channels"]):
        for number, word in enumerate(heard["alternatives"][0]["words"], 1):
            here, text = f"{where}, word {number}", word.get("punctuated_word", word["word"])
            yield _segment(here, word.get("speaker"), word["start"], word["end"], text, channel)


def _assemblyai(document: Json, where: str) -> Iterator[Segment]:
    for number, word in enumerate(document["words"], 1):
        here, channel = f"{where}, word {number}", word.get("channel") and int(word["channel"]) - 1
        yield _segment(here, word.get("speaker"), word["start"], word["end"], word["text"], channel, per_second=1000)


def _aws_transcribe(document: Json, where: str) -> Iterator[Segment]:
    """Older jobs name the speaker only in a list of their own, by the times of each word."""
    results = document["results"]
    labelled = results.get("speaker_labels") or []
    speakers = {
        (each.get("channel_label"), item["start_time"]): item["speaker_label"]
        for each in (labelled if isinstance(labelled, list) else [labelled])
        for segment in each["segments"]
        for item in segment["items"]
    }
    by_time = {start: speaker for (_, start), speaker in speakers.items()}
    for side in results["channel_labels"]["channels"] if "channel_labels" in results else [results]:
        label = side.get("channel_label")
        for number, item in enumerate(side["items"], 1):
            if item["type"] == "pronunciation":
                start, end, text = item["start_time"], item["end_time"], item["alternatives"][0]["content"]
                speaker = item.get("speaker_label") or (speakers.get((label, start)) if label else by_time.get(start))
                yield _segment(
                    f"{where}, item {number}", speaker, start, end, text, label and label.removeprefix("ch_")
                )


def _aws_call_analytics(document: Json, where: str) -> Iterator[Segment]:
    for number, turn in enumerate(document["Transcript"], 1):
        for item in turn["Items"]:
            if item["Type"] == "pronunciation":
                here, times = f"{where}, turn {number}", (item["BeginOffsetMillis"], item["EndOffsetMillis"])
                yield _segment(here, turn["ParticipantRole"], *times, item["Content"], per_second=1000)
