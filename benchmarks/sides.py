"""One replay for any tool, which sees only the bytes that reach the provider: bill, cache misses and retention."""

import json
import tempfile
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from infold.engine import Engine
from infold.measure.probes import probe
from infold.measure.replay import FETCH_OUTPUT, add_fetch, steps_of
from infold.measure.replay.client import Client
from infold.measure.replay.direct import bill_directly
from infold.measure.replay.provider import Provider
from infold.measure.replay.script import WIRE, Script
from infold.policy.ledger import cost
from infold.policy.prices import dollars, weights
from infold.settings import Settings
from infold.store import open_store
from infold.wire.request import read


class Direct:
    async def send(self, body, now, reply):
        return body


class InProcess:
    """infold's engine on a clock that skips the pauses, which a separate process cannot be given."""

    def __init__(self, home):
        self.now, settings = 0.0, Settings(home=home)
        self.engine = Engine(settings, open_store(settings), clock=lambda: self.now)

    async def send(self, body, now, reply):
        self.now = now
        return self.engine.answered(self.engine.prepare(WIRE, body), None).body


@asynccontextmanager
async def in_process():
    with tempfile.TemporaryDirectory() as home:
        tool = InProcess(Path(home))
        yield tool
        tool.engine.store.close()


def reply_to(step, conversation):
    return [block for message in conversation.messages[step.index : step.index + 1] for block in message["content"]]


def results_of(body):
    blocks = (block for item in read(WIRE, body).items for block in item.blocks if block.results)
    return {block.call.id: block.results for block in blocks}


def _marked(body, sent, fetched):
    originals, views = results_of(body), results_of(sent)
    changed = {
        result.id: (result, "".join(view.text for view in views.get(call, ())))
        for call, results in originals.items()
        for result in results
        if result.id not in fetched and all(view.text != result.text for view in views.get(call, ()))
    }
    return [result for result, view in changed.values() if "[infold" in view and "unfold" in view.lower()]


async def play(tool, conversations, model, can_unfold=True, greedy=False, recording=None):
    """`greedy` is an agent that unfolds every marker that says it can. `recording` gets each last request."""
    score = Counter()
    for number, conversation in enumerate(conversations):
        script, fetched, before, then = Script(conversation), set(), 0, 0
        direct = bill_directly(script, Client(script, str(number), model, False), dollars)
        provider = Provider(script, direct.recording)
        client = Client(script, str(number), model, can_unfold and not isinstance(tool, Direct))
        for step in steps_of(script, client):
            while True:
                body, now = client.request(), number * 1e6 + step.time
                sent = await tool.send(body, now, reply_to(step, conversation))
                prompt = provider.see(sent)
                wanted = (
                    _marked(body, sent, fetched) if greedy else script.needs.unmet(step.index, prompt.request.items)
                )
                wanted = [result for result in wanted if result.id not in fetched]
                usage = replace(provider.charge(prompt, now), output=FETCH_OUTPUT if wanted else step.output)
                score.update(bill=cost(usage, weights(model)), fetches=bool(wanted), calls=not wanted)
                if usage.read < 0.9 * min(before, usage.prompt):
                    score["pause" if now - then > step.lifetime else "edit"] += 1
                before, then = usage.read + usage.write + usage.write_long, now
                if not wanted:
                    break
                fetched.update(result.id for result in wanted)
                add_fetch(client, wanted)
        if recording and script.steps:
            sides = {"original_messages": body, "compressed_messages": sent}
            event = {name: json.loads(side)["messages"] for name, side in sides.items()}
            sizes = [sum(item.tokens for item in read(WIRE, side).items) for side in (body, sent)]
            print(json.dumps(event | {"tokens_before": sizes[0], "tokens_after": sizes[1]}), file=recording)
    return score


async def compare(tool, conversations, model, can_unfold):
    with tempfile.TemporaryDirectory() as folder:
        with (file := Path(folder, "events.jsonl")).open("w", encoding="utf-8") as recording:
            score = await play(tool, conversations, model, can_unfold, recording=recording)
        return score, probe(file)["by_ratio"]
