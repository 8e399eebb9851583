"""Amazon Bedrock's Converse API, its stream and its token counting. A block has no type: its one member names it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from infold.wire import base, jsontext, toolset, usage
from infold.wire.base import Json, Purpose, Wire, objects, string, table
from infold.wire.jsontext import Path
from infold.wire.media import Media, measure
from infold.wire.model import Answer, Block, Call, Item, Result, Role, Traits
from infold.wire.toolset import Definition, Toolset

_ROLES: dict[str, Role] = {"assistant": "assistant", "system": "system"}
_ERROR_TYPES = {
    401: "UnrecognizedClientException",
    403: "AccessDeniedException",
    502: "ServiceUnavailableException",
    503: "ServiceUnavailableException",
}


class Converse(Wire):
    name = "converse"
    # Bedrock serves many vendors' models. Claude's rules are the strictest, and an ARN may hide any model.
    provider = "anthropic"
    routes: ClassVar[Mapping[str, Purpose]] = {
        r"/model/.+/count-tokens": "count",
        r"/model/.+/converse(-stream)?": "generate",
    }
    history = "messages"
    system = ("system",)
    envelopes = ("input", "converse")
    tools_field = "toolConfig"

    def item(self, value: Json) -> Item:
        content = value.get("content")
        blocks = _with_cache_points(content, lambda block, index: _block(block, ("content", index)))
        return Item(_ROLES.get(string(value.get("role")), "user"), blocks, toolset=_tool_changes(content))

    def tool_list(self, value: Any) -> Any:
        return table(value).get("tools")

    def tools(self, value: list[Any]) -> Item:
        blocks = _with_cache_points(value, lambda tool, _: base.tool(tool, _definition(tool).name))
        return Item("system", blocks, toolset=toolset.listing(_definition(tool) for _, tool in objects(value)))

    def user_message(self, text: str, ttl: float | None = None) -> Json:
        content: list[Json] = [{"text": text}]
        if ttl:
            content.append({"cachePoint": base.cache_control(ttl) | {"type": "default"}})
        return {"role": "user", "content": content}

    def traits(self, fields: Mapping[str, Any]) -> Traits:
        for_model = table(fields.get("additionalModelRequestFields"))
        return Traits(
            may_think=table(for_model.get("thinking")).get("type") != "disabled",
            server_edits=base.server_edits_results(for_model),
            may_call="tool" not in table(table(fields.get("toolConfig")).get("toolChoice")),
        )

    def hear(self, event: Json, answer: Answer) -> None:
        """An event of a stream is named only in its frame's header, but its members tell it just as well."""
        answer.finished |= bool(event.get("stopReason"))
        answer.awaits_tool |= event.get("stopReason") == "tool_use"
        answer.refuses_thinking |= "thinking" in string(event.get("message")).lower()
        usage.hear_converse(event, answer)
        whole_blocks = table(table(event.get("output")).get("message")).get("content")
        for _, block in objects(whole_blocks or [event.get("delta")]):
            if signature := _signature(table(block.get("reasoningContent"))):
                answer.signatures.append(signature)

    def error(self, status: int, message: str) -> Json:
        return {"__type": _ERROR_TYPES.get(status, "ValidationException"), "message": message}

    def define(self, name: str, description: str, schema: Json) -> Json:
        return {"toolSpec": {"name": name, "description": description, "inputSchema": {"json": schema}}}

    def reply(self, call: Call, text: str, is_error: bool) -> Json:
        result: Json = {"toolUseId": call.id, "content": [{"text": text}]}
        if is_error:  # Only then, since not every model takes a status.
            result["status"] = "error"
        return {"toolResult": result}


def _with_cache_points(entries: Any, read: Callable[[Json, int], Block]) -> tuple[Block, ...]:
    """A cache point is an entry of its own here. It is read as a breakpoint on the block before it."""
    blocks: list[Block] = []
    for index, entry in objects(entries):
        if "cachePoint" not in entry:
            blocks.append(read(entry, index))
        elif blocks:
            ttl = base.seconds(table(entry["cachePoint"]).get("ttl")) or base.USUAL_LIFETIME
            blocks[-1] = replace(blocks[-1], ttl=ttl)
    return tuple(blocks)


def _block(value: Json, path: Path) -> Block:
    if isinstance(value.get("text"), str):
        return Block("text", value["text"], path=path)
    use = table(value.get("toolUse"))
    if use and not use.get("type"):  # With a type, the server runs it.
        return Block("call", call=base.call(use.get("toolUseId"), use.get("name"), use.get("input")), path=path)
    result = table(value.get("toolResult"))
    if result and not result.get("type"):
        return _result(result, path)
    if reasoning := table(value.get("reasoningContent")):
        text = string(table(reasoning.get("reasoningText")).get("text"))
        return Block("thinking", text, path=path, signature=_signature(reasoning))
    if media := _media(value):
        return Block("media", media=media, path=path)
    return base.other(value)


def _result(result: Json, path: Path) -> Block:
    results = []
    for index, part in objects(result.get("content")):
        place = (*path, "toolResult", "content", index)
        if isinstance(part.get("text"), str):
            results.append(Result(part["text"], (*place, "text")))
        elif "json" in part:  # The model reads it as text. `json` takes only an object, so a view goes in as `text`.
            results.append(Result(jsontext.spelled(part["json"]), place, member="text"))
    return Block(
        "result",
        call=Call(string(result.get("toolUseId"))),
        results=tuple(results),
        is_error=result.get("status") == "error",
        media=tuple(media for _, part in objects(result.get("content")) for media in _media(part)),
        path=path,
    )


def _signature(reasoning: Json) -> str:
    """Of a whole block, or of the last piece of a streamed one."""
    signed = table(reasoning.get("reasoningText")) or reasoning
    return string(signed.get("signature") or reasoning.get("redactedContent"))


def _media(block: Json) -> tuple[Media, ...]:
    return tuple(
        measure(table(block[kind].get("source")).get("bytes"), is_document=kind == "document")
        for kind in base.MEDIA_KINDS
        if table(block.get(kind))
    )


def _definition(tool: Json) -> Definition:
    if "systemTool" in tool:
        return toolset.definition(table(tool["systemTool"]), None, "systemTool")
    specification = table(tool.get("toolSpec"))
    return toolset.definition(specification, table(specification.get("inputSchema")).get("json"))


def _tool_changes(content: Any) -> Toolset | None:
    changes = []
    for _, block in objects(content):
        for kind in ("toolAddition", "toolRemoval"):
            if kind in block:
                name = string(table(table(block[kind]).get("tool")).get("name"))
                changes.append((name, kind == "toolAddition"))
    return Toolset(changes=tuple(changes)) if changes else None
