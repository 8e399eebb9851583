"""Which rows of a table are worth showing, and what can be said of the rest. All the data folders share it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, count
from math import isfinite
from typing import Any

from infold.folders.kinds.data.notation import Path, plain
from infold.folders.kinds.data.values import Stray, deeper
from infold.folders.lines import dates, signals
from infold.memo import lazy

_DIGITS = b"0123456789"
_LETTERS = bytes(range(65, 91)) + bytes(range(97, 123)) + bytes(range(128, 256))
_NUMBER = re.compile(
    r"[$€£]? ?([-+]?\d(?:[\d.,]|[' \xa0\u202f](?=\d{3}\b)){0,30}(?:[eE][-+]?\d+)?) ?(?:%|[$€£]|([kKMGT])i?B?)?"
)
_DECIMAL_COMMA = re.compile(r",(?:\d{1,2}|\d{4,})(?![\d.,])|\.\d{3},|(?<![\d,.])0,\d")
_SCALE = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_ERROR_KEY = re.compile(r"(?:^|[_.-])(?:err|errors?|exception|failures?|traceback|stack_?trace)(?:_?message)?$", re.I)
_NO_ERROR = (None, False, "", b"0", "0", "-", "none", "null", "false")
_MESSAGE_KEY = re.compile(r"msg|message|err|reason|exception|event|type|code", re.I)
_PROSE_KEY = re.compile(r"description|body|readme|abstract|licen[sc]e|docs?$", re.I)
_ERRORS_ALL = 30  # Up to this many failing rows are all shown; past it, one of each distinct failure.
_ERRORS_DISTINCT = 500
_MAX_TERMS = 64


@dataclass
class Column:
    """The scalars under one path, and the row that each is in. Lists inside a row give it several."""

    path: Path
    values: Sequence[Any]
    rows: Sequence[int]

    @property
    def name(self) -> str:
        return ".".join(self.path) or "values"

    @lazy
    def counts(self) -> Counter[Any]:
        return Counter(self.values)

    @lazy
    def numbers(self) -> dict[Any, float]:
        """Each distinct value that reads as a number, if most do."""
        sample = [value for value in self.values[:: len(self.values) // 20 + 1] if value not in (None, "", "-")]
        numeric = sum(type(v) is bytes or (type(v) is str and bool(_NUMBER.fullmatch(v))) for v in sample)
        if numeric <= len(sample) * 0.8:
            return {}
        found: dict[Any, float] = {value: float(value) for value in self.counts if type(value) is bytes}
        found |= _read_numbers([value for value in self.counts if type(value) is str])
        found = {value: number for value, number in found.items() if isfinite(number)}
        return found if sum(value in found for value in sample) > len(sample) * 0.8 else {}

    @lazy
    def ordered(self) -> list[float]:
        return sorted(number for number in map(self.numbers.get, self.values) if number is not None)

    @lazy
    def texts(self) -> list[str]:
        numbers = self.numbers
        return [value for value in self.counts if type(value) is str and value not in numbers]

    @lazy
    def outlines(self) -> list[list[bytes]]:
        """Each text without its digits, then without hex digits, then without letters: ever coarser kinds of it."""
        joined = "\0".join(self.texts)
        if joined.count("\0") >= len(self.texts):
            joined = "\0".join(text.replace("\0", " ") for text in self.texts)
        encoded = joined.encode(errors="replace")
        dropped = (_DIGITS, _DIGITS + b"abcdefABCDEF", _DIGITS + _LETTERS)
        return [encoded.translate(None, characters).split(b"\0") for characters in dropped]

    @lazy
    def errors(self) -> set[Any]:
        if self.path and _ERROR_KEY.search(self.path[-1]):
            return {value for value in self.counts if value not in _NO_ERROR}
        if not self.texts:
            return set()
        plain_words, no_hex, no_letters = self.outlines
        if no_hex == no_letters:  # Ids and times.
            return set()
        worded = [
            (kind, text) for kind, a, b, text in zip(plain_words, no_hex, no_letters, self.texts, strict=True) if a != b
        ]
        # A long description that mentions errors somewhere is not a failure.
        lines = 1 if self.path and _PROSE_KEY.search(self.path[-1]) else None
        failing = {k for k, text in dict(worded).items() if any(map(signals.is_error, text.split("\n")[:lines]))}
        return {text for kind, text in worded if kind in failing}

    def rows_with(self, wanted: set[Any] | dict[Any, Any]) -> Iterator[tuple[int, Any]]:
        places = compress(count(), map(wanted.__contains__, self.values)) if wanted else ()
        return ((self.rows[at], self.values[at]) for at in places)

    def oddities(self, total: int) -> dict[Any, float]:
        """Unusual values, each with a rank: the fewer its like, and the fewer oddities here, the lower."""
        found: dict[Any, float] = {}
        if len(self.values) <= _rare(total):  # A field that few rows have.
            found = dict.fromkeys(list(self.counts)[:3], len(self.values))
        kinds: list[tuple[Sequence[Any], Sequence[Any]]] = [(list(self.counts), list(self.counts))]
        if len(self.counts) not in (len(self.numbers), len(self.texts)):
            kinds.append((list(self.counts), [value in self.numbers or type(value) for value in self.counts]))
        if len(set(map(type, self.numbers))) > 1:  # A number in quotes, among bare ones.
            kinds.append((list(self.counts), list(map(type, self.counts))))
        if len(self.texts) > 3:
            kinds += [(self.texts, outline) for outline in self.outlines]
            kinds.append((self.texts, [text.partition(b" ")[0] for text in self.outlines[1]]))
        for distinct, kind_of_each in reversed(kinds):
            found = self._rare_kinds(distinct, kind_of_each) | found
        return {self.texts[at]: 1.5 for at in dates.odd(self.texts)} | self._outliers() | found

    def _rare_kinds(self, distinct: Sequence[Any], kinds: Sequence[Any]) -> dict[Any, float]:
        if not 1 < len(set(kinds)) <= max(len(self.values) // 4, 2):
            return {}
        sizes: dict[Any, int] = {}
        for value, kind in zip(distinct, kinds, strict=True):
            sizes[kind] = sizes.get(kind, 0) + self.counts[value]
        limit = _rare(len(self.values))
        rare = {kind: size for kind, size in sizes.items() if size <= limit}
        if len(self.values) < 8 or sum(rare.values()) > max(len(self.values) // 8, 2):
            return {}  # Where many are rare, none is.
        examples = dict(zip(reversed(kinds), reversed(distinct), strict=True))
        return {examples[kind]: size + len(rare) / 4 for kind, size in rare.items()}

    def _outliers(self) -> dict[Any, float]:
        ordered = self.ordered if self.numbers else []
        if len(ordered) < 8:
            return {}
        low, high = ordered[len(ordered) // 10], ordered[-1 - len(ordered) // 10]
        reach = 2 * (high - low)
        far = {number: 1.5 + rank for rank, number in enumerate(ordered[:-4:-1]) if number > high + reach}
        far |= {number: 1.5 + rank for rank, number in enumerate(ordered[:3]) if number < low - reach}
        if ordered[0] < 0 <= ordered[_rare(len(ordered))]:
            far[ordered[0]] = 1.5
        return {value: far[number] for value, number in self.numbers.items() if number in far} if far else {}

    def examples(self) -> set[Any]:
        """One value of each kind, if there are few kinds: each state, or each message of a log."""
        if len(self.counts) <= 8:
            return set(self.counts)
        for kinds in self.outlines[:2] if self.texts else ():
            worded = len(kinds[0]) > min(len(self.texts[0]) * 0.6, 16)  # A date is not.
            if worded and len(set(kinds)) <= (60 if b" " in kinds[0] else 8):
                return set(dict(zip(reversed(kinds), reversed(self.texts), strict=True)).values())
        return set()

    def summary(self, total: int) -> str:
        present = f" (in {len(self.values)})" if len(self.values) < total else ""
        common = self.counts.most_common(12) if len(self.counts) * 2 <= len(self.values) else []
        if len(self.counts) == 1 and len(plain(self.values[0])) <= 80:
            says = f"always {plain(self.values[0])}"
        elif self.numbers and not (common and len(self.counts) <= 6):
            spelling = {number: value for value, number in self.numbers.items()}
            low, middle, high = (_bare(spelling[self.ordered[at]]) for at in (0, len(self.ordered) // 2, -1))
            says = f"{low} to {high}, median {middle}"
        elif shown := [f"{plain(v)} ×{n}" for v, n in common[: 12 if len(self.counts) <= 12 else 6] if _short(v)]:
            others = len(self.counts) - len(shown)
            says = ", ".join(shown) + f" and {others} more" * bool(others)
        else:
            says = f"{len(self.counts)} distinct"
        return f"{self.name}{present}: {says}"


def _short(value: Any) -> bool:
    return type(value) is not str or len(value) <= 100


def _bare(value: Any) -> str:
    return value if isinstance(value, str) else plain(value)


def _rare(total: int) -> int:
    return max(total // 50, 1)


def _read_numbers(texts: list[str]) -> dict[str, float]:
    """Numbers as people write them. A whole column decides whether its commas are decimal points."""
    matches = [match for match in map(_NUMBER.fullmatch, texts) if match]
    comma = any(_DECIMAL_COMMA.search(match[1]) for match in matches)
    table = str.maketrans(",", ".", "'. \xa0\u202f") if comma else str.maketrans("", "", "', \xa0\u202f")
    numbers = {}
    for match in matches:
        if (digits := match[1].translate(table)).count(".") <= 1:
            numbers[match.string] = float(digits) * _SCALE.get(match[2], 1)
    return numbers


def columns_of(items: Sequence[Any], rows: Sequence[int] | None = None, path: Path = ()) -> list[Column]:
    """Every scalar in the items, by path. Positions in lists are not part of a path."""
    deeper(len(path))
    rows = range(len(items)) if rows is None else rows
    kinds = set(map(type, items))
    if Stray in kinds:  # Lines between the records of a log are judged as one more column of text.
        return columns_of([{"(other lines)": i.text} if type(i) is Stray else i for i in items], rows, path)
    if dict not in kinds and list not in kinds:
        return [Column(path, items, rows)] if items else []
    if kinds == {dict} and len(set(map(tuple, items))) == 1:
        by_key = zip(items[0], zip(*map(dict.values, items), strict=True), strict=True)
        return [column for key, cells in by_key for column in columns_of(cells, rows, (*path, str(key)))]
    groups: dict[str | None, tuple[list[Any], list[int]]] = {}
    pending = list(zip(reversed(rows), reversed(items), strict=True))
    while pending:
        row, item = pending.pop()
        if type(item) is list:
            pending += [(row, inner) for inner in reversed(item)]
            continue
        for key, cell in item.items() if type(item) is dict else [(None, item)]:
            cells, owners = groups.setdefault(key and str(key), ([], []))
            cells.append(cell)
            owners.append(row)
    return [
        column
        for key, (cells, owners) in groups.items()
        for column in columns_of(cells, owners, path if key is None else (*path, key))
    ]


@dataclass(frozen=True, slots=True)
class Choice:
    rows: set[int]  # The rows that stand out.
    cells: dict[Path, set[Any]]  # The values that make them stand out.
    failing: set[int]
    asked: dict[int, Any]  # By row, the value that was asked for.


def choose(columns: Sequence[Column], total: int, terms: Iterable[str], room: int, kinds: int = 60) -> Choice:
    """Every distinct failure, `room` rows that were asked for, as many unusual ones, and examples of `kinds` kinds."""
    failing = _failures(columns)
    terms = sorted(terms)
    asked = _best(
        columns, [_asked(column, terms, max(min(room, total // 4), total // 20, 1)) for column in columns], room
    )
    odd = _best(columns, [column.oddities(total) for column in columns], room)
    cells = {column.path: set(column.errors) for column in columns}
    for _, path, value in asked + odd:
        cells[path].add(value)
    rows = failing | {row for row, _, _ in asked + odd}
    return Choice(rows | _examples(columns, rows, kinds), cells, failing, {row: value for row, _, value in asked})


def _best(columns: Sequence[Column], ranks: list[dict[Any, float]], room: int) -> list[tuple[int, Path, Any]]:
    """The cells of the `room` rows that rank best. A value counts for less each time that it comes again."""
    ranked = []
    for column, rank in zip(columns, ranks, strict=True):
        seen: Counter[Any] = Counter()
        for row, value in column.rows_with(rank):
            ranked.append((rank[value] + 2 * seen[value], row, column.path, value))
            seen[value] += 1
    ranked.sort(key=lambda cell: cell[:2])
    rows = set(list(dict.fromkeys(cell[1] for cell in ranked))[:room])
    return [cell[1:] for cell in ranked if cell[1] in rows]


def _examples(columns: Sequence[Column], shown: set[int], room: int) -> set[int]:
    added: set[int] = set()
    for column in columns:
        missing = column.examples()
        places = compress(count(), map((shown | added).__contains__, column.rows)) if missing else ()
        missing -= {column.values[at] for at in places}
        for row, value in column.rows_with(missing):
            if len(added) < room:
                added.add(row)
                missing.discard(value)
    return added


def _asked(column: Column, terms: list[str], most: int) -> dict[Any, float]:
    """Values that hold a term. A term that many rows hold singles out nothing."""
    if not terms:
        return {}
    words = [value for value in column.counts if type(value) is bytes] if column.numbers else []
    spelt = b"\n".join(words).decode()
    texts = [value for value in column.counts if type(value) is str] if column.numbers else column.texts
    everything = "\n".join([*texts, spelt]).lower()
    present = [term for term in terms if 0 < everything.count(term) <= 4 * most][:_MAX_TERMS]
    lowered = dict(zip([*texts, *words], [*map(str.lower, texts), *spelt.split()], strict=True)) if present else {}
    ranks: dict[Any, float] = {}
    for term in present:
        word = re.compile(r"(?<![a-z\d])" * term.isascii() + re.escape(term) + r"(?!\d)" * term[-1].isdigit())
        hits = [value for value, low in lowered.items() if term in low and word.search(low)]
        if (rows := sum(column.counts[value] for value in hits)) <= most:
            ranks |= {value: min(rows, ranks.get(value, rows)) for value in hits}
    return ranks


def _failures(columns: Sequence[Column]) -> set[int]:
    messages: dict[int, list[str]] = {row: [] for column in columns for row, _ in column.rows_with(column.errors)}
    if len(messages) <= _ERRORS_ALL:
        return set(messages)
    for column in columns:
        named = bool(column.path and _MESSAGE_KEY.search(column.path[-1]))
        shapes: dict[Any, str] = {}
        for row, value in zip(column.rows, column.values, strict=True):
            if row in messages and type(value) is str and (named or " " in value or value in column.errors):
                messages[row].append(shapes.get(value) or shapes.setdefault(value, signals.shape(value)))
    firsts = {frozenset(messages[row]): row for row in sorted(messages, reverse=True)}
    return {*sorted(firsts.values())[:_ERRORS_DISTINCT], max(messages)}


def summaries(columns: Sequence[Column], total: int, most: int = 24) -> str:
    """One phrase for each column, the shallowest first if there are too many."""
    kept = sorted(range(len(columns)), key=lambda at: (len(columns[at].counts) == 1, len(columns[at].path)))[:most]
    return "; ".join(columns[at].summary(total) for at in sorted(kept))
