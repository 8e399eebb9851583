"""Merges Gemini's responses, whose stream is a series of whole responses with a few parts each."""

from collections.abc import Mapping
from typing import Any

from infold.wire.base import Json, number, objects, string, table
from infold.wire.edits import Edit
from infold.wire.gemini import field
from infold.wire.merging.base import Merger, first_of, setting, sum_of
from infold.wire.request import Request


class GeminiMerger(Merger):
    results_field = "parts"
    output_counts = ("candidatesTokenCount", "thoughtsTokenCount")

    def _begin_round(self) -> None:
        super()._begin_round()
        self._parts: list[Json] = []
        self._held: list[Json] = []

    def take(self, event: Json) -> list[Json]:
        self.id = self.id or string(event.get("responseId"))
        self.usage = table(event.get("usageMetadata")) or self.usage
        candidate = _candidate(event)
        parts = _parts(event)
        self._parts += parts
        shown = [part for part in parts if not self._is_hidden(part)]
        if len(shown) < len(parts):
            self.has_hidden = True
            content = candidate["content"] | {"parts": shown or [{"text": ""}]}
            event = event | {"candidates": [candidate | {"content": content}]}
        self.is_complete |= bool(candidate.get("finishReason"))
        if self.is_complete:
            self._held.append(event)
            return []
        is_all_hidden = parts and not shown
        return [] if is_all_hidden else [event]

    def closing(self) -> list[Json]:
        if not self.earlier_usage:
            return self._held
        return [event | {"usageMetadata": self._total_usage()} for event in self._held]

    def take_whole(self, response: Json) -> Json:
        shown = self.take(response) or self.closing()
        return shown[0] if shown else response

    def entries(self) -> list[Json]:
        parts = [part for part in self._parts if part != {"text": ""}]
        return [{"role": "model", "parts": parts}] if parts else []

    @classmethod
    def is_structured(cls, fields: Mapping[str, Any]) -> bool:
        return _configured(fields, "responseMimeType") not in (None, "text/plain")

    @classmethod
    def forbid_calls(cls, request: Request) -> Edit:
        name = "tool_config" if "tool_config" in request.fields.spans else "toolConfig"
        return setting(request, name, {"functionCallingConfig": {"mode": "NONE"}})

    @classmethod
    def can_merge(cls, request: Request) -> bool:
        # A request in an envelope is answered in one, and a named cache holds the tools.
        is_bare = request.fields.span[1] >= len(request.body.rstrip())
        candidates = number(_configured(request.fields, "candidateCount"))
        return is_bare and candidates <= 1 and not field(request.fields, "cachedContent")

    def _is_hidden(self, part: Json) -> bool:
        return self.hidden.is_tool(table(part.get("functionCall")).get("name"))

    def _itemised(self) -> Json:
        """The earlier prompts go where Gemini itself counts input that is billed but is no part of the request."""
        earlier_prompts = sum_of("promptTokenCount", self.earlier_usage)
        tool_use = sum_of("toolUsePromptTokenCount", [*self.earlier_usage, self.usage])
        return {"toolUsePromptTokenCount": earlier_prompts + tool_use}

    def _leftovers(self) -> list[Json]:
        spoken = [event for event in self._held if any(part.get("text") for part in _parts(event))]
        return [event | {"candidates": [{"content": _candidate(event)["content"]}]} for event in spoken]


def _configured(fields: Mapping[str, Any], name: str) -> Any:
    return field(table(field(fields, "generationConfig")), name)


def _candidate(event: Json) -> Json:
    return first_of(event.get("candidates"))


def _parts(event: Json) -> list[Json]:
    return [part for _, part in objects(table(_candidate(event).get("content")).get("parts"))]
