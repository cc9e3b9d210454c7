"""Whether what a system was trained on is in the set. Only names are known, so only names are compared."""

import re
from collections.abc import Sequence

from rightvoice.dataset.items import AudibleCorpus, Build

# Corpora of one family have the same voices, in the same splits.
FAMILIES = {"libri": r"libri ?(speech|tts|\d? ?mix)", "ami": r"\bami\b", "wham": r"\bwhamr?\b"}
# These hold LibriVox's readers too, but not in LibriSpeech's splits.
FROM_LIBRIVOX = r"librivox|\bdns\d*\b"
SPLITS = {"train": "train", "training": "train", "tr": "train", "dev": "dev", "cv": "dev", "valid": "dev"}
SPLITS |= {"validation": "dev", "test": "test", "tt": "test", "eval": "test"}


def overlap_warnings(build: Build, trained_on: Sequence[str]) -> list[str]:
    found = (_warning(corpus, source) for corpus in trained_on for source in build.corpora)
    return list(dict.fromkeys(filter(None, found)))


def _warning(corpus: str, source: AudibleCorpus) -> str | None:
    facts = f"Trained on {corpus}, and this set's {source.what} {source.name}"
    if _family(source.name) == "libri" and re.search(FROM_LIBRIVOX, _words(corpus)):
        return f"{facts}. Both draw on LibriVox, so they may share readers, which would flatter its numbers."
    if not _related(corpus, source.name):
        return None
    if _family(corpus) == "libri" and _words(corpus).split()[0] not in _words(source.name).split():
        facts += ", which has the same readers in the same splits"
    trained, heard = _splits(corpus), _splits(source.name) if source.splits is None else source.splits
    if trained and heard:
        shared = " and ".join(sorted(trained & heard))
        return f"{facts}. Both use {shared} data, so its numbers may flatter it." if shared else None
    if heard:
        used = " or ".join(sorted(heard))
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
