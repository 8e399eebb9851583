"""Reads a column of dates that are not written year first, so that they compare and sort rightly as ISO text."""

import re
from collections.abc import Sequence
from datetime import datetime
from itertools import product

_MAY_BE_DATE = re.compile(r"(?=.*\d{4})(?:\d{1,4}[./ -]|[A-Za-z]{3,9} \d).{4,30}")
_DATES = (
    *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d", "%Y.%m.%d"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d/%b/%Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", ":%H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def formats_of(texts: Sequence[str]) -> list[str]:
    """Each format that reads all of the texts. There are two if nothing tells the day from the month."""
    if not texts or not all(map(_MAY_BE_DATE.fullmatch, texts)):
        return []
    formats = (date + time for date, time in product(_DATES, _TIMES))
    fitting = [format for format in formats if all(as_iso(text, format) for text in texts)]
    by_reading = {tuple(as_iso(text, format) for text in texts): format for format in fitting}
    return list(by_reading.values())


def as_iso(text: str, format: str) -> str | None:
    try:
        moment = datetime.strptime(text, format)
    except ValueError:
        return None
    return moment.isoformat(" ") if "%M" in format else moment.date().isoformat()
