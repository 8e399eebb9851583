"""Access tokens, tenants, replicas, and what an operator sees."""

import asyncio
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from mcp import Client
from prometheus_client.parser import text_string_to_metric_families
from support import billed, drills, postgres
from support.dialects import MESSAGES, results_in
from support.loopback import infold, proxying
from support.replicas import listing, replica, until
from yarl import URL

from infold import markers, settings
from infold.errors import SettingError
from infold.serve import metrics
from infold.serve.guard import Guard
from infold.store import open_store

ANN, BOB, MONITOR, NEW = (f"{name}-0123456789abcdef" for name in ("ann", "bob", "monitor", "new"))
TOKENS = f"ann:{ANN},bob:{BOB},metrics:{MONITOR}"
A = listing(0)
ID = markers.id_of(A.result)


@pytest.fixture
async def team(provider):
    async with proxying(provider, tokens=TOKENS) as rig:
        yield rig


@pytest.fixture(params=postgres.STORES)
def store(request):
    with postgres.database(request.param) as url:
        yield url


async def views(rig, token, *results, **more):
    assert (await rig.post(f"/t/{token}{MESSAGES.path}", MESSAGES.request(*results, **more))).status == 200
    return results_in(MESSAGES, rig.provider.received[-1].body)


async def get(rig, path, **more):
    async with rig.client.get(rig.proxy.url + path, **more) as response:
        response.data = await response.text()
    return response


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "localhost.example"])
def test_beyond_loopback_tokens_are_required(host):
    with pytest.raises(SettingError, match="needs access tokens"):
        Guard(settings.load(host=host))
    Guard(settings.load(host=host, tokens=TOKENS))


@pytest.mark.parametrize(
    ("name", "value"),
    [("tokens", value) for value in (ANN, "ann:tiny-secret", f"{ANN}:ann", f"a b:{ANN}", f"a:{ANN},b:{ANN}", ",", [3])]
    + [("store", f"mysql://me:{ANN}@127.0.0.1/x")]
    + [("store", f"postgresql://me:{ANN}{odd}{ANN}@127.0.0.1:1/x") for odd in ("@", "/", "%zz")],
)
def test_a_bad_secret_is_refused_without_being_quoted(name, value):
    if name == "store":
        pytest.importorskip("psycopg")
    with pytest.raises(SettingError, match=f"--{name}") as error:
        open_store(settings.load(**{name: value}))
    assert ANN not in str(error.value) and "tiny-secret" not in str(error.value)


def test_tokens_may_be_a_list_or_lines_and_settings_do_not_show_secrets(home):
    home.mkdir()
    (home / "config.toml").write_text(f'tokens = ["ann:{ANN}", "ann: {NEW}"]\nstore = "postgresql://me:{BOB}@db/x"')
    assert (
        settings.load().tokens
        == settings.load(tokens=f"ann:{ANN}\r\nann:{NEW}\n").tokens
        == (("ann", ANN), ("ann", NEW))
    )
    assert "0123456789" not in repr(settings.load())


def test_without_the_extra_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    monkeypatch.delitem(sys.modules, "infold.store.postgres", raising=False)
    with pytest.raises(SettingError, match=r"pip install .\.\[postgres\]"):
        open_store(settings.load(store="postgresql://127.0.0.1:1/x"))


async def test_no_route_answers_without_a_known_token(team):
    paths = [MESSAGES.path, "/v1/responses", "/anything", "/metrics", "/infold/mcp", "/infold/dashboard", "/healthz/x"]
    for prefix, headers in [("", {}), ("/t/", {}), (f"/t/{ANN[:-1]}", {}), ("", {"X-Infold-Token": ANN + "x"})]:
        for path in paths:
            assert (await team.post(prefix + path, b"{}", headers=headers)).status == 401
            with pytest.raises(aiohttp.WSServerHandshakeError, match="401"):
                await team.client.ws_connect(team.proxy.url + prefix + path, headers=headers)
    refused = await team.post(MESSAGES.path, b"{}", headers=bearer(ANN))  # There, that header is the provider's.
    assert json.loads(refused.data)["error"]["type"] == "authentication_error"
    assert (await team.post(f"/t/{MONITOR}{MESSAGES.path}", b"{}")).status == 403
    assert (
        await team.post(f"/t/{ANN}{MESSAGES.path}", b"{}", headers={"Origin": "https://else.example"})
    ).status == 403
    assert not team.provider.received
    for path in "/healthz", "/readyz":
        assert json.loads((await get(team, path)).data) == {"status": "ok", "store": "ok"}


async def test_a_token_is_taken_off_and_all_else_arrives_as_sent(team, dialect):
    target, key = f"/gate%2Fway{dialect.path}?a=%7e+b&a", {"x-api-key": "sk-key", "Host": "infold.example"}
    body = json.dumps(dialect.request("ok")).encode()
    for prefix, headers in [(f"/t/{ANN}", {}), ("", {"X-Infold-Token": ANN}), (f"/t/{ANN}", bearer(ANN))]:
        async with team.client.post(
            URL(team.proxy.url + prefix + target, encoded=True), data=body, headers=key | headers
        ):
            got = team.provider.received.pop()
        assert (got.target, got.body, got.headers["x-api-key"]) == (target, body, "sk-key") and ANN not in repr(got)
    assert (await team.post(f"/t/{ANN}{dialect.path}?key={ANN}", body)).status == 400
    assert (await team.post(f"/t/{ANN}/infold/other", body)).status == 404 and not team.provider.received


async def test_a_proxy_without_tokens_passes_none_on_and_serves_no_stored_text(rig):
    assert (await rig.post(MESSAGES.path, b"{}", headers={"X-Infold-Token": ANN})).status == 400
    assert (await rig.post("/infold/mcp", b"{}")).status == 403 and not rig.provider.received


async def test_a_websocket_takes_a_token_too(team):
    async def echo(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_str(await socket.receive_str())
        return socket

    team.provider.handler = echo
    async with team.client.ws_connect(f"{team.proxy.url}/t/{BOB}/v1/responses") as socket:
        await socket.send_str("hello")
        assert await socket.receive_str() == "hello"
    assert team.provider.received[0].target == "/v1/responses" and BOB not in repr(team.provider.received)


async def test_a_browser_is_asked_for_the_token(team):
    assert (await get(team, "/metrics")).headers["WWW-Authenticate"].startswith("Basic")
    assert (await get(team, "/metrics", headers={"Authorization": aiohttp.encode_basic_auth("any", ANN)})).status == 200
    assert (await get(team, "/metrics", headers={"Authorization": "Basic ?"})).status == 401


async def test_tenants_share_nothing_and_unfold_over_http_from_any_replica(provider, store):
    async with (
        proxying(provider, tokens=TOKENS, store=store) as one,
        proxying(provider, tokens=TOKENS, store=store) as two,
    ):
        [view] = await views(one, ANN, A)
        assert ID in view and await views(one, BOB, A, "next") == [A.result, "next"]  # Ann's pin is not Bob's.
        assert await views(two, ANN, A, "next") == [view, "next"]  # Nor the other way round.
        for mode in "auto", "legacy":
            async with Client(f"{two.proxy.url}/t/{ANN}/infold/mcp", mode=mode) as client:
                assert "unfold" in [tool.name for tool in (await client.list_tools()).tools]
                found = await client.call_tool("unfold", {"id": ID, "lines": "1-4"})
                assert not found.is_error and A.result.splitlines()[2] in found.content[0].text
        async with Client(f"{two.proxy.url}/t/{BOB}/infold/mcp") as client:
            refused = await client.call_tool("unfold", {"id": ID})
            assert refused.is_error and refused.content[0].text == markers.unknown(ID)
        assert [len(list(one.proxy.tenants.engine(name).store.rows())) for name in ("ann", "bob", "")] == [2, 1, 0]


async def test_a_rotated_token_keeps_its_tenants_pins(provider):
    async with proxying(provider, tokens=f"ann:{ANN},ann:{NEW}") as rig:
        [view] = await views(rig, ANN, A)
        assert (await views(rig, NEW, A, "next"))[0] == view != A.result
    async with proxying(provider, tokens=f"ann:{NEW}") as rig:
        assert (await views(rig, NEW, A, "next"))[0] == view
        assert (await rig.post(f"/t/{ANN}{MESSAGES.path}", b"{}")).status == 401


async def test_commands_name_a_tenant(provider, store):
    async with proxying(provider, tokens=TOKENS, store=store) as rig:
        for token in ANN, BOB:
            await views(rig, token, A)
    named = ["--store", store] if store else []
    stats = infold("stats", "--json", "--tenant", "ann", *named)
    assert b"claude-sonnet" in stats.stdout
    assert b"--tenant names: ann, bob" in infold("purge", "--yes", *named).stderr
    assert b"Deleted 1 original and" in infold("purge", "--yes", "--tenant", "bob", *named).stdout
    unfolded = infold("unfold", ID, "--tenant", "ann", *named)
    assert (unfolded.stderr, unfolded.stdout.decode()) == (b"", A.result)
    assert open_store(settings.load(store=store, tenant="bob")).original(ID) is None


async def test_two_replicas_send_the_same_bytes_in_turn_and_in_a_race(provider, store):
    # Only one is a fork, so that their hash seeds differ.
    forked = replica(provider, forked=True, store=store)
    async with forked as one, replica(provider, store=store, mode="lossless") as two:
        await drills.races(provider, [one, two], 8, store)


def test_only_one_replica_keeps_a_cache_warm(store):
    """Both have served the same request, and both are due at once."""
    desks = [billed.Desk(store=store, keep_warm=True) for _ in range(2)]
    for desk in desks:
        desk.now = desks[0].now
    for desk in desks:
        desk.send(billed.request(A))
    with ThreadPoolExecutor(2) as pool:
        claims = pool.map(lambda desk: desk.engine.caching.claim(desk.last.plan.turn, desk.now + 280), desks)
        assert sum(claim is not None for claim in claims) == 1
    for desk in desks:
        desk.engine.store.close()


def test_the_replica_that_served_last_refreshes_and_the_other_stands_back(store):
    desks = [billed.Desk(store=store, keep_warm=True) for _ in range(2)]
    desks[1].cache = desks[0].cache
    desks[0].send(billed.request(A))
    desks[1].now = desks[0].now
    desks[1].send(billed.request(A, "next"))
    for desk in desks:
        desk.wait(400)
    assert [row.purpose for row in desks[0].rows] == ["request", "request", "keep-warm"]
    assert [desk.last.plan.turn.paused > 0 for desk in desks] == [False, True]


async def test_metrics_have_bounded_labels_and_a_tenant_sees_only_its_own(team):
    async def scrape(token):
        families = text_string_to_metric_families((await get(team, "/metrics", headers=bearer(token))).data)
        return {
            (each.name, *sorted(each.labels.values())): each.value for family in families for each in family.samples
        }

    await views(team, BOB, "ok")
    await views(team, ANN, A)
    before = await scrape(MONITOR)
    for n in range(3):
        await views(team, ANN, listing(n + 1), model=f"claude-sonnet-4-5-{n}", ask=f"talk {n}")
    after = await scrape(MONITOR)
    assert after.keys() == before.keys()
    assert after["infold_requests_total", "2xx", "ann", "messages"] == after["infold_fold_seconds_count", "ann"] == 4
    assert (
        after["infold_usage_tokens_total", "ann", "read"] == 3600 and after["infold_results_total", "ann", "omits"] == 4
    )
    assert after["infold_request_tokens_total", "after", "ann"] < after["infold_request_tokens_total", "ann", "before"]
    assert {label for key in await scrape(BOB) for label in key} & {"ann", "bob"} == {"bob"}


async def test_json_logs_hold_no_content_and_no_credentials(provider):
    host = "127.0.0.2" if sys.platform == "linux" else None
    async with replica(provider, forked=True, tokens=TOKENS, log_format="json", host=host) as proxy:
        url, proxy.url = proxy.url, f"{proxy.url}/t/{ANN}"
        async with proxy.post(MESSAGES.request("sentinel", model="sentinel"), headers={"x-api-key": "sentinel"}):
            pass
        for malformed in f"GET /t/{ANN}/sentinel\x01 HTTP/9", "GET / HTTP/1.1\r\nHost: x\r\nx-api-key sentinel":
            reader, writer = await asyncio.open_connection(*url.removeprefix("http://").split(":"))
            writer.write(f"{malformed}\r\n\r\n".encode())
            assert b" 400 " in await reader.readline()
            writer.close()
        await until(lambda: proxy.log.count("\n") == 3)
        lines = [json.loads(line) for line in (proxy.greeting + proxy.log).splitlines()]
        assert "sentinel" not in proxy.log and ANN not in proxy.log
    [request] = [line for line in lines if line["message"] == "request"]
    assert (request["tenant"], request["status"], request["api"]) == ("ann", 200, "messages")
    assert sum("aiohttp" in line["message"] for line in lines) == 2


def test_the_manual_lists_every_metric():
    page = (Path(__file__).parents[2] / "docs/team.md").read_text(encoding="utf-8")
    assert set(re.findall(r"`infold_(\w+?)(?:_total)?`", page)) == metrics.METRICS.keys()


def test_the_proxy_starts_without_loading_what_only_a_team_needs():
    script = "import sys, infold.serve.proxy; print({'mcp', 'psycopg', 'prometheus_client'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
