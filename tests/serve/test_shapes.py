"""Clients and histories that are not quite what the vendors' own SDKs send."""

import json

import pytest
from aiohttp.test_utils import make_mocked_request
from support.dialects import ALL_DIALECTS, CHAT, CONVERSE, MESSAGES, Step, results_in
from support.loopback import proxying
from support.samples import omits, rows

import infold
from infold import settings
from infold.serve.upstream import Upstreams

VERCEL = [
    {"role": "assistant", "content": [{"type": "tool-call", "toolCallId": "a", "toolName": "sh", "input": {}}]},
    {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "a", "output": {"value": "private"}}]},
]
FOREIGN = {
    "Vercel AI SDK": VERCEL,
    "typed parts": [{"role": "assistant", "parts": [{"type": "tool-sh", "output": "private"}]}],
    "no role": [{"type": "human", "content": "Go."}, {"type": "tool", "content": "private", "tool_call_id": "a"}],
    "not an object": [["human", "private"]],
}


@pytest.mark.parametrize("name", FOREIGN)
@pytest.mark.parametrize("as_request", [False, True])
async def test_the_compress_route_refuses_a_foreign_history(rig, name, as_request):
    response = await rig.post("/infold/compress", {"messages": FOREIGN[name]} if as_request else FOREIGN[name])
    said = json.loads(response.data)["error"]["message"]
    assert response.status == 400 and name in said and "private" not in said


@pytest.mark.parametrize("dialect", ALL_DIALECTS, ids=lambda dialect: dialect.name)
async def test_no_known_shape_is_taken_for_foreign_or_for_another(rig, dialect, caplog):
    request = dialect.request(Step(rows(), thinking=True))
    history = next(request[name] for name in ("messages", "input", "contents") if name in request)
    for body in request, history:
        response = await rig.post(f"/infold/compress?can_unfold=true&model={dialect.model}", body)
        assert json.loads(response.data)["actions"][0]["omits"]
    await rig.post(dialect.path, request)
    assert "cannot read" not in caplog.text


async def test_the_proxy_passes_it_on_counts_it_and_names_it_once(rig, caplog):
    for _ in range(3):
        assert (await rig.post(CHAT.path, {"model": "m", "messages": VERCEL})).status == 200
    await rig.post("/model/amazon.nova-pro-v1:0/invoke", CONVERSE.request("private"))
    await rig.post("/model/meta.llama3/invoke", {"prompt": "private"})
    assert rig.provider.received[0].json["messages"] == VERCEL
    assert caplog.text.count("Vercel AI SDK") == 1 and caplog.text.count("cannot read") == 3
    assert "private" not in caplog.text and not rig.proxy.engine.faults.counts
    async with rig.client.get(rig.proxy.url + "/metrics") as response:
        metrics = await response.text()
    assert 'infold_unreadable_total{api="chat"} 3' in metrics and 'infold_unreadable_total{api="messages"} 2' in metrics


def test_the_library_gives_it_back_and_says_so(caplog):
    assert infold.compress(VERCEL).output == VERCEL and "Vercel AI SDK" in caplog.text


async def test_the_vercel_ai_sdk_reaches_anthropics_path_from_the_base_url_that_is_printed(provider):
    async with proxying(provider) as rig:
        await rig.post("/messages", MESSAGES.request(rows()))
    [got] = provider.received
    assert got.target == "/v1/messages" and omits(results_in(MESSAGES, got.body)[0])


@pytest.mark.parametrize(
    ("provider", "upstream", "path", "expected"),
    [
        ("anthropic", None, "/messages?beta=true", "https://api.anthropic.com/v1/messages?beta=true"),
        ("anthropic", "http://127.0.0.1/v1", "/messages", "http://127.0.0.1/v1/messages"),
        ("anthropic", "http://127.0.0.1/anthropic", "/messages", "http://127.0.0.1/anthropic/v1/messages"),
        ("anthropic", "http://127.0.0.1/api/v2", "/messages", "http://127.0.0.1/api/v2/messages"),
        ("gemini", "http://127.0.0.1", "/models/m:generateContent", "http://127.0.0.1/v1beta/models/m:generateContent"),
        ("openai", None, "/responses", "https://api.openai.com/v1/responses"),
        ("openai", "http://127.0.0.1", "/chat/completions", "http://127.0.0.1/chat/completions"),
    ],
)
async def test_a_missing_version_is_added_only_where_the_upstream_needs_it(provider, upstream, path, expected):
    """Only the address is worked out: nothing is sent."""
    upstreams = Upstreams(settings.load(upstream=upstream))
    assert str(upstreams.choose(make_mocked_request("POST", path), provider).url(path)) == expected
    await upstreams.close()
