"""Where the bill goes. The parts of a `Bill` add up to the cost of the rows that it was given. No I/O.

A request's prompt is priced in its order: the prefix takes the tokens that were read first, and history the rest.
History's cost is shared among its kinds by their sizes. A rewrite is what a cache miss cost beyond a read.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace

from infold.measure import switches
from infold.measure.money import Amount, Receipt, Tariff
from infold.policy.ledger import Row
from infold.wire.model import Usage

PARTS = {
    "prefix": "Fixed prefix: system prompt, tools, skills and rules",
    "history:results": "History: tool results",
    "history:calls": "History: tool calls",
    "history:messages": "History: your messages and the client's reminders",
    "history:replies": "History: the model's replies",
    "history:thinking": "History: earlier thinking",
    "history:media": "History: images and documents",
    "history:records": "History: checkpoint records",
    "history:unrecorded": "History: what the transcript leaves out",
    "prompt": "Prompts whose make-up was not recorded",
    "thinking": "Thinking",
    "output": "Output",
    "rewrite:pause": "Rewrites: the cache expired in a pause",
    "rewrite:client": "Rewrites: the client changed its prefix",
    "rewrite:model": "Rewrites: the model changed",
    "rewrite:infold": "Rewrites: infold shortened history",
    "rewrite:unknown": "Rewrites: cause unknown",
    "further-calls": "Further calls, such as advisors' and compactions",
    "keep-warm": "Keep-warm calls",
}
_PIECE_NAMES = {
    "unrecorded": "What the transcript leaves out",
    "system": "System prompt",
    "skills": "Skill list",
    "mcp": "MCP server {}",
    "rules": "Rules file {}",
}
_IN_ORDER = ("read", "write_long", "write", "input")  # The tiers of a prompt, from its start to its end.


@dataclass(slots=True)
class Piece:
    """One piece of the prefix, over all the requests that carried it."""

    cost: Amount = field(default_factory=Amount)
    requests: int = 0
    tokens: int = 0
    uses: int = 0


@dataclass(frozen=True, slots=True)
class Part:
    """A line of the bill."""

    key: str
    name: str
    cost: Amount
    share: float


@dataclass(frozen=True, slots=True)
class PrefixLine:
    key: str  # As in `policy.makeup`.
    name: str
    client: str
    tokens: int  # In each request that carried it.
    requests: int
    uses: int | None  # None for what is not called: the system prompt and rules files.
    cost: Amount
    share: float  # Of the whole bill.
    switch: str  # For a piece that was never used: the client's setting that leaves it out, if it has one.


@dataclass(slots=True)
class Bill:
    """Holds only sums, so the bills of two periods can be added field by field."""

    parts: dict[str, Amount] = field(default_factory=lambda: defaultdict(Amount))  # By the keys of `PARTS`.
    pieces: dict[tuple[str, str], Piece] = field(default_factory=lambda: defaultdict(Piece))  # By client and piece.

    def add(self, row: Row, receipt: Receipt) -> None:
        if row.purpose == "keep-warm":
            self.parts["keep-warm"].include(receipt.cost)
            return
        for call, tariff in zip(receipt.calls[1:], receipt.tariffs[1:], strict=True):
            self.parts["further-calls"].include(tariff(call.usage))
        usage, tariff = receipt.calls[0].usage, receipt.tariffs[0]
        thinking = min(row.thinking, usage.output)
        if thinking:
            self.parts["thinking"].include(tariff(Usage(output=thinking)))
        self.parts["output"].include(tariff(Usage(output=usage.output - thinking)))
        prompt = Usage(usage.input, usage.read, usage.write, usage.write_long)
        if row.miss:
            prompt = as_if_hit(prompt, row.miss.tokens)
            self.parts[f"rewrite:{row.miss.cause}"].include(rewrite_cost(usage, row.miss.tokens, tariff))
        self._add_prompt(row, prompt, tariff)

    def include(self, other: "Bill") -> None:
        for key, amount in other.parts.items():
            self.parts[key].include(amount)
        for name, more in other.pieces.items():
            piece = self.pieces[name]
            piece.cost.include(more.cost)
            piece.requests += more.requests
            piece.tokens += more.tokens
            piece.uses += more.uses

    def lines(self) -> list[Part]:
        """In the order of `PARTS`, without those that cost nothing."""
        present = {key: self.parts[key] for key in PARTS if key in self.parts and self.parts[key].weighted}
        return [Part(key, PARTS[key], amount, self._share(amount)) for key, amount in present.items()]

    def prefix_lines(self) -> list[PrefixLine]:
        """The dearest first."""
        lines = [self._line(client, key, piece) for (client, key), piece in self.pieces.items() if piece.requests]
        return sorted(lines, key=lambda line: -line.share)

    def _add_prompt(self, row: Row, prompt: Usage, tariff: Tariff) -> None:
        fixed, history = sum(row.prefix.values()), sum(row.history.values())
        if not fixed + history:
            self.parts["prompt"].include(tariff(prompt))
            return
        # The make-up is in infold's count of tokens, and the usage in the provider's.
        scale = prompt.prompt / (fixed + history)
        front = tariff(_first(prompt, round(fixed * scale)))
        self.parts["prefix"].include(front)
        for key, tokens in row.prefix.items():
            piece = self.pieces[row.client, key]
            piece.cost.include(front, tokens / fixed)
            piece.requests += 1
            piece.tokens += round(tokens * scale)
        for key in row.used:
            self.pieces[row.client, key].uses += 1
        rest = tariff(prompt) - front
        for kind, tokens in row.history.items():
            self.parts[f"history:{kind}"].include(rest, tokens / history)

    def _line(self, client: str, key: str, piece: Piece) -> PrefixLine:
        kind, _, name = key.partition(":")
        uses = piece.uses if switches.can_be_used(key) else None
        return PrefixLine(
            key=key,
            name=_PIECE_NAMES.get(kind, "Tool {}").format(name),
            client=client,
            tokens=round(piece.tokens / piece.requests),
            requests=piece.requests,
            uses=uses,
            cost=piece.cost,
            share=self._share(piece.cost),
            switch=switches.advice(client, [key]) if uses == 0 else "",
        )

    def _share(self, amount: Amount) -> float:
        """By dollars, which then leave out any model of unknown price. With no dollars at all, by weighted tokens."""
        dollars = sum(part.dollars or 0 for part in self.parts.values())
        if dollars:
            return (amount.dollars or 0) / dollars
        weighted = sum(part.weighted or 0 for part in self.parts.values())
        return (amount.weighted or 0) / weighted if weighted else 0


def as_if_hit(usage: Usage, missed: int) -> Usage:
    """The usage had so many more tokens been read from the cache."""
    moved = _first(replace(usage, read=0), missed)
    return Usage(
        input=usage.input - moved.input,
        read=usage.read + moved.prompt,
        write=usage.write - moved.write,
        write_long=usage.write_long - moved.write_long,
        output=usage.output,
    )


def rewrite_cost(usage: Usage, missed: int, tariff: Tariff) -> Amount:
    return tariff(usage) - tariff(as_if_hit(usage, missed))


def _first(usage: Usage, tokens: int) -> Usage:
    """The first so many tokens of a prompt, by tier."""
    taken = {}
    for tier in _IN_ORDER:
        taken[tier] = min(tokens, getattr(usage, tier))
        tokens -= taken[tier]
    return Usage(**taken)
