"""What a terminal would show: no colour codes, and only the last state of a line that was redrawn.

The result has as many lines as the input, so markers can still count the original's lines: a line that was drawn over
from further down is left empty. Two things that a terminal loses are kept: an error that was drawn over, and a screen
that was cleared.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from infold.folders.lines import signals
from infold.folders.protocol import Declined, Section, View

_STYLE = re.compile(
    r"\x1b(?:\[[0-9;:]{0,60}+m|\[\?[0-9;]{1,20}[hl]|\][^\x07\x1b\n]{0,4000}+(?:\x07|\x1b\\)|\([0AB]|[=>78])"
)
_CONTROL = re.compile(r"(\x1b\[[0-9;]{0,20}+[A-Za-z]|[\r\n\x08])")
_GAUGE = re.compile(r"(?<![^\s\[(])(\d{1,9}(?:\.\d)?)\d?(?: ?%|/\d{1,9}(?![^\s\]):]))")
_METER = re.compile(r"[█━░▒▓⠀-⣿]|\[[#=]+>?[ .-]*\]|\w\.{3} ?[-\\|/]? *$|--:--|(?:[Bb]|it)/s\b|\bETA\b|\bspeed=")
_MOST_FRAMES = 400  # Enough to judge a line by.
_WIDEST = 2000  # No terminal is wider. Without a limit, each redraw of a huge line would copy it.
_TALLEST = 200
_MOST_CODES = 100_000  # Past this many moves and lines, only colour is removed.


class TerminalFolder:
    name = "terminal"

    def fold(self, section: Section) -> Iterator[View]:
        text = clean(section.text)
        if text == section.text:
            raise Declined("no terminal codes")
        yield View(text, "lossless", lambda: text.count("\n") == section.text.count("\n") and clean(text) == text)


def clean(text: str) -> str:
    if "\x1b" not in text and "\r" not in text and "\x08" not in text:
        return text
    text = _STYLE.sub("", text).replace("\r\n", "\n")
    if "\x1b" not in text and "\r" not in text and "\x08" not in text:
        return text
    pieces = _CONTROL.split(text, _MOST_CODES)
    if len(pieces) > 2 * _MOST_CODES:
        return text
    records = {at for at, line in enumerate(text.split("\n")) if "\r" in line and _ends_lines_with_returns(line)}
    screen = _Screen()
    for index, piece in enumerate(pieces):
        if index % 2 and not (piece == "\r" and screen.line in records):
            screen.obey(piece)
        elif piece:
            screen.write(piece)
    return screen.text()


def _ends_lines_with_returns(line: str) -> bool:
    """Old Mac files and some serial devices do. So a bare return redraws only where the frames show progress."""
    frames = [frame[:300] for frame in line.split("\r", _MOST_FRAMES)[:_MOST_FRAMES] if frame.strip()]
    if len(frames) < 2 or "\x1b" in line:
        return False
    if len({re.sub(r"[\W\d]", "", frame) for frame in frames}) > 3 + len(frames) // 4:
        return True
    gauges = [float(found[1]) for frame in frames if (found := _GAUGE.search(frame))]
    rises = len(set(gauges)) > 1 and sum(after < before for before, after in pairwise(gauges)) <= len(gauges) / 4
    meters = sum(bool(_METER.search(frame)) for frame in frames)
    return max(meters, len(gauges) * rises) < len(frames) / 2


class _Screen:
    def __init__(self) -> None:
        self.rows = [""]
        self.drawn_on = [0]  # For each row, the input line that last wrote to it.
        self.errors: dict[int, dict[str, str]] = {}  # For each row, errors that were drawn over, by their shape.
        self.wrapped: dict[int, list[str]] = {}  # For each row, what ran off the screen and cannot be drawn over.
        self.row = self.column = self.line = 0

    def write(self, text: str) -> None:
        old = self.rows[self.row]
        if len(old) > _WIDEST:
            self.wrapped.setdefault(self.row, []).append(old + " " * (self.column < len(old)))
            old, self.column = "", 0
        elif self.column < len(old):
            self._spare()
        self.rows[self.row] = old[: self.column].ljust(self.column) + text + old[self.column + len(text) :]
        self.drawn_on[self.row] = self.line
        self.column += len(text)

    def obey(self, code: str) -> None:
        action, digits = code[-1], code[2:-1].partition(";")[0]
        count = min(int(digits or 1), _TALLEST)
        if action == "\n":
            self.line += 1
            self.row += 1
            if self.row == len(self.rows):
                self.rows.append("")
                self.drawn_on.append(self.line)
        elif action in "AF":
            self.row = max(self.row - count, len(self.rows) - _TALLEST, 0)
        elif action in "BE":
            self.row = min(self.row + count, len(self.rows) - 1)
        elif action in "\x08DCG":
            moved = count - 1 if action == "G" else self.column + (count if action == "C" else -count)
            self.column = min(max(0, moved), _WIDEST)
        elif action == "K" or (action == "J" and digits in ("", "0")):
            self._erase(digits, below=action == "J")
        elif action in "Hf":  # Only a full-screen program knows what is there, so go on at the end.
            self.row = len(self.rows) - 1
            self.column = len(self.rows[-1])
        if action in "\r\nEF":
            self.column = 0

    def _erase(self, digits: str, below: bool) -> None:
        old, row = self.rows[self.row], self.row
        if (digits in ("1", "2") or self.column < len(old)) and len(old) <= _WIDEST:
            self._spare(whole=digits == "2")
            self.rows[row] = {"1": old[self.column :].rjust(len(old)), "2": ""}.get(digits, old[: self.column])
        for self.row in range(row + 1, len(self.rows) if below else 0):  # noqa: B020
            self._spare(whole=True)
            self.rows[self.row] = ""
        self.row = row

    def _spare(self, whole: bool = False) -> None:
        old = self.rows[self.row]
        if (whole or self.column == 0) and old and signals.is_error(old[:300]):
            self.errors.setdefault(self.row, {})[signals.shape(old)] = old

    def text(self) -> str:
        lines = [""] * (self.line + 1)
        shown = {signals.shape(row) for row in self.rows} if self.errors else set()
        at = len(lines)
        for row in reversed(range(len(self.rows))):
            at = min(self.drawn_on[row], at - 1)
            lost = [old for shape, old in self.errors.get(row, {}).items() if shape not in shown]
            lines[at] = " ".join([*lost, "".join([*self.wrapped.get(row, ()), self.rows[row]])])
        return "\n".join(lines)
