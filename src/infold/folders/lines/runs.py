"""A lossless saving within one output: a start that many lines share is stated once."""

import os
import re
from collections.abc import Sequence
from itertools import takewhile

from infold import markers
from infold.folders.lines import selection, signals
from infold.folders.protocol import Section, View

DITTO = "…"
DITTO_SAYS = f"a leading {DITTO} stands for the text after the last {DITTO}="
_SHORTEST_START = 16
_TO_BREAK = re.compile(r".*[\s:/\\]", re.DOTALL)
_TEST_FILE = re.compile(r"(?:(?:FAILED|ERROR) )?[^\s:/]*+/[^\s:]*+:{0,2}")


def shorten(section: Section, lines: Sequence[str]) -> View | None:
    hoisted = hoist(lines)
    if hoisted == lines:
        return None
    text = selection.join([markers.marker(section.id, f"all lines; {DITTO_SAYS}"), *hoisted], section.text)
    return View(text, "lossless", lambda: decode(text) == section.text)


def decode(view: str) -> str:
    restored: list[str] = []
    start = ""
    for line in selection.split(view)[1:]:
        if line.startswith(f"{DITTO}="):
            start = line[2:]
        else:
            restored.append(start + line[1:] if line.startswith(DITTO) else line)
    return selection.join(restored, view)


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
    return len(line) > _SHORTEST_START and not line.startswith("[infold ")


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
