"""What a row of the ledger says of its request, and which conversation it belongs to."""

import base64
import json
import struct

import pytest
from support import samples
from support.billed import Desk, listing, request
from support.dialects import Step

from infold.agents.summary import Summary
from infold.measure import stats
from infold.measure.replay.cache import PromptCache
from infold.store import retention
from infold.wire import formats
from infold.wire.model import Answer, Call, Charge, Usage

DAY = 86_400


def exchange(desk, body, answer=None, wire="messages"):
    desk.now += 5
    sent = desk.engine.prepare(formats.WIRES[wire], json.dumps(body).encode())
    done = desk.engine.answered(sent, answer or Answer(200, Usage(input=2000), finished=True))
    assert not desk.engine.faults.counts
    return done.row


@pytest.mark.parametrize("restarts", [False, True])
def test_nightly_runs_that_are_alike_to_the_byte_each_get_a_draw(restarts):
    desk, results = Desk(holdout=0.5), [listing(1), "ok"]
    for _ in range(20):
        rows = desk.play(results, gaps=[DAY / 4 if restarts else 10])
        assert len({row.conversation for row in rows}) == 1
        assert {row.held_out for row in rows} == {desk.sent == request(*results)}
        if restarts:
            now, desk = desk.now, Desk(holdout=0.5)
            desk.now = now
    report = stats.summarize(desk.rows)
    assert report.conversations == report.holdout.folded + report.holdout.held_out == 20
    assert min(report.holdout.folded, report.holdout.held_out) >= 5


@pytest.mark.parametrize("failure", [Answer(529), Answer(200, Usage(input=2000))], ids=["refused", "cut"])
def test_a_retry_or_a_restart_is_not_a_new_conversation(failure):
    desk = Desk(holdout=0.5)
    earlier = exchange(desk, request())
    rows = [exchange(desk, request(), failure), exchange(desk, request())]
    restarted = Desk(holdout=0.5)
    restarted.now = desk.now
    rows.append(exchange(restarted, request("ok")))
    assert len({row.conversation for row in rows} - {earlier.conversation}) == 1
    assert stats.summarize(desk.rows).conversations == 2


def test_runs_that_overlap_are_told_apart_by_their_first_call():
    desk = Desk()
    opened = [exchange(desk, request(), Answer(200, Usage(9), True, calls=[Call(id)])) for id in "ab"]
    went_on = [exchange(desk, request(Step("ok", id=id))) for id in "ab"]
    assert [row.conversation for row in went_on] == [row.conversation for row in opened]
    assert opened[0].conversation != opened[1].conversation


def test_a_later_run_never_takes_over_a_conversation_that_is_under_way():
    desk = Desk()
    rows = desk.play(["a", "b"])
    exchange(desk, request())
    desk.now += 4000
    assert exchange(desk, request("a", "b", "c")).conversation == rows[0].conversation


def test_a_row_has_all_that_was_billed_and_whose_it_was():
    charges = Charge("compaction", Usage(170_000)), Charge("message", Usage(2000))
    answer = Answer(200, Usage(2000), True, charges=charges, rates=("fast",))
    row = exchange(Desk(), request(model="claude-opus-5", metadata={"user_id": "ann"}), answer)
    assert (row.user, stats.totals(row).cost.dollars) == ("ann", pytest.approx(172_000 * 10e-6))


def test_the_makeup_is_that_of_what_went_out():
    rows = Desk().play([listing(1), "ok"], system=f"You are Claude Code.\n{samples.source(20)}")
    last, [act] = rows[-1], rows[1].acts
    assert (last.client, set(last.prefix)) == ("claude-code", {"system", "tool:Bash", "tool:unfold"})
    assert sum(last.prefix.values()) + sum(last.history.values()) == pytest.approx(last.usage.prompt, rel=0.01)
    assert last.history["results"] == pytest.approx(act.after, abs=30)
    assert [row.used for row in rows] == [(), ("tool:Bash",), ("tool:Bash",)]


def test_the_makeup_of_history_that_the_server_holds():
    def step(number, items, **said):
        body = {"model": "gpt-5.6", "input": items} | ({"previous_response_id": f"r{number - 1}"} if number else {})
        return exchange(desk, body, Answer(200, finished=True, id=f"r{number}", **said), "responses")

    desk, tools = Desk(), [{"type": "function", "name": "shell"}]
    step(
        0,
        [{"type": "additional_tools", "tools": tools}, {"role": "developer", "content": "You are Codex."}],
        usage=Usage(30),
    )
    rules = {"role": "user", "content": "# AGENTS.md instructions for /shop\n\n<INSTRUCTIONS>\nTest.\n</INSTRUCTIONS>"}
    asked = [rules, {"role": "user", "content": "Fix the till."}]
    step(1, asked, usage=Usage(70, output=100), thinking=60, calls=[Call("c", "shell")])
    row = step(2, [{"type": "function_call_output", "call_id": "c", "output": "ok"}], usage=Usage(180))
    assert (row.client, row.used) == ("codex", ("tool:shell",))
    assert set(row.prefix) == {"system", "tool:shell", "rules:AGENTS.md"}
    assert (row.history["thinking"], row.history["calls"], row.history["results"]) == (60, 40, 9)
    assert desk.engine.store.titles([row.conversation]) == {row.conversation: "Fix the till."}


def test_a_title_and_a_subject_are_text_that_a_purge_removes():
    desk = Desk()
    rows = desk.play([listing(1)], ask="<system-reminder>Be brief.</system-reminder>\n Fix  the\n<b>till</b>.")
    store, id = desk.engine.store, rows[0].conversation
    assert store.titles([id, "other"]) == {id: "Fix the <b>till</b>."}
    assert [pin.subject for pin in store.pins([rows[1].acts[0].pin])] == ["./list.sh 1"]
    retention.purge(store, float("inf"), everything=False)
    assert store.titles([id]) == {}
    assert not any(word in repr(list(store.rows())) for word in ("till", "list.sh"))


def test_documents_and_screenshots_inside_results_are_sized_by_their_rules():
    def size(wire, **body):
        return exchange(Desk(), body, wire=wire).history["media"]

    document = {"type": "document", "source": {"type": "text", "data": "word " * 300}}
    assert size("messages", **request(Step([document]))) == 301
    header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 1280, 720) + bytes(50_000)
    screenshot = {
        "type": "computer_screenshot",
        "image_url": f"data:image/png;base64,{base64.b64encode(header).decode()}",
    }
    assert size("responses", model="gpt-5.6", input=[{"type": "computer_call_output", "output": screenshot}]) == 1104


def test_the_baseline_and_the_summary_of_a_checkpoint_count_the_thinking_that_it_drops():
    desk, summary = Desk(mode="checkpoint", context_budget=30_000), Summary()
    desk.engine.observers.append(summary)
    steps = [Step(samples.source(25, n), "Read", {"file_path": f"/app/{n}.py"}, thinking=True) for n in range(24)]

    provider = PromptCache()

    def prompt(body):  # Each thinking block is 1,500 tokens that the request does not show.
        return provider.bill(body, 0, {}).prompt + 1500 * body.count(b'"signature"')

    for count in range(len(steps) + 1):
        desk.now += 10
        body = request(*steps[:count], model="claude-opus-5-6")
        sent = desk.engine.prepare(formats.MESSAGES, json.dumps(body).encode())
        row = desk.engine.answered(sent, Answer(200, Usage(read=prompt(sent.body), output=1530), True)).row
    assert row.usage.prompt < 0.6 * row.baseline.prompt
    assert row.baseline.prompt == pytest.approx(prompt(json.dumps(body).encode()), rel=0.02)
    assert row.history["records"] > 0
    assert row.history.get("thinking", 0) == pytest.approx(1500 * sent.body.count(b'"signature"'), rel=0.05)
    made = stats.summarize(desk.rows).total.checkpoints
    assert summary.lines()[1].startswith(f"{made} checkpoint") and "tokens of thinking for good" in summary.lines()[1]


def test_infold_takes_no_credit_for_an_hour_that_the_client_had_asked_for():
    desk, hourly = Desk(), request()
    hourly["messages"][-1]["content"][-1]["cache_control"]["ttl"] = hourly["system"][0]["cache_control"]["ttl"] = "1h"
    first = desk.send(hourly)
    row = desk.send(request("ok"), after=600)
    assert row.usage.read == first.usage.prompt
    assert row.baseline.read == pytest.approx(row.usage.read, abs=300)
