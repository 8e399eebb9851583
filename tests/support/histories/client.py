"""A conversation as a client keeps it. Its messages are never changed in place, so forks can share them."""

import io
from base64 import b64encode
from dataclasses import dataclass, field, replace
from functools import cache

from PIL import Image

import infold
from support import samples
from support.signing import BOUND

UNFOLD = infold.unfold_tool("anthropic") | {"name": "mcp__infold__unfold"}
SEARCH = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
TOOLS = [{"name": name, "input_schema": {"type": "object"}} for name in ("Bash", "Read")]
MORE_TOOLS = [{"name": f"tool_{n}", "description": "Does one thing well. " * 800} for n in range(3)]
DOCUMENT = {"type": "text", "text": samples.source(40, 9)}
MAX_IMAGE = "1000x500"
BREAKPOINT = {"cache_control": {"type": "ephemeral"}}


@dataclass(eq=False)
class Conversation:
    name: str
    model: str = BOUND
    system: str = "You are an agent."
    unfold: str = "listed"  # In `tools`. Or "deferred"; "dropped", which was deferred; or "absent".
    breakpoints: int = 2
    has_many_tools: bool = False  # Enough for infold to defer them.
    messages: list = field(default_factory=list)
    busy: bool = False  # Its call is in flight.

    def fork(self, name, **changes):
        return replace(self, name=name, busy=False, **changes)

    def add(self, role, *blocks):
        self.messages = [*self.messages, {"role": role, "content": list(blocks)}]

    def say(self, words, *attachments):
        """Adds to the last message if that is the user's, as clients do."""
        blocks = [*attachments, {"type": "text", "text": words}]
        if self.messages and self.messages[-1]["role"] == "user":
            *self.messages, last = self.messages
            self.add("user", *last["content"], *blocks)
        else:
            self.add("user", *blocks)

    def replies(self):
        """The index of each reply to a request that is still in the history: the messages before that index."""
        roles = [message["role"] for message in self.messages]
        return [at for at in range(1, len(roles)) if roles[at] == "assistant" and roles[at - 1] != "assistant"]

    def drop_thinking(self, before):
        self.messages = [*map(_without_thinking, self.messages[:before]), *self.messages[before:]]

    def tool_changes(self, before=None):
        changes = []
        for message in self.messages[:before]:
            for block in message["content"]:
                if block["type"] in ("tool_addition", "tool_removal"):
                    changes.append(block)
                changes += block.get("tool_changes", [])
        return changes

    def can_call_unfold(self):
        """A deferred tool is never searched for here, which would make it a part of the prefix."""
        changes = self.tool_changes()
        if changes:
            return changes[-1]["type"] == "tool_addition"
        return self.unfold == "listed"

    def request(self, **fields):
        """With up to four breakpoints: the last user message, the system prompt, the one before, and a tool."""
        tools, system, messages = list(TOOLS), [{"type": "text", "text": self.system}], list(self.messages)
        users = [at for at, message in enumerate(messages) if message["role"] == "user"]
        if self.breakpoints >= 2:
            system[0] = system[0] | BREAKPOINT
            messages[users[-1]] = _marked(messages[users[-1]])
        if self.breakpoints == 4 and len(users) > 1:
            tools[-1] = tools[-1] | BREAKPOINT
            messages[users[-2]] = _marked(messages[users[-2]])
        tools += _UNFOLD_TOOLS[self.unfold]
        if self.has_many_tools:
            tools += MORE_TOOLS
        return {"model": self.model, "max_tokens": 999, "system": system, "tools": tools, "messages": messages} | fields


_UNFOLD_TOOLS = {
    "listed": [UNFOLD],
    "deferred": [SEARCH, UNFOLD | {"defer_loading": True}],
    "dropped": [SEARCH],
    "absent": [],
}


def _marked(message):
    *blocks, last = message["content"]
    return message | {"content": [*blocks, last | BREAKPOINT]}


def _without_thinking(message):
    return message | {"content": [block for block in message["content"] if block["type"] != "thinking"]}


def some_work(pick):
    """A tool's name, its arguments and its result. There are few, so that results repeat and are referred to."""
    kind, n = pick.choice(["read", "read", "read", "log", "log", "rows", "chore"]), pick.randrange(6)
    if kind == "read":
        return "Read", {"file_path": f"/src/part_{n}.py"}, _source(n)
    if kind == "log":
        return "Bash", {"command": f"./serve {n}"}, _log(n)
    if kind == "rows":
        return "Bash", {"command": f"./list {n}"}, _rows(n)
    return "Bash", {"command": f"./chore {n}"}, "ok"


def some_image(pick):
    """There are few, so that they repeat. Only one is larger than MAX_IMAGE."""
    data = _png(pick.choice([1100, 1000, 999, 998]))
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}


def search_for(tool, id):
    """The blocks of the provider's own tool search."""
    found = {"tool_references": [{"type": "tool_reference", "tool_name": tool}]}
    return [
        {"type": "server_tool_use", "id": id, "name": SEARCH["name"], "input": {"query": tool}},
        {"type": "tool_search_tool_result", "tool_use_id": id, "content": found},
    ]


@cache
def _png(width):
    saved = io.BytesIO()
    Image.new("1", (width, 500)).save(saved, "PNG")
    return b64encode(saved.getvalue()).decode()


@cache
def _source(n):
    return samples.source(20 + 5 * n, n)


@cache
def _log(n):
    return "".join(f"2026-03-01 09:{i // 60:02}:{i % 60:02} INFO GET /shop/{n}/{i} in {i % 7} ms\n" for i in range(90))


@cache
def _rows(n):
    return samples.rows(30, n)
