"""Model files, from a folder or from the Hugging Face hub."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rightvoice.errors import RightVoiceError
from rightvoice.util.files import file_digest
from rightvoice.util.progress import notify

SAFETENSORS = "model.safetensors"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_TIMEOUT_S = 10
_REMEDY = "Check the name and the connection, give a model's folder with --recogniser, or use --no-words"


class RecogniserUnavailable(RightVoiceError):
    """The recogniser's weights cannot be had."""


@dataclass(frozen=True)
class Weights:
    """`source` is a hub name or an absolute path; `digest` is of the file that the weights were published in."""

    source: str
    folder: Path
    digest: str

    @property
    def name(self) -> str:
        return Path(self.source).name


def resolve(model: str) -> str:
    """A folder's absolute path, or else a hub name."""
    if Path(model).expanduser().is_dir():
        return str(Path(model).expanduser().resolve())
    if _HUB_NAME.fullmatch(model):
        return model
    raise RecogniserUnavailable(
        f"--recogniser {model}",
        "it is not a model's name, and no such folder exists",
        "Give tiny, base, small, medium, turbo, large-v3, a hub name, a folder, or your own module:function",
    )


def published_weights(source: str, folder: Path) -> Weights:
    if not (folder / SAFETENSORS).is_file():
        raise RecogniserUnavailable(source, f"it has no {SAFETENSORS}", "Name a model in the Hugging Face layout")
    return Weights(source, folder, weights_digest(folder / SAFETENSORS))


def model_folder(name: str, wanted: Sequence[str], weights: Sequence[str]) -> Path:
    """A path as it is. A hub model is cached with those of `wanted` that it has and the first such of `weights`."""
    if Path(name).is_absolute():
        return Path(name)
    import huggingface_hub

    for weight in weights:
        cached = [huggingface_hub.try_to_load_from_cache(name, file) for file in (weight, *wanted)]
        if isinstance(cached[0], str) and None not in cached:
            return Path(cached[0]).parent
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        # Unlike a download, this is not retried: without a connection the answer comes at once.
        listed = {file.rfilename for file in huggingface_hub.model_info(name, timeout=_TIMEOUT_S).siblings or ()}
        found = [file for file in weights if file in listed]
        if found:
            notify(f"Downloading {name} from the Hugging Face hub (once)")
            paths = [huggingface_hub.hf_hub_download(name, file) for file in (*wanted, found[0]) if file in listed]
            return Path(paths[-1]).parent
    except Exception as error:  # the hub's client raises the errors of whichever HTTP library its release uses
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise RecogniserUnavailable(name, f"the model cannot be downloaded ({reason})", _REMEDY) from None
    raise RecogniserUnavailable(name, f"the model has no {' or '.join(weights)}", _REMEDY)


def weights_digest(path: Path) -> str:
    return file_digest(path, "sha256")[:12]
