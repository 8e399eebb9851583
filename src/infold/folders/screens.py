"""A watcher that prints its whole screen again and again: the last screen, and each earlier line that is not in it."""

from collections import Counter
from collections.abc import Iterator

from infold.folders import selection
from infold.folders.protocol import Declined, Section, View

_MIN_SCREEN = 5  # Lines.
_REPEATED = 0.8  # The share of the text that the last screen must account for.


class ScreensFolder:
    name = "screens"

    def fold(self, section: Section) -> Iterator[View]:
        lines = selection.split(section.text)
        start = _last_screen(lines)
        last = set(lines[start:])
        if sum(len(line) for line in lines[:start] if line in last) < _REPEATED * sum(map(len, lines[:start])):
            raise Declined("the lines do not repeat as whole screens")
        if section.may_omit:
            changed = {line: at for at, line in enumerate(lines[:start]) if line not in last}
            kept = [*changed.values(), *range(start, len(lines))]
            yield selection.select(section, kept, lambda start, stop: "lines repeated below", lines)


def _last_screen(lines: list[str]) -> int:
    """Most lines occur once a screen, so the commonest count is the number of screens."""
    counts = Counter(lines)
    votes: Counter[int] = Counter()
    for line, count in counts.items():
        votes[count] += len(line) * (count - 1)
    screens, size = votes.most_common(1)[0] if votes else (0, 0)
    if not size:
        raise Declined("no line repeats")
    top = next(line for line, count in counts.items() if count == screens and line)
    *_, before, start = (at for at, line in enumerate(lines) if line == top)
    if start - before < _MIN_SCREEN:
        raise Declined("the lines do not repeat as whole screens")
    is_cut_short = len(lines) - start < (start - before) / 2 and screens > 2
    return before if is_cut_short else start
