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
_DIGITS = re.compile(r"\d+")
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
    below_titles = records[_TITLE_LINES - _SAMPLE :]
    widths = Counter(len(cells) for cells, _ in below_titles)
    width, agreeing = widths.most_common(1)[0] if widths else (0, 0)
    if width < 2 or agreeing < len(below_titles) * 0.75:
        return None

    # A title has fewer cells than the table, or pads them out with empty ones.
    full = (at for at, (cells, _) in enumerate(records) if len(cells) == width and sum(map(bool, cells)) > width / 2)
    at = next(full, _TITLE_LINES)
    if at >= _TITLE_LINES:
        return None
    names, header_span = records[at]
    is_a_sentence = width == 2 and len("".join(names)) > 50
    if is_a_sentence or not _is_header(names):
        return None

    body = _records(lines, separator)[at + 1 :]
    rows = [(cells, span) for cells, span in body if len(cells) == width]
    if len(body) < _MIN_ROWS or len(rows) < len(body) * 0.8 or _is_like(names, rows[0][0]):
        return None
    return Grid(names, header_span.start, [cells for cells, _ in rows], [span for _, span in rows])


def _is_like(names: list[str], row: list[str]) -> bool:
    """A header that differs from the first row only in digits is a line of a log, as "Waiting, attempt 1" is."""
    return [_DIGITS.sub("", name) for name in names] == [_DIGITS.sub("", cell) for cell in row]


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
    header, cuts = _aligned_header(lines)
    if not cuts:
        return None
    # A blank line in the last quarter sets a legend or a total apart from the rows.
    stop = next((at for at in range(len(lines) * 3 // 4, len(lines)) if not lines[at].strip()), len(lines))
    numbers = [at for at in range(header + 1, stop) if not is_rule(lines[at])]
    if len(numbers) < _MIN_ROWS:
        return None

    sample = [lines[at] for at in numbers[:: len(numbers) // _SAMPLE + 1]]
    full_rows = [row for row in sample if all(len(row[:cut].split()) == words for cut, words in cuts.items())]
    is_full = len(full_rows) > len(sample) * 0.7
    names = _ruled(lines[header], lines[header + 1]).split()
    has_every_word = all(len(row.split(None, len(names))) >= len(names) for row in sample)
    if is_full and has_every_word and len(names) > len(cuts) + 1:
        # Some columns are too ragged to cut by position, but every cell is one word, up to the last.
        rows = [_words(lines[at], len(names)) for at in numbers]
    else:
        names = _cells(lines[header], cuts, full=False)
        rows = [_cells(lines[at], cuts, full=is_full) for at in numbers]
    return Grid(names, header, rows, [range(at, at + 1) for at in numbers])


def _aligned_header(lines: list[str]) -> tuple[int, dict[int, int]]:
    """The header's line, and its cuts. A row can pass for a header too, so a later line must do clearly better."""
    header = 0
    cuts: dict[int, int] = {}
    for at, line in enumerate(lines[: min(_TITLE_LINES, len(lines) - _MIN_ROWS)]):
        if _may_head(line, lines[at + 1]):
            sample = [row for row in lines[at + 1 :: len(lines) // 200 + 1] if not is_rule(row)]
            found = _cuts(_ruled(line, lines[at + 1]), sample)
            if len(found) > 2 * len(cuts):
                header, cuts = at, found
    return header, cuts


def _words(line: str, count: int) -> list[str]:
    words = line.rstrip().split(None, count - 1)
    return words + [""] * (count - len(words))


def _may_head(line: str, below: str) -> bool:
    if "  " not in line.strip() or len(line) > 1000:
        return False
    words = line.split()
    if not _is_header(words):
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
        return {}  # Many rows start as this line does, so it is no header.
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
