"""The ways in which a layer like this one can throw away the provider's cache."""

import json
from itertools import pairwise

import pytest
from support.billed import PROMPT, Desk, listing, request
from support.dialects import MESSAGES, results_in

from infold.engine import feedback


def assert_no_miss(rows):
    assert [row.miss for row in rows] == [None] * len(rows)
    assert all(row.usage.read == before.usage.prompt for before, row in pairwise(rows))


def test_sent_history_keeps_its_form_through_tidying_and_a_change_of_hints():
    desk = Desk()
    rows = desk.play([listing(1)])
    view = results_in(MESSAGES, desk.sent)
    feedback.reset(desk.engine.store, desk.now)
    desk.engine.tidy()
    rows.append(desk.send(request(listing(1), "ok"), after=200))
    assert results_in(MESSAGES, desk.sent)[:1] == view != [listing(1).result]
    assert_no_miss(rows)


@pytest.mark.parametrize("unfold", [True, False])
def test_the_tool_list_is_the_clients_own_before_and_after_a_fold_and_a_restart(unfold):
    desk, rows, results = Desk(), [], ["ok", listing(1), "done"]
    for count in 1, 2, 3:
        if count == 3:
            before, desk = desk, Desk()
            desk.cache, desk.now = before.cache, before.now
        rows.append(desk.send(body := request(*results[:count], unfold=unfold)))
        assert desk.sent["tools"] == body["tools"]
    assert_no_miss(rows)


def test_interleaved_conversations_with_one_prompt_stay_apart_through_a_reminder():
    desk, caches, rows = Desk(), {}, {1: [], 2: []}
    for count in 0, 1, 2:
        for n in 1, 2:
            desk.start()
            desk.cache = caches.setdefault(n, desk.cache)
            body = request(*[listing(n), "ok"][:count], ask=f"Task {n}.")
            if (n, count) == (1, 2):
                body["messages"].append({"role": "system", "content": "A reminder."})
            rows[n].append(desk.send(body))
    assert [len({row.conversation for row in each}) for each in (rows[1], rows[2], rows[1] + rows[2])] == [1, 1, 2]
    assert_no_miss(rows[1])
    assert_no_miss(rows[2])


@pytest.mark.parametrize("manage_cache", [False, True])
def test_breakpoints_leave_where_they_came_with_their_lifetimes(manage_cache):
    body = request(listing(1))
    body["tools"][0]["cache_control"] = {"type": "ephemeral", "ttl": "1h"}
    body["tools"][1]["cache_control"] = {"type": "ephemeral"}
    body["messages"][-1]["content"][-1]["cache_control"] = {"ttl": "1h", "type": "ephemeral"}
    desk = Desk(manage_cache=manage_cache)
    desk.send(body)
    [view] = results_in(MESSAGES, desk.sent)
    assert view != listing(1).result
    body["messages"][-1]["content"][-1]["content"] = view
    assert json.dumps(desk.sent) == json.dumps(body)


def test_a_breakpoint_does_not_freeze_a_new_result_and_what_is_left_alone_has_a_reason():
    rows = Desk().play([listing(1), "ok"], system=PROMPT)
    [folded], [left] = rows[1].acts, rows[2].acts
    assert folded.after < folded.before / 2
    assert (left.after, left.reason) == (left.before, "too small")
