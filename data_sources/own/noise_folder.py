"""A user's folder of noise and music, with or without a table of its licences."""

from collections.abc import Sequence
from pathlib import Path

from rightvoice.data_sources.clip_details import MUSIC, VOICE, mentions, open_licence
from rightvoice.data_sources.folders import audio_files, duration_s, without_suffix
from rightvoice.data_sources.own.tables import find_table, rows_by_file
from rightvoice.data_sources.records import Noise, NoiseClip
from rightvoice.formats.tables import FILE_HEADERS, TableRow, fold, read_table
from rightvoice.util.progress import notify

UNKNOWN_LICENCE = "unknown"
LICENCE_HEADERS = ("license", "licence_url", "license_url")
DETAILS = {
    "label": ("class", "category"),
    "kind": (),
    "uploader": ("author", "creator", "artist", "username"),
    "licence": LICENCE_HEADERS,
    "licence_url": ("license_url",),
    "source_url": ("url", "link"),
}
KINDS = {"noise": "noise", "music": "music", **dict.fromkeys(("voice", "speech", "babble"), "voice")}


def load(root: Path, files: Sequence[str]) -> Noise:
    audio = audio_files(files)
    table = find_table(root, files, "clips", {"file": FILE_HEADERS, "licence": LICENCE_HEADERS})
    if table and audio:
        rows = rows_by_file(read_table(table, {"file": FILE_HEADERS}, DETAILS), audio)
    else:
        rows = {file: TableRow(root / file, 0, {}) for file in audio}
    found = {file: _clip(root, file, rows[file]) if file in rows else "the table has no row for it" for file in audio}
    clips = tuple(clip for clip in found.values() if isinstance(clip, NoiseClip))
    if any(clip.licence == UNKNOWN_LICENCE for clip in clips):
        notify(
            f"{root}: no table gives the clips' licences, so they are recorded as unknown. Check that they hold no "
            "voices, and that you may share them before you share the build (docs/own-data.md)."
        )
    return Noise("noise folder", root, clips, {file: why for file, why in found.items() if isinstance(why, str)})


def _clip(root: Path, file: str, row: TableRow) -> NoiseClip | str:
    """The clip, or the reason to leave it out."""
    kind, licence = _kind(file, row), _licence(row)
    if kind == "voice":
        return "it holds a voice"
    if licence is None:
        return "its licence is not CC0 or CC BY"
    if not (seconds := duration_s(root / file)):
        return "it cannot be read as audio"
    label = row["label"] or without_suffix(file).split("/")[-2:][0]
    return NoiseClip(
        file, "music" if kind == "music" else "noise", label, seconds, row["uploader"], licence, row["source_url"]
    )


def _kind(file: str, row: TableRow) -> str:
    if not row["kind"]:
        texts = (file, row["label"])
        return "voice" if mentions(VOICE, *texts) else "music" if mentions(MUSIC, *texts) else "noise"
    if kind := KINDS.get(fold(row["kind"])):
        return kind
    raise row.error(f"the kind is {row['kind']!r}", "Write noise, music or voice")


def _licence(row: TableRow) -> str | None:
    """Where both a name and an address are given, both must be allowed, and the fuller one is recorded."""
    if "licence" not in row:
        return UNKNOWN_LICENCE
    stated = [
        text for text in (row["licence"], row["licence_url"]) if fold(text) not in ("", "na", "none", "null", "nan")
    ]
    allowed = [licence for text in stated if (licence := open_licence(text))]
    return max(allowed, key=len) if allowed and len(allowed) == len(stated) else None
