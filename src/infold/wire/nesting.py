"""The tools inside one entry of a tool list. A namespace holds several, and Codex nests more in a script tool."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from infold import tokens
from infold.wire import jsontext
from infold.wire.base import objects, string, table
from infold.wire.model import Call

_PLAIN_NAMESPACE = "functions"
_DECLARATION = re.compile(r"^### `(\w{1,200})`$", re.MULTILINE)
_NESTED_CALL = re.compile(r"\btools\.(\w{1,200})\(")


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    tokens: int
    namespace: str = ""


def members(definition: str) -> Iterator[Member]:
    """`definition` is the text of a tool's block. Nothing is yielded for an entry that is one plain tool."""
    if '"namespace"' not in definition and "### `" not in definition:
        return
    entry = table(jsontext.loads(definition.encode(errors="replace")))
    if entry.get("type") != "namespace":
        yield from _declared_in(string(entry.get("description")))
        return
    namespace = "" if entry.get("name") == _PLAIN_NAMESPACE else string(entry.get("name"))
    for _, tool in objects(entry.get("tools")):
        if tool.get("defer_loading"):
            continue
        nested = list(_declared_in(string(tool.get("description"))))
        own = tokens.count(jsontext.dumps(tool).decode()) - sum(member.tokens for member in nested)
        yield Member(string(tool.get("name")), max(0, own), namespace)
        yield from nested


def names_called(call: Call) -> list[str]:
    """The call's own tool, and those that its script calls."""
    return [call.name, *_NESTED_CALL.findall(string(call.arguments.get("input")))]


def _declared_in(description: str) -> Iterator[Member]:
    parts = _DECLARATION.split(description)
    for name, text in zip(parts[1::2], parts[2::2], strict=True):
        yield Member(name, tokens.count(text))
