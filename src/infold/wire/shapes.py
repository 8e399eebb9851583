"""Tells a history in a shape that infold cannot read from one that merely has a kind of block that is new.

A wire format passes over what it does not know, so another library's messages would go through with nothing folded
and nothing said. The names given here are fixed words: they are logged and counted, and never quote a request.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from infold.wire import formats, jsontext
from infold.wire.base import Json, Wire, objects, string
from infold.wire.model import Item
from infold.wire.request import Request

NO_HISTORY = "no list of messages, or is not JSON"
UNKNOWN_ENCODING = "a content encoding that does not decode"

_NEWEST = 3  # A foreign history shows in any of its entries, so a request's last few are enough.
# The types of entry that are one word. All others in those APIs have an underscore, unlike LangChain's "human".
_ONE_WORD_TYPES = frozenset(
    {"message", "reasoning", "compaction", "program", "thought", "text", "image", "document", "audio", "video"}
)


def foreign_in(wire: Wire, entries: Iterable[Any]) -> str:
    """Names the first entry that is not in the wire's shape. Empty if there is none."""
    return next(filter(None, (_foreign(wire, entry) for entry in entries)), "")


def foreign_at_end(request: Request) -> str:
    """The same for a request that has been read, at next to no cost."""
    doubtful = [item.raw for item in request.items[-_NEWEST:] if _is_doubtful(item)]
    with suppress(ValueError):
        return foreign_in(request.wire, (jsontext.loads(raw) for raw in doubtful if raw.startswith(b"{")))
    return ""


def _is_doubtful(item: Item) -> bool:
    has_empty_result = any(block.kind == "result" and not block.results for block in item.blocks)
    return not item.blocks or has_empty_result or any(block.kind == "other" for block in item.blocks)


def _foreign(wire: Wire, entry: Any) -> str:
    if not isinstance(entry, dict):
        return "an entry that is not an object"
    if any("type" in part for _, part in objects(entry.get("parts"))):
        return "typed parts, as in the Vercel AI SDK's UI messages"
    if wire is formats.GEMINI:
        return "a message with content in place of parts" if "content" in entry else ""
    if "role" not in entry:
        return "" if wire.history == "input" and _is_step(entry) else "a message with no role"
    return next(filter(None, (_foreign_part(wire, part) for _, part in objects(entry.get("content")))), "")


def _is_step(entry: Json) -> bool:
    kind = string(entry.get("type"))
    is_reference = entry.keys() == {"id"}
    return "_" in kind or kind in _ONE_WORD_TYPES or is_reference


def _foreign_part(wire: Wire, part: Json) -> str:
    kind = string(part.get("type"))
    if kind.startswith("tool-"):
        return "the Vercel AI SDK's own message parts"
    if wire is formats.CONVERSE:
        return "a typed block among those of Converse" if kind else ""
    if not kind and not isinstance(part.get("text"), str):
        return "a block with no type"
    return ""
