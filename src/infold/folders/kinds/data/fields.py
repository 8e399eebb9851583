"""Which fields of a record an agent is likely to use next, and which are boilerplate."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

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
_MANY = 4  # Fewer URLs or empty fields than this are not boilerplate.
_LONG = 320
_LEAST_ROW = 50  # Characters. Records cut down to less are a bare list of names.


def identifies(key: str) -> bool:
    return bool(_IDENTIFYING.search(key) or _PAGING.search(key)) and not _OPAQUE.fullmatch(key)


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
    patches = {c.path for c in columns if any(text.startswith(("@@ -", "diff --git")) for text in c.texts[:20])}
    free = [c for c in columns if c.path and c.path[-1].lower() not in wanted and c.path not in patches]
    urls = _spare_urls([c.path for c in free if _is_url(next((value for value in c.values if value), None))])
    spare = urls | {column.path for column in free if any(map(_OPAQUE.fullmatch, column.path))}
    rest = [column for column in columns if column.path not in spare]
    costs = {column.path: _cost(column, total) for column in rest}
    clipped: set[Path] = set()
    bulk: list[Path] = []
    if sum(costs.values()) > room:
        clipped = {column.path for column in free if max(map(len, column.texts), default=0) > _LONG}
        costs = {column.path: _cost(column, total, _LONG if column.path in clipped else None) for column in rest}
        # Records that differ in shape, as in a schema, would be shredded by dropping fields. Their keys can name them.
        ragged = keyed and sum(len(column.values) < total / 4 for column in rest) > len(rest) / 2
        bulk = [] if events or ragged else _bulk(costs, {column.path for column in free}, room)
    every_row = sum(costs.values()) - sum(costs[path] for path in bulk) <= room * (1 if events else 1.5)
    every_row &= not bulk or total * _LEAST_ROW <= room
    hidden = spare | set(bulk if every_row else ())
    every_row |= bool(patches)  # Changed lines stay exact.
    shown = {
        column.path[:end] for column in columns if column.path not in hidden for end in range(len(column.path) + 1)
    }
    hidden = {path[:end] for path in hidden for end in range(1, len(path) + 1) if path[:end] not in shown} | hidden
    names = [c.path for c in columns if c.path in hidden and c.path not in urls]
    outermost = list(dict.fromkeys(next(p[:n] for n in range(1, len(p) + 1) if p[:n] in hidden) for p in names))
    says = list(dict.fromkeys(path[-1] if _OPAQUE.fullmatch(path[-1]) else ".".join(path) for path in outermost))
    says[40:] = [f"{len(says) - 40} more fields"] * (len(says) > 40)
    return Plan(
        spare,
        set(bulk) & hidden,
        hidden,
        clipped,
        every_row,
        ", ".join(says + [f"{len(urls)} URL fields"] * bool(urls)),
    )


def _cost(column: Column, total: int, clip: int | None = None) -> float:
    """Characters that a column takes as rows. Its name is written for each value that is inside a list."""
    sample = column.values[:: len(column.values) // 64 + 1]
    each = sum(min(len(repr(value)), clip or 10**9) + 1 for value in sample) / len(sample)
    name = len(column.path[-1]) + 3 if column.path else 0
    if len(column.counts) == 1 and len(column.values) % total == 0:
        return (each + name) * len(column.values) / total
    return (each + name * (len(column.values) > total)) * len(column.values) + name


def _bulk(costs: dict[Path, float], free: set[Path], room: float) -> list[Path]:
    """The columns to drop so that the rest fit: the dearest and deepest first, and never those that identify."""
    top = min(map(len, costs), default=0)
    named = {path for path in costs if path and identifies(path[-1])}
    level = min(map(len, named), default=top)
    needed = {path for path in named if len(path) <= level + (path[-1].lower() in ("name", "login", "state", "phase"))}
    needed = needed or set(list(costs)[:2])
    over = sum(costs.values()) - room
    dropped = []
    for path in sorted(costs, key=lambda path: -costs[path] * (len(path) - top + 1) / (3 if path in named else 1)):
        if over > 0 and path in free and path not in needed:
            dropped.append(path)
            over -= costs[path]
    return dropped
