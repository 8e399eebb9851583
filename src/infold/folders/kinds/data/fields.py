"""Which fields of a record an agent is likely to use next, and which are boilerplate."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from infold.folders.kinds import prose
from infold.folders.kinds.data.columns import Column
from infold.folders.kinds.data.notation import Path

_IDENTIFYING = re.compile(
    r"(?:^|[_.-]|(?<=[a-z])(?=[A-Z]))(?i:id|name|title|number|key|login|slug|path|file|sha|ref|status|state|phase|level"
    r"|severity|conclusion|message|msg|reason|summary|subject|line|version|price|count|total)$"
)
_PAGING = re.compile(r"next|prev|cursor|page|token|more|offset|continu", re.I)
_OPAQUE = re.compile(r"(?:\w+_)?node_id|e[tT]ag|gravatar_id|_links|managedFields|selfLink|__typename|__class__")
_USEFUL_URL = re.compile(r"download|homepage|website|clone", re.I)
_OWN_URL = ("html_url", "web_url", "permalink", "link", "url", "href")
_WRITTEN = re.compile(r"body|description|summary|readme|markdown", re.I)
_TITLES = frozenset({"title", "name", "subject", "summary", "method"})
_FIELD_NAME = re.compile(r"(column|col|field|attribute)(_?name)?|attname", re.I)
_FIELD_TYPE = re.compile(r"((data|column|col|field|udt|d)_?)?type(_?name)?", re.I)
_FIELD_RULE = re.compile(r"(is_?)?null(able)?\??|not_?null|(column_)?default|dflt_value|pk", re.I)
_NAMES_ITS_OBJECT = ("name", "login", "state", "phase")
_MOST_NAMED = 40
_MANY = 4  # Fewer URLs or empty fields than this are not boilerplate.
_LONG = 320
_LEAST_ROW = 50  # Characters. Records cut down to less are a bare list of names.


def identifies(key: str) -> bool:
    return bool(_IDENTIFYING.search(key) or _PAGING.search(key)) and not _OPAQUE.fullmatch(key)


def is_written(key: str) -> bool:
    """Whether a field holds what a person wrote, such as the text of an issue."""
    return _WRITTEN.search(key) is not None


def describes_schema(names: Sequence[str]) -> bool:
    """Whether rows with these columns are the fields of a table. Each is then a fact that no other row implies."""
    names = [name.replace(" ", "_") for name in names]
    if "line" in map(str.lower, names):  # Then "column" is a place in a file.
        return False
    has_type = any(map(_FIELD_TYPE.fullmatch, names))
    return has_type and (any(map(_FIELD_NAME.fullmatch, names)) or any(map(_FIELD_RULE.fullmatch, names)))


def is_map(members: dict[str, Any]) -> bool:
    """Whether an object's keys are data, such as ids or package names, rather than the names of fields."""
    if len(members) > 150:
        return True
    shapes = Counter(frozenset(value) for value in members.values() if type(value) is dict and value)
    return len(members) >= 20 and sum(n for _, n in shapes.most_common(4)) >= len(members) * 0.8


def boilerplate(members: dict[str, Any]) -> dict[str, str]:
    """The keys of one object that can go, each with a word for why."""
    urls: list[Path] = [(key,) for key, value in members.items() if _is_url(value)]
    reasons = {path[0]: "URL" for path in _spare_urls(urls)}
    for why, blanks in (("empty", (None, "", [], {})), ("zero", (b"0", b"0.0"))):
        keys = [key for key, value in members.items() if value in blanks and not _PAGING.search(key)]
        reasons |= dict.fromkeys(keys if len(keys) >= _MANY else (), why)
    opaque = [key for key, value in members.items() if _OPAQUE.fullmatch(key)]
    return reasons | {key: "internal" for key in opaque if reasons or isinstance(members[key], dict | list)}


def _is_url(value: Any) -> bool:
    return type(value) is str and value.startswith(("https://", "http://", "git://"))


def _spare_urls(paths: list[Path]) -> set[Path]:
    """Of many links, all but the record's own and those that cannot be derived from it."""
    if len(paths) < _MANY:
        return set()
    own = min(paths, key=lambda path: (len(path), _OWN_URL.index(path[-1]) if path[-1] in _OWN_URL else len(_OWN_URL)))
    useful = (path for path in paths if len(path) == len(own) and path[-1] != "downloads_url")
    return set(paths) - {own, *(path for path in useful if _USEFUL_URL.search(path[-1]) or _PAGING.match(path[-1]))}


@dataclass(frozen=True, slots=True)
class Plan:
    boilerplate: set[Path]
    bulk: set[Path]
    hidden: set[Path]  # Boilerplate, bulk, and each object that has nothing else in it.
    clipped: set[Path]
    every_row: bool
    says: str


def plan(
    columns: Sequence[Column], total: int, room: float, wanted: frozenset[str], *, events: bool, keyed: bool
) -> Plan:
    """Shows every record with fewer fields if that fits, since any of them may be the one wanted next.

    `events` are lines of a log, which are better shown few and whole.
    """
    exact = _exact(columns, events)
    free = [column for column in columns if column.path and column.path[-1].lower() not in wanted]
    free = [column for column in free if column.path not in exact]
    urls = _spare_urls([column.path for column in free if _is_url(next(filter(None, column.values), None))])
    spare = urls | {column.path for column in free if any(map(_OPAQUE.fullmatch, column.path))}
    rest = [column for column in columns if column.path not in spare]

    costs = {column.path: _cost(column, total) for column in rest}
    clipped: set[Path] = set()
    bulk: list[Path] = []
    if sum(costs.values()) > room:
        clipped = {column.path for column in free if max(map(len, column.texts), default=0) > _LONG}
        costs |= {column.path: _cost(column, total, _LONG) for column in rest if column.path in clipped}
        # Records that differ in shape, as in a schema, would be shredded by dropping fields. Their keys can name them.
        sparse = sum(1 for column in rest if len(column.values) < total / 4)
        is_ragged = keyed and sparse > len(rest) / 2
        if not events and not is_ragged:
            bulk = _bulk(costs, {column.path for column in free}, room)

    cost_without_bulk = sum(costs.values()) - sum(costs[path] for path in bulk)
    fits = cost_without_bulk <= (room if events else 1.5 * room)
    is_bare_list = bool(bulk) and total * _LEAST_ROW > room
    if not fits or is_bare_list:
        bulk = []
    hidden = _with_emptied_objects(spare | set(bulk), columns)
    every_row = (fits and not is_bare_list) or bool(exact)
    return Plan(spare, set(bulk), hidden, clipped, every_row, _named(hidden, urls, columns))


def _exact(columns: Sequence[Column], events: bool) -> set[Path]:
    """The columns that stay whole in every row: patches, what people wrote in a thread, and all of a schema."""
    exact = {column.path for column in columns if any(map(_is_patch, column.texts[:20]))}
    if events:
        return exact
    own = {column.path[0].lower(): column for column in columns if len(column.path) == 1}
    is_thread = "body" in own and _TITLES.isdisjoint(own)  # With no title, a record's body is all that it says.
    if is_thread and _size([own["body"]]) <= prose.WHOLE_UP_TO:
        exact.add(own["body"].path)
    if describes_schema(list(own)) and _size(columns) <= prose.WHOLE_UP_TO:
        exact.update(column.path for column in columns)
    return exact


def _is_patch(text: str) -> bool:
    return text.startswith(("@@ -", "diff --git"))


def _size(columns: Sequence[Column]) -> int:
    return sum(len(repr(value)) for column in columns for value in column.values)


def _with_emptied_objects(hidden: set[Path], columns: Sequence[Column]) -> set[Path]:
    shown = [column.path for column in columns if column.path not in hidden]
    holding_shown = {start for path in shown for start in _starts(path)}
    holding_hidden = {start for path in hidden for start in _starts(path)}
    return hidden | (holding_hidden - holding_shown)


def _starts(path: Path) -> list[Path]:
    return [path[:length] for length in range(1, len(path) + 1)]


def _named(hidden: set[Path], urls: set[Path], columns: Sequence[Column]) -> str:
    """An object that is hidden whole goes by its own name. URLs are only counted."""
    names: dict[str, None] = {}
    for column in columns:
        if column.path in hidden and column.path not in urls:
            outermost = next(start for start in _starts(column.path) if start in hidden)
            names[outermost[-1] if _OPAQUE.fullmatch(outermost[-1]) else ".".join(outermost)] = None
    says = list(names)[:_MOST_NAMED]
    if len(names) > _MOST_NAMED:
        says.append(f"{len(names) - _MOST_NAMED} more fields")
    if urls:
        says.append(f"{len(urls)} URL fields")
    return ", ".join(says)


def _cost(column: Column, total: int, clip: int | None = None) -> float:
    """Characters that a column takes as rows. Its name is written for each value that is inside a list."""
    sample = column.values[:: len(column.values) // 64 + 1]
    each = sum(min(len(repr(value)), clip or 10**9) + 1 for value in sample) / len(sample)
    name = len(column.path[-1]) + 3 if column.path else 0
    if len(column.counts) == 1 and len(column.values) % total == 0:
        return (each + name) * len(column.values) / total
    if len(column.values) > total:
        each += name
    return each * len(column.values) + name


def _bulk(costs: dict[Path, float], free: set[Path], room: float) -> list[Path]:
    """The columns to drop so that the rest fit: the dearest and deepest first, and never those that identify."""
    top = min(map(len, costs), default=0)
    named = {path for path in costs if path and identifies(path[-1])}
    level = min(map(len, named), default=top)
    needed = {path for path in named if len(path) <= level}
    needed |= {path for path in named if len(path) == level + 1 and path[-1].lower() in _NAMES_ITS_OBJECT}
    needed = needed or set(list(costs)[:2])
    over = sum(costs.values()) - room
    dropped = []
    for path in sorted(costs, key=lambda path: -costs[path] * (len(path) - top + 1) / (3 if path in named else 1)):
        if over > 0 and path in free and path not in needed:
            dropped.append(path)
            over -= costs[path]
    return dropped
