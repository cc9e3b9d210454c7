"""What `import --add` asks for, and the whole job: each excerpt untouched, and with each kind at each level."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from rightvoice.builder.added.excerpts import (
    ExcerptFacts,
    callers_as_interferers,
    describe_excerpt,
    readers_as_interferers,
)
from rightvoice.builder.added.planning import KINDS, ExcerptPlan, TroubleKind, TroublePlanner
from rightvoice.builder.added.rendering import AddedAudio, render_excerpt
from rightvoice.builder.added.rows import RowMaker
from rightvoice.builder.material.noise_bank import NoiseBank, make_noise_bank
from rightvoice.builder.material.speech_bank import SpeechBank, make_speech_bank
from rightvoice.builder.plan.labels import QUICK_CLIPS
from rightvoice.builder.render.stems import SourceFiles
from rightvoice.data_sources.load import load_noise, load_speech
from rightvoice.dataset.trials import AUDIO_FOLDER, Trial, audio_name
from rightvoice.errors import RightVoiceError, counted, name_some
from rightvoice.util.files import digest
from rightvoice.util.jobs import Workers
from rightvoice.util.streams import stream

if TYPE_CHECKING:
    from rightvoice.builder.recorded.journal import ImportJournal

# Raise it when the same excerpts and options would give other plans or samples.
ADDING_VERSION = 1
DEFAULT_LEVELS_DB = (-25.0, -15.0, -5.0)
LEVEL_LIMITS_DB = (-60.0, 20.0)
NOTABLE_MISS_DB = 1.0
# The builder's codecs, by the names that FFmpeg gives a file's.
LINE_CODECS = {"pcm_mulaw": "g711_ulaw", "pcm_alaw": "g711_alaw", "opus": "opus", "amr_nb": "amr_nb"}
LOSSLESS = ("pcm", "flac", "alac", "float", "double", "wavpack", "ape")


@dataclass(frozen=True)
class Trouble:
    """Without `speech`, the voices are those of the other calls."""

    kinds: tuple[TroubleKind, ...]
    levels_db: tuple[float, ...]
    seed: int
    speech: SpeechBank | None
    speech_root: Path
    noise: NoiseBank
    noise_root: Path

    @property
    def digest(self) -> str:
        speech = self.speech and self.speech.digest
        return digest(ADDING_VERSION, self.kinds, self.levels_db, self.seed, speech, self.noise.digest)


def prepare_trouble(
    kinds: Sequence[str],
    levels_db: Sequence[float],
    seed: int,
    speech: Path | None,
    noise: Path | None,
    workers: Workers,
) -> Trouble:
    """Checks the options, and the folders that they name. The order of kinds and levels makes no difference."""
    _check_options(kinds, levels_db, speech, noise)
    readers, clips = load_speech(speech) if speech else None, load_noise(noise) if noise else None
    noise_bank = make_noise_bank(clips, workers)
    if clips and not noise_bank.clips:
        reasons = name_some((f"{file}: {reason}" for file, reason in noise_bank.left_out.items()), 3)
        raise RightVoiceError(clips.root, f"no clip in it can be used ({reasons})", "Name another --noise")
    return Trouble(
        kinds=tuple(kind for kind in KINDS if kind in kinds),
        # Adding zero makes one level of 0 and -0.
        levels_db=tuple(sorted({float(level_db) + 0.0 for level_db in levels_db})) if kinds else (),
        seed=seed,
        speech=make_speech_bank(readers, workers) if readers else None,
        speech_root=readers.root.absolute() if readers else Path(),
        noise=noise_bank,
        noise_root=clips.root.absolute() if clips else Path(),
    )


def _check_options(kinds: Sequence[str], levels_db: Sequence[float], speech: Path | None, noise: Path | None) -> None:
    if unknown := [kind for kind in kinds if kind not in KINDS]:
        raise RightVoiceError(f"--add {unknown[0]}", "there is no such kind", f"Choose from {', '.join(KINDS)}")
    least_db, most_db = LEVEL_LIMITS_DB
    if kinds and not (levels_db and all(least_db <= level_db <= most_db for level_db in levels_db)):
        cause = f"each must be from {least_db:g} to {most_db:g} dB against the caller's speech"
        raise RightVoiceError("--levels", cause, "Write them like --levels=-25,-15,-5")
    if "noise" in kinds and not noise:
        remedy = "Name a folder of noise clips with --noise, or leave noise out of --add"
        raise RightVoiceError("--add noise", "there is no noise to add", remedy)
    if noise and "noise" not in kinds:
        raise RightVoiceError("--noise", "it would not be used", "Put noise in --add")
    if speech and not {*kinds} - {"noise"}:
        raise RightVoiceError("--speech", "it would not be used", "Put talker or tv in --add")


def add_trouble(
    root: Path, excerpts: Sequence[Trial], codecs: Mapping[str, str], trouble: Trouble, journal: "ImportJournal"
) -> tuple[list[Trial], list[str]]:
    """The set's rows, with their audio written, and notes for a reader of its scores. A stopped run resumes.

    An excerpt's `target` is in the set already, and its labels are the caller's turns. `codecs` has FFmpeg's name for
    each recording's.
    """
    folder = (root / AUDIO_FOLDER).absolute()
    names = [digest(ADDING_VERSION, each.hashes["target"], each.labels) for each in excerpts]
    tasks = dict(zip(names, excerpts, strict=True))
    described = journal.results("Measuring lines", partial(describe_excerpt, folder), tasks, ExcerptFacts)
    facts = [described[name] for name in names]

    voices = readers_as_interferers(trouble.speech) if trouble.speech else callers_as_interferers(excerpts, facts)
    planner = TroublePlanner(trouble.seed, trouble.kinds, voices, trouble.noise)
    ranks = stream(trouble.seed, "order of excerpts").permutation(len(excerpts)).tolist()
    plans = [
        planner.plan(excerpt, own, LINE_CODECS.get(codecs[excerpt.recording], "none"), rank)
        for excerpt, own, rank in zip(excerpts, facts, ranks, strict=True)
    ]
    keys = [digest(trouble.digest, plan) for plan in plans]
    audio = journal.results(
        "Adding" if trouble.kinds else "Cutting samples",
        partial(render_excerpt, folder, trouble.levels_db),
        {key: (plan, _source_files(plan, trouble, folder)) for key, plan in zip(keys, plans, strict=True)},
        list[AddedAudio],
        lambda items: all((folder / audio_name(value)).is_file() for item in items for value in item.hashes.values()),
    )

    lenders = {each.hashes["target"]: (each, own) for each, own in zip(excerpts, facts, strict=True)}
    maker = RowMaker(trouble.levels_db, lenders)
    # Whole excerpts are quick, so that levels stay paired.
    quick_excerpts = max(1, QUICK_CLIPS // (1 + len(trouble.kinds) * len(trouble.levels_db)))
    rows: list[Trial] = []
    for number, excerpt in enumerate(excerpts):
        for row in maker.rows(number, excerpt, plans[number], audio[keys[number]]):
            index = len(rows)
            rows.append(replace(row, id=f"{row.kind}-{index:04}", index=index, quick=ranks[number] < quick_excerpts))
    missed = sum(abs(item.level_error_db) > NOTABLE_MISS_DB for key in keys for item in audio[key])
    return rows, list(_notes(trouble, {codecs[each.recording] for each in excerpts}, missed))


def _source_files(plan: ExcerptPlan, trouble: Trouble, folder: Path) -> SourceFiles:
    def path(utterance: str) -> Path:
        if trouble.speech:
            return trouble.speech_root / trouble.speech.recordings[utterance].utterance.file
        return folder / audio_name(utterance)

    used = {phrase.utterance for source in plan.added for phrase in source.phrases}
    return SourceFiles({utterance: path(utterance) for utterance in used}, Path(), trouble.noise_root)


def _notes(trouble: Trouble, codecs: set[str], missed: int) -> Iterator[str]:
    yield "The sample is the caller's first seconds as they sound in each mixture, and they stay in the audio."
    if not trouble.kinds:
        return
    yield (
        "What was added is simulated: it is played in a room, then limited to each call's band. The caller does not "
        "react to it, and neither do their device's gain control and noise suppression."
    )
    if {*trouble.kinds} - {"noise"} and not trouble.speech:
        yield (
            "The added voices are other calls' callers. If one person made several of the calls, an item may have "
            "their own voice added: --speech avoids that."
        )
    if lacking := sorted(codec for codec in codecs - LINE_CODECS.keys() if not codec.startswith(LOSSLESS)):
        yield f"The added sound did not go through the codec {name_some(lacking)}, which some calls are kept in."
    if missed:
        yield (
            f"In {counted(missed, 'item')}, the added level is off by over {NOTABLE_MISS_DB:g} dB, because the sum "
            "clips or the level is too low for 16 bits."
        )
