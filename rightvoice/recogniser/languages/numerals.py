"""Digits, and the signs that go with them, as the words that are said."""

import re
from functools import partial

from num2words import num2words

_ENGLISH_NUMBER = re.compile(r"([$£€])?(\d{1,3}(?:,\d{3})+|\d+|(?<![\w.])(?=\.\d))(?:\.(\d+))?(?:(st|nd|rd|th)\b)?")
_CURRENCIES = {"$": "dollar", "£": "pound", "€": "euro"}
_SIGNS = {
    "en": {"%": "percent", "&": "and"},
    "de": {"%": "prozent", "€": "euro"},
    "es": {"%": "por ciento", "€": "euros"},
    "fr": {"%": "pour cent", "€": "euros"},
}
# Of the languages that num2words knows, these write a decimal point. The others write a comma.
_DECIMAL_POINT = frozenset({"am", "ar", "bn", "cy", "fa", "he", "hi", "ja", "kn", "ko", "te", "th", "yue", "zh"})
_LONGEST_NUMBER = 12


def spell_numbers(text: str, language: str) -> str:
    """Digits stay digits in a language that num2words lacks.

    >>> spell_numbers("4,9 %", "de").split()
    ['vier', 'Komma', 'neun', 'prozent']
    """
    for sign, word in _SIGNS.get(language, {}).items():
        text = text.replace(sign, f" {word} ")
    if language == "en":
        return _ENGLISH_NUMBER.sub(_spell_english, re.sub(r"(?<=\d):00\b", "", text))
    point, thousands = (r"\.", ",") if language in _DECIMAL_POINT else (",", r"\.")
    text = re.sub(rf"(?<=\d){thousands}(?=\d{{3}}(?!\d))", "", text)
    text = re.sub(rf"(?<![\d.,])(\d{{1,9}}){point}(\d{{1,6}})(?![.,]?\d)", partial(_spell_decimal, language), text)
    text = re.sub(r"(?<=\d)[.,](?=\d{3}\b)", "", text)
    return re.sub(r"\d+", lambda match: f" {_spell(match[0], language)} ", text)


def _spell_decimal(language: str, match: re.Match[str]) -> str:
    try:
        return f" {num2words(float(f'{match[1]}.{match[2]}'), lang=language)} "
    except (NotImplementedError, ArithmeticError, LookupError, TypeError, ValueError):
        return match[0]


def _spell_english(match: re.Match[str]) -> str:
    currency, whole, decimals, ordinal = match.groups()
    is_year = len(whole) == 4 and 1100 <= int(whole) < 2100 and not (currency or decimals)
    form = "ordinal" if ordinal else "year" if is_year else "cardinal"
    words = [_spell(whole.replace(",", ""), "en", form)] if whole else []
    if decimals:
        words += ["point", *(_spell(digit, "en") for digit in decimals)]
    if currency:
        words.append(_CURRENCIES[currency] + ("" if whole == "1" and not decimals else "s"))
    return f" {' '.join(words)} "


def _spell(digits: str, language: str, form: str = "cardinal") -> str:
    if len(digits) > _LONGEST_NUMBER:
        return " ".join(_spell(digit, language) for digit in digits)
    try:
        return num2words(int(digits), lang=language, to=form)
    except (NotImplementedError, ArithmeticError, LookupError):
        return digits
