import json
from pathlib import Path

import pytest
from rich.console import Console
from support import billed, ledgers, samples
from support.billed import listing, request
from support.dialects import Step
from support.loopback import infold, proxying

from infold import markers, settings, transcripts
from infold.measure.replay import SCENARIOS, Scenario, replay
from infold.measure.replay import report as replay_report
from infold.measure.replay import run as replay_run
from infold.measure.replay.cache import PromptCache
from infold.measure.replay.traces import may_have_used_infold
from infold.settings import Settings
from infold.store.peeking import ledger_times
from infold.transcripts import Conversation
from infold.wire.model import Usage

LOG = "".join(
    f"2026-03-10 12:{n // 60:02}:{n % 60:02} {'ERROR lost' if n == 400 else 'INFO served'} order_{n * 7919:x}\n"
    for n in range(900)
)


def bill(cache, now, *results, **more):
    return cache.bill(json.dumps(request(*results, **more)).encode(), now, {})


def test_the_cache_is_read_until_it_expires_and_each_use_renews_it():
    cache = PromptCache()
    first, second, third, late = (bill(cache, now, *["ok"] * n) for n, now in enumerate((0, 290, 580, 890)))
    assert (first.read, first.input) == (0, 0)
    assert (second.read, third.read, late.read, late.write) == (first.prompt, second.prompt, 0, late.prompt)


def test_a_hit_needs_a_breakpoint_within_reach_unless_the_provider_matches_any_prefix():
    def read(results, model="claude-sonnet-4-5"):
        cache = PromptCache()
        before = bill(cache, 0, billed.PROMPT, "a", model=model).prompt
        return bill(cache, 1, billed.PROMPT, *results, model=model).read / before

    assert read(["a", *["ok"] * 10]) == 1
    assert 0.4 < read(["a", *["ok"] * 11]) == read(["changed"]) < 0.6
    assert 0.95 < read(["changed"], "gemini-3-pro-preview") < 1


def conversation(*results, pauses=None, model="claude-sonnet-4-5", **more):
    messages = request(*results)["messages"] + [{"role": "assistant", "content": [{"type": "text", "text": "Done."}]}]
    times, now = [], 1.7e9
    for index in range(len(messages)):
        times.append(now := now + (pauses or {}).get(index / 2, 5))
    return Conversation("json", Path("past.json"), "past", "", model, billed.PROMPT, [], messages, times, **more)


def run(past, *names):
    return list(replay([past], {name: SCENARIOS[name] for name in names}))


def share(outcome):
    return outcome.cost.weighted / outcome.direct.weighted


def test_each_mode_saves_more_than_the_last_and_the_ledger_agrees():
    reads = [Step(samples.source(60, n), "Read", {"file_path": f"/app/part_{n}.py"}) for n in range(3)]
    past = conversation(listing(1), *reads, *(f"passed {n}" for n in range(40)), pauses={25: 500})
    outcomes = run(past, "lossless", "append", "auto", "bound", "bound-keep-warm")
    lossless, append, auto, bound, warm = map(share, outcomes)
    assert 1 > lossless > append > auto
    assert bound == pytest.approx(append, abs=0.02)
    assert warm < bound
    assert [outcome.keep_warm_calls > 1 for outcome in outcomes] == [False] * 4 + [True]
    for outcome in outcomes:
        assert outcome.ledger_baseline.weighted == pytest.approx(outcome.direct.weighted, rel=0.01)


@pytest.mark.parametrize(
    ("used", "fetches"),
    [(f"order_{277 * 7919:x}", 1), (f"order_{400 * 7919:x}", 0), ("made_up_name", 0)],
    ids=["hidden", "in view", "from nowhere"],
)
def test_a_fetch_is_charged_once_where_the_next_action_used_hidden_text(used, fetches):
    past = conversation(LOG, *[Step("ok", arguments={"command": f"./show.sh {used}"})] * 2)
    lossless, auto = run(past, "lossless", "auto")
    assert (lossless.fetches, auto.fetches) == (0, fetches)
    assert (share(auto) > 0.5) == bool(fetches)  # A page of the log is carried from then on.


def test_an_edit_of_an_aged_file_is_charged_a_fetch():
    text, path = samples.source(60), {"file_path": "/app/part.py"}
    edit = Step("ok", "Edit", path | {"old_string": text.split("\n")[91], "new_string": "pass"})
    past = conversation(Step(text, "Read", path), *(f"passed {n}" for n in range(40)), edit, pauses={30: 900})
    assert [outcome.fetches for outcome in run(past, "append", "auto")] == [0, 1]


def test_recorded_usage_fills_in_what_the_transcript_lacks():
    told = [None, Usage(write=50_000, output=400), None, Usage(read=50_000, write=10_000, output=600)]
    [outcome] = run(conversation("ok", usage=told), "auto")
    assert outcome.direct.weighted == pytest.approx(60_000 * 1.25 + 50_000 * 0.1 + 1000 * 5, abs=10)
    assert outcome.direct.dollars == pytest.approx(outcome.direct.weighted * 3e-6)
    [paused] = run(conversation("ok", usage=told, pauses={1: 1800}), "auto")  # Its cache must have had the hour.
    assert paused.direct.weighted == pytest.approx(60_000 * 2 + 50_000 * 0.1 + 1000 * 5, abs=10)


def test_with_no_model_named_the_call_ids_say_whose_it_was():
    ids = "toolu_01A09q90qw90lq917835lq9", "call_Zq3Yx8Lw2Vt7Ks1Rp6Nm0Jh4"
    models = [run(conversation(Step("ok", id=id), model=""), "auto")[0].model for id in ids]
    assert [model.split("-")[0] for model in models] == ["claude", "gpt"]


def saved(past, file):
    file.write_text(json.dumps({"model": past.model, "messages": past.messages, "times": past.times}))
    return file


def test_processes_give_the_same_figures_as_one(tmp_path, monkeypatch):
    files = [saved(conversation(listing(n), "ok"), tmp_path / f"{n}.json") for n in range(2)]
    scenarios = {"auto": Scenario(), "lossless": Scenario("lossless")}
    alone = replay_run.run(files, scenarios, Settings(), lambda *_: None)
    monkeypatch.setattr(replay_run, "_WORTH_A_PROCESS", 1)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    steps = []
    assert replay_run.run(files, scenarios, Settings(), lambda *step: steps.append(step)).outcomes == alone.outcomes
    assert steps[-1] == ("Replaying", 12, 12)


def test_the_command_names_what_it_cannot_read_and_leaves_the_users_store_alone(tmp_path, home):
    folder = tmp_path / "past"
    folder.mkdir()
    saved(conversation(listing(1), "ok"), folder / "good.json")
    (folder / "bad.json").write_text("{not json")
    done = infold("replay", folder, tmp_path / "absent.jsonl", "--json")
    report = json.loads(done.stdout)
    assert (report["files_read"], report["files_skipped"]) == (1, 2)
    assert b"bad.json" in done.stderr and b"absent.jsonl" in done.stderr
    assert list(report["scenarios"]) == list(SCENARIOS)
    assert report["scenarios"]["auto"]["conversations"][0]["bill"] == report["scenarios"]["auto"]["bill"] < 1
    assert not home.exists()
    assert b"no conversation" in infold("replay", folder / "bad.json").stderr
    assert b"expected one of" in infold("replay", folder, "--scenario", "best").stderr


def test_with_no_path_it_finds_the_users_transcripts(home):
    assert b"found no transcripts in" in infold("replay").stderr
    folder = home.parent / ".claude" / "projects" / "shop"
    folder.mkdir(parents=True)
    lines = [
        {"type": message["role"], "sessionId": "s", "uuid": str(n), "parentUuid": str(n - 1) if n else None}
        | {"message": message | {"model": "claude-sonnet-4-5"}}
        for n, message in enumerate(conversation(listing(1)).messages)
    ]
    (folder / "s.jsonl").write_text("\n".join(map(json.dumps, lines)))
    shown = infold("replay").stdout.decode()
    assert shown.startswith("Claude Code: 1 conversation with 2 calls cost $0.")
    assert "`infold wrap claude` would have saved $0." in shown
    assert "History: tool results" in shown and "bound" not in shown
    table = infold("replay", "--table").stdout.decode()
    assert "Replayed 1 conversation with 2 calls" in table
    assert all(name in table for name in SCENARIOS)


@pytest.mark.parametrize("later", [0, 1])
async def test_a_recordings_last_request_is_replayed_too(provider, dialect, tmp_path, later):
    async with proxying(provider, record_dir=tmp_path / "recorded") as rig:
        for count in range(later + 1):
            await rig.views(dialect, dialect.request(LOG, *["ok"] * count))
    steps = []
    files = transcripts.files_under([tmp_path / "recorded"])
    [outcome] = replay_run.run(files, {"auto": Scenario()}, Settings(), lambda *step: steps.append(step)).outcomes
    assert outcome.calls == 2 + later  # The first is the call that asked for the log.
    assert share(outcome) < 0.6
    assert steps[-1] == ("Replaying", outcome.calls, outcome.calls)


def test_a_transcripts_last_results_may_never_have_been_sent(tmp_path):
    (file := tmp_path / "past.json").write_text(json.dumps(request(LOG)))
    [outcome] = run(*transcripts.read([file]), "lossless")
    assert (outcome.calls, share(outcome)) == (1, 1)


def test_no_column_mixes_dollars_and_weighted_tokens(tmp_path):
    scenarios = {"priced": Scenario(), "unpriced": Scenario(model="home-made"), "lossless": Scenario("lossless")}
    file, console = saved(conversation(listing(1)), tmp_path / "past.json"), Console(record=True, width=120)
    replay_report.show(replay_run.run([file], scenarios, Settings(), lambda *_: None), console)
    _, dollars, weighted, _ = console.export_text().split("\n\n")
    assert dollars.startswith("In dollars") and weighted.startswith("In weighted tokens")
    rows = [[(line.split()[0], line.count("$")) for line in table.split("\n")[2:]] for table in (dollars, weighted)]
    assert rows == [[("priced", 2), ("lossless", 2)], [("unpriced", 0)]]


def test_a_first_look_takes_the_latest_conversations(tmp_path):
    pasts = [conversation("ok", pauses={0: 1000 * n}) for n in (2, 0, 1)]
    files = [saved(past, tmp_path / f"{n}.json") for n, past in enumerate(pasts)]
    done = replay_run.run(files, {"auto": Scenario()}, Settings(), lambda *_: None, most_calls=3)
    assert ([outcome.conversation for outcome in done.outcomes], done.left_out) == (["2", "0"], 1)


def test_the_signs_that_a_conversation_went_through_infold():
    told = [None, Usage(write=5000), None, Usage(read=5000)]
    past = conversation("ok", usage=told)
    before, during, after = past.times[0] - 1, past.times[1], past.times[-1] + 1
    assert may_have_used_infold(past, [before, during, after])
    assert not may_have_used_infold(past, [before, after])
    assert not may_have_used_infold(conversation("ok"), [during])  # As a recording is: whole, and with no usage.
    assert may_have_used_infold(conversation(markers.marker(markers.id_of(LOG), "6 of 900 lines")), [])
    past.tools = [{"name": "mcp__infold__unfold"}]
    assert may_have_used_infold(past, [])


def test_a_conversation_that_the_ledger_may_have_seen_is_sent_to_stats(tmp_path):
    lines = [
        {"type": message["role"], "sessionId": "s", "uuid": str(n), "parentUuid": str(n - 1) if n else None}
        | {"timestamp": f"2023-11-14T22:13:2{n}Z"}  # From 1.7e9 on.
        | {"message": message | {"model": "claude-sonnet-4-5", "usage": {"input_tokens": 900, "output_tokens": 9}}}
        for n, message in enumerate(conversation("ok").messages)
    ]
    (file := tmp_path / "s.jsonl").write_text("\n".join(map(json.dumps, lines)))
    note = b"1 conversation may already have gone through infold."
    assert note not in infold("replay", file).stdout
    ledgers.record([ledgers.row(time=1.7e9 + 1)])
    assert note in infold("replay", file).stdout
    assert note in infold("replay", file, "--scenario", "auto").stdout
    assert note in infold("replay", file, "--scenario", "auto", "--json").stderr


def test_a_look_at_the_ledger_leaves_a_missing_or_corrupt_store_as_it_is(tmp_path):
    (folder := tmp_path / "own").mkdir()
    assert ledger_times(Settings(home=folder)) == []
    assert not list(folder.iterdir())
    (folder / "store.db").write_text("not a database")
    assert ledger_times(Settings(home=folder)) == []
    assert (folder / "store.db").read_text() == "not a database"


def test_a_look_at_the_ledger_sees_the_rows_of_a_store_in_use():
    desk = billed.Desk()
    rows = desk.play(["ok"])
    assert ledger_times(settings.load()) == [row.time for row in rows]
