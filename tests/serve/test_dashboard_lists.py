"""Finding things in the dashboard: search, sorting, filters, pasted markers and downloads."""

import csv
import io
import re
import time
import unicodedata
from contextlib import closing
from datetime import date

import pytest
from support import postgres, samples
from support.billed import Desk, listing, request
from support.dialects import Step
from support.ledgers import record, row
from support.pages import part_of, reading, text_of

import infold
from infold import markers, settings
from infold.engine import lone
from infold.policy.ledger import Act, Miss
from infold.serve.dashboard import search
from infold.store import open_store, retention
from infold.wire.model import Usage


@pytest.fixture
async def reader():
    async with reading() as reader:
        yield reader


def keep(*texts, used=None, **flags):
    """Stores originals, the last as the latest. Returns their ids."""
    ids = [markers.id_of(text) for text in texts]
    with closing(open_store(settings.load(**flags))) as store:
        for n, (id, text) in enumerate(zip(ids, texts, strict=True)):
            store.save({id: text}, [], (used or time.time()) + n)
    return ids


async def hits(reader, words, **query):
    response = await reader.get("inspect", id=words, **query)
    assert response.status == 200
    return re.findall(r"id=(\w{14})&amp;(?:pin=\w+&amp;)?line=", response.page)


@pytest.mark.parametrize("kind", postgres.STORES)
async def test_search_stays_within_the_tenant_and_forgets_what_is_purged_or_expired(kind):
    with postgres.database(kind) as url, closing(open_store(settings.load(store=url, tenant="ann"))) as store:
        [old] = keep("an old Timeout", used=time.time() - 31 * retention.DAY, store=url, tenant="ann")
        [new] = keep("x\n" * 5000 + "TIMEOUT\0 in 100%_of calls", store=url, tenant="ann")
        keep("a timeout of Bob's", store=url, tenant="bob")
        async with reading(store=url, tenant="ann") as reader:
            assert await hits(reader, "timeout") == [new, old]
            assert await hits(reader, "100%_of") == [new]
            assert await hits(reader, "Bob") == await hits(reader, "t%t") == []
            retention.expire(store, time.time())
            assert await hits(reader, "timeout") == [new]
            retention.purge(store, time.time() + 60, everything=False)
            assert await hits(reader, "timeout") == []


async def test_search_takes_words_and_phrases_as_people_type_them(reader):
    decomposed = unicodedata.normalize("NFD", "İİİ\r\nCAFÉ Straße\r\n\ud800")
    texts = "authentication failed", "it failed\nin authentication", decomposed, "data:image/png;base64,failed"
    phrase, apart, accented, _ = keep(*texts)
    assert await hits(reader, "authentication") == [apart, phrase]  # It has as many letters as an id.
    assert await hits(reader, " Failed\u00a0 authentication") == [apart, phrase]
    assert await hits(reader, "failed") == [apart, phrase]
    for quoted in '"authentication failed"', "“authentication failed”":
        assert await hits(reader, quoted) == [phrase]
    assert await hits(reader, "failed never") == await hits(reader, "implementation") == []
    assert await hits(reader, "straße") == [accented]
    assert re.search(r"Line 2 .* CAFÉ Straße", await reader.text("inspect", id="café"))


async def test_a_search_goes_on_where_it_stopped(reader, monkeypatch):
    ids = keep(*(f"needle {n}" for n in range(25)))[::-1]
    page = (await reader.get("inspect", id="needle")).page
    assert "Searched 20 of 25 originals" in text_of(page) and "after=20" in page
    assert await hits(reader, "needle") + await hits(reader, "needle", after=20) == ids
    monkeypatch.setattr(search, "_SECONDS", -1)
    assert "Searched 1 of 25 originals" in await reader.text("inspect", id="haystack")


async def test_a_hit_deep_in_a_long_text_opens_at_its_line(reader):
    [id] = keep("".join(f"line {n}\n" for n in range(1, 9001)))
    assert "line=7777#found" in (await reader.get("inspect", id="line 7777")).page
    page = (await reader.get("inspect", id=id, line=7777)).page
    assert 'id="found">line 7777<' in page
    assert "Lines 7,757 to 9,000 of 9,000" in text_of(page)


async def test_a_tool_or_a_file_is_found_by_its_name(reader):
    Desk().play([listing(1), Step(samples.rows(), "mcp__ops__list_jobs", {"queue": "nightly-builds"})])
    for words in "list_jobs", "NIGHTLY":
        named = part_of((await reader.get("inspect", id=words)).page, "named")
        assert "mcp__ops__list_jobs nightly-builds" in named
        assert "list.sh" not in named


async def test_conversations_are_sorted_across_pages_with_unknown_figures_last(reader):
    costs = {n: 1000 * (n * 7 % 60 + 1) for n in range(60)}
    rows = [row(n, conversation=f"{n:016x}", usage=Usage(input=cost)) for n, cost in costs.items()]
    rows.append(row(60, conversation=f"{60:016x}", model="home-made", usage=Usage(input=10**7)))
    missed = {"conversation": f"{3:016x}", "usage": Usage(), "baseline": Usage(), "miss": Miss("pause", "", 0)}
    record([*rows, row(61, time=time.time() - 3 * 86_400, **missed)])

    async def order(**query):
        pages = [(await reader.get("conversations", page=page, **query)).page for page in (1, 2)]
        return [int(id, 16) for id in re.findall(r"id=(\w{16})\b", "".join(pages))]

    cheapest_first = sorted(costs, key=costs.get)
    assert await order(sort="cost") == [*reversed(cheapest_first), 60]
    assert await order(sort="cost", ascending=1) == await order(sort="saving") == [*cheapest_first, 60]
    assert (await order(sort="cost", unit="weighted"))[0] == 60
    assert (await order(sort="misses"))[0] == (await order(sort="calls"))[0] == 3
    table = list(csv.DictReader(io.StringIO((await reader.get("conversations.csv", sort="cost")).page)))
    assert [int(line["conversation"], 16) for line in table] == await order(sort="cost")
    assert [line["measured_cost_dollars"] for line in (table[0], table[-1])] == ["0.180000", ""]


async def test_a_title_is_text_and_goes_with_a_purge(reader):
    desk = Desk(project="shop")
    desk.play([listing(1)], ask='=HYPERLINK("x"), <b>now</b>')
    assert '=HYPERLINK("x"), <b>now</b>' in await reader.text("conversations")
    [line] = csv.DictReader(io.StringIO((await reader.get("conversations.csv")).page))
    assert line["title"] == '\'=HYPERLINK("x"), <b>now</b>'
    retention.purge(desk.engine.store, time.time(), everything=False)
    for page in "", "conversations", "conversations.csv", "results":
        text = await reader.text(page)
        assert "shop" in text and "HYPERLINK" not in text and "list.sh" not in text


async def test_results_name_their_file_or_command_and_can_be_filtered(reader):
    desk = Desk()
    numbered = "".join(f"{n:>6}\t{line}\n" for n, line in enumerate(samples.source().splitlines(), 1))
    first = desk.play([listing(1), Step(numbered, "Read", {"file_path": "/src/orders.py"}), Step("ok")])
    desk.play([listing(2)], ask="Another task.")

    async def listed(**query):
        text = part_of((await reader.get("results", **query)).page, "results")
        return re.findall(r"list\.sh \d|orders\.py|too small", text)

    assert await listed() == ["list.sh 2", "orders.py", "list.sh 1"]
    assert await listed(view="omits") == await listed(tool="Bash") == ["list.sh 2", "list.sh 1"]
    assert await listed(view="lossless") == await listed(about="ORDERS read") == ["orders.py"]
    assert await listed(view="unchanged") == ["too small"]
    assert await listed(conversation=first[0].conversation, view="omits", tool="") == ["list.sh 1"]
    assert len(await listed(all=1)) == 4


async def test_a_pasted_marker_opens_the_view_that_it_came_from(reader):
    numbered = "".join(f"{n:>6}\t{line}\n" for n, line in enumerate(samples.source(120).splitlines(), 1))
    desk, step = Desk(), Step(numbered, "Read", {"file_path": "orders.py"})
    desk.send(request(step))
    first = desk.sent["messages"][2]["content"][0]["content"]
    desk.play([step, *map(listing, range(12))], gaps=[10] * 12 + [4000])
    aged = desk.sent["messages"][2]["content"][0]["content"]
    assert aged != first
    for view in first, aged:
        marker = view.splitlines()[0]
        for pasted in marker, f'"{marker.upper()}" is what I saw', marker.replace(" ", "\n ", 4), marker[:-3]:
            assert (await reader.get("view.txt", id=pasted)).page == view
    text = await reader.text("inspect", id=markers.id_of(step.result))
    assert "What the model saw once it had aged" in text
    page = (await reader.get("inspect", id=markers.id_of(step.result))).page
    assert re.search(r'class="kept"> +1\tdef step_0_0', page)  # The outline gives that line a number of its own.
    assert re.search(r"expected gain .{5,9} weighted tokens .* gain What infold expected", text)


async def test_short_markers_are_shaded(reader):
    log = "".join(f"ERROR job {n} failed\n" if n % 300 == 150 else f"INFO job {n} is done\n" for n in range(1500))
    Desk().play([Step(log)])
    page = (await reader.get("inspect", id=markers.id_of(log))).page
    marked = re.findall(r"<li([^>]*)>(\[infold[^<]*)", page)
    assert any(not markers.ids_in(text) for _, text in marked)
    assert all('class="marker"' in attributes for attributes, _ in marked)


async def test_folds_of_hooks_and_the_library_are_listed_once_and_kept_no_longer_than_originals(reader):
    original = listing(1).result
    for command in "./first.sh", "./again.sh":
        view = infold.fold(original, tool="Bash", arguments={"command": command})
    infold.compress(request(listing(2)))
    assert "See the folded results" in await reader.text()
    text = part_of((await reader.get("results")).page, "results")
    assert sorted(re.findall(r"Bash (\S+)(?: 2)? hook or library omits", text)) == ["./first.sh", "./list.sh"]
    assert (await reader.get("view.txt", id=view.splitlines()[0])).page == view
    assert "./first.sh" in part_of((await reader.get("inspect", id="mail")).page, "hits")

    id = markers.id_of(original)
    record([row(acts=(Act(lone.key_of(id, view), id, "Bash", ("json",), 900, 100, True, ""),))])
    assert (await reader.text("results")).count("./first.sh") == 1

    with closing(open_store(settings.load())) as store:
        retention.expire(store, time.time() + 31 * retention.DAY)
    assert ".sh" not in await reader.text("results")


async def test_each_download_has_a_name_of_its_own(reader):
    Desk().play([listing(1), listing(2)])
    one, two = (markers.id_of(listing(n).result) for n in (1, 2))
    asked = [(page, {"id": id}) for page in ("original.txt", "view.txt") for id in (one, two)]
    asked += [("conversations.csv", {}), ("export.csv", {}), ("export.csv", {"days": 7})]
    asked += [("export.csv", {"project": '../"é\r\nshop'})]
    names = [(await reader.get(page, **query)).content_disposition.filename for page, query in asked]
    assert len(set(names)) == len(asked)
    assert names[0] == f"infold-{one}-original.txt"
    assert names[-1] == f"infold-stats-shop-all-to-{date.today()}.csv"
