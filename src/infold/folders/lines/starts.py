"""A lossless saving within one output: a start that many lines share is stated once.

…=build (ubuntu-latest) Run the tests
… step 1
… step 2
"""

import re
from collections.abc import Iterable, Sequence
from itertools import compress, count, takewhile
from operator import ne

from infold.folders.layouts import Rewriting
from infold.folders.lines import signals
from infold.folders.lines.splitting import join, split
from infold.folders.protocol import Section

_DITTO = "…"
_STATES = f"{_DITTO}="
LEGEND = f"a leading {_DITTO} stands for the text after the last {_STATES}"

_SHORTEST_START = 16  # Characters.
_LONGEST_START = 300
_IN_SIGHT = 8  # Lines. A start that has not been used for longer is stated again.
_LOOK_AHEAD = 12  # Lines.
_UP_TO_LAST_BREAK = re.compile(r".*[\s:/\\]", re.DOTALL)
_VERDICT_AND_FILE = re.compile(r"(?:(?:FAILED|ERROR) )?[^\s:/]*+/[^\s:]*+:{0,2}")


def shorten(section: Section, lines: Sequence[str]) -> Rewriting | None:
    """The lossless view of these lines, if enough of them share their starts."""
    rows = state_once(lines)
    if rows == lines:
        return None
    return Rewriting(
        f"all lines; {LEGEND}", join(rows, section.text), "lossless", lambda view: decode(view) == section.text
    )


def decode(view: str) -> str:
    return join(restore(split(view)[1:]), view)


def restore(rows: Iterable[str]) -> list[str]:
    """The reverse of `state_once`."""
    lines = []
    start = ""
    for row in rows:
        if row.startswith(_STATES):
            start = row.removeprefix(_STATES)
        elif row.startswith(_DITTO):
            lines.append(start + row.removeprefix(_DITTO))
        else:
            lines.append(row)
    return lines


def state_once(lines: Sequence[str], shortest: int = _SHORTEST_START) -> list[str]:
    """A start ends at a space, colon or slash, never inside a word. If little is saved, nothing changes."""
    heads = [line[:shortest] for line in lines if len(line) > shortest]
    if len(set(heads)) > len(heads) * 0.7 or any(line.startswith(_DITTO) for line in lines):
        return list(lines)

    rows: list[str] = []
    start = ""
    last_used = 0
    saved = 0
    for index, line in enumerate(lines):
        if not _is_text(line):
            rows.append(line)
            continue
        fits = bool(start) and line.startswith(start) and index - last_used < _IN_SIGHT
        if not fits or index % 4 == 0:  # Now and then, a longer start may have become worth stating.
            better = _best_start(lines[index : index + _LOOK_AHEAD], len(start) if fits else 0, shortest)
            if better:
                start, fits = better, True
                rows.append(_STATES + start)
                saved -= len(start) + 8
        if fits:
            last_used = index
        if fits and _may_shorten(line, start):
            rows.append(_DITTO + line.removeprefix(start))
            saved += len(start) - 4
        else:
            rows.append(line)
    is_worthwhile = saved > 200 + sum(map(len, lines)) // 20
    return rows if is_worthwhile else list(lines)


def _is_text(line: str) -> bool:
    return len(line) > _SHORTEST_START and not line.startswith("[infold ")


def _best_start(lines: Sequence[str], known: int, shortest: int) -> str:
    """The start of the first line that saves most over these lines, where `known` characters are saved already."""
    head = lines[0][: max(known + 8, shortest)]
    if len(lines) < 3 or (_is_text(lines[1]) and not lines[1].startswith(head)):
        return ""
    alike = list(takewhile(lambda line: line.startswith(head), filter(_is_text, lines)))
    if len(alike) < 3:
        return ""
    best, most = "", 0
    for taken in {3, 6, len(alike)}:
        start = _shared_start(alike[:taken])
        saving = min(taken, len(alike)) * (len(start) - max(known, 4)) - len(start) - 24
        if saving > most and len(start.strip()) >= shortest - 2:
            best, most = start, saving
    return best


def common_start(texts: Sequence[str], longest: int | None = None) -> str:
    """What all the texts start with. The first and the last in sorted order are the two that differ soonest."""
    low, high = min(texts, default="")[:longest], max(texts, default="")
    differences = compress(count(), map(ne, low, high))
    return low[: next(differences, len(low))]


def _shared_start(lines: Sequence[str]) -> str:
    found = _UP_TO_LAST_BREAK.match(common_start(lines, _LONGEST_START))
    if not found:
        return ""
    return found[0].removesuffix(" ")  # A space costs no token at the start of the next word.


def _may_shorten(line: str, start: str) -> bool:
    """A failure stays whole, unless all that is stated apart is a verdict and the file that a test is in."""
    if line.startswith("=", len(start)):
        return False  # The rest of the line would be mistaken for a new shared start.
    return not signals.is_failure(line) or bool(_VERDICT_AND_FILE.fullmatch(start))
