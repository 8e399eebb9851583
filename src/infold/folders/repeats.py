"""A run of lines that the model can already see becomes a marker that says where.

Lines are compared without their prefix (a line number, a search hit's path, a diff's sign), and the marker says how
the prefixes differ. Only a view's own lines can be referred to, so never another reference or omitted text.
"""

import sys
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from weakref import WeakKeyDictionary

from infold import markers, tokens
from infold.folders import prefixes, reads
from infold.folders.prefixes import Lines
from infold.folders.protocol import Context, Shown
from infold.folders.wrappers import Part
from infold.wire.model import Call

MIN_SAVING = 20  # Tokens, after the marker's own. Less is not worth making a model look elsewhere.

_ANCHOR = 48  # Characters in three lines. Fewer, such as "return nil", "}" and "", are too common to search from.
_LONG_LINE = 100  # A line that is an anchor by itself.
_MIN_RUN = 160  # Characters. Shorter runs cannot pay for a marker, so their tokens are not counted.
_MAX_SOURCES = 16  # Those with the most lines in common. This keeps the work linear in a long conversation.
_MAX_LABEL = 64
_BARRIER = 1  # Stands for the hash of a wrapper or a marker. Those in earlier text get another, so no run crosses one.


@dataclass(frozen=True, slots=True)
class _Index:
    """Hashes only, under 100 bytes a line. The text is split again when a run is used."""

    bodies: Sequence[int]
    raws: Sequence[int]
    anchors: dict[int, int]  # Where each anchor first occurs.


@dataclass(frozen=True, slots=True)
class _Run:
    start: int
    stop: int
    source: Shown | None  # None: earlier in this same result.
    shift: int  # From a line here to the same line there.


_indexes: WeakKeyDictionary[Shown, _Index] = WeakKeyDictionary()


def refer(parts: Sequence[Part], context: Context, shown: Sequence[Shown]) -> tuple[str, tuple[str, ...]]:
    """The parts joined, with repeats replaced, and the key of each `Shown` that is referred to."""
    text = "".join(part.text for part in parts)
    lines = prefixes.split(text)
    numbers, fixed = _line_numbers(parts)
    index, anchors = _index(lines, fixed, _BARRIER)
    sources = [*_sources(index, shown), *[None] * (len(index.anchors) < len(anchors))]
    runs = [run for source in sources for run in _runs(index, anchors, lines, source)]
    if not runs:
        return text, ()
    writer = _Writer(lines, numbers, context, shown)
    for run in _cover(runs):
        writer.replace(run)
    return writer.text(), tuple(writer.keys)


def _line_numbers(parts: Sequence[Part]) -> tuple[list[int], set[int]]:
    """Each line's number in the original, or 0 if it has none, and the lines that hold a wrapper."""
    numbers: list[int] = []
    fixed: set[int] = set()
    for part in parts:
        at, count = len(numbers), part.text.count("\n")
        if part.is_wrapper:
            fixed.update(range(at, at + count + (not part.text.endswith("\n"))))
        numbers += range(part.first_line, part.first_line + count) if part.first_line else [0] * count
    last = parts[-1]
    return [*numbers, last.first_line and last.first_line + last.text.count("\n")], fixed


def _index(lines: Lines, fixed: set[int], barrier: int) -> tuple[_Index, list[tuple[int, int]]]:
    """Also every anchor, with its line."""
    hashes, sizes = list(map(hash, lines.bodies)), list(map(len, lines.bodies))
    for at in fixed.union(lines.marked()):
        hashes[at], sizes[at] = barrier, -sys.maxsize
    triples = zip(hashes, hashes[1:], hashes[2:], strict=False)
    totals = map(sum, zip(sizes, sizes[1:], sizes[2:], strict=False))
    anchors = [(hash(key), at) for at, (key, total) in enumerate(zip(triples, totals, strict=True)) if total >= _ANCHOR]
    if long := [(hashes[at], at) for at, size in enumerate(sizes) if size >= _LONG_LINE]:
        anchors = sorted(anchors + long, key=itemgetter(1))
    return _Index(array("q", hashes), array("q", map(hash, lines.raws)), dict(reversed(anchors))), anchors


def _index_of(source: Shown) -> _Index:
    if (index := _indexes.get(source)) is None:
        index = _indexes[source] = _index(prefixes.split(source.view), set(), -_BARRIER)[0]
    return index


def _sources(index: _Index, shown: Sequence[Shown]) -> list[Shown]:
    """Newest first, which wins a tie."""
    mine = index.anchors.keys()
    common = [(len(mine & _index_of(source).anchors.keys()), at) for at, source in enumerate(shown)] if mine else []
    best = sorted((pair for pair in common if pair[0]), reverse=True)[:_MAX_SOURCES]
    return [shown[at] for at in sorted((at for _, at in best), reverse=True)]


def _runs(index: _Index, anchors: list[tuple[int, int]], lines: Lines, source: Shown | None) -> Iterator[_Run]:
    theirs = index if source is None else _index_of(source)
    here, there, stop = index.bodies, theirs.bodies, 0
    steps = 4 * len(here)  # Runs may reach back over each other, but only so far in all.
    for at, other in [(at, theirs.anchors[key]) for key, at in anchors if key in theirs.anchors]:
        shift = other - at
        if at + 1 < stop or (source is None and not shift):
            continue
        start, floor, stop = at, max(0, -shift, at - steps), at + 1
        while start > floor and here[start - 1] == there[start - 1 + shift] != _BARRIER:
            start -= 1
        steps -= at - start
        end = min(len(here), len(there) - shift)
        while stop < end and here[stop] == there[stop + shift] != _BARRIER:
            stop += 1
        if lines.size(start, stop) >= _MIN_RUN:
            same = [index.raws[line] == theirs.raws[line + shift] for line in range(start, stop)]
            for first, last in _describable(lines, start, same):
                yield _Run(first, last, source, shift)


def _describable(lines: Lines, start: int, same: list[bool]) -> Iterator[tuple[int, int]]:
    """The stretches whose prefixes a marker can state: the same as there, or in one regular series."""
    stop = start + len(same)
    if all(same):
        yield start, stop
        return
    breaks = [start + at for at, is_same in enumerate(same) if not is_same]
    stretches = [(after + 1, before) for after, before in zip([start - 1, *breaks], [*breaks, stop], strict=True)]
    yield from (pair for pair in [*stretches, *lines.series(start, stop)] if lines.size(*pair) >= _MIN_RUN)


def _cover(runs: list[_Run]) -> Iterator[_Run]:
    """Left to right, always the run that reaches furthest: the fewest markers that cover the most."""
    runs.sort(key=lambda run: run.start)
    at = waiting = 0
    while waiting < len(runs):
        best = runs[waiting]
        at = max(at, best.start)
        while waiting < len(runs) and runs[waiting].start <= at:
            best = runs[waiting] if runs[waiting].stop > best.stop else best
            waiting += 1
        if best.stop > at:
            yield _Run(at, best.stop, best.source, best.shift)
            at = best.stop


class _Writer:
    """Builds the view. Each reference is decoded and compared before it is used, so hashes are never trusted."""

    def __init__(self, lines: Lines, numbers: list[int], context: Context, shown: Sequence[Shown]) -> None:
        self._lines, self._numbers, self._context, self._shown = lines, numbers, context, shown
        self._split: dict[Shown | None, Lines] = {None: lines}
        self._labels: dict[Shown, str] = {}
        self._written: list[str] = []
        self._hidden = bytearray(len(lines.raws))
        self._places = [0] * len(lines.raws)  # Where each line that stays in view is, in the view.
        self._at = 0
        self._last: Shown | None = None
        self.keys: dict[str, None] = {}

    def text(self) -> str:
        return "\n".join(self._written + self._lines.raws[self._at :])

    def replace(self, run: _Run) -> None:
        if run.source is None:
            self._replace_own(run)
            return
        if run.source not in self._split:
            self._split[run.source] = prefixes.split(run.source.view)
        self._write(run, run.start, run.stop)

    def _replace_own(self, run: _Run) -> None:
        """Within one result, the lines referred to must come before the run and still be in view."""
        start, period = run.start, -run.shift
        while start < run.stop:
            first = self._hidden.find(0, start - period, min(start, run.stop - period))
            if first < 0:
                return
            start = first + period
            hidden = self._hidden.find(1, first, min(start, run.stop - period))
            stop = run.stop if hidden < 0 else hidden + period
            self._write(run, start, stop)
            start = stop

    def _write(self, run: _Run, start: int, stop: int) -> None:
        here, there = self._lines, self._split[run.source]
        if not there.is_numbered(start + run.shift) and start > self._at:
            start = here.after_landmark(start, stop)  # A model cannot count to a line, but it can find one.
        if here.size(start, stop) < _MIN_RUN:
            return
        count = min(stop - start, -run.shift) if run.source is None else stop - start
        difference = here.difference(start, stop, there, start + run.shift, count)
        if difference is None:
            return
        marker = markers.marker(self._context.id, self._says(run, start, stop, count, difference))
        if tokens.count("\n".join(here.raws[start:stop])[:2000]) < tokens.count(marker) + MIN_SAVING:
            return
        self._places[self._at : start] = range(len(self._written), len(self._written) + start - self._at)
        self._written += [*here.raws[self._at : start], marker]
        self._hidden[start:stop] = b"\1" * (stop - start)
        self._at, self._last = stop, run.source
        if run.source is not None:
            self.keys[run.source.key] = None

    def _says(self, run: _Run, start: int, stop: int, count: int, difference: str) -> str:
        place = first = start + run.shift
        if run.source is None:
            place = self._places[first] if first < self._at else len(self._written) + first - self._at
        where = self._split[run.source].numbers(first, count) or f"text {markers.span(place + 1, place + count)}"
        if run.source is None:
            again = f", over and over for {stop - start} lines" if count < stop - start else ""
            says = f"same as {where} above{again}"
        else:
            says = f"same as {where} of {'that result' if run.source is self._last else self._label(run.source)}"
        first, last = self._numbers[start], self._numbers[stop - 1]
        can_unfold = self._context.allowance is not None and first and last
        return says + difference + (f"; or unfold {markers.span(first, last)}" if can_unfold else "")

    def _label(self, source: Shown) -> str:
        """Names a call as a model would, since it does not reliably see call ids."""
        if source not in self._labels:
            name = _name(source.call)
            peers = (one for one in self._shown if one.call.name == source.call.name)
            alike = [one.call for one in peers if one.is_argument == source.is_argument and _name_of(one) == name]
            calls = list(dict.fromkeys(map(id, alike)))
            which = calls.index(id(source.call)) + 1
            label = f"the previous {name}" if which == len(calls) else f"{name} call #{which}"
            self._labels[source] = f"your input to {label}" if source.is_argument else label
        return self._labels[source]


_names: WeakKeyDictionary[Shown, str] = WeakKeyDictionary()


def _name_of(source: Shown) -> str:
    if (name := _names.get(source)) is None:
        name = _names[source] = _name(source.call)
    return name


def _name(call: Call) -> str:
    files = reads.files_read(call) or reads.files_changed(call)
    command = reads.command_of(call)
    if command is not None:
        words = " ".join(command[:1000].split())
        if len(words) > _MAX_LABEL:
            words = f"{words[: _MAX_LABEL // 2]}…{' '.join(command[-_MAX_LABEL // 2 :].split())}"
        return f"`{words}`"
    about = "/".join(files[0].replace("\\", "/").split("/")[-2:]) if files else next(call.strings(), "")
    return " ".join(f"{call.name[:_MAX_LABEL] or 'call'} {about[:_MAX_LABEL]}".split())
