"""Status flags after numbers, as statistical offices write them: 103.2 p, 98.1 (e) or 4.5*."""

import re
from collections.abc import Sequence

_FLAG = re.compile(
    r"(?<=\d)(?: +(?!bn$)(?=[a-z])b?c?d?e?f?n?p?r?s?u?z?| ?\([a-zA-Z]\)| ?(?:\*{1,3}|[†‡]))$"
)
"""The letters are Eurostat's flags, in their order. Multipliers such as k and m do not match."""
_TIME_UNITS = {"d", "s"}


def has_flags(texts: Sequence[str]) -> bool:
    """Return whether some of `texts` end in a flag, rather than all in a unit."""
    matches = [_FLAG.search(text) for text in texts if any(map(str.isdigit, text))]
    flags = {match[0].strip() for match in matches if match}
    if any(text[-1].isdigit() for text in texts if text):
        return bool(flags)
    return all(matches) and len(flags) > 1 and flags != _TIME_UNITS


def strip_flags(texts: Sequence[str]) -> list[str]:
    return [_FLAG.sub("", text) for text in texts]
