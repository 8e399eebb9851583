"""Keep-warm in real time, against a provider whose cache lasts two seconds."""

import asyncio
import json
import time
from dataclasses import replace

import aiohttp
import pytest
from aiohttp import web
from support.billed import listing, request
from support.dialects import MESSAGES, RESPONSES
from support.loopback import providing, proxy_process, proxying

from infold.measure import stats
from infold.measure.replay.cache import PromptCache
from infold.policy import cache, prices, warming
from infold.serve import keepwarm
from infold.wire import formats
from infold.wire.request import read

KEY = {"x-api-key": "sk-ant-api-dummy", "anthropic-version": "2023-06-01"}
LIFETIME = 2


def brief(*results, **more):
    return json.loads(
        json.dumps(request(*results, **more)).replace('"ephemeral"', f'"ephemeral", "ttl": "{LIFETIME}s"')
    )


def with_cache(provider, on_refresh=lambda cache: None):
    cache = PromptCache()

    async def answer(_):
        received = provider.received[-1]
        is_refresh = received.json["max_tokens"] == 0
        if is_refresh and (response := on_refresh(cache)) is not None:
            return response
        usage = cache.bill(received.body, time.time(), {})
        counts = {"input_tokens": usage.input, "cache_read_input_tokens": usage.read}
        counts |= {"cache_creation_input_tokens": usage.write, "output_tokens": 0 if is_refresh else 9}
        return web.json_response(MESSAGES.reply() | {"usage": counts, "stop_reason": "tool_use"})

    provider.handler = answer


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.02)


async def test_a_cache_outlives_a_pause_and_the_ledger_counts_both_sides(provider, home):
    with_cache(provider)
    async with proxying(provider, keep_warm=True) as rig:
        await rig.post(MESSAGES.path + "?beta=true", brief(listing(1), stream=True), headers=KEY)
        await until(lambda: len(provider.received) == 4)
        await asyncio.sleep(0.3)
        await rig.post(MESSAGES.path, brief(listing(1), "ok"), headers=KEY)
        first, *refreshes, last = rows = await rig.rows()
        metered = rig.proxy.tenants.meters[""].spending.dollars(prices.dollars)
    sent, refresh = provider.received[:2]
    assert refresh.json == sent.json | {"max_tokens": 0, "stream": False}
    assert (refresh.target, refresh.headers["x-api-key"]) == (sent.target, KEY["x-api-key"])
    assert [(row.purpose, row.usage.read) for row in refreshes] == [("keep-warm", first.usage.prompt)] * 3
    assert last.idle > LIFETIME
    assert (last.usage.read, last.miss, last.baseline.read) == (first.usage.prompt, None, 0)
    assert stats.summarize(rows).total.keep_warm_calls == 3
    assert metered.cost == pytest.approx(stats.totals(*rows).cost.dollars)
    assert not any(KEY["x-api-key"].encode() in file.read_bytes() for file in home.iterdir())


async def test_when_no_refresh_is_sent_or_no_second_one(tmp_path):
    """All at once, since each case has to wait."""

    async def case(name, flags, headers, more, on_refresh):
        async with providing() as provider:
            with_cache(provider, on_refresh)
            async with proxying(provider, **{"keep_warm": True, "home": tmp_path / name} | flags) as rig:
                await rig.post(MESSAGES.path, brief(**more), headers=headers)
                await asyncio.sleep(2.2 * LIFETIME)
                assert not rig.proxy.engine.faults.counts
        return name, len(provider.received) - 1

    def plain(name, flags=None, headers=KEY, on_refresh=lambda cache: None, **more):
        return case(name, flags or {}, headers, more, on_refresh)

    sent = dict(
        await asyncio.gather(
            plain("usual", thinking={"type": "adaptive"}),
            plain("error", on_refresh=lambda cache: web.Response(status=429)),
            plain("cache gone", on_refresh=PromptCache.__init__),
            plain("off", {"keep_warm": False}),
            plain("capped", {"keep_warm_cap": 0}),
            plain("held out", {"holdout": 1}),
            plain("subscription", headers={"Authorization": "Bearer sk-ant-oat01-dummy"}),
            plain("thinking budget", thinking={"type": "enabled", "budget_tokens": 1024}),
            plain("forced tool", tool_choice={"type": "any"}),
            plain("format", output_config={"format": {"type": "json_schema"}}),
            plain("compaction", compaction={"type": "summarize"}),
            plain("too short to cache", system="Hello."),
        )
    )
    assert sent.pop("usual") >= 2
    assert {name: count for name, count in sent.items() if count} == {"error": 1, "cache gone": 1}


async def test_it_stops_when_the_client_hangs_up_or_the_proxy_ends(provider):
    async def stall(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(MESSAGES.stream(read=5000).split(b"\n\n")[0] + b"\n\n")
        await asyncio.sleep(60)

    provider.handler = stall
    async with proxying(provider, keep_warm=True) as rig:
        async with rig.client.post(rig.proxy.url + MESSAGES.path, json=brief("ok", stream=True), headers=KEY) as reply:
            await reply.content.readany()
            reply.close()
        with_cache(provider)
        await asyncio.sleep(LIFETIME)
        await rig.post(MESSAGES.path, brief("ok", ask="Another."), headers=KEY)
    await asyncio.sleep(LIFETIME)
    assert len(provider.received) == 2


async def test_the_proxy_does_not_load_the_price_list_unless_it_keeps_warm(provider, tmp_path):
    mark = tmp_path / "loaded"
    (tmp_path / "genai_prices.py").write_text(f"open({str(mark)!r}, 'w').close()")
    with proxy_process(provider.url, "--manage-cache", env={"PYTHONPATH": str(tmp_path)}) as process:
        async with aiohttp.ClientSession() as client:
            for results in [listing(1)], [listing(1), "ok"], [listing(1), "ok", "done"]:
                async with client.post(process.url + MESSAGES.path, json=request(*results), headers=KEY) as reply:
                    assert reply.status == 200
    assert not mark.exists()


async def test_a_busy_tenant_cannot_push_out_anothers_conversation(provider, monkeypatch):
    monkeypatch.setattr(keepwarm, "_HELD_BYTES", 3 * keepwarm._LEAST)
    with_cache(provider)
    ann, bob = "a" * 16, "b" * 16
    async with proxying(provider, keep_warm=True, tokens=f"ann:{ann},bob:{bob}") as rig:
        for n, token in enumerate([ann, bob, bob, bob, bob]):
            body = request(listing(n))
            body["messages"][0]["content"] = f"Task {n}"
            await rig.post(f"/t/{token}{MESSAGES.path}", body, headers=KEY)
        await rig.rows()
        assert [tenant for tenant, _ in rig.proxy.keep_warm._kept] == ["ann", "bob", "bob"]


def openais(*results, **more):
    return (
        RESPONSES.request(*results, model="gpt-5.6", stream=True, stream_options={"include_obfuscation": False}) | more
    )


@pytest.mark.parametrize(
    ("more", "allowed"),
    [
        ({}, True),
        ({"previous_response_id": "resp_1", "prompt_cache_options": {"ttl": "30m"}}, True),
        ({"model": "gpt-5.5"}, False),
        ({"conversation": "conv_1"}, False),
        ({"background": True}, False),
        ({"context_management": [{"type": "compaction", "compact_threshold": 9000}]}, False),
        ({"prompt_cache_options": {"ttl": "12h"}}, False),
        ({"input": [{"role": "user", "content": "Go."}, {"type": "compaction_trigger"}]}, False),
        ({"input": [{"type": "mcp_approval_response", "approve": True}]}, False),
        ({"input": [{"type": "function_call_output", "output": "1", "caller": {"type": "program"}}]}, False),
    ],
)
def test_which_of_openais_requests_may_be_sent_again(more, allowed):
    assert warming.can_refresh(read(formats.RESPONSES, json.dumps(openais("ok", **more)).encode())) == allowed


def after_reply(*blocks):
    return {"messages": [{"role": "user", "content": "Go."}, {"role": "assistant", "content": list(blocks)}]}


SEARCH = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}


@pytest.mark.parametrize(
    ("more", "allowed"),
    [
        ({"resumption": {"type": "enabled"}, "context_management": {"edits": [{"type": "clear_thinking_1"}]}}, True),
        (after_reply(SEARCH, {"type": "web_search_tool_result", "tool_use_id": "s"}), True),
        (after_reply(SEARCH), False),
        (after_reply(SEARCH | {"type": "mcp_tool_use"}), False),
        (after_reply({"type": "tool_use", "id": "t", "name": "sh", "caller": {"type": "code_execution"}}), False),
        ({"context_management": {"edits": [{"type": "compact_20260112"}]}}, False),
        ({"resumption": {"type": "enabled", "token": "once"}}, False),
        ({"fallback_credit_token": "once"}, False),
        ({"thread": {"type": "create"}}, False),
        ({"model": "glm-5"}, False),
    ],
)
def test_a_request_that_could_do_work_again_is_never_resent(more, allowed):
    assert warming.can_refresh(read(formats.MESSAGES, json.dumps(MESSAGES.request("ok") | more).encode())) == allowed


async def test_openais_cache_is_renewed_by_prewarm(tmp_path, monkeypatch):
    real = cache.rule_for
    monkeypatch.setattr(cache, "rule_for", lambda request: replace(real(request), lifetime=LIFETIME))

    async def refreshes(name, path=RESPONSES.path, output=0, **headers):
        async def answer(_):
            is_first = len(provider.received) == 1
            call = {"type": "function_call", "call_id": "c", "name": "Bash", "arguments": "{}"}
            reply = RESPONSES.reply(read=9000, output=7 if is_first else output)
            return web.json_response(reply | {"output": [call] * is_first})

        async with providing() as provider, proxying(provider, keep_warm=True, home=tmp_path / name) as rig:
            provider.handler = answer
            await rig.post(path, openais("ok"), headers={"Authorization": "Bearer sk-dummy", **headers})
            await until(lambda: not rig.proxy.keep_warm._kept)
            assert [row.purpose for row in await rig.rows()][1:] == ["keep-warm"] * (len(provider.received) - 1)
        return [got.json for got in provider.received[1:]]

    usual, ignored, login, compaction = await asyncio.gather(
        refreshes("usual"),
        refreshes("a gateway that drops prewarm", output=16),
        refreshes("login", **{"ChatGPT-Account-ID": "1"}),
        refreshes("compaction", RESPONSES.path + "/compact"),
    )
    expected = openais("ok", stream=False, store=False, max_output_tokens=16, prompt_cache_options={"prewarm": True})
    del expected["stream_options"]
    assert usual == [expected] * 3 and (len(ignored), login, compaction) == (1, [], [])
