"""The provider as a recording shows it: the model of its cache, corrected by the usage that was recorded.

The conversation is first billed as the client sent it. That pass sizes what the transcript leaves out, and finds where
the real cache did better or worse than its rules. Every scenario then meets the same luck at the same call.
"""

from collections import Counter
from dataclasses import dataclass, field, replace

from infold.measure.replay.cache import HEAD, Prompt, PromptCache
from infold.measure.replay.client import label
from infold.measure.replay.script import Script, Step
from infold.policy import models
from infold.policy.cache import LONG, rule_for
from infold.wire.model import Usage
from infold.wire.reader import Reader

_AGENT_PROMPT = 10_000  # Tokens. Coding agents' system prompts and tools run from 7,000 to 17,000.
_HIT = 0.8  # A call that read this share of the prompt before it found the cache alive.


@dataclass(frozen=True, slots=True)
class _Luck:
    """One call without infold: what the cache's rules predict, and what was recorded."""

    modelled: Usage
    head: int
    told: Usage
    alive: bool  # Whether the cache is known not to have expired.


@dataclass(slots=True)
class Recording:
    """What the pass without infold has learned."""

    unrecorded: Counter[str] = field(default_factory=Counter)  # Tokens, as `Prompt.of` takes them.
    luck: dict[int, _Luck] = field(default_factory=dict)  # By the index of the reply.
    reader: Reader = field(default_factory=Reader)  # Knows the messages, which each scenario sends again.


class Provider:
    def __init__(self, script: Script, recording: Recording) -> None:
        self._script, self._recording = script, recording
        self._cache = PromptCache()
        self._previous: Step | None = None

    def see(self, body: bytes) -> Prompt:
        return Prompt.of(body, self._recording.reader, self._recording.unrecorded, self._script.scale)

    def charge(self, prompt: Prompt, now: float, step: Step | None = None) -> Usage:
        """`step` is the recorded call whose place this request takes. A call that infold caused has none."""
        if self._script.cache_use == "none" and rule_for(prompt.request).look_back:
            # Coding agents ask for Claude's cache themselves, so the provider did not offer it. Asking again is no use.
            return Usage(input=prompt.tokens)
        luck = self._recording.luck.get(step.index) if step else None
        usage = self._cache.charge(prompt, now, never_expired=bool(luck and luck.alive))
        return _corrected(usage, prompt, luck) if luck else usage

    def learn(self, body: bytes, step: Step) -> tuple[Prompt, Usage]:
        """Bills the next call as the client sent it."""
        previous, self._previous = self._previous, step
        prompt = self.see(body)
        if self._size(prompt, step, previous):
            prompt = self.see(body)
        caching = models.of(prompt.request.model).caching
        if step.told is None or caching != models.of(step.model).caching:  # Then only the rules can tell.
            return prompt, self._cache.charge(prompt, step.time)
        before = previous.told.prompt if previous and previous.told else step.told.prompt
        # With no stated lifetime, every miss is put down to luck.
        alive = caching == "any-prefix" or step.told.read >= _HIT * min(before, step.told.prompt)
        modelled = self._cache.charge(prompt, step.time, never_expired=alive)
        luck = self._recording.luck[step.index] = _Luck(modelled, prompt.head, step.told, alive)
        return prompt, _corrected(modelled, prompt, luck)

    def _size(self, prompt: Prompt, step: Step, previous: Step | None) -> bool:
        """Gives the difference from the recorded size to the last reply, so that it goes when that reply does."""
        unrecorded = self._recording.unrecorded
        if step.told is None:
            if previous is None and not self._script.conversation.system:
                unrecorded[HEAD] = _AGENT_PROMPT
            return previous is None
        missing = step.told.prompt - prompt.ends[-1]
        if previous is None:
            unrecorded[HEAD] = max(0, missing)
            return True
        reply = prompt.request.items[previous.index].blocks
        if reply[0].kind == "thinking" and reply[0].text == label(previous.index):
            unrecorded[reply[0].digest] = min(previous.thinking, max(0, missing))
            missing -= unrecorded[reply[0].digest]
        # A reply such as "Done." can stand in the prompt several times.
        copies = sum(block.digest == reply[-1].digest for block in prompt.blocks)
        unrecorded[reply[-1].digest] += missing // copies
        return True


def _corrected(usage: Usage, prompt: Prompt, luck: _Luck) -> Usage:
    read = min(usage.prompt, _read(usage, prompt.head, luck))
    unread, told = usage.prompt - read, luck.told
    rule = rule_for(prompt.request)
    if rule.look_back is None:  # Whether such a provider charges for writes shows only in its usage.
        written = unread * (told.write + told.write_long) // max(1, told.prompt - told.read)
        is_long = told.write_long > told.write
    else:
        # The real client left this much after its last breakpoint.
        unmarked = max(0, told.input - luck.modelled.input)
        written = max(0, unread - usage.input - unmarked)
        is_long = rule.lifetime >= LONG
    corrected = Usage(input=unread - written, read=read)
    return replace(corrected, write_long=written) if is_long else replace(corrected, write=written)


def _read(usage: Usage, head: int, luck: _Luck) -> int:
    """History that infold has shortened is lost, or kept, in the same proportion as the recorded history was."""
    recorded, expected = luck.told.read, luck.modelled.read
    if recorded < expected:
        if recorded <= luck.head or usage.read <= head:
            return min(recorded, usage.read)
        return head + (usage.read - head) * (recorded - luck.head) // (expected - luck.head)
    # Other conversations keep the front warm, and a resumed one finds its earlier history cached.
    read = max(usage.read, head if recorded >= luck.head else recorded)
    sure = max(expected, luck.head)
    if recorded > sure:
        rest = max(1, luck.modelled.prompt - sure)
        read += (recorded - sure) * min(usage.prompt - read, rest) // rest
    return read
