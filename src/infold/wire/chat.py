"""OpenAI Chat Completions, and every server that speaks it."""

from collections.abc import Mapping
from typing import Any, ClassVar

from infold.wire import base, openai, toolset, usage
from infold.wire.base import Json, Purpose, objects, string, table
from infold.wire.model import Answer, Block, Call, Item, Traits


class Chat(openai.OpenAI):
    name = "chat"
    routes: ClassVar[Mapping[str, Purpose]] = {r"/chat/completions": "generate"}
    history = "messages"

    def item(self, value: Json) -> Item:
        role, content = string(value.get("role")), value.get("content")
        if role in ("tool", "function"):
            result = Block(
                "result",
                call=Call(string(value.get("tool_call_id")), string(value.get("name"))),
                results=base.texts(content, ("content",)),
                media=openai.media(content),
                ttl=base.first_lifetime(value),
            )
            return Item("tool", (result,))
        # Gateways carry Claude's signed thinking in these fields.
        blocks = [Block("thinking")] if value.get("thinking_blocks") or value.get("reasoning_details") else []
        blocks += openai.content(content)
        calls = [call for _, call in objects(value.get("tool_calls"))]
        if value.get("function_call"):
            calls.append({"function": value["function_call"]})
        for call in calls:
            made = table(call.get("function") or call.get("custom"))
            arguments = made.get("arguments") or made.get("input")
            blocks.append(Block("call", call=base.call(call.get("id"), made.get("name"), arguments)))
        return Item(openai.ROLES.get(role, "user"), tuple(blocks))

    def tools(self, value: list[Any]) -> Item:
        listed = [(tool, table(tool.get("function") or tool.get("custom"))) for _, tool in objects(value)]
        offered = toolset.listing(toolset.definition(inner, inner.get("parameters")) for _, inner in listed)
        return Item("system", tuple(base.tool(tool, inner.get("name")) for tool, inner in listed), toolset=offered)

    def traits(self, fields: Mapping[str, Any]) -> Traits:
        return Traits(may_call=openai.may_call(fields), ttl=openai.ttl(fields))

    def hear(self, event: Json, answer: Answer) -> None:
        answer.id = answer.id or string(event.get("id"))
        answer.finished |= any(choice.get("finish_reason") for _, choice in objects(event.get("choices")))
        usage.hear_chat(event, answer)

    def define(self, name: str, description: str, schema: Json) -> Json:
        return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}

    def reply(self, call: Call, text: str, is_error: bool) -> Json:
        return {"role": "tool", "tool_call_id": call.id, "content": text}
