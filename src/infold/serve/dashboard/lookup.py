"""Finds what an id names: a result, a checkpoint, a request or a conversation."""

import re
from dataclasses import dataclass
from itertools import islice

from infold import markers
from infold.errors import InfoldError
from infold.folders.unfold.history import is_history
from infold.policy.ledger import Checkpointed, Row
from infold.serve.dashboard import decisions
from infold.serve.dashboard.decisions import Decided
from infold.store import Store, browsing
from infold.store.records import Checkpoint, Pin, Withdrawal, withdrawal_key

_MOST_DECISIONS = 20
_REQUEST_ID = re.compile(r"[0-9a-f]{32}")  # A checkpoint's key looks the same.
_CONVERSATION_ID = re.compile(r"[0-9a-f]{16}")
_MARKER = re.compile(r"\[infold[\s:][^\]]*\]?", re.IGNORECASE)
_NOT_AN_ID = (
    f"that is not an id. A result's is the {markers.ID_LENGTH} characters after `[infold` in a marker; "
    "a conversation's has 16, and a request's 32"
)
_SHORT_MARKER = "that is a short marker, which has no id. Give a marker from higher up in the same result"


class NotFound(InfoldError):
    """The store holds nothing by that id."""


@dataclass(frozen=True)
class Result:
    id: str
    original: str | None  # Stored only if it was ever folded, and until it expires.
    decided: list[Decided]  # Oldest first.
    chosen: Decided | None  # The one whose view was asked for.


@dataclass(frozen=True)
class Replacement:
    """A checkpoint, with the history that it replaced."""

    checkpoint: Checkpoint
    history: str | None  # None once it has expired.
    row: Row | None  # The first request that carried it.
    is_withdrawn: bool

    @property
    def id(self) -> str:
        return self.checkpoint.originals[0]

    @property
    def sizes(self) -> Checkpointed:
        """As a row of the ledger would give them, since there may be none."""
        made = self.checkpoint
        return Checkpointed(made.key, True, made.cut, made.before, made.after, made.thinking, is_signed_over=False)


Found = Result | Replacement | Row | list[Row]  # The last is a conversation.


def find(store: Store, given: str, pin: str = "") -> Found:
    """`given` is an id, or any text with a marker in it. `pin` is the key of one decision about a result."""
    word = given.strip().lower()
    found: Found | None
    if _REQUEST_ID.fullmatch(word):
        found = browsing.request(store, word) or _replacement_by_key(store, word)
    elif _CONVERSATION_ID.fullmatch(word):
        found = list(store.rows(conversation=word))
    else:
        word = _original_id(word)
        found = _by_original(store, word, given, pin)
    if not found:
        raise NotFound(
            f"nothing has the id {word}. It has expired or been purged, or is in another store or another tenant's"
        )
    return found


def has_marker(given: str) -> bool:
    return bool(_MARKER.search(given))


def _original_id(given: str) -> str:
    id = next(iter(markers.ids_in(given)), "") or markers.id_from(given)
    if not id:
        raise NotFound(_SHORT_MARKER if "[infold" in given else _NOT_AN_ID)
    return id


def _by_original(store: Store, id: str, pasted: str, pin: str) -> Result | Replacement | None:
    original = store.original(id)
    decided = [] if original and is_history(original) else _decided(store, id, pin)
    if not decided:
        # A checkpoint's row does not name its history, and a replay or an earlier release left pins with no row.
        stored = list(islice(browsing.decisions_about(store, id), _MOST_DECISIONS))
        for checkpoint in stored:
            if isinstance(checkpoint, Checkpoint):
                return _replacement(store, checkpoint)
        decided = [decisions.of_pin(each) for each in stored if isinstance(each, Pin)]
    if not decided and original is None:
        return None
    return Result(id, original, decided, _chosen(decided, pasted, pin))


def _decided(store: Store, id: str, pin: str) -> list[Decided]:
    """The latest decisions, and the one that made `pin`, however old."""
    newest_first = decisions.about(store, [id])
    found = list(islice(newest_first, _MOST_DECISIONS))
    if pin and all(each.act.pin != pin for each in found):
        found += islice((each for each in newest_first if each.act.pin == pin), 1)
    return list(decisions.with_pins(store, reversed(found)))


def _chosen(decided: list[Decided], pasted: str, pin: str) -> Decided | None:
    """The decision that a link names, or else the latest whose view holds what was pasted, or else the latest view."""
    newest_first = decided[::-1]
    for each in newest_first:
        if each.act.pin == pin:
            return each
    with_views = [each for each in newest_first if each.view is not None]
    if has_marker(pasted):
        for sought in (pasted, *_MARKER.findall(pasted)):
            for each in with_views:
                if _squeezed(sought) in _squeezed(each.view or ""):
                    return each
    return next(iter(with_views or newest_first), None)


def _squeezed(text: str) -> str:
    """Pasting into one line drops or changes line breaks, and a terminal adds its own."""
    return "".join(text.lower().split())


def _replacement_by_key(store: Store, key: str) -> Replacement | None:
    for stored in store.pins([key]):
        if isinstance(stored, Checkpoint):
            return _replacement(store, stored)
    return None


def _replacement(store: Store, checkpoint: Checkpoint) -> Replacement:
    first = None
    for row in browsing.newest(store, [checkpoint.key]):
        if row.checkpoint and row.checkpoint.key == checkpoint.key:
            first = row
            if row.checkpoint.is_new:
                break
    is_withdrawn = any(isinstance(each, Withdrawal) for each in store.pins([withdrawal_key(checkpoint.key)]))
    return Replacement(checkpoint, store.original(checkpoint.originals[0]), first, is_withdrawn)
