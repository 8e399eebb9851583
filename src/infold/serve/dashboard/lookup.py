"""Finds what an id names: a result, a request or a conversation."""

import re
from dataclasses import dataclass
from itertools import islice

from infold import markers
from infold.errors import InfoldError
from infold.policy.ledger import Act, Row
from infold.store import Store, browsing
from infold.store.records import Pin

_MOST_DECISIONS = 20


class NotFound(InfoldError):
    """The store holds nothing by that id."""


@dataclass(frozen=True)
class Choice:
    """One decision about a result."""

    act: Act
    row: Row | None  # None if the ledger has no record of it.
    view: str | None  # None if it was sent unchanged, or its pin has expired.


@dataclass(frozen=True)
class Result:
    id: str
    original: str | None  # Stored only if it was ever folded, and until it expires.
    choices: list[Choice]  # Oldest first.


def find(store: Store, given: str, pin: str = "") -> Result | Row | list[Row]:
    """A conversation is its rows. The three kinds of id differ in length.

    A result comes with its latest decisions, and with the one that made `pin`, however old.
    """
    word, found = given.strip().lower(), None
    if re.fullmatch(r"[0-9a-f]{32}", word):
        found = browsing.request(store, word)
    if re.fullmatch(r"[0-9a-f]{16}", word) and (rows := list(store.rows(conversation=word))):
        return rows
    if id := next(iter(markers.ids_in(word)), "") or markers.id_from(word):
        if result := _result(store, id, pin):
            return result
    elif not re.fullmatch(r"[0-9a-f]{16}|[0-9a-f]{32}", word):
        raise NotFound(
            f"that is not an id. A result's is the {markers.ID_LENGTH} characters after `[infold` in a marker; "
            "a conversation's has 16, and a request's 32"
        )
    if found is None:
        raise NotFound(f"nothing has the id {id or word}. It has expired, or is in another store or another tenant's")
    return found


def _result(store: Store, id: str, wanted: str) -> Result | None:
    mentions = ((act, row) for row in browsing.newest(store, id) for act in reversed(row.acts) if act.original == id)
    acts, original = list(islice(mentions, _MOST_DECISIONS)), store.original(id)
    if wanted and all(act.pin != wanted for act, _ in acts):
        acts += islice(((act, row) for act, row in mentions if act.pin == wanted), 1)
    views = {pin.key: pin.text for pin in store.pins({act.pin for act, _ in acts}) if isinstance(pin, Pin)}
    choices = [Choice(act, row, views.get(act.pin)) for act, row in reversed(acts)]
    if not choices and original is not None:  # The library pins views, but hears of no answer to put in the ledger.
        for pin in islice(browsing.pins_of(store, id), _MOST_DECISIONS):
            act = Act(pin.key, id, pin.tool, pin.folders, pin.before, pin.after, pin.omits, pin.reason, pin.aged)
            choices.append(Choice(act, None, pin.text))
    return Result(id, original, choices) if choices or original is not None else None
