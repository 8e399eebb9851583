"""`infold.attach` on the official clients, against the loopback provider."""

import asyncio
import gzip
import json
import random
import ssl
import subprocess
import sys
import threading

import aiohttp
import anthropic
import httpx2
import openai
import pytest
import trustme
from aiohttp import web
from google import genai
from support.dialects import CHAT, GEMINI, MESSAGES, RESPONSES, results_in
from support.loopback import providing
from support.samples import omits, rows
from support.unfolding_model import USAGE, check_loop, query

import infold
from infold import library, markers
from infold.engine import Unavailable
from infold.integrations.transport import package_of

# Older SDKs are built on httpx, and older Google clients close their sessions once nothing refers to them.
HTTP, KEPT = package_of(openai.DefaultHttpxClient()), []


def google(url, **options):
    KEPT.append(infold.attach(genai.Client(api_key="dummy", http_options={"base_url": url, **options})))
    return KEPT[-1]


def asked(body):
    return {"model": GEMINI.model, "contents": body["contents"], "config": {"tools": body["tools"]}}


def method(dialect, url, stream, is_async):
    """The SDK's own way to send a request of this dialect."""
    if dialect is GEMINI:
        client = google(url)
        name = "generate_content" + "_stream" * stream
        return lambda body: getattr((client.aio if is_async else client).models, name)(**asked(body))
    sdk, name = (anthropic, "Anthropic") if dialect is MESSAGES else (openai, "OpenAI")
    base = url if dialect is MESSAGES else url + "/v1"
    client = infold.attach(getattr(sdk, "Async" * is_async + name)(base_url=base, api_key="dummy"))
    resource = client.chat.completions if dialect is CHAT else getattr(client, dialect.name)
    return lambda body: resource.create(**body, stream=stream)


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "stream"])
async def test_a_client_folds_keeps_earlier_bytes_and_writes_the_ledger(provider, dialect, stream, is_async, ledger):
    send = method(dialect, provider.url, stream, is_async)
    for body in dialect.request(rows()), dialect.request(rows(), rows(seed=1)):
        kept = json.dumps(body)
        if is_async:
            reply = await send(body)
            said = [event async for event in reply] if stream else reply
        else:
            said = await asyncio.to_thread(lambda body=body: list(send(body)) if stream else send(body))
        assert "Done." in str(said) and json.dumps(body) == kept
    first, second = (results_in(dialect, got.body) for got in provider.received)
    assert first == second[:1] and all(map(omits, second))
    assert infold.unfold(markers.ids_in(first[0])[0]) == rows()
    assert [(row.status, row.finished, row.usage) for row in await ledger()] == [(200, True, USAGE)] * 2


@pytest.mark.parametrize("package", ["httpx2", "httpx"])
async def test_only_results_change_and_attaching_twice_is_harmless(provider, package, ledger):
    http = pytest.importorskip(package, reason=f"{package} is not installed; .ci/integrations runs this")
    headers = {"X-Mine": "1", "Authorization": "Bearer dummy"}
    async with http.AsyncClient() as plain, infold.attach(infold.attach(http.AsyncClient())) as client:
        for body in b'{ "messages": [], "n": 1.0e400 }', b"not JSON", json.dumps(CHAT.request(rows(), unfold=False)):
            for each in plain, client:
                await each.post(provider.url + CHAT.path + "?a=b", content=body, headers=headers)
    got = [(r.target, [h for h in r.headers.items() if h[0] != "Content-Length"], r.body) for r in provider.received]
    assert got[0] == got[1] and got[2] == got[3] and got[4][:2] == got[5][:2]
    assert len(got[5][2]) < len(got[4][2]) and not omits(results_in(CHAT, got[5][2])[0])
    assert len(await ledger()) == 2


@pytest.mark.parametrize("dialect", [MESSAGES, GEMINI], ids=["httpx", "aiohttp"])
async def test_a_stream_is_not_buffered_and_one_that_is_left_is_not_finished(provider, dialect, ledger):
    async def never_ending(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(dialect.stream().split(b"\n\n")[0] + b"\n\n")
        await asyncio.Event().wait()

    provider.handler = never_ending
    stream = await method(dialect, provider.url, stream=True, is_async=True)(dialect.request(rows()))
    assert await anext(stream)
    waiting = asyncio.ensure_future(anext(stream))
    await asyncio.sleep(0.01)
    waiting.cancel()
    await asyncio.wait([waiting])
    assert [(row.status, row.finished) for row in await ledger()] == [(200, False)]


@pytest.mark.parametrize("dialect", [MESSAGES, GEMINI], ids=["httpx", "aiohttp"])
async def test_the_event_loop_runs_while_a_request_is_folded(provider, dialect):
    loop, turned, waited = asyncio.get_running_loop(), threading.Event(), []

    class Waits:
        def observe(self, stage, exchange):
            turned.clear()
            loop.call_soon_threadsafe(turned.set)
            waited.append(turned.wait(5))

    library.engine().observers.append(Waits())
    await method(dialect, provider.url, stream=False, is_async=True)(dialect.request(rows()))
    assert len(waited) >= 2 and all(waited)


async def test_a_retry_sends_the_same_bytes_and_errors_are_the_providers_own(provider, ledger):
    async def overloaded(request):
        return web.json_response({"error": {"message": "Busy"}}, status=529, headers={"retry-after-ms": "1"})

    provider.handler = overloaded
    client = infold.attach(anthropic.AsyncAnthropic(base_url=provider.url, api_key="dummy"))
    with pytest.raises(anthropic.APIStatusError, match="Busy"):
        await client.with_options(max_retries=1).messages.create(**MESSAGES.request(rows()))
    first, second = provider.received
    assert first.body == second.body and omits(results_in(MESSAGES, first.body)[0])
    assert [row.status for row in await ledger()] == [529, 529]


async def test_compressed_bodies_both_ways(provider, ledger):
    async def zipped(request):
        return web.Response(body=gzip.compress(RESPONSES.stream()), headers={"Content-Encoding": "gzip"})

    provider.handler, body = zipped, gzip.compress(json.dumps(RESPONSES.request(rows())).encode())
    async with infold.attach(httpx2.AsyncClient()) as client:
        reply = await client.post(provider.url + RESPONSES.path, content=body, headers={"Content-Encoding": "gzip"})
    assert reply.content == RESPONSES.stream() and (await ledger())[0].usage == USAGE
    assert omits(results_in(RESPONSES, gzip.decompress(provider.received[0].body))[0])


async def test_the_users_own_transport_is_kept(ledger):
    seen = []

    def mine(request):
        seen.append(request.content)
        return HTTP.Response(200, json=CHAT.reply())

    http = HTTP.Client(transport=HTTP.MockTransport(mine))
    client = infold.attach(openai.OpenAI(base_url="http://127.0.0.1/v1", api_key="dummy", http_client=http))
    assert client.chat.completions.create(**CHAT.request(rows())).choices[0].message.content == "Done."
    assert omits(results_in(CHAT, seen[0])[0]) and (await ledger())[0].usage == USAGE


async def test_a_proxy_from_the_environment_is_kept(provider, monkeypatch):
    async with providing() as behind:
        for name in "http_proxy", "HTTP_PROXY", "no_proxy", "NO_PROXY":
            monkeypatch.setenv(name, provider.url if name.lower() == "http_proxy" else "")
        for dialect in CHAT, GEMINI:
            await method(dialect, behind.url, stream=False, is_async=True)(dialect.request(rows()))
            assert omits(results_in(dialect, provider.received[-1].body)[0])
    assert not behind.received


@pytest.mark.parametrize("way", ["sync", "aiohttp", "own session", "httpx", "httpx for each loop"])
async def test_googles_tls_settings_are_kept_on_each_of_its_ways(way, ledger, monkeypatch):
    if way == "own session" and genai.__version__ == "1.60.0":
        pytest.skip("this google-genai cannot use a session that it is given, with or without infold")
    authority, server, trusting = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(trusting)

    async def stamp(request, send):
        request.headers["X-Mine"] = "1"
        return await send(request)

    monkeypatch.setattr(genai._api_client, "has_aiohttp", way != "httpx for each loop")
    async with providing(server) as provider, aiohttp.ClientSession(middlewares=[stamp]) as session:
        options = {
            "sync": {"client_args": {"verify": trusting}},
            "aiohttp": {"async_client_args": {"ssl": trusting}},
            "own session": {"aiohttp_client": session, "async_client_args": {"ssl": trusting}},
            "httpx": {"httpx_async_client": HTTP.AsyncClient(verify=trusting)},
            "httpx for each loop": {"async_client_args": {"verify": trusting}},
        }
        client, body = infold.attach(google(provider.url, **options[way])), asked(GEMINI.request(rows()))
        if way == "sync":
            await asyncio.to_thread(client.models.generate_content, **body)
        else:
            await client.aio.models.generate_content(**body)
        await client.aio.aclose()
    [got] = provider.received
    assert omits(results_in(GEMINI, got.body)[0]) and ("X-Mine" in got.headers) == (way == "own session")
    assert [row.usage for row in await ledger()] == [USAGE]


async def test_google_still_folds_after_a_dropped_connection(provider, monkeypatch):
    async def drop_once(request):
        provider.handler = None
        request.transport.close()
        return web.Response()

    provider.handler, client = drop_once, google(provider.url, retry_options={"attempts": 2, "max_delay": 0.01})
    monkeypatch.setattr(random, "randint", lambda low, high: low)  # Its pause before it tries again.
    await client.aio.models.generate_content(**asked(GEMINI.request(rows())))
    first, second = provider.received
    assert first.body == second.body and omits(results_in(GEMINI, second.body)[0])


async def test_a_loop_unfolds(model, ledger):
    client = infold.attach(anthropic.AsyncAnthropic(base_url=model.url, api_key="dummy"))
    tools = [{"name": "query", "input_schema": {"type": "object"}}, infold.unfold_tool("anthropic")]
    messages = [{"role": "user", "content": "Check the service."}]
    for _ in range(3):
        async with client.messages.stream(model=MESSAGES.model, max_tokens=99, tools=tools, messages=messages) as s:
            [block] = (await s.get_final_message()).content
        if block.type == "tool_use":
            result = infold.handle_unfold(block) or {"type": "tool_result", "tool_use_id": block.id, "content": query()}
            messages += [{"role": "assistant", "content": [block]}, {"role": "user", "content": [result]}]
    check_loop(model, await ledger())


async def test_a_signed_request_passes_untouched(provider, caplog):
    body, headers = json.dumps(MESSAGES.request(rows())).encode(), {"Authorization": "AWS4-HMAC-SHA256 Credential=x"}
    async with infold.attach(httpx2.AsyncClient()) as client:
        await client.post(provider.url + "/model/anthropic.claude-sonnet-4-5/invoke", content=body, headers=headers)
    assert provider.received[0].body == body and "SigV4" in caplog.text


@pytest.mark.parametrize("fault", ["store", "settings"])
async def test_it_fails_open(provider, home, monkeypatch, fault, caplog):
    send = method(CHAT, provider.url, stream=False, is_async=True)
    if fault == "store":
        home.write_text("a file, where the store's folder should be")
    else:
        monkeypatch.setenv("INFOLD_MODE", "fast")
    assert (await send(CHAT.request(rows()))).choices[0].message.content == "Done."
    assert results_in(CHAT, provider.received[0].body) == [rows()] and "fault" in caplog.text


async def test_bound_history_without_its_pins_is_a_retryable_503(provider, monkeypatch):
    def unavailable(*arguments):
        raise Unavailable("infold cannot reach its store")

    monkeypatch.setattr(library.engine(), "prepare", unavailable)
    client = infold.attach(anthropic.AsyncAnthropic(base_url=provider.url, api_key="dummy", max_retries=0))
    with pytest.raises(anthropic.APIStatusError, match="cannot reach its store") as raised:
        await client.messages.create(**MESSAGES.request(rows()))
    assert raised.value.status_code == 503 and not provider.received


async def test_a_script_that_ends_at_once_still_gets_its_row(provider, ledger):
    script = "import httpx2, infold, sys; infold.attach(httpx2.Client()).post(sys.argv[1], content=sys.stdin.read())"
    command, body = [sys.executable, "-c", script, provider.url + CHAT.path], json.dumps(CHAT.request(rows()))
    ended = await asyncio.to_thread(subprocess.run, command, input=body, text=True, capture_output=True)
    assert ended.stderr == "" and [row.usage for row in await ledger()] == [USAGE]


def test_mistakes_are_named_at_once(monkeypatch):
    with pytest.raises(TypeError, match="not dict"):
        infold.attach({})
    monkeypatch.setenv("INFOLD_MODE", "fast")
    with pytest.raises(infold.InfoldError, match="INFOLD_MODE"):
        infold.attach(httpx2.Client())
