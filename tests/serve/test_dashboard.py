import csv
import html
import io
import re
import subprocess
import sys

import aiohttp
import pytest
from support import commands, ledgers, postgres, samples
from support.dialects import MESSAGES
from support.ledgers import record, row
from support.loopback import infold, proxying
from support.pages import Reader, part_of, reading, text_of
from typer.testing import CliRunner

from infold import cli, markers
from infold.policy.ledger import Act, Miss
from infold.wire.model import Usage

ORIGINAL = samples.rows()
ID = markers.id_of(ORIGINAL)
TOKENS = {"ann": "a" * 20, "bob": "b" * 20}


@pytest.fixture
async def reader():
    async with reading() as reader:
        yield reader


async def test_an_empty_ledger_says_what_to_do(reader):
    assert "infold wrap claude" in await reader.text()
    assert "No conversations" in await reader.text("conversations")
    assert "No decisions" in await reader.text("results")
    record([row(time=1000.0)])
    assert "No requests match" in await reader.text(days=30)
    assert "$0.06" in await reader.text()


async def test_measured_and_estimated_are_told_apart(reader):
    record([row(n) for n in range(10)])
    text = await reader.text()
    assert "Net saving estimated $0.30 33.3% less" in text
    assert "Cost measured $0.60" in text
    assert "Without infold estimated $0.90" in text


async def test_a_loss_is_shown_as_one(reader):
    record([row(usage=Usage(input=150_000), baseline=Usage(input=100_000))])
    page = (await reader.get()).page
    assert "Net saving estimated -$0.15 50.0% more" in text_of(page)
    assert '<rect class="loss" x=' in page
    assert '<rect class="saved" x=' not in page


async def test_an_unknown_price_is_never_zero_dollars(reader):
    record([row(model="home-made")])
    text = await reader.text()
    assert "Net saving estimated 10,000 wt" in text
    assert "$" not in text
    record([row(1)])
    assert "Net saving estimated $0.0300" in await reader.text()
    record([row(n) for n in range(2, 21)])
    assert "Net saving estimated $0.60" in (text := await reader.text())
    assert "No price is known for 1 request" in text
    assert "home-made 1 20,000 wt 10,000 wt" in text
    assert "Net saving estimated 210,000 wt" in await reader.text(unit="weighted")


@pytest.mark.parametrize("fields", [{"status": 200}, {"status": 529}, {"purpose": "keep-warm"}])
async def test_requests_without_usage_break_no_page(reader, fields):
    record([row(usage=None, baseline=None, **fields)])
    assert "Net saving estimated unknown" in await reader.text()
    assert "Context, call by call" in await reader.text("inspect", id="c" * 16)
    assert "Decisions" in await reader.text("inspect", id="0" * 32)


async def test_the_bill_names_rewrites_and_tools_their_unfolds(reader):
    acts = tuple(Act(f"p{n}", ID, "Grep", ("search",), 900, 100, True, "") for n in range(4))
    usage, miss = Usage(read=1_000_000, write=200_000, output=10_000), Miss("client", "the system prompt", 160_000)
    nothing = {"usage": Usage(), "baseline": Usage()}
    missed = row(model="claude-sonnet-4-6", usage=usage, miss=miss, acts=acts)
    record([missed, row(1, purpose="fetch", fetched=("Grep",), **nothing)])
    text = await reader.text()
    assert "Output $0.15 12.5%" in text
    assert "changed its prefix 1×. Most often: the system prompt $0.55 46.0%" in text
    assert "Grep 4 0 1 25.0%" in text


async def test_the_prefix_is_broken_down_with_the_setting_for_what_is_never_used(reader):
    prefix = {"system": 4000, "tool:Bash": 1000, "tool:NotebookEdit": 2000, "mcp:jira": 3000}
    makeup = {"client": "claude-code", "prefix": prefix, "history": {"results": 10_000}, "used": ("tool:Bash",)}
    record([row(n, **makeup) for n in range(10)])
    page = (await reader.get()).page
    assert "skills and rules $0.30 50.0% History: tool results $0.30 50.0%" in part_of(page, "bill")
    pieces = part_of(page, "prefix-Claude-Code")
    assert "MCP server jira 3,000 never $0.0900 15.0%" in pieces
    assert "Tool Bash 1,000 10 $0.0300 5.0%" in pieces
    assert "5,000 tokens of each request, which cost $0.15" in pieces
    assert '{"permissions": {"deny": ["NotebookEdit", "mcp__jira"]}}' in pieces


@pytest.mark.parametrize("days", [None, 7])
async def test_the_period_and_the_amounts_read_as_in_stats(home, days):
    home.mkdir()
    (home / "config.toml").write_text('[prices."claude-haiku-*"]\ndiscount = 0.5\n')
    record(ledgers.varied(300, days=60))
    flags = ["--days", str(days)] if days else []
    said = " ".join(CliRunner().invoke(cli.build(), ["stats", *flags]).output.split())
    async with reading() as reader:
        text = await reader.text(**({"days": days} if days else {}))
    assert f"Overview {re.search(r'Period: (.*?)[.] Requests', said)[1]} " in text
    assert f"Cost measured {re.search(r'measured usage: ([^ ]+)', said)[1]} The provider's usage, at your" in text
    saved, share = re.search(r"Net saving, estimated: (\S+) \(.*?\), (\S+%)", said).groups()
    assert f"Net saving estimated {saved} {share} less" in text


async def test_a_holdout_of_cheap_conversations_is_rounded_like_every_other_amount(reader):
    record([row(n, conversation=f"{n:016x}", drawn=True, held_out=n == 1, usage=Usage(1000)) for n in range(2)])
    assert "Cost $0.0030 $0.0030" in await reader.text()
    assert "Cost of each: $0.0030 against $0.0030" in CliRunner().invoke(cli.build(), ["stats"]).output


async def test_a_holdout_is_shown_as_measured(reader):
    sides = [{"held_out": n % 2 == 1, "usage": Usage(input=100_000 * (1 + n % 2))} for n in range(12)]
    record([row(n, conversation=f"{n:016x}", drawn=True, **side) for n, side in enumerate(sides)])
    record([row(99, conversation=f"{0:016x}", status=529, usage=None, baseline=None)])
    assert re.search(
        r"left untouched measured .* With infold 6 Held out 6 .* Cost \$0.30 \$0.60 0.50 0.50 to 0.50",
        await reader.text(),
    )


async def test_lists_are_paged_and_filtered(reader):
    record(ledgers.varied(180, calls=3))
    pages = [(await reader.get("conversations", **query)).page for query in ({}, {"page": 2}, {"project": "shop"})]
    first, second, shop = ([int(id, 16) for id in re.findall(r"id=(\w{16})\b", page)] for page in pages)
    assert first + second == list(range(59, -1, -1))
    assert shop == list(range(57, -1, -3))
    text = part_of((await reader.get("results", tool="Grep")).page, "results")
    assert {tool for tool in ledgers.TOOLS if tool in text} == {"Grep"}


async def test_a_long_conversation_keeps_its_rewrite_in_the_chart(reader):
    record([row(n, time=1000.0 + n, miss=Miss("pause", "9 minutes", 5000) if n == 500 else None) for n in range(999)])
    page = (await reader.get("inspect", id="c" * 16)).page
    assert "Call 501: 20,000 tokens; Rewrites: the cache expired in a pause" in page
    assert page.count('class="slot"') <= 160


async def test_a_link_shows_its_own_decision_among_many(reader):
    acts = [Act(f"p{n}", ID, "Read", (), 9, 9, False, f"reason {n}.") for n in range(60)]
    record([row(n, time=1000.0 + n, acts=(act,)) for n, act in enumerate(acts)])
    page = (await reader.get("inspect", id=ID, pin="p3")).page
    assert re.search(r"<tr aria-current.*?(reason \d+)", page, re.DOTALL)[1] == "reason 3"
    assert "reason 59." in page


async def test_csv_cells_are_inert(reader):
    record([row(project="=1+1", model="@home", removed={"+tool": 5})])
    response = await reader.get("export.csv")
    lines = list(csv.DictReader(io.StringIO(response.page)))
    assert {"'=1+1", "'@home", "'+tool"} < {line["name"] for line in lines}
    assert "attachment" in response.headers["Content-Disposition"]


async def test_an_open_page_is_sent_again_only_after_a_change(reader):
    seen = {"If-None-Match": html.unescape(re.search(r'data-version="(.*?)"', (await reader.get()).page)[1])}
    assert (await reader.get(headers=seen)).status == 304
    record([row()])
    assert (await reader.get(headers=seen)).status == 200


async def test_bad_input_is_named(reader):
    assert "Days must be a whole number" in await reader.text(status=400, days="²")
    assert "No original that was searched" in await reader.text("inspect", id="' OR 1=1 \0")
    assert "short marker, which has no id" in await reader.text("inspect", 404, id="[infold lines 4-90]")
    assert f"Nothing has the id {ID}" in await reader.text("inspect", 404, id=f"[infold {ID}: unfold line 4]")
    assert "Give some words" in await reader.text("inspect", 400, id=" ")
    assert "at most 20 words" in await reader.text("inspect", 400, id="word " * 21)
    assert "Sort must be one of latest, calls" in await reader.text("conversations", 400, sort="price")
    assert "View must be one of folded" in await reader.text("results", 400, view="some")
    assert f"Nothing has the id {ID}" in await reader.text("original.txt", 404, id=ID)
    assert "no such page" in await reader.text("templates/base.html", 404)


async def test_a_store_that_cannot_be_read_is_named(reader, home):
    (home / "store.db").mkdir(parents=True)
    assert "Cannot use the store" in await reader.text(status=503)


async def test_a_browsers_link_works_once(reader):
    link = reader.door.link_for_once(reader.url)
    assert reader.key["key"] not in link
    assert [(await reader.client.get(link)).status for _ in range(2)] == [200, 403]


@pytest.mark.parametrize("headers", [{"Host": "other.test"}, {"Origin": "http://other.test"}])
async def test_other_sites_are_refused_even_with_the_key(reader, headers):
    assert (await reader.get(headers=headers)).status == 403


async def test_a_link_that_was_clicked_on_another_site_gets_advice(reader, rig):
    clicked = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    for each in reader, Reader(rig.client, rig.proxy.dashboard.link(rig.proxy.url)):
        response = await each.get(headers=clicked)
        assert response.status == 403
        assert "paste it into a new tab" in response.page


async def test_the_proxy_shows_a_result_beside_its_view_but_only_with_the_key(rig):
    [view] = await rig.views(MESSAGES, MESSAGES.request(ORIGINAL))
    reader = Reader(rig.client, rig.proxy.dashboard.link(rig.proxy.url))
    response = await reader.get("inspect", id=view.splitlines()[0])
    text = text_of(response.page)
    assert "Bash ./step.sh Run the next step. omits folded as" in text
    assert " ".join(ORIGINAL.split()) in text
    assert " ".join(view.split()) in text
    assert response.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
    assert (await reader.get("original.txt", id=ID)).page == ORIGINAL
    assert (await reader.get("view.txt", id=ID)).page == view

    for reader.key in {}, {"key": ""}, {"key": "guessé"}, {"ticket": ""}:
        for page in "", "conversations", "results", "inspect", "original.txt", "view.txt", "conversations.csv":
            assert "needs its link" in await reader.text(page, 403, id=ID)
    assert len(rig.provider.received) == 1


@pytest.mark.parametrize("kind", postgres.STORES)
async def test_each_tenant_sees_only_its_own(provider, kind):
    tokens = [f"{name}:{token}" for name, token in TOKENS.items()]
    with postgres.database(kind) as store:
        async with proxying(provider, tokens=tokens, store=store, project="secret-plan") as rig:
            await rig.post(f"/t/{TOKENS['ann']}{MESSAGES.path}", MESSAGES.request(ORIGINAL))
            [sent] = rig.proxy.tenants.engine("ann").store.rows()
            link = rig.proxy.dashboard.link(rig.proxy.url)
            ann, bob = (Reader(rig.client, link.replace("TOKEN", token)) for token in TOKENS.values())
            for page, sign in ("", "secret"), ("conversations", "secret"), ("export.csv", "secret"), ("results", ID):
                assert sign in (await ann.get(page)).page
                assert sign not in (response := await bob.get(page, tenant="ann")).page
                assert response.status == 200
            for id in ID, sent.id, sent.conversation:
                assert [(await each.get("inspect", id=id)).status for each in (ann, bob)] == [200, 404]
            assert (await bob.get("original.txt", id=ID)).status == 404
            assert (await rig.client.get(link.replace("/t/TOKEN", ""))).status == 401
            assert str((await rig.client.get(ann.folder.rstrip("/"))).url) == ann.folder


async def test_the_proxy_prints_the_link(provider):
    with commands.running("proxy", "--port", 0, "--upstream", provider.url) as process:
        link = next(line for line in process.stdout if line.startswith(b"Dashboard")).decode().split()[1]
        async with aiohttp.ClientSession() as client:
            assert "Nothing here yet" in await Reader(client, link).text()


def test_the_proxy_loads_no_page_code_until_asked():
    code = "import sys, infold.serve.proxy; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"jinja2", "genai_prices", "infold.serve.dashboard.site", "infold.measure.stats"} & set(loaded)


async def test_the_command_serves_one_tenant_with_no_proxy():
    record([row(project="of-ann")], tenant="ann")
    record([row(project="of-bob")], tenant="bob")
    with commands.running("dashboard", "--no-browser", "--tenant", "ann") as process:
        link = process.stdout.readline().decode().split()[1]
        async with aiohttp.ClientSession() as client:
            assert set(re.findall(r"of-\w+", await Reader(client, link).text())) == {"of-ann"}
        second = infold("dashboard", "--no-browser", "--port", re.search(r":(\d+)/", link)[1])
    assert second.returncode == 2
    assert b"--port: cannot listen" in second.stderr
