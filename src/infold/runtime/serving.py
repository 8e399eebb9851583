"""Answers the model's unfolds within one call of a client, and keeps them and tool searches from that client.

| The model's reply has | infold |
|---|---|
| no call of unfold | passes it on |
| only calls of unfold | answers them, calls the provider again, and goes on in the same response |
| calls of unfold beside the client's | passes the client's on, and adds its results to the client's next request |

Text streams as it comes. A response that is not streamed, or that must follow a schema, shows only the last round,
since text from before an unfold would spoil it.

A client may keep any thinking that it has got. So all that a signature rests on is stored before the client gets it.
"""

from contextlib import suppress

from msgspec import structs

from infold import markers
from infold.engine import Engine, seals
from infold.engine.events import Exchange
from infold.engine.expansion import detours, switches, trails
from infold.runtime import unfolding
from infold.store.records import Decision, Detour
from infold.wire import attachments, jsontext
from infold.wire.base import Json, string, table
from infold.wire.merging import Hidden, Merger, merger_of
from infold.wire.merging.output import Output
from infold.wire.model import Block, Call

MOST_ROUNDS = 6  # Of unfolds in a row. The model is then told to go on.
_LAST_ROUND = MOST_ROUNDS + 2  # In which it cannot call tools.

_ENOUGH = f"nothing: that is {MOST_ROUNDS} unfolds in a row. Go on with what you have"
_IMAGE_FOLLOWS = "an image, which is in the next message"
_ASK_ALONE = "nothing: it is an image. To see it, unfold it again with no other tool call beside it"


def watch(engine: Engine, exchange: Exchange) -> "Serving | None":
    merger, hidden = merger_of(exchange.request.wire), exchange.expansion.hidden
    return Serving(engine, exchange, merger, hidden) if merger and hidden else None


class Serving:
    """A watcher, as `runtime/watching.py` describes it."""

    def __init__(self, engine: Engine, exchange: Exchange, kind: type[Merger], hidden: Hidden) -> None:
        self._engine = engine
        self._exchange = exchange
        self._wire = exchange.request.wire
        self._merger = kind(hidden)
        self._output = Output(self._merger)
        # The model has no reason to unfold unless it sees a marker, so a stream with none need not wait.
        self._holds_rounds = kind.is_structured(exchange.request.fields) and b"[infold " in exchange.body
        self._rounds = 0  # Those that ended in unfolds.
        self._begun = exchange.expansion.begun
        # The reply so far, with the results of its unfolds, and what the client has got of it.
        self._so_far: list[Json] = [jsontext.loads(entry) for entry in self._begun.entries]
        self._seen: list[Block] = list(self._begun.seen)
        self._first_id = ""
        self._saved_signature = ""

    @property
    def has_unsaved(self) -> bool:
        signed = self._merger.signed_so_far()
        return signed is not None and signed.signature != self._saved_signature

    def feed(self, piece: bytes) -> bytes:
        self._output.feed(piece)
        return b"" if self._holds_rounds else self._output.release()

    def save(self) -> None:
        """For a stream that never ends, because the client hangs up or infold crashes."""
        signed = self._merger.signed_so_far()
        assert signed
        decisions = self._under(signed.signature)
        if self._is_detour:
            entries = tuple(jsontext.dumps(entry) for entry in [*self._so_far, signed.entry])
            decisions.append(Detour(key=detours.unfinished_key(signed.signature), entries=entries, is_unfinished=True))
        self._store(decisions, is_signed=True)
        self._saved_signature = signed.signature

    def next_call(self) -> Exchange | None:
        self._output.end_round()
        entries = self._merger.fit_to_send(self._merger.entries(), self._exchange.request)
        blocks = self._blocks_in(entries)
        calls = [block.call for block in blocks if block.kind == "call"]
        clients_calls = [call for call in calls if not self._is_ours(call)]
        self._engine.note_calls(self._exchange, clients_calls)
        if not self._merger.is_complete:
            return None

        seen = [block for block in blocks if block.kind != "call" or not self._is_ours(block.call)]
        if calls and not clients_calls and self._rounds < _LAST_ROUND:
            return self._go_on([*entries, *self._answering_entries(calls)], seen)
        results = [(place, self._result_beside(call)) for place, call in enumerate(calls) if self._is_ours(call)]
        self._keep(entries, [*self._seen, *seen], results)
        return None

    def finish(self) -> bytes:
        return self._output.finish()

    def fail(self, status: int, body: bytes) -> bytes:
        error: Json = {}
        with suppress(ValueError):
            error = table(jsontext.loads(body))
        if not isinstance(error.get("error"), dict):
            error = self._wire.error(status, f"the provider answered {status} after an unfold")
        return self._output.fail(error)

    @property
    def _is_detour(self) -> bool:
        return self._begun.has_detour or self._rounds > 0 or self._merger.has_hidden

    def _is_ours(self, call: Call) -> bool:
        return self._merger.hidden.is_tool(call.name)

    def _blocks_in(self, entries: list[Json]) -> list[Block]:
        return detours.blocks_in([self._wire.item(entry) for entry in entries])

    def _answering_entries(self, calls: list[Call]) -> list[Json]:
        """What follows a reply that has only unfolds: their results, and any images that those cannot hold."""
        results, images = [], []
        for call in calls:
            if image := self._image_apart(call):
                results.append(self._notice(call, _IMAGE_FOLLOWS, is_error=False))
                images.append(image)
            else:
                results.append(self._result(call))
        entries = self._merger.result_entries(results)
        if images:
            entries.append(attachments.message_with(self._wire, images))
        return entries

    def _result_beside(self, call: Call) -> Json:
        """It will stand among the client's own results, where there is no place for a message with an image."""
        if self._image_apart(call):
            return self._notice(call, _ASK_ALONE, is_error=False)
        return self._result(call)

    def _result(self, call: Call) -> Json:
        if self._rounds >= MOST_ROUNDS:
            return self._notice(call, _ENOUGH, is_error=True)
        return unfolding.result_of(self._engine, self._wire, call)

    def _image_apart(self, call: Call) -> attachments.Image | None:
        """The image that a call asks for, on an API whose results cannot hold one."""
        if self._rounds >= MOST_ROUNDS or attachments.can_be_returned(self._wire):
            return None
        picture = unfolding.image(self._engine, call.arguments)
        return picture[1] if picture else None

    def _notice(self, call: Call, what: str, is_error: bool) -> Json:
        id = markers.id_from(str(call.arguments.get("id"))) or "?"
        return self._wire.reply(call, markers.unfolded(id, what), is_error)

    def _go_on(self, entries: list[Json], seen: list[Block]) -> Exchange:
        self._rounds += 1
        self._so_far += entries
        request = self._exchange.request
        more_edits = self._merger.carried_over(request)
        if self._rounds == _LAST_ROUND:
            more_edits.append(self._merger.forbid_calls(request))

        if self._output.is_stream and not self._holds_rounds:
            self._first_id = self._first_id or self._merger.id
            self._seen += seen
            self._output.next_round()
        else:  # The client has had nothing of this round, and never will.
            self._merger = self._merger.started_over()
            self._output = Output(self._merger)
        written = [jsontext.dumps(entry) for entry in self._merger.to_be_cached(entries, request)]
        self._exchange = self._engine.follow_up(self._exchange, written, more_edits)
        return self._exchange

    def _keep(self, entries: list[Json], seen: list[Block], results: list[tuple[int, Json]]) -> None:
        """Pins the reply as it really was, before the client has the end of its own version."""
        response_ids = []
        if self._wire.holds_history or self._exchange.request.traits.in_thread:
            response_ids = [id for id in (self._first_id, self._merger.id) if id]
        real = [*self._so_far, *entries]
        signature = detours.last_signature(self._blocks_in(real))
        is_signed = bool(signature)
        if self._is_detour:
            item_id = self._last_item_id(entries)
            keys = detours.keys_to_store(self._wire, self._begun, seen, is_signed, item_id, response_ids)
        else:  # The next request still has to find its switches, if it leaves the history to the provider.
            keys = [detours.response_key(id) for id in response_ids]
        showed_signature = bool(detours.last_signature(seen))
        chosen = self._exchange.expansion.switches
        detour = Detour(
            key="",
            entries=tuple(jsontext.dumps(entry) for entry in real) if self._is_detour else (),
            results=tuple((place, jsontext.dumps(result)) for place, result in results),
            showed_signature=showed_signature,
            response=self._merger.id,
            switches=chosen,
            hidden_after=self._begun.last_signature if is_signed and not showed_signature else None,
        )
        decisions: list[Decision] = [structs.replace(detour, key=key) for key in keys]
        if self._begun.is_first and chosen.key:
            decisions.append(switches.under_first_reply(chosen, seen))
        if signature and signature != self._saved_signature:
            decisions += self._under(signature)
        self._store(decisions, is_signed)

    def _under(self, signature: str) -> list[Decision]:
        """How the request went out that this thinking answers."""
        expansion, plan = self._exchange.expansion, self._exchange.plan
        if not (expansion.trail and plan and plan.seal):  # The conversation's thinking does not bind its history.
            return []
        return [
            trails.under_signature(expansion.trail, signature),
            *switches.under_signatures(expansion.switches, [signature]),
            *seals.under_signatures(plan.seal, plan.history, plan.snapshot.seals.head, [signature]),
        ]

    def _store(self, decisions: list[Decision], is_signed: bool) -> None:
        hides_signed_history = self._is_detour and is_signed and seals.binds(self._exchange.request)
        self._engine.keep(decisions, must_be_shared=hides_signed_history)

    def _last_item_id(self, entries: list[Json]) -> str:
        """Of the last item that the client sees."""
        if not self._wire.holds_history:
            return ""
        shown = [entry for entry in entries if not self._merger.hidden.is_tool(entry.get("name"))]
        return string(shown[-1].get("id")) if shown else ""
