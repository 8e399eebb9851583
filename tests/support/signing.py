"""A stand-in for Anthropic's Messages API that checks signed thinking.

A signature covers the tools, the system prompt and the messages before its block. It leaves out cache settings,
deferred tools, the order of tools and keys, and earlier thinking. Only models that bind thinking sign or check.

| Change | Verdict |
|---|---|
| Anything that a signature covers differs | Refused |
| The oldest run of thinking goes, or the newest, or all | Accepted |
| Thinking goes from the middle, or is put back | Refused |
| The turn whose call is being answered loses its thinking | Refused, on Gemini 3 too |
| A compaction block stands in for the oldest messages, and the rest is unchanged | Accepted |
| A call is parted from its result, or there are more than four breakpoints | Refused, on any model |
"""

import json
from dataclasses import dataclass

BOUND = "claude-opus-5-6"
UNBOUND = "claude-sonnet-4-5"
GEMINI = "gemini-3-pro-preview"  # Its signatures cover no history.
MOST_BREAKPOINTS = 4


@dataclass(frozen=True)
class Prefix:
    """What stands before a thinking block."""

    head: tuple  # The tools and the system prompt.
    messages: tuple
    thinking: tuple  # The signatures of the earlier blocks.


class Provider:
    def __init__(self):
        self._signed = {}  # What each signature covers. None if the model did not bind it.
        self._thought_before = {}  # The signature in the turn that made each call.
        self._compactions = set()

    def sign(self, request, reply):
        """Notes that the blocks of `reply` were produced over `request`."""
        signature = None
        for block in reply:
            if block["type"] == "thinking":
                signature = block["signature"]
                self._signed[signature] = _prefix(request) if request["model"] == BOUND else None
            elif block["type"] == "tool_use":
                self._thought_before[block["id"]] = signature
            elif block["type"] == "compaction":
                self._compactions.add(block["signature"])

    def refusal(self, request):
        """Why the request gets a 400, or "" if it is accepted."""
        refusal = _unpaired(request["messages"]) or _bad_breakpoints(request)
        if not refusal and request["model"] in (BOUND, GEMINI):
            refusal = self._lost_in_mid_round(request["messages"])
        if not refusal and request["model"] == BOUND:
            refusal = self._unsigned(request)
        return refusal

    def _lost_in_mid_round(self, messages):
        replies = [message for message in messages if message["role"] == "assistant"]
        if not replies:
            return ""
        kept = _values(replies[-1], "thinking", "signature")
        for id in _values(replies[-1], "tool_use", "id"):
            signature = self._thought_before.get(id)
            if signature and signature not in kept:
                return f"thinking was dropped in mid-round: before {id}"
        return ""

    def _unsigned(self, request):
        whole = _prefix(request)
        earlier, start = [], 0
        for index, message in enumerate(request["messages"]):
            if self._compactions.intersection(_values(message, "compaction", "signature")):
                start = index + 1
            for signature in _values(message, "thinking", "signature"):
                now = Prefix(whole.head, whole.messages[start:index], tuple(earlier))
                refusal = self._mismatch(signature, now, start)
                if refusal:
                    return refusal
                earlier.append(signature)
        return ""

    def _mismatch(self, signature, now, start):
        """`start` is the index of the first message after the compaction block, or 0 if there is none."""
        if signature not in self._signed:
            return f"a signature is not ours: {signature}"
        then = self._signed[signature]
        if then is None:
            return ""
        if now.head != then.head:
            return f"the tools or the system prompt changed: before {signature}"
        signed = _last(then.messages, len(now.messages)) if start else then.messages
        if len(signed) != len(now.messages):
            return f"messages came or went: before {signature}"
        for index, (was, message) in enumerate(zip(signed, now.messages, strict=True), start):
            if was != message:
                return f"a message changed: number {index}, before {signature}"
        if now.thinking != _last(then.thinking, len(now.thinking)):
            return f"thinking went from the middle, or was put back: before {signature}"
        return ""


def blocks_of(content):
    """A string is the same as one text block."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _values(message, kind, field):
    return [block[field] for block in blocks_of(message["content"]) if block["type"] == kind]


def _last(entries, count):
    return entries[max(0, len(entries) - count) :]


def _covered(blocks):
    kept = [block for block in blocks if block.get("type") != "thinking"]
    return [{name: value for name, value in block.items() if name != "cache_control"} for block in kept]


def _prefix(request):
    loaded = [tool for tool in request.get("tools", []) if not tool.get("defer_loading")]
    tools = sorted(json.dumps(tool, sort_keys=True) for tool in _covered(loaded))
    head = tools, _covered(blocks_of(request.get("system", [])))
    messages, thinking = [], []
    for message in request["messages"]:
        messages.append((message["role"], _covered(blocks_of(message["content"]))))
        thinking += _values(message, "thinking", "signature")
    return Prefix(head, tuple(messages), tuple(thinking))


def _unpaired(messages):
    awaited = []
    for index, message in enumerate(messages):
        leading = blocks_of(message["content"])[: len(awaited)]
        answered = _values(message, "tool_result", "tool_use_id")
        if sorted(answered) != sorted(awaited) or any(block["type"] != "tool_result" for block in leading):
            return f"calls and results are not paired: in message {index}"
        awaited = _values(message, "tool_use", "id")
    return "calls and results are not paired: at the end" if awaited else ""


def _bad_breakpoints(request):
    positions = [*request.get("tools", []), *blocks_of(request.get("system", []))]
    for message in request["messages"]:
        positions += blocks_of(message["content"])
    marked = [each for each in [*positions, request] if "cache_control" in each]
    if len(marked) > MOST_BREAKPOINTS:
        return f"too many breakpoints: {len(marked)}"
    if any(each.get("type") == "thinking" or each.get("defer_loading") for each in marked):
        return "a breakpoint is misplaced: on thinking or a deferred tool"
    are_long = [each["cache_control"].get("ttl") == "1h" for each in marked]
    if are_long != sorted(are_long, reverse=True):
        return "a breakpoint is misplaced: a long lifetime follows a short one"
    return ""
