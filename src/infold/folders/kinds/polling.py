"""Polling that prints the same screen again and again, such as `gh run watch`: what changed each time."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import mode

from infold.folders.layouts import Gap, Layout, Rewriting, Selection
from infold.folders.lines import owners, selection
from infold.folders.lines.linekinds import TIME, Kind, kind_of
from infold.folders.lines.splitting import join, lines_of, split
from infold.folders.protocol import Declined, Section

_SAYS = "the screen was printed again at each @@ line. Only changes follow it: @N is a line of the screen before"
_LAST_SCREEN_SAYS = (
    "a screen was printed again and again. Each line left out is a step that passed,"
    " or recurs below, perhaps with a later time or mark"
)
_MARK = re.compile(r"^\s*+[*✓✔√○●⠀-⣿-] ")
_PASSED_STEP = re.compile(r" ++[✓✔] ")
_LOOK_AHEAD = 40  # Lines.
_MIN_SCREEN = 5  # Lines.
_REPEATED = 0.8  # The share of the earlier text that the last screen must account for.
_TOP = 3  # Lines on each side of a screen's start, among which a record would have its name.
_TICKING = re.compile(
    rf"{TIME.pattern}|(?: in |(?<![\w-]))(?:[\d.]++ ?(?:%|[hms]\b|[hms](?=\d)|ms\b|(?:sec|min|hour)\w*+))++"
    r"|(?i:attempt|poll|try|check|iteration|refresh|round)\W{1,3}\d+"
)


class PollingFolder:
    name = "polling"

    def fold(self, section: Section) -> Iterator[Layout]:
        lines = lines_of(section)
        starts = _screen_starts(section.text, lines)
        # The output may start in the middle of a screen, as it does after a client's cut.
        last = starts[-1] if starts else None
        if section.may_omit:
            last = _last_screen_start(lines) or last
        if last is None:
            raise Declined("no screen is printed again and again")
        if section.may_omit:
            yield _last_screen(lines, last)
        if starts:
            yield _first_screen_and_changes(section, lines, starts)


def _screen_starts(text: str, lines: list[str]) -> list[int]:
    """Where each screen starts, if one of the first lines comes back once a screen. Otherwise nothing."""
    opening = text[:600].split("\n")[:-1][:6]
    returns = {index: text.count(f"\n{line}\n", 0, 100_000) for index, line in enumerate(opening) if len(line) > 7}
    if 0 in returns:
        returns[0] += 1  # No line feed comes before the very first.
    recurring = {index: count for index, count in returns.items() if count > 1}
    if not recurring or any(kind_of(line) is Kind.FRAME for line in opening):
        return []
    usual = mode(recurring.values())  # A line with another count changes, or recurs within a screen.
    offset = next(index for index, count in recurring.items() if count == usual)
    starts = [0, *(index - offset for index, line in enumerate(lines) if line == opening[offset] and index > offset)]
    screens = [set(lines[start:stop]) for start, stop in pairwise([*starts, len(lines)])]
    same = sum(len(before & after) for before, after in pairwise(screens))
    if len(lines) < 4 * len(starts) or same <= 0.6 * sum(map(len, screens[1:])) or _are_records(lines, starts):
        return []
    return starts


def _last_screen_start(lines: list[str]) -> int | None:
    """None if too much changes for the last screen to stand for all."""
    counts = Counter(lines)
    votes: Counter[int] = Counter()  # Most lines occur once a screen, so the commonest count is that of the screens.
    for line, count in counts.items():
        votes[count] += len(line) * (count - 1)
    screens, size = max(votes.items(), key=lambda vote: vote[1], default=(0, 0))
    if not size:
        return None
    top = next(line for line, count in counts.items() if count == screens and line)
    starts = [index for index, line in enumerate(lines) if line == top]
    before, start = starts[-2:]
    if start - before < _MIN_SCREEN:
        return None
    if len(lines) - start < (start - before) / 2 and screens > 2:  # The last one is cut short.
        start = before
    last, earlier = set(lines[start:]), lines[:start]
    repeated = sum(len(line) for line in earlier if line in last)
    if repeated < _REPEATED * sum(map(len, earlier)) or _are_records(lines, starts):
        return None
    return start


def _are_records(lines: list[str], starts: Sequence[int]) -> bool:
    """Pods or users described one after another are alike too, but each has a name of its own near its top."""
    tops = [{_subject(line) for line in lines[max(0, start - _TOP) : start + _TOP]} for start in starts[:200]]
    spread = Counter(line for top in tops for line in top)
    named = sum(any(spread[line] == 1 for line in top) for top in tops)
    return named > 0.8 * len(tops)


def _last_screen(lines: list[str], start: int) -> Selection:
    """The last screen, and each earlier line that it does not supersede, with the lines that it is indented under."""
    parent_of = owners.parents(map(owners.indentation, lines))
    subjects = {line: _subject(line) for line in set(lines)}
    latest = {}
    for index, (line, parent) in enumerate(zip(lines, parent_of, strict=True)):
        owner = subjects[lines[parent]] if parent >= 0 else ""
        latest[owner, subjects[line]] = index
    wanted = [index for index in (*latest.values(), *range(start, len(lines))) if not _PASSED_STEP.match(lines[index])]
    kept = owners.with_ancestors(wanted, parent_of)
    kept = selection.with_short_gaps_filled(lines, kept)
    gaps = [Gap(first, stop) for first, stop in selection.gaps(kept, len(lines))]
    return Selection(gaps, heading=_LAST_SCREEN_SAYS, is_sparse=True)


def _subject(line: str) -> str:
    """What a line is about, whatever its state: the line less its times and any mark of waiting or success."""
    if len(line) > selection.LONG_LINE:
        return line
    return " ".join(_TICKING.sub("", _MARK.sub("", line)).split())


def _first_screen_and_changes(section: Section, lines: list[str], starts: list[int]) -> Rewriting:
    screens = [lines[start:stop] for start, stop in pairwise([*starts, len(lines)])]
    rows = []
    for before, after in pairwise(screens):
        rows += ["@@", *_changes(before, after)]
    lead = "\n".join(screens[0]) + "\n"
    return Rewriting(_SAYS, join(rows, section.text), "lossless", lambda view: decode(view) == section.text, lead)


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
    places = {tuple(before[index : index + 2]): index for index in reversed(window)}
    for index in range(new, len(after)):
        place = places.get(tuple(after[index : index + 2]))
        if place is not None:
            return place, index
    return len(before), len(after)


def decode(view: str) -> str:
    """The output that a lossless view stands for."""
    rows = split(view)
    is_heading = [row.startswith("[infold ") and _SAYS in row for row in rows]
    heading = is_heading.index(True) if any(is_heading) else len(rows)
    screen = rows[:heading]
    lines = list(screen)
    for changes in re.split(r"\n@@(?=\n|\Z)", "\n".join(rows[heading:]))[1:]:
        screen = _changed(screen, changes.split("\n")[1:])
        lines += screen
    return join(lines, view)


def _changed(before: list[str], changes: list[str]) -> list[str]:
    after: list[str] = []
    old = 0
    for previous, row in pairwise(["", *changes]):
        if place := re.fullmatch(r"@(\d{1,9})(?:-(\d{1,9}) gone)?", row):
            first = int(place[1]) - 1
            after += before[old:first]
            old = int(place[2]) if place[2] else first
        elif before[old : old + 1] == [row[1:]] and row.startswith("-") and not previous.startswith("+"):
            old += 1
        else:
            after.append(row.removeprefix("+"))  # Any other row stays as it is, and so fails the comparison.
    return after + before[old:]
