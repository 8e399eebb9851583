"""Lossless savings within one output: lines that repeat, and a start that many lines share."""

import os
import re
from collections.abc import Sequence
from itertools import takewhile

from infold import markers
from infold.folders import selection, signals
from infold.folders.protocol import Section, View

DITTO = "…"
DITTO_SAYS = f"a leading {DITTO} stands for the text after the last {DITTO}="
_WORTH_A_MARKER = 300  # Characters.
_SHORTEST_START = 16
_TIMES = re.compile(r"\[infold \w+: the (?:line|(\d{1,9}) lines) above, (\d{1,9}) more times?\]")
_AGAIN = re.compile(r"\[infold \w+: lines (\d{1,9})-(\d{1,9}) again, from ")
_TO_BREAK = re.compile(r".*[\s:/\\]", re.DOTALL)
_TEST_FILE = re.compile(r"(?:(?:FAILED|ERROR) )?[^\s:/]*+/[^\s:]*+:{0,2}")


def shorten(section: Section, lines: Sequence[str], may_hoist: bool = True) -> View | None:
    shown = _without_repeats(section, lines)
    hoisted = hoist(shown) if may_hoist else shown
    if hoisted != shown:
        hoisted.insert(0, markers.marker(section.id, f"all lines; {DITTO_SAYS}"))
    elif len(shown) == len(lines):
        return None
    text = selection.join(hoisted, section.text)
    return View(text, "lossless", lambda: decode(text, section.first_line, len(lines)) == section.text)


def decode(view: str, first_line: int = 1, most: int = 10_000_000) -> str:
    """`most` bounds the lines restored, since a text may quote a marker with any count in it."""
    lines = selection.split(view)
    hoisted = bool(lines) and lines[0].endswith(f"all lines; {DITTO_SAYS}]")
    restored: list[str] = []
    start = ""
    for line in lines[hoisted:]:
        if hoisted and line.startswith(f"{DITTO}="):
            start = line[2:]
        elif hoisted and line.startswith(DITTO):
            restored.append(start + line[1:])
        elif times := _TIMES.fullmatch(line):
            block = restored[-int(times[1] or 1) :]
            restored += block * min(int(times[2]), most // max(1, len(block)))
        elif again := _AGAIN.match(line):
            restored += restored[int(again[1]) - first_line : int(again[2]) - first_line + 1]
        else:
            restored.append(line)
        if len(restored) > most:
            break
    return selection.join(restored, view)


def _without_repeats(section: Section, lines: Sequence[str]) -> list[str]:
    """A marker only ever points at lines that are shown."""
    if len(set(lines)) > len(lines) - 3:
        return list(lines)
    shown: list[str] = []
    visible = [False] * len(lines)
    first: dict[tuple[str, ...], int] = {}
    at = 0
    while at < len(lines):
        source = first.setdefault(tuple(lines[at : at + 3]), at)
        length = 0
        while source + length < at and at + length < len(lines) and visible[source + length]:
            if lines[source + length] != lines[at + length]:
                break
            length += 1
        block = lines[at : at + length]
        times = 1
        while length and source + length == at and lines[at + times * length : at + (times + 1) * length] == block:
            times += 1
        if (length > 1 or source + 1 == at) and times * (length + sum(map(len, block))) >= _WORTH_A_MARKER:
            shown.append(_repeat(section, block, source, times if source + length == at else 0))
            at += times * length
        else:
            shown.append(lines[at])
            visible[at] = True
            at += 1
    return shown


def _repeat(section: Section, block: Sequence[str], source: int, times: int) -> str:
    if times:
        what = "line" if len(block) == 1 else f"{len(block)} lines"
        return markers.marker(section.id, f"the {what} above, {times} more time{'s' * (times > 1)}")
    ends = [" ".join(line.split()) for line in block if line.strip()] or [""]
    first = section.first_line + source
    says = f'lines {first}-{first + len(block) - 1} again, from "{ends[0][:50]}" to "{ends[-1][:50]}"'
    return markers.marker(section.id, says)


def hoist(lines: Sequence[str], shortest: int = _SHORTEST_START) -> list[str]:
    """States a start that the next lines share once. It ends at a space, colon or slash, never inside a word."""
    heads = [line[:shortest] for line in lines if len(line) > shortest]
    if len(set(heads)) > len(heads) * 0.7 or any(line.startswith(DITTO) for line in lines):
        return list(lines)
    shown: list[str] = []
    start, saved, used = "", 0, 0
    for at, line in enumerate(lines):
        if _is_text(line):
            fits = bool(start) and line.startswith(start) and at - used < 8  # Further back, it is out of sight.
            used = at if fits else used
            if (not fits or at % 4 == 0) and (better := _start(lines[at : at + 12], len(start) * fits, shortest)):
                start, fits, used = better, True, at
                shown.append(f"{DITTO}={start}")
                saved -= len(start) + 8
            if fits and line[len(start) : len(start) + 1] != "=" and not _splits_error(line, start):
                line = DITTO + line[len(start) :]
                saved += len(start) - 4
        shown.append(line)
    return shown if saved > 200 + sum(map(len, lines)) // 20 else list(lines)


def _is_text(line: str) -> bool:
    return len(line) > _SHORTEST_START and not line.startswith(("[infold ", "[line"))


def _start(lines: Sequence[str], known: int, shortest: int) -> str:
    """The start of the first line that saves most over these lines, where `known` characters are saved already."""
    head = lines[0][: max(known + 8, shortest)]
    if len(lines) < 3 or (_is_text(lines[1]) and not lines[1].startswith(head)):
        return ""
    alike = list(takewhile(lambda line: line.startswith(head), filter(_is_text, lines)))
    best, most = "", 0
    for count in {3, 6, len(alike)} if len(alike) >= 3 else ():
        found = _TO_BREAK.match(os.path.commonprefix([line[:300] for line in alike[:count]]))  # noqa: RUF071
        start = found[0].removesuffix(" ") if found else ""  # A space is free at the start of the next word.
        saving = min(count, len(alike)) * (len(start) - max(known, 4)) - len(start) - 24
        if saving > most and len(start.strip()) >= shortest - 2:
            best, most = start, saving
    return best


def _splits_error(line: str, start: str) -> bool:
    """A failure stays whole, unless all that is stated apart is a verdict and the file that a test is in."""
    return signals.is_failure(line) and not _TEST_FILE.fullmatch(start)
