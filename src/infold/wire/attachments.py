"""Images, documents and audio, taken out of a history so that they can be stored as text and given back."""

import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from infold.wire import jsontext
from infold.wire.base import Json, Wire, entry_of, objects, string, table
from infold.wire.jsontext import Path
from infold.wire.model import Call, Item

HOLDERS = ("content", "output", "parts", "result")  # The fields that hold parts, in any API.
_RESULTS = ("functionResponse", "function_response", "toolResult")  # Those that hold a result, where it has no type.
_MEDIA_TYPES = ("image", "document", "image_url", "file", "audio", "video", "computer_screenshot")
_MEDIA_FIELDS = ("inlineData", "inline_data", "fileData", "file_data", "image", "document", "video", "audio")
_IMAGE_URL = re.compile(r"data:(image/(?:png|jpeg|gif|webp));base64,([A-Za-z0-9+/]+={0,2})")
_DEPTH = 2  # A message may hold a result, which holds parts.


@dataclass(frozen=True, slots=True)
class Image:
    media_type: str
    base64: str

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


def originals_in(item: Item) -> list[str]:
    """The text to store for each of the item's media, in the order of `Item.media`.

    It is a data URL where the request holds the file, and otherwise the JSON that refers to it.
    """
    if not item.media:
        return []
    parts = media_parts(entry_of(item))
    return [data_url(part) or jsontext.dumps(part).decode() for _, part in parts]


def image_in(original: str) -> Image | None:
    """The image that a stored original is, if it is one of a type that providers take."""
    if original.startswith('{"type": "image'):  # `infold compact` stores the whole block.
        with suppress(ValueError):
            original = data_url(table(jsontext.loads(original.encode(errors="replace"))))
    found = _IMAGE_URL.fullmatch(original)
    if found is None or len(found[2]) % 4 != 0:  # A provider would refuse base64 that was cut short.
        return None
    return Image(found[1], found[2])


def can_be_returned(wire: Wire) -> bool:
    """Whether the unfold tool can show an image on this API."""
    return reply(wire, Call(), "", Image("image/png", "")) is not None


def reply(wire: Wire, call: Call, text: str, image: Image) -> Json | None:
    """A tool result that holds an image. None where an API takes none, or only some of its models do."""
    if wire.name == "messages":
        source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
        content = [{"type": "text", "text": text}, {"type": "image", "source": source}]
        return wire.reply(call, text, False) | {"content": content}
    if wire.name == "responses":
        output = [{"type": "input_text", "text": text}, {"type": "input_image", "image_url": image.url}]
        return wire.reply(call, text, False) | {"output": output}
    if wire.name == "interactions":
        result = [
            {"type": "text", "text": text},
            {"type": "image", "mime_type": image.media_type, "data": image.base64},
        ]
        return wire.reply(call, text, False) | {"result": result}
    if wire.name == "converse":  # boto3 takes bytes, and writes the base64 itself.
        picture = {"format": image.media_type.removeprefix("image/"), "source": {"bytes": b64decode(image.base64)}}
        return {"toolResult": {"toolUseId": call.id, "content": [{"text": text}, {"image": picture}]}}
    return None


def message_with(wire: Wire, images: list[Image]) -> Json:
    """A user's message that shows images, for the two APIs whose results cannot."""
    if wire.name == "gemini":
        parts = [{"inlineData": {"mimeType": image.media_type, "data": image.base64}} for image in images]
        return {"role": "user", "parts": parts}
    return {"role": "user", "content": [{"type": "image_url", "image_url": {"url": image.url}} for image in images]}


def media_parts(part: Json, path: Path = (), depth: int = _DEPTH) -> Iterator[tuple[Path, Json]]:
    """The images, documents and audio in an entry of the history, each with its path."""
    if _is_media(part):
        yield path, part
    elif depth > 0:
        wrapper = next((name for name in _RESULTS if table(part.get(name))), None)
        holder, path = (part[wrapper], (*path, wrapper)) if wrapper else (part, path)
        for name in HOLDERS:
            held = holder.get(name)
            if isinstance(held, dict):
                yield from media_parts(held, (*path, name), depth - 1)
            for index, inner in objects(held):
                yield from media_parts(inner, (*path, name, index), depth - 1)


def _is_media(part: Json) -> bool:
    if "type" not in part:
        return any(table(part.get(name)) for name in _MEDIA_FIELDS)
    return string(part["type"]).removeprefix("input_") in _MEDIA_TYPES


def data_url(part: Json) -> str:
    image = table(part.get("image"))  # As Converse has it.
    if data := string(table(image.get("source")).get("bytes")):
        return f"data:image/{image.get('format')};base64,{data}"
    holders: list[Any] = [part, *part.values()]
    for holder in map(table, holders):
        for value in holder.values():
            if isinstance(value, str) and value.startswith("data:"):
                return value
        media_type = holder.get("media_type") or holder.get("mimeType") or holder.get("mime_type")
        if media_type and string(holder.get("data")) and holder.get("type") != "text":
            # Gemini's SDKs write the URL-safe alphabet.
            data = holder["data"].replace("-", "+").replace("_", "/")
            return f"data:{media_type};base64,{data}"
    return ""
