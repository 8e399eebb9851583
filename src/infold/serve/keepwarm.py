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
from infold.serve import metrics
from infold.serve.refusal import Refusal
from infold.serve.sending import NETWORK_ERRORS, Sender
from infold.wire import refresh
from infold.wire.answer import Copy
from infold.wire.base import Wire
from infold.wire.model import HUNG_UP, Answer

_HELD_BYTES = 64 << 20
_LEAST = _HELD_BYTES // 256  # What a small request counts as, which bounds their number.
_PATIENCE = 60  # Seconds for the provider to answer.
_LAST_MOMENT = 1  # Seconds that a refresh gets to come back when the proxy ends.

_Key = tuple[str, str]  # The tenant and the conversation.


@dataclass(eq=False)
class _Kept:
    """The last request of a conversation that has paused."""

    engine: Engine
    turn: Turn
    wire: Wire
    body: bytes
    sender: Sender
    timer: asyncio.TimerHandle | None = None


class KeepWarm:
    """Does nothing for an engine whose settings do not ask for it."""

    def __init__(self, books: Bookkeeper) -> None:
        self._books = books
        self._kept: dict[_Key, _Kept] = {}  # The one that has been quiet longest comes first.
        self._running: set[asyncio.Task[None]] = set()

    def resumed(self, engine: Engine, exchange: Exchange | None) -> None:
        if exchange and exchange.plan:
            self._drop((engine.store.tenant, exchange.plan.turn.conversation))

    def paused(self, engine: Engine, exchange: Exchange, sender: Sender) -> None:
        if not exchange.plan:
            return
        turn = exchange.plan.turn
        if not engine.caching.may_keep_warm(exchange.request, turn) or refresh.starts_work(sender.target):
            return
        if not _has_api_key(sender.headers):
            engine.faults.warn_once("keep-warm is skipping requests that carry no API key, such as a subscription's")
            return
        key = engine.store.tenant, turn.conversation
        if key in self._kept and self._kept[key].turn.time > turn.time:  # A later request ended before this one.
            return
        self._drop(key)
        self._kept[key] = _Kept(engine, turn, exchange.request.wire, exchange.body, sender)
        self._wait(key)
        self._make_room()

    async def close(self) -> None:
        """A refresh that is on its way is paid for, so it gets a moment to reach the ledger."""
        for key in list(self._kept):
            self._drop(key)
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*self._running), _LAST_MOMENT)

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

    def _drop(self, key: _Key) -> None:
        kept = self._kept.pop(key, None)
        if kept and kept.timer:
            kept.timer.cancel()

    def _wait(self, key: _Key) -> None:
        kept = self._kept[key]
        due = kept.turn.used + pauses.interval(kept.turn.lifetime)
        kept.timer = asyncio.get_running_loop().call_later(due - kept.engine.clock(), self._start, key, kept)

    def _start(self, key: _Key, kept: _Kept) -> None:
        task = asyncio.create_task(self._run(key, kept))
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    async def _run(self, key: _Key, kept: _Kept) -> None:
        goes_on = False
        with kept.engine.faults.contained("keep-warm"):
            goes_on = await self._refresh(key, kept)
        if self._kept.get(key) is not kept:  # The conversation has resumed meanwhile.
            return
        if goes_on:
            self._wait(key)
        else:
            self._drop(key)

    async def _refresh(self, key: _Key, kept: _Kept) -> bool:
        """Whether the cache has been renewed."""
        engine, turn = kept.engine, kept.turn
        await self._books.settled()
        row = await asyncio.to_thread(lambda: engine.caching.claim(turn, engine.clock()))
        if row is None or self._kept.get(key) is not kept:
            return False

        sent = engine.clock()
        try:
            answer = await asyncio.wait_for(_send(kept), _PATIENCE)
        except TimeoutError:
            answer = Answer(HUNG_UP)
        renewed = await asyncio.to_thread(engine.caching.refreshed, turn, row, answer, sent)
        metrics.count_refresh(engine.observers, row, answer)

        if answer.status >= 300:
            log.warning("keep-warm has stopped for conversation %s after status %d", turn.conversation, answer.status)
        elif answer.usage and answer.usage.output > 1:
            engine.faults.warn_once("keep-warm stops after one refresh, since the upstream answers it with output")
            return False
        return renewed


async def _send(kept: _Kept) -> Answer:
    headers = kept.sender.headers.copy()
    for name in ("Content-Encoding", "Idempotency-Key"):
        headers.popall(name, None)
    body = await asyncio.to_thread(refresh.body, kept.wire.name, kept.body)
    copy = Copy()
    try:
        reply = await replace(kept.sender, headers=headers).send(body, {})
        async with reply.response:
            copy.add(await reply.response.read())
    except (Refusal, *NETWORK_ERRORS):
        return Answer(UNREACHABLE)
    copy.status, copy.encoding = reply.status, reply.encoding
    return copy.read(kept.wire)


def _has_api_key(headers: CIMultiDict[str]) -> bool:
    """A subscription's login is for its own client, not for calls that infold makes."""
    key = headers.get("x-api-key", "")
    bearer = headers.get("Authorization", "").removeprefix("Bearer ")
    is_claude_login = "sk-ant-oat" in key + bearer or "oauth" in headers.get("anthropic-beta", "")
    if is_claude_login or "ChatGPT-Account-ID" in headers:
        return False
    return bool(key) or bearer.startswith("sk-")
