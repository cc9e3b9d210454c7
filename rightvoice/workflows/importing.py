"""From real recordings, a user's or a corpus's, to a set that the other commands take."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path

from rightvoice.builder.recorded.writing import ImportOptions, refuse_other_content, write_import
from rightvoice.data_sources.catalogue import RECORDED_CORPORA
from rightvoice.data_sources.corpora.ami_audio import DISTANT, HEADSET_MIX
from rightvoice.data_sources.recordings import ami_meetings, harper_valley, lhotse_manifests, librimix, own
from rightvoice.data_sources.recordings.records import Recordings
from rightvoice.dataset.build_folder import open_build
from rightvoice.dataset.items import Build
from rightvoice.errors import RightVoiceError
from rightvoice.util.jobs import Workers

SHORTEST_CLIP_S = 5.0
AMI_CLIP_S = 30.0
AMI_MICROPHONES = {"ami": DISTANT, "ami-headset-mix": HEADSET_MIX}


def import_set(
    out: Path,
    workers: Workers,
    *,
    audio: Path | None = None,
    labels: Path | None = None,
    corpus: str | None = None,
    path: Path | None = None,
    samples: Path | None = None,
    targets: Sequence[str] = (),
    clip_s: float | None = None,
    global_speakers: bool = False,
    mix_down: bool = False,
    language: str | None = None,
    assume_yes: bool = False,
) -> Build:
    """From `audio` and `labels`, or from a `corpus` at `path`."""
    out = out.expanduser().absolute()
    if clip_s is not None and not (isinstance(clip_s, Real) and SHORTEST_CLIP_S <= clip_s < 1e6):
        raise RightVoiceError("--clip-s", f"it is {clip_s!r}", f"Give {SHORTEST_CLIP_S:g} seconds or more")
    refuse_other_content(out)
    samples = samples and samples.expanduser()
    if corpus == "librimix" and (clip_s or mix_down):
        cause = "LibriMix is imported as it was published"
        raise RightVoiceError("--clip-s" if clip_s else "--mix-down", cause, "Leave this option out")
    if audio and labels and not (corpus or path):
        found = own.load(audio.expanduser(), labels.expanduser())
    elif corpus and not (audio or labels):
        found = _corpus(corpus, path and path.expanduser(), samples, assume_yes)
        clip_s = clip_s or (AMI_CLIP_S if corpus in AMI_MICROPHONES else None)
    else:
        cause = "it takes either --audio and --labels, or --corpus and its folder"
        raise RightVoiceError("import", cause, "Write it like: rightvoice import --audio calls --labels calls.rttm")
    found = replace(found, global_speakers=found.global_speakers or global_speakers)
    if samples and not found.published:
        found = own.with_enrollments(found, samples)
    options = ImportOptions(
        tuple(sorted(targets)), clip_s and float(clip_s), mix_down, language or found.language or "en"
    )
    write_import(out, found, options, workers)
    return open_build(out)


def _corpus(name: str, path: Path | None, samples: Path | None, assume_yes: bool) -> Recordings:
    if name not in RECORDED_CORPORA:
        raise RightVoiceError(name, "no corpus has this name", f"Choose from {', '.join(RECORDED_CORPORA)}")
    if path and not path.exists():
        raise RightVoiceError(path, "there is no such file or folder", "Correct the path")
    if name in AMI_MICROPHONES:
        return ami_meetings.load(path, AMI_MICROPHONES[name], assume_yes=assume_yes)
    if path is None:
        raise RightVoiceError(f"--corpus {name}", "it is not downloaded for you", "Add the path of your copy")
    if name == "librimix":
        return librimix.load(path, samples)
    return harper_valley.load(path) if name == "harper-valley" else lhotse_manifests.load(path)
