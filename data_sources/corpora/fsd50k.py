"""FSD50K's clips that may be background: CC0 or CC BY, with no voice, and either noise or a passage of music."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import msgspec

from rightvoice.data_sources.clip_details import ONE_SOUND, VOICE, mentions
from rightvoice.data_sources.corpus import Archive, Corpus, Part
from rightvoice.data_sources.folders import duration_s
from rightvoice.data_sources.records import Noise, NoiseClip
from rightvoice.errors import RightVoiceError
from rightvoice.formats.tables import read_table
from rightvoice.util.files import read_json
from rightvoice.util.progress import progress_bar

PIECE_BYTES = 3_221_225_472
CLIP = re.compile(r"(?P<above>(?:.*/)?)FSD50K\.(?P<split>dev|eval)_audio/(?P<id>\d+)\.wav")
# Exact strings: `licenses/by` is also the start of `licenses/by-nc`.
LICENCES = {
    "http://creativecommons.org/publicdomain/zero/1.0/": "CC0",
    "http://creativecommons.org/licenses/by/3.0/": "CC BY 3.0",
}
# Labels include their ancestors. Chatter, crowds and cheering are group actions, and often lack `Human_voice`.
VOICE_LABELS = {"Human_voice", "Human_group_actions", "Respiratory_sounds", "Burping_and_eructation"}
# `Music` is on every instrument, down to one hi-hat hit. These instruments carry a tune.
TUNED_LABELS = {
    "Accordion",
    "Bowed_string_instrument",
    "Brass_instrument",
    "Harmonica",
    "Harp",
    "Keyboard_(musical)",
    "Plucked_string_instrument",
    "Wind_instrument_and_woodwind_instrument",
}
NOTE_NAME = re.compile(r"(?<![a-z0-9])[a-g][#b]?[0-8](?![a-z0-9])", re.IGNORECASE)
SHORTEST_NOISE_S = 2.0
SHORTEST_MUSIC_S = 5.0
GET_TABLES = "Unpack FSD50K.ground_truth.zip and FSD50K.metadata.zip beside the audio, or put them beside its archive"


def _archive(name: str, size_bytes: int, md5: str) -> Archive:
    url = f"https://zenodo.org/records/4060432/files/FSD50K.{name}?download=1"
    return Archive(f"FSD50K.{name}", url, f"md5:{md5}", size_bytes)


EVAL_AUDIO = (
    _archive("eval_audio.z01", PIECE_BYTES, "3090670eaeecc013ca1ff84fe4442aeb"),
    _archive("eval_audio.zip", 3_037_675_767, "6fa47636c3a3ad5c7dfeba99f2637982"),
)
DEV_AUDIO = (
    _archive("dev_audio.z01", PIECE_BYTES, "faa7cf4cc076fc34a44a479a5ed862a3"),
    _archive("dev_audio.z02", PIECE_BYTES, "8f9b66153e68571164fb1315d00bc7bc"),
    _archive("dev_audio.z03", PIECE_BYTES, "1196ef47d267a993d30fa98af54b7159"),
    _archive("dev_audio.z04", PIECE_BYTES, "d088ac4e11ba53daf9f7574c11cccac9"),
    _archive("dev_audio.z05", PIECE_BYTES, "81356521aa159accd3c35de22da28c7f"),
    _archive("dev_audio.zip", 2_306_663_327, "c480d119b8f7a7e32fdb58f3ea4d6c5a"),
)
TABLES = (
    Part((_archive("ground_truth.zip", 334_701, "ca27382c195e37d2269c4c866dd73485"),), 13.0, tables=True),
    Part((_archive("metadata.zip", 6_700_838, "b9ea0c829a411c1d42adb9da539ed237"),), 6.0, tables=True),
)
CORPUS = Corpus(
    "fsd50k",
    "FSD50K eval",
    "--noise",
    CLIP,
    (*TABLES, Part(EVAL_AUDIO, 1.43)),
    # The dev clips, if fetched too, are no part of the benchmark.
    subfolder="FSD50K.eval_audio",
)
DEV = Part(DEV_AUDIO, 1.4)
WITH_DEV = replace(CORPUS, title="FSD50K eval and dev", parts=(*CORPUS.parts, DEV), subfolder="")
TRAINING = replace(CORPUS, title="FSD50K dev", parts=(*TABLES, DEV), subfolder="FSD50K.dev_audio")


class ClipInfo(msgspec.Struct, frozen=True):
    license: str = ""
    uploader: str = ""
    title: str = ""
    tags: list[str] = []


def load(folder: Path, files: Sequence[str]) -> Noise | None:
    """Every split whose audio is there. `None` if there is no FSD50K audio folder."""
    if re.fullmatch(r"FSD50K\.(dev|eval)_audio", folder.name):
        folder, files = folder.parent, [f"{folder.name}/{file}" for file in files]
    matches = [match for file in files if (match := CLIP.fullmatch(file))]
    if not matches:
        return None
    if len(trees := {match["above"] for match in matches}) > 1:
        raise RightVoiceError(folder, "it holds FSD50K audio in more than one place", "Name one of them")
    root = folder / trees.pop()
    splits = sorted({match["split"] for match in matches})
    tables = {split: _read_tables(root, split) for split in splits}
    clips, left_out = [], {}
    with progress_bar("Indexing FSD50K", len(matches), "clip") as bar:
        for match in matches:
            file = match.string.removeprefix(match["above"])
            labels, infos = tables[match["split"]]
            clip = _clip(root, file, match["id"], labels.get(match["id"]), infos.get(match["id"]))
            if isinstance(clip, NoiseClip):
                clips.append(clip)
            else:
                left_out[file] = clip
            bar.update()
    return Noise(f"FSD50K {' and '.join(splits)}", root, tuple(clips), left_out)


def has_voice(labels: Sequence[str], info: ClipInfo) -> bool:
    """By label, and by the uploader's own words: dev labels are incomplete, and a distant voice may have none."""
    return not VOICE_LABELS.isdisjoint(labels) or mentions(VOICE, info.title, *info.tags)


def is_passage(labels: Sequence[str], info: ClipInfo) -> bool:
    """Whether a `Music` clip is played music, and not percussion alone or one sampled note."""
    tuned = "Musical_instrument" not in labels or not TUNED_LABELS.isdisjoint(labels)
    return tuned and not mentions(ONE_SOUND, info.title, *info.tags) and not NOTE_NAME.search(info.title)


def _read_tables(root: Path, split: str) -> tuple[dict[str, list[str]], dict[str, ClipInfo]]:
    table = root / "FSD50K.ground_truth" / f"{split}.csv"
    if not table.is_file():
        raise RightVoiceError(table, "the file is missing", GET_TABLES)
    labels = {}
    for row in read_table(table, {"fname": (), "labels": ()}):
        if not row["fname"].isdecimal():
            raise row.error(
                f"{row['fname']!r} is not a clip's number", "Restore the table from FSD50K.ground_truth.zip"
            )
        labels[str(int(row["fname"]))] = [label.strip() for label in row["labels"].split(",") if label.strip()]
    return labels, read_json(
        root / "FSD50K.metadata" / f"{split}_clips_info_FSD50K.json", dict[str, ClipInfo], GET_TABLES
    )


def _clip(root: Path, file: str, clip_id: str, labels: Sequence[str] | None, info: ClipInfo | None) -> NoiseClip | str:
    """The clip, or the reason to leave it out."""
    if not labels or info is None:
        return "the tables do not describe it"
    if info.license not in LICENCES:
        return "its licence is not CC0 or CC BY"
    if has_voice(labels, info):
        return "it holds a voice"
    kind: Literal["noise", "music"] = "music" if "Music" in labels else "noise"
    if kind == "music" and not is_passage(labels, info):
        return "it is percussion or a single sound, not a passage of music"
    seconds = duration_s(root / file)
    if seconds < (SHORTEST_MUSIC_S if kind == "music" else SHORTEST_NOISE_S):
        return "it is too short" if seconds else "it cannot be read as audio"
    url = f"https://freesound.org/s/{clip_id}/"
    label = next((each for each in labels if each in TUNED_LABELS), "Music") if kind == "music" else labels[0]
    return NoiseClip(file, kind, label, seconds, info.uploader, LICENCES[info.license], url)
