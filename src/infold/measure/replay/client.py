"""Writes each request of a script as coding agents do: with a breakpoint on the system prompt and one at the end."""

from collections.abc import Iterator

from infold import markers
from infold.folders.unfold.unfolding import PAGE_TOKENS
from infold.library import tool
from infold.measure.replay.script import Script, Step
from infold.policy import models
from infold.policy.cache import SHORT
from infold.transcripts.model import Json
from infold.wire import jsontext
from infold.wire.base import cache_control
from infold.wire.model import Result


class Client:
    """Holds one run's history. An empty `model` leaves each call on the one that it was recorded with."""

    def __init__(self, script: Script, name: str, model: str, can_unfold: bool) -> None:
        self._chosen_model = model
        self.model, self.lifetime = model or script.model, SHORT
        self._name = name
        self._tools = [unmarked(each) for each in script.conversation.tools]
        if can_unfold:
            self._tools.append(tool.unfold_tool())
        # The name keeps two conversations that open alike from being taken for one.
        self._system = {"type": "text", "text": f"{name}\n{script.conversation.system}"}
        self._history: list[bytes] = []
        self._last: list[Json] = []

    def __len__(self) -> int:
        return len(self._history)

    def turn_to(self, step: Step) -> None:
        self.model, self.lifetime = self._chosen_model or step.model, step.lifetime

    def add(self, role: str, blocks: list[Json], thought: int | None = None) -> None:
        """`thought` numbers the reply's thinking, if it had any. On a model that binds thinking, every reply has."""
        self._last = [unmarked(block) for block in blocks]
        if role == "assistant" and (thought is not None or models.of(self.model).binds_thinking):
            signature = f"{self._name}-{len(self._history)}"
            self._last.insert(0, {"type": "thinking", "thinking": label(thought), "signature": signature})
        self._history.append(jsontext.dumps({"role": role, "content": self._last}))

    def message(self, index: int) -> bytes:
        return self._history[index]

    def request(self) -> bytes:
        mark = {"cache_control": cache_control(self.lifetime)} if self.lifetime else {}
        fields = {"model": self.model, "max_tokens": 1, "tools": self._tools, "system": [self._system | mark]}
        head = jsontext.dumps(fields | {"messages": []}).removesuffix(b"]}")
        last = jsontext.dumps({"role": "user", "content": [*self._last[:-1], self._last[-1] | mark]})
        return b"".join([head, b",".join([*self._history[:-1], last]), b"]}"])


def label(thought: int | None) -> str:
    """The text of a thinking block, by which the provider's model knows its size."""
    return "" if thought is None else str(thought)


def steps_of(script: Script, client: Client) -> Iterator[Step]:
    """Brings the client's history up to each call in turn."""
    thinking = {step.index for step in script.steps if step.thinking}
    done = 0
    for step in script.steps:
        for index in range(done, step.index):
            message = script.conversation.messages[index]
            client.add(message["role"], message["content"], index if index in thinking else None)
        client.turn_to(step)
        done = step.index
        yield step


def add_fetch(client: Client, originals: list[Result]) -> None:
    """The model is taken to ask for each original whole, which costs the most, and gets its first page."""
    by_call = {f"unfold_{len(client)}_{original.id}": original for original in originals}
    calls = [
        {"type": "tool_use", "id": id, "name": tool.NAME, "input": {"id": each.id}} for id, each in by_call.items()
    ]
    client.add("assistant", calls)
    client.add(
        "user", [{"type": "tool_result", "tool_use_id": id, "content": _page(each)} for id, each in by_call.items()]
    )


def _page(original: Result) -> str:
    length = len(original.text) * PAGE_TOKENS // max(original.tokens, 1)
    return f"{markers.unfolded(original.id, 'all lines')}\n{original.text[:length]}"


def unmarked(block: Json) -> Json:
    """Without its cache breakpoint."""
    return {key: value for key, value in block.items() if key != "cache_control"}
