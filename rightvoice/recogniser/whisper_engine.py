"""One loaded CTranslate2 Whisper model: features, greedy decoding and alignment of a window of at most 30 s."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import ctranslate2
import numpy as np
import scipy.fft
import tokenizers
from faster_whisper.feature_extractor import FeatureExtractor
from faster_whisper.tokenizer import Tokenizer
from numpy.typing import NDArray

from rightvoice.audio import FRAME, SAMPLE_RATE, Samples, fit_length
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.hub import RecogniserUnavailable
from rightvoice.recogniser.repairs import without_loops
from rightvoice.recogniser.text import UNSPACED_LANGUAGES

States = NDArray[np.float32]

STATE_S = 0.02
_FFT = 400
_MOST_TOKENS = 224
_TOKENS_PER_S = 8
_FEWEST_STATES = 8
# OpenAI's own rule for a window without speech.
_NO_SPEECH = 0.6
_UNSURE_LOG_PROBABILITY = -1.0
_TRIAL_TIMEOUT_S = 120


class Engine:
    def __init__(self, folder: Path, device: str, language: str) -> None:
        try:
            self.model = ctranslate2.models.Whisper(str(folder), device, compute_type="int8_float32", intra_threads=1)
            vocabulary = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        except Exception as error:  # tokenizers raises a bare Exception
            remedy = "Restore the folder; one in rightvoice's cache is made again if you delete it"
            raise RecogniserUnavailable(folder, f"the model cannot be loaded ({error})", remedy) from None
        if language != "en" and (not self.model.is_multilingual or not vocabulary.token_to_id(f"<|{language}|>")):
            raise RightVoiceError(f"--language {language}", f"{folder} does not know it", "Use a model that does")
        self.language = language
        self.tokenizer = Tokenizer(vocabulary, self.model.is_multilingual, "transcribe", language)
        self._mel_filters = FeatureExtractor(self.model.n_mels).mel_filters

    def encode(self, samples: Samples, padded_s: int = 30) -> States:
        """A row for each 20 ms of the samples, padded with silence."""
        padded = np.pad(fit_length(samples, padded_s * SAMPLE_RATE), _FFT // 2, mode="reflect")
        frames = np.lib.stride_tricks.sliding_window_view(padded, _FFT)[::FRAME][:-1]
        spectrum = scipy.fft.rfft(frames * np.hanning(_FFT + 1)[:-1].astype(np.float32))
        log_mel = np.log10(np.maximum(self._mel_filters @ (spectrum.real**2 + spectrum.imag**2).T, 1e-10))
        features = (np.maximum(log_mel, log_mel.max() - 8) + 4) / 4
        return np.array(self.model.encode(_batch(features), to_cpu=True))[0]

    def decode(self, states: States) -> list[int]:
        """The text tokens. Timestamps are on, because without them Whisper skips a voice 20 dB under the loudest."""
        most_tokens = min(_MOST_TOKENS, round(_TOKENS_PER_S * STATE_S * len(states)))
        (result,) = self.model.generate(
            _batch(states),
            [self.tokenizer.sot_sequence],
            beam_size=1,
            max_length=2 * most_tokens,  # CTranslate2 keeps half for a prompt
            max_initial_timestamp_index=len(states),
            return_scores=True,
            return_no_speech_prob=True,
        )
        if result.no_speech_prob > _NO_SPEECH and result.scores[0] < _UNSURE_LOG_PROBABILITY:
            return []
        return without_loops([token for token in result.sequences_ids[0] if token < self.tokenizer.eot])

    def language_of(self, states: States) -> dict[str, float]:
        return {token.strip("<|>"): share for token, share in self.model.detect_language(_batch(states))[0]}

    def align(self, states: States, tokens: list[int]) -> list[Word]:
        """The words as Whisper spells them, timed from the first of `states`. Punctuation takes none of their time."""
        if not tokens or len(states) < _FEWEST_STATES:
            return []
        aligned = self.model.align(_batch(states), self.tokenizer.sot_sequence, [tokens], 2 * len(states))
        path = np.array(aligned[0].alignments)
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


def is_language(code: str) -> bool:
    """Known before any weights are fetched, since the tokenizer checks it without looking at its vocabulary."""
    try:
        Tokenizer(tokenizers.Tokenizer(tokenizers.models.BPE()), True, "transcribe", code)
    except ValueError:
        return False
    return True


def _batch(values: States) -> ctranslate2.StorageView:
    return ctranslate2.StorageView.from_array(np.ascontiguousarray(values[None], dtype=np.float32))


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
    engine.align(states, engine.decode(states) or engine.tokenizer.encode(" yes"))


if __name__ == "__main__":
    _trial(*sys.argv[1:])
