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

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from msgspec import Struct

from infold.policy.gate import Edit, Terms

_RECENT, _WAIT_STALE, _WAIT_SOURCE, _WAIT_FAILURE = 2, 3, 4, 8  # Calls.
_LEAST_SAVING = 40  # Tokens.
_SIZEABLE = 200
_FIRST_SIGHT_FETCHES = 0.005

# Only a result that was sent with no view can take the last two.
ViewKind = Literal["outline", "first_sight", "lossless"]


class Subject(Struct, frozen=True):
    """What a call is about, and how it went."""

    run: str = ""  # The same for calls that do the same thing. Empty if what it does depends on when it is made.
    files: frozenset[str] = frozenset()  # Those that it shows or changes.
    changes: frozenset[str] = frozenset()
    failed: bool = False


class Measured(Struct, frozen=True):
    """The tokens of those views of a result that have been made. The others are guessed."""

    outline: int | None = None
    first_sight: int | None = None
    lossless: int | None = None


class Candidate(Struct, frozen=True, gc=False):
    """A result, as the policy sees it."""

    item: int
    age: int  # How many calls have carried it.
    subject: Subject
    original: int = 0  # Tokens.
    size: int = 0  # As it is sent now.
    views: Mapping[ViewKind, int] = {}  # The tokens of each view that it could take.
    shown: str = ""  # The name by which views refer to it.
    refers: tuple[str, ...] = ()


class Choice(NamedTuple):
    edits: list[Edit]
    kinds: dict[int, ViewKind]  # The view that each edited result takes.
    next_to_go: int | None  # The first sizeable result that is still waiting.


@dataclass(slots=True)
class _Later:
    """What came after the result in hand."""

    runs: set[str] = field(default_factory=set)
    changed: set[str] = field(default_factory=set)
    touched: dict[str, int] = field(default_factory=dict)  # How many calls ago each file was last shown or changed.
    regrowth: dict[str, int] = field(default_factory=dict)  # By how much views that stay would grow if it went.

    def standing(self, result: Candidate) -> tuple[int, int]:
        """For how many calls the result has been idle, and for how many it must be."""
        subject = result.subject
        if subject.run in self.runs:
            return result.age, _RECENT
        if not subject.files:
            return result.age, _WAIT_FAILURE if subject.failed else _RECENT
        idle = min([self.touched.get(file, result.age) for file in subject.files])
        return idle, _WAIT_STALE if subject.files <= self.changed else _WAIT_SOURCE

    def add(self, result: Candidate, stays: bool) -> None:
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


def choose(results: Sequence[Candidate], terms: Terms, context: int) -> Choice:
    """Every edit that is worth making if the rewrite is paid for, in order."""
    edits, kinds, next_to_go, later = [], {}, None, _Later()
    for at in reversed(range(len(results))):
        result, best, best_worth = results[at], None, 0.0
        for kind, size in result.views.items():
            saving = result.size - size
            waited = _waited(result, later, terms) if kind == "outline" else max(1, result.age)
            if waited <= 0:
                next_to_go = at if saving >= _SIZEABLE else next_to_go
                continue
            removed = saving - later.regrowth.get(result.shown, 0)
            fetches = fetch_chance(result, kind) * terms.fetch(context, result.original)
            worth = removed * terms.life - fetches
            if removed >= _LEAST_SAVING and worth > best_worth:
                best, best_worth = Edit(at, result.item, removed, fetches, waited), worth
                kinds[at] = kind
        if best:
            edits.append(best)
        later.add(result, stays=best is None)
    return Choice(edits[::-1], kinds, next_to_go)


def _waited(result: Candidate, later: _Later, terms: Terms) -> int:
    """For how many calls the result could have been an outline already."""
    idle, wait = later.standing(result)
    if terms.alive < 0.5:
        wait //= 2
    return idle - max(_RECENT, wait) + 1


def fetch_chance(result: Candidate, kind: ViewKind) -> float:
    """That the model ever asks for the original. Large files are asked for most, and everything less with age."""
    if kind == "lossless":
        return 0
    if kind == "first_sight":
        return _FIRST_SIGHT_FETCHES
    fresh = min(0.2, 0.03 + result.original / 40_000) if result.subject.files else 0.03
    return float(fresh * (12 / (12 + result.age)) ** 0.5)
