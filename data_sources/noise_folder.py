"""A user's folder of noise and music, with its licence table."""

from collections.abc import Sequence
from pathlib import Path

import soundfile

from rightvoice.data_sources.licences import open_licence
from rightvoice.data_sources.records import Noise, NoiseClip
from rightvoice.tables import read_table


def load(root: Path, files: Sequence[str]) -> Noise:
    clips, left_out = [], {}
    optional = dict.fromkeys(("label", "kind", "uploader", "licence", "licence_url", "source_url"), ())
    for row in sorted(read_table(root / "clips.csv", {"file": ()}, optional), key=lambda row: row["file"]):
        licence = open_licence(row["licence_url"] or row["licence"])
        if row["kind"] == "voice":
            left_out[row["file"]] = "it holds a voice"
        elif licence is None:
            left_out[row["file"]] = "its licence is not CC0 or CC BY"
        else:
            duration_s = round(soundfile.info(root / row["file"]).duration, 3)
            clips.append(
                NoiseClip(
                    row["file"],
                    "music" if row["kind"] == "music" else "noise",
                    row["label"],
                    duration_s,
                    row["uploader"],
                    licence,
                    row["source_url"],
                )
            )
    return Noise("noise folder", root, tuple(clips), left_out)
