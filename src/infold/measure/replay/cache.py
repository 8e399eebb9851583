"""A model of the provider's prompt cache, for one conversation. It bills the bytes that it is sent.

An entry is written at each breakpoint and lasts for the breakpoint's lifetime from its last use. A request reads the
longest live entry that it repeats and that one of its breakpoints can reach, and writes the rest.
"""

from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate, pairwise

from infold.policy import media
from infold.policy.cache import LONG, Rule, rule_for
from infold.wire.formats import MESSAGES
from infold.wire.model import Block, Usage
from infold.wire.reader import Reader
from infold.wire.request import Request

_SMALLEST = 1024  # Tokens. A shorter prefix is not cached.
HEAD = "head"  # Stands for the tools and system prompt among the digests of blocks.


@dataclass(frozen=True, slots=True)
class Prompt:
    """A request as the provider sees it."""

    request: Request
    blocks: list[Block]
    ends: list[int]  # The tokens in each count of blocks.

    @classmethod
    def of(cls, body: bytes, reader: Reader, unrecorded: Mapping[str, int], scale: float = 1) -> "Prompt":
        """`unrecorded` is the tokens that the provider was sent and the transcript lacks, by the digest of a block."""
        request = reader.read(MESSAGES, body)
        assert request, "replay writes only requests that can be read"
        blocks = [block for item in (request.tools, request.system, *request.items) for block in item.blocks]
        sizes = [round(block.tokens * scale) + unrecorded.get(block.digest, 0) for block in blocks]
        sizes[0] += unrecorded.get(HEAD, 0)
        for at, block in enumerate(blocks):
            if block.media:
                sizes[at] += sum(media.tokens(each, request.wire.provider, request.model) for each in block.media)
        return cls(request, blocks, [0, *accumulate(sizes)])

    @property
    def tokens(self) -> int:
        return max(self.ends[-1], self.head)

    @property
    def head(self) -> int:
        return self.ends[len(self.request.tools.blocks) + len(self.request.system.blocks)]


class PromptCache:
    def __init__(self) -> None:
        self._reader = Reader()
        self._model = ""
        self._blocks: list[Block] = []
        self._entries: dict[int, tuple[float, float]] = {}  # By the count of blocks: last use, and lifetime.

    def bill(self, body: bytes, now: float, unrecorded: Mapping[str, int]) -> Usage:
        return self.charge(Prompt.of(body, self._reader, unrecorded), now)

    def charge(self, prompt: Prompt, now: float, never_expired: bool = False) -> Usage:
        rule = rule_for(prompt.request)
        marks = {at + 1: block.ttl for at, block in enumerate(prompt.blocks) if block.ttl}
        hit = self._look_up(prompt, rule, list(marks), None if never_expired else now)
        if hit in self._entries:
            self._entries[hit] = now, self._entries[hit][1]
        read = cached = min(max(0, prompt.ends[hit]), prompt.tokens)
        short = long = 0
        for count, ttl in marks.items():
            if prompt.ends[count] < _SMALLEST:
                continue
            self._entries[count] = now, ttl if rule.look_back else rule.lifetime
            written = max(0, min(prompt.ends[count], prompt.tokens) - cached)
            cached += written
            if ttl >= LONG and rule.look_back:
                long += written
            else:
                short += written
        if rule.any_prefix:  # Such caches charge nothing for a write.
            return Usage(prompt.tokens - read, read)
        return Usage(prompt.tokens - cached, read, short, long)

    def _look_up(self, prompt: Prompt, rule: Rule, marks: list[int], now: float | None) -> int:
        """How many blocks are read. Entries that have expired, or that the prompt does not repeat, are forgotten."""
        if self._model != prompt.request.model:
            self._model, self._entries = prompt.request.model, {}
        same = _shared_start(self._blocks, prompt.blocks)
        live = {count: (used, ttl) for count, (used, ttl) in self._entries.items() if now is None or now - used <= ttl}
        self._blocks = prompt.blocks
        self._entries = {count: entry for count, entry in live.items() if count <= same}
        if rule.any_prefix:
            return min(same, max(live, default=0))
        longest_first = sorted(self._entries, reverse=True)
        return next((count for count in longest_first if _reached(prompt.blocks, count, marks, rule.look_back)), 0)


def _shared_start(before: list[Block], after: list[Block]) -> int:
    for at, (old, new) in enumerate(zip(before, after, strict=False)):
        if old is not new and old.digest != new.digest:
            return at
    return min(len(before), len(after))


def _reached(blocks: list[Block], count: int, marks: list[int], look_back: int | None) -> bool:
    """Whether the next breakpoint looks back so far. Calls in a row are one step, and so are their results."""
    after = bisect_right(marks, count - 1)
    if after == len(marks):
        return False
    if look_back is None or marks[after] - count <= look_back:
        return True
    kinds = [block.kind for block in blocks[count - 1 : marks[after]]]
    return sum(kind != before or kind not in ("call", "result") for before, kind in pairwise(kinds)) <= look_back
