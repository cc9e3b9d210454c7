"""Each measure on a case that is small enough to work out on paper."""

from types import SimpleNamespace

import numpy as np
import pytest
from support.published import RATE, row_of, write_set

from rightvoice.dataset.build_folder import open_build
from rightvoice.recogniser.base import Word
from rightvoice.scoring.v1 import measures
from rightvoice.scoring.v1.measures import v1_tallies
from rightvoice.scoring.v1.words import normalised, reference_words, word_errors

TIMINGS = {
    "cat": [[0, 0.4, " The"], [0.4, 0.8, " cat"], [0.8, 1.2, " sat"], [1.2, 2.0, " down."]],
    "fox": [[0, 0.5, "Red"], [0.5, 1.0, "fox!"]],
    "sky": [[0, 0.4, "Blue"], [0.4, 0.8, "sky"], [0.9, 1.5, "above"]],
    "green": [[0, 0.4, "Green"]],
    "late": [[0, 0.3, "Twenty"], [0.3, 0.6, "six,"], [1.9, 2.5, "late"]],
}
PLACEMENTS = [
    {"role": "target", "utterance_id": "untimed", "start": 6.0, "seconds": 1.0, "text": "Don't stop"},
    {"role": "target", "utterance_id": "cat", "start": 1.0, "seconds": 1.5, "text": "The cat sat down."},
    {"role": "partner", "utterance_id": "fox", "start": 3.0, "seconds": 1.0, "text": "Red fox!"},
]
BYSTANDERS = [
    {"reader": 7, "start_s": 4.0, "pieces": [{"utterance_id": name, "seconds": 1.0} for name in ("sky", "green")]},
    {"reader": 8, "start_s": 8.0, "pieces": [{"utterance_id": "late", "seconds": 3.0}]},
]
SOUND = np.full(10 * RATE, 0.25, np.float32)


def heard(*middles):
    return [Word(text, middle_s - 0.05, middle_s + 0.05) for text, middle_s in middles]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    rows = [
        row_of("present", 10.0, PLACEMENTS, bystanders=BYSTANDERS),
        row_of("absent", 6.0, PLACEMENTS[1:], absent=True),
        row_of("brief", 4.0, [PLACEMENTS[1] | {"seconds": 0.9}], capture="call"),
    ]
    root = tmp_path_factory.mktemp("worked")
    names = ("mixture", "sample", "target", "partner", "others")
    write_set(root, rows, TIMINGS, lambda row: dict.fromkeys(names, SOUND[: int(row["window"]["length"] * RATE)]))
    return open_build(root)


@pytest.fixture(autouse=True)
def vad_hears_from_one_and_a_half_to_three_seconds(monkeypatch):
    monkeypatch.setattr(measures, "_speech_spans", lambda output: [(1.5, 3.0)])


def test_reference_words_are_those_that_are_played(build):
    target, others = reference_words(build["present"], build.shipped_timings)
    assert [word.text for word in target] == ["the", "cat", "sat", "do", "not", "stop"]
    assert [word.middle_s for word in target] == pytest.approx([1.2, 1.6, 2.0, 6.25, 6.25, 6.75])
    middles = {word.text: word.middle_s for word in others}
    assert middles == pytest.approx({"red": 3.25, "fox": 3.75, "blue": 4.2, "sky": 4.6, "green": 5.5, "26": 8.3})


def test_a_present_item_with_a_trimmed_placement_and_two_bystanders(build):
    hypothesis = heard(
        *[("The", 1.2), ("bat", 1.6), ("sat,", 2.0)],  # one substitution, and `down` was not played
        *[("red", 3.2), ("red", 3.4)],  # the partner said it once
        *[("above", 5.2), ("sky", 5.7)],  # trimmed away, and 1.1 s from the bystander's
        *[("don't", 6.2), ("green", 6.45), ("stop.", 6.8)],  # 0.95 s from the second piece, after its gap
        *[("26", 8.3), ("late", 9.9)],  # the second bystander's, and one of theirs past the item's end
    )
    assert v1_tallies(build["present"], build.shipped_timings, SOUND, hypothesis) == {
        "words_lost": (8, 6),
        "wrong_voice_per_100": (3, 6),
        "wrong_voice_per_min": (3, 10 / 60),
        "silent_words_per_min": (6, 7.5 / 60),
        # 50 frames hit, 25 too many and 75 missed.
        "activity_f1": (100, 200),
    }


def test_an_absent_item_has_no_target_though_its_placements_are_listed(build):
    hypothesis = [Word("the cat red", 0.0, 3.0)]  # a whole segment, whose last word is within 1 s of the partner's
    assert v1_tallies(build["absent"], build.shipped_timings, SOUND, hypothesis) == {
        "wrong_voice_per_min": (1, 0.1),
        "silent_words_per_min": (3, 0.1),
        "absent_words_per_min": (3, 0.1),
    }


@pytest.mark.parametrize("output", [SOUND[:159], 0 * SOUND, SOUND[:0]])
def test_an_empty_output_loses_every_word_and_has_no_voice(build, output):
    tallies = v1_tallies(build["present"], build.shipped_timings, output, heard(("you", 3)), ["dnsmos", "similarity"])
    assert tallies == {
        "words_lost": (6, 6),
        "wrong_voice_per_100": (0, 6),
        "wrong_voice_per_min": (0, 10 / 60),
        "silent_words_per_min": (0, 7.5 / 60),
        "activity_f1": (0, 125),
    }


def test_wrong_voice_words_pair_off_the_closest_first():
    """In order of time both would find a word. The closest pair leaves the two that are 1.8 s apart."""
    assert word_errors([], heard(("a", 1.0), ("a", 1.9)), heard(("a", 0.1), ("a", 1.1))).wrong_voice == 1
    assert word_errors(heard(("a", 1.0)), heard(("a", 1.0)), heard(("a", 1.0))).wrong_voice == 0


def test_voice_match_is_over_the_active_frames_joined_and_needs_a_second(build, monkeypatch):
    """The stand-in's vector is the sum of the first 1.5 s, and of the rest: (3, 2) for the target."""
    network = lambda voices: np.stack([voices[:, :24_000].sum(axis=1), voices[:, 24_000:].sum(axis=1)], axis=1)  # noqa: E731
    monkeypatch.setattr("rightvoice.speaker_encoders.load_encoder", {"ecapa": SimpleNamespace(network=network)}.get)
    first_turn_only = SOUND[: 5 * RATE]
    tallies = v1_tallies(build["present"], build.shipped_timings, first_turn_only, None, ["similarity-ecapa"])
    assert tallies == {"similarity-ecapa": pytest.approx((3 / 13**0.5, 1))}
    for item in (build["brief"], build["absent"]):
        assert v1_tallies(item, build.shipped_timings, SOUND, None, ["similarity-ecapa"]) == {}


def test_quality_is_of_the_whole_output_padded_to_the_item_at_its_own_level(build, monkeypatch):
    monkeypatch.setattr(measures, "p808", lambda samples: float(samples.mean()))
    for item, mean in ((build["present"], 0.2), (build["absent"], 0.25)):
        tallies = v1_tallies(item, build.shipped_timings, SOUND[: 8 * RATE], None, ["dnsmos"])
        assert tallies == {"quality": pytest.approx((mean, 1))}


def test_the_normaliser_is_whispers_own():
    theirs = pytest.importorskip("whisper.normalizers").EnglishTextNormalizer()
    text = "Um, Mr. Smith's cause was kinda grey (they say): he'd paid twenty-five dollars and ten cents, I dunno."
    words = normalised([Word(word, at, at + 1) for at, word in enumerate(text.split())])
    assert [word.text for word in words] == theirs(text).split()
    assert [word.middle_s for word in words] == sorted(word.middle_s for word in words)
