"""The folder for tables in text: the header, a summary of each column, and the rows that stand out, verbatim."""

import re
from collections.abc import Iterator
from dataclasses import replace

from infold.folders.kinds.data import columns, grids
from infold.folders.kinds.data.columns import Column
from infold.folders.layouts import Layout, Whole
from infold.folders.lines import selection, signals
from infold.folders.protocol import Declined, Section

_MIN_ROWS = 40
_MIN_SIZE = 6000  # Without padding. Whoever asks for a shorter list, such as of packages, wants all of it.
_FIRST_ROWS = 15  # Tools sort what matters to the top.
_FIRST_SIZE = 2500
_LAST_ROWS = 3
# The header of a table's definition. No column stands for the others, so all are wanted.
_SCHEMA = re.compile(r"(?i)(?=.*\b(?:column|field|col_name|column_name|cid)\b)(?=.*(?:\b|_)type\b)")


class TableFolder:
    name = "table"

    def fold(self, section: Section) -> Iterator[Layout]:
        text, detail = section.text, section.hint.detail
        if not section.may_omit or len(text) < _MIN_SIZE * detail or text.count("\n") < _MIN_ROWS:
            raise Declined("too small, or may not be omitted")
        lines = selection.split(text)
        grid = grids.read(lines)
        if not grid or len(grid.rows) < _MIN_ROWS or sum(map(len, grid.spans)) < len(lines) * 0.6:
            raise Declined("no header with rows under it")
        if grid.names[0].endswith(":"):
            raise Declined("aligned keys and values, not a header")
        if _SCHEMA.match(" ".join(grid.names)):
            yield Whole()
            return
        if len(" ".join(text.split())) < _MIN_SIZE * detail:
            raise Declined("mostly padding")
        total = len(grid.rows)
        cells = zip(*grid.rows, strict=True)
        found = [Column((name,), values, range(total)) for name, values in zip(grid.names, cells, strict=True)]
        room = int(min(max(total / 12, 6), 24) * detail)
        choice = columns.choose(found, total, signals.asked(section.context), room, kinds=room)
        first = int(min(max(_FIRST_SIZE * total / len(text), 3), _FIRST_ROWS, total / 8) * detail)
        rows = choice.rows | set(range(min(first, total))) | set(range(total - _LAST_ROWS, total))
        hidden = {line for row, span in enumerate(grid.spans) if row not in rows for line in span}
        hidden |= {at + 1 for at in hidden if at + 2 in hidden and grids.is_rule(lines[at + 1])}
        layout = selection.select(section, set(range(len(lines))) - hidden, lines=lines)
        says = f'some of {total} rows; unfold with query="column:value" for others. Of all {total}: '
        yield replace(layout, heading=says + columns.summaries(found, total))
