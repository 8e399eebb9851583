"""The calls that are under way on one Responses WebSocket. It is told of each frame, and does no I/O of its own."""

from collections import defaultdict, deque
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from infold.engine import Engine, Unavailable
from infold.engine.events import Exchange
from infold.runtime import flight
from infold.runtime.flight import Flight, Incoming, Outgoing, Workers
from infold.wire import answer, frames
from infold.wire.base import Json
from infold.wire.formats import RESPONSES
from infold.wire.model import Answer
from infold.wire.request import Request


@dataclass
class _Open:
    """A response that has not ended."""

    flight: Flight
    may_try_again: bool
    heard: Answer = field(default_factory=partial(Answer, 200))

    def land(self) -> None:
        self.flight.land(lambda: self.heard)


@dataclass
class _Steered:
    """The input that is queued for a response's successor."""

    parent: Request
    inputs: list[list[Any]] = field(default_factory=list)


class Lanes:
    def __init__(self, engine: Engine, path: str, workers: Workers) -> None:
        self._engine = engine
        self._path = path
        self._workers = workers
        self._open: defaultdict[str, deque[_Open]] = defaultdict(deque)  # By lane, in the order of their answers.
        self._steered: dict[str, _Steered] = {}  # By the id of the response that is steered.

    async def from_client(self, frame: bytes) -> bytes:
        """The frame to send upstream. Raises `Unavailable`."""
        if steering := frames.steering_in(frame):
            self._queue_steering(steering)
            return frame
        if not frames.may_be_request(frame):
            return frame
        outgoing = await self._prepare(frame)
        if outgoing.exchange:
            self._expect(outgoing.exchange, may_try_again=True)
        return outgoing.body

    async def from_provider(self, frame: bytes) -> bytes | None:
        """None: pass the frame on. Otherwise it is a refusal to keep from the client, and this is the second try."""
        event = frames.event_in(frame)
        if event is None:
            return None
        if frames.is_about_steering(event):
            self._hear_of_steering(event)
            return None
        if frames.is_first(event):
            await self._expect_successor(event)
        waiting = self._open.get(frames.lane_of(event))
        if not waiting:
            return None

        current = waiting[0]
        with self._engine.faults.contained("ledger"):
            answer.hear(RESPONSES, event, current.heard)
        current.heard.status = frames.error_status(event) or current.heard.status
        if not frames.is_last(event):
            current.may_try_again = False  # The client is getting this response now.
            return None
        waiting.popleft()
        return await self._end(current, is_alone=not waiting)

    def close(self) -> None:
        for waiting in self._open.values():
            while waiting:
                waiting.popleft().land()

    async def _prepare(self, frame: bytes) -> Outgoing:
        incoming = Incoming(RESPONSES, "generate", frame, self._path)
        return await self._workers.run(partial(flight.prepare, self._engine, incoming), incoming.rests_on_answers)

    def _expect(self, exchange: Exchange, may_try_again: bool, is_next: bool = False) -> None:
        waiting = self._open[frames.lane_of(exchange.request.fields)]
        expected = _Open(Flight(self._engine, exchange, self._workers.books), may_try_again)
        if is_next:
            waiting.appendleft(expected)
        else:
            waiting.append(expected)

    async def _end(self, ended: _Open, is_alone: bool) -> bytes | None:
        # A second try would be answered after any request that is already waiting in its lane, and so out of order.
        if not (ended.may_try_again and is_alone and flight.is_refusal(ended.heard.status)):
            ended.land()
            return None
        replacement = await flight.second_try(ended.flight, lambda: ended.heard, self._workers)
        if replacement is None:
            return None
        self._expect(replacement, may_try_again=False)
        return replacement.body

    def _queue_steering(self, steering: Json) -> None:
        parent_id = frames.parent_of(steering)
        for waiting in self._open.values():
            if waiting and waiting[0].heard.id == parent_id:
                steered = self._steered.setdefault(parent_id, _Steered(waiting[0].flight.exchange.request))
                steered.inputs.append(frames.input_of(steering))

    def _hear_of_steering(self, event: Json) -> None:
        parent_id = frames.parent_of(event)
        steered = self._steered.get(parent_id)
        if steered is None:
            return
        returned = frames.returned_input(event)
        if returned in steered.inputs:
            steered.inputs.remove(returned)
        if frames.awaits_request(event) or not steered.inputs:
            del self._steered[parent_id]

    async def _expect_successor(self, first_event: Json) -> None:
        """A response that no request asked for still needs its row, and the next request will name it."""
        parent_id = frames.parent_of(first_event)
        steered = self._steered.get(parent_id)
        if steered is None:
            return
        waiting = self._open[frames.lane_of(first_event)]
        if waiting and waiting[0].flight.exchange.request.traits.follows == parent_id:
            return  # The client has asked for this one.
        del self._steered[parent_id]
        items = [item for queued in steered.inputs for item in queued]
        try:
            outgoing = await self._prepare(frames.successor(steered.parent, parent_id, items))
        except Unavailable:  # The response is under way already, so there is nothing to refuse.
            return
        if outgoing.exchange:
            self._expect(outgoing.exchange, may_try_again=False, is_next=True)
