"""Gemini's Interactions API, with the whole history or with only what follows `previous_interaction_id`."""

from collections.abc import Mapping
from typing import Any, ClassVar

from infold.wire import base, gemini, jsontext, toolset, usage
from infold.wire.base import Json, Purpose, Wire, objects, string, table
from infold.wire.media import Media, measure
from infold.wire.model import Answer, Block, Call, Item, Result, Role, Traits
from infold.wire.toolset import Definition

_SPEAKERS: dict[str, Role] = {"user_input": "user", "model_output": "assistant", "system_input": "system"}
_UNFINISHED = ("in_progress", "queued", "failed", "cancelled")


class Interactions(Wire):
    name = "interactions"
    provider = "gemini"
    routes: ClassVar[Mapping[str, Purpose]] = {r"/interactions": "generate"}
    history = "input"
    system = ("system_instruction",)
    holds_history = True

    def item(self, value: Json) -> Item:
        kind = string(value.get("type"))
        if kind == "function_call":
            return Item("assistant", (Block("call", call=_call(value)),))
        if kind == "function_result":
            return Item("tool", (_result(value),))
        if kind == "thought":
            return Item("assistant", (Block("thinking"),))
        if kind in _SPEAKERS:
            return Item(_SPEAKERS[kind], _content(value.get("content")))
        if "role" in value:  # A bare string, or the system instruction.
            return Item(gemini.ROLES.get(string(value["role"]), "user"), _content(value.get("content")))
        if kind == "text" or kind in base.MEDIA_KINDS:  # The parts of one user message may stand in place of steps.
            return Item("user", _content([value]))
        return Item("assistant", (base.other(value),))  # The server's own tool calls, and their results.

    def tools(self, value: list[Any]) -> Item:
        listed = [tool for _, tool in objects(value)]
        blocks = tuple(base.tool(tool, tool.get("name")) for tool in listed if not tool.get("defer_loading"))
        return Item("system", blocks, toolset=toolset.listing(map(_definition, listed)))

    def user_message(self, text: str, ttl: float | None = None) -> Json:
        return {"type": "user_input", "content": [{"type": "text", "text": text}]}

    def traits(self, fields: Mapping[str, Any]) -> Traits:
        choice = table(fields.get("generation_config")).get("tool_choice")
        allowed = table(table(choice).get("allowed_tools"))
        return Traits(
            follows=string(fields.get("previous_interaction_id")),
            may_call="none" not in (choice, allowed.get("mode")) and toolset.allows_unfold(allowed.get("tools")),
        )

    def hear(self, event: Json, answer: Answer) -> None:
        kind = string(event.get("event_type"))
        interaction = table(event.get("interaction")) if kind else event
        answer.id = answer.id or string(interaction.get("id"))
        if kind == "interaction.completed" or (not kind and "status" in event):
            answer.finished = interaction.get("status") not in _UNFINISHED
        usage.hear_interactions(table(interaction.get("usage")), answer)
        _hear_calls(event, interaction, answer)
        answer.awaits_tool = bool(answer.calls)

    def error(self, status: int, message: str) -> Json:
        return gemini.Gemini().error(status, message)

    def define(self, name: str, description: str, schema: Json) -> Json:
        return {"type": "function", "name": name, "description": description, "parameters": schema}

    def reply(self, call: Call, text: str, is_error: bool) -> Json:
        return {"type": "function_result", "call_id": call.id, "name": call.name, "result": text, "is_error": is_error}


def _call(step: Json) -> Call:
    return base.call(step.get("id"), step.get("name"), step.get("arguments"))


def _result(step: Json) -> Block:
    result = step.get("result")
    results = base.texts(result, ("result",))
    if isinstance(result, dict):  # The model reads it as text, and the API takes a string in its place.
        results = (Result(jsontext.spelled(result), ("result",)),)
    return Block(
        "result",
        call=Call(string(step.get("call_id")), string(step.get("name"))),
        results=results,
        is_error=step.get("is_error") is True,
        media=tuple(_media(part) for _, part in objects(result) if part.get("type") in base.MEDIA_KINDS),
    )


def _content(content: Any) -> tuple[Block, ...]:
    if isinstance(content, str):
        return (Block("text", content),)
    return tuple(_part(part) for _, part in objects(content))


def _part(part: Json) -> Block:
    if isinstance(part.get("text"), str):
        return Block("text", part["text"])
    if part.get("type") in base.MEDIA_KINDS:
        return Block("media", media=(_media(part),))
    return base.other(part)


def _media(part: Json) -> Media:
    return measure(part.get("data"), part["type"] == "document", part.get("resolution"))


def _definition(tool: Json) -> Definition:
    kind = "" if tool.get("type") in (None, "function") else string(tool.get("type"))
    return toolset.definition(tool, tool.get("parameters"), kind)


def _hear_calls(event: Json, interaction: Json, answer: Answer) -> None:
    """A stream may give a call's arguments in pieces, and all its steps again at the end."""
    for _, step in objects(interaction.get("steps") or [event.get("step")]):
        if step.get("type") == "function_call":
            call = _call(step)
            answer.calls = [*(known for known in answer.calls if known.id != call.id), call]
            answer.call_pieces = [""]
    delta = table(event.get("delta"))
    if answer.call_pieces and delta.get("type") == "arguments_delta":
        answer.call_pieces.append(string(delta.get("arguments")))
    if event.get("event_type") == "step.stop":
        base.finish_streamed_call(answer)
