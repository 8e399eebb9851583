"""A past conversation as the calls that were made, with what its transcript leaves out worked out from the usage."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median
from typing import Literal

from infold.measure.replay.needs import Needs
from infold.policy import models
from infold.policy.cache import LONG, SHORT
from infold.transcripts import Conversation
from infold.transcripts.model import Billing
from infold.wire import formats
from infold.wire.model import Item, Usage
from infold.wire.usage import OWN_CALLS

WIRE = formats.MESSAGES  # Every conversation is replayed in the one form that transcripts are read into.
_CLAUDE, _GPT = "claude-sonnet-4-5", "gpt-5.6"  # For a transcript that names no model.
_OPENAI_ID = re.compile(r"call_[A-Za-z0-9]{20,}")
_PACE = 10  # Seconds between calls, where no times were recorded.
_TELLING_RESULT = 1000  # Tokens. After a smaller one, the prompt's growth says little of the provider's tokenizer.
_CALL_FRAMING = 40  # Tokens of output for a call's name and the names of its arguments.

# What a transcript shows of Claude's cache. Other models cache with no breakpoints, which is "automatic".
CacheUse = Literal["automatic", "unrecorded", "none", "some"]


@dataclass(frozen=True, slots=True)
class Step:
    """One call to the model."""

    index: int  # Of its reply.
    time: float  # From the first call.
    model: str
    told: Usage | None  # As recorded.
    billing: Billing
    output: int
    thinking: int  # How much of the reply's output was thinking.
    lifetime: int = SHORT  # That the client asked Claude's cache for. 0 if it used none.
    copied: bool = False  # From the conversation that this one was forked from, where it was billed.


class Script:
    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.items = [WIRE.item(message) for message in conversation.messages]
        if conversation.all_sent and self.items[-1].role != "assistant":  # A call whose reply is unknown.
            self.items.append(WIRE.item({"role": "assistant", "content": []}))
        self.tools, self.system = WIRE.tools(conversation.tools), WIRE.system_item(conversation.system)
        self.needs = Needs((self.tools, self.system), self.items)
        self._told = dict(enumerate(conversation.usage))
        self._billing = dict(enumerate(conversation.billing))
        self._usual_model = conversation.model or _guessed_model(conversation)
        calls = self._calls()
        self.scale = self._tokenizer_ratio(calls)  # The provider's tokens for each of ours.
        steps = [self._step(number, index) for number, index in enumerate(calls)]
        self.cache_use = _cache_use(steps)
        self.steps = _with_lifetimes(steps, self.cache_use)
        by_model = Counter(step.model for step in self.steps)
        self.model = max(by_model, key=by_model.__getitem__, default=self._usual_model)

    def _calls(self) -> list[int]:
        """Where usage was recorded, a reply without any was carried over from before a compaction."""
        replies = [index for index, item in enumerate(self.items) if index and item.role == "assistant"]
        return [index for index in replies if self._told.get(index)] or replies

    def _tokenizer_ratio(self, calls: list[int]) -> float:
        ratios = []
        for index, following in pairwise(calls):
            before, after = self._told.get(index), self._told.get(following)
            added = sum(item.tokens for item in self.items[index + 1 : following])
            has_media = any(item.media for item in self.items[index:following])
            if before and after and added > _TELLING_RESULT and not has_media:
                reply = self.items[index].tokens
                thinking = max(0, before.output - reply)
                ratios.append((after.prompt - before.prompt - thinking) / (added + reply))
        return min(max(median(ratios), 1.0), 1.8) if ratios else 1.0

    def _step(self, number: int, index: int) -> Step:
        reply, times = self.items[index], self.conversation.times
        told, billing = self._told.get(index), self._billing.get(index, Billing())
        own_calls = [charge.usage for charge in billing.charges if charge.kind in OWN_CALLS]
        # Some clients record the output count of a stream's first event, which is far too small.
        later_output = sum(usage.output for usage in own_calls[1:])
        output = max(told.output if told else 0, reply.tokens - later_output)
        return Step(
            index=index,
            time=times[index - 1] - times[0] if times else _PACE * number,
            model=billing.model or self._usual_model,
            told=told,
            billing=billing,
            output=output,
            thinking=billing.thinking or max(0, output + later_output - self._visible(reply)),
        )

    def _visible(self, reply: Item) -> int:
        calls = sum(block.kind == "call" for block in reply.blocks)
        return round(self.scale * reply.tokens) + _CALL_FRAMING * calls


class Forks:
    """Finds the calls that a conversation copied from one that was replayed before it."""

    def __init__(self) -> None:
        self._seen: dict[int, float | None] = {}  # When each call was made.

    def mark_copies(self, script: Script) -> None:
        """A copy has its original's reply and usage. Claude Code keeps its time too, and Codex says that it forked."""
        conversation, made = script.conversation, {}
        for number, step in enumerate(script.steps):
            if step.told is None:
                continue
            call = hash((step.model, step.told, script.items[step.index].digest))
            made[call] = conversation.times[step.index] if conversation.times else None
            same_time = made[call] is not None and made[call] == self._seen.get(call)
            if same_time or (conversation.is_fork and call in self._seen):
                script.steps[number] = replace(step, copied=True)
        self._seen.update(made)


def _cache_use(steps: list[Step]) -> CacheUse:
    on_claude = [step for step in steps if models.of(step.model).caching == "breakpoints"]
    if not on_claude:
        return "automatic"
    told = [step.told for step in on_claude if step.told]
    if not told:
        return "unrecorded"
    return "some" if any(usage.prompt > usage.input for usage in told) else "none"


def _with_lifetimes(steps: list[Step], cache_use: CacheUse) -> list[Step]:
    """A call that wrote nothing says nothing, and has the lifetime of the last that did."""
    if cache_use == "none":
        return [replace(step, lifetime=0) for step in steps]
    if cache_use != "some":
        return steps
    wrote_long = any(step.told.write_long for step in steps if step.told)
    if not wrote_long and _outlived_a_long_pause(steps):
        return [replace(step, lifetime=LONG) for step in steps]  # Older clients did not record the lifetime.
    lifetime, found = SHORT, []
    for step in steps:
        if step.told and step.told.write + step.told.write_long:
            lifetime = LONG if step.told.write_long > step.told.write else SHORT
        found.append(replace(step, lifetime=lifetime))
    return found


def _outlived_a_long_pause(steps: list[Step]) -> bool:
    after_pauses = [step.told for before, step in pairwise(steps) if step.time - before.time > 2 * SHORT]
    hits = [told for told in after_pauses if told and told.read > 0.8 * told.prompt]
    return 2 * len(hits) > len(after_pauses)


def _guessed_model(conversation: Conversation) -> str:
    """Call ids show which provider made them, and with it how long the cache lasted."""
    ids = (block["id"] for message in conversation.messages for block in message["content"] if "input" in block)
    return _GPT if _OPENAI_ID.match(next(ids, "")) else _CLAUDE
