"""Checks a view against its original. No view is used unchecked, whichever folder made it.

    Selection   the text is read back: each row is the next line, and each gap starts where the last row ended
    Regrouping  each quotation is in the lines that it claims, together with its title, and none is counted twice
    Rewriting   the text is read back by the function that came with it

A plug-in returns text with no layout. Its lossless view must restore the original. Its selection is read back like any
other if its markers give line ranges, and else must quote the original. Its rendering is in its own words, so only its
line ranges can be checked.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from infold import markers
from infold.folders import quoting, sections
from infold.folders.layouts import Entry, Group, Layout, Regrouping, Rewriting, Selection
from infold.folders.lines import linekinds, starts
from infold.folders.lines.splitting import split
from infold.folders.protocol import Section, View
from infold.folders.renderer import ELLIPSIS

_DIFF_FOLDERS = ("diff", "commits")  # Only these know which files in a diff are generated.
_RANGE = r"lines? (?P<first>\d{1,12})(?:-(?P<last>\d{1,12}))?"
_GAP = re.compile(rf"\[infold (?:\w+: unfold )?{_RANGE}(?:(?: for|:) (?P<holds>.*))?\]")
_RANGE_IN_MARKER = re.compile(rf"\[infold \w+: unfold {_RANGE}")
_CUT = re.compile(r"\[infold \w+: unfold line (\d{1,12}) for [^]]*\]")
_REPEAT = re.compile(rf'same as {_RANGE}, under "(?P<landmark>.*)"')
_LINE_COUNT = re.compile(r"(\d+) of (\d+) lines; unfold any gap")
_MARKER_OR_COUNT = re.compile(r"\[infold .*\]|[(\[][+×x]?\d+(?: [a-z ]+)?[)\]]")
_BETWEEN_FIELDS = re.compile(r"""[][{}()",:;|\t…]|\.\.\.|  """)
_FIELD_IN_FORM = re.compile(r"\{[^{}]*\}")


class _Untrue(Exception):
    """The view says something that the original does not. The message says what."""


def fault(view: View, section: Section, layout: Layout | View, folder: str = "") -> str:
    """Why the view may not be used, or nothing. `layout` is what the folder yielded, and `view` its rendering."""
    try:
        _check(view, section, layout, folder)
    except _Untrue as untrue:
        return str(untrue)
    return ""


def _check(view: View, section: Section, layout: Layout | View, folder: str) -> None:
    if isinstance(layout, Rewriting):
        if not layout.reads_back(view.text):
            raise _Untrue("it does not read back as the original")
    elif view.fidelity == "lossless" and not (view.restores and view.restores()):
        raise _Untrue("it does not decode to the original")
    if view.fidelity == "lossless":
        return

    if section.id not in markers.ids_in(view.text) and view.text != section.text:
        raise _Untrue("no marker says what it leaves out")
    if folder not in _DIFF_FOLDERS:
        changed = sections.changed_lines(section.text)
        if changed and not changed.issubset(view.text.split("\n")):
            raise _Untrue("it leaves out changed lines of a diff")
    if isinstance(layout, Selection):
        _check_selection(view.text, section, layout.notes)
        if not layout.heading_is_true():
            raise _Untrue("its heading misstates a figure")
    elif isinstance(layout, Regrouping):
        _check_regrouping(layout, split(section.text))
    elif isinstance(layout, View):
        _check_plug_in(view, section)


def _check_selection(text: str, section: Section, notes: Mapping[int, str]) -> None:
    rows = split(text)
    heading = ""
    if _is_other_marker(rows[0]):
        heading = rows.pop(0)
    if starts.LEGEND in heading:
        rows = starts.restore(rows)
    reader = _Reader(section, notes)
    reader.read(rows)
    stated = _LINE_COUNT.search(heading)
    if stated and (int(stated[1]), int(stated[2])) != (len(reader.shown), len(reader.lines)):
        raise _Untrue("its heading miscounts the lines")


class _Reader:
    """Follows the rows of a selection through the lines of the section."""

    def __init__(self, section: Section, notes: Mapping[int, str], allows_other_markers: bool = False) -> None:
        self.lines = split(section.text)
        self.shown: set[int] = set()
        self._first_line = section.first_line
        self._notes = notes
        self._allows_other_markers = allows_other_markers
        self._next = 0
        self._may_skip = False  # The last row was a marker that gave no range, so any lines may be behind it.

    def read(self, rows: Iterable[str]) -> None:
        for row in rows:
            if self._is_next_line(row):
                self._show(self._next)
            elif gap := _GAP.fullmatch(row):
                self._pass_gap(gap)
            elif self._allows_other_markers and _is_other_marker(row):
                self._may_skip = True
            elif self._may_skip and row in self.lines[self._next :]:
                self._show(self.lines.index(row, self._next))
            else:
                raise _Untrue(f"it shows something else where line {self._first_line + self._next} is due")
        if self._next != len(self.lines) and not self._may_skip:
            raise _Untrue("its lines and gaps do not add up to the original")

    def _show(self, index: int) -> None:
        self.shown.add(index)
        self._next = index + 1
        self._may_skip = False

    def _is_next_line(self, row: str) -> bool:
        if self._next >= len(self.lines):
            return False
        line = self.lines[self._next]
        if note := self._notes.get(self._next):
            if not row.endswith(f" [{note}]"):
                return False
            row = row.removesuffix(f" [{note}]")
            line = line.rstrip()
        if row == line:
            return True
        return not _GAP.fullmatch(row) and _is_cut_from(row, line, self._first_line + self._next)

    def _pass_gap(self, gap: re.Match[str]) -> None:
        lines = self._indexes(gap)
        is_in_place = lines.start >= self._next if self._may_skip else lines.start == self._next
        if not is_in_place or not lines or lines.stop > len(self.lines):
            raise _Untrue(f"a gap names the wrong lines where line {self._first_line + self._next} is due")
        if repeat := _REPEAT.fullmatch(gap["holds"] or ""):
            self._check_repeat(lines, self._indexes(repeat), repeat["landmark"])
        self._next = lines.stop
        self._may_skip = False

    def _check_repeat(self, hidden: range, source: range, landmark: str) -> None:
        if not self.shown.issuperset(source):
            raise _Untrue("a gap refers to lines that are not in view")
        if self._messages(hidden) != self._messages(source):
            raise _Untrue("a gap does not repeat the lines that it names")
        above = (index for index in range(source.start, -1, -1) if index in self.shown)
        if not any(landmark in self.lines[index] for index in above):
            raise _Untrue("a gap quotes a line that is not in view")

    def _messages(self, indexes: range) -> list[str]:
        return [linekinds.body(self.lines[index]) for index in indexes]

    def _indexes(self, found: re.Match[str]) -> range:
        first = int(found["first"])
        last = int(found["last"] or first)
        return range(first - self._first_line, last - self._first_line + 1)


def _is_other_marker(row: str) -> bool:
    return row.startswith("[infold ") and row.endswith("]") and not _GAP.fullmatch(row)


def _is_cut_from(row: str, line: str, number: int) -> bool:
    """Whether the row is the line's start and end, and pieces between them, around markers that name the line."""
    if set(_CUT.findall(row)) != {str(number)}:
        return False
    pieces = _CUT.sub(ELLIPSIS, row).split(ELLIPSIS)
    return line.startswith(pieces[0]) and line.endswith(pieces[-1]) and quoting.are_in_order(pieces, line)


def _check_regrouping(layout: Regrouping, lines: Sequence[str]) -> None:
    groups = [part for part in layout.parts if isinstance(part, Group)]
    loose = [part for part in layout.parts if isinstance(part, Entry)]
    _check_entries(loose, lines)
    for group in groups:
        _check_entries(group.entries, lines, group.title.quotes)
        _check_quotes(group.title.quotes, _text_of(group.title, lines))
    shown = [entry.sources[-1] for group in groups for entry in group.entries]
    hidden = [index for group in groups for index in group.hidden]
    if len({*shown, *hidden}) != len(shown) + len(hidden):
        raise _Untrue("it counts a line twice")


def _check_entries(entries: Sequence[Entry], lines: Sequence[str], title: Sequence[str] = ()) -> None:
    for entry in entries:
        text = _text_of(entry, lines)
        _check_quotes(entry.quotes, text)
        # A file named after a folder is not thereby in that folder, so the title is looked for in the rest.
        before, _, after = text.rpartition(max(entry.quotes, key=len, default="") or "\n")
        _check_quotes(title, f"{before}\n{after}")
        if any(map(str.isalnum, entry.form)) and not entry.quotes:
            raise _Untrue("it has a row that quotes nothing")
        if any(map(str.isdigit, _FIELD_IN_FORM.sub("", entry.form))):
            raise _Untrue("it has a number that is not a quotation")
    if any(above.sources[-1] >= below.sources[-1] for above, below in pairwise(entries)):
        raise _Untrue("it shows entries out of their order")


def _text_of(entry: Entry, lines: Sequence[str]) -> str:
    if not all(0 <= index < len(lines) for index in entry.sources):
        raise _Untrue("it quotes a line that the original does not have")
    return "\n".join(lines[index] for index in entry.sources)


def _check_quotes(quotes: Iterable[str], text: str) -> None:
    for quote in quotes:
        if not _holds_whole_words(text, quote):
            raise _Untrue(f"{quote[:40]!r} is not in the lines that it is shown for")


def _holds_whole_words(text: str, quote: str) -> bool:
    """A quotation may not split a word: 10 is not in 100."""
    start = text.find(quote)
    while start >= 0:
        stop = start + len(quote)
        splits_first_word = quote[:1].isalnum() and text[start - 1 : start].isalnum()
        splits_last_word = quote[-1:].isalnum() and text[stop : stop + 1].isalnum()
        if not splits_first_word and not splits_last_word:
            return True
        start = text.find(quote, start + 1)
    return False


def _check_plug_in(view: View, section: Section) -> None:
    last_line = section.first_line + len(split(section.text)) - 1
    for found in _RANGE_IN_MARKER.finditer(view.text):
        if not section.first_line <= int(found["first"]) <= int(found["last"] or found["first"]) <= last_line:
            raise _Untrue("a marker names lines that the original does not have")
    if view.fidelity != "selection":
        return

    rows = split(view.text)
    has_gaps = any(_GAP.fullmatch(row) for row in rows)
    has_other_markers = any("[infold " in row and not _GAP.fullmatch(row) for row in rows)
    lines = set(split(section.text))
    has_whole_lines_only = all(row in lines or row.startswith("[infold ") for row in rows)
    if not has_other_markers or (has_gaps and has_whole_lines_only):
        _Reader(section, {}, allows_other_markers=True).read(rows)
    else:
        _check_fields((row for row in rows if row not in lines), section.text)


def _check_fields(rows: Iterable[str], original: str) -> None:
    """A selection of records or fields may have its own punctuation and counts. All the rest must be quoted."""
    for row in rows:
        for field in _BETWEEN_FIELDS.split(_MARKER_OR_COUNT.sub("\t", row)):
            if field.strip() not in original:
                raise _Untrue(f"{field.strip()[:40]!r} is not in the original")
