"""The audio behind the listening page. It all lies under the page's folder, so the two can be moved together."""

import os
import re
import shutil
from pathlib import Path
from urllib.parse import quote

from rightvoice.audio import Samples, samples_hash, to_pcm, write_pcm
from rightvoice.dataset.items import Build, Item
from rightvoice.scoring.outputs.check import scored_sources
from rightvoice.scoring.pipeline.measure import as_scored
from rightvoice.scoring.store.folders import outputs_folder
from rightvoice.scoring.store.records import Scores, is_control
from rightvoice.util.files import atomic, digest, remove

# No system's folder begins with an underscore.
MEDIA_FOLDER = "_listen"
MEDIA_NAME = re.compile(r"[0-9a-f]{16}\.(wav|flac)")
NO_AUDIO = "Scores only: no audio was kept with them."


class Unplayable(Exception):
    """Why a system's output cannot be heard, in a few words for the page."""


class Media:
    """Hands out addresses relative to the page, copying what lies elsewhere.

    For a page that is `to_send`, everything is copied, as FLAC: a lossy codec could hide the leak that is listened for.
    """

    def __init__(self, build: Build, page_folder: Path, scores_root: Path, *, to_send: bool = False) -> None:
        self._build = build
        self._to_send = to_send
        self._page_folder = page_folder
        self._scores_root = scores_root
        self._used: set[Path] = set()

    def stem(self, item: Item, name: str, samples: Samples, boost_db: int = 0) -> str:
        if self._to_send or boost_db:
            return self.copy(samples, boost_db)
        source = item.path(name)
        if source.is_relative_to(self._page_folder):
            return self._address(source)
        status = source.stat()
        link = self._place(item.id, name, status.st_size, status.st_mtime_ns)
        if not link.exists():
            with atomic(link) as scratch:
                try:
                    os.link(source, scratch)
                except OSError:
                    shutil.copyfile(source, scratch)
        return self._address(link)

    def copy(self, samples: Samples, boost_db: int) -> str:
        """Each 6 dB of `boost_db` is a doubling, which loses nothing."""
        path = self._place(samples_hash(samples), boost_db)
        if not path.exists():
            with atomic(path) as scratch:
                write_pcm(scratch, to_pcm(samples * 2 ** (boost_db // 6)), path.suffix[1:].upper())
        return self._address(path)

    def output(self, item: Item, scores: Scores) -> Samples:
        """An output as it was scored: 16 kHz mono, with the system's delay and gain undone."""
        run, score = scores.run, scores.items.get(item.id)
        folder = outputs_folder(self._scores_root, run)
        if folder is None:
            raise Unplayable("This control is scored without keeping its audio." if is_control(scores) else NO_AUDIO)
        if score is None or score.error:
            raise Unplayable("Scoring failed on this item." if score else "Not scored on this item.")
        if not (source := scored_sources(self._build, folder, scores, [item]).get(item.id)):
            raise Unplayable("Its output has changed or gone since it was scored. Score it again.")
        return as_scored(item, source, scores)

    def remove_unused(self) -> None:
        for path in (self._page_folder / MEDIA_FOLDER).glob("*"):
            if MEDIA_NAME.fullmatch(path.name) and path not in self._used:
                remove(path)

    def _place(self, *identity: object) -> Path:
        path = self._page_folder / MEDIA_FOLDER / f"{digest(*identity)}.{'flac' if self._to_send else 'wav'}"
        self._used.add(path)
        return path

    def _address(self, path: Path) -> str:
        return quote(path.relative_to(self._page_folder).as_posix())
