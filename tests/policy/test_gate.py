import pytest
from hypothesis import given
from hypothesis import strategies as st

from infold.policy import gate
from infold.policy.gate import Edit, Lengths, Terms


def terms(remaining, alive=1.0):
    return Terms(write=1.25, read=0.1, output=5, remaining=remaining, alive=alive)


def edit(item, removed, waited=1, fetches=0):
    return Edit(item, item, removed, fetches, waited)


@pytest.mark.parametrize(("removed", "rewritten", "even"), [(2000, 50_000, 287.5), (50_000, 10_000, 2.3)])
def test_break_even_is_eleven_and_a_half_times_s_over_d(removed, rewritten, even):
    assert terms(even).gain(removed, rewritten) == pytest.approx(0, abs=1e-6)
    for remaining, admitted in ((even * 0.99, False), (even * 1.01, True)):
        decision = gate.judge([edit(0, removed)], lambda _: removed + rewritten, terms(remaining), patience=0)
        assert bool(decision.edits) == admitted


def test_a_dead_cache_costs_nothing_to_edit_and_a_doubtful_one_half():
    assert terms(1, alive=0).gain(1000, 10**6) == 1250
    assert terms(1, alive=0.5).gain(1000, 9000) == pytest.approx(1250 - 5750)
    assert "cold" in gate.judge([edit(0, 100)], lambda _: 10**6, terms(1, alive=0), patience=gate.PATIENCE).reason


def test_fetches_can_outweigh_a_free_edit():
    fetch = terms(11).fetch(context=50_000, original=1000)
    assert fetch == 5000 + 300 + 2250
    assert not gate.judge([edit(0, 900, fetches=fetch / 2)], lambda _: 0, terms(11, alive=0), patience=0).edits


def test_edits_that_lose_alone_share_one_rewrite():
    edits = [edit(item, 5000) for item in range(6)]
    assert not gate.judge(edits[:1], lambda _: 60_000, terms(20), patience=0).edits
    assert gate.judge(edits, lambda _: 60_000, terms(20), patience=0).edits == edits


def test_a_small_deep_edit_is_left_out_of_a_shallow_batch():
    edits = [edit(0, 500), edit(90, 20_000), edit(95, 50)]
    lost = {0: 150_000, 90: 24_000, 95: 2000}
    assert gate.judge(edits, lost.get, terms(20), patience=0).edits == edits[1:]


def test_a_batch_waits_until_waiting_has_cost_more_than_its_rewrite():
    def after(waited):
        return gate.judge([edit(0, 10_000, waited)], lambda _: 20_000, terms(100), patience=gate.PATIENCE)

    assert after(2).reason == "kept: waiting for a larger batch, gain 10k-100k" and not after(2).edits
    assert after(30).edits


def test_a_full_window_admits_a_losing_batch_only_if_it_makes_room():
    def judged(removed):
        return gate.judge([edit(0, removed)], lambda _: 180_000, terms(2), patience=gate.PATIENCE, needed=20_000)

    assert judged(30_000).reason == "aged: the context nears the window"
    assert judged(3000).reason == "kept: loss over 100k"


@given(st.lists(st.integers(1, 50_000), max_size=8), st.integers(0, 10**6), st.floats(1, 500), st.floats(0, 1))
def test_only_a_gain_is_admitted_and_reasons_hold_no_raw_numbers(sizes, rewritten, remaining, alive):
    edits = [edit(item, size) for item, size in enumerate(sizes)]
    decision = gate.judge(edits, lambda _: rewritten + sum(sizes), terms(remaining, alive), patience=0)
    assert bool(decision.edits) == (terms(remaining, alive).gain(sum(sizes), rewritten) > 0)
    assert not any(map(str.isdigit, decision.reason.replace("100k", "").replace("10k", "").replace("1k", "")))


def lengths_of(*conversations):
    lengths = Lengths()
    for calls in conversations:
        for rung in (rung for rung in gate.RUNGS if rung <= calls):
            lengths = lengths.with_one_at(rung)
    return lengths


def test_remaining_calls_grow_with_the_length_so_far_and_follow_the_users_habits():
    assert 1 < Lengths().remaining(5) < Lengths().remaining(30) <= Lengths().remaining(5000) <= 100
    brief, long = lengths_of(*[10] * 50), lengths_of(*[200] * 50)
    assert brief.remaining(9) < 10 < Lengths().remaining(9) < long.remaining(9)


def test_old_habits_fade():
    assert lengths_of(*[200] * 1000, *[10] * 3000).remaining(9) < 10
