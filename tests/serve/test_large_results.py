"""The proxy folds very large results in another process, and the views are the same."""

import asyncio
import os

import aiohttp
import pytest
from support.dialects import MESSAGES, Step
from support.loopback import proxying
from support.replicas import replica, until
from support.samples import omits, rows, source

from infold import markers, settings
from infold.serve import apart
from infold.store import open_store

PLUG_IN = """
import os
from infold.folders.protocol import Declined

class Folder:
    name = "noisy"

    def fold(self, section):
        if os.getpid() == {pid}:
            raise Declined("not in this process")
        print("a plug-in may print")
        {action}
"""


@pytest.fixture
def small_is_large(monkeypatch):
    monkeypatch.setattr(apart, "LARGE", 1000)


def install(folder, monkeypatch, action):
    (folder / "noisy.py").write_text(PLUG_IN.format(pid=os.getpid(), action=action))
    (info := folder / "noisy-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: noisy\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[infold.folders]\nnoisy = noisy:Folder\n")
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)


async def test_a_ten_megabyte_result_is_folded_and_unfolds_whole(rig):
    line = "2031-01-02 10:00:00 {} order {} was {} by the warehouse service, " + "with all of its parcels " * 40 + "\n"
    log = "".join(line.format(*(("ERROR", n, "lost") if n == 7000 else ("INFO", n, "sent"))) for n in range(10_000))
    [view] = await rig.views(MESSAGES, MESSAGES.request(log))
    assert len(log) > 10_000_000 > 100 * len(view) and "ERROR order 7000 was lost" in view
    assert rig.proxy.engine.original(markers.ids_in(view)[0]) == log


async def test_views_and_references_are_those_that_this_process_makes(provider, tmp_path, monkeypatch):
    read = Step(source(), "Read", {"file_path": "app.py"})
    steps, sent = [read, read, rows() + " \ud83d", read], []
    for large in (apart.LARGE, 1000):
        async with proxying(provider, home=tmp_path / str(large)) as rig:
            for count in range(1, len(steps)):  # Which leaves indexes on what is shown.
                await rig.views(MESSAGES, MESSAGES.request(*steps[:count]))
                monkeypatch.setattr(apart, "LARGE", large if count > 1 else 10**9)
            sent.append(await rig.views(MESSAGES, MESSAGES.request(*steps)))
            assert not rig.proxy.engine.faults.counts
    assert sent[0] == sent[1] and "same as" in sent[1][3] and len(sent[1][2]) < len(steps[2]) / 2


async def test_a_plug_ins_fault_there_is_counted_here(rig, tmp_path, monkeypatch, caplog, small_is_large):
    install(tmp_path, monkeypatch, "raise KeyError(section.text)")
    [view] = await rig.views(MESSAGES, MESSAGES.request(rows()))
    assert omits(view) and rig.proxy.engine.faults.counts == {"extension noisy": 1}
    assert "KeyError at noisy.py" in caplog.text


async def test_if_that_process_dies_the_result_goes_as_it_is(rig, tmp_path, monkeypatch, caplog, small_is_large):
    install(tmp_path, monkeypatch, "os._exit(9)")
    assert await rig.views(MESSAGES, MESSAGES.request(rows())) == [rows()]
    assert rig.proxy.engine.faults.counts == {"folders": 1} and "ended with code 9" in caplog.text


async def test_nothing_is_imported_from_the_working_folder(rig, tmp_path, monkeypatch, small_is_large):
    (tmp_path / "msgspec.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    assert omits((await rig.views(MESSAGES, MESSAGES.request(rows())))[0])


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM to catch")
async def test_a_drain_waits_for_no_queued_fold_and_leaves_no_process_or_pin(provider, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, "__import__('time').sleep(600)")
    large = [MESSAGES.request(f"{n} " + "word " * (apart.LARGE // 4)) for n in range(3)]
    async with replica(provider, drain_seconds=0.2) as proxy:
        waiting = asyncio.gather(*(proxy.post(body) for body in large), return_exceptions=True)
        await until(proxy.os.children)
        [folding] = proxy.os.children()
        proxy.process.terminate()
        assert await asyncio.wait_for(proxy.process.wait(), 60) == 0
        assert all(isinstance(outcome, aiohttp.ClientError) for outcome in await waiting)
        await until(lambda: not folding.is_running() or folding.status() == "zombie")
    assert not provider.received
    with open_store(settings.load()).database.transaction() as run:
        assert not run("SELECT 1 FROM pins", ())
