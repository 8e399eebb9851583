"""What happens in the course of similar lines: a pause, a value that gives way to another, a level that swings.

None of these makes any one line unusual. Without them, a log whose two ends agree would seem steady throughout.
Each function returns the positions of lines to show, with a remark for each.
"""

from collections.abc import Sequence
from itertools import groupby, pairwise

from infold.folders.lines import dates
from infold.folders.lines.linekinds import TIME

_FEWEST = 30  # Lines. Fewer have no rhythm or level to depart from.
_SHORTEST_PAUSE = 30  # Seconds.
_MOST_PAUSES = 3
_MOST_PHASES = 8
_SHORTEST_PHASE = 6  # Lines. A value that holds for fewer is shown if it is rare.
_SWING = 10  # Times the usual step from one line to the next.
_TIME_REACH = 200  # Characters.
_DAY = 86_400  # Seconds.


def when(line: str, seen_from: str) -> str:
    """A line's time, with its date if that is not the date of the line that it is seen from. Empty if it has none."""
    time = TIME.search(line, 0, _TIME_REACH)
    if time is None:
        return ""
    day = dates.of(line)
    if day and day != dates.of(seen_from):
        return f"{day.strip()} {time[0]}"
    return time[0]


def pauses(lines: Sequence[str]) -> dict[int, str]:
    """The lines that end the longest silences, where those break the rhythm of the rest."""
    seconds = _seconds(lines) if len(lines) >= _FEWEST else []
    if not seconds:
        return {}
    waits = {position: later - earlier for position, (earlier, later) in enumerate(pairwise(seconds), 1)}
    ordered = sorted(waits.values())
    usual, long = ordered[len(ordered) // 2], ordered[len(ordered) * 9 // 10]
    # One missed beat of a steady log is a pause. Events that come at random seldom wait as long as the last term.
    least = max(_SHORTEST_PAUSE, 1.5 * usual, usual + 6 * (long - usual))
    ends = sorted((position for position in waits if waits[position] >= least), key=waits.__getitem__, reverse=True)
    if len(ends) > _MOST_PAUSES:
        since = when(lines[ends[0] - 1], lines[ends[0]])
        return {ends[0]: f"the first similar line since {since}, the longest of {len(ends)} pauses"}
    return {end: f"the first similar line since {when(lines[end - 1], lines[end])}" for end in ends}


def _seconds(lines: Sequence[str]) -> list[int]:
    """Each line's time from the start of the first day. Empty unless every line has a time."""
    clocks = []
    for line in lines:
        time = TIME.search(line, 0, _TIME_REACH)
        if time is None:
            return []
        hours, minutes, rest = time[0].split(":")
        clocks.append(int(hours) * 3600 + int(minutes) * 60 + int(rest[:2]))
    return [day * _DAY + clock for day, clock in zip(dates.days_passed(lines), clocks, strict=True)]


def phases(column: Sequence[str]) -> dict[int, str]:
    """Where a value that holds for long stretches, such as a version, gives way to another."""
    if len(column) < _FEWEST:
        return {}
    runs = [list(run) for _, run in groupby(range(len(column)), key=column.__getitem__)]
    if len(runs) > len(column) / _SHORTEST_PHASE:
        return {}
    long_runs = [run[0] for run in runs if len(run) >= _SHORTEST_PHASE]
    starts = [later for earlier, later in pairwise(long_runs) if column[later] != column[earlier]]
    if len(starts) >= _MOST_PHASES:
        return {}
    return {start: f"the similar line before has {column[start - 1].rstrip(',;')}" for start in starts}


def swings(column: Sequence[str], sizes: dict[int, float], ranked: Sequence[int]) -> dict[int, str]:
    """The peak, trough and sharpest move of a level, such as memory in use, that goes where its two ends do not tell.

    `sizes` has the number at each position of the column, and `ranked` those positions from the least up.
    """
    if len(sizes) < _FEWEST:
        return {}
    moves = {(earlier, later): abs(sizes[later] - sizes[earlier]) for earlier, later in pairwise(sizes)}
    usual_move = sorted(moves.values())[len(moves) // 2]
    spread = sizes[ranked[len(ranked) * 9 // 10]] - sizes[ranked[len(ranked) // 10]]
    if spread <= _SWING * usual_move:
        return {}  # Noise, whose order means nothing.

    found = {}
    (before, after), sharpest = max(moves.items(), key=lambda move: move[1])
    if sharpest > spread / 2:
        jumps = sum(move > sharpest * 0.75 for move in moves.values())
        found[after] = f"a jump from {column[before]}" + (f", 1 of {jumps} about as large" if jumps > 1 else "")
    ends = sizes[min(sizes)], sizes[max(sizes)]
    lowest, highest = ranked[0], ranked[-1]
    if sizes[lowest] < min(ends) - spread / 4:
        found.setdefault(lowest, f"no similar line has less than {column[lowest]}")
    if sizes[highest] > max(ends) + spread / 4:
        found.setdefault(highest, f"no similar line has more than {column[highest]}")
    return found
