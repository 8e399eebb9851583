"""Chooses points in past conversations, and finds what infold would have sent at each."""

import heapq
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from infold import transcripts
from infold.library import tool
from infold.measure.replay.client import Client, steps_of, unmarked
from infold.measure.replay.direct import bill_directly
from infold.measure.replay.provider import Provider
from infold.measure.replay.scratch import ScratchEngine
from infold.measure.replay.script import WIRE, Script
from infold.policy import prices
from infold.settings import Settings
from infold.transcripts import Conversation
from infold.wire.base import Json
from infold.wire.model import Answer, digest

_DRAWN_FOR_EACH = 4  # More are drawn than wanted, since at some infold changes nothing.
_JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


@dataclass(frozen=True)
class Point:
    """Both histories are requests in Anthropic's form, with no model and no limit."""

    source: str  # The transcript's path.
    reply: int  # Which of the conversation's messages the model is to write anew, from 1.
    model: str
    full: Json
    folded: Json
    full_tokens: int
    folded_tokens: int


@dataclass(frozen=True)
class Sample:
    points: list[Point]
    unchanged: int  # Points that were passed over, since both histories were the same.


class Playback(ScratchEngine):
    def __init__(self, settings: Settings) -> None:
        self._settings = replace(settings, store=None, tenant="", holdout=0, keep_warm=False)
        super().__init__(self._settings)

    def sample(self, conversations: Iterable[Conversation], count: int, model: str) -> Sample:
        """An empty `model` stands for the recorded ones. A larger `count` gives the same points and more."""
        drawn = heapq.nsmallest(count * _DRAWN_FOR_EACH, _candidates(conversations), key=lambda each: each[0])
        wanted: dict[int, set[int]] = defaultdict(set)
        for _, conversation, index in drawn:
            wanted[id(conversation)].add(index)
        played: dict[int, dict[int, Point]] = {}
        points: list[Point] = []
        unchanged = 0
        for _, conversation, index in drawn:
            key = id(conversation)
            if key not in played:
                played[key] = dict(self._play(conversation, wanted[key], model))
            point = played[key].get(index)
            if point and point.folded["messages"] == point.full["messages"]:
                unchanged += 1
            elif point:
                points.append(point)
            if len(points) == count:
                break
        return Sample(points, unchanged)

    def _play(self, conversation: Conversation, indexes: set[int], model: str) -> Iterator[tuple[int, Point]]:
        """Every call up to a point is played, since ageing and checkpoints depend on what went before."""
        script = Script(conversation)
        name = digest(conversation.id, str(conversation.path))
        direct = bill_directly(script, Client(script, name, model, can_unfold=False), prices.dollars)
        provider = Provider(script, direct.recording)
        client = Client(script, name, model, can_unfold=self._settings.mode != "lossless")
        start = self.next_start()
        for step in steps_of(script, client):
            if step.index > max(indexes):
                return
            self.now = start + step.time
            request = client.request()
            exchange = self.engine.prepare(WIRE, request)
            assert exchange, "a replayed request can always be read"
            usage = provider.charge(provider.see(exchange.body), self.now, step)
            awaits_tool = any(block.kind == "call" for block in script.items[step.index].blocks)
            self.engine.answered(exchange, Answer(200, replace(usage, output=step.output), True, awaits_tool))
            if step.index in indexes:
                full = _for_a_model(conversation, request, [])
                own_tools = [] if self._settings.mode == "lossless" else [tool.unfold_tool()]
                folded = _for_a_model(conversation, exchange.body, own_tools)
                sizes = exchange.tokens_before, exchange.tokens_after
                yield step.index, Point(str(conversation.path), step.index + 1, client.model, full, folded, *sizes)


def _candidates(conversations: Iterable[Conversation]) -> Iterator[tuple[str, Conversation, int]]:
    """Every reply that follows some tool result, with a lot that does not depend on the other transcripts."""
    for conversation in conversations:
        has_results = False
        for index, message in enumerate(conversation.messages):
            has_results |= any(block.get("type") == "tool_result" for block in message["content"])
            if has_results and message["role"] == "assistant":
                opening = transcripts.text_of(conversation.messages[0]["content"])[:200]
                yield digest(conversation.id, opening, str(index)), conversation, index


def _for_a_model(conversation: Conversation, body: bytes, own_tools: list[Json]) -> Json:
    """Without the stand-ins for thinking that a replay puts in, which no provider would accept."""
    messages = json.loads(body)["messages"]
    for message in messages:
        if isinstance(message["content"], list):
            kept = [block for block in message["content"] if block.get("type") != "thinking"]
            message["content"] = [unmarked(block) for block in kept]
    request = {"messages": messages, "tools": [*_tools_of(conversation), *own_tools]}
    if conversation.system:
        request["system"] = conversation.system
    return request


def _tools_of(conversation: Conversation) -> list[Json]:
    """Most transcripts hold no definitions. A tool's parameters are then those that its calls were seen to have."""
    seen: dict[str, Json] = defaultdict(dict)
    for message in conversation.messages:
        for block in message["content"]:
            if block.get("type") == "tool_use" and isinstance(block.get("input"), dict):
                seen[block["name"]] |= {name: _schema_of(value) for name, value in block["input"].items()}
    tools = {
        name: {"name": name, "input_schema": {"type": "object", "properties": each}} for name, each in seen.items()
    }
    for recorded in conversation.tools:
        if recorded.get("input_schema", {}).get("properties"):
            fields = ("name", "description", "input_schema")
            tools[recorded["name"]] = {field: recorded[field] for field in fields if field in recorded}
    return [definition for name, definition in tools.items() if name != tool.NAME]


def _schema_of(value: object) -> Json:
    if isinstance(value, list):
        return {"type": "array", "items": _schema_of(value[0]) if value else {}}
    kind = _JSON_TYPES.get(type(value))
    return {"type": kind} if kind else {}
