"""A model of the provider's prompt cache, for one conversation. It bills the bytes that it is sent.

An entry is written at each breakpoint and lasts for the breakpoint's lifetime from its last use. A request reads the
longest live entry that it repeats and that one of its breakpoints can reach, and writes the rest.
"""

from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate, pairwise

from infold.policy import media
from infold.policy.cache import LONG, rule_for
from infold.wire.formats import MESSAGES
from infold.wire.model import Block, Usage
from infold.wire.request import Request, read

_SMALLEST = 1024  # Tokens. A shorter prefix is not cached.
HEAD = -1  # The place of the tools and system prompt among the messages' indexes.


class PromptCache:
    def __init__(self) -> None:
        self._model = ""
        self._blocks: list[Block] = []
        self._entries: dict[int, tuple[float, float]] = {}  # By the count of blocks: last use, and lifetime.

    def bill(self, body: bytes, now: float, unrecorded: Mapping[int, int]) -> Usage:
        """`unrecorded` is the tokens that the provider was sent and the transcript lacks, by the message's index."""
        request = read(MESSAGES, body)
        assert request, "replay writes only requests that can be read"
        if self._model != request.model:
            self._model, self._entries = request.model, {}
        rule, (blocks, ends) = rule_for(request), _laid_out(request, unrecorded)
        pairs = zip(self._blocks, blocks, strict=False)
        changed = (at for at, (old, new) in enumerate(pairs) if old is not new and old.digest != new.digest)
        same = next(changed, min(len(blocks), len(self._blocks)))
        live = {count: entry for count, entry in self._entries.items() if now - entry[0] <= entry[1]}
        marks = {at + 1: block.ttl for at, block in enumerate(blocks) if block.ttl}
        if rule.any_prefix:
            hit = min(same, max(live, default=0))
        else:
            repeated = sorted((count for count in live if count <= same), reverse=True)
            hit = next((count for count in repeated if _reached(blocks, count, list(marks), rule.look_back)), 0)
        self._blocks, self._entries = blocks, {count: entry for count, entry in live.items() if count <= same}
        if hit in self._entries:
            self._entries[hit] = now, self._entries[hit][1]
        done, written = hit, {False: 0, True: 0}
        for count, ttl in marks.items():
            if ends[count] >= _SMALLEST:
                self._entries[count] = now, ttl if rule.look_back else rule.lifetime
                written[ttl >= LONG] += max(0, ends[count] - ends[done])
                done = max(done, count)
        if rule.any_prefix:  # Such caches charge nothing for a write.
            return Usage(ends[-1] - ends[hit], ends[hit])
        return Usage(ends[-1] - ends[done], ends[hit], written[False], written[True])


def _laid_out(request: Request, unrecorded: Mapping[int, int]) -> tuple[list[Block], list[int]]:
    """The blocks in the order of the prompt, and the tokens in each count of them."""
    blocks = [*request.tools.blocks, *request.system.blocks]
    extra = {0: unrecorded.get(HEAD, 0)}
    for index, item in enumerate(request.items):
        if item.media or index in unrecorded:
            pictures = sum(media.tokens(each, request.wire.provider, request.model) for each in item.media)
            extra[len(blocks)] = extra.get(len(blocks), 0) + pictures + unrecorded.get(index, 0)
        blocks += item.blocks
    sizes = [block.tokens for block in blocks] + [0]
    for at, tokens in extra.items():
        sizes[at] += tokens
    return blocks, [0, *accumulate(sizes)]


def _reached(blocks: list[Block], count: int, marks: list[int], look_back: int | None) -> bool:
    """Whether the next breakpoint looks back so far. Calls in a row are one step, and so are their results."""
    if (after := bisect_right(marks, count - 1)) == len(marks):
        return False
    if look_back is None or marks[after] - count <= look_back:
        return True
    kinds = [block.kind for block in blocks[count - 1 : marks[after]]]
    return sum(kind != before or kind not in ("call", "result") for before, kind in pairwise(kinds)) <= look_back
