"""Chooses the rows of an outline: the titles of a text's parts, then the lines that tell most for their length."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from itertools import groupby
from typing import NamedTuple, TypeVar

from infold.folders.lines import signals
from infold.folders.outline.outline_source import Part, defines

T = TypeVar("T")

_WIDEST = 200  # Characters. A longer line is shown in pieces, with an ellipsis at each cut.
_LABEL = 8  # What a row's numbers cost, in characters of text.
_MOST_WEIGHED = 2500  # Pieces, from the two ends of a longer text.

_NAME = re.compile(r"(?<![\w.-])(?=[\w.-]{6})[A-Za-z\d]++(?:[_.-]++[A-Za-z\d]++)*+", re.ASCII)
_COINED = re.compile(r"[a-z][A-Z]|[_.\d]")
_ESCAPE = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_BREAKS = (r"\n", "}, ", "},", ". ", "。", '", ', '",', ", ", " ")
_HIT = re.compile(r"([^\s:]{0,300}[./]\w{1,20})(?::\d+:|-\d+-|:(?=[^\d:]))")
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
        fits = len(row.line) + _LABEL <= self.left
        self.left -= fits * (len(row.line) + _LABEL)
        return fits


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


def files_hit(lines: Sequence[str]) -> list[Part]:
    """Each file of a search. Nothing, for any other text."""
    files = [(at, hit[1]) for at, line in enumerate(lines) if (hit := _HIT.match(line))]
    if 2 * len(files) <= sum(map(bool, lines)):
        return []
    runs = [[at for at, _ in run] for _, run in groupby(files, key=lambda hit: hit[1])]
    return [Part(run[0], run[-1], min(run, key=lambda at: _dullness(lines[at]))) for run in runs]


def _dullness(hit: str) -> tuple[bool, int]:
    """A file is shown by a hit that defines something, or else by its shortest."""
    path = _HIT.match(hit)
    return not (path and defines(hit[path.end() :])), len(hit)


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


def _title(lines: Sequence[str], part: Part) -> str:
    """A signature with a parameter on each line becomes one line."""
    title = lines[part.title].rstrip()
    if title.endswith(("(", ",")) and not (title.startswith("@@") or _HIT.match(title)):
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
    errors = list({signals.shape(row.line): row for row in reversed(pieces) if signals.is_error(row.line)}.values())
    ends = [*pieces[:1], *pieces[-1:]]
    if not ends or ends[0].first != ends[-1].first:
        ends.reverse()
    ranked = [*ends[:1], *errors[-1:], *errors[:1], *ends[1:], *reversed(errors), *reversed(pieces[-3:-1])]
    taken = {row.line for row in shown}
    return [row for row in {row.line: row for row in ranked}.values() if row.line not in taken and budget.takes(row)]


def examples(pieces: Sequence[Row], shown: Sequence[Row], known: Container[str], budget: Budget) -> Iterator[Row]:
    """Greedy cover: each next row is the one with the most use of names not yet shown, for its length."""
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
        if (now := loss(at)) > was:
            if now:
                heappush(queue, (now, at))
        elif budget.takes(pieces[at]):
            for name in held[at]:
                uses[name] = 0
            yield pieces[at]


def _pieces(at: int, line: str) -> Iterator[Row]:
    line = line.rstrip().rpartition("\r")[2]
    if "\x1b" in line:
        line = _ESCAPE.sub("", line)
    start = 0
    while len(line) - start > _WIDEST:
        cuts = (found + len(mark) for mark in _BREAKS if (found := line.rfind(mark, start + 40, start + _WIDEST)) > 0)
        stop = next(cuts, start + _WIDEST)
        yield Row(at, start, at, f"{'…' * bool(start)}{line[start:stop]}…")
        start = stop
    yield Row(at, start, at, f"{'…' * bool(start)}{line[start:]}")
