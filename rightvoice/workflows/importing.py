"""From real recordings, a user's or a corpus's, to a set that the other commands take."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path

from rightvoice.builder.added.trouble import DEFAULT_LEVELS_DB, prepare_trouble
from rightvoice.builder.recorded.writing import ImportOptions, OneSide, refuse_other_content, write_import
from rightvoice.data_sources.catalogue import RECORDED_CORPORA
from rightvoice.data_sources.corpora.ami_audio import DISTANT, HEADSET_MIX
from rightvoice.data_sources.recordings import ami_meetings, harper_valley, lhotse_manifests, librimix, own
from rightvoice.data_sources.recordings.records import Recordings
from rightvoice.dataset.build_folder import open_build
from rightvoice.dataset.items import Build
from rightvoice.errors import RightVoiceError
from rightvoice.util.jobs import Workers

SHORTEST_CLIP_S = 5.0
_LEAVE_OUT = "Leave this option out"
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
    channel: int | None = None,
    add: Sequence[str] = (),
    levels: Sequence[float] | None = None,
    speech: Path | None = None,
    noise: Path | None = None,
    seed: int | None = None,
    global_speakers: bool = False,
    mix_down: bool = False,
    language: str | None = None,
    assume_yes: bool = False,
) -> Build:
    """From `audio` and perhaps `labels`, or from a `corpus` at `path`.

    With a `channel`, anything to `add`, or no labels, the target is one side of each call alone.
    """
    out = out.expanduser().absolute()
    if clip_s is not None and not (isinstance(clip_s, Real) and SHORTEST_CLIP_S <= clip_s < 1e6):
        raise RightVoiceError("--clip-s", f"it is {clip_s!r}", f"Give {SHORTEST_CLIP_S:g} seconds or more")
    refuse_other_content(out)
    samples = samples and samples.expanduser()
    alone = channel is not None or bool(add) or bool(audio and not labels)
    if corpus == "librimix":
        given: dict[str, object] = {
            "--clip-s": clip_s,
            "--mix-down": mix_down or None,
            "--channel": channel,
            "--add": add or None,
        }
        _refuse(given, "LibriMix is imported as it was published", _LEAVE_OUT)
    if not add:
        given = {"--levels": levels, "--speech": speech, "--noise": noise, "--seed": seed}
        _refuse(given, "nothing is added", "Say what to add, as in --add talker,tv")
    if alone:
        cause = "the target is one channel alone, and its sample is its first seconds"
        _refuse({"--samples": samples, "--mix-down": mix_down or None}, cause, _LEAVE_OUT)
    if audio and not labels:
        given = {"--target": targets or None, "--global-speakers": global_speakers or None}
        _refuse(given, "with no labels, speakers have no names", "Give --labels, or take one side with --channel")
    if channel is not None and not (isinstance(channel, Integral) and channel >= 0):
        raise RightVoiceError("--channel", f"it is {channel!r}", "Give a channel's number: the first is 0")
    side = None
    if alone:
        speech, noise = (folder and folder.expanduser() for folder in (speech, noise))
        levels = DEFAULT_LEVELS_DB if levels is None else levels
        side = OneSide(channel and int(channel), prepare_trouble(add, levels, seed or 0, speech, noise, workers))
    if audio and not (corpus or path):
        audio = audio.expanduser()
        found = own.load(audio, labels.expanduser(), nameless=alone) if labels else own.load_unlabelled(audio)
    elif corpus and not (audio or labels):
        found = _corpus(corpus, path and path.expanduser(), samples, assume_yes)
        clip_s = clip_s or (AMI_CLIP_S if corpus in AMI_MICROPHONES else None)
    else:
        cause = "it takes either --audio, or --corpus and its folder"
        raise RightVoiceError("import", cause, "Write it like: rightvoice import --audio calls --channel 1")
    found = replace(found, global_speakers=found.global_speakers or global_speakers)
    if samples and not found.published:
        found = own.with_enrollments(found, samples)
    options = ImportOptions(
        tuple(sorted(targets)), clip_s and float(clip_s), mix_down, language or found.language or "en"
    )
    write_import(out, found, options, side, workers)
    return open_build(out)


def _refuse(flags: Mapping[str, object], cause: str, remedy: str) -> None:
    """If any of them was given."""
    for flag, value in flags.items():
        if value is not None:
            raise RightVoiceError(flag, cause, remedy)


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
