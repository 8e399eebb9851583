"""Finds the runs of lines that a text shares with earlier text, or with itself. It compares hashes of line bodies.

A search starts from an anchor, which is three lines in a row or one long line, and grows both ways from there.
"""

import sys
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import add, itemgetter
from typing import NamedTuple
from weakref import WeakKeyDictionary

from infold.folders.protocol import Shown
from infold.folders.repeats import prefixes
from infold.folders.repeats.prefixes import Lines

MIN_RUN = 90  # Characters. A shorter run cannot pay for its marker.

_ANCHOR_SIZE = 36  # Characters in three lines. Fewer, such as "return nil", "}" and "", are too common to search from.
_LONG_LINE = 70  # A line that is an anchor by itself.
_MAX_SOURCES = 16  # Those with the most in common. This keeps the work linear in a long conversation.
# Wrappers and markers get one hash in new text and another in earlier text, so that no run crosses one.
_BARRIER_HERE = 1
_BARRIER_THERE = -1

Anchor = tuple[int, int]  # A hash, and the line where it starts.


class Run(NamedTuple):
    start: int
    stop: int
    source: Shown | None  # None: earlier in this same text.
    first: int  # Where it starts in the source.
    period: int = 0  # If not zero, it is this many of the source's lines, over and over.

    @property
    def source_length(self) -> int:
        return self.period or self.stop - self.start

    def after(self, start: int) -> "Run":
        """What is left of it from that line on."""
        skipped = max(0, start - self.start)
        if self.period:
            to_next_round = -skipped % self.period
            return self._replace(start=self.start + skipped + to_next_round)
        return self._replace(start=self.start + skipped, first=self.first + skipped)


@dataclass(frozen=True, slots=True)
class _Index:
    """Under 100 bytes a line, and no text."""

    bodies: Sequence[int]
    raws: Sequence[int]
    anchors: dict[int, int]  # Where each first occurs.


_INDEXES: WeakKeyDictionary[Shown, _Index] = WeakKeyDictionary()  # Each lives as long as its text is in a request.


def runs_in(lines: Lines, wrapper_lines: set[int], shown: Sequence[Shown]) -> Iterator[Run]:
    """Runs that do not overlap, in order. None includes a wrapper."""
    index, anchors = _index_of_new(lines, wrapper_lines)
    runs = [run for source in _sources(index, shown) for run in _shared(index, anchors, lines, source)]
    repeats_itself = len(index.anchors) < len(anchors)
    if repeats_itself:
        runs = list(_cover(runs))
        runs += list(_repeated(index, anchors, lines, runs))
    return _cover(runs)


def _index_of_new(lines: Lines, wrapper_lines: set[int]) -> tuple[_Index, list[Anchor]]:
    return _indexed(lines, wrapper_lines.union(lines.unquotable), _BARRIER_HERE)


def _index_of_earlier(source: Shown) -> _Index:
    index = _INDEXES.get(source)
    if index is None:
        lines = prefixes.split(source.view)
        index, _ = _indexed(lines, set(lines.unquotable), _BARRIER_THERE)
        _INDEXES[source] = index
    return index


def _indexed(lines: Lines, barriers: set[int], barrier_hash: int) -> tuple[_Index, list[Anchor]]:
    hashes = list(map(hash, lines.bodies))
    sizes = list(map(len, lines.bodies))
    for at in barriers:
        hashes[at] = barrier_hash
        sizes[at] = -sys.maxsize  # No three lines that include it are large enough.
    anchors = _anchors(hashes, sizes)
    first_places = dict(reversed(anchors))
    return _Index(array("q", hashes), array("q", map(hash, lines.raws)), first_places), anchors


def _anchors(hashes: list[int], sizes: list[int]) -> list[Anchor]:
    long_lines = [(hashes[at], at) for at, size in enumerate(sizes) if size >= _LONG_LINE]
    triples = zip(hashes, hashes[1:], hashes[2:], strict=False)
    totals = map(add, map(add, sizes, sizes[1:]), sizes[2:])
    telling_triples = [
        (hash(triple), at)
        for at, triple, total in zip(range(len(hashes)), triples, totals, strict=False)
        if total >= _ANCHOR_SIZE or (sizes[at] > 1 and triple[0] == triple[1] == triple[2])
    ]
    return sorted(long_lines + telling_triples, key=itemgetter(1))


def _sources(index: _Index, shown: Sequence[Shown]) -> list[Shown]:
    """Newest first, which wins a tie."""
    mine = set(index.anchors)
    if not mine:
        return []
    scored = []
    for at, source in enumerate(shown):
        if len(source.view) >= MIN_RUN:
            in_common = len(_index_of_earlier(source).anchors.keys() & mine)
            if in_common:
                scored.append((in_common, at))
    best = [at for _, at in sorted(scored, reverse=True)[:_MAX_SOURCES]]
    return [shown[at] for at in sorted(best, reverse=True)]


def _shared(index: _Index, anchors: list[Anchor], lines: Lines, source: Shown) -> Iterator[Run]:
    theirs = _index_of_earlier(source)
    here, there = index.bodies, theirs.bodies
    steps_back = 4 * len(here)  # Runs may reach back over each other, but only so far in all.
    stop = 0
    for key, at in anchors:
        if key not in theirs.anchors or at + 1 < stop:
            continue
        shift = theirs.anchors[key] - at

        start = at
        floor = max(0, -shift, at - steps_back)
        while start > floor and here[start - 1] == there[start - 1 + shift]:
            start -= 1
        steps_back -= at - start

        stop = at + 1
        end = min(len(here), len(there) - shift)
        while stop < end and here[stop] == there[stop + shift]:
            stop += 1
        yield from _describable(Run(start, stop, source, start + shift), lines, index, theirs)


def _repeated(index: _Index, anchors: list[Anchor], lines: Lines, shared: list[Run]) -> Iterator[Run]:
    """Runs that occur earlier in the same text, among the lines that stay in view."""
    visible = [body != _BARRIER_HERE for body in index.bodies]
    for run in shared:
        _hide(visible, run)

    stop = 0
    for key, start in anchors:
        first = index.anchors[key]
        if first == start or start < stop or not visible[first]:
            continue
        count = _common_length(index, visible, first, start)
        stop = _end_of_rounds(index, first, count, start)
        if stop < start + 2 * count:
            stop = start + count
            found = list(_describable(Run(start, stop, None, first), lines, index, index))
        elif lines.size(start, stop) >= MIN_RUN:
            found = [Run(start, stop, None, first, count)]
        else:
            found = []
        for run in found:
            _hide(visible, run)
            yield run


def _hide(visible: list[bool], run: Run) -> None:
    visible[run.start : run.stop] = [False] * (run.stop - run.start)


def _common_length(index: _Index, visible: list[bool], first: int, start: int) -> int:
    """How many lines from `start` equal those in view from `first`, before the two would overlap."""
    most = min(start - first, len(visible) - start)
    count = 1
    while count < most and visible[first + count] and index.bodies[first + count] == index.bodies[start + count]:
        count += 1
    return count


def _end_of_rounds(index: _Index, first: int, count: int, start: int) -> int:
    """How far from `start` the `count` lines at `first` come over and over, prefixes and all."""
    for at in range(start, len(index.raws)):
        expected = index.raws[first + (at - start) % count]
        if index.raws[at] != expected or index.bodies[at] == _BARRIER_HERE:
            return at
    return len(index.raws)


def _describable(run: Run, lines: Lines, mine: _Index, theirs: _Index) -> Iterator[Run]:
    """The stretches whose prefixes a marker can state: the same as there, or in one regular series."""
    if lines.size(run.start, run.stop) < MIN_RUN:
        return
    shift = run.first - run.start
    differing = [at for at in range(run.start, run.stop) if mine.raws[at] != theirs.raws[at + shift]]
    starts = [run.start, *(at + 1 for at in differing)]
    stretches = list(zip(starts, [*differing, run.stop], strict=True))
    if differing:
        stretches += lines.series(run.start, run.stop)
    for start, stop in stretches:
        if start < stop and lines.size(start, stop) >= MIN_RUN:
            yield Run(start, stop, run.source, start + shift)


def _cover(runs: list[Run]) -> Iterator[Run]:
    """Left to right, always the run that reaches furthest: the fewest markers that cover the most."""
    runs = sorted(runs, key=lambda run: run.start)
    covered = 0
    waiting = 0  # The first run that has not been looked at.
    while waiting < len(runs):
        best = runs[waiting]
        covered = max(covered, best.start)
        while waiting < len(runs) and runs[waiting].start <= covered:
            if runs[waiting].stop > best.stop:
                best = runs[waiting]
            waiting += 1
        best = best.after(covered)
        if best.start < best.stop:
            yield best
            covered = best.stop
