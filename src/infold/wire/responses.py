"""OpenAI Responses, over HTTP and as WebSocket frames."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from infold.wire import base, openai, toolset, usage
from infold.wire.base import Json, Purpose, objects, string, table
from infold.wire.media import measure
from infold.wire.model import Answer, Block, Call, Item, Result, Traits
from infold.wire.toolset import Definition, Toolset

CALLS = ("function_call", "custom_tool_call", "local_shell_call", "shell_call", "apply_patch_call")
_OUTPUTS = tuple(f"{kind}_output" for kind in CALLS)
# Codex nests MCP tools inside one JavaScript tool, whose description declares them.
_NESTED_UNFOLD = re.compile(r"\b(mcp__[\w-]{1,64}__unfold)\(")


class Responses(openai.OpenAI):
    name = "responses"
    routes: ClassVar[Mapping[str, Purpose]] = {
        r"/responses/input_tokens": "count",
        r"/responses(/compact)?": "generate",
    }
    history = "input"
    system = ("instructions",)
    holds_history = True
    interleaves = True

    def item(self, value: Json) -> Item:
        kind = string(value.get("type"))
        if kind in CALLS:
            return Item("assistant", (Block("call", call=_call(value)),))
        if kind in _OUTPUTS:
            call = base.call(value.get("call_id"), "", None, value.get("caller"))
            media = openai.media(value.get("output"))
            return Item("tool", (Block("result", call=call, results=_results(value.get("output")), media=media),))
        if kind == "computer_call_output":
            screenshot = measure(table(value.get("output")).get("image_url"))
            return Item("system", (Block("media", media=(screenshot,)),))
        if kind == "additional_tools":
            return self.tools(value.get("tools") or [])
        if kind == "tool_search_output":
            found = self.tools(value.get("tools") or [])
            return replace(found, toolset=replace(found.toolset or Toolset(), has_search=True))
        if kind == "reasoning":
            return Item("assistant", (Block("thinking"),))
        if kind in ("compaction", "compaction_summary"):
            return Item("system", (Block("compaction"),))
        if "role" in value:
            return Item(openai.ROLES.get(string(value["role"]), "user"), tuple(openai.content(value.get("content"))))
        # The server's own tool calls are the model's turn, and so is an item that only refers to one.
        return Item("assistant" if kind.endswith(("_call", "_reference")) else "system", (base.other(value),))

    def tools(self, value: list[Any]) -> Item:
        listed = [tool for _, tool in objects(value)]
        blocks = tuple(base.tool(tool, tool.get("name")) for tool in listed if not tool.get("defer_loading"))
        return Item("system", blocks, toolset=toolset.listing(map(_definition, _leaves(listed))))

    def user_message(self, text: str, ttl: float | None = None) -> Json:
        return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}

    def traits(self, fields: Mapping[str, Any]) -> Traits:
        conversation = fields.get("conversation")
        return Traits(
            follows=string(fields.get("previous_response_id") or table(conversation).get("id") or conversation),
            server_edits=bool(fields.get("context_management")) or fields.get("truncation") == "auto",
            may_call=openai.may_call(fields),
            ttl=openai.ttl(fields),
        )

    def hear(self, event: Json, answer: Answer) -> None:
        kind = string(event.get("type"))
        response = table(event.get("response")) if kind else event
        answer.id = answer.id or string(response.get("id"))
        answer.finished |= kind in ("response.completed", "response.incomplete") or (not kind and "output" in event)
        done = [event.get("item")] if kind == "response.output_item.done" else response.get("output")
        answer.calls += [_call(item) for _, item in objects(done) if item.get("type") in CALLS]
        answer.awaits_tool = bool(answer.calls)
        usage.hear_responses(response, answer)

    def define(self, name: str, description: str, schema: Json) -> Json:
        return {"type": "function", "name": name, "description": description, "parameters": schema, "strict": False}

    def reply(self, call: Call, text: str, is_error: bool) -> Json:
        return {"type": "function_call_output", "call_id": call.id, "output": text}


def _call(item: Json) -> Call:
    name = string(item.get("name")) or item["type"].removesuffix("_call")
    namespace = string(item.get("namespace"))
    if namespace.startswith("mcp"):
        name = f"{namespace.rstrip('_')}__{name}"
    arguments = next((item[key] for key in ("arguments", "input", "action", "operation") if item.get(key)), None)
    return base.call(item.get("call_id"), name, arguments, item.get("caller"))


def _results(output: Any) -> tuple[Result, ...]:
    streams = (
        Result(part[stream], ("output", index, stream))
        for index, part in objects(output)
        for stream in ("stdout", "stderr")
        if isinstance(part.get(stream), str)
    )
    return (*base.texts(output, ("output",)), *streams)


def _leaves(tools: list[Json]) -> Iterator[Json]:
    for tool in tools:
        if tool.get("type") == "namespace":
            yield from (inner for _, inner in objects(tool.get("tools")))
        else:
            yield tool


def _definition(tool: Json) -> Definition:
    description = string(tool.get("description"))
    nested = _NESTED_UNFOLD.search(description) if tool.get("type") == "custom" else None
    if nested:
        return Definition(nested[1], description)
    kind = "" if tool.get("type") in (None, "function", "custom") else string(tool.get("type"))
    return toolset.definition(tool, tool.get("parameters"), kind)
