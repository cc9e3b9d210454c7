"""The runner's output folder: `<id>.wav`, `system.json`, and under `.rightvoice/` whose outputs they are.

Each item has a record of its own, and `system.json` is made again from all of them, so shards can share a folder.
"""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from filelock import FileLock
from msgspec import Struct
from scipy.io import wavfile

from rightvoice.audio import AUDIO_SUFFIXES, SAMPLE_RATE, Samples
from rightvoice.errors import RightVoiceError, counted
from rightvoice.system_info import SYSTEM_INFO, SystemInfo
from rightvoice.systems.choice import SystemCard
from rightvoice.systems.identity import Identity
from rightvoice.systems.run.streaming import StreamTimes, pooled_times
from rightvoice.util.files import read_json, remove, write_json, write_text
from rightvoice.util.overwrite import check_replaceable, replacing, write_ours
from rightvoice.util.store import Store

FORMAT_VERSION = 1
START_AGAIN = "Name another folder with --outputs, or pass --overwrite to delete them and start again"
_MOVE_IT = "Move it away, or name another folder with --outputs"


class Owner(Struct, frozen=True, kw_only=True):
    """`.rightvoice/owner.json`. Items made from other audio, or by anything else, never join these."""

    format_version: int = FORMAT_VERSION
    build_id: str
    identity: Identity
    look_ahead_ms: float | None = None
    digests: dict[str, str] | None = None


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """`.rightvoice/items/<id>.json`. Items that share one output each carry its cost.

    `inputs_digest` is kept for a set with no hashes, whose id does not change with every stem.
    """

    audio_s: float = 0.0
    wall_s: float = 0.0
    cpu_s: float = 0.0
    peak_memory_mb: float | None = None
    short_sample: bool = False
    inputs_digest: str | None = None
    output_bytes: int | None = None
    failure: str | None = None
    stream: StreamTimes | None = None


class RunInfo(SystemInfo, frozen=True, kw_only=True):
    """`system.json`. `short_samples` counts the items whose whole enrollment is shorter than `sample_s`."""

    short_samples: int = 0


@dataclass(frozen=True)
class OutputFolder:
    root: Path

    def output(self, item_id: str) -> Path:
        return self.root / f"{item_id}.wav"

    def log(self, item_id: str) -> Path:
        return self._private / "logs" / f"{item_id}.log"

    def owner(self) -> Owner | None:
        path = self._owner_path
        return read_json(path, Owner, START_AGAIN, newest_format=FORMAT_VERSION) if path.exists() else None

    def holds(self, identity: Identity) -> bool:
        """Whether its outputs are this system's, on whatever build."""
        owner = self.owner()
        return owner is not None and owner.identity == identity

    def claim(
        self, build_id: str, identity: Identity, item_ids: Iterable[str], *, overwrite: bool, allow_changed_files: bool
    ) -> None:
        """Make the folder this run's. It is refused if it holds another's outputs, or a user's file is in the way."""
        owner = Owner(build_id=build_id, identity=identity)
        if not self._owner_path.exists():
            self._refuse_foreign_audio()
        with self._lock():
            check_replaceable([self.root / SYSTEM_INFO], self._recognise, _MOVE_IT)
            self._check_outputs(item_id for item_id in item_ids if not self.is_done(item_id))
            previous = None if overwrite else self.owner()
            if previous and (previous.build_id, previous.identity) == (build_id, identity):
                return
            if previous and any(record.failure is None for record in self.records().values()):
                self._check(previous, owner, allow_changed_files)
                owner = msgspec.structs.replace(owner, digests=previous.digests)
            else:
                self._clear()
            write_json(self._owner_path, owner)

    def check_still_owned(self, build_id: str, identity: Identity) -> None:
        owner = self.owner()
        if not owner or (owner.build_id, owner.identity) != (build_id, identity):
            raise RightVoiceError(
                self.root, "another run took it over, or the system's files changed", "Give each system its own folder"
            )

    def record(self, item_id: str) -> Record | None:
        return self._records.find(item_id, Record)

    def records(self) -> dict[str, Record]:
        return {item_id: record for item_id in self._records.names() if (record := self.record(item_id))}

    def is_done(self, item_id: str) -> bool:
        record, output = self.record(item_id), self.output(item_id)
        return record is not None and output.is_file() and output.stat().st_size == record.output_bytes

    def is_empty(self, item_id: str) -> bool:
        record = self.record(item_id)
        return record is not None and record.output_bytes == len(_float_wav(np.zeros(0, dtype=np.float32)))

    def save(self, item_id: str, output: Samples, record: Record) -> None:
        """The record goes first, so that no output lies here that `--overwrite` does not know of."""
        data = _float_wav(output)
        self._remove_outputs([item_id])
        self._records.keep(item_id, msgspec.structs.replace(record, output_bytes=len(data)))
        write_ours(self.output(item_id), data, remedy=_MOVE_IT)
        remove(self.log(item_id))

    def save_failure(self, item_id: str, reason: str, log: str) -> None:
        self._remove_outputs([item_id])
        write_text(self.log(item_id), f"{log}\nThe system {reason}.\n".lstrip())
        self._records.keep(item_id, Record(failure=reason))

    def save_digests(self, digests: dict[str, str]) -> None:
        """What changed between two runs loses its digest, since neither would be true of all the outputs."""
        with self._lock():
            owner = self.owner()
            if owner and owner.digests is not None and any(map(self.is_done, self._records.names())):
                digests = dict(sorted(owner.digests.items() & digests.items()))
            if owner and owner.digests != digests:
                write_json(self._owner_path, msgspec.structs.replace(owner, digests=digests))

    def save_look_ahead(self, look_ahead_ms: float | None) -> None:
        with self._lock():
            if owner := self.owner():
                write_json(self._owner_path, msgspec.structs.replace(owner, look_ahead_ms=look_ahead_ms))
            info = read_json(self.root / SYSTEM_INFO, RunInfo, "Run the system again: its outputs are kept")
            self._save_info(msgspec.structs.replace(info, look_ahead_ms=look_ahead_ms))

    def summarise(self, card: SystemCard) -> RunInfo:
        """Write `system.json` from what every run in this folder has recorded."""
        with self._lock():
            records, owner = self.records(), self.owner()
            audio_s = sum(record.audio_s for record in records.values())

            def factor(seconds: Iterable[float]) -> float | None:
                return float(f"{sum(seconds) / audio_s:.3g}") if audio_s else None

            peaks = [round(record.peak_memory_mb, 1) for record in records.values() if record.peak_memory_mb]
            short = sum(record.short_sample for record in records.values())
            info = RunInfo(
                name=card.name,
                description=_description(card, short),
                licence=card.licence,
                uses_sample=card.uses_sample,
                sample_rate=card.identity.sample_rate,
                real_time_factor=factor(record.wall_s for record in records.values()),
                cpu_real_time_factor=factor(record.cpu_s for record in records.values()),
                sample_s=card.identity.sample_s,
                short_samples=short,
                peak_memory_mb=max(peaks, default=None),
                look_ahead_ms=owner.look_ahead_ms if owner else None,
                frame_times=pooled_times([record.stream for record in records.values() if record.stream]),
                trained_on=card.trained_on,
                sweep=card.sweep,
                digests=(owner and owner.digests) or {},
                failures={item_id: record.failure for item_id, record in records.items() if record.failure},
            )
            self._save_info(info)
        return info

    @property
    def _private(self) -> Path:
        return self.root / ".rightvoice"

    @property
    def _owner_path(self) -> Path:
        return self._private / "owner.json"

    @property
    def _records(self) -> Store:
        return Store(self._private / "items", must_keep=True)

    def _lock(self) -> FileLock:
        self._private.mkdir(parents=True, exist_ok=True)
        return FileLock(self._private / "lock")

    def _save_info(self, info: RunInfo) -> None:
        with replacing(self.root / SYSTEM_INFO, self._recognise, _MOVE_IT) as scratch:
            write_json(scratch, info)

    def _recognise(self, path: Path) -> bool:
        """Release 0feb618 kept no digests of what it wrote, only the outputs' sizes."""
        return self._owner_path.exists() if path.name == SYSTEM_INFO else self.is_done(path.stem)

    def _check_outputs(self, item_ids: Iterable[str]) -> None:
        check_replaceable(map(self.output, item_ids), self._recognise, _MOVE_IT)

    def _remove_outputs(self, item_ids: list[str]) -> None:
        self._check_outputs(item_ids)
        for item_id in item_ids:
            remove(self.output(item_id))

    def _clear(self) -> None:
        self._remove_outputs(self._records.names())
        for name in ("items", "logs"):
            remove(self._private / name)

    def _refuse_foreign_audio(self) -> None:
        found = (path for pattern in ("*", "*/*") for path in self.root.glob(pattern))
        audio = next((path for path in found if path.suffix.lower() in AUDIO_SUFFIXES), None)
        # Looked for again, since another shard may have claimed the folder meanwhile.
        if audio and not self._owner_path.exists():
            raise RightVoiceError(
                self.root,
                f"it holds audio that `rightvoice run` did not write ({audio.relative_to(self.root)})",
                "Name an empty or new folder with --outputs",
            )

    def _check(self, previous: Owner, owner: Owner, allow_changed_files: bool) -> None:
        if previous.build_id != owner.build_id:
            raise RightVoiceError(self.root, f"it holds outputs for another build ({previous.build_id})", START_AGAIN)
        for name in Identity.__struct_fields__:
            was, now = getattr(previous.identity, name), getattr(owner.identity, name)
            if was == now or (name == "files" and allow_changed_files):
                continue
            if name == "files":
                changed = ", ".join(sorted({file for file, _ in was.items() ^ now.items()}))
                raise RightVoiceError(
                    self.root,
                    f"its outputs were made before {changed} changed",
                    f"{START_AGAIN}; if the change cannot affect them, pass --keep",
                )
            difference = "another first stage" if name == "first" else f"{name} {was!r}, not {now!r}"
            raise RightVoiceError(self.root, f"it holds outputs made with {difference}", START_AGAIN)


def describe_shortening(sample_s: float, short_samples: int) -> str:
    """
    >>> describe_shortening(2.5, 1)
    'Given the first 2.5 s of each sample; 1 sample fell short of that.'
    """
    return f"Given the first {sample_s:g} s of each sample; {counted(short_samples, 'sample')} fell short of that."


def _description(card: SystemCard, short_samples: int) -> str:
    if not card.identity.sample_s:
        return card.description
    own = card.description and f"{card.description.rstrip('.')}. "
    return own + describe_shortening(card.identity.sample_s, short_samples)


def _float_wav(samples: Samples) -> bytes:
    """Floats lose nothing of a very quiet or very loud output. libsndfile would stamp the time into the file."""
    wavfile.write(file := io.BytesIO(), SAMPLE_RATE, samples.astype("<f4"))
    return file.getvalue()
