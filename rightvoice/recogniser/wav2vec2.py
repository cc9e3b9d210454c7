"""wav2vec 2.0 with greedy CTC decoding, on torch. It has no language model, so it does not make up fluent text."""

import json
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import Samples, fit_length
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.gpu import naming_a_full_card
from rightvoice.recogniser.hub import RecogniserUnavailable
from rightvoice.recogniser.torch_runtime import one_torch_thread
from rightvoice.recogniser.windows import WindowedRecogniser, by_window, windows

DECODING_VERSION = 1
SETTINGS = ("config.json", "vocab.json")
STEP_S = 0.02
_SHORTEST = 400  # samples: what the convolutions need for one step


class Wav2Vec2(WindowedRecogniser):
    @property
    def identity(self) -> str:
        return f"wav2vec2:{self.weights.name}@{self.weights.digest}/{self.language}/v{DECODING_VERSION}"

    def hidden_states(self, samples: Samples, layer: int = -1) -> NDArray[np.float32]:
        """A row for each 20 ms. Layer 0 is the transformer's input."""
        outputs = (self._forward(window, hidden=True) for _, window in windows(samples))
        return np.concatenate([output.hidden_states[layer][0].cpu().numpy() for output in outputs])

    def transcribe(self, samples: Samples) -> list[Word]:
        with naming_a_full_card(self.device):
            return by_window(self._transcribe, samples)

    def _transcribe(self, samples: Samples) -> list[Word]:
        _, letters = _load(self.weights.folder, self.device)
        best = self._forward(samples, hidden=False).logits[0].argmax(-1).tolist()
        return ctc_words([letters.get(index, "") for index in best])

    def _forward(self, samples: Samples, *, hidden: bool) -> Any:
        import torch

        model, _ = _load(self.weights.folder, self.device)
        samples = fit_length(samples, max(len(samples), _SHORTEST))
        standard = torch.from_numpy((samples - samples.mean()) / np.sqrt(samples.var() + 1e-7))
        with one_torch_thread(), torch.inference_mode():
            return model(standard[None].float().to(self.device), output_hidden_states=hidden)


def ctc_words(steps: Sequence[str]) -> list[Word]:
    """Words from the best symbol at each step, where "" is the blank and "|" lies between words.

    >>> ctc_words(["", "T", "O", "O", "", "O", "|", "A"])
    [Word(text='TOO', start_s=0.02, end_s=0.12), Word(text='A', start_s=0.14, end_s=0.16)]
    """
    words = []
    for between, run in groupby(enumerate(steps), lambda step: step[1] == "|"):
        own = list(run)
        if not between and (spoken := [number for number, symbol in own if symbol]):
            text = "".join(symbol for symbol, _ in groupby(symbol for _, symbol in own))
            words.append(Word(text, round(spoken[0] * STEP_S, 2), round((spoken[-1] + 1) * STEP_S, 2)))
    return words


@lru_cache(maxsize=1)
def _load(folder: Path, device: str) -> tuple[Any, dict[int, str]]:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model = transformers.Wav2Vec2ForCTC.from_pretrained(folder, local_files_only=True)
        symbols = json.loads((folder / "vocab.json").read_bytes())
    except (OSError, ValueError) as error:
        raise RecogniserUnavailable(
            folder, f"the model cannot be loaded ({error})", "Name a wav2vec2 CTC model"
        ) from None
    return model.to(device).eval(), {index: symbol for symbol, index in symbols.items() if symbol[0] not in "<["}
