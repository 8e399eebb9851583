"""Merges Anthropic's messages. The blocks of every round are numbered on as those of one message."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from infold.wire import jsontext
from infold.wire.base import Json, number, objects, string, table
from infold.wire.edits import Edit
from infold.wire.merging.base import Merger, setting
from infold.wire.merging.restored import is_search
from infold.wire.request import Request

_TEXT_FIELDS = ("text", "thinking", "signature", "content")  # Each delta adds to the block's field of the same name.


class MessagesMerger(Merger):
    names_events = True
    results_field = "content"
    follows_path = ("thread", "previous_message_id")
    output_counts = ("output_tokens",)

    _blocks_shown = 0  # In all rounds.

    def _begin_round(self) -> None:
        super()._begin_round()
        self._blocks: dict[int, Json] = {}
        self._arguments: dict[int, list[str]] = {}
        self._places: dict[int, int] = {}  # The client's index of each block that it sees.
        self._held: list[Json] = []

    def take(self, event: Json) -> list[Json]:
        kind = string(event.get("type"))
        if kind == "message_start":
            message = table(event.get("message"))
            self.id, self.usage = string(message.get("id")), table(message.get("usage"))
            return [event] if self.is_first_round else []
        if kind in ("message_delta", "message_stop"):
            self.usage = self.usage | {name: n for name, n in table(event.get("usage")).items() if n is not None}
            self.is_complete = kind == "message_stop"
            self._held.append(event)
            return []
        if not kind.startswith("content_block_"):
            return [event]
        index = number(event.get("index"))
        self._gather(kind, index, event)
        if index not in self._places:
            return []
        return [event if self._places[index] == index else event | {"index": self._places[index]}]

    def closing(self) -> list[Json]:
        if not self.has_hidden and not self.earlier_usage:
            return self._held
        return [self._last_delta(event) if event["type"] == "message_delta" else event for event in self._held]

    def take_whole(self, response: Json) -> Json:
        self.id, self.usage = string(response.get("id")), table(response.get("usage"))
        self._blocks = dict(objects(response.get("content")))
        self.is_complete = True
        shown = [block for block in self._blocks.values() if not self._is_hidden(block)]
        self.has_hidden = len(shown) < len(self._blocks)
        return response | {"content": shown, "usage": self._total_usage()} | self._stop(response)

    def entries(self) -> list[Json]:
        # The provider may send an empty text block, but does not take one back.
        blocks = [block for block in self._blocks.values() if block.get("type") != "text" or block.get("text")]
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
        elif arguments := "".join(self._arguments.pop(index, ())):
            with suppress(ValueError):  # The reply was cut at its token limit.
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
        kind, name = block.get("type"), string(block.get("name"))
        if kind == "tool_use":
            return bool(name) and name == self.hidden.tool
        return self.hidden.searches and is_search(block)

    def _last_delta(self, event: Json) -> Json:
        delta = table(event.get("delta"))
        return event | {"delta": delta | self._stop(delta), "usage": self._total_usage()}

    def _stop(self, holder: Json) -> Json:
        """The client must not be told of a call that it does not get."""
        calls = [block for block in self._blocks.values() if block.get("type") == "tool_use"]
        if holder.get("stop_reason") == "tool_use" and all(map(self._is_hidden, calls)):
            return {"stop_reason": "end_turn"}
        return {}
