"""Polling that prints the same screen again and again, such as `gh run watch`: what changed each time."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from statistics import mode

from infold.folders.layouts import Layout, Rewriting, Selection
from infold.folders.lines import selection, thinning
from infold.folders.lines.linekinds import Kind, kind_of
from infold.folders.lines.splitting import join, lines_of, split
from infold.folders.protocol import Declined, Section

_SAYS = "the screen was printed again at each @@ line. Only changes follow it: @N is a line of the screen before"
_LOOK_AHEAD = 40
_MIN_SCREEN = 5  # Lines.
_REPEATED = 0.8  # The share of the earlier text that the last screen must account for.


class PollingFolder:
    name = "polling"

    def fold(self, section: Section) -> Iterator[Layout]:
        last = _last_screen(section) if section.may_omit else None
        if last:
            yield last
        try:
            lines, starts = _screens(section)
        except Declined:
            if last:  # The output starts in the middle of a screen, as it does after a client's cut.
                return
            raise
        if section.may_omit and not last:
            yield thinning.thin(section, lines)
        screens = [lines[start:stop] for start, stop in pairwise([*starts, len(lines)])]
        shown = []
        for before, after in pairwise(screens):
            shown += ["@@", *_changes(before, after)]
        lead = "\n".join(screens[0]) + "\n"
        yield Rewriting(_SAYS, join(shown, section.text), "lossless", lambda view: decode(view) == section.text, lead)


def _last_screen(section: Section) -> Selection | None:
    """The last screen, and each earlier line that is not in it. None if too much changes for it to stand for all."""
    lines = lines_of(section)
    counts = Counter(lines)
    votes: Counter[int] = Counter()  # Most lines occur once a screen, so the commonest count is that of the screens.
    for line, count in counts.items():
        votes[count] += len(line) * (count - 1)
    screens, size = max(votes.items(), key=lambda vote: vote[1], default=(0, 0))
    if not size:
        return None
    top = next(line for line, count in counts.items() if count == screens and line)
    *_, before, start = (at for at, line in enumerate(lines) if line == top)
    if start - before < _MIN_SCREEN:
        return None
    if len(lines) - start < (start - before) / 2 and screens > 2:  # The last one is cut short.
        start = before
    last, earlier = set(lines[start:]), lines[:start]
    if sum(len(line) for line in earlier if line in last) < _REPEATED * sum(map(len, earlier)):
        return None
    changed = {line: at for at, line in enumerate(earlier) if line not in last}
    kept = [*changed.values(), *range(start, len(lines))]
    return selection.select(section, kept, lambda start, stop: "lines repeated below", lines)


def _screens(section: Section) -> tuple[list[str], list[int]]:
    """The lines, and where each screen starts. One of the first lines must come back once a screen."""
    text = section.text
    opening = text[:600].split("\n")[:-1][:6]
    counts = [
        (text.count(f"\n{line}\n", 0, 100_000) + (not at), at) for at, line in enumerate(opening) if len(line) > 7
    ]
    recurring = [found for found in counts if found[0] > 1]
    if not recurring:
        raise Declined("no opening line comes back")
    usual = mode(count for count, _ in recurring)  # Others tick, or stand more than once in a screen.
    offset = next(at for count, at in recurring if count == usual)
    if any(kind_of(line) is Kind.FRAME for line in opening):
        raise Declined("what comes back is a stack trace")
    lines = lines_of(section)
    starts = [0, *(at - offset for at, line in enumerate(lines) if line == opening[offset] and at > offset)]
    screens = [set(lines[start:stop]) for start, stop in pairwise([*starts, len(lines)])]
    same = sum(len(before & after) for before, after in pairwise(screens))
    if len(lines) < 4 * len(starts) or same <= 0.6 * sum(map(len, screens[1:])):
        raise Declined("what follows the recurring line differs each time")
    return lines, starts


def _changes(before: list[str], after: list[str]) -> Iterator[str]:
    old = new = 0
    while old < len(before) or new < len(after):
        if before[old : old + 1] == after[new : new + 1]:
            old, new = old + 1, new + 1
            continue
        old_stop, new_stop = _rejoin(before, old, after, new)
        if old_stop - old > 3:
            yield f"@{old + 1}-{old_stop} gone"
        else:
            yield f"@{old + 1}"
            yield from (f"-{line}" for line in before[old:old_stop])
        yield from (f"+{line}" for line in after[new:new_stop])
        old, new = old_stop, new_stop


def _rejoin(before: list[str], old: int, after: list[str], new: int) -> tuple[int, int]:
    """The nearest place where the two screens agree again."""
    window = range(old, min(len(before), old + _LOOK_AHEAD))
    places = {tuple(before[at : at + 2]): at for at in reversed(window)}
    for at in range(new, len(after)):
        if (place := places.get(tuple(after[at : at + 2]))) is not None:
            return place, at
    return len(before), len(after)


def decode(view: str) -> str:
    lines = split(view)
    at = next((at for at, line in enumerate(lines) if line.startswith("[infold ") and _SAYS in line), len(lines))
    before = lines[:at]
    restored = list(before)
    for changes in re.split(r"\n@@(?=\n|\Z)", "\n".join(lines[at:]))[1:]:
        after: list[str] = []
        old = 0
        for line in changes.split("\n")[1:]:
            if place := re.fullmatch(r"@(\d{1,9})(?:-(\d{1,9}) gone)?", line):
                after += before[old : int(place[1]) - 1]
                old = int(place[2] or int(place[1]) - 1)
            elif line.startswith("-"):
                old += 1
            else:
                after.append(line[1:])
        before = after + before[old:]
        restored += before
    return join(restored, view)
