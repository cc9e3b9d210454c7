import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rightvoice.recogniser.base import Word
from rightvoice.recogniser.text import normalise, normalise_timed
from rightvoice.recogniser.wav2vec2 import ctc_words
from rightvoice.recogniser.whisper.repairs import plausible, without_loops, wordless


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
        ("en", "$5 million, £1 billion", "five million dollars one billion pounds"),
        ("en", "$2.5 million dollars, €20", "two point five million dollars twenty euros"),
        ("en", "1990s, '60s, 1800's", "nineteen nineties sixties eighteen hundreds"),
        ("en", "10 per cent of .5", "ten percent of point five"),
        ("en", "The centre's travelled archaeology", "the center's traveled archeology"),
        ("en", "Mhm.", "mm-hmm"),
        ("en-US", "Dr. Grey's 3rd", "doctor gray's third"),
        ("de", "4,9 %", "vier Komma neun Prozent"),
        ("de_AT", "3,141 und 1.000,5", "drei Komma eins vier eins und eintausend Komma fünf"),
        ("fr", "2,5", "deux virgule cinq"),
        ("ja", "1,000と4.5", "千と四点五"),
        ("zh-CN", "他們看著這個問題", "他们看着这个问题"),
    ],
)
def test_both_sides_come_out_alike(language, recognised, written):
    assert normalise(recognised, language) == normalise(written, language) != []


def test_back_channels_and_different_words_are_kept_apart():
    assert normalise("Mm-hmm. Uh, yeah, um, uh-huh", "en") == ["mm", "hmm", "uh", "yeah", "um", "uh", "huh"]
    assert normalise("John's cause", "en") == ["john's", "cause"]
    assert normalise("4,9", "de") != normalise("49", "de")
    assert normalise("1,2,3", "de") == ["eins", "zwei", "drei"]


def in_a_row(pieces, start_s=1.0):
    return [Word(piece, start_s + n / 4, start_s + (n + 1) / 4) for n, piece in enumerate(pieces)]


@pytest.mark.parametrize(
    ("language", "pieces", "said"),
    [
        ("en", [" $70", ",000"], "seventy thousand dollars"),
        ("en", ["$", "70", ",000"], "seventy thousand dollars"),
        ("en", [" o", "'clock"], "o'clock"),
        ("en", ["O", "\u2019Hara", "did", "n't"], "o'hara didn't"),
        ("en", [" un", "like", "ly", " 3", ".5", "%"], "unlikely three point five percent"),
        ("en", ["\u2581un", "like", "\u2581us"], "unlike us"),
        ("en", ["get", "'em", "in", "2", "3"], "get em in two three"),
        ("de", ["4", ",9"], "vier komma neun"),
        ("fr", ["l", "'été"], "l'été"),
    ],
)
def test_pieces_are_joined_and_then_normalised(language, pieces, said):
    words = normalise_timed(in_a_row(pieces), language)
    assert [word.text for word in words] == said.split()
    assert (words[0].start_s, words[-1].end_s) == (1.0, 1.0 + len(pieces) / 4)


def test_characters_keep_their_own_times():
    assert normalise_timed([Word(" 這", 1, 1.1), Word("個", 1.1, 2)], "zh") == [Word("这", 1, 1.1), Word("个", 1.1, 2)]


TRICKY = "$5 5 million dollars 1990s ninety s o oh 'clock clock per cent twenty one 2 ,000 mhm uh centre and".split()  # noqa: SIM905
PHRASES = st.lists(st.sampled_from(TRICKY), max_size=8)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(PHRASES, PHRASES)
def test_a_phrase_reads_alike_cut_or_whole_timed_or_not_and_once_or_twice(first, second):
    before, after = in_a_row(first), in_a_row(second, 1.35 + len(first) / 4)
    whole = normalise_timed(before + after, "en")
    assert whole == normalise_timed(before, "en") + normalise_timed(after, "en")
    assert normalise_timed(whole, "en") == whole
    assert [word.text for word in normalise_timed(before, "en")] == normalise(" ".join(first), "en")


def test_every_respelling_is_final():
    from whisper_normalizer.english import EnglishSpellingNormalizer

    chinese = "".join(map(chr, range(0x4E00, 0xA000)))
    for text, language in ((" ".join(EnglishSpellingNormalizer().mapping), "en"), (chinese, "zh")):
        once = normalise(text, language)
        assert normalise(" ".join(once), language) == once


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


def test_a_sign_that_is_said_is_kept_and_punctuation_is_not():
    assert [word.text for word in plausible(in_a_row([" 4,9", " %", " -"]))] == [" 4,9", " %"]


def test_wordless_stretches_include_both_ends():
    assert wordless([Word("a", 2, 3), Word("b", 3.5, 4), Word("c", 6, 7)], 0, 9, 1) == [(0, 2), (4, 6), (7, 9)]


def test_ctc_keeps_a_doubled_letter_only_across_a_blank():
    assert [word.text for word in ctc_words([*"SSE", "", *"EE||", "", *"|ME"])] == ["SEE", "ME"]
