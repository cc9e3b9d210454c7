"""From real recordings, a user's or a corpus's, to a set that the other commands take."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path

from rightvoice.builder.recorded.writing import ImportOptions, refuse_other_content, write_import
from rightvoice.data_sources.recordings import own
from rightvoice.dataset.build_folder import open_build
from rightvoice.dataset.items import Build
from rightvoice.errors import RightVoiceError
from rightvoice.util.jobs import Workers

SHORTEST_CLIP_S = 5.0


def import_set(
    out: Path,
    workers: Workers,
    *,
    audio: Path | None = None,
    labels: Path | None = None,
    samples: Path | None = None,
    targets: Sequence[str] = (),
    clip_s: float | None = None,
    global_speakers: bool = False,
    mix_down: bool = False,
    language: str | None = None,
) -> Build:
    out = out.expanduser().absolute()
    if clip_s is not None and not (isinstance(clip_s, Real) and SHORTEST_CLIP_S <= clip_s < 1e6):
        raise RightVoiceError("--clip-s", f"it is {clip_s!r}", f"Give {SHORTEST_CLIP_S:g} seconds or more")
    refuse_other_content(out)
    assert audio and labels
    found = own.load(audio, labels)
    found = replace(found, global_speakers=found.global_speakers or global_speakers)
    if samples:
        found = own.with_enrollments(found, samples)
    options = ImportOptions(
        tuple(sorted(targets)), clip_s and float(clip_s), mix_down, language or found.language or "en"
    )
    write_import(out, found, options, workers)
    return open_build(out)
