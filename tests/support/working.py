"""An agent at work in front of the real engine, on Anthropic's API with signed thinking and a clock moved by hand."""

import json
from dataclasses import replace
from itertools import count

from infold import markers, settings
from infold.engine import Engine
from infold.measure.replay.cache import PromptCache
from infold.store import open_store
from infold.wire.formats import MESSAGES
from infold.wire.model import Answer
from support import samples, signing
from support.histories.client import UNFOLD, Conversation


class Work:
    """`sent` is what the provider last got, and `row` its row in the ledger."""

    def __init__(self, model=signing.BOUND, **flags):
        self.now, self.flags, self.thinks = 1.8e9, flags, True
        self.provider, self.cache, self.numbers = signing.Provider(), PromptCache(), count()
        self.chat = Conversation("chat", model)
        self.chat.say("Never touch the billing tables.")
        self.restart()

    def restart(self):
        chosen = settings.load(**self.flags)
        self.engine = Engine(chosen, open_store(chosen), clock=lambda: self.now)

    def prepare(self, after=5, options=None, **fields):
        self.now += after
        self.exchange = self.engine.prepare(MESSAGES, json.dumps(self.chat.request(**fields)).encode(), "", options)
        self.sent = json.loads(self.exchange.body)
        assert not self.engine.faults.counts
        return self.exchange

    def send(self, *reply, after=5, output=50, **fields):
        """Sends the conversation as it stands, and adds the model's reply to it."""
        self.prepare(after, **fields)
        self.answer(*reply, output=output)

    def answer(self, *reply, output=50):
        assert self.provider.refusal(self.sent) == ""
        thinking = [{"type": "thinking", "thinking": "", "signature": f"s{next(self.numbers)}"}] if self.thinks else []
        blocks = [*thinking, *reply]
        self.provider.sign(self.sent, blocks)
        answer = Answer(200)
        MESSAGES.hear({"type": "message", "id": f"m{next(self.numbers)}", "content": blocks}, answer)
        answer.usage = replace(self.cache.bill(self.exchange.body, self.now, {}), output=output)
        self.row = self.engine.answered(self.exchange, answer).row
        self.chat.add("assistant", *blocks)

    def call(self, tool, arguments, result, is_error=False, **more):
        id = f"call{next(self.numbers)}"
        self.send({"type": "tool_use", "id": id, "name": tool, "input": arguments}, **more)
        self.chat.add("user", {"type": "tool_result", "tool_use_id": id, "content": result, "is_error": is_error})

    def read(self, *files, **more):
        for n in files:
            self.call("Read", {"file_path": f"/src/part_{n}.py"}, source(n), **more)

    def chores(self, how_many=1, **more):
        for _ in range(how_many):
            self.call("Bash", {"command": f"./chore {next(self.numbers)}"}, "ok", **more)

    def unfold(self, id, result=None, **more):
        page = markers.unfolded(id, "line 1") + "\nsome text"
        self.call(UNFOLD["name"], {"id": id, "lines": "1"}, result or page, **more)

    def end_turn(self, words="Go on.", **more):
        self.send({"type": "text", "text": "That is done. Shall I go on?"}, **more)
        self.chat.say(words)

    @property
    def checkpoint(self):
        return self.exchange.plan.checkpoint

    @property
    def views(self):
        blocks = [block for message in self.sent["messages"] for block in message["content"]]
        return [block["content"] for block in blocks if block["type"] == "tool_result"]


def source(n):
    """About 1,800 tokens."""
    return samples.source(30, n)
