"""Keeps a small note for each Claude Code session. `infold statusline` has no time to open the store or to price."""

import json
import threading
import time
from collections.abc import Iterable
from contextlib import closing, suppress

import msgspec

from infold.agents import statusline
from infold.engine.events import Exchange, Stage
from infold.measure.money import Receipt
from infold.policy import prices
from infold.policy.ledger import Row
from infold.settings import Settings
from infold.store import browsing, open_store, retention

_KEPT_DAYS = 30
_EXPIRIES_KEPT = 200  # Subagents may make many requests between two of the main thread.


class Note(msgspec.Struct):
    """It holds no text of the conversation."""

    cost: float = 0  # Dollars.
    baseline: float = 0
    weighted_cost: float = 0
    weighted_baseline: float = 0
    has_price: bool = True
    expiries: dict[str, float] = {}  # When each recent request's cache entry ends, by the size of its prompt.
    latest: dict[str, float] = {}  # The time of each conversation's last request.


def session_of(exchange: Exchange) -> str | None:
    """Only Claude Code names its session here."""
    with suppress(LookupError, TypeError, ValueError, AttributeError):
        user = exchange.request.fields["metadata"]["user_id"]
        _, is_older_form, ending = user.rpartition("_session_")
        session = ending if is_older_form else json.loads(user)["session_id"]
        if statusline.is_session(session):
            return str(session)
    return None


class Sessions:
    """An observer of the engine."""

    stages = ("answered",)

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._folder = settings.home / statusline.FOLDER
        self._price_of = prices.chosen(settings.prices)
        self._lock = threading.Lock()

    def observe(self, stage: Stage, exchange: Exchange) -> None:
        session, row = session_of(exchange), exchange.row
        if not (session and row and row.usage and exchange.plan):
            return
        with self._lock:
            note = self._read(session)
            for paid in (*self._keep_warm_calls(row, note), row):
                self._add_cost(note, paid)
            note.latest[row.conversation] = row.time
            _add_expiry(note, row, exchange.plan.turn.lifetime)
            self._write(session, note)

    def start_over(self, session: str, rows: Iterable[Row]) -> None:
        """For a session whose requests go around infold. `rows` are all that it has had, oldest first."""
        note = Note()
        for row in rows:
            self._add_cost(note, row)
            _add_expiry(note, row, row.lifetime)
        with self._lock:
            self._write(session, note)

    def _read(self, session: str) -> Note:
        try:
            return msgspec.json.decode((self._folder / f"{session}.json").read_bytes(), type=Note)
        except (FileNotFoundError, msgspec.DecodeError):
            return Note()

    def _write(self, session: str, note: Note) -> None:
        file = self._folder / f"{session}.json"
        if not file.exists():
            self._make_room()
        draft = file.with_suffix(".draft")
        draft.write_bytes(msgspec.json.encode(note))
        with suppress(PermissionError):  # On Windows, while the status line is reading it.
            draft.replace(file)

    def _make_room(self) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        oldest = time.time() - _KEPT_DAYS * retention.DAY
        for file in self._folder.iterdir():
            with suppress(FileNotFoundError):  # Another infold may be at the same work.
                if file.stat().st_mtime < oldest:
                    file.unlink()

    def _keep_warm_calls(self, row: Row, note: Note) -> list[Row]:
        """Those made in the pause before this request. No observer hears of them, but the saving is net of them."""
        if not self._settings.keep_warm or row.conversation not in note.latest:
            return []
        with closing(open_store(self._settings)) as store:
            rows = browsing.conversations(store, [row.conversation], note.latest[row.conversation])
            return [each for each in rows if each.purpose == "keep-warm"]

    def _add_cost(self, note: Note, row: Row) -> None:
        receipt = Receipt.of(row, self._price_of)
        if receipt is None:
            return
        note.cost += receipt.cost.dollars or 0
        note.baseline += receipt.baseline.dollars or 0
        note.weighted_cost += receipt.cost.weighted or 0
        note.weighted_baseline += receipt.baseline.weighted or 0
        note.has_price &= receipt.has_price


def _add_expiry(note: Note, row: Row, lifetime: float) -> None:
    if not (row.usage and lifetime):
        return
    size = str(row.usage.prompt)
    note.expiries.pop(size, None)  # So that the latest request comes last.
    note.expiries[size] = row.time + lifetime
    note.expiries = dict(list(note.expiries.items())[-_EXPIRIES_KEPT:])
