"""A reader's sex, as tables spell it."""

from typing import Literal

from rightvoice.util.tables import fold

SEXES: dict[str, Literal["female", "male"]] = {
    **dict.fromkeys(("f", "female", "woman", "w", "femalefeminine"), "female"),
    **dict.fromkeys(("m", "male", "man", "malemasculine"), "male"),
}


def read_sex(text: str) -> Literal["female", "male"] | None:
    return SEXES.get(fold(text))
