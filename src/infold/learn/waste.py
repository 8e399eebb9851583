"""What a finding cost: its needless output, the model calls it added, and carrying that output to the end.

A model call is shared among the tool calls of its reply. No token is charged to two findings.
"""

import json
from collections import Counter
from dataclasses import dataclass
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
        return Waste(
            self.output + other.output,
            self.resent + other.resent,
            self.carried + other.carried,
            self.model_calls + other.model_calls,
            None if self.dollars is None or other.dollars is None else self.dollars + other.dollars,
            self.weighted + other.weighted,
        )


class Meter:
    def __init__(self, conversation: Conversation, steps: list[Step], findings: list[Finding]) -> None:
        self._conversation = conversation
        self._prices = prices.dollars(conversation.model) if conversation.model else None
        self._calls_in = Counter(step.at for step in steps)
        spare = Counter(step.at for finding in findings if not finding.needed_calls for step in finding.wasted)
        needed = [
            (message["role"] == "assistant") * (1 - spare[at] / max(self._calls_in[at], 1))
            for at, message in enumerate(conversation.messages)
        ]
        self._needed_from = list(accumulate(reversed([*needed, 0.0])))[::-1]
        reported = [usage for usage in conversation.usage if usage]
        self._is_cached = not reported or any(usage.read or usage.write for usage in reported)
        self._sizes: list[int] = []

    def measure(self, finding: Finding) -> Waste:
        return sum((self._of_step(step, share, finding) for step, share in finding.wasted.items()), Waste())

    def _of_step(self, step: Step, share: float, finding: Finding) -> Waste:
        part = 0 if finding.needed_calls else 1 / self._calls_in[step.at]
        usage = self._conversation.usage[step.at]
        reply = _size(self._conversation.messages[step.at]) * part
        written = max(reply, usage.output * part if usage else 0)  # Reported output also counts thinking.
        result = step.tokens * share
        resent = part * (usage.prompt if usage else self._context(step.at)) if part else 0
        carried = (reply + result) * max(self._needed_from[step.at + 1] - 1, 0)

        def cost(price: prices.Prices) -> float:
            first, again = (price.write, price.read) if self._is_cached else (price.input, price.input)
            return written * price.output + (reply + result) * first + (resent + carried) * again

        dollars = cost(self._prices) if self._prices else None
        weighted = cost(prices.weights(self._conversation.model))
        return Waste(round(written + result), round(resent), round(carried), part, dollars, weighted)

    def _context(self, at: int) -> int:
        """For transcripts without usage: the tokens that they show before a reply."""
        if not self._sizes:
            opening = tokens.count(self._conversation.system + json.dumps(self._conversation.tools))
            self._sizes = list(accumulate(map(_size, self._conversation.messages), initial=opening))
        return self._sizes[at]


def _size(message: dict[str, Any]) -> int:
    return sum(
        tokens.count(
            json.dumps(block["input"], ensure_ascii=False)
            if "input" in block
            else text_of(block.get("content", [block]))
        )
        for block in message["content"]
    )
