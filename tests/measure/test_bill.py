import json

import pytest
from support.ledgers import record, row, varied
from support.loopback import infold

from infold import settings
from infold.errors import SettingError
from infold.measure import stats
from infold.policy import prices
from infold.policy.ledger import Act, Miss
from infold.wire.model import Charge, Usage

PREFIX = {"system": 1000, "tool:Bash": 1000, "tool:Write": 500, "tool:Workflow": 1500, "mcp:jira": 3000, "skills": 3000}


def request(number=0, **fields):
    """Its make-up counts half of the provider's tokens, and its prefix is a quarter of its prompt."""
    usage = Usage(read=70_000, write=10_000, output=1000)
    usual = {"usage": usage, "baseline": usage, "client": "claude-code", "thinking": 400, "used": ("tool:Bash",)}
    return row(number, **usual | {"prefix": PREFIX, "history": {"results": 20_000, "calls": 10_000}} | fields)


def weighted(report):
    return {part.key: round(part.cost.weighted) for part in report.bill.lines()}


def test_the_prefix_is_read_first_and_history_shares_the_rest():
    expected = {"prefix": 2000, "history:results": 11_667, "history:calls": 5833, "thinking": 2000, "output": 3000}
    assert weighted(stats.summarize([request()])) == expected


def test_a_rewrite_is_what_a_miss_cost_beyond_a_read():
    usage = Usage(write=80_000, output=1000)
    report = stats.summarize([request(usage=usage, baseline=usage, miss=Miss("pause", "9 minutes", 70_000))])
    assert weighted(report) == weighted(stats.summarize([request()])) | {"rewrite:pause": 80_500}
    assert report.misses["pause"].extra == report.bill.parts["rewrite:pause"]


def test_the_parts_add_up_to_the_bill():
    charges = Charge("compaction", Usage(150_000)), Charge("message", request().usage)
    rows = [*varied(300), request(), request(charges=charges), request(purpose="keep-warm"), request(model="own")]
    report = stats.summarize(rows)
    assert sum(part.cost.dollars for part in report.bill.lines()) == pytest.approx(report.total.cost.dollars)
    assert sum(weighted(report).values()) == pytest.approx(report.total.cost.weighted, abs=10)
    pieces = sum(line.cost.dollars for line in report.bill.prefix_lines())
    assert pieces == pytest.approx(report.bill.parts["prefix"].dollars)


def test_what_is_never_used_gets_the_clients_switch_unless_the_agent_needs_it():
    record([request(), request(1, used=("skills",))])
    shown = infold("stats", "--days", "7").stdout.decode()
    assert shown.startswith("Period: the last 7 days, 20")
    assert "Never used in 2 requests: MCP server jira, Tool Workflow.\nThat is 9,000 tokens of each request" in shown
    assert "too few to judge by" in shown
    assert 'in ~/.claude/settings.json: {"permissions": {"deny": ["Workflow", "mcp__jira"]}}' in shown
    lines = json.loads(infold("stats", "--json").stdout)["where_the_bill_goes"]["prefix"]
    uses = {line["key"]: line["uses"] for line in lines}
    assert uses == {"system": None, "tool:Bash": 1, "tool:Write": 0, "tool:Workflow": 0, "mcp:jira": 0, "skills": 1}
    record([request(number) for number in range(2, 100)])
    shown = infold("stats").stdout.decode()
    assert "Never used in 100 requests" in shown and "too few" not in shown


def test_each_call_of_a_request_is_priced_at_its_own_model_and_size():
    first, later = Usage(read=100_000), Usage(read=110_000)
    advisor = Charge("advisor_message", Usage(input=1000), "claude-opus-5")
    charges = Charge("message", first), advisor, Charge("message", later)
    total = stats.totals(row(usage=first, baseline=Usage(read=195_000), charges=charges))
    assert total.cost.dollars == pytest.approx(0.03 + 0.005 + 0.033)
    assert total.baseline.dollars == pytest.approx(0.0585 + 0.005 + 2 * 0.0615)  # Past 200,000 tokens, it is dearer.
    assert (total.usage["read"], total.usage["input"]) == (210_000, 1000)


def test_a_fold_whose_request_is_retried_counts_once_in_every_table():
    fold, aged = (Act(f"p{aged}", "o", "Bash", ("logs",), 900, 100, True, "", aged) for aged in (False, True))
    refused = row(status=529, finished=False, usage=None, baseline=None, acts=(fold, aged))
    for retry in (row(1), row(1, acts=(fold, aged))):
        report = stats.summarize([refused, retry])
        for figures in (report.total, report.by_tool["Bash"], stats.totals(refused, retry)):
            assert (figures.folds, figures.aged) == (1, 1)


def test_an_operator_gets_one_report_over_all_tenants_and_by_user():
    record([row(user="ann"), row(1, user="=bob")], tenant="shop")
    record([row(user="ann")], tenant="ci")
    report = json.loads(infold("stats", "--all-tenants", "--json").stdout)
    assert (report["conversations"], report["total"]["measured_cost"]["dollars"]) == (2, 0.18)
    assert {name: each["requests"] for name, each in report["by_tenant"].items()} == {"shop": 2, "ci": 1}
    assert {name: each["requests"] for name, each in report["by_user"].items()} == {"ann": 2, "=bob": 1}
    lines = infold("stats", "--all-tenants", "--user", "=bob", "--csv").stdout
    assert b"user,'=bob,1," in lines and b"tenant,shop,1," in lines and b"tenant,ci" not in lines
    assert b"users are: ann" in infold("stats", "--tenant", "ci", "--user", "Ann").stderr
    assert b"not both" in infold("stats", "--all-tenants", "--tenant", "ci").stderr


def chosen(home, text):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text(text)
    return prices.chosen(settings.load().prices)


def test_users_set_discounts_and_the_prices_of_their_own_models(home):
    text = '[prices."Claude-*"]\ndiscount = 0.25\n[prices.claude-haiku-4-5]\noutput = 2\n'
    price_of = chosen(home, text + '[prices.qwen3.5]\ninput = 0.2\noutput = "0.8"\n[prices."ollama/*"]\ninput = 0')
    assert price_of("claude-opus-5-6").input == pytest.approx(3e-6)
    assert (price_of("claude-haiku-4-5").input, price_of("claude-haiku-4-5").output) == pytest.approx((1e-6, 2e-6))
    assert (price_of("qwen3.5").read, price_of("qwen3.5").output) == pytest.approx((0.02e-6, 0.8e-6))
    assert (price_of("claude-unheard-of"), price_of("gpt-5")) == (None, prices.dollars("gpt-5"))
    record([row(model="ollama/phi"), row(1, model="qwen3.5"), row(2, model="mine")])
    shown = infold("stats").stdout.decode()
    assert "Cost, from measured usage: $0.0040" in shown
    assert "`prices` can give one for mine." in shown


def test_prices_in_a_variable(monkeypatch):
    monkeypatch.setenv("INFOLD_PRICES", '{ "*" = { discount = 0.5 } }')
    assert prices.chosen(settings.load().prices)("claude-opus-5-6").output == pytest.approx(10e-6)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("prices = 3", "expected a table of models"),
        ("[prices]\ninput = 3", "expected a table for the model 'input'"),
        ("[prices.a]\ndiscount = 20", "discount of 'a': expected a number from 0 to 1"),
        ('[prices.a]\ninput = "$3"', "input of 'a': expected a number"),
        ("[prices.a]\ncached = 3", "'a' has no price 'cached': expected input, read"),
    ],
)
def test_a_bad_price_is_named(home, text, said):
    with pytest.raises(SettingError, match=said):
        chosen(home, text)
