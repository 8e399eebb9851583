"""What stays of a compiler's or linter's diagnostics: each message once, with all its places."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from infold.folders.lines import linekinds, signals
from infold.folders.lines.linekinds import Kind
from infold.memo import lazy

_SNIPPET_LINES = 10
_QUOTED = re.compile(r"'[^']{0,200}+'|`[^`]{0,200}+`|‘[^’]{0,200}+’|\"[^\"]{0,200}+\"")


@dataclass
class Diagnostics:
    lines: list[str]
    bodies: list[str]
    kinds: list[Kind]
    at: dict[Kind, list[int]]  # The lines of each kind.
    detail: float
    kept: set[int] = field(default_factory=set)

    def choose(self) -> tuple[set[int], dict[int, str]]:
        """The lines to keep, and the other places of each message. Source stays under the first of each family."""
        firsts: dict[str, int] = {}
        places: dict[int, dict[str, None]] = defaultdict(dict)
        families: set[str] = set()
        closed: set[int] = set()
        for at in self.at[Kind.DIAGNOSTIC]:
            place, message, heading = self._diagnostic(at)
            details = dict(self._details(at))
            first = firsts.setdefault("\n".join([message, *details.values()]), at)
            places[first][place] = None
            family = signals.shape(_QUOTED.sub("", message[:400]))
            if first == at:
                self.kept.update((at, heading), details)
            if first != at or (family in families and self.detail <= 1):
                closed.add(at)
            families.add(family)
        notes = {at: "also at " + ", ".join(_briefly(list(found))) for at, found in places.items() if len(found) > 1}
        self._snippets(closed)
        return self.kept, notes

    def _details(self, at: int) -> Iterator[tuple[int, str]]:
        for below in range(at + 1, min(len(self.lines), at + _SNIPPET_LINES)):
            if self.kinds[below] in (Kind.DIAGNOSTIC, Kind.BLANK):
                return
            if found := linekinds.DETAIL.search(self.bodies[below][:400]):
                yield below, found[0]

    @lazy
    def headings(self) -> list[int]:
        return [at for at, text in enumerate(self.bodies) if text[:1] not in " \t"] or [0]

    def _diagnostic(self, at: int) -> tuple[str, str, int]:
        """Its place, its message, and the other line that its place needs, if any."""
        text, line = self.bodies[at], self.lines[at]
        tag = " ".join(re.findall(r"[^\W\d]{3,}", line[: line.find(text)])) if signals.is_failure(line) else ""
        found = linekinds.DIAGNOSTIC.match(text)
        if not found:
            pointer = linekinds.POINTER.match(self.bodies[at + 1]) if at + 1 < len(self.lines) else None
            return (pointer[1], tag + text, at + 1) if pointer else ("", tag + text, at)
        if found[1][0].isdigit() and found[1].replace(":", "").isdigit():  # ESLint names the file once, above.
            heading = self.headings[max(0, bisect(self.headings, at) - 1)]
            return f"{self.bodies[heading][:300]}:{found[1]}", " ".join(found[2].split()), heading
        if text.endswith("━"):  # Biome gives the message two lines down.
            return found[1], found[2].strip("━") + "".join(self.bodies[at + 2 : at + 3]), at
        return found[1], tag + found[2], at

    def _snippets(self, closed: set[int]) -> None:
        seen: set[str] = set()
        heads = sorted((*self.at[Kind.DIAGNOSTIC], *self.at[Kind.FAILED]))
        room, head, last = 0.0, -1, -1
        for at in self.at[Kind.SNIPPET]:
            if head + 1 < len(heads) and heads[head + 1] < at:
                while head + 1 < len(heads) and heads[head + 1] < at:
                    head += 1
                last, room = heads[head], 0 if heads[head] in closed else _SNIPPET_LINES * self.detail
            if last < 0 or at - last > 6:  # Under no diagnostic, so it may be anything.
                self.kept.update([at] * (self.bodies[at] not in seen))
                seen.add(self.bodies[at])
                continue
            self.kept.update([at] * (room > 0))
            last, room = at, room - 1


def _briefly(places: list[str]) -> Iterator[str]:
    """All places but the first. One in the same file as the one before gives only its line."""
    files = [re.sub(r"[:(\[\d,\])]{1,30}$", "", place) for place in places]
    for at in range(1, len(places)):
        yield places[at][len(files[at]) :] if files[at] == files[at - 1] else places[at]
