"""Source audio, kept decoded for the items that follow: decoding is otherwise a fifth of rendering."""

from pathlib import Path
from threading import Lock

from cachetools import LRUCache, cached

from rightvoice.audio import Samples, read_audio
from rightvoice.builder.material.survey import file_stamp

MOST_BYTES = 320_000_000


@cached(LRUCache(MOST_BYTES, getsizeof=lambda samples: samples.nbytes), key=file_stamp, lock=Lock())
def read_source(path: Path) -> Samples:
    """As `read_audio`, but shared, and so read-only."""
    samples = read_audio(path)
    samples.flags.writeable = False
    return samples
