"""Finds second copies among source files. With them, an item could repeat a phrase, or hold its own enrollment."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from rightvoice.builder.material.pauses import UtteranceFacts
from rightvoice.builder.material.survey import Facts, Finding
from rightvoice.data_sources.folders import without_suffix
from rightvoice.data_sources.records import Utterance

# VCTK has each sentence from two microphones: p225_001_mic1 and p225_001_mic2.
MICROPHONE = re.compile(r"[_-]mic\d+$", re.IGNORECASE)
SAME_EDGE_FRAMES = 2


def exact_copies(hashes: Mapping[str, str]) -> dict[str, str]:
    """Each name whose samples an earlier one has, with the reason to leave it out."""
    firsts: dict[str, str] = {}
    return {
        name: f"a copy of {first}" for name, own in hashes.items() if (first := firsts.setdefault(own, name)) != name
    }


def without_copies(findings: Mapping[str, Finding[Facts]]) -> dict[str, Finding[Facts]]:
    copies = exact_copies({file: each.sample_hash for file, each in findings.items() if each.facts})
    return {file: Finding(problem=copies[file]) if file in copies else each for file, each in findings.items()}


def other_takes(utterances: Sequence[tuple[Utterance, UtteranceFacts]]) -> dict[str, str]:
    """As `exact_copies`, for the same speech from another microphone, at another level or in another format."""
    found = {}
    takes: dict[tuple[str, str], str] = {}
    by_length: dict[tuple[str, int], list[tuple[Utterance, UtteranceFacts]]] = defaultdict(list)
    for utterance, facts in utterances:
        name = without_suffix(utterance.file)
        first = takes.setdefault((utterance.reader, MICROPHONE.sub("", name)), name)
        alike = by_length[utterance.reader, facts.samples]
        if first != name:
            found[utterance.id] = f"another microphone's take of {first}"
        elif twin := next((each for each, own in alike if _same_pauses(facts, own)), None):
            found[utterance.id] = f"a copy of {twin.id}"
        else:
            alike.append((utterance, facts))
    return found


def _same_pauses(one: UtteranceFacts, other: UtteranceFacts) -> bool:
    """With no pause to go by, clips cut to one length would all pass for copies."""
    return 1 < len(one.spans) == len(other.spans) and all(
        max(abs(a.start - b.start), abs(a.end - b.end)) <= SAME_EDGE_FRAMES
        for a, b in zip(one.spans, other.spans, strict=True)
    )
