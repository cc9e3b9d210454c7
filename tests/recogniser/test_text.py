import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rightvoice.recogniser.base import Word
from rightvoice.recogniser.repairs import plausible, without_loops, wordless
from rightvoice.recogniser.text import normalise, normalise_timed
from rightvoice.recogniser.wav2vec2 import ctc_words


@pytest.mark.parametrize(
    ("language", "recognised", "written"),
    [
        ("en", "Mr. and Mrs. O\u2019Hara\u2014well-known!", "MISTER AND MISSUS O'HARA WELL KNOWN"),
        ("en", "In 1868, 1,200 men", "in eighteen sixty-eight one thousand two hundred men"),
        ("en", "the 21st, $5, 3.5%", "the twenty first five dollars three point five percent"),
        ("en", "'Today,' my neighbor said", "TO DAY MY NEIGHBOUR SAID"),
        ("de", "1.000 Straßen", "eintausend STRASSEN"),
        ("fr", "L\u2019e\u0301te\u0301, 2 fois", "l'été deux fois"),
        ("zh", "你好。世界", "你 好 世 界"),
    ],
)
def test_both_sides_come_out_alike(language, recognised, written):
    assert normalise(recognised, language) == normalise(written, language) != []


def test_marks_stay_in_their_words_and_unknown_numbers_stay_digits():
    assert normalise("नमस्ते दुनिया।", "hi") == ["नमस्ते", "दुनिया"]
    assert normalise("12", "haw") == ["12"]
    assert normalise("9" * 5000, "en") == ["nine"] * 5000


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text(max_size=20), st.sampled_from(["en", "de", "ja", "haw"]))
def test_normalising_twice_changes_nothing(text, language):
    once = normalise(text, language)
    assert normalise(" ".join(once), language) == once


def test_a_number_shares_its_time_and_punctuation_has_none():
    words = normalise_timed([Word(" 22,", 1.0, 1.9), Word(" ...", 1.9, 2.0)], "en")
    assert words == [Word("twenty", 1.0, 1.6), Word("two", 1.6, 1.9)]


@pytest.mark.parametrize("phrase", [[4], [4, 5], list(range(10, 30))])
def test_a_loop_is_kept_once(phrase):
    assert without_loops([1, *phrase * 9, 2]) == [1, *phrase, 2]
    assert without_loops([1, *phrase * 2, 2]) == [1, *phrase * 2, 2]


def test_words_crammed_into_no_time_go_but_a_quick_word_stays():
    quick = [Word(" I", 1.0, 1.0), Word(" see", 1.0, 1.3)]
    assert plausible([*quick, *[Word(" again", 30.0, 30.0)] * 3]) == quick


def test_wordless_stretches_include_both_ends():
    assert wordless([Word("a", 2, 3), Word("b", 3.5, 4), Word("c", 6, 7)], 0, 9, 1) == [(0, 2), (4, 6), (7, 9)]


def test_ctc_keeps_a_doubled_letter_only_across_a_blank():
    assert [word.text for word in ctc_words([*"SSE", "", *"EE||", "", *"|ME"])] == ["SEE", "ME"]
