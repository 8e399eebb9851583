"""Judges any tool's requests by the bytes that reach the provider: what must be fetched, is lost, or is rejected."""

import copy
import json
import re
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import signing

from infold.measure.replay import add_fetch

_MARKER = re.compile(r"\[infold \w+: |(<<ccr:|hash=)[0-9a-f]{6}")  # infold's, and Headroom's two.
_FETCHING_TOOLS = ("unfold", "headroom_retrieve")


class Audit:
    """A witness for a replay, which is shown the requests of one conversation after another."""

    def __init__(self):
        self._begin(None)

    def _begin(self, client):
        self.counts = Counter()
        self.reasons = Counter()  # Of the rejections.
        self._client = client
        self._provider = signing.Provider()
        self._messages = {}  # Each is parsed once, which also makes them quick to compare.
        self._signed = 0  # How many of the client's messages the provider has seen.

    def __call__(self, sent):
        if sent.client is not self._client:
            self._begin(sent.client)
        request = json.loads(sent.body)
        items = zip(sent.prompt.request.items, request["messages"], strict=True)
        request["messages"] = [self._messages.setdefault(item.raw, message) for item, message in items]
        self._adopt_earlier_replies()
        refusal = self._provider.refusal(request)
        self._provider.sign(request, reply_to(sent))
        self._signed = len(sent.client) + 1
        if sent.step.copied:
            return
        self.counts["requests"] += 1
        if refusal:
            self.counts["rejected"] += 1
            self.reasons[refusal.partition(":")[0]] += 1
        if sent.wanted:
            is_recoverable = all(_has_way_back(original, sent) for original in sent.wanted)
            self.counts["fetches" if is_recoverable else "lost"] += 1

    def _adopt_earlier_replies(self):
        """A transcript may hold replies with no call, carried over a compaction. Nothing binds their thinking."""
        for index in range(self._signed, len(self._client)):
            blocks = json.loads(self._client.message(index))["content"]
            thinking = [block for block in blocks if block["type"] == "thinking"]
            self._provider.sign({"model": signing.UNBOUND}, thinking)


def reply_to(sent):
    """The blocks that the model answers with, just as the client will send them back."""
    ahead = copy.deepcopy(sent.client)
    step, recorded = sent.step, sent.script.conversation.messages
    if sent.wanted:
        add_fetch(ahead, sent.wanted)
    elif step.index < len(recorded):
        ahead.add("assistant", recorded[step.index]["content"], step.index if step.thinking else None)
    else:
        return []
    return json.loads(ahead.message(len(sent.client)))["content"]


def _has_way_back(original, sent):
    """There must be a tool to fetch with, and a marker: in the result's place, or in the record that stands for it."""
    request = sent.prompt.request
    if not any(block.call.name in _FETCHING_TOOLS for block in request.tools.blocks):
        return False
    recorded = (block for item in sent.script.items for block in item.blocks)
    calls = {block.call.id for block in recorded if any(result.id == original.id for result in block.results)}
    blocks = [block for item in request.items for block in item.blocks]
    views = [result.text for block in blocks if block.call.id in calls for result in block.results]
    records = [block.text for block in blocks if block.text.startswith("[infold")]
    return any(_MARKER.search(text) for text in views + records)
