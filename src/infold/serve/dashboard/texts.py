"""Stored texts as a page shows them: a window of numbered lines, some of them shaded."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from infold.serve.dashboard import words

_MOST_LINES, _MOST_CHARACTERS = 3000, 300_000  # Of one text in a page. The whole is a download.
_LINES_BEFORE = 20  # Shown above a line that is sought beyond the first window.
_MARKER = re.compile(r"\[infold[ :]")  # With an id, or short.
_LINE_NUMBER = re.compile(r"^ *\d+(?:-\d+)?[:→\t]")  # Views add such numbers to lines, and thin those of a read.


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    text: str
    shade: str  # A class of the style sheet, or empty.


@dataclass(frozen=True)
class Window:
    lines: list[Line]
    total: int  # Lines of the whole text.
    is_whole: bool


def original(text: str | None, its_view: str | None, sought: int = 0) -> Window | None:
    """Shades the lines that are in the view word for word. The window holds line number `sought`."""
    shown = set(map(_without_number, words.lines(its_view or "")))

    def shade(number: int, line: str) -> str:
        if number == sought:
            return "found"
        bare = _without_number(line)
        return "kept" if bare in shown and any(map(str.isalnum, bare)) else ""

    return None if text is None else _window(text, shade, sought)


def view(text: str | None) -> Window | None:
    """Shades the lines that have a marker."""

    def shade(number: int, line: str) -> str:
        return "marker" if _MARKER.search(line) else ""

    return None if text is None else _window(text, shade)


def _without_number(line: str) -> str:
    return _LINE_NUMBER.sub("", line)


def _window(text: str, shade: Callable[[int, str], str], sought: int = 0) -> Window:
    every = words.lines(text)
    sought = min(sought, len(every))
    for first in (1, max(1, sought - _LINES_BEFORE), sought):
        fitting = _fitting(every[first - 1 :])
        if sought < first + len(fitting):
            break
    lines = [Line(number, line, shade(number, line)) for number, line in enumerate(fitting, first)]
    return Window(lines, len(every), fitting == every)


def _fitting(lines: list[str]) -> list[str]:
    """Whole lines, unless the very first is too long."""
    fitting = [lines[0][:_MOST_CHARACTERS]]
    size = len(fitting[0])
    for line in lines[1:_MOST_LINES]:
        size += len(line)
        if size > _MOST_CHARACTERS:
            break
        fitting.append(line)
    return fitting
