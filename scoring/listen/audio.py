"""The audio behind the listening page. It all lies under the page's folder, so the two can be moved together."""

import os
import shutil
from pathlib import Path
from urllib.parse import quote

from rightvoice.audio import Samples, read_audio, to_pcm, write_pcm
from rightvoice.dataset.items import Item
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.calibration import apply_calibration
from rightvoice.scoring.outputs.find import OutputFile, find_outputs
from rightvoice.scoring.outputs.read import file_digest
from rightvoice.scoring.store.folders import outputs_folder
from rightvoice.scoring.store.records import Scores
from rightvoice.util.files import atomic, digest, remove

# No system's folder begins with an underscore.
MEDIA_FOLDER = "_listen"


class Unplayable(Exception):
    """Why a system's output cannot be heard, in a few words for the page."""


class Media:
    """Hands out addresses relative to the page, copying what lies elsewhere."""

    def __init__(self, page_folder: Path, scores_root: Path) -> None:
        self._page_folder = page_folder
        self._scores_root = scores_root
        self._used: set[Path] = set()

    def stem(self, item: Item, name: str) -> str:
        source = item.path(name)
        if source.is_relative_to(self._page_folder):
            return self._address(source)
        status = source.stat()
        copy = self._place(item.id, name, status.st_size, status.st_mtime_ns)
        if not copy.exists():
            with atomic(copy) as scratch:
                try:
                    os.link(source, scratch)
                except OSError:
                    shutil.copyfile(source, scratch)
        return self._address(copy)

    def output(self, item: Item, scores: Scores) -> tuple[str, Samples]:
        """An output as it was scored: 16 kHz mono, with the system's delay and gain undone."""
        run, score = scores.run, scores.items.get(item.id)
        if score is None or score.error:
            raise Unplayable("Scoring failed on this item." if score else "Not scored on this item.")
        copy = self._place(item.id, score.output_digest, run.delay_samples, run.gain_db, run.channel)
        if not copy.exists():
            samples = self._calibrated(item, scores)
            with atomic(copy) as scratch:
                write_pcm(scratch, to_pcm(samples))
        return self._address(copy), read_audio(copy)

    def remove_unused(self) -> None:
        for path in (self._page_folder / MEDIA_FOLDER).glob("*.wav"):
            if path not in self._used:
                remove(path)

    def _calibrated(self, item: Item, scores: Scores) -> Samples:
        run = scores.run
        folder = outputs_folder(self._scores_root, run)
        if folder is None:
            raise Unplayable("It was scored from memory, so there is no file to play.")
        try:
            path = folder / f"{item.id}.wav"
            path = path if path.is_file() else find_outputs(folder, [item.id]).files.get(item.id, path)
            if file_digest(path) != scores.items[item.id].output_digest:
                raise Unplayable("Its output has changed since it was scored. Score it again.")
            samples = OutputFile(path, run.channel).read(item).at_16k()
            return apply_calibration(samples, len(item.audio("mixture")), run.delay_samples, run.gain_db)
        except RightVoiceError:
            raise Unplayable("Its output is no longer where it was scored. Score it again from there.") from None

    def _place(self, *identity: object) -> Path:
        path = self._page_folder / MEDIA_FOLDER / f"{digest(*identity)}.wav"
        self._used.add(path)
        return path

    def _address(self, path: Path) -> str:
        return quote(path.relative_to(self._page_folder).as_posix())
