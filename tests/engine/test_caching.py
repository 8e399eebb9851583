"""Managed cache settings, the policy of keep-warm, and what is learned of unstated lifetimes."""

import json

import pytest
from support.billed import PROMPT, Desk, direct, request
from support.dialects import CHAT

from infold.measure import stats
from infold.policy import cache
from infold.wire import formats
from infold.wire.model import Answer, Usage
from infold.wire.request import read

STEPS = [f"step {n} passed" for n in range(6)]
BREAKS = (10, 10, 900, 10, 900, 900)
SHORT, LONG = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}


def controls(value):
    if isinstance(value, dict):
        return [c for key, entry in value.items() for c in ([entry] if key == "cache_control" else controls(entry))]
    return [c for entry in value for c in controls(entry)] if isinstance(value, list) else []


def days(desk, count, gaps, **more):
    for day in range(count):
        desk.play(STEPS, gaps, ask=f"Task {day} at {desk.now}.", **more)
        desk.wait(13 * 3600)


def refreshes(desk):
    return sum(row.purpose == "keep-warm" for row in desk.rows)


def test_a_client_that_sets_no_breakpoints_gets_them_and_the_ledger_knows_whose_they_are():
    desk = Desk(manage_cache=True)
    desk.play(STEPS, marks=False)
    assert desk.sent == request(*STEPS)
    total = stats.summarize(desk.rows).total
    assert total.baseline.weighted == pytest.approx(direct(STEPS, marks=False), rel=0.01)
    assert total.saved_share > 0.5


def test_strings_become_text_blocks_and_a_lone_question_is_not_written():
    desk, question = Desk(manage_cache=True), {"role": "user", "content": 'Is "this" so?'}
    body = {"model": "claude-sonnet-4-5", "system": PROMPT, "messages": [question]}
    desk.send(body)
    assert desk.sent == body | {"system": [{"type": "text", "text": PROMPT, "cache_control": SHORT}]}
    desk.send(body | {"messages": [question, {"role": "assistant", "content": "Yes."}, question]})
    assert desk.sent["messages"][-1]["content"] == [{"type": "text", "text": 'Is "this" so?', "cache_control": SHORT}]


def test_with_no_system_prompt_the_tools_carry_it_and_an_empty_block_never_does():
    desk, body = Desk(manage_cache=True), request("ok", marks=False)
    del body["system"]
    body["messages"][-1]["content"].append({"type": "text", "text": ""})
    desk.send(body)
    marked = desk.sent["tools"][-1], desk.sent["messages"][-1]["content"][0]
    assert [block["cache_control"] for block in marked] == controls(desk.sent) == [SHORT, SHORT]


@pytest.mark.parametrize(
    ("flags", "more"),
    [({}, {}), ({"manage_cache": True, "holdout": 1}, {}), ({"manage_cache": True}, {"model": "glm-5"})],
    ids=["off", "held out", "not Claude"],
)
def test_cache_settings_are_left_alone(flags, more):
    desk = Desk(**flags)
    desk.play(STEPS[:1], marks=False, **more)
    assert controls(desk.sent) == []


@pytest.mark.parametrize("marks", [True, False])
@pytest.mark.parametrize(("gaps", "chosen"), [(BREAKS, LONG), ((), SHORT), ((10, 10, 5000), SHORT)])
def test_the_long_lifetime_is_chosen_only_where_this_users_pauses_make_it_pay(gaps, chosen, marks):
    days(Desk(), 2, gaps, marks=marks)
    desk = Desk(manage_cache=True)
    desk.now += 3 * 86_400
    rows = desk.play(STEPS, gaps, marks=marks)
    assert controls(desk.sent) == [chosen, chosen]
    assert stats.summarize(rows).total.baseline.weighted == pytest.approx(direct(STEPS, gaps, marks=marks), rel=0.01)


def test_an_agent_that_never_pauses_is_spared_the_long_lifetime_of_one_that_does():
    desk, script = Desk(manage_cache=True), {"tools": [{"name": "Bash"}, {"name": "Report"}]}
    days(desk, 4, BREAKS)
    days(desk, 4, (), **script)
    assert controls(desk.sent) == [SHORT, SHORT]
    days(desk, 1, ())
    assert controls(desk.sent) == [LONG, LONG]


def test_a_live_cache_keeps_its_lifetime():
    desk = Desk(manage_cache=True)
    desk.play(STEPS[:1])
    live, start = desk.cache, desk.now
    days(desk, 1, BREAKS)
    desk.cache, desk.now = live, start
    desk.send(request(*STEPS[:2]))
    assert controls(desk.sent) == [SHORT, SHORT]
    desk.send(request(*STEPS[:3]), after=900)
    assert controls(desk.sent) == [LONG, LONG]


def test_no_breakpoint_is_lengthened_unless_all_are_and_data_is_not_a_breakpoint():
    desk = Desk(manage_cache=True)
    days(desk, 1, BREAKS)
    body = request("ok")
    body["system"][0]["cache_control"]["scope"] = "global"
    desk.send(body)
    assert controls(desk.sent) == [{"type": "ephemeral", "scope": "global", "ttl": "1h"}, LONG]
    body["messages"][1]["content"][0]["input"] = {"cache_control": {"type": "mine"}}
    desk.send(body)
    assert desk.sent == body


def test_keep_warm_learns_to_wait_as_long_as_this_user_pauses_and_no_longer():
    desk = Desk(keep_warm=True)
    days(desk, 8, (10, 10, 1500, 10, 1500))
    before = refreshes(desk)
    rows = desk.play(STEPS, (10, 10, 1500))
    assert [row.miss for row in rows] == [None] * len(rows)
    desk.wait(13 * 3600)
    assert refreshes(desk) - before == 5 + 5


def test_a_few_short_pauses_do_not_make_keep_warm_give_up_on_a_longer_one():
    desk = Desk(keep_warm=True)
    days(desk, 3, (10, 400, 400, 400))
    rows = desk.play(STEPS, (10, 10, 800))
    assert [row.miss for row in rows] == [None] * len(rows)


def test_keep_warm_learns_to_leave_alone_conversations_that_never_come_back():
    desk = Desk(keep_warm=True)
    days(desk, 12, ())
    before = refreshes(desk)
    days(desk, 1, ())
    assert refreshes(desk) == before > 0
    assert stats.summarize(desk.rows).total.saved.weighted < 0


def test_the_cap_is_shared_by_replicas_and_lasts_a_day(caplog):
    desks = [Desk(keep_warm=True, keep_warm_cap=0.0005) for _ in range(2)]
    for n, desk in enumerate(desks):
        desk.play(STEPS, BREAKS, ask=f"Task {n}.")
    spent = stats.summarize(row for row in desk.rows if row.purpose == "keep-warm").total.cost.dollars
    assert 0 < spent <= 0.0005
    assert "cap of $0.0005" in caplog.text
    before = refreshes(desk)
    desk.wait(26 * 3600)
    desk.play(STEPS, BREAKS)
    assert refreshes(desk) > before


def test_only_one_replica_refreshes_a_cache_and_none_does_once_the_conversation_has_moved_on():
    one, other = Desk(keep_warm=True), Desk(keep_warm=True)
    other.now = one.now
    for desk in one, other:
        desk.send(request("ok"))
    claims = [desk.engine.caching.claim(desk.last.plan.turn, desk.now + 285) for desk in (one, other)]
    assert [claim is not None for claim in claims] == [True, False]
    one.start()
    one.send(request("ok", ask="Another."))
    other.now, other.last = one.now, None
    other.send(request("ok", "done", ask="Another."))
    assert one.engine.caching.claim(one.last.plan.turn, one.now + 285) is None


@pytest.mark.parametrize(
    ("option", "gaps", "marks"),
    [("keep_warm", BREAKS, True), ("manage_cache", BREAKS, True), ("manage_cache", (), False)],
)
def test_stats_foretells_what_an_option_saves(option, gaps, marks, tmp_path):
    off, on = Desk(), Desk(**{option: True}, home=tmp_path / "on")
    for desk in off, on:
        days(desk, 4, gaps, marks=marks)
    without, with_it = stats.summarize(off.rows), stats.summarize(on.rows)
    name, saved = option.replace("_", "-"), without.total.cost.dollars - with_it.total.cost.dollars
    assert saved > 0
    assert without.would_save[name].dollars == pytest.approx(saved, rel=0.05)
    assert name not in with_it.would_save


@pytest.mark.parametrize(("idle", "hit", "prior"), [(1800, False, 1), (7200, True, 0.125)])
def test_an_unstated_lifetime_is_learned_from_usage_and_kept(idle, hit, prior):
    def chance(engine, seconds):
        rule = engine.caching.rule_for(read(formats.CHAT, json.dumps(CHAT.request()).encode()))
        return cache.chance_alive(rule, rule.lifetime, seconds)

    desk = Desk()
    assert chance(desk.engine, idle) == prior
    for count in range(20):
        desk.now += idle if count % 2 else 5
        exchange = desk.engine.prepare(formats.CHAT, json.dumps(CHAT.request(*["ok"] * count)).encode())
        usage = Usage(input=100, read=4900) if hit or count % 2 == 0 else Usage(input=5000)
        desk.engine.answered(exchange, Answer(200, usage, True))
    restarted = Desk().engine
    assert chance(restarted, idle) == pytest.approx(int(hit), abs=0.2)
    assert chance(restarted, 300) == 1


def test_a_provider_that_never_reports_hits_teaches_nothing():
    desk = Desk()
    for count in range(5):
        desk.now += 600
        exchange = desk.engine.prepare(formats.CHAT, json.dumps(CHAT.request(*["ok"] * count)).encode())
        desk.engine.answered(exchange, Answer(200, Usage(input=5000), True))
    assert desk.engine.caching.rule_for(exchange.request).seen == ()


def test_managed_cache_never_marks_a_message_that_the_provider_will_clear():
    body = request("ok", marks=False)
    body["messages"].append({"role": "system", "content": "A reminder.", "clear_at": "next_user_message"})
    desk = Desk(manage_cache=True)
    desk.send(body)
    *_, result, reminder = desk.sent["messages"]
    assert reminder == body["messages"][-1] and "cache_control" in result["content"][0]
