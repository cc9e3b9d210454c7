"""Everything about a build that is known before any of it is rendered."""

from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import msgspec
import soundfile
from msgspec.structs import replace

from rightvoice import __version__
from rightvoice.builder.material.noise_bank import NoiseBank, make_noise_bank
from rightvoice.builder.material.room_bank import make_room_bank
from rightvoice.builder.material.speech_bank import SpeechBank, make_speech_bank
from rightvoice.builder.plan.items import LAYERS, Materials, plan_pick
from rightvoice.builder.plan.labels import choose_quick
from rightvoice.builder.plan.selection import quota_counts, select, selection_record
from rightvoice.builder.recipe import Recipe
from rightvoice.builder.render.codecs import require_codec
from rightvoice.data_sources.records import Sources
from rightvoice.dataset.manifest import FORMAT_VERSION, BuildInfo, Counts, Plan, SourceInfo
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.util.files import digest
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import notify, progress_bar

# A published edition never changes: raise this when the same request would give other plans.
EDITION = 2
# Raise this when the same plan would render to other samples.
RENDERER_VERSION = 1
PINNED = ("av", "pyroomacoustics", "soxr")
MOST_ITEMS = 1_000_000


@dataclass(frozen=True)
class Request:
    seed: int
    clips: int
    long: int
    swap: int = 0
    recipe: Recipe = field(default_factory=Recipe)
    language: str = "en"

    def __post_init__(self) -> None:
        require_counts(clips=self.clips, long=self.long, swap=self.swap)


def require_counts(**counts: int) -> None:
    for flag, count in counts.items():
        if not 0 <= count <= MOST_ITEMS:
            cause = "it is negative" if count < 0 else f"it is over {MOST_ITEMS:,}"
            raise RightVoiceError(f"--{flag}", cause, "Give a count of items that a disk can hold")


@dataclass(frozen=True)
class Blueprint:
    info: BuildInfo
    plans: list[Plan]
    selection: dict[str, Any]
    sources: Sources
    materials: Materials


def make_blueprint(request: Request, sources: Sources, workers: Workers) -> Blueprint:
    bank = make_speech_bank(sources.speech, workers)
    sexes_known = any(each.reader.sex for each in bank.readers.values())
    if not sexes_known and request.recipe.quotas.same_sex:
        notify("The readers' sexes are not given, so there is no same_sex quota.")
    quotas = quota_counts(request.clips, request.long, request.recipe, sexes_known=sexes_known) | {"swap": request.swap}
    picks = select(request.seed, quotas, sources.timelines, bank, request.recipe)

    materials = make_materials(bank, request.recipe, sources, workers)
    rooms, noise = materials.rooms, materials.noise
    planned = {}
    with progress_bar("Planning", len(picks)) as bar:
        for pick in picks:
            planned[pick.index] = plan_pick(request.seed, pick, materials)
            bar.update()
    plans = [plan for each in planned.values() for plan in each]
    for codec in {plan.device.codec for plan in plans}:
        require_codec(codec)
    clips = [plan for plan in plans if plan.kind == "clip"]
    quick = choose_quick(request.seed, clips, {pick.index: pick.quota for pick in picks}, rooms)
    plans = [replace(plan, quick=plan.index in quick) for plan in plans]

    meetings = sorted(sources.timelines.meetings, key=lambda meeting: meeting.id)
    described = {
        "speech": SourceInfo(sources.speech.name, bank.digest, len(bank.recordings)),
        "timelines": SourceInfo(sources.timelines.name, digest(meetings), len(meetings)),
    }
    if sources.rooms:
        described["rooms"] = SourceInfo(sources.rooms.name, rooms.digest, len(rooms.facts))
    if sources.noise:
        described["noise"] = SourceInfo(sources.noise.name, noise.digest, len(noise.clips))
    shaping = {"renderer": str(RENDERER_VERSION)} | {name: version(name) for name in PINNED}
    recorded = {name: version(name) for name in ("numpy", "scipy", "soundfile")}
    info = BuildInfo(
        format_version=FORMAT_VERSION,
        # From the plans themselves, so that no change to planning, ours or numpy's, can hide behind an old id.
        build_id=digest(plans, [each.digest for each in described.values()], shaping, length=12),
        edition=EDITION,
        seed=request.seed,
        counts=Counts(request.clips, request.long, quotas["absent"] + quotas["long_absent"], len(quick), request.swap),
        rendered="none",
        language=request.language,
        synthetic=sources.speech.synthetic,
        sources=described,
        recipe=msgspec.json.decode(msgspec.json.encode(materials.recipe)),
        versions={"rightvoice": __version__, **shaping, **recorded, "libsndfile": soundfile.__libsndfile_version__},
    )
    ids = {index: [plan.id for plan in each] for index, each in planned.items()}
    left_out = {"speech": bank.left_out, "rooms": rooms.left_out, "noise": noise.left_out}
    selection = {"left_out": left_out} | selection_record(picks, ids, quotas)
    return Blueprint(info, plans, selection, sources, materials)


def make_materials(bank: SpeechBank, recipe: Recipe, sources: Sources, workers: Workers) -> Materials:
    rooms, noise = make_room_bank(sources.rooms, workers), make_noise_bank(sources.noise, workers)
    if sources.rooms and not rooms.rooms:
        reasons = name_some((f"{file}: {reason}" for file, reason in rooms.left_out.items()), 3)
        cause = f"no response in it can be used ({reasons})" if reasons else "no response in it can be used"
        raise RightVoiceError(sources.rooms.root, cause, "Give readable room impulse responses")
    return Materials(bank, rooms, noise, _with_what_there_is(recipe, noise, sources))


def _with_what_there_is(recipe: Recipe, noise: NoiseBank, sources: Sources) -> Recipe:
    """A folder with only noise, or only music, still builds; the recipe that is stored says what was drawn."""
    background = {
        kind: weight for kind, weight in recipe.background.items() if weight and all(map(noise.has, LAYERS[kind]))
    }
    enrollment = {
        kind: weight for kind, weight in recipe.sample.items() if weight and (kind != "noisy" or noise.has("noise"))
    }
    dropped = [f"{kind} backgrounds" for kind, weight in recipe.background.items() if weight and kind not in background]
    dropped += ["noisy samples"] if recipe.sample.get("noisy") and "noisy" not in enrollment else []
    if not dropped:
        return recipe
    if not (noise.clips and background and enrollment):
        raise RightVoiceError(
            sources.noise.root if sources.noise else "--noise",
            f"it has no usable clip for {', '.join(dropped)}",
            "Add such clips, or change [background] and [sample] in a --recipe file",
        )
    notify(f"The noise source has no clips for {', '.join(dropped)}: the build has none.")
    return replace(recipe, background=background, sample=enrollment)
