"""Gives a column its type, from its values. Filters and SQL both compare what this module makes of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from infold.folders.kinds.data import quantities
from infold.folders.kinds.data.quantities import Notation, Quantity
from infold.folders.unfold import moments
from infold.folders.unfold.answers import counted
from infold.folders.unfold.records import Number, as_json, spelt

Cell = None | int | float | str

_BLANKS = frozenset({"", "-", "--", "—", "?", "n/a", "na", "nan", "null", "none", "nil", "<none>", "<unknown>"})
_TRUTHS = {"true": 1, "false": 0}
_MOSTLY = 0.8
# Read as numbers, a postcode would lose its zero, and version 1.10 would come before 1.9.
_CODE = re.compile(r"0\d+|\+\d{8,}|\d{19,}")
_VERSION_NAME = re.compile(r"version|^(tag|release|ver)$", re.IGNORECASE)
_MOMENT = re.compile(r"\d{4}-\d\d(?:-\d\d|$)|\d\d:\d\d")


@dataclass(frozen=True, slots=True)
class Type:
    kind: Literal["number", "boolean", "moment", "text"]  # A moment is a date or time, which sorts as text does.
    example: str = ""
    notation: Notation = field(default_factory=Notation)
    remark: str = ""  # What a reader must know about how the values were read.
    date_format: str = ""  # Of a moment that is not written as ISO has it.

    def cell(self, value: Any) -> Cell:
        if value is None:
            return None
        if self.kind == "number":
            return _number(value, self.notation)
        if self.kind == "boolean":
            return _TRUTHS.get(spelt(value).lower())
        if self.date_format:
            return moments.as_iso(spelt(value), self.date_format)
        if self.kind == "moment" and _is_blank(value):
            return None
        return str(spelt(value))

    def number_in(self, typed: str) -> Quantity | None:
        """A number in a query, which may have a unit as the column's do."""
        plain = quantities.plain_number(typed)
        if plain is not None:
            return plain
        for notation in (self.notation, *_notations_for(typed)):
            number = notation.read(typed)
            one_unit = notation.read(f"1{self.notation.unit}") if notation != self.notation else 1
            if number is not None and one_unit:
                return number / one_unit
        return None


def type_of(name: str, values: Sequence[Any]) -> Type:
    present = [value for value in values if not _is_blank(value)]
    if not present:
        return Type("text")
    example = spelt(present[0])[:40]
    if all(isinstance(value, bool | str) and spelt(value).lower() in _TRUTHS for value in present):
        return Type("boolean", example)
    if all(isinstance(value, str) and _MOMENT.match(value) for value in present):
        return Type("moment", example)

    texts = list(dict.fromkeys(value for value in present if type(value) is str))
    if date_formats := moments.formats_of(texts):
        return _of_dates(name, texts[0], date_formats)
    if any(_CODE.fullmatch(text) for text in texts) or (texts and _VERSION_NAME.search(name)):
        return Type("text", example)
    notation = quantities.notation_of(texts)
    others = [value for value in present if _number(value, notation) is None]
    has_long_integers = any(isinstance(value, Number) and value.lstrip("-").isdigit() for value in others)
    if has_long_integers or len(others) > (1 - _MOSTLY) * len(present):
        return Type("text", example)
    return Type("number", example, notation, _remark(name, notation, texts, others))


def is_moment(text: str) -> bool:
    return _MOMENT.match(text) is not None


def _of_dates(name: str, example: str, formats: list[str]) -> Type:
    if len(formats) > 1:
        return Type("text", example, remark=f"nothing in {name} tells the day from the month")
    remark = f"in {name}, {as_json(example)} is read as {moments.as_iso(example, formats[0])}"
    return Type("moment", example, remark=remark, date_format=formats[0])


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in _BLANKS)


def _number(value: Any, notation: Notation) -> Quantity | None:
    if isinstance(value, Number):
        return quantities.plain_number(value)
    return notation.read(value) if isinstance(value, str) else None


def _notations_for(typed: str) -> list[Notation]:
    """So that "2s" can be compared with a column in milliseconds, and "1Gi" with one in "Mi"."""
    return [Notation("duration"), Notation("size")] if typed[-1:].isalpha() else [Notation()]


def _remark(name: str, notation: Notation, texts: list[str], others: list[Any]) -> str:
    remarks = []
    read = ((text, notation.read(text)) for text in texts)
    respelt = next(((text, n) for text, n in read if n and quantities.plain_number(text) != n), None)
    if respelt:
        unit = " seconds" if notation.kind == "duration" else ""
        remarks.append(f"in {name}, {as_json(respelt[0])} is read as {respelt[1]}{unit}")
    if others:
        example = as_json(others[0])[:40]
        remarks.append(f"{name} is taken as null where it is no number: {counted(len(others), 'value')}, as {example}")
    return "; ".join(remarks)
