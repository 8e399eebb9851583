"""Answers the model's unfolds within one call of a client, and keeps them and tool searches from that client.

| The model's reply has | infold |
|---|---|
| no call of unfold | passes it on |
| only calls of unfold | answers them, calls the provider again, and goes on in the same response |
| calls of unfold beside the client's | passes the client's on, and adds its results to the client's next request |

Text streams as it comes. A response that is not streamed, or that must follow a schema, shows only the last round,
since text from before an unfold would spoil it.
"""

from infold import markers
from infold.engine import Engine
from infold.engine.events import Exchange
from infold.engine.expansion import detours
from infold.runtime import unfolding
from infold.store.records import Detour
from infold.wire import jsontext
from infold.wire.base import Json, objects, string, table
from infold.wire.merging import Hidden, Merger, merger_of
from infold.wire.merging.output import Output
from infold.wire.model import Block, Call

MOST_ROUNDS = 6  # Of unfolds in a row. The model is then told to go on, and after one more it cannot call tools.

_ENOUGH = f"nothing: that is {MOST_ROUNDS} unfolds in a row. Go on with what you have"


def watch(engine: Engine, exchange: Exchange) -> "Serving | None":
    merger, hidden = merger_of(exchange.request.wire), exchange.expansion.hidden
    return Serving(engine, exchange, merger, hidden) if merger and hidden else None


class Serving:
    def __init__(self, engine: Engine, exchange: Exchange, kind: type[Merger], hidden: Hidden) -> None:
        self._engine, self._exchange, self._wire = engine, exchange, exchange.request.wire
        self._merger = kind(hidden)
        self._output = Output(self._merger)
        # The model has no reason to unfold unless it sees a marker, so such a stream need not wait.
        self._holds_rounds = kind.is_structured(exchange.request.fields) and b"[infold " in exchange.body
        self._rounds = 0
        self._begun = exchange.expansion.begun
        # The reply so far, with the results of its unfolds, and what the client has got of it.
        self._so_far: list[Json] = list(map(jsontext.loads, self._begun.entries))
        self._seen: list[Block] = list(self._begun.seen)
        self._first_id = ""
        self._last_signature = ""

    def feed(self, piece: bytes) -> bytes:
        self._output.feed(piece)
        self._keep_unfinished()
        return b"" if self._holds_rounds else self._output.release()

    def next_call(self) -> Exchange | None:
        merger = self._merger
        self._output.end_round()
        entries = merger.fit_to_send(merger.entries(), self._exchange.request)
        blocks = [block for entry in entries for block in self._wire.item(entry).blocks]
        calls = [block.call for block in blocks if block.kind == "call"]
        self._engine.note_calls(self._exchange, [call for call in calls if not self._is_ours(call)])
        if not merger.is_complete:
            return None
        results = [(place, self._result(call)) for place, call in enumerate(calls) if self._is_ours(call)]
        seen = [block for block in blocks if not (block.kind == "call" and self._is_ours(block.call))]
        if results and len(results) == len(calls) and self._rounds <= MOST_ROUNDS + 1:
            return self._go_on([*entries, *merger.result_entries([result for _, result in results])], seen)
        self._keep(entries, [*self._seen, *seen], results)
        return None

    def finish(self) -> bytes:
        return self._output.finish()

    def fail(self, status: int, body: bytes) -> bytes:
        error = _json_object(body)
        if not isinstance(error.get("error"), dict):
            error = self._wire.error(status, f"the provider answered {status} after an unfold")
        return self._output.fail(error)

    @property
    def _is_detour(self) -> bool:
        return self._begun.has_detour or self._rounds > 0 or self._merger.has_hidden

    def _is_ours(self, call: Call) -> bool:
        return bool(call.name) and call.name == self._merger.hidden.tool

    def _result(self, call: Call) -> Json:
        if self._rounds < MOST_ROUNDS:
            return unfolding.result_of(self._engine, self._wire, call)
        id = markers.id_from(str(call.arguments.get("id"))) or "?"
        return self._wire.reply(call, markers.unfolded(id, _ENOUGH), True)

    def _go_on(self, entries: list[Json], seen: list[Block]) -> Exchange:
        self._rounds += 1
        self._so_far += entries
        merger = self._merger
        if self._holds_rounds or not self._output.is_stream:
            self._merger = type(merger)(merger.hidden, [*merger.earlier_usage, merger.usage])
            self._output = Output(self._merger)
        else:
            self._first_id = self._first_id or merger.id
            self._seen += seen
            self._output.next_round()
        request = self._exchange.request
        more_edits = [merger.forbid_calls(request)] if self._rounds > MOST_ROUNDS + 1 else []
        self._exchange = self._engine.follow_up(self._exchange, list(map(jsontext.dumps, entries)), more_edits)
        return self._exchange

    def _keep(self, entries: list[Json], seen: list[Block], results: list[tuple[int, Json]]) -> None:
        """Pins the reply as it really was, before the client has the end of its own version."""
        expansion, merger = self._exchange.expansion, self._merger
        is_held_by_provider = self._wire.holds_history or self._exchange.request.traits.in_thread
        response_ids = [self._first_id, merger.id] if is_held_by_provider else []
        if self._is_detour:
            whole = [*self._so_far, *entries]
            real = tuple(map(jsontext.dumps, whole))
            is_signed = any(block.signature for entry in whole for block in self._wire.item(entry).blocks)
            item_id = self._last_item_id(entries)
            keys = detours.keys_to_store(self._wire, self._begun, seen, is_signed, item_id, response_ids)
        else:  # The next request still has to find its switches, if it leaves the history to the provider.
            real = ()
            keys = [detours.response_key(id) for id in response_ids if id]
        self._engine.keep(
            Detour(
                key=key,
                entries=real,
                results=tuple((place, jsontext.dumps(result)) for place, result in results),
                showed_signature=bool(detours.last_signature(seen)),
                response=merger.id,
                switches=expansion.switches,
            )
            for key in keys
        )

    def _last_item_id(self, entries: list[Json]) -> str:
        """Of the last item that the client sees."""
        if not self._wire.holds_history:
            return ""
        shown = [entry for entry in entries if entry.get("name") != self._merger.hidden.tool]
        return string(shown[-1].get("id")) if shown else ""

    def _keep_unfinished(self) -> None:
        """A client that hangs up may keep thinking that is signed over calls which it never saw."""
        if self._wire.provider != "anthropic" or not self._is_detour:
            return
        for entry in self._merger.entries():
            blocks = [block for _, block in objects(entry.get("content"))]
            signed = [at for at, block in enumerate(blocks) if block.get("signature")]
            if signed and blocks[signed[-1]]["signature"] != self._last_signature:
                self._last_signature = blocks[signed[-1]]["signature"]
                so_far = [*self._so_far, entry | {"content": blocks[: signed[-1] + 1]}]
                key = detours.unfinished_key(self._last_signature)
                self._engine.keep_later(Detour(key=key, entries=tuple(map(jsontext.dumps, so_far)), is_unfinished=True))


def _json_object(body: bytes) -> Json:
    try:
        return table(jsontext.loads(body))
    except ValueError:
        return {}
