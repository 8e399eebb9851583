"""What stays of a compiler's or linter's diagnostics: each message once, with all its places."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from infold.folders.lines import linekinds, signals
from infold.folders.lines.linekinds import Kind
from infold.folders.lines.output import Output

_SNIPPET_LINES = 10
_LONGEST_DIAGNOSTIC = 20  # Lines.
_SNIPPET_REACH = 6  # Lines. A snippet further than this below the last one is under no diagnostic.
_QUOTED = re.compile(r"'[^']{0,200}+'|`[^`]{0,200}+`|‘[^’]{0,200}+’|\"[^\"]{0,200}+\"")
_LINE_AND_COLUMN = re.compile(r"[:(\[\d,\])]{1,30}$")


class _Diagnostic(NamedTuple):
    place: str
    message: str
    place_line: int  # The line that names its file, which may be another than its own.


class Chosen(NamedTuple):
    kept: set[int]
    implied: set[int]  # Lines under a repeated diagnostic that also stand under its first.
    notes: dict[int, str]  # The other places of each message.


def choose(output: Output, detail: float) -> Chosen:
    """Source stays only under the first diagnostic of each family."""
    kept: set[int] = set()
    implied: set[int] = set()
    firsts: dict[str, int] = {}
    places: dict[int, dict[str, None]] = defaultdict(dict)
    families: set[str] = set()
    without_source: set[int] = set()
    indexes = output.of_kind(Kind.DIAGNOSTIC)
    headings = [index for index, text in enumerate(output.bodies) if text[:1] not in " \t"] if indexes else []
    for index in indexes:
        diagnostic = _read(output, index, headings or [0])
        details = dict(_details(output, index))
        first = firsts.setdefault("\n".join([diagnostic.message, *details.values()]), index)
        places[first][diagnostic.place] = None
        if first == index:
            kept.update((index, diagnostic.place_line), details)
        else:
            said = {output.bodies[below] for below in _under(output, first)}
            implied.update(below for below in _under(output, index) if output.bodies[below] in said)
        family = signals.shape(_QUOTED.sub("", diagnostic.message[:400]))
        if first != index or (family in families and detail <= 1):
            without_source.add(index)
        families.add(family)
    kept.update(_snippets(output, without_source, detail))
    notes = {index: "also at " + ", ".join(_others(list(found))) for index, found in places.items() if len(found) > 1}
    return Chosen(kept, implied, notes)


def _read(output: Output, index: int, headings: list[int]) -> _Diagnostic:
    text, line = output.bodies[index], output.lines[index]
    tag = ""  # What a task runner put before a failure, such as the name of its package.
    if signals.is_failure(line):
        tag = " ".join(re.findall(r"[^\W\d]{3,}", line[: line.find(text)]))
    found = linekinds.DIAGNOSTIC.match(text)
    if not found:  # rustc gives the place on the next line.
        pointer = linekinds.POINTER.match("".join(output.bodies[index + 1 : index + 2]))
        if pointer:
            return _Diagnostic(pointer[1], tag + text, index + 1)
        return _Diagnostic("", tag + text, index)
    place, message = found[1], found[2]
    if place.replace(":", "").isdigit():  # ESLint names the file once, above.
        heading = headings[max(0, bisect(headings, index) - 1)]
        return _Diagnostic(f"{output.bodies[heading][:300]}:{place}", " ".join(message.split()), heading)
    if text.endswith("━"):  # Biome gives the message two lines down.
        return _Diagnostic(place, message.strip("━") + "".join(output.bodies[index + 2 : index + 3]), index)
    return _Diagnostic(place, tag + message, index)


def _under(output: Output, index: int) -> Iterator[int]:
    for below in range(index + 1, min(len(output.lines), index + _LONGEST_DIAGNOSTIC)):
        if output.kinds[below] in (Kind.DIAGNOSTIC, Kind.BLANK):
            return
        yield below


def _details(output: Output, index: int) -> Iterator[tuple[int, str]]:
    """The lines below a diagnostic that tell it from others with the same headline."""
    for below in _under(output, index):
        if found := linekinds.DETAIL.search(output.bodies[below][:400]):
            yield below, found[0]


def _snippets(output: Output, without_source: set[int], detail: float) -> Iterator[int]:
    heads = sorted((*output.of_kind(Kind.DIAGNOSTIC), *output.of_kind(Kind.FAILED)))
    heads_passed = 0
    seen: set[str] = set()
    last = None  # The last line of the diagnostic that is being read.
    room = 0.0
    for index in output.of_kind(Kind.SNIPPET):
        if bisect(heads, index) > heads_passed:
            heads_passed = bisect(heads, index)
            last = heads[heads_passed - 1]
            room = 0 if last in without_source else _SNIPPET_LINES * detail
        if last is None or index - last > _SNIPPET_REACH:
            # It is under no diagnostic. With none at all, it may be anything, such as a row of a table.
            if not heads or output.bodies[index] not in seen:
                yield index
            seen.add(output.bodies[index])
            continue
        if room > 0:
            yield index
            if not _is_amid_change(output, index):
                room -= 1
        last = index


def _is_amid_change(output: Output, index: int) -> bool:
    """A snippet must not end there: removed lines without their replacements would read as a deletion."""
    pair = output.bodies[index : index + 2]
    return len(pair) == 2 and all(map(linekinds.CHANGE.match, pair))


def _others(places: list[str]) -> Iterator[str]:
    """All places but the first. One in the same file as the one before gives only its line."""
    for before, place in pairwise(places):
        file = _LINE_AND_COLUMN.sub("", place)
        yield place.removeprefix(file) if file == _LINE_AND_COLUMN.sub("", before) else place
