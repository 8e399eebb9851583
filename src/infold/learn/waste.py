"""What a finding cost: its needless output, the model calls it added, and carrying that output to the end.

A model call is shared among the tool calls of its reply. No token is charged to two findings.
"""

import json
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

from infold import tokens
from infold.learn.finding import Finding
from infold.learn.steps import Step
from infold.policy import prices
from infold.transcripts import Conversation, text_of


@dataclass(frozen=True, slots=True)
class Waste:
    output: int = 0  # Tokens of needless results, and of the replies that asked for them.
    resent: int = 0  # Tokens of context that the extra model calls read.
    carried: int = 0  # Tokens of that output, read again by later model calls.
    model_calls: float = 0
    dollars: float | None = 0  # None if any of it is on a model whose price is unknown.
    weighted: float = 0  # The cost in tokens of plain input, which is known for any model.

    @property
    def tokens(self) -> int:
        return self.output + self.resent + self.carried

    def __add__(self, other: "Waste") -> "Waste":
        dollars = None
        if self.dollars is not None and other.dollars is not None:
            dollars = self.dollars + other.dollars
        return Waste(
            self.output + other.output,
            self.resent + other.resent,
            self.carried + other.carried,
            self.model_calls + other.model_calls,
            dollars,
            self.weighted + other.weighted,
        )


class Meter:
    def __init__(self, conversation: Conversation, steps: list[Step], findings: list[Finding]) -> None:
        self._conversation = conversation
        self._prices = prices.dollars(conversation.model) if conversation.model else None
        self._calls_in = Counter(step.at for step in steps)
        self._spare_in = Counter(step.at for finding in findings if not finding.needed_calls for step in finding.wasted)
        reported = [usage for usage in conversation.usage if usage]
        self._is_cached = not reported or any(usage.read or usage.write for usage in reported)

    def measure(self, finding: Finding) -> Waste:
        return sum((self._of_step(step, share, finding) for step, share in finding.wasted.items()), Waste())

    def _of_step(self, step: Step, share: float, finding: Finding) -> Waste:
        part = 0 if finding.needed_calls else 1 / self._calls_in[step.at]  # Of the model call that made it.
        usage = self._conversation.usage[step.at]
        reply = _size(self._conversation.messages[step.at]) * part
        written = max(reply, usage.output * part) if usage else reply  # Reported output also counts thinking.
        result = step.tokens * share
        resent = part * self._context(step.at) if part else 0
        # The first later call writes the output to the cache, and the others read it there.
        later_reads = max(self._needed_from[step.at + 1] - 1, 0)
        carried = (reply + result) * later_reads

        def cost(price: prices.Prices) -> float:
            first, again = (price.write, price.read) if self._is_cached else (price.input, price.input)
            return written * price.output + (reply + result) * first + (resent + carried) * again

        dollars = cost(self._prices) if self._prices else None
        weighted = cost(prices.weights(self._conversation.model))
        return Waste(round(written + result), round(resent), round(carried), part, dollars, weighted)

    def _context(self, at: int) -> int:
        usage = self._conversation.usage[at]
        return usage.prompt if usage else self._shown_before[at]

    @cached_property
    def _needed_from(self) -> list[float]:
        """For each message, the model calls from it on, less the spare ones, which are charged as resent context."""
        messages = self._conversation.messages
        needed = [0.0] * (len(messages) + 1)
        for at in reversed(range(len(messages))):
            needed[at] = needed[at + 1]
            if messages[at]["role"] == "assistant":
                needed[at] += 1 - self._spare_in[at] / max(self._calls_in[at], 1)
        return needed

    @cached_property
    def _shown_before(self) -> list[int]:
        """For transcripts without usage: the tokens that they show before each message."""
        opening = tokens.count(self._conversation.system + json.dumps(self._conversation.tools))
        return list(accumulate(map(_size, self._conversation.messages), initial=opening))


def _size(message: dict[str, Any]) -> int:
    return sum(tokens.count(_text(block)) for block in message["content"])


def _text(block: dict[str, Any]) -> str:
    if "input" in block:
        return json.dumps(block["input"], ensure_ascii=False)
    return text_of(block.get("content", [block]))
