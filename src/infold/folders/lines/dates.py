"""The dates in many texts of one form: their order, the days that they span, and which are odd."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import date
from itertools import accumulate, pairwise

MONTHS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"

_DATE = re.compile(
    r"(?<![\d.])(?:\d{4}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.]\d{4}|(?:19|20)\d\d[01]\d[0-3]\d(?=[T ]\d\d)"
    rf"|\d\d?[-/ ](?:{MONTHS})[-/ ]\d{{4}}|(?:{MONTHS}) [ \d]?\d\b(?:, \d{{4}})?|^[IWEF][01]\d[0-3]\d )"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.]++(?P<zone>Z|[-+][\d:]++)?)?")
_YEAR = re.compile(r"\d{4}")
_REACH = 80  # Characters. A date further in is part of the message.
_NONE = "\0"  # The date of a text that has none.
_FEW = 5  # If more dates than this are rare, none of them counts as odd.


def of(text: str) -> str:
    """The date near the start of a text, as it is written. Empty if there is none."""
    found = _DATE.search(text, 0, _REACH)
    return found[0] if found else ""


def in_order(texts: Sequence[str]) -> list[str]:
    """The texts from earliest to latest, if all are ISO dates in one time zone. Otherwise empty."""
    zones = set()
    for text in texts:
        found = _ISO.fullmatch(text)
        if found is None:
            return []
        zones.add(found["zone"])
    return sorted(texts) if len(zones) == 1 else []


def days_passed(texts: Sequence[str]) -> list[int]:
    """For each text, the days since the first."""
    if not of(texts[0]):
        return [0] * len(texts)
    steps = (_days_between(earlier, later) for earlier, later in pairwise(_of_each(texts)))
    return list(accumulate(steps, initial=0))


def _days_between(earlier: str, later: str) -> int:
    if earlier == later:
        return 0
    try:
        return (date.fromisoformat(later.replace("/", "-")) - date.fromisoformat(earlier.replace("/", "-"))).days
    except ValueError:
        return 1  # Other spellings may lack the year or swap day and month. The next day is the least it can be.


def _of_each(texts: Sequence[str]) -> list[str]:
    days = []
    day = _NONE
    for text in texts:
        if day not in text:  # Far cheaper than a search, and the date seldom changes.
            day = of(text) or _NONE
        days.append(day)
    return days


def odd(texts: Sequence[str]) -> list[int]:
    """The index of the first text of each rare day and each rare year."""
    if len(texts) < 3 or not of(texts[0]):
        return []
    days = _of_each(texts)
    year_of = {day: "".join(_YEAR.findall(day)[:1]) for day in set(days)}
    if len(year_of) == 1:
        return []
    return _rare(days) + _rare([year_of[day] for day in days])


def _rare(values: list[str]) -> list[int]:
    counts = Counter(values)
    most = max(counts.values())
    rare = [value for value, count in counts.items() if count * min(10, len(values) - 1) <= most]
    return [values.index(value) for value in rare] if len(rare) <= _FEW else []
