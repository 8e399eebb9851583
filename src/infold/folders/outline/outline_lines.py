"""Chooses the rows of an outline: the titles of a text's parts, then the lines that tell most for their length."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from itertools import islice
from typing import NamedTuple, TypeVar

from infold.folders.lines import signals
from infold.folders.outline import essentials
from infold.folders.outline.outline_source import Part

T = TypeVar("T")

_WIDEST = 200  # Characters. A longer line is shown in pieces, with an ellipsis at each cut.
_NARROWEST = 40
_LABEL = 8  # What a row's numbers cost, in characters of text.
_MOST_WEIGHED = 2500  # Pieces, from the two ends of a longer text.

_NAME = re.compile(r"(?<![\w.-])(?=[\w.-]{6})[A-Za-z\d]++(?:[_.-]++[A-Za-z\d]++)*+", re.ASCII)
_COINED = re.compile(r"[a-z][A-Z]|[_.\d]")
_ESCAPE = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_BREAKS = (r"\n", "}, ", "},", ". ", "。", '", ', '",', ", ", " ")
_HEADING = re.compile(r"(#{1,4}) \S")


class Row(NamedTuple):
    first: int
    column: int
    last: int
    line: str

    def text(self) -> str:
        lines = self.first + 1 if self.first == self.last else f"{self.first + 1}-{self.last + 1}"
        return f"{lines}:{self.line}"


@dataclass(slots=True)
class Budget:
    left: float  # Characters.

    def takes(self, row: Row) -> bool:
        return self.takes_all([row])

    def takes_all(self, rows: Sequence[Row]) -> bool:
        cost = sum(len(row.line) + _LABEL for row in rows)
        if cost > self.left:
            return False
        self.left -= cost
        return True


class Share(NamedTuple):
    """A budget for a text of any size: a share of its characters past the first `start`, from `least` to `most`."""

    share: float
    least: int
    most: int
    start: int = 0

    def of(self, size: int, detail: float) -> Budget:
        return Budget(detail * min(max(self.least, self.share * (size - self.start)), self.most))


def names(text: str) -> set[str]:
    """Words that nobody could guess or retype from memory: identifiers, file names, hashes."""
    return set(filter(_COINED.search, set(_NAME.findall(text))))


def hunks(lines: Sequence[str]) -> list[Part]:
    """Each file of a diff, and its hunks."""
    starts = [(at, line[0] == "@") for at, line in enumerate(lines) if line.startswith(("diff --git ", "@@ -"))]
    return list(_nested(starts, len(lines)))


def headings(lines: Sequence[str]) -> list[Part]:
    starts, in_fence = [], False
    for at, line in enumerate(lines):
        in_fence ^= line.startswith("```")
        if not in_fence and (heading := _HEADING.match(line)):
            starts.append((at, len(heading[1])))
    return list(_nested(starts, len(lines)))


def _nested(starts: Sequence[tuple[int, int]], count: int) -> Iterator[Part]:
    """A part runs until the next one that is no deeper."""
    opened: list[tuple[int, int]] = []
    for at, depth in (*starts, (count, -1)):
        while opened and opened[-1][1] >= depth:
            first, its_depth = opened.pop()
            yield Part(first, at - 1, first, its_depth)
        opened.append((at, depth))


def titles(lines: Sequence[str], parts: Iterable[Part], budget: Budget) -> list[Row]:
    """If not all fit, outer parts come first, and then long ones."""
    ranked = sorted(parts, key=lambda part: (part.depth, part.first - part.last, part.first))
    rows = (next(_pieces(part.first, _title(lines, part)))._replace(last=part.last) for part in ranked[:_MOST_WEIGHED])
    return [row for row in rows if budget.takes(row)]


def quoted(lines: Sequence[str], choices: Iterable[Sequence[int]], shown: Iterable[Row], budget: Budget) -> list[Row]:
    """Takes each choice, in order, if there is room for all of its lines that are not in view yet."""
    taken = {row.line for row in shown}
    rows: list[Row] = []
    for indexes in islice(choices, _MOST_WEIGHED):
        wanted = [next(_pieces(index, lines[index])) for index in indexes]
        new = [row for row in wanted if row.line not in taken]
        if budget.takes_all(new):
            rows += new
            taken.update(row.line for row in new)
    return rows


def _title(lines: Sequence[str], part: Part) -> str:
    """A signature with a parameter on each line becomes one line."""
    title = lines[part.title].rstrip()
    if title.endswith(("(", ",")) and not (title.startswith("@@") or essentials.starts_with_path(title)):
        for line in lines[part.title + 1 : min(part.last + 1, part.title + 16)]:
            if title.count("(") <= title.count(")"):
                break
            title += f" {line.strip()}"
    return title


def pieces(lines: Sequence[str]) -> list[Row]:
    """The rows to choose from."""
    filled = _ends([at for at, line in enumerate(lines) if len(line.strip()) > 1])
    return _ends([row for at in filled for row in _pieces(at, lines[at])])


def _ends(items: list[T]) -> list[T]:
    return items if len(items) <= _MOST_WEIGHED else items[: _MOST_WEIGHED // 2] + items[-_MOST_WEIGHED // 2 :]


def outcome(pieces: Sequence[Row], shown: Iterable[Row], budget: Budget) -> list[Row]:
    """How a run began and ended, and each distinct error: the first is often the cause, and the last the verdict."""
    if not pieces:
        return []
    first_of_each: dict[str, Row] = {}
    for row in pieces:
        if signals.is_error(row.line):
            first_of_each.setdefault(signals.shape(row.line), row)
    errors = list(first_of_each.values())

    # A run is judged by its end, and one long line by its start.
    is_one_line = pieces[0].first == pieces[-1].first
    main_end, other_end = (pieces[0], pieces[-1]) if is_one_line else (pieces[-1], pieces[0])
    ranked = [main_end, *errors[:1], *errors[-1:], other_end, *errors, *reversed(pieces[-3:-1])]

    taken = {row.line for row in shown}
    rows = []
    for row in ranked:
        if row.line not in taken and budget.takes(row):
            rows.append(row)
            taken.add(row.line)
    return rows


def examples(pieces: Sequence[Row], shown: Sequence[Row], known: Container[str], budget: Budget) -> Iterator[Row]:
    """Each next row is the one that shows the most new names for its length. A name that recurs counts for more."""
    if not budget.left:
        return
    covered = names("\n".join(row.line for row in shown))
    held = [{name for name in names(row.line) if name not in known and name not in covered} for row in pieces]
    uses = Counter(name for its_names in held for name in its_names)

    def loss(at: int) -> float:
        return -sum(min(uses[name], 4) for name in held[at]) / (len(pieces[at].line) + _LABEL + 20)

    queue = [(loss(at), at) for at in range(len(pieces)) if held[at]]
    heapify(queue)
    while queue and budget.left > 2 * _LABEL:
        was, at = heappop(queue)
        now = loss(at)
        if now > was:  # Rows taken since have shown some of its names, so it queues again, if it has any left.
            if now:
                heappush(queue, (now, at))
        elif budget.takes(pieces[at]):
            for name in held[at]:
                uses[name] = 0
            yield pieces[at]


def as_seen(line: str) -> str:
    """What a terminal would show of a line."""
    line = line.rstrip().rpartition("\r")[2]
    return _ESCAPE.sub("", line) if "\x1b" in line else line


def _pieces(at: int, line: str) -> Iterator[Row]:
    line = as_seen(line)
    start = 0
    opening = ""
    while len(line) - start > _WIDEST:
        stop = _break_after(line, start)
        yield Row(at, start, at, f"{opening}{line[start:stop]}…")
        start = stop
        opening = "…"
    yield Row(at, start, at, opening + line[start:])


def _break_after(line: str, start: int) -> int:
    for mark in _BREAKS:
        found = line.rfind(mark, start + _NARROWEST, start + _WIDEST)
        if found > 0:
            return found + len(mark)
    return start + _WIDEST
