"""Says where a passage stands in earlier text, in words that a model can follow without counting lines.

Numbered lines go by their numbers. Others go by how the first and the last of them start. A place is given only if
everything that its words could mean is the same text.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from infold import markers
from infold.folders.repeats.prefixes import Lines

_SHORTEST_QUOTE = 6  # Characters. A shorter line, such as "}" or "end", is no landmark.
_QUOTE_LENGTHS = (12, 24, 40, 64, 100)  # Each is tried in turn, and extended to the end of a word.
_REST_OF_WORD = re.compile(r"\w{0,12}")
_PLAIN_START = re.compile(r"[^\x00-\x08\x0a-\x1f“”]{0,120}")
_MAX_TRIMMED = 8  # Lines that may stay in view at each end of a passage, until one is distinctive.
_MAX_ALIKE = 32  # A start that more lines share is not worth checking.


@dataclass(frozen=True, slots=True)
class Place:
    """The lines from `start` up to `stop` in the earlier text, and the words that lead to them."""

    start: int
    stop: int
    words: str


class Finder:
    """Finds words for places in one text. Only lines that it has been told are in view count."""

    def __init__(self, lines: Lines, rivals: Sequence[str] = ()) -> None:
        self.lines = lines
        self._rivals = rivals
        self._in_view: list[range] = []
        self._positions: dict[str, list[int]] = {}

    def show(self, start: int, stop: int) -> None:
        self._in_view.append(range(start, stop))

    def by_numbers(self, start: int, stop: int) -> Place | None:
        first, last = self.lines.number(start), self.lines.number(stop - 1)
        if self._rivals or first is None or last is None or last - first != stop - 1 - start:
            return None
        if not self.lines.has_once(first):
            return None
        return Place(start, stop, markers.span(first, last))

    def as_whole(self, start: int, stop: int) -> Place | None:
        count = len(self.lines.raws) if self.lines.raws[-1] else len(self.lines.raws) - 1
        if self._rivals or (start, stop) != (0, count):
            return None
        return Place(start, stop, f"all {count} lines" if count > 1 else "the one line")

    def by_quotes(self, start: int, stop: int) -> Place | None:
        """The place may be a few lines smaller than what was asked for, at either end."""
        for first in range(start, min(start + _MAX_TRIMMED, stop)):
            if len(self.lines.texts[first]) < _SHORTEST_QUOTE:
                continue
            end, closing = self._closing(first, stop)
            opening = self.opening(first, end)
            if opening is None:
                continue
            if closing is None:
                return Place(first, end, f"line {opening}")
            return Place(first, end, f"{end - first} lines {opening} to {closing}")
        return None

    def opening(self, start: int, stop: int) -> str | None:
        """The shortest quote of the first line that leads to this passage and to no other."""
        passage = self.lines.bodies[start:stop]
        for quote in _quotes(self.lines.texts[start]):
            found = self._starting_with(quote)
            if found is None or any(self.lines.bodies[at : at + len(passage)] != passage for at in found):
                continue
            if not self._misleads_in_rivals(quote, start, stop):
                return _quoted(quote, self.lines.texts[start])
        return None

    def _closing(self, start: int, stop: int) -> tuple[int, str | None]:
        """Where the passage can end: after a line whose start no earlier line of the passage shares."""
        for last in range(stop - 1, max(start, stop - 1 - _MAX_TRIMMED), -1):
            earlier = "\n" + "\n".join(self.lines.texts[start:last])
            for quote in _quotes(self.lines.texts[last]):
                if f"\n{quote}" not in earlier:
                    return last + 1, _quoted(quote, self.lines.texts[last])
        return start + 1, None

    def _misleads_in_rivals(self, quote: str, start: int, stop: int) -> bool:
        suspects = [rival for rival in self._rivals if quote in rival]
        if not suspects:
            return False
        passage = "\n".join(self.lines.raws[start:stop]) + "\n"
        times_quoted = passage.count(quote)
        return any(rival.count(quote) != f"{rival}\n".count(passage) * times_quoted for rival in suspects)

    def _starting_with(self, quote: str) -> list[int] | None:
        """The lines in view that start so, or None if there are too many."""
        texts = self.lines.texts
        while self._in_view:
            for at in self._in_view.pop():
                self._positions.setdefault(texts[at], []).append(at)

        found: list[int] = []
        index = bisect_left(self.lines.sorted_texts, quote)
        for count, text in enumerate(self.lines.sorted_texts[index : index + _MAX_ALIKE + 1]):
            if not text.startswith(quote):
                break
            found += self._positions.get(text, [])[: _MAX_ALIKE + 1]
            if count == _MAX_ALIKE or len(found) > _MAX_ALIKE:
                return None
        return found


def _quotes(text: str) -> Iterator[str]:
    """Ever longer starts of a line."""
    plain = _PLAIN_START.match(text)
    start = plain[0] if plain else ""
    if len(start) < _SHORTEST_QUOTE:
        return
    for length in _QUOTE_LENGTHS:
        rest = _REST_OF_WORD.match(start, length)
        end = rest.end() if rest else length
        yield start[:end].rstrip()
        if end >= len(start):
            return


def _quoted(quote: str, text: str) -> str:
    return f"“{quote}”" if quote == text else f"“{quote}…”"
