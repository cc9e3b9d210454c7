import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pytest

from rightvoice.audio import SAMPLE_RATE, write_pcm
from rightvoice.dataset.items import Build
from rightvoice.dataset.manifest import DryUtterance
from rightvoice.dataset.utterance_parts import part_spans
from rightvoice.dataset.word_timings import ensure_word_timings, suspect_wer
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word
from rightvoice.util.files import write_json
from rightvoice.util.jobs import Workers

ONE = Workers(1)
HEARD = [Word("one", 0.1, 0.4), Word("two", 0.8, 1.1), Word("three", 1.3, 1.9)]


@dataclass
class Counting:
    identity: str = "counting"
    language: str = "en"
    device: str = "cpu"
    fail_after: int = 99
    calls: list = field(default_factory=list)

    def transcribe(self, samples):
        if len(self.calls) == self.fail_after:
            raise KeyboardInterrupt
        self.calls.append(float(samples[0]))
        time.sleep(0.02)
        return HEARD


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RIGHTVOICE_CACHE", str(tmp_path / "cache"))


def make_build(root):
    """Four files, each with utterances a and b. The last one's b has another transcript than what is heard."""
    index = {}
    (root / "dry").mkdir(parents=True)
    for number in range(4):
        file = f"dry/{root.name}-{number}.flac"
        write_pcm(root / file, np.full(3 * SAMPLE_RATE, number + 1, np.int16), "FLAC")
        index[f"a{number}"] = DryUtterance(file, 0.0, 1.0, "reader", "One, 2!")
        index[f"b{number}"] = DryUtterance(file, 1.4, 1.6, "reader", "not at all alike" if number == 3 else None)
    write_json(root / "dry" / "index.json", index)
    return Build(root, root.name, tuple(map(item, index)), SimpleNamespace())


def item(utterance, start_s=0.1, end_s=0.9):
    phrase = SimpleNamespace(utterance=utterance, source_start_s=start_s, source_end_s=end_s)
    return SimpleNamespace(kind="clip", turns=[SimpleNamespace(phrases=[phrase])])


@pytest.fixture
def build(tmp_path):
    return make_build(tmp_path / "first")


def test_words_are_split_by_utterance_and_suspects_are_listed(build):
    timings = ensure_word_timings(build, Counting(), ONE)
    assert timings.words["a0"] == (Word("one", 0.1, 0.4), Word("two", 0.8, 1.0))
    assert timings.words["b0"] == (Word("three", 0.0, 0.5),)
    assert timings.suspect == {"b3": 1.0}
    assert [timings.of(item(name))[1] for name in ("a3", "b3")] == [set(), {"b3"}]
    stored = json.loads((build.root / "word_timings.json").read_text())
    assert (stored["format_version"], stored["recogniser"], stored["suspect"]) == (2, "counting", {"b3": 1.0})


def test_a_slip_in_a_short_utterance_is_not_suspect():
    assert suspect_wer(HEARD[:1], "won too", "en") is None
    assert suspect_wer([], "one two three", "en") == 1.0


def test_only_what_items_need_is_made_and_stored_words_need_no_audio(build):
    recogniser = Counting()
    assert ensure_word_timings(build, recogniser, ONE, [item("a1")]).words.keys() == {"a1", "b1"}
    whole = ensure_word_timings(build, recogniser, ONE)
    for file in build.root.glob("dry/*.flac"):
        file.unlink()
    assert ensure_word_timings(build, recogniser, ONE) == whole
    assert len(recogniser.calls) == 4


def test_the_cache_serves_an_interrupted_run_and_another_build_but_not_another_recogniser(build, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        ensure_word_timings(build, Counting(fail_after=3), ONE)
    resumed, other = Counting(), Counting("other")
    first = ensure_word_timings(build, resumed, ONE)
    assert ensure_word_timings(make_build(tmp_path / "second"), resumed, ONE) == first
    ensure_word_timings(build, other, ONE)
    assert (len(resumed.calls), len(other.calls)) == (1, 4)
    assert json.loads((build.root / "word_timings.json").read_text())["recogniser"] == "other"


def test_callers_at_once_share_the_work(build):
    recogniser = Counting()
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: ensure_word_timings(build, recogniser, ONE), range(3)))
    assert results[0] == results[1] == results[2] and len(results[0].words) == 8
    assert len(recogniser.calls) == 4


def test_the_fallback_takes_what_the_build_and_the_cache_cannot(build, tmp_path):
    (build.root / "word_timings.json").mkdir()  # unlike permissions, this stops root too
    (tmp_path / "cache").write_text("")
    first = ensure_word_timings(build, Counting(), ONE, fallback_dir=tmp_path / "scores")
    assert ensure_word_timings(build, Counting(fail_after=0), ONE, fallback_dir=tmp_path / "scores") == first


def test_a_damaged_file_is_made_again_and_a_newer_one_is_kept(build):
    path = build.root / "word_timings.json"
    path.write_text('{"format_version": 1, "wor')
    assert len(ensure_word_timings(build, Counting(), ONE).words) == 8
    path.write_text('{"format_version": 3}')
    with pytest.raises(RightVoiceError, match="Upgrade"):
        ensure_word_timings(build, Counting(), ONE)
    assert path.read_text() == '{"format_version": 3}'


SENTENCES = ["a b c d", "e f g h", "i j k l", "m n o p"]


@dataclass
class ByLevel:
    """Takes batches. A tone's level says which of the sentences it is."""

    identity: str = "by level"
    language: str = "en"
    device: str = "cpu"
    heard: list = field(default_factory=list)

    def transcribe_many(self, audios):
        numbers = [round(samples.max() * 32768 / 1000) - 1 for samples in audios]
        self.heard += numbers
        return [[Word(text, 0.5 + n / 2, 0.9 + n / 2) for n, text in enumerate(SENTENCES[k].split())] for k in numbers]


def long_utterance(root, transcript):
    """Four sentences of 3 s, each followed by a pause of 0.3 s."""
    (root / "dry").mkdir(parents=True)
    sentences = [np.pad(np.full(3 * SAMPLE_RATE, 1000 * (n + 1), np.int16), (0, 4800)) for n in range(4)]
    write_pcm(root / "dry" / "u.flac", np.concatenate(sentences), "FLAC")
    write_json(root / "dry" / "index.json", {"u": DryUtterance("dry/u.flac", 0.0, 13.2, "reader", transcript)})
    return Build(root, root.name, (), SimpleNamespace())


def sentence(number):
    """Cut as the builder does, a little out in the pauses."""
    return item("u", max(0, 3.3 * number - 0.06), 3.3 * number + 3.07)


def texts(timings, of):
    return " ".join(word.text for word in timings.of(of)[0]["u"])


@pytest.mark.parametrize("transcript", [" ".join(SENTENCES), None])
def test_only_the_parts_that_are_cut_from_are_heard_and_later_ones_are_added(tmp_path, transcript):
    build, recogniser = long_utterance(tmp_path / "set", transcript), ByLevel()
    first = ensure_word_timings(build, recogniser, ONE, [sentence(2)])
    assert (recogniser.heard, texts(first, sentence(2))) == ([2], "i j k l")
    assert 6.3 < first.words["u"][0].start_s - 0.5 < 6.6
    ensure_word_timings(build, recogniser, ONE, [sentence(0)])
    (build.root / "dry" / "u.flac").unlink()
    stored = ensure_word_timings(build, recogniser, ONE, [sentence(0), sentence(2)])
    assert (recogniser.heard, stored.of(sentence(2))) == ([2, 0], first.of(sentence(2)))


def test_a_mislabelled_utterance_is_heard_whole_and_is_suspect(tmp_path):
    build, recogniser = long_utterance(tmp_path / "set", "quite other words are written down for this one"), ByLevel()
    assert ensure_word_timings(build, recogniser, ONE, [sentence(1)]).of(sentence(1))[1] == {"u"}
    assert sorted(recogniser.heard) == [0, 1, 2, 3]


def test_one_misheard_part_does_not_make_its_utterance_suspect(tmp_path):
    build = long_utterance(tmp_path / "set", "a b c d w x y z i j k l m n o p")
    assert ensure_word_timings(build, ByLevel(), ONE, [sentence(1)]).of(sentence(1))[1] == set()


def test_an_items_reference_does_not_depend_on_the_other_items(tmp_path):
    """Only the first sentence is in the transcript, so the second item has the utterance heard whole and suspect."""
    transcript = "a b c d and then a long run of quite other words than those"
    alone = ensure_word_timings(long_utterance(tmp_path / "one", transcript), ByLevel(), ONE, [sentence(0)])
    build = long_utterance(tmp_path / "two", transcript)
    for _ in ("made", "stored"):
        both = ensure_word_timings(build, ByLevel(), ONE, [sentence(3), sentence(0)])
        assert both.of(sentence(0)) == alone.of(sentence(0))
        assert (both.of(sentence(0))[1], both.of(sentence(3))[1]) == (set(), {"u"})


@pytest.mark.parametrize("length_s", [0.005, 1, 4.2, 47.003])
def test_parts_cover_an_utterance_with_no_pause_in_lengths_that_are_quick_to_hear(length_s):
    samples = np.random.default_rng(0).normal(0, 0.1, round(length_s * SAMPLE_RATE)).astype(np.float32)
    starts_s, ends_s = zip(*part_spans(samples), strict=True)
    assert (starts_s[0], starts_s[1:], ends_s[-1]) == (0, ends_s[:-1], length_s)
    assert max(np.subtract(ends_s, starts_s)) <= 11.01
