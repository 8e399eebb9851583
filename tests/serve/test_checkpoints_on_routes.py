"""Checkpoints on Converse and Interactions, after a refusal, and behind a history past the provider's limit."""

import json

import pytest
from aiohttp import web
from botocore.session import Session
from botocore.validate import validate_parameters
from support.dialects import CONVERSE, INTERACTIONS, MESSAGES, Step
from support.loopback import proxying
from support.samples import source

import infold
from infold import markers
from infold.runtime import limits

STEPS = [
    Step(f"# part {n}\n" + source().replace("order", f"item{n}x"), "Read", {"file_path": f"p{n}.py"}, thinking=True)
    for n in range(40)
]
FLAGS = {"mode": "checkpoint", "context_budget": 20_000}


def billing(provider, dialect, refuses=lambda body: False):
    async def answer(request):
        body = provider.received[-1].body
        if refuses(body):
            return web.json_response({"error": {"message": "No."}}, status=400)
        return web.json_response(dialect.reply(fresh=100, read=len(body) // 4))

    provider.handler = answer


def has_record(body):
    return b"# part 0" not in body


async def play_until(rig, dialect, condition):
    for count in range(1, len(STEPS)):
        assert (await rig.post(dialect.path, dialect.request(*STEPS[:count]))).status == 200
        if condition():
            return count
    raise AssertionError("no checkpoint was made")


@pytest.mark.parametrize("dialect", [CONVERSE, INTERACTIONS], ids=lambda dialect: dialect.name)
async def test_a_checkpoint_is_in_the_apis_own_form_and_the_next_request_extends_it(provider, dialect):
    billing(provider, dialect)
    async with proxying(provider, **FLAGS) as rig:
        count = await play_until(rig, dialect, lambda: has_record(provider.received[-1].body))
        await rig.post(dialect.path, dialect.request(*STEPS[: count + 1]))
        assert not rig.proxy.engine.faults.counts
    first, second = (got.json for got in provider.received[-2:])
    history = "messages" if dialect is CONVERSE else "input"
    record = first[history][0]["content"][0]["text"]
    assert second[history][0]["content"][0]["text"] == record and len(second[history]) > len(first[history])
    assert "item0x" in infold.unfold(markers.ids_in(record)[0], query="item0x")
    if dialect is CONVERSE:
        shape = Session().get_service_model("bedrock-runtime").operation_model("Converse").input_shape
        for body in first, second:
            validate_parameters(body | {"modelId": dialect.model}, shape)
            assert "cachePoint" in body["messages"][-1]["content"][-1]
    else:
        assert first["input"][0]["type"] == "user_input"


async def test_a_checkpoint_that_is_refused_is_withdrawn_before_the_client_hears_of_it(provider):
    billing(provider, MESSAGES, refuses=has_record)
    async with proxying(provider, **FLAGS) as rig:
        count = await play_until(rig, MESSAGES, lambda: any(has_record(got.body) for got in provider.received))
        assert [row.status for row in await rig.rows()] == [200] * (count - 1) + [400, 200]


async def test_behind_a_checkpoint_the_clients_history_may_pass_the_providers_limit(provider, monkeypatch, caplog):
    sizes = [len(json.dumps(MESSAGES.request(*STEPS[:count]))) for count in (20, 36)]
    monkeypatch.setitem(limits._BY_PROVIDER, "anthropic", sizes[0])
    monkeypatch.setattr(limits, "LARGEST", sizes[1])
    billing(provider, MESSAGES)
    async with proxying(provider, **FLAGS) as rig:
        for count in range(1, 37):
            assert (await rig.post(MESSAGES.path, MESSAGES.request(*STEPS[:count]))).status == 200
        refused = await rig.post(MESSAGES.path, MESSAGES.request(*STEPS[:37]))
    assert max(len(got.body) for got in provider.received) < sizes[0]
    assert caplog.text.count("Compact it in the client") == 1
    assert refused.status == 413 and b"compact the conversation" in refused.data
