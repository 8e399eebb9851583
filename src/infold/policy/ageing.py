"""Which old results may become outlines, and what that is expected to cost in fetches. The gate decides when.

| A result | May go |
|---|---|
| that a later run of the same call supersedes | once it is no longer recent |
| that shows a file which has been changed since | once work on that file has stopped |
| that shows any other file | once nothing has touched that file for a little longer |
| that reports a failure | once the model has had time to work through it |
| of any other kind | once it is no longer recent |
| that a view which stays refers to | only if it saves more than writing the text out in that view costs |

After a pause the wait is halved: the user has usually moved on, and the rewrite is free.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct

from infold.policy.gate import Edit, Terms

_RECENT, _WAIT_STALE, _WAIT_SOURCE, _WAIT_FAILURE = 2, 3, 4, 8  # Calls.
_LEAST_SAVING = 40  # Tokens.
_SIZEABLE = 200


class Subject(Struct, frozen=True):
    """What a call is about, and how it went."""

    run: str = ""  # The same for calls that do the same thing. Empty if what it does depends on when it is made.
    files: frozenset[str] = frozenset()  # Those that it shows or changes.
    changes: frozenset[str] = frozenset()
    failed: bool = False


class Result(Struct, frozen=True, gc=False):
    item: int
    age: int  # How many calls have carried it.
    subject: Subject
    original: int = 0  # Tokens.
    size: int = 0  # As it is sent now.
    outline: int | None = None  # None: it cannot be outlined.
    plain: int | None = None  # Its first-sight view, if it was sent without one.
    shown: str = ""  # The name by which views refer to it.
    refers: tuple[str, ...] = ()


class Choice(NamedTuple):
    edits: list[Edit]
    plain: set[int]  # The results that take their first-sight view, not an outline.
    next_to_go: int | None  # The first sizeable result that is still waiting.


@dataclass(slots=True)
class _Later:
    """What came after the result in hand."""

    runs: set[str] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)
    touched: dict[str, int] = field(default_factory=dict)  # How many calls ago each file was last shown or changed.
    regrowth: dict[str, int] = field(default_factory=dict)  # By how much views that stay would grow if it went.

    def standing(self, result: Result) -> tuple[int, int]:
        """For how many calls the result has been idle, and for how many it must be."""
        subject = result.subject
        if subject.run in self.runs:
            return result.age, _RECENT
        if not subject.files:
            return result.age, _WAIT_FAILURE if subject.failed else _RECENT
        idle = min([self.touched.get(file, result.age) for file in subject.files])
        return idle, _WAIT_STALE if subject.files <= self.changed else _WAIT_SOURCE

    def add(self, result: Result, stays: bool) -> None:
        subject = result.subject
        if subject.run:
            self.runs.add(subject.run)
        if subject.files:
            self.changed |= subject.changes
            for file in subject.files:
                self.touched.setdefault(file, result.age)
        if stays and result.refers:
            for source in result.refers:
                share = (result.original - result.size) // len(result.refers)
                self.regrowth[source] = self.regrowth.get(source, 0) + share


def choose(results: Sequence[Result], terms: Terms, context: int) -> Choice:
    """Every edit that is worth making if the rewrite is paid for, in order."""
    edits, plain, next_to_go, later = [], set(), None, _Later()
    haste = 1 if terms.alive >= 0.5 else 2
    for at in reversed(range(len(results))):
        result, edit = results[at], None
        if result.outline is not None and (saving := result.size - result.outline) >= _LEAST_SAVING:
            idle, wait = later.standing(result)
            if (waited := idle - max(_RECENT, wait // haste) + 1) > 0:
                fetches = fetch_chance(result) * terms.fetch(context, result.original)
                edit = Edit(at, result.item, saving - later.regrowth.get(result.shown, 0), fetches, waited)
            elif saving >= _SIZEABLE:
                next_to_go = at
        if edit is None and result.plain is not None:
            saving = result.size - result.plain - later.regrowth.get(result.shown, 0)
            edit = Edit(at, result.item, saving, 0, result.age)
            plain.add(at)
        if edit and edit.removed >= _LEAST_SAVING and edit.removed * terms.life > edit.fetches:
            edits.append(edit)
        else:
            edit = None
        later.add(result, edit is None)
    return Choice(edits[::-1], plain, next_to_go)


def fetch_chance(result: Result) -> float:
    """That the model ever asks for an outlined result. Large files are asked for most, and everything less with age."""
    fresh = min(0.2, 0.03 + result.original / 40_000) if result.subject.files else 0.03
    return float(fresh * (12 / (12 + result.age)) ** 0.5)
