"""Whether what a system was trained on is in the set. Only names are known, so only names are compared."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rightvoice.dataset.items import Build

CAVEAT = "possible training overlap"
# Corpora of one family have the same voices, in the same splits.
FAMILIES = {"libri": r"libri ?(speech|tts|\d? ?mix)", "ami": r"\bami\b", "wham": r"\bwhamr?\b"}
# These hold LibriVox's readers too, but not in LibriSpeech's splits.
FROM_LIBRIVOX = r"librivox|\bdns\d*\b"
SPLITS = {"train": "train", "training": "train", "tr": "train", "dev": "dev", "cv": "dev", "valid": "dev"}
SPLITS |= {"validation": "dev", "test": "test", "tt": "test", "eval": "test"}
_AMI_MEETING = re.compile(r"(EN|ES|IB|IN|IS|TS)\d{4}[a-z]?(?![a-zA-Z\d])")


@dataclass(frozen=True)
class _Heard:
    """A source whose audio is in the set, and its splits where they are known."""

    what: str
    name: str
    splits: frozenset[str] = frozenset()


def overlap_warnings(build: Build, trained_on: Sequence[str]) -> list[str]:
    sources = list(_heard_in(build)) if trained_on else []
    found = (_warning(corpus, source) for corpus in trained_on for source in sources)
    return list(dict.fromkeys(filter(None, found)))


def _heard_in(build: Build) -> Iterator[_Heard]:
    """Timelines only say who speaks when, so no system can have heard them."""
    if build.imported:
        name = build.imported.source
        yield _Heard("recordings are from", name, _splits(name))
        if name.startswith("LibriMix") and "mix_clean" not in name:
            yield _Heard("noise, if it has any, is from", "WHAM!", _splits(name))
        if _family(name) != "ami" and any(item.trial and _AMI_MEETING.match(item.trial.recording) for item in build):
            yield _Heard("recordings are named like those of", "AMI")
    elif build.info:
        subsets = {item.buckets.get("reader_subset", "all") for item in build}
        for kind, source in build.info.sources.items():
            if kind == "speech":
                yield _Heard("speech is from", source.name, frozenset(() if "all" in subsets else subsets))
            elif kind != "timelines":
                yield _Heard(f"{kind} {'are' if kind == 'rooms' else 'is'} from", source.name, _splits(source.name))


def _warning(corpus: str, source: _Heard) -> str | None:
    facts = f"Trained on {corpus}, and this set's {source.what} {source.name}"
    if _family(source.name) == "libri" and re.search(FROM_LIBRIVOX, _words(corpus)):
        return f"{facts}. Both draw on LibriVox, so they may share readers, which would flatter its numbers."
    if not _related(corpus, source.name):
        return None
    if _family(corpus) == "libri" and _words(corpus).split()[0] not in _words(source.name).split():
        facts += ", which has the same readers in the same splits"
    trained = _splits(corpus)
    if trained and source.splits:
        shared = " and ".join(sorted(trained & source.splits))
        return f"{facts}. Both use {shared} data, so its numbers may flatter it." if shared else None
    if source.splits:
        used = " or ".join(sorted(source.splits))
        return f"{facts}. It names no split: if it was trained on {used} data, its numbers may flatter it."
    return f"{facts}. It is not known whether they are the same part: if so, its numbers may flatter it."


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.lower()))


def _splits(name: str) -> frozenset[str]:
    """
    >>> sorted(_splits("LibriSpeech train-100")), sorted(_splits("FSD50K dev and eval")), sorted(_splits("WSJ0"))
    (['train'], ['dev', 'test'], [])
    """
    return frozenset(SPLITS[word] for word in re.findall(r"[a-z]+", name.lower()) if word in SPLITS)


def _family(name: str) -> str | None:
    return next((family for family, pattern in FAMILIES.items() if re.search(pattern, _words(name))), None)


def _related(corpus: str, source: str) -> bool:
    """Of one family, or else the source's name holds the corpus's, up to its split or version."""
    if _family(corpus) or _family(source):
        return _family(corpus) == _family(source)
    stem = re.split(rf" (?:{'|'.join(SPLITS)}|v?\d+)\b", _words(corpus))[0].replace(" ", "")
    return bool(stem and re.search(rf"\b{' ?'.join(map(re.escape, stem))}\b", _words(source)))
