"""How much keep-warm bets on a pause."""

import pytest

from infold.policy import checkpoints, warming
from infold.policy.ledger import Row, cost
from infold.policy.pauses import Pauses
from infold.policy.prices import weights
from infold.wire.model import Usage

MODEL = "claude-opus-5-6"
PRICES = weights(MODEL)
LIMITS = checkpoints.Limits(turn_end=120_000, mid_round=200_000, urgent=800_000, recent=20_000)


def row(usage, waits="user", **more):
    facts = {"id": "", "time": 0, "conversation": "c", "wire": "messages", "status": 200, "finished": True}
    return Row(**facts, model=MODEL, usage=usage, waits=waits, lifetime=300, **more)


def conversation(calls, waits="user"):
    later = [row(Usage(read=50_000, write=1000, output=300), waits)] * (calls - 1)
    return [row(Usage(write=50_000, output=300), waits), *later]


@pytest.mark.parametrize("waits", ["user", "first"])
@pytest.mark.parametrize("calls", [1, 5, 15, 60, 300])
def test_a_conversation_that_has_ended_costs_at_most_a_twentieth_more(calls, waits):
    rows = conversation(calls, waits)
    sent = warming.refreshes_left(Pauses(), warming.Stake(rows), rows[-1], 300, 285)
    spent = sent * cost(warming.expected(rows[-1].usage), PRICES)
    assert spent <= 0.05 * sum(cost(each.usage, PRICES) for each in rows)


def test_a_long_conversation_gets_all_the_refreshes_that_pay_and_a_short_one_few():
    def sent(rows):
        return warming.refreshes_left(Pauses(), warming.Stake(rows), rows[-1], 300, 285)

    assert sent(conversation(300)) == Pauses().patience("user", PRICES, 300, 285) > sent(conversation(5)) >= 1


@pytest.mark.parametrize(("read", "is_rescued"), [(50_000, True), (30_000, False)], ids=["whole", "only the head"])
def test_only_refreshes_that_rescued_the_cache_are_given_back(read, is_rescued):
    rows = conversation(15)
    refreshes = [row(Usage(read=50_000), purpose="keep-warm")] * 4
    back = row(Usage(read=read, write=51_000 - read), idle=1200, shared=51_000)
    assert (warming.Stake([*rows, *refreshes, back]).affordable(back) > 0) == is_rescued


def test_what_a_cold_checkpoint_would_drop_is_not_worth_keeping_warm():
    def patience(prompt, waits):
        at_stake = warming.share_at_stake(row(Usage(read=prompt), waits, prefix={"tools": 15_000}), LIMITS)
        return Pauses().patience(waits, PRICES, 300, 285, at_stake)

    assert patience(50_000, "user") > patience(100_000, "user") > patience(400_000, "user") == 0
    assert patience(90_000, "tool") == patience(50_000, "tool"), "one is due later in the middle of a tool loop"


def test_a_head_that_only_the_provider_counts_is_at_stake_too():
    seen = row(Usage(read=110_000), "user", prefix={"tools": 1000}, history={"results": 109_000})
    hidden = row(Usage(read=110_000), "user", prefix={"tools": 1000}, history={"results": 55_000})
    assert warming.share_at_stake(hidden, LIMITS) >= 0.5 > warming.share_at_stake(seen, LIMITS)
