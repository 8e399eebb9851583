"""Changes to the text of one settings file, and their undoing. No I/O.

A file that nobody has touched since is restored byte for byte. In any other, each change is undone by its key, and
only if its value is still infold's. No copy of the file is kept, since it may hold keys.
"""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from hashlib import sha256
from pathlib import Path
from typing import Any

from msgspec import Struct

from infold.agents.config import dig
from infold.agents.install import jsonc
from infold.agents.install.documents import Format, format_of
from infold.folders.lines.starts import common_start

_WHAT_TO_RUN = ("command", "args", "url", "httpUrl")  # The keys by which a server, a hook or a status line is known.


class Change(Struct, frozen=True, omit_defaults=True):
    file: str
    path: tuple[str, ...]
    value: Any
    joins_list: bool = False  # The value is added to the list at the path. Only JSON files have such changes.

    @property
    def key(self) -> str:
        return ".".join(self.path)


class Splice(Struct, frozen=True):
    """The characters from `start` to `end` took the place of `old`."""

    start: int
    end: int
    old: str


class Made(Struct, frozen=True, omit_defaults=True):
    change: Change
    depth: int  # How many keys of the path were there before.
    splice: Splice
    previous: Any = None

    @property
    def replaced(self) -> bool:
        return self.depth == len(self.change.path) and not self.change.joins_list


class Edited(Struct, frozen=True):
    """What was done to one file."""

    agent: str
    file: str
    is_new: bool
    digest: str  # Of the text as infold left it.
    made: tuple[Made, ...]


def apply(agent: str, file: str, original: str | None, changes: Iterable[Change]) -> tuple[str, Edited]:
    """`original` is None for a file that is not there. Raises `ValueError` for a text that cannot take the changes."""
    format = format_of(Path(file))
    text = original or ""
    made = []
    for change in changes:
        settings = format.load(text)
        if holds(settings, change):
            continue
        depth = _depth(settings, change.path)
        edited = _with_change(format, text, change, depth, dig(settings, *change.path[:depth]))
        if format.load(edited) != _expected(settings, change):
            raise ValueError(f"{change.key} cannot be set in a file of this layout")
        previous = None if change.joins_list else dig(settings, *change.path)
        made.append(Made(change, depth, _splice(text, edited), previous))
        text = edited
    return text, Edited(agent, file, original is None, _digest(text), tuple(made))


def undo(text: str | None, records: Sequence[Edited]) -> str | None:
    """None stands for no file. After a killed install a file has two records, of which either may be the true one."""
    if text is None:
        return None
    for record in records:
        if record.digest == _digest(text):
            return _unspliced(text, record)
    for record in reversed(records):
        for made in reversed(record.made):
            text = _undone(format_of(Path(record.file)), text, made)
    is_empty = "".join(text.split()) in ("", "{}")
    if is_empty and any(record.is_new for record in records):
        return None
    return text


def holds(settings: dict[str, Any], change: Change) -> bool:
    found = dig(settings, *change.path)
    if change.joins_list:
        return isinstance(found, list) and change.value in found
    return bool(found == change.value)


def infolds_value(settings: dict[str, Any], change: Change) -> Any:
    """The value of this change as it stands now. None if it is gone, or the user has put in their own.

    An entry that still runs infold is infold's, whatever was tuned in it. Left behind, it could stop its agent.
    """
    found = dig(settings, *change.path)
    candidates = [found]
    if change.joins_list:
        candidates = found if isinstance(found, list) else []
    runs = _what_it_runs(change.value)
    for value in candidates:
        if value == change.value or (runs and _what_it_runs(value) == runs):
            return value
    return None


def _what_it_runs(entry: Any) -> list[Any]:
    if not isinstance(entry, dict):
        return []
    if isinstance(entry.get("hooks"), list):
        return [_what_it_runs(hook) for hook in entry["hooks"]]
    return [entry[key] for key in _WHAT_TO_RUN if key in entry]


def _depth(settings: Any, path: Sequence[str]) -> int:
    for depth, key in enumerate(path):
        if not isinstance(settings, dict):
            raise ValueError(f"expected {'.'.join(path[:depth])} to be a table of settings")
        if key not in settings:
            return depth
        settings = settings[key]
    return len(path)


def _with_change(format: Format, text: str, change: Change, depth: int, deepest: Any) -> str:
    if change.joins_list and depth == len(change.path):
        if not isinstance(deepest, list):
            raise ValueError(f"expected {change.key} to be a list")
        return jsonc.append(text, change.path, change.value)
    value = [change.value] if change.joins_list else change.value
    for missing in reversed(change.path[depth + 1 :]):
        value = {missing: value}
    return format.put(text, change.path[: depth + 1], value)


def _expected(settings: dict[str, Any], change: Change) -> dict[str, Any]:
    """The settings with this change, and with no other."""
    expected = deepcopy(settings)
    table = expected
    for key in change.path[:-1]:
        table = table.setdefault(key, {})
    if change.joins_list:
        table.setdefault(change.path[-1], []).append(change.value)
    else:
        table[change.path[-1]] = change.value
    return expected


def _splice(before: str, after: str) -> Splice:
    same_start = len(common_start([before, after]))
    rests = [before[same_start:][::-1], after[same_start:][::-1]]
    same_end = len(common_start(rests))
    return Splice(same_start, len(after) - same_end, before[same_start : len(before) - same_end])


def _unspliced(text: str, record: Edited) -> str | None:
    if record.is_new:
        return None
    for made in reversed(record.made):
        text = text[: made.splice.start] + made.splice.old + text[made.splice.end :]
    return text


def _undone(format: Format, text: str, made: Made) -> str:
    change = made.change
    settings = format.load(text)
    value = infolds_value(settings, change)
    if value is None:
        return text
    if made.replaced:
        return format.put(text, change.path, made.previous)
    if change.joins_list:
        text = jsonc.remove_item(text, change.path, dig(settings, *change.path).index(value))
    else:
        text = format.remove(text, change.path)

    # The tables and the list that were made to hold the value go too, unless something else is in them now.
    for length in range(len(change.path), made.depth, -1):
        if dig(format.load(text), *change.path[:length]) in ({}, []):
            text = format.remove(text, change.path[:length])
    return text


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()
