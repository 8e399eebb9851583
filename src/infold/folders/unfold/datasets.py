"""Finds the records of an original, whatever its format and whatever its client put around it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from infold.calls import numbering, wrappers
from infold.folders.kinds.data import grids
from infold.folders.unfold import markup, tables
from infold.folders.unfold.answers import counted
from infold.folders.unfold.records import JsonReader, Record
from infold.folders.unfold.tables import Row, Table

Range = tuple[int, int]  # Lines, from 1, with both ends.
Format = Literal["json", "markup", "grid", "log"]

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_PAIR = re.compile(r"""(?<!\S)([A-Za-z_][\w.-]{0,40})=(?:"((?:[^"\\]++|\\.)*+)"|(\S*))""")
_BREAK = "…"
_CUT = "the original is itself cut off, so records may be missing"
_ONLY_JSON = "only the JSON within this text counts as records"
_MOST_COLUMNS_LISTED = 60
_MOST_TABLES_LISTED = 6


@dataclass(frozen=True, slots=True)
class Dataset:
    format: Format  # A log has records on its lines, among other text.
    tables: list[Table] = field(default_factory=list)  # The main one first.
    header: tuple[int, str] | None = None  # A grid's: its line and its text.
    caveat: str = ""  # Why a count may not be the whole truth.

    def described(self) -> str:
        """For a model whose query failed: what it can ask for."""
        if not self.tables:
            return "This text has no records. Search it for words, or use SQL on the table lines (line, text)."
        listed = [table for table in self.tables if not table.is_document or len(self.tables) == 1]
        return "\n".join(_described(table, table is listed[0]) for table in listed[:_MOST_TABLES_LISTED])


def read(original: str, ranges: Sequence[Range]) -> Dataset:
    """Only the records that start within the ranges. Where the whole has none, the ranges are read by themselves."""
    lines = _output_lines(original)
    dataset = _within(_read("\n".join(lines)), ranges)
    if not dataset.tables and list(ranges) != [(1, len(lines))]:
        chosen = [line if is_within(number, ranges) else "" for number, line in enumerate(lines, 1)]
        dataset = _read("\n".join(chosen))
    return replace(dataset, caveat=_CUT) if wrappers.tells_of_cut(original) else dataset


def read_whole(original: str) -> Dataset:
    return _read("\n".join(_output_lines(original)))


def is_within(line: int, ranges: Sequence[Range]) -> bool:
    return any(first <= line <= last for first, last in ranges)


def _output_lines(original: str) -> list[str]:
    """Without wrappers, colours and a read's line numbers. Each line stays where it was."""
    text = "".join(map(_without_wrapper, wrappers.split(original)))
    lines = _COLOUR.sub("", text).removesuffix("\n").split("\n")
    lines = numbering.without_all(lines, _BREAK)
    first = next((at for at, line in enumerate(lines) if line and line != _BREAK), 0)
    lines[first] = lines[first].removeprefix("\ufeff")
    return lines


def _without_wrapper(part: wrappers.Part) -> str:
    """A cut leaves a mark. Without one, the start of one record and the end of another would be read as one."""
    if not part.is_wrapper:
        return part.text
    mark = _BREAK if wrappers.tells_of_cut(part.text) else ""
    return mark + "\n" * part.text.count("\n")


def _within(dataset: Dataset, ranges: Sequence[Range]) -> Dataset:
    for table in dataset.tables:
        table.rows = [row for row in table.rows if is_within(row.record.line, ranges)]
    return replace(dataset, tables=[table for table in dataset.tables if table.rows])


def _read(text: str) -> Dataset:
    if "\r" in text.strip() and "\n" not in text.strip():  # As old Macs end lines. To unfold it is all one line.
        line = text.count("\n", 0, text.index(text.strip())) + 1
        return _on_line(_read(text.replace("\r", "\n")), line)
    json = JsonReader(text)
    if json.values and json.covered > len(text.strip()) / 2:
        dataset = _of_values("json", json.values, text, json.is_cut)
        inner = _inside_string(json.values)
        return replace(inner, tables=inner.tables + dataset.tables) if inner else dataset
    if document := markup.read_xml(text) or markup.read_yaml(text):
        return _of_values("markup", document.values, text, document.is_cut)

    lines = text.split("\n")
    has_json_on_most_lines = len(json.values) > len(text.strip().split("\n")) / 2
    if not has_json_on_most_lines and (found := _of_pairs(lines) or _of_grid(lines)):
        return found
    whole_values = [value for value in json.values if isinstance(value, list) or value.is_whole]
    return replace(_of_values("log", whole_values, text, is_cut=False), caveat=_ONLY_JSON if whole_values else "")


def _of_values(format: Format, values: list[Any], text: str, is_cut: bool) -> Dataset:
    found = tables.tables_of(values, Record(text, 0, 1, len(text))) if values else []
    return Dataset(format, found, caveat=_CUT if is_cut else "")


def _inside_string(values: list[Any]) -> Dataset | None:
    """A tool may return a command's whole output, such as a CSV, as one string of one object."""
    if len(values) != 1 or not isinstance(values[0], Record):
        return None
    holder = values[0]
    longest = max(_strings(holder), key=len, default="")
    if len(longest) < 0.6 * (holder.end - holder.start):
        return None
    inner = _read(longest)
    if not any(len(table.rows) > 1 for table in inner.tables):
        return None
    return _on_line(inner, holder.line)


def _on_line(dataset: Dataset, line: int) -> Dataset:
    for table in dataset.tables:
        for row in table.rows:
            row.record.line = line
    return replace(dataset, header=(line, dataset.header[1])) if dataset.header else dataset


def _strings(value: Any) -> list[str]:
    """Those of an object, and of lists of one item in it."""
    if isinstance(value, dict):
        return [text for item in value.values() for text in _strings(item)]
    if isinstance(value, list) and len(value) == 1:
        return _strings(value[0])
    return [value] if isinstance(value, str) else []


def _of_grid(lines: list[str]) -> Dataset | None:
    top = next((at for at, line in enumerate(lines) if line.strip()), 0)
    bottom = next((at for at in reversed(range(len(lines))) if lines[at].strip()), 0)
    lines = lines[top : bottom + 1]
    grid = grids.read(lines)
    if grid is None:
        return None

    names = _distinct(grid.names)
    table = Table((), columns=dict.fromkeys((name,) for name in names))
    for cells, span in zip(grid.rows, grid.spans, strict=True):
        text = "\n".join(lines[span.start : span.stop])
        record = Record(text, 0, top + span.start + 1, len(text))
        record.update((name, cell or None) for name, cell in zip(names, cells, strict=True))
        table.rows.append(Row(record))

    in_rows = {at for span in grid.spans for at in span}
    below = range(grid.header + 1, len(lines))
    others = [top + at + 1 for at in below if at not in in_rows and not grids.is_rule(lines[at])]
    return Dataset("grid", [table], (top + grid.header + 1, lines[grid.header]), _left_out(others))


def _distinct(names: list[str]) -> list[str]:
    """An empty or repeated name gets its column's number. A name that is made up never takes one of the header's."""
    distinct: list[str] = []
    for number, name in enumerate(names, 1):
        if not name or name in distinct:
            name = f"{name or 'c'}{number}"
            while name in names or name in distinct:
                name += "_"
        distinct.append(name)
    return distinct


def _of_pairs(lines: list[str]) -> Dataset | None:
    """A log whose lines have fields such as `status=500 took=25ms`. Each whole line is the field "text"."""
    filled = [line for line in lines if line.strip()]
    sample = filled[:: len(filled) // 50 + 1]
    if sum(len(_PAIR.findall(line)) >= 2 for line in sample) <= len(sample) / 2:
        return None
    table = Table(())
    for number, line in enumerate(lines, 1):
        if line.strip():
            record = Record(line, 0, number, len(line))
            record.update((name, quoted or bare.rstrip(",;") or None) for name, quoted, bare in _PAIR.findall(line))
            record.setdefault("text", line.rstrip())
            table.rows.append(Row(record))
            table.columns.update(dict.fromkeys((name,) for name in record))
    return Dataset("log", [table])


def _left_out(lines: list[int]) -> str:
    if not lines:
        return ""
    return f"{counted(len(lines), 'line')} did not fit the columns and went uncounted, from line {lines[0]}"


def _described(table: Table, is_main: bool) -> str:
    names = [".".join(path)[:80] for path in table.leaves()]
    listed = ", ".join(names[:_MOST_COLUMNS_LISTED])
    if len(names) > _MOST_COLUMNS_LISTED:
        listed += f" and {len(names) - _MOST_COLUMNS_LISTED} more"
    if table.parent and not table.parent.is_document:
        listed += f"; parent.COLUMN for those of {table.parent.name}"
    name = "rows" if is_main else table.name
    return f"Columns of {name} ({counted(len(table.rows), 'record')}): {listed}"
