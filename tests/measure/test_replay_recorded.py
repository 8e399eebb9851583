"""Replay of conversations whose transcripts record the provider's usage."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from rich.console import Console
from support import samples

from infold import settings, tokens, transcripts
from infold.agents.catalogue import AGENTS
from infold.measure.replay import SCENARIOS, advice, replay, report
from infold.measure.replay.run import Run
from infold.policy.ledger import cost
from infold.policy.prices import dollars
from infold.transcripts import Conversation, Tally
from infold.transcripts.model import Billing
from infold.wire.model import Charge, Usage

OPUS = "claude-opus-4-7"
ROWS = samples.rows(300, 1)


def hit(n, tier="write"):
    """The usage of call n, where the prompt starts at 20,000 tokens and each call adds 1,000."""
    return Usage(read=19_000 + 1000 * n, output=200, **{tier: 1000}) if n else Usage(output=200, **{tier: 20_000})


def recorded(usages, models=(), gap=20, results=(), start=1.7e9, **more):
    past = Conversation("claude-code", Path("past.jsonl"), "past", model=OPUS, times=[], **more)
    asked = [{"type": "text", "text": "Tidy the shop."}]
    for n, usage in enumerate(usages):
        call = {"type": "tool_use", "id": f"toolu_{n}", "name": "Bash", "input": {"command": f"./step {n}"}}
        past.messages += [{"role": "user", "content": asked}, {"role": "assistant", "content": [call]}]
        past.times += [start + gap * n, start + gap * n + 3]
        past.usage += [None, usage]
        past.billing += [Billing(), Billing(dict(models).get(n, OPUS))]
        asked = [{"type": "tool_result", "tool_use_id": call["id"], "content": dict(results).get(n, "ok")}]
    return past


def billed(past):
    calls = zip(past.usage[1::2], past.billing[1::2], strict=True)
    return sum(cost(usage, dollars(billing.model)) for usage, billing in calls)


def run(pasts, *names):
    scenarios = {name: SCENARIOS[name] for name in names or ["auto"]}
    return Run(scenarios, list(replay(pasts, scenarios)), Tally())


def missed(n, tier="write"):
    return Usage(output=200, **{tier: hit(n).prompt})


CASES = {
    "an hour's cache": recorded([hit(n, "write_long") for n in range(6)], gap=420),
    "a change of lifetime": recorded([hit(n, "write_long" if n < 3 else "write") for n in range(6)]),
    "a change of model": recorded([hit(0), hit(1), missed(2), hit(3)], models={2: "claude-haiku-4-5"}),
    "a miss that nothing explains": recorded([hit(0), hit(1), missed(2), hit(3)]),
    "half a miss": recorded([hit(0), hit(1), hit(2), Usage(read=20_500, write=2500, output=200)]),
    "a warm start": recorded([hit(n) for n in range(3, 6)]),
    "no caching": recorded([missed(n, "input") for n in range(4)]),
    "a prompt that shrinks": recorded([hit(0), hit(1), hit(2), Usage(read=15_000, write=5500, output=200)]),
    "OpenAI, after hours": recorded(
        [hit(n, "input") for n in range(4)], models=dict.fromkeys(range(4), "gpt-5.6"), gap=9000
    ),
}


@pytest.mark.parametrize("past", CASES.values(), ids=CASES)
def test_the_cost_without_infold_is_the_recorded_one(past):
    [outcome] = run([past], "lossless").outcomes
    assert outcome.direct.dollars == pytest.approx(billed(past), rel=0.001)
    assert outcome.cost.dollars == pytest.approx(billed(past), rel=0.001)  # There is nothing to fold.
    assert sum(part.cost.dollars for part in outcome.bill.lines()) == pytest.approx(outcome.direct.dollars)


def test_keep_warm_bridges_an_expiry_but_not_a_miss_that_the_provider_caused():
    def gain(gap):
        auto, warm = run([recorded([hit(0), *map(missed, range(1, 9))], gap=gap)], "auto", "keep-warm").outcomes
        return 1 - warm.cost.dollars / auto.cost.dollars

    assert gain(420) > 0.4 > 0 >= gain(20)


@pytest.mark.parametrize("gap", [20, 420])
def test_no_cache_option_is_credited_where_the_provider_never_cached(gap):
    past = recorded([missed(n, "input") for n in range(12)], gap=gap)
    auto, managed, warm = run([past], "auto", "manage-cache", "keep-warm").outcomes
    assert managed.cost.dollars == warm.cost.dollars == auto.cost.dollars


@pytest.mark.parametrize(
    ("past", "said"),
    [
        (CASES["no caching"], ["No cache use was recorded in 1 conversation"]),
        (recorded([None] * 4), ["No usage was recorded in 1 conversation"]),
        (CASES["a warm start"], []),
        (CASES["OpenAI, after hours"], []),
    ],
)
@pytest.mark.parametrize("shown_by", [advice, report])
def test_a_guess_about_the_cache_is_owned_up_to(past, said, shown_by):
    console = Console(record=True, width=400)
    shown_by.show(Run(advice.SCENARIOS, list(replay([past], advice.SCENARIOS)), Tally()), console)
    assert re.findall(r"No [a-z ]+ was recorded in 1 conversation", console.export_text()) == said


def test_a_fold_saves_the_providers_tokens_not_ours():
    def saved(ratio):
        grown = round(ratio * tokens.count(ROWS))
        usages = [hit(0), Usage(read=20_000, write=grown, output=20)]
        [outcome] = run([recorded([replace(u, output=20) for u in usages], results={0: ROWS})], "lossless").outcomes
        return outcome.direct.weighted - outcome.cost.weighted

    assert saved(1.5) == pytest.approx(1.5 * saved(1), rel=0.02)


def test_an_advisors_call_is_billed_on_both_sides_and_does_not_swell_later_prompts():
    past = recorded([hit(n) for n in range(5)])
    charges = Charge("message", hit(1)), Charge("advisor_message", Usage(input=10_000), "claude-haiku-4-5")
    past.billing[3] = Billing(OPUS, charges)
    [outcome] = run([past], "lossless").outcomes
    assert outcome.direct.dollars == outcome.cost.dollars == pytest.approx(billed(past) + 0.01)


@pytest.mark.parametrize(
    ("copy", "calls"), [({}, [5, 2]), ({"start": 1.8e9, "is_fork": True}, [5, 2]), ({"start": 1.8e9}, [5, 7])]
)
def test_a_forks_copied_history_is_billed_once_but_a_rerun_is_billed_again(copy, calls):
    parent, later = recorded([hit(n) for n in range(5)]), recorded([hit(n) for n in range(7)], **copy)
    outcomes = run([parent, later], "lossless").outcomes
    assert [outcome.calls for outcome in outcomes] == calls
    expected = billed(later) - billed(parent) * (calls[1] == 2)
    assert (outcomes[1].direct.dollars, outcomes[1].cost.dollars) == pytest.approx((expected, expected))


def test_codex_says_that_it_forked(tmp_path):
    records = [
        ("session_meta", {"id": "b", "forked_from_id": "a"}),
        ("response_item", {"role": "user", "content": "Hi"}),
    ]
    (file := tmp_path / "r.jsonl").write_text("\n".join(json.dumps({"type": k, "payload": p}) for k, p in records))
    assert [conversation.is_fork for conversation in transcripts.read([file])] == [True]


def test_one_unpriced_conversation_leaves_the_dollars_of_the_rest():
    priced, unpriced = CASES["a warm start"], recorded([hit(0)], models={0: "home-made"})
    figures = report.as_json(run([priced, unpriced]))["scenarios"]["auto"]
    assert (figures["direct"]["dollars"], figures["unpriced_calls"]) == (pytest.approx(billed(priced)), 1)


def test_the_advice_names_the_option_that_adds_most_and_what_is_never_used():
    tools = [{"name": name, "description": "Does it. " * 300, "input_schema": {}} for name in ("Bash", "Workflow")]
    past = recorded([hit(0), *map(missed, range(1, 9))], gap=420, tools=tools, system="Help.")
    console = Console(record=True, width=200)
    advice.show(Run(advice.SCENARIOS, list(replay([past], advice.SCENARIOS)), Tally()), console)
    shown = console.export_text()
    assert shown.startswith(f"Claude Code: 1 conversation with 9 calls cost ${billed(past):.2f}.")
    assert "would have saved nothing, and cost $0.00" in shown  # The unfold tool's definition.
    assert "  With `--keep-warm`, a further $0." in shown
    assert "Rewrites: the cache expired in a pause" in shown
    assert '{"permissions": {"deny": ["Workflow"]}}' in shown


@pytest.mark.parametrize(("calls", "said"), [(3, "No option would have"), (70, "With `--context-budget 80000`, a")])
def test_the_advice_names_a_lower_budget_where_it_pays_and_says_when_nothing_does(calls, said):
    sources = {n: samples.source(25, n) for n in range(calls)}
    step = tokens.count(sources[0]) + 50
    usages = [Usage(read=20_000 + step * (n - 1) if n else 0, write=step, output=50) for n in range(calls)]
    past = recorded(usages, results=sources)
    for n, message in enumerate(past.messages[1::2]):
        message["content"][0] |= {"name": "Read", "input": {"file_path": f"/app/{n}.py"}}
    console = Console(record=True, width=200)
    advice.show(Run(advice.SCENARIOS, list(replay([past], advice.SCENARIOS)), Tally()), console)
    assert said in console.export_text()


def test_the_advice_is_for_what_wrap_does_by_default():
    assert {each.mode for each in advice.SCENARIOS.values()} == {settings.for_agents().mode}


@pytest.mark.parametrize("name", ["checkpoint", "bound-checkpoint"])
def test_a_checkpoint_saves_what_it_drops_and_is_charged_a_fetch_for_what_is_needed_again(name, caplog):
    def outcome(last_command):
        sources = {n: samples.source(25, n) for n in range(24)}
        step = tokens.count(sources[0]) + 1500  # With the reply's thinking.
        usages = [Usage(read=5000 + step * (n - 1) if n else 0, write=step, output=1500) for n in range(25)]
        past = recorded(usages, results=sources | {0: f"{sources[0]}\nThe key is vault_key_7731."})
        for n, message in enumerate(past.messages[1::2]):
            message["content"][0] |= {"name": "Read", "input": {"file_path": f"/app/{n}.py"}}
        past.messages[-1]["content"][0] |= {"name": "Bash", "input": {"command": last_command}}
        [result] = replay([past], {name: SCENARIOS[name]}, settings.Settings(context_budget=30_000))
        return result

    plain, needy = outcome("./open"), outcome("./open vault_key_7731")
    assert plain.checkpoints > 0 and (plain.fetches, needy.fetches) == (0, 1)
    assert plain.ledger_baseline.weighted == pytest.approx(plain.direct.weighted, rel=0.03)
    assert needy.cost.weighted > plain.cost.weighted
    assert not caplog.records


@pytest.mark.parametrize(("client", "name"), [("pi", "pi"), ("qwen", "Qwen Code"), ("copilot", "Copilot CLI")])
def test_the_advice_names_the_command_that_wraps_each_agent(client, name):
    past = recorded([hit(0)])
    past.client = client
    console = Console(record=True, width=200)
    advice.show(Run(advice.SCENARIOS, list(replay([past], advice.SCENARIOS)), Tally()), console)
    shown = console.export_text()
    assert shown.startswith(f"{name}: 1 conversation") and f"`infold wrap {client}` would have" in shown
    assert client in AGENTS
