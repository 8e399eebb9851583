"""Finds the runs of lines that a text shares with earlier text, or with itself. It compares hashes of line bodies."""

import sys
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

from infold.folders.lines import prefixes
from infold.folders.lines.prefixes import Lines
from infold.folders.protocol import Shown
from infold.memo import attached

MIN_RUN = 90  # Characters. A shorter run cannot pay for its marker.

_ANCHOR = 36  # Characters in three lines. Fewer, such as "return nil", "}" and "", are too common to search from.
_LONG_LINE = 70  # A line that is an anchor by itself.
_MAX_SOURCES = 16  # Those with the most in common. This keeps the work linear in a long conversation.
_BARRIER = 1  # The hash given to a wrapper or a marker. Those in earlier text get another, so no run crosses one.

Anchors = list[tuple[int, int]]  # A hash, and the line where it starts.


class Run(NamedTuple):
    start: int
    stop: int
    source: Shown | None  # None: earlier in this same text.
    first: int  # Where it starts in the source.
    period: int = 0  # If not zero, it is this many of the source's lines, over and over.

    def after(self, start: int) -> "Run":
        skipped = max(0, start - self.start)
        if self.period:
            return self._replace(start=self.start + skipped + -skipped % self.period)
        return Run(self.start + skipped, self.stop, self.source, self.first + skipped) if skipped else self


@dataclass(frozen=True, slots=True)
class _Index:
    """Under 100 bytes a line, and no text."""

    bodies: Sequence[int]
    raws: Sequence[int]
    anchors: dict[int, int]  # Where each first occurs.


def runs_in(lines: Lines, fixed: set[int], shown: Sequence[Shown]) -> Iterator[Run]:
    """Runs that do not overlap, in order. None includes a line in `fixed`."""
    index, anchors = _as_new(lines, fixed)
    runs = [run for source in _sources(index, shown) for run in _shared(index, anchors, lines, source)]
    if len(index.anchors) < len(anchors):
        runs = list(_cover(runs))
        runs += list(_repeated(index, anchors, lines, runs))
    return _cover(runs)


def _as_new(lines: Lines, fixed: set[int]) -> tuple[_Index, Anchors]:
    index, anchors = _index(lines)
    bodies, near = array("q", index.bodies), {at - back for at in fixed for back in range(3)}
    for at in fixed.union(lines.unquotable):
        bodies[at] = _BARRIER
    anchors = [anchor for anchor in anchors if anchor[1] not in near or anchor[0] == bodies[anchor[1]]]
    return _Index(bodies, index.raws, dict(reversed(anchors))), anchors


@attached
def _index(lines: Lines) -> tuple[_Index, Anchors]:
    """As earlier text, which a new result soon is."""
    hashes, sizes = list(map(hash, lines.bodies)), list(map(len, lines.bodies))
    for at in lines.unquotable:
        hashes[at], sizes[at] = -_BARRIER, -sys.maxsize
    triples = map(hash, zip(hashes, hashes[1:], hashes[2:], strict=False))
    anchors = [
        (triple, at)
        for triple, at, i, j, k in zip(triples, range(len(sizes)), sizes, sizes[1:], sizes[2:], strict=False)
        if i + j + k >= _ANCHOR or (i > 1 and hashes[at] == hashes[at + 1] == hashes[at + 2])
    ]
    if long := [(hashes[at], at) for at, size in enumerate(sizes) if size >= _LONG_LINE]:
        anchors = sorted(anchors + long, key=itemgetter(1))
    return _Index(array("q", hashes), array("q", map(hash, lines.raws)), dict(reversed(anchors))), anchors


@attached
def _index_of(source: Shown) -> _Index:
    return _index(prefixes.split(source.view))[0]


def _sources(index: _Index, shown: Sequence[Shown]) -> list[Shown]:
    """Newest first, which wins a tie."""
    mine = set(index.anchors)
    common = [(len(_index_of(source).anchors.keys() & mine), at) for at, source in enumerate(shown)] if mine else []
    best = sorted((pair for pair in common if pair[0]), reverse=True)[:_MAX_SOURCES]
    return [shown[at] for at in sorted((at for _, at in best), reverse=True)]


def _shared(index: _Index, anchors: Anchors, lines: Lines, source: Shown) -> Iterator[Run]:
    theirs = _index_of(source)
    here, there, stop = index.bodies, theirs.bodies, 0
    steps = 4 * len(here)  # Runs may reach back over each other, but only so far in all.
    for at, shift in [(at, theirs.anchors[key] - at) for key, at in anchors if key in theirs.anchors]:
        if at + 1 < stop:
            continue
        start, floor, stop, end = at, max(0, -shift, at - steps), at + 1, min(len(here), len(there) - shift)
        while start > floor and here[start - 1] == there[start - 1 + shift]:
            start -= 1
        while stop < end and here[stop] == there[stop + shift]:
            stop += 1
        steps -= at - start
        yield from _describable(Run(start, stop, source, start + shift), lines, index, theirs)


def _repeated(index: _Index, anchors: Anchors, lines: Lines, shared: list[Run]) -> Iterator[Run]:
    """Runs that occur earlier in the same text, among the lines that stay in view."""
    here, raws, visible, stop = index.bodies, index.raws, [hash != _BARRIER for hash in index.bodies], 0
    for run in shared:
        visible[run.start : run.stop] = [False] * (run.stop - run.start)
    for start, first in [(at, index.anchors[key]) for key, at in anchors if index.anchors[key] < at]:
        if start < stop or not visible[first]:
            continue
        count = 1
        while first + count < start and start + count < len(here) and visible[first + count]:
            if here[first + count] != here[start + count]:
                break
            count += 1
        stop = start
        while stop < len(here) and raws[stop] == raws[first + (stop - start) % count] and here[stop] != _BARRIER:
            stop += 1
        if stop >= start + 2 * count:
            found = [Run(start, stop, None, first, count)] * (lines.size(start, stop) >= MIN_RUN)
        else:
            stop = start + count
            found = list(_describable(Run(start, stop, None, first), lines, index, index))
        for run in found:
            visible[run.start : run.stop] = [False] * (run.stop - run.start)
            yield run


def _describable(run: Run, lines: Lines, mine: _Index, theirs: _Index) -> Iterator[Run]:
    """The stretches whose prefixes a marker can state: the same as there, or in one regular series."""
    if lines.size(run.start, run.stop) < MIN_RUN:
        return
    shift = run.first - run.start
    breaks = [at for at in range(run.start, run.stop) if mine.raws[at] != theirs.raws[at + shift]]
    same = zip([run.start, *(at + 1 for at in breaks)], [*breaks, run.stop], strict=True)
    for start, stop in [
        *(pair for pair in same if pair[0] < pair[1]),
        *(lines.series(run.start, run.stop) if breaks else ()),
    ]:
        if lines.size(start, stop) >= MIN_RUN:
            yield Run(start, stop, run.source, start + shift)


def _cover(runs: list[Run]) -> Iterator[Run]:
    """Left to right, always the run that reaches furthest: the fewest markers that cover the most."""
    runs.sort(key=lambda run: run.start)
    at = waiting = 0
    while waiting < len(runs):
        best = runs[waiting]
        at = max(at, best.start)
        while waiting < len(runs) and runs[waiting].start <= at:
            best = runs[waiting] if runs[waiting].stop > best.stop else best
            waiting += 1
        if (best := best.after(at)).start < best.stop:
            yield best
            at = best.stop
