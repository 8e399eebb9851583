"""`infold statusline`, on the notes that the real proxy keeps."""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import closing

import aiohttp
import pytest
from support.dialects import MESSAGES
from support.loopback import infold, proxying
from support.replicas import replica
from support.samples import rows
from support.sessions import Session

from infold import settings
from infold.agents import hook, hook_ledger, statusline
from infold.agents.sessions import Sessions
from infold.agents.summary import Summary
from infold.measure import stats
from infold.store import open_store

NOTE = {"cost": 1.5, "baseline": 2, "weighted_cost": 9, "weighted_baseline": 10, "has_price": True}


def told(context, session="abc-123"):
    usage = {"input_tokens": 2, "cache_read_input_tokens": context - 2, "output_tokens": 50}
    return {"session_id": session, "context_window": {"current_usage": usage}}


@pytest.mark.parametrize(
    ("changes", "now", "line"),
    [
        ({}, 30, "$1.50 | saved ~$0.50 (25%) | 94k context | cache 4m"),
        ({"cost": 2.2}, 290, "$2.20 | lost ~$0.20 (10%) | 94k context | cache <1m"),
        ({"has_price": False}, 300, "saved ~10% | 94k context | cache cold"),
        ({"cost": 0.047, "baseline": 0.05}, 30, "$0.05 | saved <$0.01 (6%) | 94k context | cache 4m"),
        ({"cost": 0.0042, "baseline": 0.004}, 30, "<$0.01 | lost <$0.01 (5%) | 94k context | cache 4m"),
        ({"cost": 199.6, "baseline": 200}, 30, "$199.60 | saved ~$0.40 (<1%) | 94k context | cache 4m"),
        ({"cost": 2, "baseline": 2}, 30, "$2.00 | saved ~$0.00 (0%) | 94k context | cache 4m"),
    ],
)
def test_the_line_follows_the_main_thread_and_admits_a_loss(changes, now, line):
    note = NOTE | {"expiries": {"94000": 300, "12000": 3600}} | changes
    assert statusline.line(told(94_000), note, now) == f"infold: {line}"


def test_no_saving_is_claimed_for_a_session_that_infold_has_not_seen():
    assert statusline.line(told(94_000), None, 0) == "infold: 94k context | no request seen"
    assert statusline.line({"context_window": {"current_usage": None}}, None, 0) == "infold: ready"


async def test_the_figures_are_the_ledgers_and_outlive_the_proxy(provider, home):
    request = MESSAGES.request(rows()) | {"cache_control": {"type": "ephemeral"}}
    for session in ("abc-123", "abc-123", "../other"):
        async with proxying(provider, [Sessions(settings.load())]) as rig:
            await rig.post(MESSAGES.path, request | {"metadata": {"user_id": json.dumps({"session_id": session})}})
            ledger = await rig.rows()
    total = stats.totals(*ledger[:2])
    note = statusline.read_note(str(home), "abc-123")
    assert (note["cost"], note["baseline"]) == pytest.approx((total.cost.dollars, total.baseline.dollars))
    assert list(home.rglob("*.json")) == [home / "sessions/abc-123.json"]

    sent = told(ledger[1].usage.prompt)
    assert statusline.line(sent, note, ledger[1].time + 1).endswith("cache 4m")
    done = await asyncio.to_thread(infold, "statusline", stdin=json.dumps(sent).encode())
    assert done.stdout.decode().startswith(statusline.line(sent, note, time.time()).rpartition("cache")[0])


async def note_of(home, session, is_ready=bool):
    async with asyncio.timeout(60):
        while not is_ready(note := statusline.read_note(str(home), session)):
            await asyncio.sleep(0.02)
    return note


@pytest.mark.parametrize("user", ['{"session_id": "abc-123"}', "user_f00_account__session_abc-123"])
async def test_a_plain_proxy_feeds_it_too(provider, home, user):
    request = MESSAGES.request(rows()) | {"cache_control": {"type": "ephemeral"}, "metadata": {"user_id": user}}
    async with replica(provider, forked=True) as proxy:
        async with proxy.post(request) as response:
            await response.read()
        note = await note_of(home, "abc-123")
    line = statusline.line({"session_id": "abc-123"}, note, time.time())
    assert "$" in line
    assert "k context | cache " in line


async def test_by_hook_it_follows_the_transcript_and_ends_at_the_ledgers_figures(home, tmp_path, monkeypatch):
    monkeypatch.setattr(hook, "_REST", 0)
    monkeypatch.setattr(hook, "_LOOK_EVERY", 0.01)
    path = tmp_path / "projects/p/abc.jsonl"
    session = Session(tmp_path).bash("ls", "a.py")
    async with hook.listening(settings.load(port=0), Summary(), tmp_path) as url, aiohttp.ClientSession() as client:
        await client.post(url, json={"session": "abc"})
        session.write(path)
        first = await note_of(home, "abc", lambda note: note and note["cost"])
        session.done().write(path)
        second = await note_of(home, "abc", lambda note: note["cost"] > first["cost"])
    with closing(open_store(settings.load())) as store:
        total = stats.totals(*hook_ledger.record(store, [path], {}, 0, ""))
    assert (second["cost"], second["baseline"]) == pytest.approx((total.cost.dollars, total.baseline.dollars))


def test_it_loads_nothing_heavy_and_names_bad_input():
    command = [sys.executable, "-X", "importtime", "-m", "infold", "statusline"]
    done = subprocess.run(command, input="[]", capture_output=True, text=True, check=False)
    assert (done.returncode, "expected the JSON" in done.stderr) == (2, True)
    assert [name for name in ("typer", "msgspec", "aiohttp", "sqlite3") if f" {name}\n" in done.stderr] == []
