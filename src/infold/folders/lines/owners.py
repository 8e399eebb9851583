"""The lines that say whose a kept line is. Without them, it would be read as part of whatever is shown above it."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator

from infold.folders.lines import signals
from infold.folders.lines.linekinds import VERDICTS, Kind
from infold.folders.lines.output import Output

_KEY = re.compile(r"[A-Za-z][\w .-]{0,40}:(?=\s|$)")
_RULE = re.compile(r"[-=_*]{3}")
_LONGEST_RECORD = 200  # Lines. A longer stretch between blank lines is not one record.
_OWNED = frozenset({Kind.PLAIN, Kind.ERROR, Kind.FAILED, Kind.DIAGNOSTIC, Kind.SKIPPED})


def indentation(line: str) -> int | None:
    """A blank line has none."""
    text = line.lstrip()
    return len(line) - len(text) if text else None


def parents(depths: Iterable[int | None]) -> list[int]:
    """For each line, the nearest line above it that is less deep, or -1. A line with no depth is nobody's parent."""
    found = []
    open_lines: list[tuple[int, int]] = []  # The depth and index of each line that may still get children.
    for index, depth in enumerate(depths):
        if depth is None:
            found.append(-1)
            continue
        while open_lines and open_lines[-1][0] >= depth:
            open_lines.pop()
        found.append(open_lines[-1][1] if open_lines else -1)
        open_lines.append((depth, index))
    return found


def with_ancestors(indexes: Iterable[int], parent_of: list[int]) -> set[int]:
    found: set[int] = set()
    for index in indexes:
        while index >= 0 and index not in found:
            found.add(index)
            index = parent_of[index]
    return found


class Owners:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._record_starts = [*_record_starts(output.bodies), len(output.lines)]

    def of(self, kept: Iterable[int]) -> set[int]:
        """The heading of each line's record, the lines that it is indented under, and the test that it belongs to."""
        output = self._output
        owned = [index for index in kept if output.kinds[index] in _OWNED]
        found = {record.start for index in owned if (record := self.record_around(index))}
        found.update(self._tests(set(owned)))
        if any(output.bodies[index][:1].isspace() for index in owned):
            found |= with_ancestors(owned, parents(map(indentation, output.bodies)))
        return found

    def record_around(self, index: int) -> range:
        """Empty if the line is in no record."""
        following = bisect(self._record_starts, index)
        if not following:
            return range(0)
        record = range(self._record_starts[following - 1], self._record_starts[following])
        kinds = self._output.kinds
        if len(record) > _LONGEST_RECORD or kinds[record.start] not in _OWNED:
            return range(0)
        since_start = kinds[record.start + 1 : index + 1]
        if kinds[record.start] is Kind.DIAGNOSTIC and (Kind.BLANK in since_start or Kind.DIAGNOSTIC in since_start):
            return range(0)  # That diagnostic has ended.
        return record

    def _tests(self, owned: set[int]) -> Iterator[int]:
        """The start of the test that printed a line, and the title of the group that a failed test is in."""
        output = self._output
        if not output.of_kind(Kind.START) and not output.of_kind(Kind.FAILED):
            return
        start = title = None
        for index, kind in enumerate(output.kinds):
            if kind is Kind.FAILED and title is not None:
                yield title
            if kind is Kind.TOTAL and start is not None and signals.is_error(output.lines[index]):
                yield start  # Maven names a suite only when it starts.
            if kind in VERDICTS:
                start = index if kind is Kind.START else None
            elif kind is Kind.PLAIN:
                title = index if output.bodies[index].startswith("# ") else None
            if start is not None and index in owned:
                yield start


def _record_starts(bodies: list[str]) -> list[int]:
    """A record starts at the first key that recurs, such as `Name:`. Without one, it starts after a blank line."""
    keys = {index: key[0] for index, text in enumerate(bodies) if ":" in text[:42] and (key := _KEY.match(text))}
    counts = Counter(keys.values())
    recurring = [key for key, count in counts.items() if count >= 3]
    if len(recurring) >= 2:
        return [index for index, key in keys.items() if key == recurring[0]]
    return [index for index in range(1, len(bodies)) if bodies[index] and _parts_records(bodies[index - 1])]


def _parts_records(text: str) -> bool:
    return not text or (bool(_RULE.match(text)) and not text.strip("-=_* "))
