"""Finds the few texts, among many of one form, whose date is not like the others'."""

import re
from collections import Counter
from collections.abc import Sequence

MONTHS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"

_DATE = re.compile(
    r"(?<![\d.])(?:\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.]\d{4}|(?:19|20)\d\d[01]\d[0-3]\d(?=[T ]\d\d)"
    rf"|\d\d?[-/ ](?:{MONTHS})[-/ ]\d{{4}}|(?:{MONTHS}) [ \d]?\d\b(?:, \d{{4}})?|^[IWEF][01]\d[0-3]\d )"
)
_YEAR = re.compile(r"\d{4}")
_REACH = 80  # Characters. A date further in is part of the message.
_NONE = "\0"  # The date of a text that has none.
_FEW = 5  # Where more dates than this are rare, none is.


def odd(texts: Sequence[str]) -> list[int]:
    """The index of the first text of each rare day and each rare year."""
    if len(texts) < 3 or not _DATE.search(texts[0], 0, _REACH):
        return []
    days = []
    day = _NONE
    for text in texts:
        if day not in text:  # Far cheaper than a search, and the date seldom changes.
            found = _DATE.search(text, 0, _REACH)
            day = found[0] if found else _NONE
        days.append(day)
    year_of = {day: "".join(_YEAR.findall(day)[:1]) for day in set(days)}
    if len(year_of) == 1:
        return []
    return _rare(days) + _rare([year_of[day] for day in days])


def _rare(values: list[str]) -> list[int]:
    counts = Counter(values)
    most = max(counts.values())
    rare = [value for value, count in counts.items() if count * min(10, len(values) - 1) <= most]
    return [values.index(value) for value in rare] if len(rare) <= _FEW else []
