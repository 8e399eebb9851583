"""The parts of a message that a view can stand in for as a whole: images, documents and large texts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from infold import tokens
from infold.wire import jsontext
from infold.wire.attachments import HOLDERS, Image, data_url, image_in, media_parts
from infold.wire.base import COUNTED_CHARACTERS, Json, Wire, entry_of, objects, string, table
from infold.wire.jsontext import Path
from infold.wire.media import Media
from infold.wire.model import Block, Item, Result

_LARGE_TEXT = 4000  # Characters.
_REMINDER = "<system-reminder>"
_WHOLE_PART = Block("other")
# Gemini's results can hold files but no text.
_NO_PLACE_FOR_TEXT = {"functionResponse", "function_response"}


@dataclass(frozen=True, eq=False)
class Attachment(Result):
    """An image, a document or a large text, which is a whole part of a message. `path` leads to that part."""

    kind: Literal["image", "document", "text"] = "image"
    size: int = 0  # Tokens.
    part: Json = field(default_factory=dict)
    text_part: Json = field(default_factory=dict)  # An empty one, in the API's shape.

    @property
    def tokens(self) -> int:
        return self.size

    def holding(self, view: bytes) -> bytes:
        if view.startswith(b'"data:image/') and (smaller := image_in(jsontext.loads(view))):
            return jsontext.dumps(_with_image(self.part, smaller))
        breakpoint = {name: value for name, value in self.part.items() if name == "cache_control"}
        return jsontext.dumps(self.text_part | {"text": jsontext.loads(view)} | breakpoint)


def attachments_in(wire: Wire, item: Item, tokens_of: Callable[[Media], int]) -> list[tuple[Block, Attachment]]:
    """Those of a result or a user's message that a text could stand in for, each with its block."""
    has_large_text = len(item.blocks) > 1 and len(item.raw) > _LARGE_TEXT and item.role == "user"
    has_document = any(block.kind == "other" for block in item.blocks)
    if item.role not in ("user", "tool") or not (item.media or has_large_text or has_document):
        return []
    entry = entry_of(item)
    text_part = next(part for name in HOLDERS for _, part in objects(wire.user_message("").get(name)))
    measured = iter([(block, each) for block in item.blocks for each in block.media])
    found = []
    for path, part in media_parts(entry):
        source = table(part.get("source"))
        if source.get("type") in ("text", "content"):
            block, text = _WHOLE_PART, string(source.get("data"))
            size = tokens.count(text[:COUNTED_CHARACTERS])
            kind: Literal["image", "document"] = "document"
        else:
            block, each = next(measured, (_WHOLE_PART, Media()))
            text, size = data_url(part), tokens_of(each)
            kind = "image" if text.startswith("data:image/") else "document"
        is_among_parts = bool(path) and isinstance(path[-1], int) and not _NO_PLACE_FOR_TEXT.intersection(path)
        if text and is_among_parts and not part.get("citations"):  # Citations count documents by their place.
            found.append((block, Attachment(text, path, kind=kind, size=size, part=part, text_part=text_part)))
    for path, part in _large_texts(entry) if has_large_text else ():
        text = part["text"]
        attachment = Attachment(text, path, kind="text", size=tokens.count(text), part=part, text_part=text_part)
        found.append((_WHOLE_PART, attachment))
    return found


def _large_texts(entry: Json) -> Iterator[tuple[Path, Json]]:
    """A message's shortest text is taken for what the user typed, however large it is. A reminder is not."""
    for name in HOLDERS:
        texts = [(index, part) for index, part in objects(entry.get(name)) if string(part.get("text"))]
        texts = [(index, part) for index, part in texts if not part["text"].lstrip().startswith(_REMINDER)]
        texts.sort(key=lambda each: len(each[1]["text"]))
        for index, part in texts[1:]:
            if len(part["text"]) >= _LARGE_TEXT:
                yield (name, index), part


def _with_image(value: Any, image: Image) -> Any:
    """The same part, with another image wherever it holds or describes one."""
    if isinstance(value, str):
        return image.url if value.startswith("data:") else value
    if not isinstance(value, dict):
        return value
    changed = {name: _with_image(entry, image) for name, entry in value.items()}
    changed |= dict.fromkeys(value.keys() & {"data", "bytes"}, image.base64)
    changed |= dict.fromkeys(value.keys() & {"media_type", "mimeType", "mime_type"}, image.media_type)
    return changed | dict.fromkeys(value.keys() & {"format"}, image.media_type.removeprefix("image/"))
