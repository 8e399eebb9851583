"""The one place that makes a valid conversation out of records that may be partial, repeated or out of order."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

from infold.transcripts.model import Billing, Conversation, Json
from infold.wire.model import Charge, Usage

_NO_OPENING = "(The start of this conversation was not recorded.)"


@dataclass(slots=True)
class Turn:
    role: str
    time: float | None
    blocks: list[Json] = field(default_factory=list)
    calls: dict[str, tuple[Usage, Billing]] = field(default_factory=dict)  # Several where a result was not recorded.

    @property
    def usage(self) -> Usage | None:
        """That of its first call, whose prompt is the history before it."""
        return next((usage for usage, _ in self.calls.values()), None)

    @property
    def billing(self) -> Billing:
        calls = list(self.calls.values())
        if len(calls) < 2:
            return calls[0][1] if calls else Billing()
        charges: list[Charge] = []
        for usage, told in calls:
            charges += told.charges or [Charge("message", usage, told.model)]
        return replace(calls[0][1], charges=tuple(charges), thinking=sum(told.thinking for _, told in calls))


class Draft:
    """A conversation being read. `about` holds all but its messages."""

    def __init__(self, about: Conversation) -> None:
        self.about = about
        self.now: float | None = None  # The time of the record being read.
        self._turns: list[Turn] = []
        self._replies: dict[str, int] = {}  # The index of each reply's turn, by its key.
        self._open: dict[str, list[tuple[int, Json]]] = {}  # Unanswered calls and their turns, by the recorded id.
        self._ids: set[str] = set()
        self._current = -1  # The index of the reply being written.

    @property
    def last_reply(self) -> Turn | None:
        return self._turns[self._current] if self._current >= 0 else None

    def _turn(self, role: str) -> Turn:
        if not self._turns or self._turns[-1].role != role:
            self._turns.append(Turn(role, self.now))
        return self._turns[-1]

    def say(self, blocks: list[Json]) -> None:
        if blocks:
            turn = self._turn("user")
            turn.blocks += blocks
            turn.time = self.now or turn.time

    def instruct(self, text: str) -> None:
        """A system message. Once the model has answered, it is a reminder among the messages."""
        if text and self.last_reply:
            self.say([{"type": "text", "text": text}])
        elif text:
            self.about.system = f"{self.about.system}\n\n{text}" if self.about.system else text

    def reply(self, key: str = "") -> Turn:
        """The reply being written. Records with one key are one reply, even when results came between them."""
        if key not in self._replies or self._replies[key] != self._current:
            self._turn("assistant")
            self._current = len(self._turns) - 1
            if key:
                self._replies[key] = self._current
        return self._turns[self._current]

    def bill(self, usage: Usage, billing: Billing, key: str = "") -> None:
        """The usage of the reply being written. Records with one key tell of one call, and the last of them stands."""
        if self.last_reply:
            self.last_reply.calls[key or str(usage.prompt)] = usage, billing

    def call(self, id: str, name: str, arguments: Any) -> None:
        """A call in the reply being written. Ids may repeat or be blank: results then pair off in order."""
        block = {"type": "tool_use", "id": self._unique(id), "name": name or "unnamed", "input": _as_object(arguments)}
        self._turns[self._current].blocks.append(block)
        waiting = [entry for entry in self._open.get(id or name, ()) if entry[0] == self._current]
        self._open[id or name] = [*waiting, (self._current, block)]

    def _unique(self, id: str) -> str:
        if not id or id in self._ids:
            id = f"{id or 'call'}_{len(self._ids)}"
        while id in self._ids:
            id += "_"
        self._ids.add(id)
        return id

    def awaits(self, id: str) -> bool:
        return bool(self._open.get(id))

    def result(self, id: str, content: str | list[Json], failed: bool = False) -> None:
        """The answer to an open call, which is named by its id, or by its tool if it had none."""
        if not self.awaits(id):
            return
        at, call = self._open[id].pop(0)
        turn = self._turns[at + 1] if at + 1 < len(self._turns) else self._turn("user")
        block = {"type": "tool_result", "tool_use_id": call["id"], "content": content}
        turn.blocks.append(block | {"is_error": True} if failed else block)
        if turn is self._turns[-1]:
            turn.time = self.now or turn.time

    def finish(self) -> Iterator[Conversation]:
        """The conversation, if it has any message. Calls that were never answered are left out."""
        turns = self._valid_turns()
        if not turns:
            return
        called = dict.fromkeys(b["name"] for turn in turns for b in turn.blocks if b["type"] == "tool_use")
        yield replace(
            self.about,
            tools=self.about.tools or [{"name": name, "input_schema": {"type": "object"}} for name in called],
            messages=[{"role": turn.role, "content": turn.blocks} for turn in turns],
            times=_times(turns),
            usage=[turn.usage for turn in turns],
            billing=[turn.billing for turn in turns],
        )

    def _valid_turns(self) -> list[Turn]:
        answered = {b["tool_use_id"] for turn in self._turns for b in turn.blocks if b["type"] == "tool_result"}
        turns: list[Turn] = []
        unplaced: dict[str, tuple[Usage, Billing]] = {}  # A reply that is left out was still billed.
        for turn in self._turns:
            blocks = [block for block in turn.blocks if block["type"] != "tool_use" or block["id"] in answered]
            if blocks and turns and turns[-1].role == turn.role:
                turns[-1].blocks += blocks
                turns[-1].time = turn.time or turns[-1].time
            elif blocks:
                turns.append(replace(turn, blocks=blocks, calls={}))
            unplaced |= turn.calls
            if blocks and turn.role == "assistant":
                turns[-1].calls |= unplaced
                unplaced = {}
        for turn in turns:
            turn.blocks.sort(key=lambda block: block["type"] != "tool_result")
        if turns and turns[0].role != "user":
            turns.insert(0, Turn("user", turns[0].time, [{"type": "text", "text": _NO_OPENING}]))
        return turns


def _as_object(arguments: Any) -> Json:
    if arguments is None:
        return {}
    return arguments if isinstance(arguments, dict) else {"input": arguments}


def _times(turns: list[Turn]) -> list[float] | None:
    """They never go back. A turn with no time has that of the one before it."""
    known = [turn.time for turn in turns if turn.time is not None]
    if not known:
        return None
    return list(accumulate((turn.time or known[0] for turn in turns), max))
