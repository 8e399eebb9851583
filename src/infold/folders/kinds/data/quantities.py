"""Reads a column of texts as numbers, however people and programs write them: "1,234.5", "1.234,5 €", "3Gi", "2m30s".

The whole column decides what its commas and units mean, since one value often cannot.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from math import isfinite
from typing import Literal

Quantity = int | float

_WRITTEN = re.compile(
    r"""(?P<sign>[-+−]?) (?P<currency>[$€£¥]?)[ ]?
    (?P<digits>-?(?:\d|(?=\.\d))(?:[\d.,]|['\ \xa0\u202f](?=\d{3}\b)){0,30}(?:[eE][-+]?\d{1,3})?)
    [ \xa0]?(?P<unit>[%$€£]|[A-Za-zµ/]{0,6})""",
    re.VERBOSE | re.ASCII,
)
_DECIMAL_COMMA = re.compile(r",(?:\d{1,2}|\d{4,})(?![\d.,])|\.\d{3},|(?<![\d,.])0,\d")
_GROUPED = re.compile(r"-?\d{1,3}(?:(?:_\d{2,3})*_\d{3})(?:\.\d*)?")
_WITH_DECIMAL_COMMA = str.maketrans(",.' \xa0\u202f", "._____")
_WITH_DECIMAL_POINT = str.maketrans(",' \xa0\u202f", "_____")
_SIZE_UNIT = re.compile(r"(?:(?P<prefix>[kKMGTP])(?P<binary>i)?)?B?")
_POWERS = {"K": 1, "M": 2, "G": 3, "T": 4, "P": 5}
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86_400, "y": 31_536_000}
_DURATION_PART = re.compile(r"(\d{1,15}(?:\.\d{1,15})?) ?(ns|us|µs|ms|s|m|h|d|y)", re.ASCII)
_DURATION = re.compile(rf"(?:{_DURATION_PART.pattern}){{1,5}}", re.ASCII)
_LARGEST_INTEGER = 2**63 - 1


@dataclass(frozen=True, slots=True)
class Notation:
    """How one column writes its numbers."""

    kind: Literal["plain", "size", "duration"] = "plain"  # Sizes are read without their prefix, durations as seconds.
    unit: str = ""  # Of a plain column: the one that its values share.
    has_decimal_comma: bool = False

    def read(self, text: str) -> Quantity | None:
        text = text.strip()
        if self.kind == "duration":
            return _seconds(text)
        written = _WRITTEN.fullmatch(text)
        if written is None:
            return None
        number = self._magnitude(written["digits"])
        if number is None:
            return None
        if written["sign"] in ("-", "−"):
            number = -number
        if self.kind == "size":
            return _scaled(number, written["unit"])
        return number if _unit_of(written) == self.unit or number == 0 else None

    def _magnitude(self, digits: str) -> Quantity | None:
        digits = digits.translate(_WITH_DECIMAL_COMMA if self.has_decimal_comma else _WITH_DECIMAL_POINT)
        if "_" in digits and not _GROUPED.fullmatch(digits):
            return None
        return plain_number(digits.replace("_", ""))


def plain_number(spelling: str) -> Quantity | None:
    """A number as JSON spells it. None if it is not finite, or is an integer too long to hold exactly."""
    try:
        if spelling.lstrip("-").isdigit():
            integer = int(spelling)
            return integer if abs(integer) <= _LARGEST_INTEGER else None
        number = float(spelling)
    except ValueError:
        return None
    return number if isfinite(number) else None


def notation_of(texts: Iterable[str]) -> Notation:
    """The notation that reads most of these texts. It may still read few or none of them."""
    stripped = [text.strip() for text in texts]
    written = [match for match in map(_WRITTEN.fullmatch, stripped) if match]
    has_decimal_comma = any(_DECIMAL_COMMA.search(match["digits"]) for match in written)
    units = Counter(_unit_of(match) for match in written if match["digits"] != "0")
    unit, sharing = units.most_common(1)[0] if units else ("", 0)

    durations = sum(1 for text in stripped if _DURATION.fullmatch(text))
    if durations > sharing:
        return Notation("duration")
    sizes = sum(count for one, count in units.items() if _SIZE_UNIT.fullmatch(one))
    if sizes > sharing:
        return Notation("size", has_decimal_comma=has_decimal_comma)
    return Notation("plain", unit, has_decimal_comma)


def _unit_of(written: re.Match[str]) -> str:
    return written["currency"] + written["unit"]


def _scaled(number: Quantity, unit: str) -> Quantity | None:
    size = _SIZE_UNIT.fullmatch(unit)
    if size is None:
        return None
    if not size["prefix"]:
        return number
    base = 1024 if size["binary"] else 1000
    scaled: Quantity = number * base ** _POWERS[size["prefix"].upper()]
    return round(scaled) if abs(scaled) < _LARGEST_INTEGER else float(scaled)


def _seconds(text: str) -> float | None:
    if text == "0":
        return 0.0
    if not _DURATION.fullmatch(text):
        return None
    return round(sum(float(amount) * _SECONDS[unit] for amount, unit in _DURATION_PART.findall(text)), 9)
