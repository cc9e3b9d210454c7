import csv
import os
import pickle
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from rightvoice.audio import SAMPLE_RATE, amplitude, read_audio, speech_level_db
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.hub import RecogniserUnavailable
from rightvoice.recogniser.load import load_recogniser, model_name
from rightvoice.recogniser.text import normalise_timed
from rightvoice.recogniser.whisper import transcription
from rightvoice.recogniser.whisper.weights import published_folder, whisper_source
from rightvoice.util import extras
from rightvoice.util.jobs import Workers


def wer(words, written):
    return Levenshtein.distance([word.text for word in normalise_timed(words, "en")], written) / len(written)


def placed(*parts):
    samples = np.zeros(30 * SAMPLE_RATE, np.float32)
    for start_s, part, level_db in parts:
        part = part[: len(samples) - start_s * SAMPLE_RATE]
        samples[start_s * SAMPLE_RATE :][: len(part)] += part * amplitude(level_db - speech_level_db(part))
    return samples


def test_a_partner_30_db_down_is_heard_and_words_stay_out_of_silences(tiny, spoken):
    (loud, loud_words), (quiet, quiet_words) = spoken("john-ferry-06"), spoken("ljspeech-bakery-09")
    words = tiny.transcribe(placed((5, loud, -23), (21, quiet, -53)))
    for start_s, samples, written in (5, loud, loud_words), (21, quiet, quiet_words):
        own = [word for word in words if start_s - 0.2 < word.middle_s < start_s + len(samples) / SAMPLE_RATE]
        assert wer(own, written) < 0.25
    assert not [word for word in words if word.middle_s < 4.8 or 13 < word.middle_s < 20.8]
    assert max(word.end_s - word.start_s for word in words) < 1.2


def test_speech_that_the_first_pass_skips_is_heard_again(tiny, spoken, monkeypatch):
    samples, written = spoken("john-clocks-03")
    monkeypatch.setattr(transcription, "piece_spans", lambda _: [])
    words = tiny.transcribe(placed((20, samples, -23)))
    assert wer(words, written) < 0.25
    assert 19.8 < words[0].middle_s < 20.7


def test_a_transcript_depends_on_its_samples_alone(tiny, spoken):
    samples = spoken("rms-radio-04")[0]
    first = tiny.transcribe(samples)
    tiny.transcribe(spoken("awb-bees-01")[0][:SAMPLE_RATE])
    assert pickle.loads(pickle.dumps(tiny)).transcribe(samples) == first != []
    assert len(pickle.dumps(tiny)) < 1000


def test_a_transcript_is_the_same_alone_in_any_batch_and_in_any_process(tiny, spoken):
    voices = [spoken(name)[0] for name in ("john-ferry-06", "ljspeech-bakery-09", "rms-radio-04", "awb-bees-01")]
    noise = np.random.default_rng(0).normal(0, 0.01, 30 * SAMPLE_RATE).astype(np.float32)
    overlapping = placed((0, voices[0], -23), (4, voices[1], -33), (17, voices[2], -23), (22, voices[3], -43)) + noise
    audios = [overlapping, voices[1], noise[:0], *(voice[: 3 * SAMPLE_RATE] for voice in voices), noise[:900]]
    alone = [tiny.transcribe(samples) for samples in audios]
    assert sum(map(bool, alone)) >= 6
    assert tiny.transcribe_many(audios) == alone
    batches = [[6, 3, 1], [5, 0, 4, 5]]
    given = [[audios[number] for number in batch] for batch in batches]
    for batch, heard in Workers(2).map(tiny.transcribe_many, given, "Hearing"):
        assert heard == [alone[number] for number in batches[batch is given[1]]]


def test_inaudible_stretches_are_not_encoded(tiny, spoken, monkeypatch):
    samples, written = spoken("john-clocks-03")
    engine, encoded_s = transcription._engine(tiny), []
    encode, _ = engine.encode, engine._silence
    monkeypatch.setattr(engine, "encode", lambda piece, padded_s: encoded_s.append(padded_s) or encode(piece, padded_s))
    dither = np.random.default_rng(0).integers(-1, 2, 30 * SAMPLE_RATE).astype(np.float32) / 32768
    words = tiny.transcribe(placed((18, samples, -23)) + dither)
    assert wer(words, written) < 0.25 and 17.8 < words[0].middle_s < 18.7
    assert sum(encoded_s) < len(samples) / SAMPLE_RATE + 3.5


def test_a_piece_of_any_length_is_transcribed_and_timed_within_itself(tiny, spoken):
    speech = np.concatenate([spoken(f"john-ferry-0{number}")[0] for number in range(1, 10)])
    # Empty, an odd number of states, to each side of a length at which the decoder gets more, and a whole window.
    lengths = [0, 1, 48_320, 87_900, 88_300, 280_300, 479_999]
    assert len(speech) >= max(lengths)
    transcripts = transcription._engine(tiny).transcribe([speech[:length] for length in lengths])
    assert transcripts[:2] == [[], []]
    for length, words in zip(lengths[2:], transcripts[2:], strict=True):
        length_s = length / SAMPLE_RATE
        assert 0.7 * length_s < words[-1].end_s <= length_s  # Whisper may leave out a sentence that is cut short
        assert length_s < len(words) < 5 * length_s


@pytest.mark.parametrize("length_s", [1.6, 2.56, 3.2])
def test_a_piece_with_as_many_states_as_mel_bands_is_timed_like_its_neighbour(tiny, spoken, length_s):
    """CTranslate2 takes an input of 80 or 128 rows for a spectrogram."""
    samples, written = spoken("john-clocks-03")
    engine = transcription._engine(tiny)
    ends_s = [
        [word.end_s for word in engine.force_align(samples[: round(own_s * SAMPLE_RATE)], written[:3])[0]]
        for own_s in (length_s, length_s + 0.04)
    ]
    assert ends_s[0][:2] == pytest.approx(ends_s[1][:2], abs=0.1) and ends_s[0][0] < ends_s[0][1]


def test_the_large_models_have_short_names():
    assert whisper_source("turbo") == "openai/whisper-large-v3-turbo"
    assert whisper_source("large-v3") == "openai/whisper-large-v3"


def test_a_worker_with_its_own_cache_finds_the_same_weights_or_refuses(tiny, tmp_path):
    elsewhere = replace(tiny.weights, folder=tmp_path / "another machine")
    assert transcription._engine(replace(tiny, weights=elsewhere)).model.n_mels == 80
    with pytest.raises(RecogniserUnavailable, match="not the weights"):
        transcription._engine(replace(tiny, weights=replace(elsewhere, digest="other")))


def test_digital_silence_loads_no_model(tiny, monkeypatch):
    monkeypatch.setattr(transcription, "_engine", None)
    assert tiny.transcribe(np.zeros(600 * SAMPLE_RATE, np.float32)) == tiny.transcribe(np.zeros(0, np.float32)) == []


def test_language_and_encoder_states(tiny, spoken):
    samples = spoken("john-ferry-01")[0][: 4 * SAMPLE_RATE]
    code, probability = tiny.detect_language(samples)
    assert code == "en" and probability > 0.8
    assert tiny.encoder_states(samples).shape == (200, 384)


def test_word_times_agree_with_a_forced_aligner(tiny, data):
    with (data / "speech" / "word_times.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    name = next(row["utterance"] for row in rows if float(row["end"]) > 12)
    truth = [row for row in rows if row["utterance"] == name]
    words = normalise_timed(tiny.transcribe(read_audio(next((data / "speech").rglob(f"{name}.flac")))), "en")
    blocks = Levenshtein.editops([word.text for word in words], [row["word"].lower() for row in truth])
    errors_s = [
        abs(words[block.a + n].middle_s - (float(truth[block.b + n]["start"]) + float(truth[block.b + n]["end"])) / 2)
        for block in blocks.as_matching_blocks()
        for n in range(block.size)
    ]
    assert len(errors_s) > 0.7 * len(truth)
    assert np.median(errors_s) < 0.1 and max(errors_s) < 0.5


def test_folders_in_either_layout_load_and_identity_names_no_path(tiny, tmp_path, monkeypatch):
    published = tmp_path / "my model" / "whisper-tiny"
    published.mkdir(parents=True)
    for file in published_folder("openai/whisper-tiny").iterdir():
        (published / file.name).symlink_to(file)
    monkeypatch.setenv("RIGHTVOICE_CACHE", str(tmp_path / "cache"))
    converted = load_recogniser(str(published), device="cpu")
    assert converted.identity == tiny.identity
    assert (converted.weights.folder / "model.bin").read_bytes() == (tiny.weights.folder / "model.bin").read_bytes()
    assert load_recogniser(str(converted.weights.folder), device="cpu").weights.folder == converted.weights.folder
    assert load_recogniser(str(published), language="pt-BR", device="cpu").identity.split("/")[2] == "pt"


def test_a_damaged_folder_is_named_and_leaves_nothing_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("RIGHTVOICE_CACHE", str(tmp_path / "cache"))
    with pytest.raises(RecogniserUnavailable, match="holds neither"):
        load_recogniser(str(tmp_path))
    (tmp_path / "model.safetensors").write_bytes(b"not weights")
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(RecogniserUnavailable, match="not a whole Whisper model"):
        load_recogniser(str(tmp_path))
    assert not [path for path in (tmp_path / "cache" / "models").iterdir() if path.is_dir()]
    (tmp_path / "model.bin").write_bytes(b"")
    with pytest.raises(RecogniserUnavailable, match=r"tokenizer\.json"):
        load_recogniser(str(tmp_path))


def test_without_the_hub_a_cached_model_works_and_another_fails_clearly(tiny, tmp_path):
    script = (
        "from rightvoice.recogniser.load import load_recogniser\n"
        "from rightvoice.recogniser.hub import RecogniserUnavailable\n"
        "print(load_recogniser('tiny', device='cpu').identity)\n"
        "try: load_recogniser('someone/whisper-other')\n"
        "except RecogniserUnavailable as error: print(error)"
    )
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{refusing.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path)}
        environment = os.environ | hub | {"no_proxy": "*"}
        lines = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).splitlines()
    assert lines[0] == tiny.identity
    assert "cannot be downloaded" in lines[1] and "--no-words" in lines[1]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"model": "smal"}, "not a model's name"),
        ({"model": "/no/such/folder"}, "no such folder"),
        ({"language": "english"}, "no such language"),
        ({"model": "tiny.en", "language": "de"}, "only English"),
        ({"device": "tpu"}, "no such device"),
    ],
)
def test_mistakes_are_named_before_any_download(given, message):
    with pytest.raises(RightVoiceError, match=message):
        load_recogniser(**given)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    with pytest.raises(extras.MissingExtra, match="--extra wav2vec2"):
        load_recogniser("wav2vec2")


@pytest.mark.parametrize("model", ["wav2vec2", "openai-whisper:tiny", "openai-whisper:tiny:beam5"])
def test_second_recognisers_agree_with_the_first(model, tiny, spoken):
    try:
        other = load_recogniser(model, device="cpu")
    except (RecogniserUnavailable, extras.MissingExtra) as error:
        pytest.skip(str(error))
    samples, written = spoken("john-clocks-03")
    words = other.transcribe(samples)
    assert wer(words, written) < 0.25
    assert abs(words[-1].middle_s - tiny.transcribe(samples)[-1].middle_s) < 0.3
    assert (model_name(other.identity), model_name(tiny.identity)) == (model, "tiny")
    if model == "wav2vec2":
        assert other.hidden_states(samples[:SAMPLE_RATE], layer=6).shape == (49, 768)


THREADS_AFTER_WORD_TIMING = """
import sys, pathlib, numpy, torch
from whisper.timing import dtw_cpu
from rightvoice.recogniser.openai_whisper import load_model
torch.set_num_threads(1)
load_model(pathlib.Path(sys.argv[1]), "cpu")
torch.ones(8).sum()
dtw_cpu(numpy.ones((3, 5)))
print(torch.get_num_threads())
"""


def test_openai_whispers_word_timing_leaves_torch_on_one_thread(tiny):
    pytest.importorskip("whisper")
    command = [sys.executable, "-c", THREADS_AFTER_WORD_TIMING, str(published_folder("openai/whisper-tiny"))]
    assert int(subprocess.check_output(command, env=os.environ | {"NUMBA_NUM_THREADS": "3"})) == 1
