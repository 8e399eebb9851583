"""The conformance kit's canaries outlast twenty checkpoints through the real proxy."""

import json

import pytest
from aiohttp import web
from support.dialects import CHAT, MESSAGES
from support.loopback import proxying

import infold
from infold import markers
from infold.compaction import conversation
from infold.measure.conformance import script
from infold.measure.conformance.agents import IdealAgent
from infold.measure.conformance.canaries import built_in

ROUNDS = 20
BUDGET = 20_000


def bulky_turn(round, form):
    """A request whose first call is past the budget by itself, so that each round needs a checkpoint."""
    source = "\n".join(f"def step_{round}_{n}(rows): return rows[{n}:]" for n in range(2200))
    call = {"path": f"src/part_{round}.py", "content": source}
    writing = script.exchange(form, "Here it is.", f"write_{round}", "write_file", call, "Written.")
    return [
        {"role": "user", "content": f"Write part {round}."},
        *writing,
        {"role": "assistant", "content": "Done."},
    ]


@pytest.mark.parametrize(("form", "dialect"), [("anthropic", MESSAGES), ("openai", CHAT)], ids=["messages", "chat"])
async def test_every_canary_survives_each_of_twenty_checkpoints(provider, form, dialect):
    async def bill_by_size(request):
        return web.json_response(dialect.reply(fresh=len(provider.received[-1].body) // 3, read=0))

    provider.handler = bill_by_size
    canaries = built_in(0)
    history, _ = script.plant(script.session(0, 6000, form), canaries, 0)
    record_ids = []
    async with proxying(provider, mode="checkpoint", context_budget=BUDGET) as rig:
        for round in range(ROUNDS):
            history += [*bulky_turn(round, form), *script.session(round + 1, 1, form)]
            body = dialect.request() | {"messages": [*history, {"role": "user", "content": "Go on."}]}
            assert (await rig.post(dialect.path, body)).status == 200

            sent = json.loads(provider.received.pop().body)["messages"]
            record, *kept = [message for message in sent if message["role"] != "system"]
            record_ids.append(markers.ids_in(conversation.transcript([record]))[0])
            assert not list(conversation.faults(sent))
            assert conversation.size(sent) < BUDGET
            assert not any(IdealAgent().failures(canaries, conversation.transcript(sent)))
            # Without the record, only the two that were withdrawn pass.
            assert IdealAgent().failures(canaries, conversation.transcript(kept)).count({}) == 2
    assert len(set(record_ids)) == ROUNDS
    assert "def step_0_1234(rows)" in infold.unfold(record_ids[-1], query="step_0_1234")
