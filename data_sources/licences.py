"""The licences a background clip may have: CC0 and CC BY, with no further condition."""

import re

URL = re.compile(
    r"(?:https?://)?(?:www\.)?creativecommons\.org/"
    r"(?:publicdomain/zero/1\.0|licenses/by/(?P<version>\d\.\d))(?:/(?:legalcode|deed)[.\w-]*)?/?"
)
CC0 = re.compile(r"(?:cc|creative commons) ?(?:0|zero)(?: 1\.0)?(?: universal)?")
CC_BY = re.compile(
    r"(?:cc ?by|(?:cc |creative commons )?attribution)(?: ?(?P<version>\d\.\d))?(?: international| unported)?"
)


def open_licence(text: str) -> str | None:
    """The licence's usual name if it is allowed. The whole text must match: `by` is also the start of `by-nc`.

    >>> [open_licence(text) for text in ("cc-by-4.0", "CC0 1.0", "CC BY-NC 4.0")]
    ['CC BY 4.0', 'CC0', None]
    """
    text = text.strip().casefold()
    if url := URL.fullmatch(text):
        return f"CC BY {url['version']}" if url["version"] else "CC0"
    words = re.sub(r"[\s_\u2010-\u2015-]+", " ", text)
    if named := CC_BY.fullmatch(words):
        return f"CC BY {named['version']}" if named["version"] else "CC BY"
    return "CC0" if CC0.fullmatch(words) else None
