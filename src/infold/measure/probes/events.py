"""Recorded requests, a line at a time, with each original beside the view that was sent for it."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from infold.measure.probes.sight import Sight
from infold.memo import Memo
from infold.wire import formats, jsontext
from infold.wire.base import table
from infold.wire.model import Item, Result
from infold.wire.request import Fields

_DETAIL = re.compile(r":(?:[\d.]+$|[^:]*[/\\].*)")  # Headroom ends some names with a ratio or a path.
_NO_CHANGE = re.compile(r":(?:excluded|protected|noop)\b")


@dataclass(frozen=True)
class Entry:
    """One message. Requests repeat them, so each is parsed and indexed once."""

    item: Item

    @cached_property
    def sights(self) -> list[Sight]:
        texts: list[str] = []
        for block in self.item.blocks:
            texts += [block.text, *block.call.strings()]
            texts += [result.text for result in block.results]
        return [Sight(text) for text in texts if text]


@dataclass(frozen=True)
class Pair:
    call: str
    original: Result
    view: Result
    folder: str = "unchanged"


@dataclass(frozen=True)
class Event:
    request_id: str
    ratio: float | None  # Tokens after over tokens before.
    pairs: list[Pair]
    sent: list[Entry]


class Parser:
    def __init__(self) -> None:
        self._entries: Memo[bytes, Entry] = Memo(16 << 20)

    def event(self, line: bytes) -> Event:
        """Raises `ValueError` for a line that is not a recorded request."""
        fields = Fields(line, (0, len(line)))
        originals = self._history(line, fields, "original_messages")
        sent = self._history(line, fields, "compressed_messages")
        before, after = fields.get("tokens_before"), fields.get("tokens_after")
        ratio = None
        if isinstance(before, int | float) and isinstance(after, int | float) and before > 0:
            ratio = after / before
        pairs = _labelled(list(_pairs(originals, sent)), fields.get("transforms_applied"))
        return Event(str(fields.get("request_id", "")), ratio, pairs, sent)

    def _history(self, line: bytes, fields: Fields, name: str) -> list[Entry]:
        if name not in fields.spans:
            raise ValueError(f"no {name}")
        entries = []
        for start, end in jsontext.elements(line, fields.spans[name]):
            raw = line[start:end]
            entry = self._entries.get(raw)
            if entry is None:
                value = table(jsontext.loads(raw))
                wire = formats.by_entry(value) or formats.CHAT
                entry = self._entries.put(raw, Entry(wire.item(value)), len(raw))
            entries.append(entry)
        return entries


def _pairs(originals: list[Entry], sent: list[Entry]) -> Iterator[Pair]:
    """By call and not by position, since other tools drop messages. Calls that share an id are paired in order."""
    views = dict(_results(sent))
    for key, parts in _results(originals):
        theirs = views.get(key, ())
        if len(theirs) != len(parts):  # Parts were joined, split or dropped, so each is compared with all that is left.
            whole = Result("\n".join(part.text for part in theirs), ())
            theirs = (whole,) * len(parts)
        yield from (Pair(key[0], original, view) for original, view in zip(parts, theirs, strict=True))


def _results(entries: list[Entry]) -> Iterator[tuple[tuple[str, int], tuple[Result, ...]]]:
    seen: Counter[str] = Counter()
    for entry in entries:
        for block in entry.item.blocks:
            if block.kind == "result":
                call = block.call.id or block.call.name
                seen[call] += 1
                yield (call, seen[call]), block.results


def _labelled(pairs: list[Pair], transforms: Any) -> list[Pair]:
    """Gives each changed result one label: its own transform if there is one each, or else all of them together."""
    given = map(str, transforms if isinstance(transforms, list) else ())
    names = [_DETAIL.sub("", name) for name in given if not _NO_CHANGE.search(name)]
    changed = [at for at, pair in enumerate(pairs) if pair.original.id != pair.view.id]
    if len(names) != len(changed):
        names = ["+".join(sorted(set(names)))] * len(changed)
    for at, name in zip(changed, names, strict=True):
        pairs[at] = replace(pairs[at], folder=name or "unnamed")
    return pairs
