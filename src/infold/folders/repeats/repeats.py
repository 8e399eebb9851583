"""A run of lines that the model can already see becomes a marker that says where.

Lines are compared without their prefix (a line number, a search hit's path, a diff's sign), and the marker says how
the prefixes differ. Only a view's own lines can be referred to, so never another reference or omitted text.
"""

from collections.abc import Sequence

from infold import markers, tokens
from infold.calls import reads
from infold.calls.wrappers import Part
from infold.folders.lines import prefixes
from infold.folders.lines.prefixes import Lines
from infold.folders.protocol import Context, Shown
from infold.folders.repeats import matching
from infold.folders.repeats.matching import Run
from infold.memo import attached
from infold.wire.model import Call

_MIN_SAVING = 10  # Tokens, after the marker's own. Less is not worth making a model look elsewhere.
_SURELY_DEARER = 1000  # Characters of a run that are enough to count.
_MAX_LABEL = 64


def refer(parts: Sequence[Part], context: Context, shown: Sequence[Shown]) -> tuple[str, tuple[str, ...]]:
    """The parts joined, with repeats replaced, and the key of each `Shown` that is referred to."""
    text = "".join(part.text for part in parts)
    lines = prefixes.split(text)
    numbers, fixed = _line_numbers(parts)
    writer = _Writer(lines, numbers, context, shown)
    for run in matching.runs_in(lines, fixed, shown):
        writer.add(run)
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

    def add(self, run: Run) -> None:
        if run.source is not None and run.source not in self._split:
            self._split[run.source] = prefixes.split(run.source.view)
        here, there = self._lines, self._split[run.source]
        if run.start > self._at and not run.period and not there.is_numbered(run.first):
            run = run.after(here.after_landmark(run.start, run.stop))  # A model can find a line, but not count to one.
        if not run.period:
            run = run._replace(stop=here.before_heading(run.start, run.stop))
        start, stop, count = run.start, run.stop, run.period or run.stop - run.start
        if here.size(start, stop) < matching.MIN_RUN:
            return
        if run.source is None and any(self._hidden[run.first : run.first + count]):
            return
        if (difference := here.difference(start, stop, there, run.first, count)) is None:
            return
        says = self._says(run, count, difference)
        marker = f"[infold: {says}]" if self._written else markers.marker(self._context.id, says)  # An id is dear.
        if tokens.count("\n".join(here.raws[start:stop])[:_SURELY_DEARER]) < tokens.count(marker) + _MIN_SAVING:
            return
        self._places[self._at : start] = range(len(self._written), len(self._written) + start - self._at)
        self._written += [*here.raws[self._at : start], marker]
        self._hidden[start:stop] = b"\1" * (stop - start)
        self._at, self._last = stop, run.source
        if run.source is not None:
            self.keys[run.source.key] = None

    def _says(self, run: Run, count: int, difference: str) -> str:
        place = run.first
        if run.source is None:
            place = self._places[place] if place < self._at else len(self._written) + place - self._at
        there = self._split[run.source]
        where = there.numbers(run.first, count) or there.places(place, count)
        if run.source is None:
            says = f"same as {where} above" + (f", over and over for {run.stop - run.start} lines" * bool(run.period))
        else:
            says = f"same as {where} {'there' if run.source is self._last else f'of {self._label(run.source)}'}"
        first, last = self._numbers[run.start], self._numbers[run.stop - 1]
        can_unfold = self._context.allowance is not None and first and last and not self._written  # Once is enough.
        return says + difference + (f"; or unfold {markers.span(first, last)}" if can_unfold else "")

    def _label(self, source: Shown) -> str:
        """Names a call as a model would, since it does not reliably see call ids."""
        if source not in self._labels:
            name = _name(source.call)
            peers = (one for one in self._shown if one.call.name == source.call.name)
            alike = [one.call for one in peers if one.is_argument == source.is_argument and _name(one.call) == name]
            calls = list(map(id, alike))
            which = "the previous" if calls[-1] == id(source.call) else "an earlier"
            label = f"{'the first' if calls[0] == id(source.call) != calls[-1] else which} {name}"
            self._labels[source] = f"your input to {label}" if source.is_argument else label
        return self._labels[source]


@attached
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
