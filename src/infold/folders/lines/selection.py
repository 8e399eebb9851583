"""Kept lines to a view, with a marker at each gap. Indexes count a section's lines from 0."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from infold import markers, tokens
from infold.folders.lines import signals
from infold.folders.protocol import Declined, Section, View

Describe = Callable[[int, int], str]  # Says what `lines[start:stop]` holds, such as "87 passing tests".

MOST_LINES = 100_000
LONG_LINE = 1200  # Characters. Longer lines are minified code or payloads, not something to read.
_PIECES = re.compile(r'["\r]|\\n')
_SURELY_DEARER = 400  # Characters. Few texts this long are cheaper than a marker, so they are not counted.


def split(text: str) -> list[str]:
    """Lines as markers count them: split at line feeds only. A final line feed starts no line."""
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    return lines


def lines_of(section: Section) -> list[str]:
    """For a folder that works line by line: its cost is in the lines, so it declines past a number of them."""
    if section.text.count("\n") > MOST_LINES:
        raise Declined(f"more than {MOST_LINES:,} lines")
    return split(section.text)


def join(lines: Iterable[str], like: str) -> str:
    """The reverse of `split`: ends with a line feed if `like` does."""
    return "\n".join(lines) + ("\n" if like.endswith("\n") else "")


def gaps(kept: Iterable[int], count: int) -> Iterator[tuple[int, int]]:
    """Each run `(start, stop)` of the `count` lines that is not kept."""
    start = 0
    for index in (*sorted({index for index in kept if 0 <= index < count}), count):
        if index > start:
            yield start, index
        start = index + 1


def select(
    section: Section, kept: Iterable[int], describe: Describe | None = None, lines: Sequence[str] | None = None
) -> View:
    """Shows the kept lines, and any gap that is cheaper than its marker. Pass `lines` if they are already split."""
    lines = split(section.text) if lines is None else lines
    shown: list[str] = []
    at = 0
    for start, stop in gaps(kept, len(lines)):
        what = describe(start, stop) if describe else ""
        marker = markers.gap(section.id, section.first_line + start, section.first_line + stop - 1, what)
        if _dearer("\n".join(lines[start:stop]), marker):
            shown += [*lines[at:start], marker]
            at = stop
    return View(join([*shown, *lines[at:]], section.text), "selection")


def unnumbered(lines: Sequence[str], kept: Iterable[int]) -> str:
    """For lines that are not the original's, such as those inside a string. The caller's marker declares the gaps."""
    shown: list[str] = []
    at = 0
    for start, stop in gaps(kept, len(lines)):
        if (size := sum(map(len, lines[start:stop]))) > 100:
            shown += [*lines[at:start], f"…{size} more characters"]
            at = stop
    return "\n".join([*shown, *lines[at:]])


def clip(section: Section, index: int, line: str) -> str:
    """A very long line's two ends and any failures in it, around a marker. Other lines come back whole."""
    if len(line) <= LONG_LINE * max(section.hint.detail, 1):
        return line
    head, tail = line[: LONG_LINE // 2], line[-LONG_LINE // 8 :]
    number = section.first_line + index
    what = f"the {len(line) - len(head) - len(tail)} characters cut from it here"
    pieces = dict.fromkeys(_PIECES.split(line)) if signals.is_failure(line) else ()
    failures = [piece for piece in pieces if len(piece) < 400 and piece not in head and signals.is_failure(piece)]
    what += ", but for these failures" * bool(failures)
    return "\n".join([head, markers.gap(section.id, number, number, what), *failures[:50], tail])


def _dearer(hidden: str, marker: str) -> bool:
    if len(hidden) > _SURELY_DEARER and len(set(hidden[:_SURELY_DEARER])) > 12:
        return True
    return len(hidden) > len(marker) // 2 and tokens.count(hidden) > tokens.count(marker)
