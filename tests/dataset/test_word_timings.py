import json
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pytest

from rightvoice.audio import SAMPLE_RATE, write_pcm
from rightvoice.dataset import word_timings
from rightvoice.dataset.items import Build
from rightvoice.dataset.manifest import DryUtterance
from rightvoice.dataset.word_timings import ensure_word_timings, suspect_wer
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.whisper.forced_alignment import Alignment
from rightvoice.util.files import write_json
from rightvoice.util.jobs import Workers

ONE = Workers(1)
READING = [Word(" One,", 0.1, 0.4), Word(" 2", 0.5, 0.7), Word(" three.", 0.7, 0.9)]
NORMALISED = (Word("one", 0.1, 0.4), Word("two", 0.5, 0.7), Word("three", 0.7, 0.9))
TRANSCRIPTS = {"text": "THE JIG", "odd": "Won, to 3!", "wrong": "not at all alike", "bare": None, "blank": "..."}


@dataclass
class Counting:
    identity: str = "counting"
    language: str = "en"
    device: str = "cpu"
    fails: type | None = None
    calls: list = field(default_factory=list)

    def transcribe(self, samples):
        if self.fails and self.calls:
            raise self.fails
        self.calls.append(float(samples[0]))
        return READING


@pytest.fixture(autouse=True)
def aligned(tmp_path, monkeypatch):
    """The texts that a stand-in was asked to align. It finds that only the one with `jig` fits."""
    asked = []

    def align(_, samples, texts):
        asked.append(texts)
        return Alignment([Word(text, n / 4, (n + 1) / 4) for n, text in enumerate(texts)], "jig" in texts)

    monkeypatch.setenv("RIGHTVOICE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(word_timings, "load_aligner", lambda _: Counting("aligner"))
    monkeypatch.setattr(word_timings, "align", align)
    return asked


def make_build(root):
    """One file, with a second for each utterance."""
    (root / "dry").mkdir(parents=True)
    write_pcm(root / "dry/all.flac", np.repeat(np.arange(1, 6, dtype=np.int16), SAMPLE_RATE), "FLAC")
    index = {
        name: DryUtterance("dry/all.flac", float(number), 1.0, "reader", text)
        for number, (name, text) in enumerate(TRANSCRIPTS.items())
    }
    write_json(root / "dry" / "index.json", index)
    return Build(root, root.name, tuple(map(item, index)))


def item(utterance):
    phrase = SimpleNamespace(utterance=utterance, transcript=TRANSCRIPTS[utterance])
    return SimpleNamespace(kind="clip", turns=[SimpleNamespace(phrases=[phrase])])


@pytest.fixture
def build(tmp_path):
    return make_build(tmp_path / "first")


def texts(timings):
    return {name: " ".join(word.text for word in words) for name, words in timings.words.items()}


def test_words_are_the_transcripts_where_there_is_one_and_a_wrong_one_is_suspect(build):
    timings = ensure_word_timings(build, recogniser := Counting(), ONE)
    read = dict.fromkeys(("wrong", "bare", "blank"), "one two three")
    assert texts(timings) == {"text": "the jig", "odd": "won to three"} | read
    assert (timings.suspect, len(recogniser.calls)) == ({"wrong": 1.0}, 2)
    stored = json.loads((build.root / "word_timings.json").read_text())
    assert (stored["format_version"], stored["aligned"]) == (3, ["odd", "text", "wrong"])


def test_another_recogniser_changes_only_what_has_no_transcript(build, aligned):
    first = ensure_word_timings(build, Counting(), ONE)
    assert ensure_word_timings(build, other := Counting("other"), ONE) == first
    assert (len(aligned), len(other.calls)) == (3, 2)
    assert ensure_word_timings(build, None, ONE).words.keys() == {"text", "odd", "wrong"}


def test_a_language_that_cannot_be_aligned_keeps_the_recognisers_reading_and_the_check(build, aligned):
    timings = ensure_word_timings(build, Counting(), ONE, language="kab")
    assert (aligned, texts(timings)["text"]) == ([], "one two three") and "wrong" in timings.suspect


@pytest.mark.parametrize("version", [1, 2])
def test_earlier_formats_open_and_give_what_has_no_transcript(build, version):
    old = [Word("jick", 0, 1)]
    stored = {"format_version": version, "build_id": build.id, "recogniser": "counting", "suspect": {"text": 1.0}}
    parts = {"parts": {"blank": [[0.0, 0.5, True]]}} if version == 2 else {}
    write_json(build.root / "word_timings.json", stored | parts | {"words": dict.fromkeys(TRANSCRIPTS, old)})
    timings = ensure_word_timings(build, Counting(), ONE)
    found = texts(timings)
    assert (found["text"], found["bare"], found["blank"]) == ("the jig", "jick", "one two three" if parts else "jick")
    assert "text" not in timings.suspect


def test_a_slip_in_a_short_utterance_or_in_spelling_is_not_suspect():
    assert suspect_wer(NORMALISED[:1], "won too", "en") is None
    assert suspect_wer(NORMALISED, "ones twos threes", "en") is None
    assert suspect_wer([], "one two three", "en") == 1.0


def test_only_what_items_need_is_made_and_stored_words_need_no_audio(build, aligned):
    assert ensure_word_timings(build, Counting(), ONE, [item("text")]).words.keys() == {"text"}
    whole = ensure_word_timings(build, Counting(), ONE)
    (build.root / "dry/all.flac").unlink()
    assert (ensure_word_timings(build, Counting(), ONE), len(aligned)) == (whole, 3)


@pytest.mark.parametrize(("error", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, RightVoiceError)])
def test_the_cache_serves_a_run_that_stopped_and_another_build(build, tmp_path, aligned, error, raised):
    with pytest.raises(raised):
        ensure_word_timings(build, Counting(fails=error), ONE)
    first = ensure_word_timings(build, resumed := Counting(), ONE)
    assert ensure_word_timings(make_build(tmp_path / "second"), resumed, ONE) == first
    assert (len(aligned), len(resumed.calls)) == (3, 1)


def test_the_fallback_takes_what_the_build_and_the_cache_cannot(build, tmp_path, aligned):
    (build.root / "word_timings.json").mkdir()  # unlike permissions, this stops root too
    (tmp_path / "cache").write_text("")
    first = ensure_word_timings(build, Counting(), ONE, fallback_dir=tmp_path / "scores")
    assert ensure_word_timings(build, again := Counting(), ONE, fallback_dir=tmp_path / "scores") == first
    assert (len(aligned), again.calls) == (3, [])


def test_a_damaged_file_is_made_again_and_a_newer_one_is_kept(build):
    path = build.root / "word_timings.json"
    path.write_text('{"format_version": 1, "wor')
    assert len(ensure_word_timings(build, Counting(), ONE).words) == 5
    path.write_text('{"format_version": 4}')
    with pytest.raises(RightVoiceError, match="Upgrade"):
        ensure_word_timings(build, Counting(), ONE)
    assert path.read_text() == '{"format_version": 4}'
