"""What a clip's name, label or tags say about it, where nothing better does."""

import re

VOICE = re.compile(
    r"voices?|voiceover|vocals?|vocalist|vox|speech|speaks?|speaking|spoken|talks?|talking|talkers?|conversations?"
    r"|dialog(ue)?s?|chat|chatter|chatting|babble|walla|crowds?|people|announce(r|ments?)|narrat(ion|or)|whisper(s|ing)?"
    r"|shout(s|ing)?|scream(s|ing)?|yell(s|ing)?|cheer(s|ing)?|laugh(s|ing|ter)?|cry|crying|cough(s|ing)?|sneez(e|es|ing)"
    r"|singers?|singing|sung|choirs?|chant(s|ing)?|a?capp?ella|lyrics"
)
MUSIC = re.compile(r"music|musical|instrumentals?")
ONE_SOUND = re.compile(r"note|chord|hit|shot|oneshot|stab|single|multisample|scale|drone|tuning")


def words(*texts: str) -> list[str]:
    """
    >>> words("cafe/PeopleTalking_02")
    ['cafe', 'people', 'talking']
    """
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", " ".join(texts)).casefold())


def mentions(pattern: re.Pattern[str], *texts: str) -> bool:
    return any(map(pattern.fullmatch, words(*texts)))
