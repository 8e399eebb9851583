"""Turns a layout into the text of a view. Every marker in a folder's view is written here."""

import re
from collections.abc import Iterator, Sequence

from infold import markers
from infold.folders.layouts import Cut, Entry, Gap, Group, Layout, Regrouping, Rewriting, Selection, Whole
from infold.folders.lines import starts
from infold.folders.lines.splitting import join, split
from infold.folders.protocol import Section, View

ELLIPSIS = " … "
_UNFOLD_ANY_GAP = "unfold any gap"
_LONG_START = 32  # Characters. A selection has few lines left, so a time or a level is not worth stating apart.


def render(layout: Layout | View, section: Section) -> View:
    """A plug-in's view is text already, and comes back as it is."""
    match layout:
        case Selection():
            return View(join(_selection_rows(layout, section), section.text), "selection")
        case Regrouping():
            return View(join(_regrouping_rows(layout, section), section.text), "rendering")
        case Rewriting():
            return _rewriting(layout, section)
        case Whole():
            return View(section.text, "lossless", lambda: True)
    return layout


def notice(id: str, says: str) -> str:
    """A marker on a line of its own."""
    return markers.marker(id, says) + "\n"


def gap_marker(gap: Gap, section: Section, is_short: bool = False) -> str:
    first = section.first_line + gap.start
    last = section.first_line + gap.stop - 1
    holds = gap.holds
    if gap.repeats:
        source = section.first_line + gap.repeats.start
        holds = f'same as {markers.span(source, source + last - first)}, under "{gap.repeats.landmark}"'
    if is_short:
        return markers.short_gap(first, last, holds)
    return markers.gap(section.id, first, last, holds)


def inside_string(view: str, id: str, line: int) -> str:
    """Corrects the markers of a view of text that was one JSON string, on that line of the original."""
    ranges = rf"(\[infold {id}: [^]\n]*?unfold |\(\+\d+, unfold )(lines? [\d-]+)"
    view = re.sub(ranges, rf"\1line {line} (its \2)", view)
    return view.replace(f"; {_UNFOLD_ANY_GAP}", f"; unfold line {line} for any gap in it")


def _selection_rows(layout: Selection, section: Section) -> list[str]:
    lines = split(section.text)
    total = len(lines)
    for index, cuts in layout.cuts.items():
        lines[index] = _with_cuts(lines[index], cuts, index, section)
    for index, note in layout.notes.items():
        lines[index] = f"{lines[index].rstrip()} [{note}]"

    rows: list[str] = []
    position = 0
    for gap in layout.gaps:
        rows += lines[position : gap.start]
        rows.append(gap_marker(gap, section, layout.is_sparse))
        position = gap.stop
    rows += lines[position:]

    says = [layout.heading] if layout.heading else []
    if layout.is_sparse and layout.gaps:
        says.append(f"{len(rows) - len(layout.gaps)} of {total} lines; {_UNFOLD_ANY_GAP}")
    if layout.may_share_starts and (layout.gaps or layout.cuts):
        shortened = starts.state_once(rows, _LONG_START)
        if shortened != rows:
            says.append(starts.LEGEND)
            rows = shortened
    if says:
        rows.insert(0, markers.marker(section.id, "; ".join(says)))
    return rows


def _with_cuts(text: str, cuts: Sequence[Cut], index: int, section: Section) -> str:
    number = section.first_line + index
    pieces = []
    position = 0
    for cut in cuts:
        pieces.append(text[position : cut.start])
        pieces.append(markers.gap(section.id, number, number, cut.holds) if cut.holds else ELLIPSIS)
        position = cut.stop
    return "".join(pieces) + text[position:]


def _regrouping_rows(layout: Regrouping, section: Section) -> Iterator[str]:
    yield from section.text.split("\n", layout.whole_lines)[: layout.whole_lines]
    yield markers.marker(section.id, _regrouping_heading(layout))
    for part in layout.parts:
        if isinstance(part, Entry):
            yield _entry(part, section)
            continue
        title = _entry(part.title, section)
        entries = [_entry(entry, section) for entry in part.entries]
        if layout.has_inline_groups:
            yield " ".join([title, *entries]) + _hidden_count(part, section)
        else:
            yield title + _hidden_count(part, section)
            yield from entries


def _regrouping_heading(layout: Regrouping) -> str:
    if not layout.is_counted:
        return layout.heading
    groups = [part for part in layout.parts if isinstance(part, Group)]
    shown = sum(entry.is_counted for group in groups for entry in group.entries)
    hidden = sum(len(group.hidden) for group in groups)
    return f"{shown} of {shown + hidden} {layout.heading}"


def _entry(entry: Entry, section: Section) -> str:
    text = entry.form.format(*entry.quotes)
    if entry.cuts:
        return _with_cuts(text, entry.cuts, entry.sources[-1], section)
    return text


def _hidden_count(group: Group, section: Section) -> str:
    if not group.hidden:
        return ""
    if group.unfold is None:
        return f" (+{len(group.hidden)})"
    lines = markers.span(section.first_line + group.unfold[0], section.first_line + group.unfold[-1])
    return f" (+{len(group.hidden)}, unfold {lines})"


def _rewriting(layout: Rewriting, section: Section) -> View:
    heading = notice(section.id, layout.heading) if layout.heading else ""
    text = layout.lead + heading + layout.body
    if layout.fidelity == "lossless":
        return View(text, "lossless", lambda: layout.reads_back(text))
    return View(text, layout.fidelity)
