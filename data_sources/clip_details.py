"""What a noise clip's details say: whether it may hold a voice or music, and whether its licence is open."""

import re

VOICE = re.compile(
    r"voices?|voiceover|vocals?|vocalist|vox|speech|speaks?|speaking|spoken|talks?|talking|talkers?|conversations?"
    r"|dialog(ue)?s?|chat|chatter|chatting|babble|walla|crowds?|people|announce(r|ments?)|narrat(ion|or)|whisper(s|ing)?"
    r"|shout(s|ing)?|scream(s|ing)?|yell(s|ing)?|cheer(s|ing)?|laugh(s|ing|ter)?|cry|crying|cough(s|ing)?|sneez(e|es|ing)"
    r"|singers?|singing|sung|choirs?|chant(s|ing)?|a?capp?ella|lyrics"
)
MUSIC = re.compile(r"music|musical|instrumentals?")
ONE_SOUND = re.compile(r"note|chord|hit|shot|oneshot|stab|single|multisample|scale|drone|tuning")

# A clip may be CC0 or CC BY, with no further condition.
LICENCE_URL = re.compile(
    r"(?:https?://)?(?:www\.)?creativecommons\.org/"
    r"(?:publicdomain/zero/1\.0|licenses/by/(?P<version>\d\.\d))(?:/(?:legalcode|deed)[.\w-]*)?/?"
)
CC0 = re.compile(r"(?:cc|creative commons) ?(?:0|zero)(?: 1\.0)?(?: universal)?")
CC_BY = re.compile(
    r"(?:cc ?by|(?:cc |creative commons )?attribution)(?: ?(?P<version>\d\.\d))?(?: international| unported)?"
)


def words(*texts: str) -> list[str]:
    """
    >>> words("cafe/PeopleTalking_02")
    ['cafe', 'people', 'talking']
    """
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", " ".join(texts)).casefold())


def mentions(pattern: re.Pattern[str], *texts: str) -> bool:
    return any(map(pattern.fullmatch, words(*texts)))


def open_licence(text: str) -> str | None:
    """The licence's usual name if it is allowed. The whole text must match: `by` is also the start of `by-nc`.

    >>> [open_licence(text) for text in ("cc-by-4.0", "CC0 1.0", "CC BY-NC 4.0")]
    ['CC BY 4.0', 'CC0', None]
    """
    text = text.strip().casefold()
    if url := LICENCE_URL.fullmatch(text):
        return f"CC BY {url['version']}" if url["version"] else "CC0"
    words = re.sub(r"[\s_\u2010-\u2015-]+", " ", text)
    if named := CC_BY.fullmatch(words):
        return f"CC BY {named['version']}" if named["version"] else "CC BY"
    return "CC0" if CC0.fullmatch(words) else None
