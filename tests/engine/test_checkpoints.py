"""When a checkpoint is made, what goes out with it, and how a conversation goes on from it."""

import json

import pytest
from support import signing
from support.dialects import RESPONSES, Step
from support.working import Work, source

from infold import markers
from infold.engine import Options
from infold.folders.unfold import unfolding
from infold.policy import checkpoints, gate
from infold.store import retention
from infold.wire import formats
from infold.wire.model import Answer

SMALL = {"mode": "checkpoint", "context_budget": 16_000, "remaining_calls": 100}
PAUSE = 400


def at_turn_end(**flags):
    """A conversation that is past half of its budget, and whose user has spoken again."""
    work = Work(**SMALL | flags)
    work.read(*range(6))
    work.chores()
    work.end_turn("Yes, and mind the limit.")
    return work


def checkpointed(**flags):
    work = at_turn_end(**flags)
    work.chores(after=PAUSE)
    assert work.row.checkpoint.is_new
    return work


def until_checkpoint(work, files=range(30)):
    for n in files:
        work.read(n)
        if work.row.checkpoint and work.row.checkpoint.is_new:
            return
    pytest.fail("no checkpoint was made")


def kinds(message):
    return [block["type"] for block in message["content"]]


def test_at_a_cold_turn_end_a_record_replaces_old_history_and_the_kept_turns_lose_their_thinking():
    work = checkpointed()
    record, *kept = work.sent["messages"]
    assert work.row.gate.startswith("checkpoint: the cache is cold")
    assert record["role"] == "user" and "Never touch the billing tables." in record["content"][0]["text"]
    assert [kinds(message) for message in kept[-6:]] == [["tool_use"], ["tool_result"]] * 2 + [["text"]] * 2
    assert work.row.usage.prompt < 3500 and work.row.tokens_before > 11_000
    assert work.row.miss.cause == "pause"


def test_later_requests_extend_it_byte_for_byte_also_after_a_restart_and_a_change_of_mode():
    work = checkpointed()
    for flags in SMALL, SMALL, {"mode": "lossless"}:
        cached, work.flags = work.row.usage.prompt, flags
        work.restart()
        work.chores()
        assert work.row.usage.read == cached and not work.row.checkpoint.is_new
    assert "thinking" in kinds(work.sent["messages"][-2])


def test_in_mid_round_the_recent_steps_are_quoted_in_one_message_that_takes_over_the_breakpoint():
    work = Work(**SMALL)
    until_checkpoint(work)
    [record] = work.sent["messages"]
    [block] = record["content"]
    newest = work.exchange.plan.history.slots[-1].result.text
    assert newest.strip() in block["text"] and block["cache_control"] == {"type": "ephemeral"}
    cached = work.row.usage.prompt
    work.chores()
    assert work.row.usage.read == cached and "cache_control" not in work.sent["messages"][0]["content"][0]


def test_with_no_thinking_the_recent_steps_stay_messages_in_mid_round():
    work = Work(**SMALL, model=signing.UNBOUND, cache_alive=0, exclude_tools="Read")
    work.thinks = False
    until_checkpoint(work)
    assert len(work.views) == 3


def test_a_warm_conversation_below_its_limit_and_the_other_modes_get_none():
    warm, other_mode = at_turn_end(), at_turn_end(mode="auto")
    warm.chores()
    other_mode.chores(after=PAUSE)
    assert not warm.checkpoint and not other_mode.checkpoint


@pytest.mark.parametrize(
    "fields",
    [
        {"tool_choice": {"type": "none"}},
        {"compaction": {"type": "summarize"}},
        {"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}},
    ],
)
def test_none_is_made_where_the_model_cannot_unfold_or_the_server_edits_history(fields):
    assert not at_turn_end().prepare(after=PAUSE, **fields).plan.checkpoint


def test_none_is_made_without_the_unfold_tool():
    work = Work(**SMALL)
    work.chat.unfold = "absent"
    work.read(*range(20))
    assert not work.checkpoint


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (("Edit", {"file_path": "a.py", "old_string": "a"}, "String not found.", True), "an edit has just failed"),
        (("Bash", {"command": "git merge b"}, "CONFLICT (content): Merge conflict in a.py"), "a conflict is open"),
    ],
)
def test_none_is_made_inside_a_failed_edit_or_a_conflict(step, reason):
    work = Work(**SMALL)
    work.read(*range(6))
    work.call(*step)
    work.flags["context_budget"] = 9000
    work.restart()
    plan = work.prepare().plan
    assert (plan.checkpoint, plan.gate) == (None, f"no checkpoint: {reason}")


def test_none_is_made_if_the_users_words_are_most_of_the_history():
    work = Work(**SMALL)
    for n in range(8):
        work.end_turn(source(n))
    plan = work.prepare(after=PAUSE).plan
    assert (plan.checkpoint, plan.gate) == (None, "no checkpoint: the record would be too large")


def test_everything_dropped_can_be_found_also_after_the_store_has_let_it_expire():
    work = checkpointed()
    [record_id] = markers.ids_in(work.checkpoint.text)[:1]
    assert "def step_2_7(" in unfolding.select(work.engine.original(record_id), query="step_2_7")
    work.now += 40 * retention.DAY
    work.engine.tidy()
    assert work.engine.store.original(record_id) is None
    work.chores()
    assert all(work.engine.original(id) for id in markers.ids_in(json.dumps(work.sent)))
    assert source(2).strip() in work.engine.original(record_id)


def test_a_reference_to_dropped_text_is_written_out_and_a_later_read_comes_whole():
    work = Work(**SMALL)
    work.read(*range(6), 0)
    work.chores()
    work.end_turn()
    assert len(work.views[6]) < 300
    work.read(1, after=PAUSE)
    assert work.views[-2] == source(0)
    work.chores()
    assert work.views[-1] == source(1)


def test_a_recent_read_that_was_a_reference_is_quoted_with_all_its_numbers():
    work = Work(**SMALL)
    numbered = "".join(f"{n:6}\t{line}\n" for n, line in enumerate(source(99).splitlines(), 1))
    work.call("Read", {"file_path": "/src/often.py"}, numbered)
    for n in range(30):
        work.call("Read", {"file_path": "/src/often.py"}, numbered)
        work.read(n)
        if work.row.checkpoint:
            break
    record = work.sent["messages"][0]
    assert numbered.strip() in record["content"][0]["text"]


def test_a_fork_shares_it_and_a_rewind_goes_out_as_it_did_before():
    work = at_turn_end()
    early, early_views = work.chat.messages[:9], work.views[:4]
    work.chores(after=PAUSE)
    record, parent = work.sent["messages"][0], work.chat
    work.chat = parent.fork("fork")
    work.chat.say("Try another way.")
    work.chores()
    assert work.sent["messages"][0] == record
    work.chat.messages = early
    work.chores(2)
    assert not work.checkpoint and work.views[:4] == early_views


def test_a_history_with_other_words_in_it_never_gets_this_record():
    work = checkpointed()
    work.chat.drop_thinking(len(work.chat.messages))
    assert work.prepare().plan.checkpoint, "dropping its thinking does not make it another history"
    work.chat.messages[0] = {"role": "user", "content": [{"type": "text", "text": "Do touch the billing tables."}]}
    assert "Never touch" not in work.prepare().body.decode()


def test_a_token_count_sees_the_checkpoint_in_force_and_makes_none():
    work = at_turn_end()
    assert not work.prepare(after=PAUSE, options=Options(counts_only=True)).plan.checkpoint
    work.chores()
    assert work.prepare(options=Options(counts_only=True)).plan.checkpoint.key == work.row.checkpoint.key


def test_a_rejected_checkpoint_is_withdrawn_for_good(caplog):
    work = at_turn_end()
    views = work.views
    first = work.prepare(after=PAUSE)
    assert work.engine.second_try(first, Answer(429)) is None
    work.exchange = work.engine.second_try(first, Answer(400))
    work.sent = json.loads(work.exchange.body)
    assert work.views == views and "It is withdrawn" in caplog.text
    work.answer({"type": "text", "text": "Done."})
    work.chat.say("Go on.")
    work.restart()
    work.read(*range(10, 30), after=PAUSE)
    assert not work.checkpoint


def test_a_later_rejection_withdraws_nothing():
    work = checkpointed()
    assert work.engine.second_try(work.prepare(), Answer(400)) is None


def test_the_ledger_has_the_thinking_that_it_drops_and_the_user_is_told_how_to_leave(caplog):
    work = Work(**SMALL)
    work.read(*range(6), output=500)
    work.chores(2)
    work.end_turn()
    work.chores(2, after=PAUSE)
    assert 2500 < work.row.checkpoint.thinking < 3500
    assert caplog.text.count("resume it through infold") == 1


def test_many_fetches_make_the_next_one_later(tmp_path):
    def gets_another(fetches):
        work = checkpointed(home=tmp_path / str(fetches))
        for _ in range(fetches):
            work.unfold(work.checkpoint.originals[0])
        work.chores(4 - fetches)
        work.read(*range(10, 14))
        work.chores(2)
        work.end_turn()
        return work.prepare(after=PAUSE).plan.makes_checkpoint

    assert gets_another(0) and not gets_another(4)


def test_a_tail_that_the_providers_compaction_keeps_from_before_a_checkpoint_gets_a_new_one():
    work = checkpointed()
    work.chores(2)
    block = {"type": "compaction", "content": "The work so far.", "signature": "summary"}
    work.provider.sign(work.sent, [block])
    work.chat.messages = [{"role": "assistant", "content": [block]}, *work.chat.messages[5:]]
    work.chores(2)
    assert "The work so far." in work.checkpoint.text


def test_a_small_window_lowers_the_limits():
    limits = checkpoints.limits(None, window=128_000, fullness=1)
    assert limits.due_from(is_mid_round=True, alive=1) == limits.urgent < 128_000


def test_no_cut_parts_a_server_tools_call_from_a_result_that_came_in_the_next_reply():
    work = Work(**SMALL, model=signing.UNBOUND, exclude_tools="Read")
    work.thinks = False
    work.read(*range(6))
    search = {"type": "server_tool_use", "id": "srv", "name": "web_search", "input": {}}
    work.send(search, {"type": "tool_use", "id": "a", "name": "Read", "input": {}})
    work.chat.add("user", {"type": "tool_result", "tool_use_id": "a", "content": source(7) * 2})
    work.send({"type": "web_search_tool_result", "tool_use_id": "srv", "content": []}, {"type": "text", "text": "So."})
    work.chat.say("Go on.")
    work.chores()
    work.end_turn()
    work.prepare(after=PAUSE)
    assert work.checkpoint and any("server_tool_use" in kinds(message) for message in work.sent["messages"])


def test_tools_that_the_providers_compaction_carries_outlast_a_checkpoint():
    work = Work(**SMALL)
    added = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": {"name": "deploy"}}}
    block = {"type": "compaction", "content": "So far.", "signature": "summary", "tool_changes": [added]}
    work.chat.messages = [{"role": "assistant", "content": [block]}, *work.chat.messages]
    until_checkpoint(work)
    assert work.sent["messages"][0]["content"] == [block]
    work.chores()


def test_no_cut_parts_a_call_from_its_reasoning_at_a_tool_search():
    body = RESPONSES.request(*(Step(source(n), "Read", {"file_path": f"/{n}.py"}, thinking=True) for n in range(20)))
    search = [{"type": "tool_search_call", "arguments": {}}, {"type": "tool_search_output", "tools": []}]
    body["input"][-8:-8] = search
    exchange = Work(**SMALL).engine.prepare(formats.RESPONSES, json.dumps(body).encode())
    sent = [item["type"] for item in json.loads(exchange.body)["input"]]
    assert exchange.plan.checkpoint and sent.count("reasoning") == sent.count("function_call")


def test_a_tail_that_the_providers_compaction_keeps_stays_as_signed_if_its_answer_was_never_heard():
    work = Work()
    work.thinks = False
    work.read(0, 0)
    work.prepare()
    reference, thinking = work.views[-1], {"type": "thinking", "thinking": "", "signature": "unheard"}
    block = {"type": "compaction", "content": "The work so far.", "signature": "summary"}
    work.provider.sign(work.sent, [thinking, block])
    work.chat.add("assistant", thinking, {"type": "text", "text": "Done."})
    work.chat.say("Go on.")
    work.restart()
    work.chat.messages = [{"role": "assistant", "content": [block]}, *work.chat.messages[3:]]
    work.prepare()
    assert len(reference) < 300 and work.provider.refusal(work.sent) == ""


@pytest.mark.parametrize(("model", "ages"), [(signing.BOUND, False), ("claude-sonnet-4-5", True)])
def test_one_that_pays_is_put_off_less_where_results_are_aged(model, ages, monkeypatch):
    monkeypatch.setattr(checkpoints, "PATIENCE", 1000)
    monkeypatch.setattr(gate, "PATIENCE_WITH_BUDGET", 1000)  # So no second batch brings a checkpoint with it.
    work = Work(model, **SMALL | {"context_budget": 30_000})
    work.read(0, 1)
    work.chores(12)
    assert bool(work.exchange.plan.snapshot.batch) == ages
    reasons = []
    for n in range(2, 20):
        work.read(n)
        reasons.append(work.row.gate.partition(",")[0])
    assert ("checkpoint: it pays for its rewrite" in reasons) == ages
    assert ("no checkpoint: waiting for more to drop" in reasons) != ages
