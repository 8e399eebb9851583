"""Merges Chat Completions. The rounds' texts run on in one message, a paragraph apart."""

from collections.abc import Mapping
from typing import Any

from infold.wire.base import Json, number, objects, string, table
from infold.wire.edits import Edit
from infold.wire.merging.base import Merger, first_of, setting, without
from infold.wire.request import Request


class ChatMerger(Merger):
    output_counts = ("completion_tokens",)

    _shown_id = ""  # That of the first round.
    _has_spoken = False  # In an earlier round.

    def _begin_round(self) -> None:
        super()._begin_round()
        self._message: Json = {"role": "assistant", "content": None}
        self._calls: dict[int, Json] = {}
        self._places: dict[int, int] = {}  # The client's index of each call that it sees.
        self._by_index: dict[int, int] = {}  # The latest call that each of the provider's indices has stood for.
        self._held: list[Json] = []

    def take(self, event: Json) -> list[Json]:
        if event.get("error"):
            return [event]
        self.id = self.id or string(event.get("id"))
        self._shown_id = self._shown_id or self.id
        self.usage = table(event.get("usage")) or self.usage
        choice = first_of(event.get("choices"))
        delta = table(choice.get("delta"))
        shown = self._shown(delta)
        if shown != delta:
            event = event | {"choices": [choice | {"delta": shown}]}
        if not self.is_first_round:
            event = event | {"id": self._shown_id}
        self.is_complete |= bool(choice.get("finish_reason"))
        if self.is_complete:
            self._held.append(event)
            return []
        is_preamble = not delta and self.is_first_round  # Such as the verdict of a content filter.
        return [event] if shown or is_preamble else []

    def closing(self) -> list[Json]:
        if not self.is_edited:
            return self._held
        return [self._ended(event) for event in self._held]

    def take_whole(self, response: Json) -> Json:
        self.id, self.usage = string(response.get("id")), table(response.get("usage"))
        choice = first_of(response.get("choices"))
        message = table(choice.get("message"))
        self._calls = dict(objects(message.get("tool_calls")))
        self._message = without(message, "tool_calls")
        self.is_complete = True
        shown = [call for call in self._calls.values() if not self._is_hidden(call)]
        self.has_hidden = len(shown) < len(self._calls)
        shown_message = _with_calls(self._message, shown)
        return self._ended(response | {"choices": [choice | {"message": shown_message}]})

    def entries(self) -> list[Json]:
        message = {name: value for name, value in self._message.items() if value or name == "content"}
        return [_with_calls(message, list(self._calls.values()))]

    @classmethod
    def is_structured(cls, fields: Mapping[str, Any]) -> bool:
        return table(fields.get("response_format")).get("type") not in (None, "text")

    @classmethod
    def forbid_calls(cls, request: Request) -> Edit:
        return setting(request, "tool_choice", "none")

    @classmethod
    def can_merge(cls, request: Request) -> bool:
        return number(request.fields.get("n")) <= 1

    def _shown(self, delta: Json) -> Json:
        """Gathers a delta into the message, and returns the client's part of it."""
        shown = without(delta, "tool_calls")
        starts_text = string(delta.get("content")) and not self._message["content"]
        if starts_text and self._has_spoken:
            shown["content"] = "\n\n" + delta["content"]
        if not self.is_first_round:
            shown.pop("role", None)
        _gather(self._message, without(delta, "role", "tool_calls"))
        calls = [self._shown_call(piece) for _, piece in objects(delta.get("tool_calls"))]
        return _with_calls(shown, [call for call in calls if call])

    def _shown_call(self, piece: Json) -> Json | None:
        """Gathers a piece of a call, and returns it as the client gets it. None if the call is hidden."""
        index = self._call_of(piece)
        is_new = index not in self._calls
        call = self._calls.setdefault(index, {"type": "function"})
        _gather(call, without(piece, "index", "type", "id"))
        call |= {name: piece[name] for name in ("type", "id") if piece.get(name)}
        if is_new and self._is_hidden(call):
            self.has_hidden = True
        elif is_new:
            self._places[index] = len(self._places)
        return piece | {"index": self._places[index]} if index in self._places else None

    def _call_of(self, piece: Json) -> int:
        """Some gateways give every call the same index, or none. A new call then shows in its id and name."""
        index = number(piece.get("index"))
        known = self._calls[self._by_index[index]] if index in self._by_index else None
        is_named = bool(piece.get("id") and table(piece.get("function")).get("name"))
        if known is None or (is_named and piece["id"] != known.get("id")):
            self._by_index[index] = len(self._calls)
        return self._by_index[index]

    def _is_hidden(self, call: Json) -> bool:
        return self.hidden.is_tool(table(call.get("function")).get("name"))

    def _leftovers(self) -> list[Json]:
        self._has_spoken |= bool(self._message["content"])
        leftovers = []
        for event in self._held:
            choice = first_of(event.get("choices"))
            if table(choice.get("delta")).get("content"):
                leftovers.append(event | {"choices": [choice | {"finish_reason": None}], "usage": None})
        return leftovers

    def _ended(self, event: Json) -> Json:
        """The client must not be told of a call that it does not get."""
        choice = first_of(event.get("choices"))
        if choice.get("finish_reason") == "tool_calls" and all(map(self._is_hidden, self._calls.values())):
            event = event | {"choices": [choice | {"finish_reason": "stop"}]}
        if event.get("usage"):
            event = event | {"usage": self._total_usage()}
        return event


def _with_calls(message: Json, calls: list[Json]) -> Json:
    return message | {"tool_calls": calls} if calls else message


def _gather(whole: Json, piece: Json) -> None:
    """Texts and lists come in pieces. Anything else comes once."""
    for name, value in piece.items():
        known = whole.get(name)
        if isinstance(value, dict):
            whole[name] = dict(table(known))
            _gather(whole[name], value)
        elif isinstance(value, str | list) and isinstance(known, type(value)):
            whole[name] = known + value  # type: ignore[operator]
        elif value is not None:
            whole[name] = value
