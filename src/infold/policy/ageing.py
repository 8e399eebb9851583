"""Which old results may become outlines, and what that is expected to cost in fetches. The gate decides when.

| A result | May go |
|---|---|
| that a later run of the same call supersedes | as soon as the model has seen the later one |
| that shows a file which has been changed since | once work on that file has stopped for a few calls |
| that shows any other file | once nothing has touched that file for longer |
| of any other kind | after a few calls |
| that a view which stays refers to | only if it saves more than writing the text out in that view costs |

After a pause the wait is halved: the user has usually moved on, and the rewrite is free.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from infold.policy.gate import Edit, Terms

RECENT = 2  # Calls. Whatever it is, a result stays this long.
_WAIT_OTHER, _WAIT_STALE, _WAIT_SOURCE = 3, 4, 6
LEAST_SAVING = 40  # Tokens.


@dataclass(frozen=True, slots=True)
class Subject:
    """What a call is about."""

    run: str = ""  # The same for calls that do the same thing. Empty if what it does depends on when it is made.
    reads: frozenset[str] = frozenset()
    changes: frozenset[str] = frozenset()


class Result(NamedTuple):
    item: int
    age: int  # How many calls have carried it.
    subject: Subject
    original: int  # Tokens.
    size: int  # As it is sent now.
    outline: int | None = None  # None: it cannot be outlined.
    plain: int | None = None  # Its first-sight view, if it was sent without one.
    sources: tuple[int, ...] = ()  # The results that its view refers to.


class Choice(NamedTuple):
    edits: list[Edit]
    plain: set[int]  # Those that take their first-sight view, not an outline.
    next_to_go: int | None  # The first sizeable result that is still waiting.


def choose(results: Sequence[Result], terms: Terms, context: int) -> Choice:
    """Every edit that is worth making if the rewrite is paid for, in order."""
    edits, plain, next_to_go = [], set(), None
    runs: set[str] = set()
    changed: set[str] = set()
    touched: dict[str, int] = {}  # How many calls ago each file was last read or changed.
    regrowth: dict[int, float] = {}
    haste = 1 if terms.alive >= 0.5 else 2
    for at in reversed(range(len(results))):
        item, age, subject, original, size, outline, first_sight, sources = results[at]
        edit = None
        if outline is not None and size - outline >= LEAST_SAVING:
            idle, wait, is_needed = _standing(subject, age, runs, changed, touched)
            if (waited := idle - max(RECENT, wait // haste) + 1) > 0:
                fetches = fetch_chance(original, age, is_needed) * terms.fetch(context, original)
                edit = Edit(at, item, size - outline - round(regrowth.get(at, 0)), fetches, waited)
            elif size - outline >= 5 * LEAST_SAVING:
                next_to_go = at
        if edit is None and first_sight is not None:
            edit = Edit(at, item, size - first_sight - round(regrowth.get(at, 0)), 0, age)
            plain.add(at)
        if edit and edit.removed >= LEAST_SAVING and edit.removed * terms.life > edit.fetches:
            edits.append(edit)
        else:
            for source in sources:
                regrowth[source] = regrowth.get(source, 0) + (original - size) / len(sources)
        if subject.run and age:
            runs.add(subject.run)
        if subject.reads or subject.changes:
            changed |= subject.changes
            for file in subject.reads | subject.changes:
                touched.setdefault(file, age)
    return Choice(edits[::-1], plain, next_to_go)


def _standing(
    subject: Subject, age: int, runs: set[str], changed: set[str], touched: dict[str, int]
) -> tuple[int, int, bool]:
    """Given what came later: how long the result has been idle, how long it must be, and if it may be edited from."""
    if subject.run in runs:
        return age, RECENT, False
    files = subject.reads or subject.changes
    if not files:
        return age, _WAIT_OTHER, False
    idle = min([touched.get(file, age) for file in files])
    return idle, _WAIT_STALE if files <= changed else _WAIT_SOURCE, True


def fetch_chance(original: int, age: int, is_source: bool) -> float:
    """That the model ever asks for an outlined result. Large source files are asked for most, and less with age."""
    fresh = min(0.2, 0.03 + original / 40_000) if is_source else 0.03
    return float(fresh * (12 / (12 + age)) ** 0.5)
