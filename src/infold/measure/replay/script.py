"""Turns a past conversation into the requests that its client sent, filling in what transcripts leave out."""

import re
from dataclasses import dataclass
from itertools import pairwise

from infold.library import tool
from infold.measure.replay.cache import HEAD
from infold.measure.replay.needs import needs
from infold.policy.cache import LONG, SHORT
from infold.policy.models import binds_thinking
from infold.transcripts import Conversation
from infold.transcripts.model import Json
from infold.wire import breakpoints, formats, jsontext

WIRE = formats.MESSAGES  # Every conversation is replayed in the one form that transcripts are read into.
_CLAUDE, _GPT = "claude-sonnet-4-5", "gpt-5.6"  # For a transcript that names no model.
_OPENAI_ID = re.compile(r"call_[A-Za-z0-9]{20,}")
_AGENT_PROMPT = 10_000  # Tokens. Coding agents' system prompts and tools run from 7,000 to 17,000.
_PACE = 10  # Seconds between calls, where no times were recorded.
_THINKING = {"type": "thinking", "thinking": "", "signature": "signed"}


@dataclass(frozen=True, slots=True)
class Step:
    """One call to the model."""

    index: int  # Of its reply.
    time: float  # From the first call.
    output: int
    unrecorded: int  # Tokens by which the recorded prompt grew beyond what the transcript shows.


class Script:
    def __init__(self, conversation: Conversation) -> None:
        self.conversation, self.model = conversation, conversation.model or _guessed_model(conversation)
        self.items = [WIRE.item(message) for message in conversation.messages]
        times, usage = conversation.times, conversation.usage or [None] * len(self.items)
        if conversation.all_sent and self.items[-1].role != "assistant":  # A call whose reply is unknown.
            self.items.append(WIRE.item({"role": "assistant", "content": []}))
            usage = [*usage, None]
        head = WIRE.tools(conversation.tools), WIRE.system_item(conversation.system)
        self.needs = needs(head, self.items)
        self.steps: list[Step] = []
        size = sum(item.tokens for item in head)
        self.unrecorded_head = 0 if conversation.system or any(usage) else _AGENT_PROMPT
        for index, item in enumerate(self.items):
            if item.role == "assistant" and index:
                told = usage[index]
                extra = max(0, told.prompt - size) if told else 0
                time = times[index - 1] - times[0] if times else _PACE * len(self.steps)
                self.steps.append(Step(index, time, max(item.tokens, told.output if told else 0), extra))
                size += extra
            size += item.tokens
        # A prefix that outlived a longer pause shows that the client had asked for the long lifetime.
        self.has_long_lifetime = "claude" in self.model and any(
            step.time - before.time > 2 * SHORT and (told := usage[step.index]) and told.read > 0.8 * told.prompt
            for before, step in pairwise(self.steps)
        )


class Client:
    """Holds one run's history, and writes each request as coding agents do: a breakpoint on the prompt and the end."""

    def __init__(self, script: Script, name: str, model: str, can_unfold: bool) -> None:
        self.unrecorded = {HEAD: script.unrecorded_head}
        self._thinks = binds_thinking("anthropic" if "claude" in model else "openai", model)
        self._mark = {"cache_control": jsontext.loads(breakpoints.control(LONG if script.has_long_lifetime else SHORT))}
        conversation = script.conversation
        tools = [*map(_unmarked, conversation.tools), *[tool.unfold_tool()] * can_unfold]
        # The name keeps two conversations that open alike from being taken for one.
        system = {"type": "text", "text": f"{name}\n{conversation.system}"} | self._mark
        head = {"model": model, "max_tokens": 1, "tools": tools, "system": [system], "messages": []}
        self._head = jsontext.dumps(head).removesuffix(b"]}")
        self._history: list[bytes] = []
        self._last = b""

    def add(self, role: str, blocks: list[Json]) -> None:
        blocks = [_THINKING] * (self._thinks and role == "assistant") + list(map(_unmarked, blocks))
        self._history.append(jsontext.dumps({"role": role, "content": blocks}))
        if role != "assistant":
            self._last = jsontext.dumps({"role": role, "content": [*blocks[:-1], blocks[-1] | self._mark]})

    def grow(self, tokens: int) -> None:
        """What the first request lacks is the client's own prompt."""
        at = HEAD if len(self._history) == 1 else len(self._history) - 1
        if tokens:
            self.unrecorded[at] = self.unrecorded.get(at, 0) + tokens

    def request(self) -> bytes:
        return b"".join([self._head, b",".join([*self._history[:-1], self._last]), b"]}"])


def _unmarked(block: Json) -> Json:
    return {key: value for key, value in block.items() if key != "cache_control"}


def _guessed_model(conversation: Conversation) -> str:
    """Call ids show which provider made them, and with it how long the cache lasted."""
    ids = (block["id"] for message in conversation.messages for block in message["content"] if "input" in block)
    return _GPT if _OPENAI_ID.match(next(ids, "")) else _CLAUDE
