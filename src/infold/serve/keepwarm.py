"""Refreshes a paused conversation's cache shortly before it expires. The engine says for how long that pays.

The request and its credentials are held in memory only, and only until the conversation goes on or is given up.
"""

import asyncio
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace

from multidict import CIMultiDict

from infold.engine import Engine
from infold.engine.events import Exchange
from infold.engine.faults import log
from infold.policy import pauses
from infold.policy.cache import Turn
from infold.runtime.attempt import UNREACHABLE
from infold.runtime.bookkeeper import Bookkeeper
from infold.serve.refusal import Refusal
from infold.serve.sending import NETWORK_ERRORS, Sender
from infold.wire import refresh
from infold.wire.answer import Copy
from infold.wire.base import Wire
from infold.wire.model import HUNG_UP, Answer

_HELD_BYTES = 64 << 20
_LEAST = _HELD_BYTES // 256  # What a small request counts as, which bounds their number.
_PATIENCE = 60  # Seconds for the provider to answer.


@dataclass(eq=False)
class _Kept:
    engine: Engine
    turn: Turn
    body: bytes
    wire: Wire
    sender: Sender
    timer: asyncio.TimerHandle | None = None


class KeepWarm:
    def __init__(self, books: Bookkeeper) -> None:
        self._books = books
        self._kept: dict[tuple[str, str], _Kept] = {}  # By tenant and conversation, the one quiet longest first.
        self._running: set[asyncio.Task[None]] = set()

    def resumed(self, engine: Engine, exchange: Exchange | None) -> None:
        if exchange and exchange.plan and self._kept:
            self._drop((engine.store.tenant, exchange.plan.turn.conversation))

    def paused(self, engine: Engine, exchange: Exchange, sender: Sender) -> None:
        if not exchange.plan or not engine.caching.may_keep_warm(exchange.request, turn := exchange.plan.turn):
            return
        if not _has_api_key(sender.headers):
            engine.faults.warn_once("keep-warm is skipping requests that carry no API key, such as a subscription's")
            return
        key = engine.store.tenant, turn.conversation
        if key in self._kept and self._kept[key].turn.time > turn.time:
            return
        self._drop(key)
        self._kept[key] = _Kept(engine, turn, exchange.body, exchange.request.wire, sender)
        self._wait(key)
        self._make_room()

    async def close(self) -> None:
        """A refresh that is on its way is paid for, so it gets a moment to reach the ledger."""
        for key in list(self._kept):
            self._drop(key)
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*self._running), 2)

    def _make_room(self) -> None:
        """Takes from the tenant that holds the most, so that none can push out a smaller one's conversations."""
        while True:
            held: Counter[str] = Counter()
            for (tenant, _), kept in self._kept.items():
                held[tenant] += max(len(kept.body), _LEAST)
            if held.total() <= _HELD_BYTES:
                return
            [(largest, _)] = held.most_common(1)
            self._drop(next(key for key in self._kept if key[0] == largest))

    def _drop(self, key: tuple[str, str]) -> None:
        if (kept := self._kept.pop(key, None)) and kept.timer:
            kept.timer.cancel()

    def _wait(self, key: tuple[str, str]) -> None:
        def start() -> None:
            self._running.add(task := asyncio.create_task(self._run(key, kept)))
            task.add_done_callback(self._running.discard)

        kept = self._kept[key]
        due = kept.turn.used + pauses.interval(kept.turn.lifetime)
        kept.timer = asyncio.get_running_loop().call_later(due - kept.engine.clock(), start)

    async def _run(self, key: tuple[str, str], kept: _Kept) -> None:
        again = False
        with kept.engine.faults.contained("keep-warm"):
            again = await self._refresh(key, kept)
        if self._kept.get(key) is kept:
            (self._wait if again else self._drop)(key)

    async def _refresh(self, key: tuple[str, str], kept: _Kept) -> bool:
        engine, turn = kept.engine, kept.turn
        await self._books.settled()
        row = await asyncio.to_thread(lambda: engine.caching.claim(turn, engine.clock()))
        if row is None or self._kept.get(key) is not kept:
            return False
        sent, answer = engine.clock(), Answer(HUNG_UP)
        with suppress(TimeoutError):
            answer = await asyncio.wait_for(_send(kept), _PATIENCE)
        if answer.status >= 300:
            log.warning("keep-warm has stopped for conversation %s after status %d", turn.conversation, answer.status)
        return await asyncio.to_thread(engine.caching.refreshed, turn, row, answer, sent)


async def _send(kept: _Kept) -> Answer:
    headers = kept.sender.headers.copy()
    for name in ("Content-Encoding", "Idempotency-Key"):
        headers.popall(name, None)
    copy = Copy()
    try:
        reply = await replace(kept.sender, headers=headers).send(refresh.body(kept.body), {})
        copy.status, copy.encoding = reply.status, reply.encoding
        async with reply.response:
            copy.add(await reply.response.read())
    except (Refusal, *NETWORK_ERRORS):
        return Answer(UNREACHABLE)
    return copy.read(kept.wire)


def _has_api_key(headers: CIMultiDict[str]) -> bool:
    """A subscription's login is for its own client, not for calls that infold makes."""
    keys = headers.get("x-api-key", "") + headers.get("Authorization", "")
    is_login = "sk-ant-oat" in keys or "oauth" in headers.get("anthropic-beta", "")
    return bool(headers.get("x-api-key") or "sk-ant-api" in keys) and not is_login
