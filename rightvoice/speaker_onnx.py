"""Speaker encoders that WeSpeaker or 3D-Speaker exported to ONNX: finding the file, and the features it expects."""

import logging
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import SAMPLE_RATE, Samples
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.util.progress import notify

# 3D-Speaker publishes no ONNX file, only a script that exports one.
DEFAULT_MODEL = "Wespeaker/wespeaker-voxceleb-campplus-LM"
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?<!\.onnx)(?:/(.+\.onnx))?")
_TIMEOUT_S = 10
_EXPORT_AGAIN = "Give a file made by WeSpeaker's export_onnx.py or 3D-Speaker's export_speaker_embedding_onnx.py"


@dataclass(frozen=True)
class _Maker:
    """Both take Kaldi's log mel filter banks, less their mean over time. They differ in these two."""

    full_scale: float
    window: str


# By the name that each maker's export script gives the model's input.
_MAKERS = {"feats": _Maker(32768.0, "hamming"), "feature": _Maker(1.0, "povey")}


class OnnxNetwork:
    """From rows of 16 kHz audio to a vector for each, on the CPU."""

    def __init__(self, path: Path, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
        try:
            self._session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no base.
            raise RightVoiceError(path, f"it cannot be read as ONNX ({type(error).__name__})", _EXPORT_AGAIN) from None
        first, *others = inputs = self._session.get_inputs()
        if others or first.name not in _MAKERS or len(first.shape) != 3 or not isinstance(first.shape[2], int):
            takes = name_some(f"{each.name} {each.shape}" for each in inputs)
            cause = f"it takes {takes}, not one input of filter banks named {' or '.join(_MAKERS)}"
            raise RightVoiceError(path, cause, _EXPORT_AGAIN)
        if isinstance(first.shape[1], int):
            raise RightVoiceError(path, f"it takes only {first.shape[1]} frames", "Export it without --num_frames")
        self._input, self._bins, self._maker = first.name, first.shape[2], _MAKERS[first.name]

    def __call__(self, rows: Samples) -> NDArray[np.float32]:
        # On a CPU a batch is no quicker, and alone a row's vector cannot depend on its neighbours.
        return np.concatenate([self._session.run(None, {self._input: self._features(row)[None]})[0] for row in rows])

    def _features(self, samples: Samples) -> NDArray[np.float32]:
        import kaldi_native_fbank

        options = kaldi_native_fbank.FbankOptions()
        options.frame_opts.dither = 0
        options.frame_opts.window_type = self._maker.window
        options.mel_opts.num_bins = self._bins
        bank = kaldi_native_fbank.OnlineFbank(options)
        bank.accept_waveform(SAMPLE_RATE, (samples * self._maker.full_scale).tolist())
        bank.input_finished()
        features = np.stack([bank.get_frame(index) for index in range(bank.num_frames_ready)])
        return features - features.mean(axis=0)


def find_model(source: str) -> Path:
    """`source` is a file, a folder that holds one, or on the hub `owner/model` or `owner/model/file.onnx`."""
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if path.is_dir():
        return path / _only([each.name for each in path.glob("*.onnx")], source)
    if match := _HUB_NAME.fullmatch(source):
        return _from_hub(*match.groups())
    raise RightVoiceError(source, "no such file or folder exists", "Give an .onnx file, its folder or a hub name")


def _only(names: list[str], source: str) -> str:
    if not names:
        raise RightVoiceError(source, "it holds no .onnx file", _EXPORT_AGAIN)
    if len(names) > 1:
        cause = f"it holds several .onnx files ({name_some(sorted(names))})"
        raise RightVoiceError(source, cause, f"Name one, as in {PurePosixPath(source, min(names))}")
    return names[0]


def _from_hub(model: str, file: str | None) -> Path:
    import huggingface_hub as hub

    with suppress(FileNotFoundError):
        folder = Path(hub.snapshot_download(model, allow_patterns=file or "*.onnx", local_files_only=True))
        cached = [path for path in folder.glob(file or "*.onnx") if path.is_file()]
        if len(cached) == 1:
            return cached[0]
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        # Unlike a download, this is not retried: without a connection the answer comes at once.
        listed = [each.rfilename for each in hub.model_info(model, timeout=_TIMEOUT_S).siblings or ()]
        file = file or _only([name for name in listed if name.endswith(".onnx")], model)
        notify(f"Downloading {model} from the Hugging Face hub (once)")
        return Path(hub.hf_hub_download(model, file))
    except RightVoiceError:
        raise
    except Exception as error:  # The hub's client raises the errors of whichever HTTP library its release uses.
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        cause = f"it is no folder here, and cannot be downloaded from the hub ({reason})"
        raise RightVoiceError(model, cause, "Check the name and the connection, or give an .onnx file") from None
