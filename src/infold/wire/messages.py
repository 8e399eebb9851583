"""Anthropic Messages, also as Bedrock, Vertex and Azure carry it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from infold.wire import base, usage
from infold.wire.base import Json, Purpose, Wire, lifetime, objects, string, table
from infold.wire.jsontext import Path
from infold.wire.media import Media, measure
from infold.wire.model import Answer, Block, Call, Item, Role, Traits

_ERROR_TYPES = {400: "invalid_request_error", 401: "authentication_error", 403: "permission_error"} | {
    413: "request_too_large",
    503: "overloaded_error",
}
_ROLES: dict[str, Role] = {"assistant": "assistant", "system": "system"}


class Messages(Wire):
    name = "messages"
    provider = "anthropic"
    routes: ClassVar[Mapping[str, Purpose]] = {
        r"/messages/count_tokens|/anthropic/models/count-tokens:rawPredict": "count",
        r"/messages|/model/.+/invoke(-with-response-stream)?": "generate",
        r"/anthropic/models/[^/]+:(streamR|r)awPredict": "generate",
    }
    history = "messages"
    system = ("system",)

    def item(self, value: Json) -> Item:
        role, content = _ROLES.get(string(value.get("role")), "user"), value.get("content")
        if isinstance(content, str):
            return Item(role, (Block("text", content),))
        return Item(role, tuple(_block(block, ("content", index)) for index, block in objects(content)))

    def tools(self, value: list[Any]) -> Item:
        listed = list(objects(value))
        offered = any(
            tool.get("type") in (None, "custom") and base.defines_unfold(tool.get("name"), tool.get("input_schema"))
            for _, tool in listed
        )
        # A deferred tool is not in the prefix until a search refers to it.
        loaded = [base.tool(tool, tool.get("name"), (at,)) for at, tool in listed if not tool.get("defer_loading")]
        return Item("system", tuple(loaded), offers_unfold=offered)

    def traits(self, fields: Mapping[str, Any]) -> Traits:
        edits = [string(edit.get("type")) for _, edit in objects(table(fields.get("context_management")).get("edits"))]
        thread = fields.get("thread")
        return Traits(
            follows=repr(thread) if thread else "",
            server_edits=any(not edit.startswith("clear_thinking") for edit in edits),
            may_call=table(fields.get("tool_choice")).get("type") not in ("none", "tool"),
            ttl=lifetime({"cache_control": fields.get("cache_control")}),
        )

    def hear(self, event: Json, answer: Answer) -> None:
        message = table(event.get("message")) or event
        answer.id = answer.id or string(message.get("id"))
        answer.finished |= event.get("type") in ("message", "message_stop")
        answer.awaits_tool |= (table(event.get("delta")) or message).get("stop_reason") == "tool_use"
        usage.hear_messages(table(message.get("usage")), answer)

    def error(self, status: int, message: str) -> Json:
        return {"type": "error", "error": {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}}

    def define(self, name: str, description: str, schema: Json) -> Json:
        return {"name": name, "description": description, "input_schema": schema}

    def reply(self, call: Call, text: str, is_error: bool) -> Json:
        return {"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": is_error}


def _block(value: Json, path: Path) -> Block:
    match value.get("type"):
        case "text":
            block = Block("text", string(value.get("text")))
        case "tool_use":
            call = base.call(value.get("id"), value.get("name"), value.get("input"), value.get("caller"))
            block = Block("call", call=call)
        case "tool_result":
            return _result(value, path)
        case "thinking" | "redacted_thinking":
            return Block("thinking", string(value.get("thinking")))
        case "image" | "document" if table(value.get("source")).get("type") not in ("text", "content"):
            block = Block("media", media=(_media(value),))
        case "compaction":
            block = Block("compaction", string(value.get("content")))
        case _:
            return base.other(value)
    return replace(block, ttl=lifetime(value), path=path)


def _result(value: Json, path: Path) -> Block:
    parts = [part for _, part in objects(value.get("content"))]
    return Block(
        "result",
        call=Call(string(value.get("tool_use_id"))),
        results=base.texts(value.get("content"), (*path, "content")),
        is_error=value.get("is_error") is True,
        media=tuple(_media(part) for part in parts if part.get("type") in ("image", "document")),
        ttl=next(filter(None, map(lifetime, [value, *parts])), None),
        path=path,
    )


def _media(block: Json) -> Media:
    return measure(table(block.get("source")).get("data"), is_document=block["type"] == "document")
