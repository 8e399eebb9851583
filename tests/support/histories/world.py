"""Carries calls from a client through a replica to the provider and back, and checks the invariants.

1. The provider accepts every request that it would have accepted from the client directly.
2. Every id that goes out can be unfolded.
3. infold answers 503 only while its store is failing, and meets no fault of its own.

For the first there are two providers. Both give the same replies; one sees the client's requests, and one infold's.
"""

import itertools
import json
from collections import Counter
from dataclasses import dataclass
from functools import partial

from infold import markers
from infold.engine import Options, Unavailable
from infold.store import open_store
from infold.wire.formats import MESSAGES
from infold.wire.model import Answer
from support import signing
from support.histories import client
from support.histories.replicas import Replica

START = 1_800_000_000
OVERLOADED, HUNG_UP = 529, 499


class Fault(Exception):
    def __init__(self, kind, detail):
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


@dataclass(eq=False)
class Call:
    """One request that has reached the provider."""

    conversation: client.Conversation
    replica: Replica
    engine: object  # The replica's at the time. After a restart it has another.
    exchange: object
    asked: dict  # By the client.
    sent: dict  # By infold.


class World:
    def __init__(self, settings):
        self.now = START
        self.replicas = [Replica(name, settings, lambda: self.now) for name in "AB"]
        self.conversations = []
        self.in_flight = []
        self.story = []  # What has happened, for whoever reads a failure.
        self.tally = Counter()  # Shows that the histories reach what they are meant to test.
        self._direct, self._behind = signing.Provider(), signing.Provider()
        self._store = open_store(settings)  # This connection never fails.
        self._once_stored = set()
        self._last_sent = {}
        self._unbooked = []
        self._numbers = itertools.count(1)

    def close(self):
        self._store.close()
        for replica in self.replicas:
            replica.close()

    def name(self, kind):
        return f"{kind}{next(self._numbers)}"

    def tell(self, what):
        self.story.append(f"{self.now - START:>10} s  {what}")

    def send(self, conversation, replica, **fields):
        """Returns None if the request fails at once. The client may then send it again later."""
        self.now += 5
        asked = conversation.request(**fields)
        self.tell(f"{conversation.name} sends {len(asked['messages'])} messages to {asked['model']} by {replica.name}")
        prepare = partial(replica.engine.prepare, MESSAGES, json.dumps(asked).encode(), "", Options(can_serve=True))
        return self._deliver(conversation, replica, asked, prepare)

    def reject(self, call):
        """Returns the call that infold makes in its place, if any."""
        second_try = partial(call.engine.second_try, call.exchange, Answer(400))
        self.tell("  the provider answers 400")
        second_call = self._deliver(call.conversation, call.replica, call.asked, second_try)
        self._book(call, Answer(400))
        self.tally["withdrawn"] += second_call is not None
        return second_call

    def go_on(self, call, watcher):
        """Returns the call with which infold goes on after it has served an unfold."""
        self.tally["served"] += 1
        self.tell("  infold answers the unfold")
        return self._deliver(call.conversation, call.replica, call.asked, watcher.next_call)

    def _deliver(self, conversation, replica, asked, prepare):
        try:
            exchange = prepare()
        except Unavailable as error:
            if not replica.connection.outage:
                raise Fault("503 with a working store", error) from None
            self.tally["503"] += 1
            self.tell("  infold answers 503")
            return None
        if exchange is None:
            return None
        if replica.engine.faults.counts.keys() - {"store"}:
            raise Fault("a fault in infold", replica.engine.faults.counts)
        call = Call(conversation, replica, replica.engine, exchange, asked, json.loads(exchange.body))
        self._describe(call)
        self._check_markers(call)
        if self._direct.refusal(asked):
            self.tally["refused directly"] += 1
            self.fail(call, 400)
            return None
        refusal = self._behind.refusal(call.sent)
        if refusal:
            raise Fault(*refusal.split(": ", 1))
        return call

    def fail(self, call, status):
        self.tell(f"  {call.conversation.name} gets {status}")
        self._book(call, Answer(status))

    def answer(self, call, blocks, *, finished=True, late=False, watcher=None):
        """`late` leaves the answer unbooked for now, as the proxy does while the client already goes on."""
        self._direct.sign(call.asked, blocks)
        self._behind.sign(call.sent, blocks)
        kinds = [block["type"] for block in blocks]
        if call.asked["model"] == signing.BOUND and "thinking" in kinds and markers.ids_in(call.exchange.body.decode()):
            self.tally["signed over views"] += 1
        usage = {"input_tokens": 3, "cache_read_input_tokens": len(call.exchange.body) // 4, "output_tokens": 50}
        stop = "tool_use" if "tool_use" in kinds else "end_turn"
        message = {"type": "message", "id": self.name("msg"), "content": blocks, "stop_reason": stop, "usage": usage}
        answer = Answer(200)
        MESSAGES.hear(message | {"role": "assistant", "model": call.asked["model"]}, answer)
        answer.finished = finished
        if watcher:
            watcher.feed(json.dumps(message).encode())
        said = " ".join(block.get("signature", block["type"]) for block in blocks)
        self.tell(f"  {call.conversation.name} gets {said}" + (", not booked yet" if late else ""))
        if late:
            self._unbooked.append((call, answer))
        else:
            self._book(call, answer)

    def book_the_rest(self):
        while self._unbooked:
            self._book(*self._unbooked.pop(0))

    def original(self, id):
        return self._store.original(id)

    def _book(self, call, answer):
        if call.engine is call.replica.engine:
            call.engine.answered(call.exchange, answer)

    def _check_markers(self, call):
        for id in markers.ids_in(call.exchange.body.decode()):
            if self.original(id) is not None:
                self._once_stored.add(id)
            elif not (call.replica.connection.outage and id in self._once_stored):
                # An original that has expired cannot be stored again during an outage. No other may be missing.
                raise Fault("a marker dangles", id)

    def _describe(self, call):
        """Tells the size of each result as sent, with a star on those that differ from the conversation's last call."""
        results, sizes = _results_in(call.sent), []
        before = self._last_sent.get(call.conversation.name, {})
        for id, text in results.items():
            sizes.append(f"{len(text)}*" if before.get(id, text) != text else str(len(text)))
        self._last_sent[call.conversation.name] = results
        self.tally["calls"] += 1
        self.tally["history changed"] += any(size.endswith("*") for size in sizes)
        if sizes:
            self.story[-1] += f": {' '.join(sizes)}"
        if checkpoint := call.exchange.plan.checkpoint:
            self.tally["checkpoints"] += call.exchange.plan.makes_checkpoint
            self.story[-1] += f" (a checkpoint from {checkpoint.end} messages replaces {checkpoint.cut})"


def _results_in(request):
    blocks = [block for message in request["messages"] for block in signing.blocks_of(message["content"])]
    return {block["tool_use_id"]: str(block["content"]) for block in blocks if block["type"] == "tool_result"}
