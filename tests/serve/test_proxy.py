"""The proxy as an HTTP relay."""

import asyncio
import json
import socket
import ssl

import aiohttp
import pytest
import trustme
import zstandard
from aiohttp import web
from aiohttp.test_utils import make_mocked_request
from support.dialects import CHAT, GEMINI, MESSAGES, results_in
from support.loopback import providing, proxying
from support.samples import rows
from yarl import URL

from infold import settings
from infold.runtime import limits
from infold.serve import upstream
from infold.serve.refusal import Refusal
from infold.serve.upstream import VENDORS
from infold.wire import encodings


@pytest.mark.parametrize("method", ["GET", "HEAD", "PUT", "DELETE", "POST", "OPTIONS"])
async def test_other_paths_and_methods_pass_through_with_nothing_added(rig, method):
    target = "/odd/%2e%2e/a%2Fb//c?x=%20&x=2"
    body = b"\x00\xff" * 9 if method in ("PUT", "POST") else None
    bare = ("Accept", "Accept-Encoding", "User-Agent", "Content-Type")
    url = URL(rig.proxy.url + target, encoded=True)
    headers = [("X-Twice", "1"), ("X-Twice", "2"), ("Connection", "X-Hop"), ("X-Hop", "1")]
    async with rig.client.request(method, url, data=body, headers=headers, skip_auto_headers=bare) as response:
        assert response.status == 200
    [got] = rig.provider.received
    assert (got.method, got.target, got.body) == (method, target, body or b"")
    assert set(got.headers) - {"Content-Length"} == {"Host", "X-Twice"} and got.headers.getall("X-Twice") == ["1", "2"]


@pytest.mark.parametrize("status", [302, 400, 429, 529])
async def test_the_upstreams_status_headers_and_error_body_are_its_own(rig, status):
    async def refuse(request):
        await asyncio.sleep(0.05)
        headers = [("retry-after", "7"), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("Location", "/elsewhere")]
        return web.Response(status=status, body=b'{"error":  "as written"}', headers=headers)

    rig.provider.handler = refuse
    response = await rig.post(MESSAGES.path, MESSAGES.request(rows(), stream=True), allow_redirects=False)
    assert (response.status, response.data) == (status, b'{"error":  "as written"}')
    assert response.headers["retry-after"] == "7" and response.headers.getall("Set-Cookie") == ["a=1", "b=2"]
    [row] = await rig.rows()
    assert (row.status, row.finished, row.usage, len(rig.provider.received)) == (status, False, None, 1)


async def test_each_chunk_is_passed_on_at_once_and_hanging_up_cancels_the_upstream(rig):
    cancelled = asyncio.Event()

    async def endless(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"data: first\n\n")
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    rig.provider.handler = endless
    response = await rig.client.post(rig.proxy.url + MESSAGES.path, json=MESSAGES.request(rows(), stream=True))
    assert await response.content.readany() == b"data: first\n\n"
    response.close()
    await asyncio.wait_for(cancelled.wait(), 30)
    assert not (await rig.rows())[0].finished


async def test_a_cut_stream_looks_cut_and_is_not_logged_as_a_success(rig):
    async def cut(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(MESSAGES.stream().partition(b"event: message_delta")[0])
        await asyncio.sleep(0.05)
        request.transport.close()
        return response

    rig.provider.handler = cut
    with pytest.raises(aiohttp.ClientPayloadError):
        await rig.post(MESSAGES.path, MESSAGES.request("ok"))
    [row] = await rig.rows()
    assert not row.finished and row.usage.read == 900


async def test_counting_tokens_sees_pinned_views_and_decides_nothing(rig):
    [view] = await rig.views(MESSAGES, MESSAGES.request(rows()))
    longer = MESSAGES.request(rows(), rows(seed=1))
    await rig.post("/v1/messages/count_tokens?beta=true", longer)
    assert results_in(MESSAGES, rig.provider.received[-1].body) == [view, rows(seed=1)]
    assert len(await rig.rows()) == 1
    assert (await rig.views(MESSAGES, longer))[1] != rows(seed=1)


@pytest.mark.parametrize(
    ("dialect", "path"),
    [
        (MESSAGES, "/model/us.anthropic.claude-sonnet-4-5-v1%3A0/invoke-with-response-stream"),
        (MESSAGES, "/v1/projects/p/locations/r/publishers/anthropic/models/claude-sonnet-4-5@1:streamRawPredict"),
        (MESSAGES, "/anthropic/v1/messages"),
        (CHAT, "/openai/deployments/mine/chat/completions?api-version=1"),
        (GEMINI, "/v1/projects/p/locations/r/publishers/google/models/gemini-3-pro:streamGenerateContent?alt=sse"),
    ],
)
async def test_cloud_paths_are_folded(rig, dialect, path):
    body = dialect.request(rows())
    body.pop("model", None)
    await rig.post(path, body)
    assert len(results_in(dialect, rig.provider.received[-1].body)[0]) < len(rows())
    assert (await rig.rows())[0].model or "anthropic/v1" in path


async def test_a_sigv4_request_passes_untouched_and_the_log_says_why(rig, caplog):
    body = json.dumps(MESSAGES.request(rows())).encode()
    await rig.post("/model/claude/invoke", body, headers={"Authorization": "AWS4-HMAC-SHA256 Credential=x"})
    assert rig.provider.received[-1].body == body and "SigV4" in caplog.text


@pytest.mark.parametrize("headers", [{"Host": "evil.example"}, {"Origin": "https://evil.example"}, {"Origin": "null"}])
@pytest.mark.parametrize("path", ["/healthz", MESSAGES.path])
async def test_a_foreign_host_or_origin_is_refused(rig, path, headers):
    assert (await rig.post(path, MESSAGES.request("ok"), headers=headers)).status == 403
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        await rig.client.ws_connect(rig.proxy.url + "/v1/responses", headers=headers)
    assert not rig.provider.received


async def test_a_request_cannot_choose_its_destination(rig):
    async with providing() as other:
        place = other.url.removeprefix("http://")
        await rig.post(f"//{place}/v1/messages", b"{}", headers={"X-Forwarded-Host": place, "X-Base-URL": other.url})
        await rig.post(f"/@{place}/v1/messages", b"{}")
        async with rig.client.post(other.url + "/v1/messages", proxy=rig.proxy.url, data=b"{}"):
            pass
    assert not other.received and len(rig.provider.received) == 3


async def test_each_api_can_have_its_own_upstream(provider):
    async with providing() as other, proxying(provider, openai_upstream=other.url + "/gateway/v1") as rig:
        await rig.post(CHAT.path, CHAT.request("ok"))
        await rig.post(MESSAGES.path, MESSAGES.request("ok"))
    assert [got.target for got in other.received] == ["/gateway/v1/chat/completions"]
    assert [got.target for got in provider.received] == ["/v1/messages"]


@pytest.mark.parametrize(
    ("path", "headers", "expected"),
    [
        ("/v1/models", {"anthropic-version": "1"}, "https://api.anthropic.com/v1/models"),
        ("/v1/models", {"Authorization": "Bearer sk-ant-oat"}, "https://api.anthropic.com/v1/models"),
        ("/v1/models", {"Authorization": "Bearer sk-1"}, "https://api.openai.com/v1/models"),
        ("/v1/models", {"ChatGPT-Account-ID": "1"}, "https://chatgpt.com/backend-api/codex/models"),
        ("/api/hello", {"Authorization": "Bearer sk-1"}, "https://api.anthropic.com/api/hello"),
        ("/v1beta/models", {}, "https://generativelanguage.googleapis.com/v1beta/models"),
    ],
)
async def test_with_no_upstream_each_api_is_addressed_to_its_vendor(path, headers, expected):
    """Only the address is worked out: nothing is sent."""
    upstreams, request = upstream.Upstreams(settings.load()), make_mocked_request("GET", path, headers)
    assert str(upstreams.choose(request, upstream.provider_of(request)).url(path)) == expected
    with pytest.raises(Refusal):
        upstreams.choose(make_mocked_request("POST", "/model/claude/invoke"), "anthropic")
    with pytest.raises(Refusal):
        upstreams.choose(make_mocked_request("POST", "/v1beta/openai/chat/completions"), "openai")
    await upstreams.close()


@pytest.mark.parametrize("path", ["/api/v1/models", "/v1/chat/completions/chatcmpl-1/messages"])
async def test_an_openai_key_does_not_go_to_anthropics_upstream_for_the_look_of_a_path(provider, path):
    async with providing() as other, proxying(provider, anthropic_upstream=other.url) as rig:
        (await rig.client.get(rig.proxy.url + path, headers={"Authorization": "Bearer sk-1"})).close()
    assert [got.target for got in provider.received] == [path] and not other.received


async def test_the_only_upstream_that_is_set_gets_the_paths_that_name_no_api():
    """Only the address is worked out: nothing is sent."""
    upstreams = upstream.Upstreams(settings.load(openai_upstream="http://127.0.0.1:1"))
    request = make_mocked_request("POST", "/api/chat")
    assert str(upstreams.choose(request, upstream.provider_of(request))) == "http://127.0.0.1:1"
    await upstreams.close()


@pytest.mark.parametrize("path", [CHAT.path, "/v1/embeddings"])
async def test_a_password_in_the_upstreams_url_is_used_although_the_client_sends_a_key(provider, path):
    async with proxying(provider, upstream=provider.url.replace("//", "//me:secret@")) as rig:
        response = await rig.post(path, CHAT.request("ok"), headers={"Authorization": "Bearer unused"})
    assert response.status == 200 and provider.received[0].headers.getall("Authorization") == ["Basic bWU6c2VjcmV0"]


async def test_a_body_over_the_limit_is_refused_however_it_comes(rig, monkeypatch):
    monkeypatch.setitem(limits._BY_PROVIDER, "anthropic", encodings.MB)
    big = b" " * (encodings.MB + 1)

    async def chunked():
        yield big

    for data, headers in [(big, {}), (chunked(), {}), (zstandard.compress(big), {"Content-Encoding": "zstd"})]:
        async with rig.client.post(rig.proxy.url + MESSAGES.path, data=data, headers=headers) as response:
            assert response.status == 413 and "1 MiB" in (await response.json())["error"]["message"]
    assert not rig.provider.received


async def test_a_private_certificate_authority_is_trusted_once_named(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    async with providing(context) as provider:
        async with proxying(provider) as rig:
            refused = await rig.post(MESSAGES.path, MESSAGES.request("ok"))
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(tmp_path / "ca.pem"))
        async with proxying(provider) as rig:
            trusted = await rig.post(MESSAGES.path, MESSAGES.request("ok"))
    assert (refused.status, trusted.status) == (502, 200) and b"certificate is not trusted" in refused.data


async def test_proxy_variables_are_honoured(provider, monkeypatch):
    async with providing() as corporate:
        monkeypatch.setenv("http_proxy", corporate.url)
        for no_proxy in ("elsewhere.example", "127.0.0.1"):
            monkeypatch.setenv("no_proxy", no_proxy)
            async with proxying(provider) as rig:
                await rig.post(MESSAGES.path, MESSAGES.request("ok"))
    assert [got.target for got in corporate.received] == [provider.url + MESSAGES.path]
    assert len(provider.received) == 1


async def test_the_unfold_tool_is_suggested_once_with_what_it_would_save(rig, caplog):
    await rig.views(MESSAGES, MESSAGES.request(rows(), unfold=False))
    await rig.views(MESSAGES, MESSAGES.request(rows(), rows(seed=1), unfold=False))
    assert caplog.text.count("infold mcp") == 1 and "tokens smaller" in caplog.text
    assert "INFOLD_FULL=true" in caplog.text
    assert "before its MCP server was ready: `infold doctor`" in caplog.text


async def test_a_setting_can_assert_the_unfold_tool(provider):
    async with proxying(provider, assume_unfold=True) as rig:
        await rig.views(MESSAGES, MESSAGES.request(rows(), unfold=False))
        assert (await rig.rows())[0].acts[0].omits


async def test_observers_see_each_stage_and_can_neither_change_nor_fail_a_request(provider):
    seen = []

    class Meddler:
        def observe(self, stage, exchange):
            seen.append((stage, exchange.tokens_after < exchange.tokens_before))
            exchange.folded_messages.clear()
            exchange.body = b""

    async with proxying(provider, [Meddler()]) as rig:
        [view] = await rig.views(MESSAGES, MESSAGES.request(rows()))
        async with rig.client.get(rig.proxy.url + "/healthz") as response:
            assert (await response.json())["faults"] == {"observer Meddler": 4}
    assert "[infold" in view
    assert seen == [("received", False), ("folded", True), ("sent", True), ("answered", True)]


@pytest.mark.parametrize("prefix", ["/t/" + "a" * 16, "/anthropic"], ids=["an access token", "a cloud's key"])
async def test_what_is_meant_for_another_host_does_not_reach_a_vendor(provider, monkeypatch, prefix):
    for name in VENDORS:
        monkeypatch.setitem(VENDORS, name, provider.url)
    async with proxying(provider, upstream=None) as rig:
        await rig.post(prefix + MESSAGES.path, MESSAGES.request("ok"))
        await rig.post(MESSAGES.path, MESSAGES.request("ok"))
    assert [each.target for each in provider.received] == [MESSAGES.path]


async def test_upstream_connections_are_probed_while_a_model_is_silent(rig):
    async def silent(request):
        await web.StreamResponse().prepare(request)
        await asyncio.Event().wait()

    rig.provider.handler = silent
    async with rig.proxy.upstreams.session.get(rig.provider.url) as response:
        connected = response.connection.transport.get_extra_info("socket")
        assert connected.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        if hasattr(socket, "TCP_KEEPIDLE"):
            assert connected.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) == 60
