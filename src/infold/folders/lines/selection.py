"""From the lines that a folder keeps to the layout of a selection. Indexes count a section's lines from 0."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from infold import tokens
from infold.folders import renderer
from infold.folders.layouts import Cut, Gap, Selection
from infold.folders.lines import signals
from infold.folders.lines.splitting import split
from infold.folders.protocol import Section

Describe = Callable[[int, int], str]  # Says what `lines[start:stop]` holds, such as "87 passed".

LONG_LINE = 1200  # Characters. Longer lines are minified code or payloads, not something to read.
_PIECE = re.compile(r'[^"\r]++')  # Of a long line: what stands between quotes and line ends.
_LONGEST_FAILURE = 400  # Characters, of a piece.
_MOST_FAILURES = 50  # In one long line.
_SURELY_DEARER = 400  # Characters. Few texts this long are cheaper than a marker, so they are not counted.
_WORTH_A_SHORT_GAP = 48  # Characters, indentation apart.
_WORTH_A_COUNT = 100  # Characters.


def gaps(kept: Iterable[int], count: int) -> Iterator[tuple[int, int]]:
    """Each run `(start, stop)` of the `count` lines that is not kept."""
    inside = sorted({index for index in kept if 0 <= index < count})
    start = 0
    for index in (*inside, count):
        if index > start:
            yield start, index
        start = index + 1


def select(
    section: Section, kept: Iterable[int], describe: Describe | None = None, lines: Sequence[str] | None = None
) -> Selection:
    """Shows the kept lines, and any gap that is cheaper than its marker. Pass `lines` if they are already split."""
    if lines is None:
        lines = split(section.text)
    worthwhile = []
    for start, stop in gaps(kept, len(lines)):
        gap = Gap(start, stop, describe(start, stop) if describe else "")
        if _is_dearer("\n".join(lines[start:stop]), renderer.gap_marker(gap, section)):
            worthwhile.append(gap)
    return Selection(worthwhile)


def with_short_gaps_filled(lines: Sequence[str], kept: Iterable[int]) -> set[int]:
    """The kept lines, and each gap of a sparse selection that is cheaper to show than to mark."""
    filled = {index for index in kept if 0 <= index < len(lines)}
    for start, stop in list(gaps(filled, len(lines))):
        if stop - start < 8 and sum(len(line.strip()) for line in lines[start:stop]) < _WORTH_A_SHORT_GAP:
            filled.update(range(start, stop))
    return filled


def long_line_cuts(section: Section, lines: Sequence[str], kept: Iterable[int]) -> Mapping[int, Sequence[Cut]]:
    return {index: cuts for index in kept if (cuts := cuts_of(section, lines[index]))}


def cuts_of(section: Section, line: str) -> list[Cut]:
    """What to leave out of a very long line: all but its two ends and any failures in it."""
    if len(line) <= LONG_LINE * max(section.hint.detail, 1):
        return []
    head_stop = LONG_LINE // 2
    tail_start = len(line) - LONG_LINE // 8
    failures = _failures_in(line, head_stop, tail_start)
    holds = f"all its {len(line)} characters"
    cuts = []
    position = head_stop
    for start, stop in [*failures, (tail_start, len(line))]:
        cuts.append(Cut(position, start, holds))
        holds = ""
        position = stop
    return cuts


def _failures_in(line: str, start: int, stop: int) -> list[tuple[int, int]]:
    """Where each distinct failure stands in that stretch of the line."""
    if not signals.is_failure(line):
        return []
    places: dict[str, tuple[int, int]] = {}
    for piece in _PIECE.finditer(line.replace("\\n", '""')):
        is_inside = piece.end() > start and piece.start() < stop
        if is_inside and len(piece[0]) < _LONGEST_FAILURE and signals.is_failure(piece[0]):
            places.setdefault(piece[0], (max(piece.start(), start), min(piece.end(), stop)))
    return list(places.values())[:_MOST_FAILURES]


def unnumbered(lines: Sequence[str], kept: Iterable[int]) -> str:
    """For lines that are not the original's, such as those inside a string. The caller's marker declares the gaps."""
    shown: list[str] = []
    position = 0
    for start, stop in gaps(kept, len(lines)):
        size = sum(map(len, lines[start:stop]))
        if size > _WORTH_A_COUNT:
            shown += [*lines[position:start], f"…{size} more characters"]
            position = stop
    return "\n".join([*shown, *lines[position:]])


def _is_dearer(hidden: str, marker: str) -> bool:
    if len(hidden) > _SURELY_DEARER and len(set(hidden[:_SURELY_DEARER])) > 12:
        return True
    return len(hidden) > len(marker) // 2 and tokens.count(hidden) > tokens.count(marker)
