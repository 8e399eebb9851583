"""Keeps each run out of the prompt cache of every other.

A provider caches by prefix, and all runs of an agent begin alike. So each run's own tag is put at the very start of
what the provider reads: in the first tool's description and in the system prompt, or else in the first message. The
tag is the same throughout a run, whose own cache and signed thinking therefore hold.
"""

import json
import secrets
from collections.abc import Iterator
from typing import Any

from infold.wire.base import Json, Wire, objects, table
from infold.wire.chatform import INSTRUCTING

Place = tuple[Json, str]  # An object, and the name of its member that holds a text.

_TOOL_LISTS = ("tools", "functionDeclarations", "function_declarations")
_TEXT_HOLDERS = ("text", "content", "parts")


class Tagger:
    def __init__(self) -> None:
        # Digits come to the same number of tokens in every run.
        self.tag = f"[run {secrets.randbelow(10**9):09}] "
        self._tagged_tools: set[str] = set()

    def tagged(self, wire: Wire, body: bytes) -> bytes:
        """`body` is a request that the wire can read."""
        whole = json.loads(body)
        request = next((whole[name] for name in wire.envelopes if isinstance(whole.get(name), dict)), whole)
        for holder, name in self._places(wire, request):
            holder[name] = self.tag + holder[name]
        return json.dumps(whole, separators=(",", ":")).encode()

    def _places(self, wire: Wire, request: Json) -> list[Place]:
        history = [entry for _, entry in objects(request.get(wire.history))]
        tool = self._first_tool([request, *history])
        system = _system_texts(wire, request, history)
        places = tool + system[:1]
        if wire.provider == "anthropic":
            # Tools come first here. The first blocks of the system prompt name the client, and the provider reads them.
            places = tool or system[-1:]
        if places or wire.traits(request).follows:
            return places
        return list(_texts(request, wire.history))[:1]

    def _first_tool(self, holders: list[Json]) -> list[Place]:
        """A tool keeps its tag if the list is reordered, since rewording a tool would break signed thinking."""
        tools = [tool for holder in holders for tool in _described_tools(holder)]
        known = [tool for tool in tools if str(tool.get("name")) in self._tagged_tools]
        chosen = (known or tools)[:1]
        self._tagged_tools.update(str(tool.get("name")) for tool in chosen)
        return [(tool, "description") for tool in chosen]


def _described_tools(holder: Json) -> Iterator[Json]:
    for name in _TOOL_LISTS:
        for _, entry in objects(holder.get(name)):
            tool = table(entry.get("function")) or entry
            if entry.get("defer_loading"):
                continue
            if isinstance(tool.get("description"), str):
                yield tool
            yield from _described_tools(tool)


def _system_texts(wire: Wire, request: Json, history: list[Json]) -> list[Place]:
    places = [place for name in wire.system for place in _texts(request, name)]
    # Codex lists its tools in an entry of their own, ahead of its instructions.
    first = next((entry for entry in history if "content" in entry), {})
    if not places and first.get("role") in INSTRUCTING:
        return list(_texts(first, "content"))
    return places


def _texts(holder: Json, name: str) -> Iterator[Place]:
    value: Any = holder.get(name)
    if isinstance(value, str) and value:
        yield holder, name
    for _, part in objects(value if isinstance(value, list) else [value]):
        for inner in _TEXT_HOLDERS:
            yield from _texts(part, inner)
