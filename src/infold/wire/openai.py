"""What OpenAI's two APIs have in common."""

from collections.abc import Mapping
from typing import Any

from infold.wire import base
from infold.wire.base import Json, Wire, lifetime, objects, string, table
from infold.wire.media import Media, measure
from infold.wire.model import Block, Role

ROLES: dict[str, Role] = {"assistant": "assistant", "system": "system", "developer": "system"}


class OpenAI(Wire):
    provider = "openai"

    def error(self, status: int, message: str) -> Json:
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}


def content(value: Any) -> list[Block]:
    if isinstance(value, str):
        return [Block("text", value)] if value else []
    return [_part(part) for _, part in objects(value)]


def media(value: Any) -> tuple[Media, ...]:
    return tuple(each for block in content(value) for each in block.media)


def ttl(fields: Mapping[str, Any]) -> int | None:
    asked = table(fields.get("prompt_cache_options")).get("ttl")
    return base.seconds(asked) or base.seconds(fields.get("prompt_cache_retention"))


def may_call(fields: Mapping[str, Any]) -> bool:
    return fields.get("tool_choice") in (None, "auto", "required")


def _part(part: Json) -> Block:
    if isinstance(part.get("text"), str):
        return Block("text", part["text"], ttl=lifetime(part))  # Gateways to Claude take its breakpoints here.
    match string(part.get("type")).removeprefix("input_"):
        case "image_url" | "image":
            image = table(part.get("image_url")) or {"url": part.get("image_url"), "detail": part.get("detail")}
            return Block("media", media=(measure(image.get("url"), detail=image.get("detail")),))
        case "file":
            return Block("media", media=(measure((table(part.get("file")) or part).get("file_data"), True),))
        case "audio":
            return Block("media", media=(Media(),))
    return base.other(part)
