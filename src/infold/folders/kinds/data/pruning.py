"""Makes a selection from values: first boilerplate goes, then the bulkiest fields, then routine records.

Room is counted in characters and shared out from the top. It is a guide, not a limit: failures, unusual values and
what was asked for stay whatever they cost.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from operator import countOf
from typing import Any

from infold import markers
from infold.folders.kinds import blobs
from infold.folders.kinds.data import choosing, columns, fields, strings, summaries, values
from infold.folders.kinds.data.columns import Column
from infold.folders.kinds.data.notation import HIDDEN, Note, Path, Unescaped, Whole
from infold.folders.kinds.data.values import ABSENT, LONG_STRING, Quoted, Run, Stray, deeper, quote
from infold.folders.lines import selection, signals
from infold.folders.protocol import Section

_SMALL = 1500  # A list of scalars this small is never worth a fetch.
_TINY = 400  # Nor is any list this small.
_WORTH_A_GAP = 100
_DOCUMENT = 5000  # Characters from which one string is folded by its own kind.
_ROOM_IF_WANTED = 4000
_CRAMPED = 120  # An object with less room keeps only the fields that stand out.
_MOST_IN_FULL = 6

Entry = tuple[int | None, Any]  # An item with its index, or a note with none.


@dataclass(slots=True)
class Table:
    """What was decided for the records of one list. It holds at any depth inside them."""

    hidden: set[Path] = field(default_factory=set)
    clipped: set[Path] = field(default_factory=set)
    notable: dict[Path, set[Any]] = field(default_factory=dict)
    whole: set[Any] = field(default_factory=set)  # Values that were asked for, which are never clipped.
    in_full: dict[int, "Table"] = field(default_factory=dict)  # Rows that lose nothing but boilerplate.
    thinned: set[Path] = field(default_factory=set)  # The lists inside its records that turned out to lose items.


@dataclass(frozen=True, slots=True)
class _Spot:
    """Where a value stands, and how much room it has."""

    room: float
    depth: int = 0
    table: Table | None = None  # That of the outermost list around it.
    path: Path = ()  # From that list's items.
    key: str = ""

    def with_room(self, room: float) -> "_Spot":
        return _Spot(room, self.depth, self.table, self.path, self.key)

    def inside(self) -> "_Spot":
        return _Spot(self.room, deeper(self.depth), self.table, self.path, self.key)


@dataclass(frozen=True, slots=True)
class _List:
    items: list[Any]
    keys: list[str] | None = None  # If it is an object whose keys are data.
    lines: list[tuple[int, int]] | None = None  # If it is JSON Lines: each item's first and last.


def size(value: Any) -> int:
    """About how many characters a value takes. A long list is judged by a sample."""
    items = value.items if type(value) is Run else value
    if type(items) is list and len(items) > 200:
        step = len(items) // 50
        return len(repr(items[::step])) * step
    return len(repr(items))


class Pruner:
    def __init__(self, section: Section) -> None:
        self.omitted = False
        self._section = section
        self._terms = signals.asked(section.context)
        self._wanted = self._terms | {name.lower().rpartition(".")[2] for name in section.hint.fields}
        self._serials = count()

    def pieces(self, pieces: list[Any], room: float, depth: int = 0) -> list[Any]:
        share = _share([size(piece) for piece in pieces], room)
        return [self._value(piece, _Spot(share, depth)) for piece in pieces]

    def _note(self, says: str, *, is_short: bool = False, hides: int = 0) -> Note:
        self.omitted = True
        text = f"…{says}" if is_short else markers.marker(self._section.id, says)
        return Note(text, next(self._serials), hides)

    def _value(self, value: Any, spot: _Spot) -> Any:
        kind = type(value)
        if kind is str and len(value) >= LONG_STRING:
            return self._string(value, spot) or value
        if kind is Quoted:
            return self._string(value.value, spot, is_cut=value.cut) or value
        if kind is Run:
            return self._run(value, spot)
        if kind is list:
            return [item for _, item in self._entries(_List(value), spot.inside())]
        if kind is not dict:
            return value
        if spot.table:
            return self._record(value, spot.inside(), spot.table)
        return self._map(value, spot.inside()) if fields.is_map(value) else self._object(value, spot)

    def _run(self, run: Run, spot: _Spot) -> Any:
        if len(run.items) == 1:
            return self._value(run.items[0], spot)
        lines = run.lines if spot.depth == 0 and run.separator == "\n" else None
        return Run([item for _, item in self._entries(_List(run.items, lines=lines), spot)], run.separator)

    def _map(self, members: dict[str, Any], spot: _Spot) -> dict[Any, Any]:
        keys = list(members)
        pruned: dict[Any, Any] = {}
        for index, item in self._entries(_List(list(members.values()), keys), spot):
            if index is None:
                pruned[item] = ABSENT
            else:
                pruned[keys[index]] = item
        return pruned

    def _string(self, text: str, spot: _Spot, is_cut: bool = False) -> Any:
        """None if it stays as it is."""
        if what := blobs.describe(text):
            return Stray(self._note(f"unfold for {what}").text)
        if spot.table and spot.path in spot.table.clipped and text not in spot.table.whole:
            opening = strings.clipped(text)
            self.omitted |= opening is not None
            return Stray(opening) if opening else None
        if '":' in text:
            inner = values.pieces(text)
            if values.stray_share(inner, text) < 0.3:
                return Unescaped(self.pieces(inner, spot.room, deeper(spot.depth)), cut=is_cut)
        if len(text) > max(2 * spot.room, _DOCUMENT):
            room = max(spot.room, _DOCUMENT / 2)
            shorter = strings.thinned(text, room, self._section, is_written=fields.is_written(spot.key))
            if shorter:
                self.omitted = True
                return Unescaped([Stray(shorter)], cut=is_cut)
        return None

    def _object(self, members: dict[str, Any], spot: _Spot) -> dict[Any, Any]:
        """An object that is not one of many."""
        reasons = {key: why for key, why in fields.boilerplate(members).items() if key.lower() not in self._wanted}
        sizes = {key: size(value) for key, value in members.items() if key not in reasons}
        is_cramped = spot.room < _CRAMPED and sum(sizes.values()) > 4 * spot.room + 60
        if is_cramped and spot.depth > 1:
            reasons |= {key: "more" for key in sizes if not self._stands_out(key, members[key])}
        kept = [key for key in sizes if key not in reasons]

        share = _share([sizes[key] for key in kept], spot.room)
        pruned: dict[Any, Any] = {}
        for key in kept:
            room = max(share, _ROOM_IF_WANTED) if key.lower() in self._wanted else share
            pruned[key] = self._value(members[key], _Spot(room, deeper(spot.depth), key=key))
        if reasons:
            kinds = ", ".join(f"{number} {why}" for why, number in Counter(reasons.values()).items())
            noun = "field" if len(reasons) == 1 else "fields"
            pruned[self._note(f"{kinds} {noun}", is_short=True)] = ABSENT
        return pruned

    def _stands_out(self, key: str, value: Any) -> bool:
        if key.lower() in self._wanted or (fields.identifies(key) and not isinstance(value, dict | list)):
            return True
        for column in columns.columns_of([value], path=(key,)):
            words = [word.lower() for word in (*column.path, *column.texts)]
            if column.errors or not self._wanted.isdisjoint(words):
                return True
        return False

    def _record(self, members: dict[str, Any], spot: _Spot, table: Table) -> Any:
        kept = {}
        for key, value in members.items():
            path = (*spot.path, key)
            if path not in table.hidden or _holds_notable(value, path, table):
                kept[key] = self._value(value, _Spot(spot.room, spot.depth, table, path, key))
        return kept if kept or not members else HIDDEN

    def _entries(self, listed: _List, spot: _Spot) -> list[Entry]:
        """The items to show, and notes among them."""
        items = listed.items
        bulk = size(items) + size(listed.keys or [])
        has_records = bool(items) and type(items[0]) is dict
        fits = bulk <= (spot.room if has_records else max(spot.room, _SMALL))
        # The records of an outermost list lose their boilerplate even if they fit.
        if len(items) < 3 or bulk < _TINY or (fits and (spot.table or not has_records)):
            each = spot.with_room(spot.room / max(len(items), 1))
            return [(index, self._value(item, each)) for index, item in enumerate(items)]

        found = columns.columns_of(items, path=spot.path)
        if spot.table is None:
            return self._outermost(listed, found, spot, spot.room / bulk)
        kept = {index for index, item in enumerate(items) if _holds_notable(item, spot.path, spot.table)}
        kept |= {0, len(items) - 1} | self._choose(found, len(items), spot.room / bulk).failing
        if len(items) <= 4:
            kept = set(range(len(items)))
        return self._with_gaps(listed, kept, spot, spot.table)

    def _outermost(self, listed: _List, found: list[Column], spot: _Spot, affordable: float) -> list[Entry]:
        """`affordable` is the share of the list that there is room for."""
        total = len(listed.items)
        key_columns = [Column(("(key)",), listed.keys, range(total))] if listed.keys else []
        choice = self._choose(key_columns + found, total, affordable)
        room = spot.room - size(listed.keys or [])
        plan = fields.plan(found, total, room, self._wanted, events=bool(listed.lines), keyed=bool(listed.keys))
        table = _table_of(plan, choice, total)

        first = int(min(max(total * affordable / 4, 1), 10 * self._section.hint.detail, total))
        ends = {*range(first), *range(total - min(first, 2), total)}
        kept = set(range(total)) if plan.every_row else choice.rows | ends
        entries = self._with_gaps(listed, kept, replace(spot, table=table), table)

        notes = [self._note(f"left out of each, unless unusual: {plan.says}")] if plan.hidden else []
        unseen = [column for column in found if _is_partly_unseen(column.path, plan, table)]
        if unseen:
            summary = self._note(f"of all {total}: {summaries.of_all(unseen, total)}")
            notes.append(replace(summary, sums_up=tuple(column.path for column in summaries.stated(unseen))))
        return [*((None, note) for note in notes), *entries]

    def _choose(self, found: list[Column], total: int, affordable: float) -> choosing.Choice:
        """Where there is room for only a few rows, each has to earn it."""
        rows = int(total * affordable)
        most = int(min(max(rows, 3), 24 * self._section.hint.detail))
        kinds = 60 if rows >= 8 else rows // 2
        return choosing.choose(found, total, self._terms, most, kinds)

    def _with_gaps(self, listed: _List, kept: set[int], spot: _Spot, table: Table) -> list[Entry]:
        items = listed.items
        each = spot.with_room(spot.room / len(kept))
        names_keys = size(listed.keys) < spot.room / 2
        entries: list[Entry] = []
        position = 0
        for start, stop in selection.gaps(kept, len(items)):
            if size(items[start : min(stop, start + 20)]) > _WORTH_A_GAP:
                entries += [(index, self._row(items, index, each, table)) for index in range(position, start)]
                entries.append((None, self._gap(listed, start, stop, names_keys, is_short=bool(spot.path))))
                table.thinned.add(spot.path)
                position = stop
        return entries + [(index, self._row(items, index, each, table)) for index in range(position, len(items))]

    def _row(self, items: list[Any], index: int, spot: _Spot, table: Table) -> Any:
        item = items[index]
        if spot.path or type(item) is not dict:
            return self._value(item, spot)
        if index in table.in_full:
            row = self._value(item, _Spot(max(spot.room, _SMALL), spot.depth, table.in_full[index]))
            return Whole(row) if type(row) is dict else row
        row = self._value(item, spot)
        # As a column, a field shown only where it is unusual would look absent from all the other rows.
        has_more = type(row) is dict and any((key,) in table.hidden for key in row)
        return Whole(row) if has_more else row

    def _gap(self, listed: _List, start: int, stop: int, names_keys: bool, is_short: bool) -> Note:
        says = f"{stop - start} more"
        if listed.lines:
            first = self._section.first_line + listed.lines[start][0]
            last = self._section.first_line + listed.lines[stop - 1][1]
            says = f"unfold {markers.span(first, last)}"
        elif listed.keys and names_keys:
            says += f", under the keys {','.join(map(quote, listed.keys[start:stop]))}"
        hides = stop - start - countOf(map(type, listed.items[start:stop]), Stray)
        return self._note(says, is_short=is_short, hides=hides)


def _table_of(plan: fields.Plan, choice: choosing.Choice, total: int) -> Table:
    notable = {path: cells for path, cells in choice.cells.items() if path not in plan.boilerplate}
    table = Table(plan.hidden, plan.clipped, notable, set(choice.asked.values()))
    wanted = choice.failing | set(choice.asked)
    if plan.bulk and len(wanted) <= min(_MOST_IN_FULL, total / 4):
        in_full = Table(plan.boilerplate, plan.clipped, notable, table.whole, thinned=table.thinned)
        table.in_full = dict.fromkeys(wanted, in_full)
    return table


def _is_partly_unseen(path: Path, plan: fields.Plan, table: Table) -> bool:
    if path in plan.boilerplate:
        return False
    # A field that is null in some records and an object in others takes that object's fields with it.
    starts = [path[:length] for length in range(len(path) + 1)]
    return any(start in plan.bulk or start in table.thinned for start in starts)


def _holds_notable(value: Any, path: Path, table: Table) -> bool:
    if isinstance(value, dict):
        return any(_holds_notable(item, (*path, key), table) for key, item in value.items())
    if isinstance(value, list):
        return any(_holds_notable(item, path, table) for item in value)
    return value in table.notable.get(path, ())


def _share(sizes: Sequence[int], room: float) -> float:
    """The room of each: small values need less, and the large ones share the rest equally."""
    level = room
    for done, need in enumerate(sorted(sizes)):
        level = room / (len(sizes) - done)
        if need > level:
            break
        room -= need
    return level
