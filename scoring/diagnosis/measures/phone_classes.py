"""Classes of English phones, in ARPAbet and in the IPA of the Montreal Forced Aligner's dictionaries."""

import unicodedata
from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True)
class PhoneClass:
    """Level is measured in `band_hz`, where the class has its energy and a vowel's reverberation has least."""

    title: str
    arpabet: str = ""
    ipa: str = ""
    band_hz: tuple[int, int] = (100, 8_000)
    sibilant: bool = False
    burst: bool = False


VOWELS = "vowels"
ONSETS = "onsets"
ENDINGS = "endings"

CLASSES = {
    VOWELS: PhoneClass(
        "vowels",
        "AA AE AH AO AW AX AY EH ER EY IH IY OW OY UH UW",
        "a e i o u æ ɐ ɑ ɒ ɔ ə ɚ ɛ ɜ ɝ ɪ ʉ ʊ ʌ",  # noqa: RUF001
        (100, 3_400),
    ),
    "s_z": PhoneClass("/s z/", "S Z", "s z", (3_500, 8_000), sibilant=True),
    "sh_zh": PhoneClass("/sh zh ch j/", "SH ZH CH JH", "ʃ ʒ tʃ dʒ", (2_000, 8_000), sibilant=True),
    "f_th": PhoneClass("/f th h/", "F TH HH", "f θ h ç", (1_000, 8_000)),
    "v_dh": PhoneClass("/v dh/", "V DH", "v ð ʋ"),  # noqa: RUF001
    "p_t_k": PhoneClass("/p t k/", "P T K", "p t k c ʈ", (1_000, 8_000), burst=True),
    "b_d_g": PhoneClass("/b d g/", "B D G", "b d g ɡ ɟ ɖ", burst=True),  # noqa: RUF001
    "nasals": PhoneClass("/m n ng/", "M N NG", "m n ŋ ɲ ɱ", (100, 3_400)),
    "approximants": PhoneClass("/l r w y/", "L R W Y", "l ɫ ʎ ɹ r w j", (100, 3_400)),
    # By place in the turn. These count in no other class, or a late gate would look like lost /dh/.
    ONSETS: PhoneClass("turn onsets"),
    ENDINGS: PhoneClass("turn endings"),
}

_BY_SYMBOL = {symbol: key for key, each in CLASSES.items() for symbol in f"{each.arpabet} {each.ipa}".split()}


@cache
def class_of(phone: str) -> str | None:
    """`None` for silence, noise and unknown symbols. Stress, length and other diacritics do not count.

    >>> [class_of(phone) for phone in ("AH0", "tʰ", "aj", "tʃ", "sil", "spn", "")]
    ['vowels', 'p_t_k', 'vowels', 'sh_zh', None, None, None]
    """
    plain = "".join(letter for letter in phone if unicodedata.category(letter) in ("Lu", "Ll", "Lo"))
    if plain in _BY_SYMBOL:
        return _BY_SYMBOL[plain]
    return VOWELS if len(plain) == 2 and plain.islower() and _BY_SYMBOL.get(plain[0]) == VOWELS else None
