"""The folder for tables in text: the header, a summary of each column, and the rows that stand out, verbatim."""

import re
from collections.abc import Iterator
from dataclasses import replace

from infold.folders.kinds import prose
from infold.folders.kinds.data import choosing, fields, grids, recounting, summaries
from infold.folders.kinds.data.columns import Column
from infold.folders.kinds.data.grids import Grid
from infold.folders.layouts import Layout, Whole
from infold.folders.lines import selection, signals
from infold.folders.lines.splitting import split
from infold.folders.protocol import Declined, Section

_MIN_ROWS = 40
_MIN_SIZE = 6000  # Without padding. Whoever asks for a shorter list, such as of packages, wants all of it.
_FIRST_ROWS = 15  # Tools sort what matters to the top.
_FIRST_SIZE = 2500
_LAST_ROWS = 3
# The header of a benchmark's results, which are run in order to be compared with each other.
_TIMINGS = re.compile(r"(?i)benchmark|\bstd_?dev\b|\b(?:ops|ns)/(?:s|sec|op)\b")


class TableFolder:
    name = "table"

    def fold(self, section: Section) -> Iterator[Layout]:
        text, detail = section.text, section.hint.detail
        if not section.may_omit or len(text) < _MIN_SIZE * detail or text.count("\n") < _MIN_ROWS:
            raise Declined("too small, or may not be omitted")
        lines = split(text)
        grid = grids.read(lines)
        if not grid or len(grid.rows) < _MIN_ROWS or sum(map(len, grid.spans)) < len(lines) * 0.6:
            raise Declined("no header with rows under it")
        if grid.names[0].endswith(":"):
            raise Declined("aligned keys and values, not a header")
        if _is_a_row(grid):
            raise Declined("its first line is a row like the others, not a header")
        size = len(" ".join(text.split()))
        is_all_wanted = fields.describes_schema(grid.names) or _TIMINGS.search(" ".join(grid.names))
        if is_all_wanted and size <= prose.WHOLE_UP_TO:
            yield Whole()
            return
        if size < _MIN_SIZE * detail:
            raise Declined("mostly padding")

        found = _columns_of(grid)
        hidden = _hidden_lines(grid, _rows_to_show(found, len(grid.rows), section), lines)
        layout = selection.select(section, set(range(len(lines))) - hidden, lines=lines)
        heading = _heading(found, len(grid.rows), section)
        yield replace(layout, heading=heading, heading_is_true=lambda: recounting.agrees_with_table(heading, grid))


def _is_a_row(grid: Grid) -> bool:
    """Whether most of the would-be names are also values in their own columns, apart from digits."""
    names = signals.skeletons(grid.names)
    columns = zip(*map(signals.skeletons, grid.rows[:_FIRST_ROWS]), strict=True)
    recurring = [name for name, cells in zip(names, columns, strict=True) if name and name in cells]
    return len(recurring) > len(names) / 2


def _columns_of(grid: Grid) -> list[Column]:
    transposed = zip(*grid.rows, strict=True)
    return [Column((name,), cells, range(len(grid.rows))) for name, cells in zip(grid.names, transposed, strict=True)]


def _rows_to_show(found: list[Column], total: int, section: Section) -> set[int]:
    detail = section.hint.detail
    room = int(min(max(total / 12, 6), 24) * detail)
    choice = choosing.choose(found, total, signals.asked(section.context), room, kinds=room)
    rows_that_fit = _FIRST_SIZE * total / len(section.text)
    first = int(min(max(rows_that_fit, 3), _FIRST_ROWS, total / 8) * detail)
    return choice.rows | set(range(min(first, total))) | set(range(total - _LAST_ROWS, total))


def _hidden_lines(grid: Grid, shown: set[int], lines: list[str]) -> set[int]:
    hidden = {line for row, span in enumerate(grid.spans) if row not in shown for line in span}
    rules_between = {line + 1 for line in hidden if line + 2 in hidden and grids.is_rule(lines[line + 1])}
    return hidden | rules_between


def _heading(found: list[Column], total: int, section: Section) -> str:
    how = summaries.how_to_ask(section)
    return f"some of {total} rows. {how}. Of all {total}: {summaries.of_all(found, total)}"
