"""Carries calls from a client through a replica to the provider and back, and checks the invariants.

1. The provider accepts every request that it would have accepted from the client directly.
2. Every id that goes out can be unfolded.
3. infold answers 503 only while its store is failing, and meets no fault of its own.
4. A result that has gone out changes only for a reason, also where no signature would show it.

For the first there are two providers. Both give the same replies; one sees the client's requests, and one infold's.
"""

import itertools
import json
from collections import Counter
from dataclasses import dataclass
from functools import partial

from infold import markers
from infold.engine import Options, Unavailable, attaching
from infold.runtime import watching
from infold.store import open_store
from infold.wire.model import Answer
from support import signing
from support.dialects import sse
from support.histories import apis, client
from support.histories.replicas import Replica

START = 1_800_000_000
OVERLOADED, HUNG_UP = 529, 499

_SERVING = Options(can_serve=True)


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
    asked: dict  # By the client, in the shape of Messages.
    sent: dict  # By infold, in the same shape, and with any history that the provider holds.


class World:
    def __init__(self, settings, api):
        self.api = api
        self.now = START
        self.replicas = [Replica(name, settings, lambda: self.now) for name in "AB"]
        self.conversations = []
        self.in_flight = []
        self.story = []  # What has happened, for whoever reads a failure.
        self.tally = Counter()  # Shows that the histories reach what they are meant to test.
        self.upsets = 0  # Counts what can cost the store a decision: an outage's end, or a long absence.
        self._direct, self._behind = signing.Provider(), signing.Provider()
        self._store = open_store(settings)  # This connection never fails.
        self._once_stored = set()
        self._last_sent = {}
        self._last_state = {}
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
        path, body = self.api.spell(asked)
        prepare = partial(replica.engine.prepare, self.api.wire, json.dumps(body).encode(), path, _SERVING)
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
            self._unavailable(replica, error)
            return None
        if exchange is None:
            return None
        if replica.engine.faults.counts.keys() - {"store"}:
            raise Fault("a fault in infold", replica.engine.faults.counts)
        call = Call(conversation, replica, replica.engine, exchange, asked, self._as_received(asked, exchange.body))
        has_changed = self._describe(call)
        self._check_change(call, has_changed)
        self._check_markers(call)
        if self._direct.refusal(asked):
            self.tally["refused directly"] += 1
            self.fail(call, 400)
            return None
        refusal = self._behind.refusal(call.sent)
        if refusal:
            raise Fault(*refusal.split(": ", 1))
        return call

    def _unavailable(self, replica, error):
        if not replica.connection.outage:
            raise Fault("503 with a working store", error) from None
        self.tally["503"] += 1
        self.tell("  infold answers 503")

    def fail(self, call, status):
        self.tell(f"  {call.conversation.name} gets {status}")
        self._book(call, Answer(status))

    def answer(self, call, blocks, *, finished=True, late=False, watcher=None, goes_on=False):
        """Returns whether the client gets the reply.

        `late` leaves the answer unbooked for now, as the proxy does while the client already goes on. `goes_on` says
        that the reply is an unfold, which `watcher` is to answer.
        """
        self._direct.sign(call.asked, blocks)
        self._behind.sign(call.sent, blocks)
        kinds = [block["type"] for block in blocks]
        sent = json.dumps(call.sent)
        if call.asked["model"] == signing.BOUND and "thinking" in kinds and markers.ids_in(sent):
            self.tally["signed over views"] += 1
        stop = "tool_use" if "tool_use" in kinds else "end_turn"
        message = {"id": self.name("msg"), "content": blocks, "stop_reason": stop}
        response = self.api.respond(call, message, prompt_tokens=len(sent) // 4)
        answer = Answer(200)
        self.api.wire.hear(response, answer)
        answer.finished = finished
        said = " ".join(block.get("signature", block["type"]) for block in blocks)
        self.tell(f"  {call.conversation.name} gets {said}" + (", not booked yet" if late else ""))
        if late:
            self._unbooked.append((call, answer))
        else:
            self._book(call, answer)
        watcher = watcher or watching.watcher_for(call.engine, call.exchange)
        if watcher is None:
            return True
        try:
            _watch(watcher, response, finished, goes_on)
        except Unavailable as error:
            self._unavailable(call.replica, error)
            return False
        return True

    def book_the_rest(self):
        while self._unbooked:
            self._book(*self._unbooked.pop(0))

    def original(self, id):
        return self._store.original(id)

    def _as_received(self, asked, body):
        path, _ = self.api.spell(asked)
        try:
            return self.api.read(path, json.loads(body))
        except apis.Malformed as error:
            raise Fault("the request is malformed", error) from None

    def _book(self, call, answer):
        if call.engine is call.replica.engine:
            call.engine.answered(call.exchange, answer)

    def _check_markers(self, call):
        body = call.exchange.body.decode()
        for id in markers.ids_in(body):
            if self.original(id) is not None:
                self._once_stored.add(id)
                continue
            # An original that has expired cannot be stored again during an outage, nor for an unfold's result: a page
            # of it, or the notice that it has expired. No other may be missing.
            is_excused = call.replica.connection.outage or id in markers.unfolded_ids(body) + markers.unknown_ids(body)
            if not (is_excused and id in self._once_stored):
                raise Fault("a marker dangles", id)

    def _describe(self, call):
        """Tells the size of each result as sent, with a star on those that differ from the conversation's last call.

        Returns whether any does.
        """
        results, sizes = _results_in(call.sent), []
        before = self._last_sent.get(call.conversation.name, {})
        for id, text in results.items():
            sizes.append(f"{len(text)}*" if before.get(id, text) != text else str(len(text)))
        self._last_sent[call.conversation.name] = results
        has_changed = any(size.endswith("*") for size in sizes)
        self.tally["calls"] += 1
        self.tally["history changed"] += has_changed
        self._count_attachments(call)
        if sizes:
            self.story[-1] += f": {' '.join(sizes)}"
        if checkpoint := call.exchange.plan.checkpoint:
            self.tally["checkpoints"] += call.exchange.plan.makes_checkpoint
            self.story[-1] += f" (a checkpoint from {checkpoint.end} messages replaces {checkpoint.cut})"
        return has_changed

    def _count_attachments(self, call):
        plan = call.exchange.plan
        self.tally["held out"] += plan.turn.held_out
        for slot in plan.decided:
            if attaching.NAME in slot.pin.folders:
                self.tally[_kind_of_view(slot.pin)] += 1

    def _check_change(self, call, has_changed):
        """The reasons: a new batch or checkpoint, thinking that now binds, or a change in the client or the store."""
        conversation = call.conversation
        clients_state = conversation.model, conversation.unfold, conversation.can_call_unfold()
        turn = call.exchange.plan.turn
        state = turn.epoch, turn.signed, clients_state, self.upsets
        earlier_state, earlier_messages = self._last_state.get(conversation.name, (None, []))
        self._last_state[conversation.name] = state, conversation.messages
        only_added = conversation.messages[: len(earlier_messages)] == earlier_messages
        is_store_failing = any(replica.connection.outage for replica in self.replicas)
        if has_changed and only_added and state == earlier_state and not is_store_failing:
            raise Fault("history changed for no reason", conversation.name)


def _watch(watcher, response, finished, goes_on):
    """As the proxy does. Only a stream can be cut short."""
    if finished:
        watcher.feed(json.dumps(response).encode())
        assert goes_on or watcher.next_call() is None
        return
    watcher.feed(sse({"type": "message_start", "message": response}, named=True))
    if watcher.has_unsaved:
        watcher.save()


def _kind_of_view(pin):
    if pin.refers:
        return "attachment referred to"
    return "image aged" if pin.omits else "image shrunk"


def _results_in(request):
    blocks = [block for message in request["messages"] for block in signing.blocks_of(message["content"])]
    return {block["tool_use_id"]: str(block["content"]) for block in blocks if block["type"] == "tool_result"}
