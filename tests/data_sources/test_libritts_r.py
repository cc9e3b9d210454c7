"""LibriTTS-R's real tables, and speech cut into sentences as it is there."""

import re
import shutil
from collections import Counter
from itertools import cycle

import numpy as np
import pytest
import soundfile
from support.mock_corpora import write_tree

from rightvoice import open_build
from rightvoice.audio import SAMPLE_RATE, read_audio, resample
from rightvoice.builder.material.pauses import find_spans
from rightvoice.data_sources.corpora.libritts_r import FAILED
from rightvoice.data_sources.load import load_speech

SENTENCE_S = (0.3, 0.3, 4.0, 0.3, 0.3, 1.0, 0.3, 7.0, 0.3, 0.3)


def test_the_real_tables(data, tmp_path):
    extras, tree = data / "speech" / "libritts_extras", tmp_path / "LibriTTS_R"
    if not extras.is_dir():
        pytest.skip("needs LibriTTS-R's tables in speech/libritts_extras")
    failed = [line for path in (extras / FAILED).glob("*_list.txt") for line in path.read_text().split()]
    rows = [line.split("\t") for line in (extras / "speakers.tsv").read_text(encoding="utf-8").splitlines()[1:]]
    sound = [f"{subset}/{reader}/1/{reader}_1_000000_000000.wav" for reader, _, subset, *_ in rows]
    write_tree(tree, dict.fromkeys(failed + sound, ""))
    shutil.copy(extras / "speakers.tsv", tree)
    (tmp_path / FAILED).symlink_to(extras / FAILED)
    speech = load_speech(tree)
    assert speech.name == "LibriTTS-R"
    assert sorted(each.file for each in speech.utterances) == sorted(sound)
    assert len(speech.left_out) == 970
    assert Counter(reader.subset for reader in speech.readers) == {"train": 2338, "dev": 73, "test": 73}
    assert {reader.id: reader.sex[0].upper() for reader in speech.readers} == {row[0]: row[1] for row in rows}


def sentences(samples, lengths_s):
    """Cut at the first pause after each length, with little silence left at either end."""
    start, wanted_s = None, next(lengths_s)
    for span in find_spans(samples):
        start = max(span.start - 5, 0) if start is None else start
        if span.end - start >= 100 * wanted_s:
            yield samples[160 * start : 160 * (span.end + 5)]
            start, wanted_s = None, next(lengths_s)


def write_sentences(speech, readers, tree):
    """Returns each sentence's seconds."""
    seconds, lengths_s = [], cycle(SENTENCE_S)
    for reader in readers:
        for chapter in sorted({each.chapter for each in speech.utterances if each.reader == reader.id}):
            spoken = [each for each in speech.utterances if (each.reader, each.chapter) == (reader.id, chapter)]
            samples = np.concatenate([read_audio(speech.root / each.file) for each in spoken])
            folder = tree / f"{reader.subset}-clean" / reader.id / chapter
            folder.mkdir(parents=True)
            for number, sentence in enumerate(sentences(samples, lengths_s)):
                path = folder / f"{reader.id}_{chapter}_{number:06}_000000.wav"
                soundfile.write(path, resample(sentence, SAMPLE_RATE, 24_000), 24_000)
                seconds.append(len(sentence) / SAMPLE_RATE)
    rows = [f"{reader.id}\t{reader.sex[0].upper()}\t{reader.subset}-clean\n" for reader in readers]
    write_tree(tree, {"speakers.tsv": "".join(rows), "README_libritts_r.txt": "A mock."})
    return np.array(seconds)


def test_a_build_from_short_sentences_at_24_khz(cli, corpus, tmp_path):
    speech, tree, out = load_speech(corpus.speech), tmp_path / "LibriTTS_R", tmp_path / "set"
    readers = [reader for reader in speech.readers if reader.subset == speech.readers[0].subset][:6]
    assert np.mean(write_sentences(speech, readers, tree) < 2) > 0.25
    sources = ["--speech", tree, "--timelines", corpus.timelines, "--rooms", corpus.rooms, "--noise", corpus.noise]
    built = cli("build", "--seed", 3, *sources, "--clips", 8, "--long", 0, "--no-words", "--jobs", 1, "--out", out)
    assert built.exit_code == 0, built.stderr
    assert "under 25 s" not in (out / "selection.json").read_text()
    assert cli("verify", "--build", out).exit_code == 0
    items = list(open_build(out))
    assert len(items) == 8
    assert all(3 <= len(item.audio("sample")) / SAMPLE_RATE <= 10.5 for item in items)
    used = set(re.findall(r"\d+_\d+_\d{6}_\d{6}", (out / "manifest.jsonl").read_text()))
    assert any(soundfile.info(path).duration < 2 for path in tree.rglob("*.wav") if path.stem in used)
