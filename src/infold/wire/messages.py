"""Anthropic Messages, also as Bedrock, Vertex and Azure carry it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from infold import tokens
from infold.wire import base, toolset, usage
from infold.wire.base import Json, Purpose, Wire, lifetime, objects, string, table
from infold.wire.jsontext import Path
from infold.wire.media import Media, measure
from infold.wire.model import Answer, Block, Call, Item, Role, Traits
from infold.wire.toolset import Definition, Toolset

_SIGNED = ("thinking", "redacted_thinking", "compaction", "signature_delta", "compaction_delta")
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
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
    takes_breakpoints = True

    def item(self, value: Json) -> Item:
        role, content = _ROLES.get(string(value.get("role")), "user"), value.get("content")
        expires = value.get("clear_at") not in (None, "never")
        if isinstance(content, str):
            return Item(role, (Block("text", content),), expires=expires)
        blocks = tuple(_block(block, ("content", index)) for index, block in objects(content))
        return Item(role, blocks, toolset=_tool_changes(content), expires=expires)

    def tools(self, value: list[Any]) -> Item:
        listed = list(objects(value))
        # A deferred tool is not in the prefix until a search refers to it.
        loaded = [base.tool(tool, tool.get("name"), (at,)) for at, tool in listed if not tool.get("defer_loading")]
        return Item("system", tuple(loaded), toolset=toolset.listing(_definition(tool) for _, tool in listed))

    def traits(self, fields: Mapping[str, Any]) -> Traits:
        thread = fields.get("thread")
        return Traits(
            follows=_follows(thread),
            in_thread=bool(thread),
            may_think=table(fields.get("thinking")).get("type") != "disabled",
            server_edits=base.server_edits_results(fields),
            compacts=bool(fields.get("compaction")),
            may_call=table(fields.get("tool_choice")).get("type") not in ("none", "tool"),
            ttl=lifetime({"cache_control": fields.get("cache_control")}),
        )

    def hear(self, event: Json, answer: Answer) -> None:
        message = table(event.get("message")) or event
        answer.id = answer.id or string(message.get("id"))
        answer.finished |= event.get("type") in ("message", "message_stop")
        answer.awaits_tool |= (table(event.get("delta")) or message).get("stop_reason") == "tool_use"
        usage.hear_messages(table(message.get("usage")), answer)
        answer.refuses_thinking |= "thinking" in string(table(event.get("error")).get("message")).lower()
        _hear_content(event, message, answer)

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
            block = Block("call", call=_call(value))
        case "tool_result":
            return _result(value, path)
        case "thinking" | "redacted_thinking":
            return Block("thinking", string(value.get("thinking")), path=path, signature=_signature(value))
        case "image" | "document" if table(value.get("source")).get("type") not in ("text", "content"):
            block = Block("media", media=(_media(value),))
        case "compaction":
            block = Block("compaction", string(value.get("content")), signature=_signature(value))
        case _:
            return base.other(value)
    return replace(block, ttl=lifetime(value), path=path)


def _result(value: Json, path: Path) -> Block:
    parts = [part for _, part in objects(value.get("content"))]
    return Block(
        "result",
        call=Call(string(value.get("tool_use_id"))),
        results=base.texts(value.get("content"), (*path, "content")),
        is_error=value.get("is_error") is True or value.get("status") == "failed",
        is_pending=value.get("status") == "running",
        media=tuple(_media(part) for part in parts if part.get("type") in ("image", "document")),
        ttl=base.first_lifetime(value),
        path=path,
    )


def _call(block: Json) -> Call:
    return base.call(block.get("id"), block.get("name"), block.get("input"), block.get("caller"))


def _signature(block: Json) -> str:
    return string(block.get("signature") or block.get("data"))


def _follows(thread: Any) -> str:
    """A request that creates a thread carries its whole history."""
    if not thread or table(thread).get("type") == "create":
        return ""
    return string(table(thread).get("previous_message_id")) or repr(thread)


def _definition(tool: Json) -> Definition:
    kind = "" if tool.get("type") in (None, "custom") else string(tool.get("type"))
    return toolset.definition(tool, tool.get("input_schema"), kind)


def _tool_changes(content: Any) -> Toolset | None:
    """The tools that a message adds or withdraws. A tool search adds one by referring to it in its result."""
    blocks = []
    for _, block in objects(content):
        inner = block.get("tool_changes") or block.get("content")
        blocks += [block, *(each for _, each in objects(inner))]
    defined, changes = [], []
    for block in blocks:
        tool = table(block.get("tool"))
        if block.get("type") == "tool_reference":
            changes.append((string(block.get("tool_name")), True))
        elif block.get("type") in ("tool_addition", "tool_removal"):
            definition = _definition(table(tool.get("definition")))
            defined.append(definition)
            changes.append((definition.name or string(tool.get("name")), block["type"] == "tool_addition"))
    return replace(toolset.listing(defined), changes=tuple(changes)) if changes else None


def _hear_content(event: Json, message: Json, answer: Answer) -> None:
    """Notes the reply's calls and signatures. A stream gives a call's arguments in pieces."""
    whole_blocks = [block for _, block in objects(message.get("content"))]
    delta = table(event.get("delta"))
    for block in (*whole_blocks, table(event.get("content_block")), delta):
        if block.get("type") == "tool_use":
            answer.calls.append(_call(block))
            answer.call_pieces = [""]
        elif block.get("type") in _SIGNED and _signature(block):
            answer.signatures.append(_signature(block))
    if answer.call_pieces and delta.get("type") == "input_json_delta":
        answer.call_pieces.append(string(delta.get("partial_json")))
    if event.get("type") == "content_block_stop":
        base.finish_streamed_call(answer)


def _media(block: Json) -> Media:
    source = table(block.get("source"))
    if source.get("type") not in ("text", "content"):
        return measure(source.get("data"), is_document=block["type"] == "document")
    texts = [string(source.get("data")), *(part.text for part in base.texts(source.get("content"), ()))]
    return replace(measure(source.get("data"), is_document=True), text_tokens=sum(map(tokens.count, texts)))
