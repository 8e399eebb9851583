"""Reads a table in text: separated by commas, semicolons, tabs or bars, or aligned in columns as `ps` prints it."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

_TITLE_LINES = 12  # How far down the header may be.
_SAMPLE = 60
_MIN_ROWS = 3
_RULE = re.compile(r"[-=+|:─-╿ \t]*+")
_LABEL = re.compile(r"[\W_]{0,3}[^\W\d].{0,60}|\W{0,3}|(?:19|20)\d\d", re.DOTALL)
_CLOCK = re.compile(r"\d:\d\d|\d{4}-\d\d|://|\w=")
_WORD = re.compile(r"\S+")


@dataclass(frozen=True, slots=True)
class Grid:
    names: list[str]
    header: int  # Lines count from 0.
    rows: list[list[str]]
    spans: list[range]  # The lines of each row.


def read(lines: list[str]) -> Grid | None:
    if len(lines) <= _MIN_ROWS:
        return None
    lines = [lines[0].removeprefix("\ufeff"), *lines[1:]]
    for separator in "\t;|│,":
        if grid := _separated(lines, separator):
            return grid
    return _aligned(lines)


def is_rule(line: str) -> bool:
    return bool(_RULE.fullmatch(line.rstrip("\r")))


def _is_header(cells: list[str]) -> bool:
    named = [cell for cell in cells if cell]
    labels = sum(bool(_LABEL.fullmatch(cell)) and not _CLOCK.search(cell) for cell in named)
    return len(named) >= max(2, len(cells) * 0.6) and labels >= len(named) * 0.9 and len(set(named)) > len(named) / 2


def _separated(lines: list[str], separator: str) -> Grid | None:
    sample = lines[:_SAMPLE]
    if sum(separator in line[:500] for line in sample) < len(sample) / 4:
        return None
    records = _records(sample, separator)
    width, agreeing = Counter([len(cells) for cells, _ in records[-_SAMPLE + _TITLE_LINES :]] or [0]).most_common(1)[0]
    if width < 2 or agreeing < min(len(records), _SAMPLE - _TITLE_LINES) * 0.75:
        return None
    # A title has fewer cells than the table, or pads them out with empty ones.
    full = (at for at, (cells, _) in enumerate(records) if len(cells) == width and sum(map(bool, cells)) > width / 2)
    at = next(full, _TITLE_LINES)
    if at >= _TITLE_LINES or not _is_header(names := records[at][0]) or (width == 2 and len("".join(names)) > 50):
        return None
    body = _records(lines, separator)[at + 1 :]
    if len(body) < _MIN_ROWS or sum(len(cells) == width for cells, _ in body) < len(body) * 0.8:
        return None
    body = [(cells, span) for cells, span in body if len(cells) == width]
    return Grid(names, records[at][1].start, [cells for cells, _ in body], [span for _, span in body])


def _records(lines: list[str], separator: str) -> list[tuple[list[str], range]]:
    barred = separator in "|│"
    reader = csv.reader(
        (_for_csv(line, barred) for line in lines),
        delimiter=separator,
        quoting=csv.QUOTE_NONE if barred else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
    )
    records = []
    start = 0
    try:
        for cells in reader:
            if any(cells) and not is_rule(lines[start]):
                records.append(([cell.strip() for cell in cells], range(start, reader.line_num)))
            start = reader.line_num
    except csv.Error:  # An enormous field, or a quote that never closes.
        return []
    return records


def _for_csv(line: str, barred: bool) -> str:
    """With its line feed, which a quoted cell of several lines keeps."""
    line = line.replace("\r", "")
    if not barred:
        return line + "\n"
    return line.replace("\\|", "¦").strip().removeprefix("|").removeprefix("│").removesuffix("|").removesuffix("│")


def _aligned(lines: list[str]) -> Grid | None:
    header, cuts = 0, dict[int, int]()
    for at, line in enumerate(lines[: min(_TITLE_LINES, len(lines) - _MIN_ROWS)]):
        if _may_head(line, lines[at + 1]):
            found = _cuts(
                _ruled(line, lines[at + 1]), [row for row in lines[at + 1 :: len(lines) // 200 + 1] if not is_rule(row)]
            )
            if len(found) > 2 * len(cuts):  # A row can pass for a header too, so a later line must do clearly better.
                header, cuts = at, found
    stop = next((n for n in range(len(lines) * 3 // 4, len(lines)) if not lines[n].strip()), len(lines))
    numbers = [n for n in range(header + 1, stop) if not is_rule(lines[n])] if cuts else []
    if len(numbers) < _MIN_ROWS:
        return None
    sample = [lines[n] for n in numbers[:: len(numbers) // _SAMPLE + 1]]
    full = (
        sum(all(len(row[:cut].split()) == words for cut, words in cuts.items()) for row in sample) > len(sample) * 0.7
    )
    names = _ruled(lines[header], lines[header + 1]).split()
    if full and len(names) > len(cuts) + 1 and all(len(row.split(None, len(names))) >= len(names) for row in sample):
        # Some columns are too ragged to cut by position, but every cell is one word, up to the last.
        rows = [(lines[n].rstrip().split(None, len(names) - 1) + [""] * len(names))[: len(names)] for n in numbers]
    else:
        names, rows = _cells(lines[header], cuts, full=False), [_cells(lines[n], cuts, full=full) for n in numbers]
    return Grid(names, header, rows, [range(n, n + 1) for n in numbers])


def _may_head(line: str, below: str) -> bool:
    if "  " not in line.strip() or len(line) > 1000 or not _is_header(words := line.split()):
        return False
    capitals = sum(word != word.lower() for word in words) >= len(words) / 2
    spread = len(words) == len(re.split(" {2,}", line.strip())) > 2
    return capitals or spread or (is_rule(below) and bool(below.strip()))


def _ruled(header: str, below: str) -> str:
    """The header with the words joined that stand over one stretch of a broken rule."""
    if not is_rule(below) or " " not in below.strip():
        return header
    return re.sub(r"(?<=\S) (?=\S)", lambda gap: "_" if below[gap.start() : gap.end()].strip() else " ", header)


def _cuts(header: str, rows: list[str]) -> dict[int, int]:
    """Positions where nearly every row has a space, each with the number of the header's words before it."""
    words = header.split()
    if sum(row.split(None, 2)[:2] == words[:2] for row in rows) >= len(rows) / 10:
        return {}  # A header does not keep coming back.
    cuts: dict[int, int] = {}
    for before, (left, right) in enumerate(pairwise(_WORD.finditer(header)), 1):
        gap = range(max(left.end(), right.start() - 40), right.start())
        blanks, cut = max((sum(row[at : at + 1] in " " for row in rows), at) for at in gap)
        filled = sum(bool(row[:cut].strip()) and bool(row[cut : cut + 400].strip()) for row in rows)
        if blanks >= len(rows) * 0.85 and filled >= len(rows) * (0.1 if cuts else 0.6):
            cuts[cut] = before
    return cuts if 2 * (len(cuts) + 1) > len(words) else {}


def _cells(line: str, cuts: dict[int, int], *, full: bool) -> list[str]:
    """A value that is too wide pushes the rest of its row along. In a `full` table, words are then counted instead."""
    ends = [0]
    for cut in cuts:
        end = line.find(" ", max(cut, ends[-1]))
        ends.append(len(line) if end < 0 else end)
    cells = [line[start:end].strip() for start, end in pairwise([*ends, len(line)])]
    if full and (ends[1:] != list(cuts) or not all(cells)):
        words = line.split(None, max(cuts.values()))
        if len(words) > max(cuts.values()):
            return [" ".join(words[start:end]).strip() for start, end in pairwise([0, *cuts.values(), len(words)])]
    return cells
