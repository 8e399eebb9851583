"""Checkpoints on every wire format, by each way into infold."""

import json

import anthropic
import pytest
from aiohttp import web
from support.dialects import MESSAGES, Step, results_in
from support.loopback import proxying
from support.samples import source

import infold
from infold import markers

STEPS = [Step(source(30, n), "Read", {"file_path": f"part_{n}.py"}) for n in range(14)]
ASK = "Never touch the billing tables."
FLAGS = {"mode": "checkpoint", "context_budget": 8000}


@pytest.fixture
def in_checkpoint_mode(monkeypatch):
    for name, value in FLAGS.items():
        monkeypatch.setenv(f"INFOLD_{name.upper()}", str(value))


def assert_has_record(dialect, body):
    text = json.dumps(body)
    assert results_in(dialect, body) == [step.result for step in STEPS[-3:]]
    assert ASK in text and "step_2_7" not in text
    assert "def step_2_7(" in infold.unfold(markers.ids_in(text)[0], query="step_2_7")


async def test_through_the_proxy_and_the_next_request_extends_it(provider, dialect):
    async with proxying(provider, **FLAGS) as rig:
        await rig.post(dialect.path, dialect.request(*STEPS, ask=ASK))
        first = provider.received[-1].json
        assert_has_record(dialect, first)
        assert "You are an agent." in json.dumps(first)
    async with proxying(provider, **FLAGS) as rig:
        views = await rig.views(dialect, dialect.request(*STEPS, "ok", ask=ASK))
        assert views == [*results_in(dialect, first), "ok"]
        assert markers.ids_in(provider.received[-1].body.decode()) == markers.ids_in(json.dumps(first))


def test_through_compress(dialect, in_checkpoint_mode):
    done = infold.compress(dialect.request(*STEPS, ask=ASK))
    assert_has_record(dialect, done.output)
    assert done.gate.startswith("checkpoint") and done.tokens_after < done.tokens_before / 3


async def test_through_attach(provider, in_checkpoint_mode):
    async with infold.attach(anthropic.AsyncAnthropic(base_url=provider.url, api_key="dummy")) as client:
        await client.messages.create(**MESSAGES.request(*STEPS, ask=ASK))
    assert_has_record(MESSAGES, provider.received[-1].json)


async def test_the_client_never_sees_the_rejection_of_a_checkpoint(provider, dialect):
    async def dislikes_records(request):
        if markers.ids_in(provider.received[-1].body.decode()):
            return web.json_response({"error": {"message": "no"}}, status=400)
        return web.json_response(dialect.reply())

    provider.handler = dislikes_records
    async with proxying(provider, **FLAGS, exclude_tools="Read") as rig:
        for steps in STEPS, [*STEPS, Step("ok")]:
            assert await rig.views(dialect, dialect.request(*steps)) == [step.result for step in steps]
    assert len(provider.received) == 3
