"""Gemini generateContent and its stream, also on Vertex and Code Assist. The API takes both spellings of each field."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, ClassVar

from infold.wire import base, toolset, usage
from infold.wire.base import Json, Purpose, Wire, objects, string, table
from infold.wire.jsontext import Path
from infold.wire.media import Media, measure
from infold.wire.model import Answer, Block, Call, Item, Result, Role, Traits

_STATUSES = {401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 502: "UNAVAILABLE", 503: "UNAVAILABLE"}
ROLES: dict[str, Role] = {"model": "assistant", "system": "system"}
_RESPONSE_DEPTH = 4
_NESTED_TEXT = 500  # Shorter strings inside a structured response are its values, not texts of their own.


class Gemini(Wire):
    name = "gemini"
    provider = "gemini"
    routes: ClassVar[Mapping[str, Purpose]] = {r":countTokens": "count", r":(streamG|g)enerateContent": "generate"}
    history = "contents"
    system = ("systemInstruction", "system_instruction")
    envelopes = ("request", "generateContentRequest")

    def item(self, value: Json) -> Item:
        blocks = tuple(_block(part, ("parts", index)) for index, part in objects(value.get("parts")))
        return Item(ROLES.get(string(value.get("role")), "user"), blocks)

    def system_item(self, value: Any) -> Item:
        return self.item({"role": "system", "parts": table(value).get("parts") or [{"text": value}]})

    def tools(self, value: list[Any]) -> Item:
        listed = [each for _, tool in objects(value) for _, each in objects(field(tool, "functionDeclarations"))]
        offered = toolset.listing(
            toolset.definition(each, each.get("parameters") or field(each, "parametersJsonSchema")) for each in listed
        )
        return Item("system", tuple(base.tool(each, each.get("name")) for each in listed), toolset=offered)

    def user_message(self, text: str, ttl: float | None = None) -> Json:
        return {"role": "user", "parts": [{"text": text}]}

    def traits(self, fields: Mapping[str, Any]) -> Traits:
        calling = table(field(table(field(fields, "toolConfig")), "functionCallingConfig"))
        allowed = field(calling, "allowedFunctionNames")
        return Traits(may_call=calling.get("mode") != "NONE" and toolset.allows_unfold(allowed))

    def hear(self, event: Json, answer: Answer) -> None:
        event = table(event.get("response")) or event
        answer.id = answer.id or string(event.get("responseId"))
        answer.finished |= any(candidate.get("finishReason") for _, candidate in objects(event.get("candidates")))
        usage.hear_gemini(table(event.get("usageMetadata")), answer)

    def error(self, status: int, message: str) -> Json:
        return {"error": {"code": status, "message": message, "status": _STATUSES.get(status, "INVALID_ARGUMENT")}}

    def define(self, name: str, description: str, schema: Json) -> Json:
        return {"function_declarations": [{"name": name, "description": description, "parameters": schema}]}

    def reply(self, call: Call, text: str, is_error: bool) -> Json:
        response = {"name": call.name, "response": {"error" if is_error else "output": text}}
        return {"function_response": response | ({"id": call.id} if call.id else {})}


def _block(part: Json, path: Path) -> Block:
    if call := table(field(part, "functionCall")):
        return Block("call", call=base.call(call.get("id"), call.get("name"), call.get("args")))
    key = "functionResponse" if "functionResponse" in part else "function_response"
    if result := table(part.get(key)):
        response = table(result.get("response"))
        results = tuple(_texts(response, (*path, key, "response"), _RESPONSE_DEPTH))
        return Block(
            "result",
            text="" if results else base.other(response).text,
            call=Call(string(result.get("id")), string(result.get("name"))),
            results=results,
            is_error=bool(response.get("error")),
            media=tuple(each for _, inner in objects(result.get("parts")) for each in _media(inner)),
        )
    if isinstance(part.get("text"), str):
        return Block("thinking" if part.get("thought") else "text", part["text"])
    return Block("media", media=media) if (media := _media(part)) else base.other(part)


def _texts(value: Any, path: Path, depth: int) -> Iterator[Result]:
    """A response is any JSON object. Its texts are the strings at its top, and the long ones below."""
    if isinstance(value, str) and (depth >= _RESPONSE_DEPTH - 1 or len(value) >= _NESTED_TEXT):
        yield Result(value, path)
    elif isinstance(value, dict | list) and depth:
        # Sorted, so that a client's key order does not change the lineage.
        entries: Any = sorted(value.items()) if isinstance(value, dict) else enumerate(value)
        for step, entry in entries:
            yield from _texts(entry, (*path, step), depth - 1)


def _media(part: Json) -> tuple[Media, ...]:
    file = table(field(part, "inlineData") or field(part, "fileData"))
    detail = table(field(part, "mediaResolution")).get("level")
    if not file:
        return ()
    is_document = field(file, "mimeType") == "application/pdf"
    return (measure(file.get("data"), is_document, detail),)


def field(holder: Mapping[str, Any], camel: str) -> Any:
    """The API takes each name in two spellings."""
    return holder.get(camel) or holder.get(_snake(camel))


@cache
def _snake(camel: str) -> str:
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), camel)
