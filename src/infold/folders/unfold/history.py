"""A history: the text that stands behind a record's id. This module writes it and searches it.

After a first line that says what it is, a history is a run of passages, each under a heading such as
"## lines 12-40: result of Bash: pytest". A heading says where its passage ends, so no quoted text can pass for one.
"""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from infold.folders.unfold.answers import counted
from infold.folders.unfold.datasets import Range, is_within

# Stored histories are known by this line, so it can never change.
FIRST_LINE = "infold history. Each heading gives the lines of its passage, which is verbatim."

_HEADING = re.compile(r"## lines (\d{1,12})-(\d{1,12}): (.*)")
_MOST_WORDS = 12
_PAGE_CHARACTERS = 10_000
_MATCHES_PER_PASSAGE = 4
_LINES_AROUND = 2
_LINE_CHARACTERS = 300
_MORE_PLACES = 15


@dataclass(frozen=True, slots=True)
class Place:
    """Lines of a history, counted from 1 as unfold counts them."""

    first: int
    last: int

    def through(self, later: "Place") -> "Place":
        return Place(self.first, later.last)

    def __str__(self) -> str:
        return f"@{self.first}" if self.first == self.last else f"@{self.first}-{self.last}"


class Writer:
    def __init__(self) -> None:
        self._parts = [FIRST_LINE]
        self._lines = 1

    def add(self, title: str, passage: str) -> Place:
        first = self._lines + 2
        self._lines = first + passage.count("\n")
        self._parts += [f"## lines {first}-{self._lines}: {' '.join(title.split())}", passage]
        return Place(first, self._lines)

    def text(self) -> str:
        return "\n".join(self._parts) + "\n"


@dataclass(frozen=True, slots=True)
class _Passage:
    title: str
    place: Place


@dataclass(frozen=True, slots=True)
class _Hit:
    passage: _Passage
    lines: list[int]  # The numbers of the matching lines, best first.
    words: int  # How many of the query's words the passage has.
    score: float


def is_history(original: str) -> bool:
    return original.startswith(FIRST_LINE + "\n")


def search(history: str, query: str, ranges: Sequence[Range]) -> tuple[str, str]:
    """What unfold says of a query over these ranges of lines, and its page: the best passages, around their matches."""
    lines = history.split("\n")
    words = _words(query)
    hits = _hits(history, list(_passages(lines)), words, ranges)
    if not hits:
        return "nothing: no match in the history. Try other words", ""
    most = max(hit.words for hit in hits)
    best = [hit for hit in hits if hit.words == most]
    best.sort(key=lambda hit: (-hit.score, -hit.passage.place.first))
    page, unshown = _page(best, lines, words)
    how_much = "all" if most == len(words) else "some"
    says = (
        f"{counted(len(best), 'passage')} with {how_much} "
        "of the query, best and then newest first. Later lines are newer, and files may have changed since. "
        "Pass a passage's lines to read it whole"
    )
    if unshown > 0:
        says += f". {unshown} are not listed: add words, or pass lines with the query"
    return says, page


def _words(query: str) -> list[str]:
    words = [word.strip("\"'`,;") for word in query.lower().split()]
    return list(dict.fromkeys(filter(None, words)))[:_MOST_WORDS] or [query.strip().lower()]


def _passages(lines: Sequence[str]) -> Iterator[_Passage]:
    at = 1
    while at < len(lines):
        passage = _passage_under(lines, at)
        if passage is None:  # Some tool printed a part of a history.
            yield _Passage("the rest", Place(at + 1, len(lines)))
            return
        yield passage
        at = passage.place.last


def _passage_under(lines: Sequence[str], at: int) -> _Passage | None:
    """None unless the line at that index is a heading, and names the lines that follow it."""
    heading = _HEADING.fullmatch(lines[at])
    if heading is None:
        return None
    first, last = int(heading[1]), int(heading[2])
    if first != at + 2 or not first <= last <= len(lines):
        return None
    return _Passage(heading[3], Place(first, last))


def _hits(history: str, passages: list[_Passage], words: list[str], ranges: Sequence[Range]) -> list[_Hit]:
    lowered = history.lower()
    starts = [0, *accumulate(len(line) + 1 for line in lowered.split("\n"))]
    headings = [passage.place.first - 1 for passage in passages]
    words_in: dict[int, set[str]] = defaultdict(set)
    scores_in: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    phrase = [" ".join(words)] if len(words) > 1 else []
    for sought in words + phrase:
        numbers = [line for line in _lines_with(sought, lowered, starts) if line > 1 and is_within(line, ranges)]
        rarity = math.log(1 + len(starts) / (1 + len(numbers)))
        for number in numbers:
            at = bisect_right(headings, number) - 1
            scores_in[at][number] += rarity
            if sought in words:
                words_in[at].add(sought)
    hits = []
    for at, scores in scores_in.items():
        best = max(scores.values())
        strong = [number for number, score in scores.items() if score >= best / 2]
        strong.sort(key=lambda number: (-scores[number], number))
        hits.append(_Hit(passages[at], strong, len(words_in[at]), best))
    return hits


def _lines_with(sought: str, text: str, starts: list[int]) -> Iterator[int]:
    at = text.find(sought)
    while at >= 0:
        number = bisect_right(starts, at)
        yield number
        at = text.find(sought, starts[number])


def _page(hits: list[_Hit], lines: Sequence[str], words: list[str]) -> tuple[str, int]:
    """Excerpts while there is room, and then places alone. Also gives the number of hits that are left out."""
    parts: list[str] = []
    seen = set()
    room = _PAGE_CHARACTERS
    places = 0
    for hit in hits:
        place = hit.passage.place
        heading = f"## lines {place.first}-{place.last}: {hit.passage.title}"
        shown = _excerpt(hit, lines, words) if room > 0 else {}
        texts = tuple(shown.values())
        if not shown:
            places += 1
            if places > _MORE_PLACES:
                break
            parts.append(heading)
        elif texts in seen:
            parts.append(f"{heading} (matches as above)")
        else:
            more = sum(number >= place.first and number not in shown for number in hit.lines)
            heading += f" ({more} more matching lines)" if more else ""
            parts.append("\n".join([heading, *(f"{number}: {text}" for number, text in shown.items())]))
        seen.add(texts)
        room -= len(parts[-1])
    return "\n".join(parts) + "\n", len(hits) - len(parts)


def _excerpt(hit: _Hit, lines: Sequence[str], words: list[str]) -> dict[int, str]:
    place = hit.passage.place
    numbers: set[int] = set()
    for match in hit.lines[:_MATCHES_PER_PASSAGE]:
        numbers.update(range(max(place.first, match - _LINES_AROUND), min(place.last, match + _LINES_AROUND) + 1))
    return {number: _around(lines[number - 1], words) for number in sorted(numbers)}


def _around(line: str, words: list[str]) -> str:
    """A long line is cut to the part around the longest of the words that it has."""
    if len(line) <= _LINE_CHARACTERS:
        return line
    lowered = line.lower()
    present = [word for word in words if word in lowered]
    at = lowered.find(max(present, key=len)) if present else 0
    start = max(0, at - _LINE_CHARACTERS // 3)
    end = start + _LINE_CHARACTERS
    before = "…" if start else ""
    after = "…" if end < len(line) else ""
    return before + line[start:end] + after
