"""A run of lines that the model can already see becomes a marker that says where.

Lines are compared without their prefix (a line number, a search hit's path, a diff's sign), and the marker says how
the prefixes differ. Only a view's own lines can be referred to, so never another reference or omitted text.
"""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from infold import markers, tokens
from infold.folders import prefixes, reads
from infold.folders.prefixes import Lines
from infold.folders.protocol import Context, Shown
from infold.folders.wrappers import Part
from infold.wire.model import Call

MIN_SAVING = 20  # Tokens, after the marker's own. Less is not worth making a model look elsewhere.

_ANCHOR = 16  # Characters. Shorter lines, such as "}" and "return nil", are too common to start a search from.
_MIN_RUN = 160  # Characters. Shorter runs cannot pay for a marker, so their tokens are not counted.
_MAX_SOURCES = 16  # Those with the most lines in common. This keeps the work linear in a long conversation.
_MAX_LABEL = 64


@dataclass(frozen=True, slots=True)
class _Index:
    """Hashes only, about 20 bytes a line and 70 more for an anchor. The text is split again when a run is used."""

    bodies: Sequence[int]
    raws: Sequence[int]
    anchors: dict[int, int]  # The first line that has each long body.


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
    index = _index(lines, fixed, barrier=1)
    runs = [run for source in _sources(index, shown) for run in _runs(index, lines, source)]
    runs += _runs(index, lines, None)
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


def _index(lines: Lines, fixed: set[int], barrier: int) -> _Index:
    """Wrappers and markers get the hash `barrier`, which differs between the two sides, so no run crosses them."""
    bodies = array("q", map(hash, lines.bodies))
    for at in fixed.union(lines.marked()):
        bodies[at] = barrier
    long = [(bodies[at], at) for at, body in enumerate(lines.bodies) if len(body) >= _ANCHOR]
    anchors = dict(reversed(long))
    anchors.pop(barrier, None)
    return _Index(bodies, array("q", map(hash, lines.raws)), anchors)


def _index_of(source: Shown) -> _Index:
    if (index := _indexes.get(source)) is None:
        index = _indexes[source] = _index(prefixes.split(source.view), set(), barrier=2)
    return index


def _sources(index: _Index, shown: Sequence[Shown]) -> list[Shown]:
    """Newest first, which wins a tie."""
    mine = index.anchors.keys()
    common = [(len(mine & _index_of(source).anchors.keys()), at) for at, source in enumerate(shown)] if mine else []
    best = sorted((pair for pair in common if pair[0]), reverse=True)[:_MAX_SOURCES]
    return [shown[at] for at in sorted((at for _, at in best), reverse=True)]


def _runs(index: _Index, lines: Lines, source: Shown | None) -> Iterator[_Run]:
    theirs = index if source is None else _index_of(source)
    here, there, stop = index.bodies, theirs.bodies, 0
    for at, other in [(at, theirs.anchors[body]) for at, body in enumerate(here) if body in theirs.anchors]:
        shift = other - at
        if at < stop or (source is None and not shift):
            continue
        start, floor, stop = at, max(stop, -shift), at + 1
        while start > floor and here[start - 1] == there[start - 1 + shift] != 1:
            start -= 1
        end = min(len(here), len(there) - shift)
        while stop < end and here[stop] == there[stop + shift] != 1:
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
        self._written += [*here.raws[self._at : start], marker]
        self._hidden[start:stop] = b"\1" * (stop - start)
        self._at, self._last = stop, run.source
        if run.source is not None:
            self.keys[run.source.key] = None

    def _says(self, run: _Run, start: int, stop: int, count: int, difference: str) -> str:
        where = self._split[run.source].where(start + run.shift, count)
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
            which = f" #{calls.index(id(source.call)) + 1}" if len(calls) > 1 else ""
            self._labels[source] = f"{'your input to' if source.is_argument else 'earlier'} {name}{which}"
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
