"""One loaded CTranslate2 Whisper model: features, greedy decoding and alignment of a window of at most 30 s."""

import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
import scipy.fft
import tokenizers
from faster_whisper.feature_extractor import FeatureExtractor
from faster_whisper.tokenizer import Tokenizer

from rightvoice.audio import FRAME, SAMPLE_RATE, Samples, fit_length
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.hub import RecogniserUnavailable
from rightvoice.recogniser.text import UNSPACED_LANGUAGES
from rightvoice.recogniser.windows import WINDOW

STATE_S = 0.02
_FFT = 400
_TRIAL_TIMEOUT_S = 120


class Engine:
    def __init__(self, folder: Path, device: str, language: str) -> None:
        try:
            self.model = ctranslate2.models.Whisper(str(folder), device, compute_type="int8", intra_threads=1)
            vocabulary = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        except Exception as error:  # tokenizers raises a bare Exception
            remedy = "Restore the folder; one in rightvoice's cache is made again if you delete it"
            raise RecogniserUnavailable(folder, f"the model cannot be loaded ({error})", remedy) from None
        self.language = language
        self.tokenizer = Tokenizer(vocabulary, self.model.is_multilingual, "transcribe", language)
        self._mel_filters = FeatureExtractor(self.model.n_mels).mel_filters

    def encode(self, samples: Samples, *, to_cpu: bool = False) -> Any:
        padded = np.pad(fit_length(samples, WINDOW), _FFT // 2, mode="reflect")
        frames = np.lib.stride_tricks.sliding_window_view(padded, _FFT)[::FRAME][:-1]
        spectrum = scipy.fft.rfft(frames * np.hanning(_FFT + 1)[:-1].astype(np.float32))
        log_mel = np.log10(np.maximum(self._mel_filters @ (spectrum.real**2 + spectrum.imag**2).T, 1e-10))
        features = (np.maximum(log_mel, log_mel.max() - 8) + 4) / 4
        return self.model.encode(ctranslate2.StorageView.from_array(features[None].astype(np.float32)), to_cpu=to_cpu)

    def decode(self, states: Any) -> list[int]:
        prompt = [*self.tokenizer.sot_sequence, self.tokenizer.no_timestamps]
        tokens = self.model.generate(states, [prompt], beam_size=1)[0].sequences_ids[0]
        return [token for token in tokens if token < self.tokenizer.eot]

    def align(self, states: Any, tokens: list[int], duration_s: float) -> list[Word]:
        """The words as Whisper spells them, timed by its cross-attention. Punctuation takes none of their time."""
        frames = int(duration_s * SAMPLE_RATE) // FRAME
        if not tokens or frames < 16:
            return []
        path = np.array(self.model.align(states, self.tokenizer.sot_sequence, [tokens], frames)[0].alignments)
        edges_s = (path[np.flatnonzero(np.diff(path[:, 0], prepend=-1)), 1] * STATE_S).tolist()
        words: list[Word] = []
        first = 0
        for text, own in zip(*self.tokenizer.split_tokens_on_unicode(tokens), strict=True):
            start_s, end_s = edges_s[first], edges_s[first + len(own)]
            first += len(own)
            if not words or text.startswith(" ") or self.language in UNSPACED_LANGUAGES:
                words.append(Word(text, start_s, end_s))
            else:
                last = words[-1]
                words[-1] = Word(last.text + text, last.start_s, end_s if any(map(str.isalnum, text)) else last.end_s)
        return words


def choose_device(asked: str, folder: Path) -> str:
    if asked == "cpu":
        return "cpu"
    fault = _cuda_fault(folder)
    if fault and asked == "cuda":
        remedy = "Install the CUDA libraries that CTranslate2 needs, or use --device cpu"
        raise RightVoiceError("--device cuda", f"the recogniser cannot run there ({fault})", remedy)
    return "cpu" if fault else "cuda"


@cache
def _cuda_fault(folder: Path) -> str | None:
    """Why a trial run fails, if it does. It has a process of its own, since a missing CUDA library aborts one."""
    if not ctranslate2.get_cuda_device_count():
        return "no CUDA device was found"
    command = [sys.executable, "-m", __name__, str(folder), "cuda"]
    try:
        trial = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_TRIAL_TIMEOUT_S)
    except subprocess.TimeoutExpired:
        return f"a trial run took over {_TRIAL_TIMEOUT_S} s"
    return (trial.stderr.strip() or f"exit status {trial.returncode}").splitlines()[-1] if trial.returncode else None


def _trial(folder: str, device: str) -> None:
    engine = Engine(Path(folder), device, "en")
    states = engine.encode(np.zeros(SAMPLE_RATE, dtype=np.float32))
    engine.align(states, engine.decode(states) or engine.tokenizer.encode(" yes"), 1.0)


if __name__ == "__main__":
    _trial(*sys.argv[1:])
