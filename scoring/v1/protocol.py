"""`--protocol v1`: scoring with the tools and settings behind the published results."""

from dataclasses import replace

from rightvoice.dataset.items import Build
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.v1.measures import QUALITY_CHOICE
from rightvoice.scoring.v1.results import PROTOCOL, THEIR_WHISPER
from rightvoice.util.extras import MissingExtra, install_command, is_installed
from rightvoice.util.progress import notify

FLAG = f"--protocol {PROTOCOL}"
_BACK_END = "openai-whisper"
# Each extra that adds a column, with its choice of `--with` and the column.
_OPTIONAL = {"ecapa": ("similarity-ecapa", "voice match"), "dnsmos": (QUALITY_CHOICE, "quality")}
# As Crele report it, for one GPU.
_THEIR_AUDIO_HOURS = 16.45
_THEIR_HOURS = (2.5, 5.5)


def under_protocol(build: Build, options: ScoreOptions) -> ScoreOptions:
    """The options with their tools in place. It says what that will cost, before anything is downloaded."""
    _check(build, options)
    model = _whisper_model(options.recogniser)
    notify(_cost(sum(item.duration_s for item in build.select(quick=options.quick)) / 3600, model))
    if not is_installed(_BACK_END):
        commands = (f"`{install_command(extra)}`" for extra in (_BACK_END, *_OPTIONAL) if not is_installed(extra))
        raise MissingExtra(FLAG, f"the {_BACK_END} extra is not installed", f"Run {' and '.join(commands)}")
    chosen = list(options.with_metrics)
    for extra, (choice, column) in _OPTIONAL.items():
        if is_installed(extra):
            chosen.append(choice)
        else:
            notify(
                f"There will be no {column}, as the {extra} extra is not installed. To add it, run "
                f"`{install_command(extra)}` and score again: the transcripts are kept."
            )
    return replace(options, recogniser=f"{_BACK_END}:{model}:beam5", with_metrics=tuple(dict.fromkeys(chosen)))


def _check(build: Build, options: ScoreOptions) -> None:
    if build.shipped_timings is None:
        cause = f"it is for the published set, and {build.root} is another"
        raise RightVoiceError(FLAG, cause, "Leave it out, or get that set with `rightvoice fetch v1`")
    clashes = {
        "--no-words": not options.words,
        "--transcripts": options.transcripts is not None,
        "--language": options.language not in (None, "en"),
    }
    if flag := next((flag for flag, given in clashes.items() if given), None):
        raise RightVoiceError(FLAG, f"it cannot be used with {flag}", "Leave one of them out")


def _whisper_model(recogniser: object) -> str:
    """Another Whisper may stand in for theirs, for a trial."""
    if recogniser is None:
        return THEIR_WHISPER
    if isinstance(recogniser, str) and not recogniser.startswith("wav2vec2"):
        model = recogniser.removeprefix(_BACK_END).removesuffix(":beam5").removeprefix(":")
        if ":" not in model[2:]:  # but for a drive's letter
            return model or THEIR_WHISPER
    raise RightVoiceError(FLAG, "its recogniser is Whisper", "Leave out --recogniser, or give it a size such as base")


def _cost(audio_hours: float, model: str) -> str:
    takes = " to ".join(dict.fromkeys(_duration(hours * audio_hours / _THEIR_AUDIO_HOURS) for hours in _THEIR_HOURS))
    cost = (
        f"{FLAG} transcribes {_duration(audio_hours)} of audio with {_BACK_END} {model} and beam 5. With "
        f"{THEIR_WHISPER}, a download of 3 GB, that takes about {takes} on one GPU at Crele's pace, and many "
        f"times as long on a CPU. It needs the extras {_BACK_END}, {' and '.join(_OPTIONAL)}."
    )
    other = f" Words heard by {model} are not compared with those heard by {THEIR_WHISPER}."
    return cost if model == THEIR_WHISPER else cost + other


def _duration(hours: float) -> str:
    return f"{hours:.1f} hours" if hours >= 1.5 else f"{max(1, round(hours * 60))} min"
