"""The dollars of /metrics."""

import subprocess
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support import ledgers, samples
from support.dialects import MESSAGES
from support.loopback import proxying

from infold.measure import stats
from infold.policy import prices
from infold.serve import spending
from infold.serve.spending import Spending
from infold.wire.model import Charge, Usage


def test_pooled_calls_cost_what_stats_says_whenever_they_are_priced():
    rows = ledgers.varied(300)
    for row in rows[::3]:
        row.usage, row.baseline = Usage(input=150_000 + int(row.id, 16) * 400), Usage(input=260_000)
        row.model = "gemini-3-pro"  # Dearer past 200,000 tokens.
    for row in rows[::7]:
        row.rates = ("batch",)
    for row in rows[1::9]:
        row.charges = (Charge("message", row.usage or Usage(), ""), Charge("advisor", Usage(900), "claude-opus-4-5"))
    rows[5].model = "home-made"
    meter = Spending()
    for n, row in enumerate(rows):
        meter.add(row)
        if n == 100:
            meter.dollars(prices.dollars)
    total, spent = stats.totals(*rows), meter.dollars(prices.dollars)
    assert (spent.cost, spent.baseline) == pytest.approx((total.cost.dollars, total.baseline.dollars))
    assert spent.unpriced_calls == total.unknown_price == 1


def test_a_flood_of_model_names_is_counted_and_not_kept(monkeypatch):
    monkeypatch.setattr(spending, "_MOST_POOLS", 3)
    meter, asked = Spending(), []
    for n in range(10):
        meter.add(ledgers.row(model=f"model-{n}"))
    assert meter.dollars(asked.append).unpriced_calls == 10
    assert len(asked) == 3


def test_counting_does_not_load_the_price_catalogue():
    code = """
import sys
from infold.policy.ledger import Row
from infold.serve.spending import Spending
from infold.wire.model import Usage
used = {"usage": Usage(9), "baseline": Usage(9)}
Spending().add(Row(id="", time=0, conversation="", wire="chat", model="gpt-4o", status=200, finished=True, **used))
sys.exit("genai_prices" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_the_proxy_reports_dollars_at_the_users_own_prices(provider, home):
    home.mkdir()
    (home / "config.toml").write_text("[prices.local]\ninput = 1000\nread = 100\noutput = 5000\n")
    async with proxying(provider) as rig:
        for model in "local", "home-made":
            await rig.post(MESSAGES.path, MESSAGES.request(samples.rows(), model=model, ask=model))
        async with rig.client.get(f"{rig.proxy.url}/metrics") as response:
            families = text_string_to_metric_families(await response.text())
        total = stats.totals(*await rig.rows(), price_of=prices.chosen(rig.proxy.engine.settings.prices))
    scraped = {sample.name: sample.value for family in families for sample in family.samples}
    assert scraped["infold_cost_dollars_total"] == pytest.approx(0.1 + 0.09 + 0.035)
    assert scraped["infold_saved_dollars"] == pytest.approx(total.saved.dollars) != 0
    assert scraped["infold_unpriced_calls_total"] == 1
