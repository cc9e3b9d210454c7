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
    return Build(root, root.name, (), SimpleNamespace())


def item(utterance):
    turn = SimpleNamespace(phrases=[SimpleNamespace(utterance=utterance)])
    return SimpleNamespace(turns=[turn])


@pytest.fixture
def build(tmp_path):
    return make_build(tmp_path / "first")


def test_words_are_split_by_utterance_and_suspects_are_listed(build):
    timings = ensure_word_timings(build, Counting(), ONE)
    assert timings.words["a0"] == (Word("one", 0.1, 0.4), Word("two", 0.8, 1.0))
    assert timings.words["b0"] == (Word("three", 0.0, 0.5),)
    assert timings.suspect == {"b3"}
    stored = json.loads((build.root / "word_timings.json").read_text())
    assert (stored["format_version"], stored["recogniser"], stored["suspect"]) == (1, "counting", {"b3": 1.0})


def test_stored_words_are_brought_to_todays_form_and_judged_again_without_being_rewritten(build):
    path = build.root / "word_timings.json"
    words = {"a0": [Word("這", 0, 0.2), Word("個", 0.2, 0.4), Word("問", 0.4, 0.6)], "b3": [Word("好", 0, 1)]}
    index = {name: DryUtterance("dry/gone.flac", 0.0, 1.0, "reader", "这个问") for name in words}
    write_json(build.root / "dry" / "index.json", index)
    header = {"format_version": 1, "build_id": build.id, "recogniser": "counting"}
    write_json(path, header | {"suspect": dict.fromkeys(words, 1.0), "words": words})
    before = path.read_bytes()
    timings = ensure_word_timings(build, Counting(language="zh", fail_after=0), ONE)
    assert timings.words["a0"] == (Word("这", 0, 0.2), Word("个", 0.2, 0.4), Word("问", 0.4, 0.6))
    assert (timings.suspect, path.read_bytes()) == ({"b3"}, before)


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
    path.write_text('{"format_version": 2}')
    with pytest.raises(RightVoiceError, match="Upgrade"):
        ensure_word_timings(build, Counting(), ONE)
    assert path.read_text() == '{"format_version": 2}'
