"""A request to score one system, with the items, outputs and folders that it concerns."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import soundfile

from rightvoice.audio import SAMPLE_RATE, samples_hash
from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.metrics.basis import NO_STEMS_REMEDY, lacks_words, refused_choices
from rightvoice.scoring.metrics.catalogue import TURNS
from rightvoice.scoring.metrics.quality import chosen_metrics
from rightvoice.scoring.metrics.vad import VadSettings
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.check import Inventory, take_inventory
from rightvoice.scoring.outputs.find import FolderOutputs, FunctionOutputs, OutputFile, Outputs
from rightvoice.scoring.pipeline.delay import LONGEST_DELAY
from rightvoice.scoring.store import folders
from rightvoice.scoring.store.records import CONTROL_DIGEST, SCORER_VERSION, is_control
from rightvoice.scoring.store.stems import audio_digest, check_stems
from rightvoice.system_info import is_control_name
from rightvoice.util.files import digest
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import progress_bar
from rightvoice.util.store import Store

LARGEST_GAIN_DB = 700.0  # what float32 can hold


@dataclass(frozen=True)
class ScoringJob:
    """`share` is this shard's part of the items in scope. `calibrating` fix the delay and gain, in every shard."""

    build: Build
    name: str
    outputs: Outputs
    options: ScoreOptions
    workers: Workers
    root: Path
    share: Sequence[Item]
    calibrating: Sequence[Item]
    inventory: Inventory
    _audio_digests: dict[str, str] = field(default_factory=dict)

    @property
    def control(self) -> bool:
        return _of_control(self.outputs)

    @property
    def channel(self) -> int | None:
        return self.outputs.channel if isinstance(self.outputs, FolderOutputs) else None

    def store(self, name: str) -> Store:
        """A stage's results, by item id."""
        return Store(folders.work_folder(self.root, self.name) / name, must_keep=True)

    def audio_digest(self, item_id: str) -> str:
        if item_id not in self._audio_digests:
            self._audio_digests[item_id] = audio_digest(self.build[item_id], self.root)
        return self._audio_digests[item_id]

    def made_from(self, item_id: str, *more: object) -> str:
        """A digest of all that a result for this item rests on."""
        output = self.inventory.digests[item_id]
        return digest(SCORER_VERSION, self.build.id, self.audio_digest(item_id), output, self.channel, *more)

    def with_output(self, items: Sequence[Item]) -> list[Item]:
        return [item for item in items if item.id in self.inventory.sources]


def resolved(options: ScoreOptions, build: Build) -> ScoreOptions:
    """As the set allows, with what they imply. Afterwards `vad` is set exactly when turn-taking is measured."""
    check_calibration(options.delay_samples, options.gain_db)
    if options.protocol:
        from rightvoice.scoring.v1.protocol import under_protocol

        options = under_protocol(build, options)
    chosen = chosen_metrics([*options.with_metrics, *([TURNS] if options.words or options.vad else [])])
    for choice, reason in refused_choices(build).items():
        if choice in chosen:
            raise RightVoiceError(f"--with {choice}", reason, f"Leave it out. {NO_STEMS_REMEDY}")
    if options.transcripts and lacks_words(build):
        raise RightVoiceError("--transcripts", "the set's labels have no text to match", "Import labels with text")
    vad = (options.vad or VadSettings()) if TURNS in chosen else None
    return replace(options, words=options.words and not lacks_words(build), with_metrics=chosen, vad=vad)


def check_calibration(delay_samples: int | None, gain_db: float | None) -> None:
    if delay_samples is not None and abs(delay_samples) > LONGEST_DELAY:
        raise RightVoiceError(f"--delay-samples {delay_samples}", "it is over a second", "Give samples at 16 kHz")
    if gain_db is not None and not (math.isfinite(gain_db) and abs(gain_db) <= LARGEST_GAIN_DB):
        raise RightVoiceError(f"--gain-db {gain_db}", "it is not a possible gain", "Give the system's gain in dB")


@contextmanager
def prepare_scoring(
    build: Build, name: str, outputs: Outputs, options: ScoreOptions, workers: Workers
) -> Iterator[ScoringJob]:
    """A function's outputs are kept in files for as long as the job is open."""
    root = folders.scores_root(build, options.scores_dir)
    folders.check_ours(root, name)
    previous = folders.published_run(root, name)
    _check_name(root, name, outputs, options)
    items = build.select(quick=options.quick)
    share, calibrating = workers.share(items), [item for item in items if item.quick and item.kind != "swap"] or items
    checked = check_stems(list({item.id: item for item in (*share, *calibrating)}.values()), root, workers)
    share, calibrating = ([checked[item.id] for item in group] for group in (share, calibrating))

    job = partial(ScoringJob, build, name, outputs, options, workers, root, share, calibrating)
    # After a full scoring every output is looked at, so that a quick one can tell which results still hold.
    known = build.items if previous and previous.scope == "full" else items
    if isinstance(outputs, FolderOutputs):
        given = options.delay_samples is not None and options.gain_db is not None
        needed = {item.id for item in (*share, *(() if given else calibrating))}
        required = [] if options.allow_missing else [item for item in items if item.id in needed]
        yield job(take_inventory(build, outputs, known, required, folders.output_digests(root, name)))
    elif outputs.control:
        ids = [item.id for item in known]
        yield job(Inventory(dict.fromkeys(ids, outputs), dict.fromkeys(ids, CONTROL_DIGEST)))
    else:
        work = folders.work_folder(root, name)
        work.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix="outputs-", dir=work) as folder:
            yield job(_written_out(name, outputs, items, Path(folder)))


def _of_control(outputs: Outputs) -> bool:
    return isinstance(outputs, FunctionOutputs) and outputs.control


def _check_name(root: Path, name: str, outputs: Outputs, options: ScoreOptions) -> None:
    subject = f"--system {name}"
    if not _of_control(outputs):
        if is_control_name(name):
            raise RightVoiceError(
                subject, "that is a control's name", "Give your system another, or leave out --outputs"
            )
    elif options.delay_samples or options.gain_db:
        raise RightVoiceError(subject, "a control has no delay or gain", "Leave those flags out")
    elif (stored := folders.published_scores(root, name)) and not is_control(stored):
        cause = "it holds the scores of a system of yours, which the control's would replace"
        raise RightVoiceError(folders.system_folder(root, name), cause, "Move it away, or use --scores DIR")


def _written_out(name: str, outputs: FunctionOutputs, items: Sequence[Item], folder: Path) -> Inventory:
    """A system may be slow or random, so it is called only once for each item."""
    sources, digests = {}, {}
    with progress_bar(name, len(items)) as bar:
        for item in items:
            samples, path = outputs.read(item).samples, folder / f"{item.id}.wav"
            soundfile.write(path, samples, SAMPLE_RATE, subtype="FLOAT")
            # Of the samples, since the file's own digest would change with the time in its header.
            sources[item.id], digests[item.id] = OutputFile(path, None), samples_hash(samples)
            bar.update()
    return Inventory(sources, digests)
