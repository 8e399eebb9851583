"""What a terminal would show: no colour codes, and only the last state of a line that was redrawn.

The result has as many lines as the input, so markers can still count the original's lines: a line that was drawn over
from further down is left empty. Three things that a terminal would not show are kept: the address of a link, an error
that was drawn over, and a screen that was cleared.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from infold.folders.lines import signals
from infold.folders.protocol import Declined, Section, View

_STYLE = re.compile(
    r"\x1b(?:\[[0-9;:]{0,60}+m|\[\?[0-9;]{1,20}[hl]|\][^\x07\x1b\n]{0,4000}+(?:\x07|\x1b\\)|\([0AB]|[=>78])"
)
_LINK_CODE = r"\x1b\]8;[^;\x07\x1b\n]{0,400}+;([^\x07\x1b\n]{0,4000}+)(?:\x07|\x1b\\)"
_LINK = re.compile(rf"{_LINK_CODE}((?:[^\x1b\n]++|\x1b\[[0-9;:]{{0,60}}+[mK])*+)")  # Its address, and its text.
# `gh run view --log` prints colour codes as plain characters, after a job, a step and a time.
_CI_LOG = re.compile(r"^[^\t\n]{1,200}+\t[^\t\n]{1,200}+\t\ufeff?\d{4}-\d\d-\d\dT", re.MULTILINE)
_SPELLED_STYLE = re.compile(r"\^\[\[[0-9;]{0,60}+[mK]")
_CONTROL = re.compile(r"(\x1b\[[0-9;]{0,20}+[A-Za-z]|[\r\n\x08])")
_GAUGE = re.compile(r"(?<![^\s\[(])(\d{1,9}(?:\.\d)?)\d?(?: ?%|/\d{1,9}(?![^\s\]):]))")
_METER = re.compile(
    r"[█━░▒▓⠀-⣿]|\[[#=]+>?[ .-]*\]|\w\.{3} ?[-\\|/]? *$|--:--"  # A bar or a spinner.
    r"|(?:[Bb]|it|\d ?[A-Za-z]{0,12})/s(?:ec)?\b|(?i:\b(?:eta|elapsed|remaining)\b)|\bspeed="  # A rate or a time.
)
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
    if "^[[" in text and _CI_LOG.search(text, 0, 4000):
        text = _SPELLED_STYLE.sub("", text)
    if not _has_controls(text):
        return text
    text = _LINK.sub(_with_address, text)
    text = _STYLE.sub("", text).replace("\r\n", "\n")
    if not _has_controls(text):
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


def _has_controls(text: str) -> bool:
    return "\x1b" in text or "\r" in text or "\x08" in text


def _with_address(link: re.Match[str]) -> str:
    """The code that ends a link is one with no address."""
    address, text = link.groups()
    if not address or address in _STYLE.sub("", text):
        return text
    label = text.rstrip("\r")
    return f"{label} ({address}){text.removeprefix(label)}"


def _ends_lines_with_returns(line: str) -> bool:
    """Old Mac files and some serial devices do. So a bare return redraws only where the frames show progress."""
    frames = [frame[:300] for frame in line.split("\r", _MOST_FRAMES)[:_MOST_FRAMES] if frame.strip()]
    if len(frames) < 2 or "\x1b" in line:
        return False
    if len({re.sub(r"[\W\d]", "", frame) for frame in frames}) > 3 + len(frames) // 4:
        return True
    gauges = [float(found[1]) for frame in frames if (found := _GAUGE.search(frame))]
    falls = sum(after < before for before, after in pairwise(gauges))
    rises = len(set(gauges)) > 1 and falls <= len(gauges) / 4
    if rises and len(gauges) >= len(frames) / 2:
        return False
    return sum(bool(_METER.search(frame)) for frame in frames) < len(frames) / 2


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
            self.wrapped.setdefault(self.row, []).append(f"{old} " if self.column < len(old) else old)
            old, self.column = "", 0
        elif self.column == 0:
            self._save_error(self.row)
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
        elif action == "G":
            self.column = max(0, count - 1)
        elif action == "C":
            self.column = min(self.column + count, _WIDEST)
        elif action in "\x08D":
            self.column = min(max(0, self.column - count), _WIDEST)
        elif action == "K" or (action == "J" and digits in ("", "0")):
            self._erase(digits, below=action == "J")
        elif action in "Hf":  # Only a full-screen program knows what is there, so go on at the end.
            self.row = len(self.rows) - 1
            self.column = len(self.rows[-1])
        if action in "\r\nEF":
            self.column = 0

    def _erase(self, digits: str, below: bool) -> None:
        """Code 1 erases up to the cursor, 2 the whole row, and any other from the cursor on."""
        old = self.rows[self.row]
        if len(old) <= _WIDEST:
            if digits == "2" or self.column == 0:
                self._save_error(self.row)
            if digits == "1":
                self.rows[self.row] = old[self.column :].rjust(len(old))
            else:
                self.rows[self.row] = "" if digits == "2" else old[: self.column]
        if below:
            for row in range(self.row + 1, len(self.rows)):
                self._save_error(row)
                self.rows[row] = ""

    def _save_error(self, row: int) -> None:
        """Called before a row is drawn over."""
        old = self.rows[row]
        if old and signals.is_error(old[:300]):
            self.errors.setdefault(row, {})[signals.shape(old)] = old

    def text(self) -> str:
        lines = [""] * (self.line + 1)
        shown = {signals.shape(row) for row in self.rows} if self.errors else set()
        at = len(lines)
        for row in reversed(range(len(self.rows))):
            at = min(self.drawn_on[row], at - 1)
            lost = [old for shape, old in self.errors.get(row, {}).items() if shape not in shown]
            lines[at] = " ".join([*lost, "".join([*self.wrapped.get(row, ()), self.rows[row]])])
        return "\n".join(lines)
