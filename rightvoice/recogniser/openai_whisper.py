"""OpenAI's own Whisper code on torch, in float32, with the same hub weights as the default recogniser."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from rightvoice.audio import Samples
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.gpu import naming_a_full_card
from rightvoice.recogniser.hub import SAFETENSORS
from rightvoice.recogniser.torch_runtime import one_torch_thread
from rightvoice.recogniser.whisper.weights import read_settings
from rightvoice.recogniser.windows import WindowedRecogniser, by_window

DECODING_VERSION = 1
BEAM = "beam5"

# Hugging Face's names for the tensors, and OpenAI's.
_RENAMED = (
    (r"^model\.", ""),
    (r"\.layers\.", ".blocks."),
    (r"\.self_attn", ".attn"),
    (r"\.encoder_attn", ".cross_attn"),
    (r"attn_layer_norm", "attn_ln"),
    (r"\.q_proj", ".query"),
    (r"\.k_proj", ".key"),
    (r"\.v_proj", ".value"),
    (r"\.out_proj", ".out"),
    (r"\.fc1", ".mlp.0"),
    (r"\.fc2", ".mlp.2"),
    (r"\.final_layer_norm", ".mlp_ln"),
    (r"^encoder\.layer_norm", "encoder.ln_post"),
    (r"^decoder\.layer_norm", "decoder.ln"),
    (r"embed_positions\.weight", "positional_embedding"),
    (r"embed_tokens", "token_embedding"),
)


class OpenAIWhisper(WindowedRecogniser):
    @property
    def identity(self) -> str:
        return f"openai-whisper:{self.weights.name}@{self.weights.digest}/{self.language}/v{DECODING_VERSION}"

    def transcribe(self, samples: Samples) -> list[Word]:
        with naming_a_full_card(self.device):
            return by_window(self._transcribe, samples)

    def _transcribe(self, samples: Samples) -> list[Word]:
        with one_torch_thread():
            return decode(load_model(self.weights.folder, self.device), samples, self.language, fp16=False)


class BeamWhisper(OpenAIWhisper):
    """As the published RightVoice v1 was scored: beam 5, over the whole audio, whether or not it holds speech."""

    ungated = True

    @property
    def identity(self) -> str:
        return f"{super().identity}/{BEAM}"

    def transcribe(self, samples: Samples) -> list[Word]:
        with naming_a_full_card(self.device), one_torch_thread():
            model = load_model(self.weights.folder, self.device)
            return decode(model, samples, self.language, beam_size=5, fp16=self.device == "cuda")


def decode(model: Any, samples: Samples, language: str, **options: object) -> list[Word]:
    """The package's own `transcribe`, with no sampling and no conditioning on earlier text."""
    result = model.transcribe(
        samples, language=language, temperature=0.0, condition_on_previous_text=False, word_timestamps=True, **options
    )
    words = (word for segment in result["segments"] for word in segment["words"])
    return [Word(word["word"], float(word["start"]), float(word["end"])) for word in words]


@lru_cache(maxsize=1)
def load_model(folder: Path, device: str) -> Any:
    """A `whisper.Whisper` from a folder in the Hugging Face layout."""
    import numba
    import torch
    from safetensors.torch import load_file
    from whisper.model import ModelDimensions, Whisper

    # Word timing runs on numba, whose first use sets OpenMP, and so torch, to a thread for every core.
    threads = torch.get_num_threads()
    numba.get_num_threads()
    torch.set_num_threads(threads)

    settings = read_settings(folder)
    model = Whisper(
        ModelDimensions(
            n_mels=settings["num_mel_bins"],
            n_audio_ctx=settings["max_source_positions"],
            n_audio_state=settings["d_model"],
            n_audio_head=settings["encoder_attention_heads"],
            n_audio_layer=settings["encoder_layers"],
            n_vocab=settings["vocab_size"],
            n_text_ctx=settings["max_target_positions"],
            n_text_state=settings["d_model"],
            n_text_head=settings["decoder_attention_heads"],
            n_text_layer=settings["decoder_layers"],
        )
    )
    tensors = load_file(folder / SAFETENSORS)
    model.load_state_dict({_renamed(name): tensor for name, tensor in tensors.items() if name != "proj_out.weight"})
    heads = torch.zeros(settings["decoder_layers"], settings["decoder_attention_heads"], dtype=torch.bool)
    for layer, head in settings["alignment_heads"]:
        heads[layer, head] = True
    model.register_buffer("alignment_heads", heads.to_sparse(), persistent=False)
    return model.to(device).eval()


def _renamed(name: str) -> str:
    for pattern, replacement in _RENAMED:
        name = re.sub(pattern, replacement, name)
    return name
