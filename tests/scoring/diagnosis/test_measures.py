"""The aligner and the acoustic measures, against outside truth."""

import csv

import numpy as np
import pytest
from scipy import signal

from rightvoice.audio import read_audio
from rightvoice.data_sources.demo.sources import demo_speech
from rightvoice.dataset.build_folder import read_dry_index
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.text import normalise
from rightvoice.scoring.diagnosis.measures import voice_measures
from rightvoice.scoring.diagnosis.measures.aligner import Phone, align, find_textgrids, read_textgrid
from rightvoice.scoring.diagnosis.measures.phone_tokens import Token, measure_sound
from rightvoice.scoring.diagnosis.subset import balanced, with_target

TIME_S = np.arange(32_000) / 16_000


def write_textgrid(path, duration_s, phones, tier="phones", encoding="utf-8"):
    """In Praat's long format, as the Montreal Forced Aligner writes it."""
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0", f"xmax = {duration_s}"]
    lines += ["tiers? <exists>", "size = 2", "item []:"]
    for number, (name, intervals) in enumerate({"words": [(0, duration_s, "word")], tier: phones}.items(), 1):
        lines += [f"    item [{number}]:", '        class = "IntervalTier"', f'        name = "{name}"']
        lines += ["        xmin = 0", f"        xmax = {duration_s}", f"        intervals: size = {len(intervals)}"]
        for index, (start_s, end_s, label) in enumerate(intervals, 1):
            fields = (f"xmin = {start_s}", f"xmax = {end_s}", f'text = "{label}"')
            lines += [f"        intervals [{index}]:", *(f"            {field} " for field in fields)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", encoding=encoding)
    return path


def test_the_aligner_agrees_with_published_word_times(data, needs):
    needs("pocketsphinx")
    with (data / "speech/word_times.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    errors_s = []
    for name in (next(row["utterance"] for row in rows if row["word"] == "NORTH"), "84-121123-0000"):
        words = [row for row in rows if row["utterance"] == name]
        phones = align(read_audio(next(data.glob(f"speech/**/{name}.flac"))), " ".join(row["word"] for row in words))
        for row in words:
            starts = [phone.start_s for phone in phones if phone.word == row["word"].lower()]
            errors_s += [min(abs(start_s - float(row["start"])) for start_s in starts)] if starts else []
    assert len(errors_s) > 10 and np.median(errors_s) < 0.025


def test_the_aligner_has_no_memory_and_passes_over_an_unknown_word(needs):
    needs("pocketsphinx")
    speech = demo_speech()
    said = {each.id: (speech.root / each.file, normalise(each.transcript, "en")) for each in speech.utterances}
    (file, words), (other_file, other_words) = said["john-ferry-01"], said["slt-stars-01"]
    samples, text = read_audio(file), " ".join(words)
    phones = align(samples, text)
    assert {phone.word for phone in phones} - {"<sil>"} == set(words)
    assert align(read_audio(other_file), " ".join(other_words))
    assert align(samples[:1_600], text * 9) == []
    assert align(samples, text) == phones
    # A word that no dictionary has keeps its place, and is not measured.
    misspelt = align(samples, " ".join([*words[:-1], f"{words[-1]}rr"]))
    assert {phone.word for phone in misspelt} - {"<sil>"} == set(words[:-1])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_textgrids_are_found_read_and_checked(tmp_path, needs, encoding):
    needs("praatio")
    path = write_textgrid(tmp_path / "84/u.1.TextGrid", 1, [(0, 0.2, ""), (0.2, 1, "ʃ")], "84 - phones", encoding)
    assert find_textgrids(tmp_path, {"u.1", "84/u.1", "u2"}) == {"u.1": path, "84/u.1": path}
    assert read_textgrid(path, 1.0) == [Phone("ʃ", 0.2, 1, "word")]
    with pytest.raises(RightVoiceError, match="Align the audio that"):
        read_textgrid(path, 2.0)
    with pytest.raises(RightVoiceError, match="no phones tier"):
        read_textgrid(write_textgrid(path, 1, [(0, 1, "a")], "tones"), 1.0)
    path.write_text("not a grid")
    with pytest.raises(RightVoiceError, match="not a TextGrid"):
        read_textgrid(path, 1.0)
    with pytest.raises(RightVoiceError, match=r"u2\.TextGrid"):
        find_textgrids(tmp_path, {"u2"})


def test_textgrids_take_the_aligners_place(make_bench, speech_build, tmp_path, needs):
    needs("pocketsphinx", "praatio")
    (item,) = balanced(with_target(speech_build, quick=False), 1, speech_build.id)
    for name, utterance in read_dry_index(speech_build.root).items():
        if utterance.reader == item.target_reader:
            tenths = [(n / 10, (n + 1) / 10, ("AH0", "m")[n % 2]) for n in range(int(utterance.duration_s * 10))]
            write_textgrid(tmp_path / f"grids/{name}.TextGrid", utterance.duration_s, tenths)
    bench = make_bench(speech_build, tmp_path)
    bench.plant("mine", lambda item: item.audio("target"), [item])
    phones = bench.diagnose("mine", "phones", "--textgrids", tmp_path / "grids")["stages"]["phones"]
    assert phones["settings"] == {"aligner": "TextGrids"}
    assert {key.partition(".")[0] for key in phones["measures"]} - {"onsets", "endings"} == {"vowels", "nasals"}


def test_a_token_is_measured_in_its_own_band():
    def sound(samples, kind, clean_db=None):
        token = Token(Phone("", 0.0, 0.1, ""), kind, kind)
        return measure_sound(samples.astype(np.float32), token, 8_000, clean_db)

    hiss, hum = np.sin(2 * np.pi * 6_000 * TIME_S), np.sin(2 * np.pi * 250 * TIME_S)
    clean = sound(hiss, "s_z")
    assert clean.centroid_hz == pytest.approx(6_000, abs=20)
    assert sound(hiss / 5 + hum, "s_z").level_db - clean.level_db == pytest.approx(-14, abs=0.1)
    assert sound(hiss * (TIME_S > 0.05), "s_z", clean.level_db).surviving == pytest.approx(0.5, abs=0.05)
    assert sound(hiss * np.where(TIME_S > 0.07, 1, 0.1), "p_t_k").burst_db == pytest.approx(20, abs=0.5)
    assert sound(hiss * np.where(TIME_S > 0.07, 0.1, 1), "p_t_k").burst_db < 0.5


def test_voice_measures_of_known_signals(needs):
    noise = np.random.default_rng(0).standard_normal(len(TIME_S)).astype(np.float32)
    low = signal.fftconvolve(noise, signal.firwin(255, 3_000, fs=16_000), "same")
    assert 3_000 < voice_measures.bandwidth(low)["bandwidth"] < 3_300
    assert voice_measures.bandwidth(noise * 0) == {}
    needs("parselmouth")
    tone = np.sqrt(2) * np.sin(2 * np.pi * 200 * TIME_S)
    steady, rough = voice_measures.periodicity(tone), voice_measures.periodicity(tone + noise / 10)
    assert (steady["pitch"], steady["pitch_range"]) == pytest.approx((12, 0), abs=0.01)
    assert rough["harmonics_to_noise"] == pytest.approx(20, abs=1)
    assert rough["jitter"] > steady["jitter"] and rough["shimmer"] > steady["shimmer"]
    assert voice_measures.periodicity(noise) == {}


@pytest.mark.slow
def test_dnsmos_agrees_with_its_own_package(corpus, needs):
    needs("speechmos", "librosa", "requests")
    samples = np.resize(read_audio(min(corpus.speech.rglob("*.flac"))), 144_160)
    ours = voice_measures.dnsmos(samples)  # first, since it turns onnxruntime's telemetry off
    from speechmos import dnsmos

    theirs = dnsmos.run(samples, 16_000)
    assert list(ours.values()) == pytest.approx([theirs[key] for key in ("sig_mos", "bak_mos", "ovrl_mos")], abs=1e-3)
