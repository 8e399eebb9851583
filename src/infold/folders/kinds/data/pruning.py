"""Makes a selection from values: first boilerplate goes, then the bulkiest fields, then routine records.

Room is counted in characters and shared out from the top. It is a guide, not a limit: failures, unusual values and
what was asked for stay whatever they cost.
"""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import accumulate, count
from typing import Any

from infold import markers
from infold.folders.kinds import blobs, logs, prose
from infold.folders.kinds.data import columns, fields, values
from infold.folders.kinds.data.columns import Column
from infold.folders.kinds.data.notation import ABSENT, Note, Path, Unescaped, Whole
from infold.folders.kinds.data.values import LONG_STRING, Quoted, Run, Stray, deeper, quote
from infold.folders.lines import selection, signals, source, thinning
from infold.folders.protocol import Section
from infold.wire.model import Call

_SMALL = 1500  # A list of scalars this small is never worth a fetch.
_TINY = 400  # Nor is any list this small.
_CLIP = 240
_DOCUMENT = 5000  # Characters from which one string is folded by its own kind.
_IN_FULL = 6
_SENTENCE = re.compile(r"(?<=[.!?] )|(?<=[。！？])")


@dataclass(slots=True)
class Table:
    """What was decided for the records of one list. It holds at any depth inside them."""

    hidden: set[Path] = field(default_factory=set)
    clipped: set[Path] = field(default_factory=set)
    notable: dict[Path, set[Any]] = field(default_factory=dict)
    whole: set[Any] = field(default_factory=set)  # Values that were asked for, which are never clipped.
    in_full: dict[int, "Table"] = field(default_factory=dict)  # Rows that lose nothing but boilerplate.


def size(value: Any) -> int:
    """About how many characters a value takes."""
    items = value.items if type(value) is Run else value
    if type(items) is list and len(items) > 200:
        step = len(items) // 50
        return len(repr(items[::step])) * step
    return len(repr(items))


class Pruner:
    def __init__(self, section: Section) -> None:
        self.section = section
        self.terms = signals.asked(section.context)
        self.wanted = self.terms | {name.lower().rpartition(".")[2] for name in section.hint.fields}
        self.omitted = False
        self._serials = count()

    def pieces(self, pieces: list[Any], room: float, depth: int = 0) -> list[Any]:
        shares = _share([size(piece) for piece in pieces], room)
        return [self._value(piece, share, depth) for piece, share in zip(pieces, shares, strict=True)]

    def _note(self, says: str, *, short: bool = False) -> Note:
        self.omitted = True
        return Note(f"…{says}" if short else markers.marker(self.section.id, says), next(self._serials))

    def _value(self, value: Any, room: float, depth: int, table: Table | None = None, path: Path = ()) -> Any:
        kind = type(value)
        if kind is str and len(value) >= LONG_STRING:
            clip = table is not None and path in table.clipped and value not in table.whole
            return self._string(value, room, depth, clip=clip) or value
        if kind is Quoted:
            return self._string(value.value, room, depth, cut=value.cut) or value
        if kind is Run and len(value.items) == 1:
            return self._value(value.items[0], room, depth)
        if kind is Run:
            lines = value.lines if depth == 0 and value.separator == "\n" else None
            return Run([item for _, item in self._items(value.items, room, depth, lines=lines)], value.separator)
        if kind is list:
            return [item for _, item in self._items(value, room, deeper(depth), table, path)]
        if kind is dict and not table and fields.is_map(value):
            keys = list(value)
            kept = self._items(list(value.values()), room, deeper(depth), keys=keys)
            return {item if at is None else keys[at]: ABSENT if at is None else item for at, item in kept}
        if kind is dict:
            return self._record(value, room, deeper(depth), table, path) if table else self._object(value, room, depth)
        return value

    def _string(self, text: str, room: float, depth: int, *, clip: bool = False, cut: bool = False) -> Any:
        if what := blobs.describe(text):
            return Stray(self._note(f"unfold for {what}").text)
        if clip:
            return self._clip(text)
        if '":' in text and values.stray_share(inner := values.pieces(text), text) < 0.3:
            return Unescaped(self.pieces(inner, room, deeper(depth)), cut=cut)
        if len(text) > max(2 * room, _DOCUMENT) and (shorter := self._document(text, max(room, _DOCUMENT / 2))):
            self.omitted = True
            return Unescaped([Stray(shorter)], cut=cut)
        return None

    def _document(self, text: str, room: float) -> str | None:
        """A log or a page that an API returns as one string. Source code and patches stay whole."""
        lines = text.split("\n")
        if not 20 < len(lines) < selection.MOST_LINES or source.may_be_quoted(f"\n{text}"):
            return None
        if logs.kind_of(text, Call())[0]:
            shorter = selection.unnumbered(lines, thinning.telling_lines(replace(self.section, text=text), lines))
        else:
            shorter = prose.shorten(text, room, self.terms) if prose.is_prose(lines) else text
        return shorter if len(shorter) < 0.7 * len(text) else None

    def _clip(self, text: str) -> Any:
        """The opening sentences, and any later one that reports trouble."""
        sentences: list[str] = []
        kept = {0}
        for line in text.splitlines(keepends=True):
            parts = [part for part in _SENTENCE.split(line) if part]
            if signals.is_error(line):  # A failure's message is its whole line, unless that is a paragraph.
                whole = len(line) <= 4 * _CLIP
                kept.update(at for at, part in enumerate(parts, len(sentences)) if whole or signals.is_error(part))
            sentences += parts
        kept.update(at for at, length in enumerate(accumulate(map(len, sentences))) if length <= _CLIP)
        shown: list[str] = []
        at = 0
        for start, stop in selection.gaps(kept, len(sentences)):
            if (length := sum(map(len, sentences[start:stop]))) > 80:
                shown += [quote("".join(sentences[at:start])), self._note(f"{length} more characters", short=True).text]
                at = stop
        rest = "".join(sentences[at:])
        return Stray(" ".join(shown + [quote(rest)] * bool(rest))) if shown else None

    def _object(self, members: dict[str, Any], room: float, depth: int) -> dict[Any, Any]:
        """An object that is not one of many."""
        reasons = {key: why for key, why in fields.boilerplate(members).items() if key.lower() not in self.wanted}
        kept = {key: value for key, value in members.items() if key not in reasons}
        sizes = [size(value) for value in kept.values()]
        if room < 120 and sum(sizes) > 4 * room + 60 and depth > 1:
            reasons |= {key: "more" for key, value in kept.items() if not self._stands_out(key, value)}
            sizes = [length for key, length in zip(kept, sizes, strict=True) if key not in reasons]
            kept = {key: value for key, value in kept.items() if key not in reasons}
        shares = _share(sizes, room)
        pruned: dict[Any, Any] = {
            key: self._value(value, share if key.lower() not in self.wanted else max(share, 4000), deeper(depth))
            for (key, value), share in zip(kept.items(), shares, strict=True)
        }
        if reasons:
            says = ", ".join(f"{number} {why}" for why, number in Counter(reasons.values()).items())
            pruned[self._note(f"{says} field{'s' * (len(reasons) > 1)}", short=True)] = ABSENT
        return pruned

    def _stands_out(self, key: str, value: Any) -> bool:
        if key.lower() in self.wanted or (fields.identifies(key) and not isinstance(value, dict | list)):
            return True
        return any(
            column.errors or not self.wanted.isdisjoint([*map(str.lower, column.path), *map(str.lower, column.texts)])
            for column in columns.columns_of([value], path=(key,))
        )

    def _record(self, members: dict[str, Any], room: float, depth: int, table: Table, path: Path) -> Any:
        kept = {}
        for key, value in members.items():
            inner = (*path, key)
            if inner not in table.hidden or _holds(value, inner, table):
                kept[key] = self._value(value, room, depth, table, inner)
        return kept if kept or not members else Stray("{…}")

    def _items(
        self,
        items: list[Any],
        room: float,
        depth: int,
        table: Table | None = None,
        path: Path = (),
        *,
        keys: list[str] | None = None,
        lines: list[tuple[int, int]] | None = None,
    ) -> list[tuple[int | None, Any]]:
        """The items to show, each with its index, and notes between them."""
        total = len(items)
        bulk = size(items) + size(keys or [])
        fits = bulk <= (room if total and type(items[0]) is dict else max(room, _SMALL))
        if total < 3 or bulk < _TINY or (fits and (table or type(items[0]) is not dict)):
            return [(at, self._value(item, room / total, depth, table, path)) for at, item in enumerate(items)]
        found = columns.columns_of(items, path=path)
        notes: list[Note] = []
        if table:
            kept = {at for at, item in enumerate(items) if total <= 4 or _holds(item, path, table)} | {0, total - 1}
            kept |= self._choose(found, total, room / bulk).failing
        else:
            named = [Column(("(key)",), keys, range(total))] if keys else []
            choice = self._choose(named + found, total, room / bulk)
            plan = fields.plan(found, total, room - size(keys or []), self.wanted, events=bool(lines), keyed=bool(keys))
            table, notes = self._table(plan, choice, found, total)
            first = int(min(max(room / 4 * total / bulk, 1), 10 * self.section.hint.detail, total))
            ends = {*range(first), *range(total - min(first, 2), total)}
            kept = set(range(total)) if plan.every_row else choice.rows | ends
        result: list[tuple[int | None, Any]] = [(None, note) for note in notes]
        names = keys if keys and size(keys) < room / 2 else None
        at = 0
        for start, stop in [*selection.gaps(kept, total), (total, total)]:
            if start == total or size(items[start : min(stop, start + 20)]) > 100:
                result += [(n, self._row(items, n, room / len(kept), depth, table, path)) for n in range(at, start)]
                result += [(None, self._gap(start, stop, lines, names, bool(path)))] if stop > start else []
                at = stop
        return result

    def _choose(self, found: list[Column], total: int, share: float) -> columns.Choice:
        """`share` is how much of the list there is room for. Where that is only a few rows, each has to earn it."""
        afford = int(total * share)
        most = int(min(max(afford, 3), 24 * self.section.hint.detail))
        return columns.choose(found, total, self.terms, most, 60 if afford >= 8 else afford // 2)

    def _table(
        self, plan: fields.Plan, choice: columns.Choice, found: list[Column], total: int
    ) -> tuple[Table, list[Note]]:
        notable = {path: cells for path, cells in choice.cells.items() if path not in plan.boilerplate}
        table = Table(plan.hidden, plan.clipped, notable, set(choice.asked.values()))
        wanted = choice.failing | set(choice.asked)
        if plan.bulk and len(wanted) <= min(_IN_FULL, total / 4):
            table.in_full = dict.fromkeys(wanted, Table(plan.boilerplate, plan.clipped, notable, table.whole))
        notes = [self._note(f"left out of each, unless unusual: {plan.says}")] if plan.hidden else []
        unseen = [c for c in found if c.path not in plan.boilerplate and (c.path in plan.bulk or not plan.every_row)]
        if unseen:
            notes.append(self._note(f"of all {total}: {columns.summaries(unseen, total)}"))
        return table, notes

    def _row(self, items: list[Any], at: int, room: float, depth: int, table: Table, path: Path) -> Any:
        if at in table.in_full and not path and type(items[at]) is dict:
            row = self._value(items[at], max(room, _SMALL), depth, table.in_full[at])
            return Whole(row) if type(row) is dict else row
        row = self._value(items[at], room, depth, table, path)
        # As a column, a field shown only where it is unusual would look absent from all the other rows.
        has_more = not path and type(row) is dict and any((key,) in table.hidden for key in row)
        return Whole(row) if has_more else row

    def _gap(
        self, start: int, stop: int, lines: list[tuple[int, int]] | None, keys: list[str] | None, short: bool
    ) -> Note:
        says = f"{stop - start} more" + (f", under the keys {','.join(map(quote, keys[start:stop]))}" if keys else "")
        if lines:
            first = self.section.first_line
            says = f"unfold {markers.span(first + lines[start][0], first + lines[stop - 1][1])}"
        return self._note(says, short=short)


def _holds(value: Any, path: Path, table: Table) -> bool:
    """Whether a value has anything notable in it."""
    if isinstance(value, dict):
        return any(_holds(item, (*path, key), table) for key, item in value.items())
    if isinstance(value, list):
        return any(_holds(item, path, table) for item in value)
    return value in table.notable.get(path, ())


def _share(sizes: list[int], room: float) -> list[float]:
    """Small values get what they need, and large ones share the rest equally."""
    level = room
    for done, need in enumerate(sorted(sizes)):
        level = room / (len(sizes) - done)
        if need > level:
            break
        room -= need
    return [level] * len(sizes)
