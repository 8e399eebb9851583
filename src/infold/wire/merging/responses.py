"""Merges OpenAI's responses. The items of every round are numbered on as those of one response."""

from collections.abc import Mapping
from typing import Any

from infold.wire.base import Json, number, objects, string, table
from infold.wire.edits import Edit
from infold.wire.merging.base import Merger, setting, without
from infold.wire.request import Request

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_SEARCH_ITEMS = ("tool_search_call", "tool_search_output")


class ResponsesMerger(Merger):
    names_events = True
    follows_path = ("previous_response_id",)
    output_counts = ("output_tokens",)

    _shown_id = ""  # That of the first round: SDKs refuse a stream whose id changes.
    _items_shown = 0  # In all rounds.
    _earlier_items: tuple[Json, ...] = ()  # Those that the client has got in earlier rounds.
    _sequence: int | None = None  # The number of the last event that the client has got.

    def _begin_round(self) -> None:
        super()._begin_round()
        self._items: dict[int, Json] = {}
        self._places: dict[int, int | None] = {}  # The client's index of each item. None if it is hidden.
        self._ending: Json | None = None

    def take(self, event: Json) -> list[Json]:
        kind = string(event.get("type"))
        if kind in _ENDINGS:
            self._ending = event
            self._hear(table(event.get("response")))
            self.is_complete = kind != "response.failed"
            return []
        if "response" in event:
            self._shown_id = self._shown_id or string(table(event["response"]).get("id"))
            return [self._numbered(event)] if self.is_first_round else []
        if "output_index" not in event:
            return [self._numbered(event)]
        index = number(event["output_index"])
        if kind == "response.output_item.done":
            self._items[index] = table(event.get("item"))
        place = self._place(index, table(event.get("item")))
        if place is None:
            return []
        if place != index:
            event = event | {"output_index": place}
        return [self._numbered(event)]

    def closing(self) -> list[Json]:
        if self._ending is None:
            return []
        if not self.is_edited:
            return [self._ending]
        response = self._shown(table(self._ending.get("response")))
        return [self._numbered(self._ending | {"response": response})]

    def take_whole(self, response: Json) -> Json:
        self._hear(response)
        self.is_complete = not response.get("error")
        return self._shown(response)

    def entries(self) -> list[Json]:
        return list(self._items.values())

    @classmethod
    def is_structured(cls, fields: Mapping[str, Any]) -> bool:
        return table(table(fields.get("text")).get("format")).get("type") not in (None, "text")

    @classmethod
    def forbid_calls(cls, request: Request) -> Edit:
        return setting(request, "tool_choice", "none")

    @classmethod
    def can_merge(cls, request: Request) -> bool:
        # The server adds every item to a conversation object, and a background response is fetched later.
        return not request.fields.get("conversation") and not request.fields.get("background")

    @classmethod
    def fit_to_send(cls, entries: list[Json], request: Request) -> list[Json]:
        """Reasoning that is neither stored nor encrypted cannot be sent, and the other items' ids would ask for it."""
        kept = [entry for entry in entries if entry.get("type") != "reasoning" or entry.get("encrypted_content")]
        if request.fields.get("store") is not False or len(kept) == len(entries):
            return entries
        return [without(entry, "id") for entry in kept]

    def error_event(self, error: Json) -> Json:
        said = table(error.get("error"))
        return self._numbered({"sequence_number": 0, **said, "type": "error", "error": said})

    def _hear(self, response: Json) -> None:
        self.id, self.usage = string(response.get("id")), table(response.get("usage"))
        self._items = self._items or dict(objects(response.get("output")))
        self.has_hidden = any(map(self._is_hidden, self._items.values()))

    def _place(self, index: int, item: Json) -> int | None:
        if index in self._places:
            return self._places[index]
        if self._is_hidden(item):
            self._places[index] = None
            self.has_hidden = True
        else:
            self._places[index] = self._items_shown
            self._items_shown += 1
        return self._places[index]

    def _is_hidden(self, item: Json) -> bool:
        if item.get("type") == "function_call":
            return self.hidden.is_tool(item.get("name"))
        return self.hidden.searches and item.get("type") in _SEARCH_ITEMS

    def _visible_items(self) -> tuple[Json, ...]:
        return (*self._earlier_items, *(item for item in self._items.values() if not self._is_hidden(item)))

    def _leftovers(self) -> list[Json]:
        self._earlier_items = self._visible_items()
        return []

    def _shown(self, response: Json) -> Json:
        id = self._shown_id or self.id
        return response | {"id": id, "output": list(self._visible_items()), "usage": self._total_usage() or None}

    def _numbered(self, event: Json) -> Json:
        """Events are numbered without gaps."""
        if "sequence_number" not in event:
            return event
        if self._sequence is None:
            self._sequence = number(event["sequence_number"])
        else:
            self._sequence += 1
        if event["sequence_number"] == self._sequence:
            return event
        return event | {"sequence_number": self._sequence}
