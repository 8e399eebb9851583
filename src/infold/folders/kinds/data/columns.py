"""The values under one field of a table's rows, and which of them are failures, unusual, or examples of a kind."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, count
from math import isfinite
from operator import itemgetter, ne
from typing import Any

from infold.folders.kinds.data import quantities
from infold.folders.kinds.data.notation import Path
from infold.folders.kinds.data.values import Stray, deeper
from infold.folders.lines import dates, signals
from infold.memo import lazy

OTHER_LINES = "(other lines)"  # The field under which the stray lines of a log are judged.

_DIGITS = b"0123456789"
_HEX_DIGITS = _DIGITS + b"abcdefABCDEF"
_LETTERS = bytes(range(65, 91)) + bytes(range(97, 123)) + bytes(range(128, 256))
_ERROR_KEY = re.compile(r"(?:^|[_.-])(?:err|errors?|exception|failures?|traceback|stack_?trace)(?:_?message)?$", re.I)
_NO_ERROR = (None, False, "", b"0", "0", "-", "none", "null", "false")
_PROSE_KEY = re.compile(r"description|body|readme|abstract|licen[sc]e|docs?$", re.I)
_MOSTLY = 0.8
_FEWEST_TO_JUDGE = 8  # Among fewer values, none is unusual.
_FEW_KINDS = 8
_FEW_MESSAGES = 60
_ODD = 1.5  # The rank of an outlier or an odd date: just behind a value that occurs once.


@dataclass
class Column:
    """The scalars under one path, and the row that each is in. Lists inside a row give it several."""

    path: Path
    values: Sequence[Any]
    rows: Sequence[int]

    @property
    def name(self) -> str:
        return name_of(self.path)

    @lazy
    def counts(self) -> Counter[Any]:
        return Counter(self.values)

    @lazy
    def numbers(self) -> dict[Any, float]:
        """Each distinct value that reads as a number, if most do. A sample spares a column of text the work."""
        sample = [value for value in self.values[:: len(self.values) // 20 + 1] if value not in (None, "", "-")]
        readable = as_numbers(sample)
        if sum(1 for value in sample if value in readable) <= len(sample) * _MOSTLY:
            return {}
        return as_numbers(self.counts)

    @lazy
    def ordered(self) -> list[float]:
        numbers = self.numbers
        return sorted(map(numbers.__getitem__, filter(numbers.__contains__, self.values)))

    @lazy
    def strings(self) -> list[str]:
        """Each distinct value that is a string."""
        return [value for value in self.counts if type(value) is str]

    @lazy
    def texts(self) -> list[str]:
        """The strings that do not read as numbers."""
        numbers = self.numbers
        if not numbers:
            return self.strings
        return [value for value in self.strings if value not in numbers]

    @lazy
    def outlines(self) -> list[list[bytes]]:
        """Each text without its digits, then without hex digits, then without letters: ever coarser kinds of it."""
        joined = "\0".join(self.texts)
        if joined.count("\0") >= len(self.texts):
            joined = "\0".join(text.replace("\0", " ") for text in self.texts)
        encoded = joined.encode(errors="replace")
        dropped = (_DIGITS, _HEX_DIGITS, _DIGITS + _LETTERS)
        return [_parted(encoded.translate(None, characters), len(self.texts)) for characters in dropped]

    @lazy
    def errors(self) -> set[Any]:
        key = self.path[-1] if self.path else ""
        if _ERROR_KEY.search(key):
            return {value for value in self.counts if value not in _NO_ERROR}
        if not self.texts:
            return set()
        # A text with no letters but hex digits is an id or a time. Of the rest, one of each kind is judged.
        kinds, without_hex, without_letters = self.outlines
        is_worded = map(ne, without_hex, without_letters)
        examples = dict(compress(zip(kinds, self.texts, strict=True), is_worded))
        lines = 1 if _PROSE_KEY.search(key) else None  # A description that mentions errors further down is no failure.
        failing = {kind for kind, text in examples.items() if any(map(signals.is_error, text.split("\n")[:lines]))}
        if not failing:
            return set()
        return set(compress(self.texts, map(failing.__contains__, kinds)))

    @property
    def row_count(self) -> int:
        """How many rows have a value here."""
        return len(self.rows) if isinstance(self.rows, range) else len(set(self.rows))

    def values_in(self, rows: Collection[int]) -> set[Any]:
        if isinstance(self.rows, range):
            return {self.values[self.rows.index(row)] for row in rows if row in self.rows}
        return set(compress(self.values, map(rows.__contains__, self.rows)))

    def rows_with(self, wanted: Collection[Any]) -> Iterator[tuple[int, Any]]:
        """Lazily, so a caller may take values out of `wanted` as it goes."""
        places = compress(count(), map(wanted.__contains__, self.values)) if wanted else ()
        return ((self.rows[at], self.values[at]) for at in places)

    def oddities(self, total: int) -> dict[Any, float]:
        """Unusual values, each with a rank: the fewer its like, and the fewer oddities here, the lower."""
        found: dict[Any, float] = {}
        if len(self.values) <= _rare(total):  # A field that few rows have.
            found = dict.fromkeys(list(self.counts)[:3], len(self.values))
        for distinct, kind_of_each in reversed(self._ways_to_sort()):
            found = self._rare_kinds(distinct, kind_of_each) | found
        odd_dates = {self.texts[at]: _ODD for at in dates.odd(self.texts)}
        return odd_dates | self._outliers() | found

    def examples(self) -> set[Any]:
        """One value of each kind, if there are few kinds: each state, or each message of a log."""
        if len(self.counts) <= _FEW_KINDS:
            return set(self.counts)
        if not self.texts:
            return set()
        for kinds in self.outlines[:2]:
            is_worded = len(kinds[0]) > min(len(self.texts[0]) * 0.6, 16)  # A date is not.
            most = _FEW_MESSAGES if b" " in kinds[0] else _FEW_KINDS
            if is_worded and len(set(kinds)) <= most:
                return set(_first_of_each(kinds, self.texts).values())
        return set()

    def _ways_to_sort(self) -> list[tuple[Sequence[Any], Sequence[Any]]]:
        """Each way is some distinct values, and the kind of each."""
        distinct = list(self.counts)
        ways: list[tuple[Sequence[Any], Sequence[Any]]] = [(distinct, distinct)]
        if len(distinct) not in (len(self.numbers), len(self.texts)):
            ways.append((distinct, [float if value in self.numbers else type(value) for value in distinct]))
        if len(set(map(type, self.numbers))) > 1:  # A number in quotes, among bare ones.
            ways.append((distinct, list(map(type, distinct))))
        if len(self.texts) > 3:
            ways += [(self.texts, outline) for outline in self.outlines]
            ways.append((self.texts, _first_words(self.outlines[1])))
        return ways

    def _rare_kinds(self, distinct: Sequence[Any], kinds: Sequence[Any]) -> dict[Any, float]:
        if len(self.values) < _FEWEST_TO_JUDGE or not _has_some_kinds(kinds, max(len(self.values) // 4, 2)):
            return {}
        sizes: dict[Any, int] = {}
        for value, kind in zip(distinct, kinds, strict=True):
            sizes[kind] = sizes.get(kind, 0) + self.counts[value]
        limit = _rare(len(self.values))
        rare = {kind: size for kind, size in sizes.items() if size <= limit}
        if sum(rare.values()) > max(len(self.values) // 8, 2):
            return {}  # Where many are rare, none is.
        examples = _first_of_each(kinds, distinct)
        return {examples[kind]: size + len(rare) / 4 for kind, size in rare.items()}

    def _outliers(self) -> dict[Any, float]:
        """The three furthest on each side, if they are far from the middle four fifths; and negatives, if few."""
        ordered = self.ordered if self.numbers else []
        if len(ordered) < _FEWEST_TO_JUDGE:
            return {}
        low, high = ordered[len(ordered) // 10], ordered[-1 - len(ordered) // 10]
        reach = 2 * (high - low)
        far = {number: _ODD + rank for rank, number in enumerate(ordered[:-4:-1]) if number > high + reach}
        far |= {number: _ODD + rank for rank, number in enumerate(ordered[:3]) if number < low - reach}
        few = _rare(len(ordered))
        if ordered[few] >= 0:
            far |= {number: _ODD for number in ordered[:few] if number < 0}
        return {value: far[number] for value, number in self.numbers.items() if number in far}


def name_of(path: Path) -> str:
    return ".".join(path) or "values"


def columns_of(items: Sequence[Any], rows: Sequence[int] | None = None, path: Path = ()) -> list[Column]:
    """Every scalar in the items, by path. Positions in lists are not part of a path."""
    deeper(len(path))
    rows = range(len(items)) if rows is None else rows
    kinds = set(map(type, items))
    if Stray in kinds:  # Lines between the records of a log are judged as one more column of text.
        records = [{OTHER_LINES: item.text} if type(item) is Stray else item for item in items]
        return columns_of(records, rows, path)
    if dict not in kinds and list not in kinds:
        return [Column(path, items, rows)] if items else []

    found = []
    for key, cells, owners in _by_key(items, rows, kinds):
        found += columns_of(cells, owners, path if key is None else (*path, str(key)))
    return found


def _by_key(
    items: Sequence[Any], rows: Sequence[int], kinds: set[type]
) -> list[tuple[str | None, Sequence[Any], Sequence[int]]]:
    """Each key with its values and their rows. Scalars among the items are under None."""
    if kinds == {dict} and len(set(map(len, items))) == 1:
        with suppress(KeyError):  # Usually all have the first one's keys, and then this is far faster.
            return [(key, list(map(itemgetter(key), items)), rows) for key in items[0]]

    groups: dict[str | None, tuple[list[Any], list[int]]] = {}
    pending = list(zip(reversed(rows), reversed(items), strict=True))
    while pending:
        row, item = pending.pop()
        if type(item) is list:
            pending += [(row, inner) for inner in reversed(item)]
            continue
        members = item if type(item) is dict else {None: item}
        for key, cell in members.items():
            cells, owners = groups.setdefault(key and str(key), ([], []))
            cells.append(cell)
            owners.append(row)
    return [(key, cells, owners) for key, (cells, owners) in groups.items()]


def as_numbers(values: Collection[Any]) -> dict[Any, float]:
    found: dict[Any, float] = {value: float(value) for value in values if type(value) is bytes}
    texts = [value for value in values if type(value) is str and len(value) < 50]
    notation = quantities.notation_of(texts)
    for text in texts:
        number = notation.read(text)
        if number is not None:
            found[text] = number
    return {value: number for value, number in found.items() if isfinite(number)}


def _parted(joined: bytes, total: int) -> list[bytes]:
    """The `total` outlines that NULs divide. Those of times, ids and paths are often all one, and need no splitting."""
    first = joined[: len(joined) // total]
    if joined + b"\0" == (first + b"\0") * total:
        return [first] * total
    return joined.split(b"\0")


def _first_words(outlines: list[bytes]) -> list[bytes]:
    if b" " not in b"".join(outlines):
        return outlines
    return [outline.partition(b" ")[0] for outline in outlines]


def _has_some_kinds(kinds: Sequence[Any], most: int) -> bool:
    """Whether from two to `most` of them are distinct. In a column of ids, the start is enough to tell."""
    start = most + most // 4 + 1
    seen = set(kinds[:start])
    if len(seen) > most:
        return False
    seen.update(kinds[start:])
    return 1 < len(seen) <= most


def _first_of_each(kinds: Sequence[Any], values: Sequence[Any]) -> dict[Any, Any]:
    return dict(zip(reversed(kinds), reversed(values), strict=True))


def _rare(total: int) -> int:
    return max(total // 50, 1)
