"""A run of lines that the model can already see becomes a reference: a marker that says where.

Lines are compared without their prefix (a line number, a search hit's path, a diff's sign), and the marker says how
the prefixes differ. Only a view's own lines can be referred to, so never another reference or omitted text.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from infold import markers, tokens
from infold.calls import gutters, reads
from infold.calls.wrappers import Part
from infold.folders.protocol import Context, Shown
from infold.folders.repeats import labels, matching, numbers, prefixes
from infold.folders.repeats.labels import Label
from infold.folders.repeats.matching import Run
from infold.folders.repeats.places import Finder, Place
from infold.folders.repeats.prefixes import Lines

NAME = "repeats"

_MIN_SAVING = 10  # Tokens, after the marker's own. Less is not worth making a model look elsewhere.
_MIN_SAVING_WITHIN_FILE = 30  # An edit across a reference is awkward, and code repeats a few lines all the time.
_ONLY_A_NUMBER = re.compile(r" *\d+\D{1,2}")
_MAX_RETREATS = 4
_SURELY_DEARER = 1000  # Characters of a run that are enough to count.


@dataclass(frozen=True, slots=True)
class Referred:
    text: str
    keys: tuple[str, ...]  # Of each `Shown` that the text points to.
    folders: tuple[str, ...]  # What was done to it.


def refer(parts: Sequence[Part], original: str, context: Context, shown: Sequence[Shown]) -> Referred:
    """Joins the parts of a draft, replaces its repeats, and thins the line numbers of what is left."""
    draft = "".join(part.text for part in parts)
    lines = prefixes.split(draft)
    gutter = gutters.gutter_of(context.call, original)
    original_numbers, wrapper_lines = _layout(parts)

    writer = _Writer(lines, original_numbers, context, shown, will_be_thinned=gutter is not None)
    for run in matching.runs_in(lines, wrapper_lines, shown):
        writer.add(run)
    text = writer.text() if writer.has_references else draft
    folders = [NAME] if writer.has_references else []

    thinned = numbers.thinned(text, original, gutter, context.id) if gutter else text
    if thinned != text:
        folders.append(numbers.NAME)
    return Referred(thinned, tuple(writer.keys), tuple(folders))


def _layout(parts: Sequence[Part]) -> tuple[list[int], set[int]]:
    """Each line's number in the original, or 0 if it has none, and the lines that hold a wrapper."""
    original_numbers: list[int] = []
    wrapper_lines: set[int] = set()
    for part in parts:
        start = len(original_numbers)
        feeds = part.text.count("\n")
        if part.is_wrapper:
            touched = feeds if part.text.endswith("\n") else feeds + 1
            wrapper_lines.update(range(start, start + touched))
        if part.first_line:
            original_numbers += range(part.first_line, part.first_line + feeds)
        else:
            original_numbers += [0] * feeds

    last = parts[-1]
    original_numbers.append(last.first_line + last.text.count("\n") if last.first_line else 0)
    return original_numbers, wrapper_lines


class _Writer:
    """Builds the view from left to right. Each reference is decoded and compared first, so no hash is trusted."""

    def __init__(
        self, lines: Lines, original_numbers: list[int], context: Context, shown: Sequence[Shown], will_be_thinned: bool
    ) -> None:
        self._lines = lines
        self._original_numbers = original_numbers
        self._context = context
        self._shown = shown
        self._is_file = bool(reads.files_read(context.call))
        self._counted = lines.bodies if will_be_thinned else lines.raws  # What a run would cost if it stayed.

        self._above = Finder(lines)
        self._settled = 0  # The lines before this one are known to be in view or not.
        self._sources: dict[Shown, tuple[Label, Finder]] = {}
        self._last_source: Shown | None = None

        self._written: list[str] = []
        self._unwritten = 0  # The first line that is neither written nor replaced.
        self._hidden = bytearray(len(lines.raws))
        self.keys: dict[str, None] = {}

    @property
    def has_references(self) -> bool:
        return bool(self._written)

    def text(self) -> str:
        return "\n".join(self._written + self._lines.raws[self._unwritten :])

    def add(self, run: Run) -> None:
        self._settle(run.start)
        if run.source is None and any(self._hidden[run.first : run.first + run.source_length]):
            return
        if run.period:
            self._add_period(run)
            return

        passage = self._describe(run)
        if passage is None:
            return
        run, place = passage
        difference = _difference(run, self._lines, self._finder(run.source).lines)
        if difference is not None:
            self._replace(run, f"same as {place.words} {self._where(run.source)}{difference}")

    def _describe(self, run: Run) -> tuple[Run, Place] | None:
        """As much of the run as words can lead to. A place that ends early may part a heading from its lines."""
        shift = run.start - run.first
        stop = self._lines.before_heading(run.start, run.stop)
        for _ in range(_MAX_RETREATS):
            if self._lines.size(run.start, stop) < matching.MIN_RUN:
                break
            place = self._place(run.source, run.first, stop - shift)
            if place is None:
                break
            described = Run(place.start + shift, place.stop + shift, run.source, place.start)
            stop = self._lines.before_heading(described.start, described.stop)
            if stop == described.stop:
                return described, place
        return None

    def _place(self, source: Shown | None, start: int, stop: int) -> Place | None:
        finder = self._finder(source)
        place = finder.by_numbers(start, stop)
        if place is None and source is not None and not source.is_argument:
            # Not for an argument: a call may have several, so "all 12 lines" would not say which is meant.
            place = finder.as_whole(start, stop)
        return place or finder.by_quotes(start, stop)

    def _add_period(self, run: Run) -> None:
        """Lines that come over and over. One round must stand just above the marker, where it needs no finding."""
        if run.first + run.period != run.start:
            run = Run(run.start + run.period, run.stop, None, run.start, run.period)
            self._settle(run.start)
        if _difference(run, self._lines, self._lines) != "":
            return
        if run.period == 1:
            words = "the line just above"
        else:
            opening = self._above.opening(run.first, run.start)
            words = f"the {run.period} lines just above" + (f", from {opening}" if opening else "")
        self._replace(run, f"same as {words}, over and over for {run.stop - run.start} lines")

    def _replace(self, run: Run, says: str) -> None:
        marker = self._marker(run, says)
        cost = tokens.count("\n".join(self._counted[run.start : run.stop])[:_SURELY_DEARER])
        is_within_file = run.source is None and self._is_file
        if cost < tokens.count(marker) + (_MIN_SAVING_WITHIN_FILE if is_within_file else _MIN_SAVING):
            return
        self._settle(run.start)
        self._written += [*self._lines.raws[self._unwritten : run.start], marker]
        self._hidden[run.start : run.stop] = b"\1" * (run.stop - run.start)
        self._unwritten = self._settled = run.stop
        self._last_source = run.source
        if run.source is not None:
            self.keys[run.source.key] = None

    def _marker(self, run: Run, says: str) -> str:
        """Only the first has the id, which costs about ten tokens.

        Unfold counts the result's lines. Where the file's numbers differ, the marker says which to pass.
        """
        if self.has_references:
            return f"[infold: {says}]"
        first, last = self._original_numbers[run.start], self._original_numbers[run.stop - 1]
        is_numbered_otherwise = self._lines.number(run.start) not in (None, first)
        if self._context.allowance is not None and first and last and is_numbered_otherwise:
            says += f"; or unfold {markers.span(first, last)}"
        return markers.marker(self._context.id, says)

    def _settle(self, stop: int) -> None:
        if stop > self._settled:
            self._above.show(self._settled, stop)
            self._settled = stop

    def _where(self, source: Shown | None) -> str:
        if source is None:
            return "above"
        if source is self._last_source:
            return "there"
        label, _ = self._sources[source]
        return f"of {label.text}"

    def _finder(self, source: Shown | None) -> Finder:
        if source is None:
            return self._above
        if source not in self._sources:
            label = labels.label_of(source, self._context.call, self._shown)
            lines = prefixes.split(source.view)
            finder = Finder(lines, [rival.view for rival in label.rivals])
            finder.show(0, len(lines.raws))
            self._sources[source] = label, finder
        return self._sources[source][1]


def _difference(run: Run, here: Lines, there: Lines) -> str | None:
    """What a reader must do to the lines there to get those here. None if no simple rule would give them."""
    wanted = here.raws[run.start : run.stop]
    source = slice(run.first, run.first + run.source_length)
    rounds = len(wanted) // run.source_length + 1
    if wanted == (there.raws[source] * rounds)[: len(wanted)]:
        return ""

    prefix = here.prefix(run.start)
    decoded = []
    for body in there.bodies[source]:
        decoded.append(prefix + body)
        prefix = prefixes.following(prefix)
    if decoded != wanted:
        return None
    return _new_prefixes(run, here, there)


def _new_prefixes(run: Run, here: Lines, there: Lines) -> str:
    prefix = here.prefix(run.start)
    number = here.number(run.start)
    has_only_numbers_there = _ONLY_A_NUMBER.fullmatch(there.prefix(run.first)) is not None
    if not prefix:
        return "" if has_only_numbers_there else ", without their prefixes"
    if number is None:
        return f", here each after {prefix!r}"

    span = f"{number}-{number + run.source_length - 1}"
    path = prefix.rstrip("-:").rstrip("0123456789")[:-1] if prefix.endswith(("-", ":")) else ""
    if path:
        return f", here {span} in {path}"
    numbers_there = [there.number(at) for at in range(run.first, run.first + run.source_length)]
    is_only_restyled = numbers_there == list(range(number, number + run.source_length))
    return "" if is_only_restyled and has_only_numbers_there else f", here {span}"
