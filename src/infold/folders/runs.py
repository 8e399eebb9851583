"""Lossless savings within one output: lines that repeat, and a start that many lines share."""

import os
import re
from collections.abc import Sequence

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
_WORDING = re.compile(r"(?<![^\s:])[^\s:/\\]*+[/\\][^\s:]*+|\b(?:ERROR|FAILED|FAIL|FATAL)\b|([^\W\d]{4})")


def shorten(section: Section, lines: Sequence[str]) -> View | None:
    shown = _without_repeats(section, lines)
    hoisted = hoist(shown)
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
        if times * sum(len(line) + 1 for line in block) >= _WORTH_A_MARKER and (length > 1 or source + 1 == at):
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


def hoist(lines: Sequence[str]) -> list[str]:
    """States a start that the next lines share once. It ends at a space, colon or slash, never inside a word."""
    if any(line.startswith(DITTO) for line in lines):
        return list(lines)
    shown: list[str] = []
    start, saved = "", 0
    for at, line in enumerate(lines):
        if len(line) > _SHORTEST_START and not line.startswith(("[infold ", "[lines ")):
            fits = bool(start) and line.startswith(start)
            if (not fits or at % 8 == 0) and (better := _start(lines[at : at + 12], len(start) * fits)):
                start, fits = better, True
                shown.append(f"{DITTO}={start}")
                saved -= len(start) + 8
            if fits and line[len(start) : len(start) + 1] != "=" and not _splits_error(line, start):
                line = DITTO + line[len(start) :]
                saved += len(start) - 4
        shown.append(line)
    return shown if saved > 200 + sum(map(len, lines)) // 20 else list(lines)


def _start(lines: Sequence[str], known: int) -> str:
    """The start of the first line that saves most over these lines, where `known` characters are saved already."""
    head = lines[0][: max(known + 8, _SHORTEST_START)]
    alike = [line for line in lines if line.startswith(head)]
    best, most = "", 0
    for count in {3, 6, len(alike)} if len(alike) >= 3 else ():
        found = _TO_BREAK.match(os.path.commonprefix([line[:300] for line in alike[:count]]))  # noqa: RUF071
        start = found[0].removesuffix(" ") if found else ""  # A space is free at the start of the next word.
        saving = min(count, len(alike)) * (len(start) - max(known, 4)) - len(start) - 24
        if saving > most and len(start.strip()) >= _SHORTEST_START - 2:
            best, most = start, saving
    return best


def _splits_error(line: str, start: str) -> bool:
    """A failure stays one sentence: only its level, time and path may be stated apart."""
    return signals.is_failure(line) and any(_WORDING.findall(start))
