"""One loaded CTranslate2 Whisper model: features, greedy decoding in batches, and alignment."""

import math
import sys
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import ctranslate2
import numpy as np
import scipy.fft
import scipy.sparse
import tokenizers
from faster_whisper.feature_extractor import FeatureExtractor
from faster_whisper.tokenizer import Tokenizer
from numpy.typing import NDArray

from rightvoice.audio import FRAME, SAMPLE_RATE, Samples, fit_length, to_samples
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.gpu import STREAMS, card_count, naming_a_full_card, preload_cublas
from rightvoice.recogniser.hub import RecogniserUnavailable
from rightvoice.recogniser.text import UNSPACED_LANGUAGES
from rightvoice.recogniser.whisper.repairs import within_audio, without_loops

States = NDArray[np.float32]

STATE_S = 0.02
# The decoder's 448 positions also hold the prompt.
_MOST_ALIGNED_TOKENS = 440
_FFT = 400
# With much less padding, Whisper misses the end and loops. The shortest also keeps a piece from having as many states
# as a spectrogram has bands (80 or 128): CTranslate2 would take it for one, and encode it again.
_PADDING_S = 1.5
_SHORTEST_PADDED_S = 4.0
# The lengths of the decoder's input. A batch has one, so there are few, and a piece's own length alone chooses.
_CONTEXTS_S = (8, 13, 20, 30)
_LEAST_SILENCE_S = 1.0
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
# memory of eight of `small`'s with 1,000 states. A piece grows with its states, and with the width squared.
_BATCH_VOLUME = 8 * 1000 * 768**2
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
        # Sorted, so that the pieces of a batch end at about the same step. The longest come first, because CTranslate2
        # copies the caches of all the pieces behind one that ends.
        order = sorted(range(len(pieces)), key=lambda number: -len(pieces[number]))
        for context_s in _CONTEXTS_S:
            alike = [number for number in order if _context_s(pieces[number]) == context_s]
            for batch in np.array_split(alike, math.ceil(len(alike) / self._batch_size(context_s))) if alike else ():
                encoded = [self.encode(pieces[number], _padded_s(pieces[number])) for number in batch]
                decoded = self._decode([self._with_silence(states, context_s) for states in encoded])
                for number, states, tokens in zip(batch, encoded, decoded, strict=True):
                    transcripts[number] = self._timed_words(states, state_count(pieces[number]), tokens)
        return transcripts

    def force_align(self, piece: Samples, texts: Sequence[str]) -> tuple[list[Word], float]:
        """The times of known words in a piece of at most 30 s, and the mean log probability of their tokens.

        More words than could be said in that time get its end.
        """
        space = "" if self.language in UNSPACED_LANGUAGES else " "
        by_word = [self.tokenizer.encode(space + text) for text in texts]
        tokens = [token for own in by_word for token in own][:_MOST_ALIGNED_TOKENS]
        if not tokens or state_count(piece) < _FEWEST_STATES:
            return [Word(text, 0.0, len(piece) / SAMPLE_RATE) for text in texts], -math.inf
        edges_s, probabilities = self._align(self.encode(piece, _padded_s(piece)), state_count(piece), tokens)
        times_s = [edges_s[min(count, len(tokens))] for count in accumulate(map(len, by_word), initial=0)]
        return list(map(Word, texts, times_s, times_s[1:])), float(np.log(np.maximum(probabilities, 1e-9)).mean())

    def language_of(self, states: States) -> dict[str, float]:
        return {token.strip("<|>"): share for token, share in self.model.detect_language(_batch([states]))[0]}

    @cached_property
    def _silence(self) -> States:
        """Of 30 s that begin with a tone. Silence marks the end more clearly after a sound than on its own."""
        tone = 0.1 * np.sin(2 * np.pi * 200 * np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE)
        return self.encode(tone.astype(np.float32))

    def _batch_size(self, context_s: int) -> int:
        width: int = self._silence.shape[1]
        size = min(_LARGEST_BATCH, _BATCH_WIDTH // width)
        if self.model.device != "cpu":
            return size
        return max(size, min(_LARGEST_CPU_BATCH, _BATCH_VOLUME // (round(context_s / STATE_S) * width**2)))

    def _with_silence(self, states: States, context_s: int) -> States:
        """Followed by a sample of the rest of 30 s. Without that Whisper misses the end, and starts again."""
        sampled = np.linspace(len(states), len(self._silence) - 1, round(context_s / STATE_S) - len(states))
        return np.concatenate([states, self._silence[sampled.astype(int)]])

    def _decode(self, batch: Sequence[States]) -> list[list[int]]:
        """With timestamps, because without them Whisper skips a voice 20 dB under the loudest."""
        most_tokens = min(_MOST_TOKENS, round(_TOKENS_PER_S * STATE_S * len(batch[0])))
        results = self.model.generate(
            _batch(batch),
            [self.tokenizer.sot_sequence] * len(batch),
            beam_size=1,
            max_length=2 * most_tokens,  # CTranslate2 keeps half for a prompt
            max_initial_timestamp_index=len(batch[0]),
            return_scores=True,
            return_no_speech_prob=True,
        )
        return [each.sequences_ids[0] if _is_speech(each.no_speech_prob, each.scores[0]) else [] for each in results]

    def _timed_words(self, states: States, sounding: int, decoded: list[int]) -> list[Word]:
        """As Whisper spells them, within the first `sounding` states. Punctuation takes none of their time."""
        kept = within_audio(decoded, self.tokenizer.timestamp_begin, sounding)
        tokens = without_loops([token for token in kept if token < self.tokenizer.eot])
        if not tokens or sounding < _FEWEST_STATES:
            return []
        edges_s, _ = self._align(states, sounding, tokens)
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

    def _align(self, states: States, sounding: int, tokens: list[int]) -> tuple[list[float], list[float]]:
        """When each token starts and the last one ends, and each token's probability."""
        (aligned,) = self.model.align(
            _batch([states]), self.tokenizer.sot_sequence, [tokens], 2 * sounding, median_filter_width=_MEDIAN_STATES
        )
        path = np.array(aligned.alignments)
        edges = path[np.flatnonzero(np.diff(path[:, 0], prepend=-1)), 1]
        return (edges * STATE_S).round(2).tolist(), aligned.text_token_probs


def is_language(code: str) -> bool:
    """Known before any weights are fetched, since the tokenizer checks it without looking at its vocabulary."""
    try:
        Tokenizer(tokenizers.Tokenizer(tokenizers.models.BPE()), True, "transcribe", code)
    except ValueError:
        return False
    return True


def state_count(samples: Samples) -> int:
    return round(len(samples) / SAMPLE_RATE / STATE_S)


def _padded_s(piece: Samples) -> float:
    return min(max(state_count(piece) * STATE_S + _PADDING_S, _SHORTEST_PADDED_S), _CONTEXTS_S[-1])


def _context_s(piece: Samples) -> int:
    return next((each for each in _CONTEXTS_S if _padded_s(piece) + _LEAST_SILENCE_S <= each), _CONTEXTS_S[-1])


def _is_speech(no_speech: float, log_probability: float) -> bool:
    return log_probability >= (_UNSURE_LOG_PROBABILITY if no_speech > _NO_SPEECH else _BABBLE_LOG_PROBABILITY)


def _batch(states: Sequence[States]) -> ctranslate2.StorageView:
    return ctranslate2.StorageView.from_array(np.ascontiguousarray(states, dtype=np.float32))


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
    silence = np.zeros(SAMPLE_RATE, dtype=np.float32)
    engine.transcribe([silence, silence])
    engine.force_align(silence, ["yes"])


if __name__ == "__main__":
    _trial(*sys.argv[1:])
