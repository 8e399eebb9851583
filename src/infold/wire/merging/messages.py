"""Merges Anthropic's messages. The blocks of every round are numbered on as those of one message."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

from infold.wire import breakpoints, jsontext
from infold.wire.base import Json, cache_control, number, objects, string, table
from infold.wire.edits import Edit
from infold.wire.merging.base import Merger, Signed, setting
from infold.wire.merging.restored import is_search
from infold.wire.request import Request

_TEXT_FIELDS = ("text", "thinking", "signature", "content")  # Each delta adds to the block's field of the same name.


class MessagesMerger(Merger):
    names_events = True
    results_field = "content"
    follows_path = ("thread", "previous_message_id")
    output_counts = ("output_tokens",)

    _blocks_shown = 0  # In all rounds.
    _container: Json | None = None  # The latest in which the provider has run code for this reply.

    def _begin_round(self) -> None:
        super()._begin_round()
        self._blocks: dict[int, Json] = {}
        self._arguments: dict[int, list[str]] = {}
        self._places: dict[int, int] = {}  # The client's index of each block that it sees.
        self._held: list[Json] = []

    def started_over(self) -> Self:
        merger = super().started_over()
        merger._container = self._container
        return merger

    def take(self, event: Json) -> list[Json]:
        kind = string(event.get("type"))
        if kind == "message_start":
            return self._take_start(event)
        if kind in ("message_delta", "message_stop"):
            counted = {name: count for name, count in table(event.get("usage")).items() if count is not None}
            self.usage = self.usage | counted
            self._note_container(table(event.get("delta")))
            self.is_complete = kind == "message_stop"
            self._held.append(event)
            return []
        if not kind.startswith("content_block_"):
            return [event]
        index = number(event.get("index"))
        self._gather(kind, index, event)
        if index not in self._places:
            return []
        if self._places[index] != index:
            event = event | {"index": self._places[index]}
        return [event]

    def closing(self) -> list[Json]:
        if not self.is_edited:
            return self._held
        return [self._last_delta(event) if event["type"] == "message_delta" else event for event in self._held]

    def take_whole(self, response: Json) -> Json:
        self._hear(response)
        self._blocks = dict(objects(response.get("content")))
        self.is_complete = True
        shown = [block for block in self._blocks.values() if not self._is_hidden(block)]
        self.has_hidden = len(shown) < len(self._blocks)
        return self._ended(response) | {"content": shown, "usage": self._total_usage()}

    def entries(self) -> list[Json]:
        blocks = self._content()
        return [{"role": "assistant", "content": blocks}] if blocks else []

    @classmethod
    def is_structured(cls, fields: Mapping[str, Any]) -> bool:
        return bool(table(fields.get("output_config")).get("format") or fields.get("output_format"))

    @classmethod
    def forbid_calls(cls, request: Request) -> Edit:
        return setting(request, "tool_choice", {"type": "none"})

    @classmethod
    def can_merge(cls, request: Request) -> bool:
        return not string(request.fields.get("anthropic_version")).startswith("bedrock")  # Its stream is binary.

    @classmethod
    def to_be_cached(cls, entries: list[Json], request: Request) -> list[Json]:
        """What follows the client's last breakpoint is paid for in full now, and written to the cache next time."""
        lifetimes = [block.ttl for item in request.items[-1:] for block in item.blocks if block.ttl]
        if not lifetimes or request.traits.in_thread or not breakpoints.free_slots(request):
            return entries
        *reply, answer = entries
        *results, last_result = answer["content"]
        marked = last_result | {"cache_control": cache_control(min(lifetimes))}
        return [*reply, answer | {"content": [*results, marked]}]

    def carried_over(self, request: Request) -> list[Edit]:
        """Without its container's id, the provider refuses to resume code that is waiting, and loses the files."""
        if self._container is None:
            return []
        asked = request.fields.get("container")
        if isinstance(asked, dict):  # It names the skills to load.
            return [setting(request, "container", asked | {"id": self._container["id"]})]
        return [setting(request, "container", self._container["id"])]

    def signed_so_far(self) -> Signed | None:
        blocks = self._content()
        while blocks and not blocks[-1].get("signature"):
            blocks.pop()
        if not blocks:
            return None
        return Signed(string(blocks[-1]["signature"]), {"role": "assistant", "content": blocks})

    def _take_start(self, event: Json) -> list[Json]:
        """The client gets only the first round's. That of a resumed program may hold the whole of its reply."""
        message = table(event.get("message"))
        self._hear(message)
        if self.is_first_round:
            for index, block in objects(message.get("content")):
                self._gather("content_block_start", index, {"content_block": block})
            return [event]
        shown = []
        for index, block in objects(message.get("content")):
            shown += self.take({"type": "content_block_start", "index": index, "content_block": block})
            shown += self.take({"type": "content_block_stop", "index": index})
        if message.get("stop_reason"):
            ending = {"stop_reason": message["stop_reason"], "stop_sequence": message.get("stop_sequence")}
            self.take({"type": "message_delta", "delta": ending})
        return shown

    def _hear(self, message: Json) -> None:
        self.id, self.usage = string(message.get("id")), table(message.get("usage"))
        self._note_container(message)

    def _note_container(self, holder: Json) -> None:
        if table(holder.get("container")).get("id"):
            self._container = holder["container"]

    def _content(self) -> list[Json]:
        """The provider may send an empty text block, but does not take one back."""
        return [block for block in self._blocks.values() if block.get("type") != "text" or block.get("text")]

    def _gather(self, kind: str, index: int, event: Json) -> None:
        if kind == "content_block_start":
            self._blocks[index] = dict(table(event.get("content_block")))
            if self._is_hidden(self._blocks[index]):
                self.has_hidden = True
            else:
                self._places[index] = self._blocks_shown
                self._blocks_shown += 1
        elif kind == "content_block_delta" and index in self._blocks:
            self._add(index, table(event.get("delta")))
        elif index in self._arguments:
            arguments = "".join(self._arguments.pop(index))
            with suppress(ValueError):  # The call has none, or the reply was cut at its token limit.
                self._blocks[index]["input"] = jsontext.loads(arguments.encode(errors="surrogatepass"))

    def _add(self, index: int, delta: Json) -> None:
        block = self._blocks[index]
        for name in delta.keys() & set(_TEXT_FIELDS):
            block[name] = string(block.get(name)) + string(delta[name])
        if "partial_json" in delta:
            self._arguments.setdefault(index, []).append(string(delta["partial_json"]))
        if "citation" in delta:
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]

    def _is_hidden(self, block: Json) -> bool:
        if block.get("type") == "tool_use":
            return self.hidden.is_tool(block.get("name"))
        return self.hidden.searches and is_search(block)

    def _last_delta(self, event: Json) -> Json:
        return event | {"delta": self._ended(table(event.get("delta"))), "usage": self._total_usage()}

    def _ended(self, ending: Json) -> Json:
        """The client must not be told of a call that it does not get, and must be told of any round's container."""
        calls = [block for block in self._blocks.values() if block.get("type") == "tool_use"]
        if ending.get("stop_reason") == "tool_use" and all(map(self._is_hidden, calls)):
            ending = ending | {"stop_reason": "end_turn"}
        if self._container:
            ending = ending | {"container": self._container}
        return ending
