"""The AMI manual annotations: who speaks when, from word times, and which words are back-channels."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from posixpath import basename
from xml.etree import ElementTree

from rightvoice.data_sources.corpus import Archive, Corpus, Part
from rightvoice.data_sources.records import TalkSpurt, Timelines, make_meeting
from rightvoice.errors import RightVoiceError
from rightvoice.util.progress import progress_bar

NITE = "{http://nite.sourceforge.net/}"
BACKCHANNEL_ACT = "ami_da_1"
WORDS_FILE = re.compile(r"(?P<meeting>[^.]+)\.(?P<agent>[^.]+)\.words\.xml")
AMI_MEETING = re.compile(r"(EN|ES|IB|IN|IS|TS)\d{4}[a-z]?")
REFERENCE = re.compile(r"id\(([^)]+)\)")
RESTORE = "Unpack the annotations again"
ARCHIVE = Archive(
    "ami_public_manual_1.6.2.zip",
    "https://groups.inf.ed.ac.uk/ami/AMICorpusAnnotations/ami_public_manual_1.6.2.zip",
    "sha256:b56e5babb2496b8795deeeda7e71178d7fbc9963f94276cf2a3f4b56ebbc9f9d",
    22_887_865,
)


def _is_needed(member: str) -> bool:
    return member.lower().endswith((".words.xml", ".dialog-act.xml", "meetings.xml", ".txt", ".rttm"))


CORPUS = Corpus(
    "ami", "AMI manual annotations", "--timelines", re.compile(r".*\.words\.xml"), (Part((ARCHIVE,), 7.0),), _is_needed
)


def load(root: Path, files: Sequence[str]) -> Timelines | None:
    """`None` if the folder has no NXT word files."""
    # With `words/` itself given, the acts and the speakers' names lie beside it.
    beside = [*root.parent.glob("dialogueActs/*.xml"), *root.parent.glob("corpusResources/meetings.xml")]
    paths = {path.name: path for path in beside if root.name == "words"}
    paths |= {basename(file): root / file for file in files}
    speakers = _speaker_names(paths["meetings.xml"]) if "meetings.xml" in paths else {}
    agents: dict[str, list[str]] = defaultdict(list)
    for match in filter(None, map(WORDS_FILE.fullmatch, paths)):
        agents[match["meeting"]].append(match["agent"])
    if not agents:
        return None
    meetings = []
    with progress_bar("Reading meetings", len(agents), "meeting") as bar:
        for meeting in sorted(agents):
            words: list[TalkSpurt] = []
            for agent in agents[meeting]:
                acts = paths.get(f"{meeting}.{agent}.dialog-act.xml")
                words += _words(paths[f"{meeting}.{agent}.words.xml"], speakers.get((meeting, agent), agent), acts)
            meetings.append(make_meeting(meeting, words))
            bar.update()
    name = "AMI manual annotations" if all(map(AMI_MEETING.fullmatch, agents)) else "NXT annotations"
    return Timelines(name, tuple(meeting for meeting in meetings if meeting.segments))


def parse(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(path.read_bytes())
    except ElementTree.ParseError as error:
        raise RightVoiceError(path, f"it is not well-formed XML ({error})", RESTORE) from None


def _speaker_names(path: Path) -> dict[tuple[str, str], str]:
    return {
        (meeting.get("observation", ""), speaker.get("nxt_agent", "")): name
        for meeting in parse(path).iter("meeting")
        for speaker in meeting.iter("speaker")
        if (name := speaker.get("global_name"))
    }


def _words(path: Path, speaker: str, acts: Path | None) -> Iterator[TalkSpurt]:
    elements = list(parse(path))
    backchannels = _backchannel_places(acts, elements) if acts else None
    for place, start_s, end_s in timed_words(path, elements):
        yield TalkSpurt(speaker, start_s, end_s, None if backchannels is None else place in backchannels)


def timed_words(path: Path, elements: Sequence[ElementTree.Element]) -> Iterator[tuple[int, float, float]]:
    """The place, start and end of spoken words only: no punctuation, laughs or coughs."""
    for place, element in enumerate(elements):
        start, end = element.get("starttime"), element.get("endtime")
        if element.tag != "w" or element.get("punc") == "true" or not start or not end:
            continue
        try:
            start_s, end_s = float(start), float(end)
        except ValueError:
            start_s = end_s = math.nan
        if not math.isfinite(start_s + end_s):
            raise RightVoiceError(path, f"a word runs from {start!r} to {end!r}, not seconds", RESTORE)
        yield place, start_s, end_s


def _backchannel_places(acts: Path, elements: Sequence[ElementTree.Element]) -> set[int]:
    """An act points at one element of the words file, or at the first and last of a run."""
    places = {element.get(f"{NITE}id"): place for place, element in enumerate(elements)}
    covered: set[int] = set()
    for act in parse(acts).iter("dact"):
        if any(BACKCHANNEL_ACT in _references(pointer) for pointer in act.iter(f"{NITE}pointer")):
            for child in act.iter(f"{NITE}child"):
                if ends := [places[word] for word in _references(child) if word in places]:
                    covered.update(range(min(ends), max(ends) + 1))
    return covered


def _references(element: ElementTree.Element) -> list[str]:
    return REFERENCE.findall(element.get("href", ""))
