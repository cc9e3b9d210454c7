"""One loaded CTranslate2 Whisper model: features, greedy decoding in batches, and alignment."""

import math
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import ctranslate2
import numpy as np
import scipy.fft
import scipy.sparse
import tokenizers
from faster_whisper.feature_extractor import FeatureExtractor
from faster_whisper.tokenizer import Tokenizer

from rightvoice.audio import FRAME, SAMPLE_RATE, Samples, fit_length, to_samples
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.gpu import STREAMS, card_count, naming_a_full_card, preload_cublas
from rightvoice.recogniser.hub import RecogniserUnavailable
from rightvoice.recogniser.text import UNSPACED_LANGUAGES
from rightvoice.recogniser.whisper.repairs import without_loops
from rightvoice.recogniser.whisper.savings import CONTEXTS_S, STATE_S, Savings, States, savings_for

_FFT = 400
_MOST_TOKENS = 224
_TOKENS_PER_S = 8
_FEWEST_STATES = 8
_MEDIAN_STATES = 7
# OpenAI's own rule for a window without speech.
_NO_SPEECH = 0.6
_UNSURE_LOG_PROBABILITY = -1.0
_BABBLE_LOG_PROBABILITY = -1.7
# Pieces times the model's width: eight up to `small`, and four of the large models, whose pieces take 300 MB each.
_BATCH_WIDTH = 6144
_LARGEST_BATCH = 8
# A CPU reads all the weights again at each step of a batch, so it takes more small pieces: as many as fit in the
# memory of sixteen of `small`'s with 475 rows. A piece grows with its rows, and with the width squared.
_BATCH_VOLUME = 16 * 475 * 768**2
_LARGEST_CPU_BATCH = 18


class Engine:
    def __init__(self, folder: Path, device: str, language: str) -> None:
        try:
            with naming_a_full_card(device):
                self.model = _load(folder, device)
            vocabulary = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        except RightVoiceError:
            raise
        except Exception as error:  # tokenizers raises a bare Exception
            remedy = "Restore the folder; one in rightvoice's cache is made again if you delete it"
            raise RecogniserUnavailable(folder, f"the model cannot be loaded ({error})", remedy) from None
        if language != "en" and (not self.model.is_multilingual or not vocabulary.token_to_id(f"<|{language}|>")):
            raise RightVoiceError(f"--language {language}", f"{folder} does not know it", "Use a model that does")
        self.language = language
        self.tokenizer = Tokenizer(vocabulary, self.model.is_multilingual, "transcribe", language)
        # Sparse, because BLAS would sum by its number of threads, and the last bit of a feature can change a word.
        self._mel_filters = scipy.sparse.csr_array(FeatureExtractor(self.model.n_mels).mel_filters)

    def encode(self, samples: Samples, padded_s: float = 30) -> States:
        """A row for each 20 ms of the samples, padded with silence."""
        padded = np.pad(fit_length(samples, to_samples(padded_s)), _FFT // 2, mode="reflect")
        frames = np.lib.stride_tricks.sliding_window_view(padded, _FFT)[::FRAME][:-1]
        spectrum = scipy.fft.rfft(frames * np.hanning(_FFT + 1)[:-1].astype(np.float32))
        log_mel = np.log10(np.maximum(self._mel_filters @ (spectrum.real**2 + spectrum.imag**2).T, 1e-10))
        features = (np.maximum(log_mel, log_mel.max() - 8) + 4) / 4
        return np.array(self.model.encode(_batch([features]), to_cpu=True))[0]

    def transcribe(self, pieces: Sequence[Samples]) -> list[list[Word]]:
        """The words of each piece of at most 30 s. Its batch does not change them: each has its own int8 scale."""
        transcripts: list[list[Word]] = [[] for _ in pieces]
        # Sorted, so that the rows of a batch end at about the same step. The longest come first, because CTranslate2
        # copies the caches of all the rows behind one that ends.
        order = sorted(range(len(pieces)), key=lambda number: -len(pieces[number]))
        savings = self.savings
        for context_s in CONTEXTS_S:
            alike = [number for number in order if savings.context_s(pieces[number]) == context_s]
            for batch in np.array_split(alike, math.ceil(len(alike) / self._batch_size(context_s))) if alike else ():
                rows = [self.rows(pieces[number]) for number in batch]
                tokens = self.decode([self._with_silence(own, context_s) for own in rows])
                for number, own, text_tokens in zip(batch, rows, tokens, strict=True):
                    sounding = own[: state_count(pieces[number]) // savings.states_a_row]
                    transcripts[number] = self.align(sounding, text_tokens)
        return transcripts

    def rows(self, piece: Samples) -> States:
        return self.savings.rows(self.encode(piece, self.savings.padded_s(piece)))

    @cached_property
    def savings(self) -> Savings:
        return savings_for(self._silence.shape[1])

    @cached_property
    def _silence(self) -> States:
        return self.encode(np.zeros(0, dtype=np.float32))

    def _batch_size(self, context_s: int) -> int:
        width: int = self._silence.shape[1]
        size = min(_LARGEST_BATCH, _BATCH_WIDTH // width)
        if self.model.device != "cpu":
            return size
        return max(size, min(_LARGEST_CPU_BATCH, _BATCH_VOLUME // (round(context_s / self.savings.row_s) * width**2)))

    def _with_silence(self, rows: States, context_s: int) -> States:
        """Followed by a sample of the rest of an empty 30 s. Without that Whisper misses the end, and starts again."""
        # Not averaged: the mean of two distant states is no sign of the end.
        count = round(context_s / self.savings.row_s) - len(rows)
        sampled = np.linspace(self._states_in(rows), len(self._silence) - 1, count)
        return np.concatenate([rows, self._silence[sampled.astype(int)]])

    def _states_in(self, rows: States) -> int:
        return len(rows) * self.savings.states_a_row

    def decode(self, batch: Sequence[States]) -> list[list[int]]:
        """The text tokens. Timestamps are on, because without them Whisper skips a voice 20 dB under the loudest."""
        most_tokens = min(_MOST_TOKENS, round(_TOKENS_PER_S * STATE_S * self._states_in(batch[0])))
        results = self.model.generate(
            _batch(batch),
            [self.tokenizer.sot_sequence] * len(batch),
            beam_size=1,
            max_length=2 * most_tokens,  # CTranslate2 keeps half for a prompt
            max_initial_timestamp_index=self._states_in(batch[0]),
            return_scores=True,
            return_no_speech_prob=True,
        )
        return [
            without_loops([token for token in result.sequences_ids[0] if token < self.tokenizer.eot])
            if _is_speech(result.no_speech_prob, result.scores[0])
            else []
            for result in results
        ]

    def language_of(self, states: States) -> dict[str, float]:
        return {token.strip("<|>"): share for token, share in self.model.detect_language(_batch([states]))[0]}

    def align(self, rows: States, tokens: list[int]) -> list[Word]:
        """The words as Whisper spells them, timed from the first of `rows`. Punctuation takes none of their time."""
        if not tokens or self._states_in(rows) < _FEWEST_STATES:
            return []
        median_rows = _MEDIAN_STATES // self.savings.states_a_row
        aligned = self.model.align(
            _batch([rows]), self.tokenizer.sot_sequence, [tokens], 2 * len(rows), median_filter_width=median_rows
        )
        path = np.array(aligned[0].alignments)
        edges_s = (path[np.flatnonzero(np.diff(path[:, 0], prepend=-1)), 1] * self.savings.row_s).tolist()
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


def state_count(samples: Samples) -> int:
    return round(len(samples) / SAMPLE_RATE / STATE_S)


def _is_speech(no_speech: float, log_probability: float) -> bool:
    return log_probability >= (_UNSURE_LOG_PROBABILITY if no_speech > _NO_SPEECH else _BABBLE_LOG_PROBABILITY)


def _batch(rows: Sequence[States]) -> ctranslate2.StorageView:
    return ctranslate2.StorageView.from_array(np.ascontiguousarray(rows, dtype=np.float32))


def _load(folder: Path, device: str) -> ctranslate2.models.Whisper:
    if device == "cpu":
        return ctranslate2.models.Whisper(str(folder), "cpu", compute_type="int8_float32", intra_threads=1)
    preload_cublas()
    cards = list(range(card_count()))
    has_int8 = all("int8_float32" in ctranslate2.get_supported_compute_types("cuda", card) for card in cards)
    compute_type = "int8_float32" if has_int8 else "float32"
    return ctranslate2.models.Whisper(
        str(folder), "cuda", device_index=cards, compute_type=compute_type, inter_threads=STREAMS, intra_threads=1
    )


def _trial(folder: str, device: str) -> None:
    engine = Engine(Path(folder), device, "en")
    rows = engine.rows(np.zeros(SAMPLE_RATE, dtype=np.float32))
    engine.align(rows, engine.decode([rows, rows])[0] or engine.tokenizer.encode(" yes"))


if __name__ == "__main__":
    _trial(*sys.argv[1:])
