"""Lists what infold decided about results: those in the ledger, and those of hooks and the library."""

import heapq
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from infold.policy.ledger import Act, Row
from infold.serve.dashboard import words
from infold.store import Store, browsing
from infold.store.records import Pin

# The kinds of view that a list can be narrowed to, with their names on the page.
VIEWS = {
    "folded": "All folded",
    "omits": "Omits",
    "lossless": "Lossless",
    "aged": "Aged",
    "unchanged": "Unchanged",
    "all": "Folded or not",
}
_PINS_AT_ONCE = 60


@dataclass(frozen=True)
class Decided:
    """One decision about a result."""

    act: Act
    time: float | None
    row: Row | None = None  # None if the ledger has no record of it.
    pin: Pin | None = None  # None once it has expired or been purged.

    @property
    def view(self) -> str | None:
        return self.pin.text if self.pin else None

    @property
    def subject(self) -> str:
        """The file or command."""
        return self.pin.subject if self.pin else ""


@dataclass(frozen=True)
class Filter:
    """An empty field lets everything through."""

    view: str = "folded"
    tool: str = ""
    conversation: str = ""
    about: str = ""  # Words that the tool's name and the file or command must hold between them.
    project: str | None = None
    since: float = 0

    def admits_row(self, row: Row) -> bool:
        return self.project in (None, row.project) and self.conversation in ("", row.conversation)

    def admits_act(self, act: Act) -> bool:
        if self.tool not in ("", act.tool):
            return False
        verdict = words.verdict(act)
        if self.view == "folded":
            return verdict != "unchanged"
        if self.view == "omits":  # Aged views omit too.
            return act.omits
        return self.view in ("all", verdict)

    def admits_subject(self, decided: Decided) -> bool:
        described = f"{decided.act.tool} {decided.subject}".casefold()
        return all(word in described for word in self.about.casefold().split())


def of_pin(pin: Pin, time: float | None = None) -> Decided:
    act = Act(pin.key, pin.original, pin.tool, pin.folders, pin.before, pin.after, pin.omits, pin.reason, pin.aged)
    return Decided(act, time, pin=pin)


def of_rows(rows: Iterable[Row]) -> Iterator[Decided]:
    """Without their pins, which `with_pins` adds."""
    for row in rows:
        for act in row.acts:
            yield Decided(act, row.time, row)


def with_pins(store: Store, decided: Iterable[Decided]) -> Iterator[Decided]:
    remaining = iter(decided)
    while some := list(islice(remaining, _PINS_AT_ONCE)):
        found = store.pins({each.act.pin for each in some if each.pin is None})
        pins = {pin.key: pin for pin in found if isinstance(pin, Pin)}
        for each in some:
            yield Decided(each.act, each.time, each.row, each.pin or pins.get(each.act.pin))


def newest(store: Store, wanted: Filter, most_examined: int | None = None) -> Iterator[Decided]:
    hint = wanted.conversation or wanted.tool
    mentioning = [hint] if hint else []
    rows = filter(wanted.admits_row, browsing.newest(store, mentioning, wanted.since))
    every = _latest_act_first(rows)
    if wanted.project is None and not wanted.conversation:  # A lone pin has no project and no conversation.
        every = _merged(every, _lone(store, mentioning, wanted.since))
    admitted = (each for each in every if wanted.admits_act(each.act))
    return filter(wanted.admits_subject, with_pins(store, islice(admitted, most_examined)))


def about(store: Store, originals: Collection[str]) -> Iterator[Decided]:
    """Those about any of these originals, newest first and without their pins."""
    if not originals:
        return iter(())
    every = _merged(_latest_act_first(browsing.newest(store, originals)), _lone(store, originals))
    return (each for each in every if each.act.original in originals)


def _latest_act_first(rows: Iterable[Row]) -> Iterator[Decided]:
    for row in rows:
        for act in reversed(row.acts):
            yield Decided(act, row.time, row)


def _lone(store: Store, mentioning: Collection[str], since: float = 0) -> Iterator[Decided]:
    return (of_pin(pin, time) for time, pin in browsing.lone_pins(store, mentioning, since))


def _merged(in_ledger: Iterator[Decided], lone: Iterator[Decided]) -> Iterator[Decided]:
    """A hook's fold is a lone pin at once, and may get a row of the ledger later. It is then listed by that row."""
    listed: set[str] = set()
    for each in heapq.merge(in_ledger, lone, key=lambda each: -(each.time or 0)):
        if each.row or each.act.pin not in listed:
            yield each
        listed.add(each.act.pin)
