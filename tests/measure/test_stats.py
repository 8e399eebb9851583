import csv
import io
import json
import random
import sys
import time
from itertools import count

import pytest
from mcp import Client, StdioServerParameters
from rich.console import Console
from support.billed import Desk, listing, request, unfolding
from support.loopback import infold

from infold.measure import stats
from infold.measure.stats import exports
from infold.measure.stats import report as stats_report
from infold.policy.ledger import Row
from infold.wire.model import Usage

IDS = count()
NOON = time.mktime((2026, 3, 10, 12, 0, 0, 0, 0, -1))


def row(**given):
    usual = {"id": str(next(IDS)), "time": NOON, "conversation": "c", "wire": "chat", "model": "claude-sonnet-4-5"}
    usual |= {"status": 200, "finished": True, "usage": Usage(1000, 10_000, 2000, 500, 100)}
    return Row(**usual | {"baseline": Usage(1000, 20_000, 2000, 500, 100)} | given)


def test_each_column_says_what_it_holds_and_the_unit_is_explained():
    console = Console(record=True, width=120)
    stats_report.show(stats.summarize([row()]), console)
    lines = console.export_text().splitlines()
    heads = next(line for line in lines if line.startswith("Model"))
    figures = next(line for line in lines if line.startswith("claude-sonnet-4-5"))
    assert " ".join(heads.split()) == "Model Requests Cost Cost in tokens Saved (est.) Saved in tokens Share saved"
    assert figures.split()[1:] == ["1", "$0.0180", "6,000", "$0.0030", "1,000", "14.3%"]
    assert any("weighted by price" in line for line in lines)


def test_each_tier_has_its_own_price_and_every_grouping_adds_up():
    rows = [row(), row(time=NOON + 86_400, model="claude-haiku-4-5", project="shop", removed={"Bash": 9000})]
    report = stats.summarize(rows)
    weighted = 1000 + 1000 + 2500 + 1000 + 500
    assert report.by_day["2026-03-10"].cost == stats.Amount(weighted, pytest.approx(weighted * 3e-6))
    assert report.total.saved.dollars == pytest.approx(1000 * 3e-6 + 1000 * 1e-6)
    for group in report.by_day, report.by_model, report.by_project, report.by_tool:
        assert len(group) == 2
        assert sum(each.saved.dollars for each in group.values()) == pytest.approx(report.total.saved.dollars)


@pytest.mark.parametrize(
    "model",
    ["us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5@20250929", "anthropic/claude-sonnet-4-5"],
)
def test_a_platforms_name_for_a_model_has_its_price(model):
    assert stats.summarize([row(model=model)]).total.cost.dollars == pytest.approx(0.018)


def test_a_share_that_is_not_of_the_dollars_says_so():
    lines = stats_report.brief(stats.summarize([row(), row(model="home-made")]))
    assert lines[3].endswith("15.4% of the weighted tokens")


def test_what_is_unknown_is_not_zero():
    unknown = {"usage": None, "baseline": None}
    report = stats.summarize([row(model="home-made"), row(model="quiet", **unknown), row(status=429, **unknown)])
    total = exports.as_json(report)["total"]
    assert (total["unknown_price"], total["unknown_usage"], total["failed"]) == (1, 1, 1)
    assert total["measured_cost"] == {"weighted": 5000, "dollars": None}
    assert "Net saving, estimated: unknown (1,000 weighted tokens), 16.7%" in stats_report.brief(report)
    lines = {line["name"]: line for line in csv.DictReader(io.StringIO(exports.as_csv(report)))}
    assert lines["quiet"]["measured_cost_weighted"] == lines["home-made"]["measured_cost_dollars"] == ""


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "  =1", "\t=1", 'a,"b"\n=1'])
def test_csv_cells_are_inert_and_a_loss_stays_a_number(name):
    report = stats.summarize([row(project=name, baseline=Usage(input=10))])
    [line] = [line for line in csv.DictReader(io.StringIO(exports.as_csv(report))) if line["group"] == "project"]
    assert line["name"].lstrip()[0] in "'?a"
    assert "\n" not in line["name"]
    assert float(line["estimated_saving_dollars"]) < 0


def trial(seed, effect=0.7, size=120):
    pick = random.Random(seed)
    for n in range(size):
        usage = Usage(input=round(pick.lognormvariate(10, 0.7) * (1 if n % 5 == 0 else effect)))
        yield row(conversation=str(n), drawn=True, held_out=n % 5 == 0, usage=usage)


def test_the_holdouts_interval_covers_the_true_ratio_as_often_as_it_says():
    measures = [stats.summarize(trial(seed)).holdout.cost for seed in range(100)]
    assert 90 <= sum(measure.low < 0.7 < measure.high for measure in measures) < 100


def test_the_holdout_takes_only_conversations_that_were_drawn_and_needs_enough_of_them():
    assert stats.summarize([row()]).holdout is None
    holdout = stats.summarize([*trial(1, size=10), row(), row(conversation="1")]).holdout
    assert (holdout.folded, holdout.held_out, holdout.calls.ratio, holdout.cost.low) == (8, 2, 9 / 8, None)


def test_a_refused_request_leaves_the_holdout_as_it_was_however_it_is_summed():
    rows, refused = list(trial(1, size=10)), row(conversation="1", status=529, usage=None, baseline=None)
    expected = stats.summarize(rows).holdout
    assert stats.holdout([*rows, refused]) == stats.summarize([*rows, refused]).holdout == expected


def test_held_out_conversations_go_untouched_from_first_to_last_and_are_compared():
    desk = Desk(holdout=0.4)
    for n in range(30):
        rows = desk.play([listing(1), "ok"], ask=f"Task {n}.")
        assert {row.held_out for row in rows} == {desk.sent == request(listing(1), "ok", ask=f"Task {n}.")}
    holdout = stats.summarize(desk.rows).holdout
    assert holdout.folded + holdout.held_out == 30
    assert holdout.cost.high < 0.5
    assert "95% interval" in infold("stats").stdout.decode()


def test_the_command():
    assert b"no requests" in infold("stats").stdout
    assert b"nothing of the tenant 'anne'" in infold("stats", "--tenant", "anne").stderr
    desk = Desk(project="[bold]shop\x1b[2J")
    desk.play([step for n in range(5) for step in (listing(n), unfolding(listing(n)))], gaps=(10, 10, 10, 400))
    desk.engine.store.close()
    report = json.loads(infold("stats", "--json").stdout)
    assert report["total"]["fetches"] == report["by_tool"]["Bash"]["fetches"] == 5
    assert report["total"]["estimated_saving"]["dollars"] < 0
    assert report["misses"]["pause"]["count"] == 1
    assert report["estimated_saving_if_on"]["keep-warm"]["dollars"] > 0
    desk.now = time.time()
    desk.play([step for n in range(5, 10) for step in (listing(n), unfolding(listing(n)))])
    shown = infold("stats").stdout.decode()
    for words in "[bold]shop?[2J", "expired in a pause", "omits nothing", "100% of", "--keep-warm was off":
        assert words in shown
    assert b"total,,11," in infold("stats", "--csv", "--days", "2").stdout
    assert infold("stats", "--reset-hints").returncode == 0
    assert json.loads(infold("stats", "--json", "--project", "other").stdout)["hints"] == []


async def test_the_mcp_tool(home):
    Desk().play([listing(1)])
    server = StdioServerParameters(command=sys.executable, args=["-m", "infold", "mcp"], env={"INFOLD_HOME": str(home)})
    async with Client(server) as client:
        week, month, bad = [await client.call_tool("stats", given) for given in ({}, {"days": 30}, {"days": "x"})]
    assert "no requests" in week.content[0].text
    assert "Net saving, estimated: $0." in month.content[0].text
    assert bad.is_error


@pytest.mark.parametrize(
    ("usage", "lifetime", "said", "blames_the_provider"),
    [
        (Usage(input=10_000), 300, "would have made no difference.", True),
        (Usage(write=10_000), 300, "would have made no difference.", False),
        (Usage(input=10_000), 0, "would have added an estimated $0.0075 (2,500 weighted tokens) to the cost.", False),
    ],
)
def test_an_option_that_would_not_have_paid_says_how(usage, lifetime, said, blames_the_provider):
    console = Console(record=True, width=300)
    stats_report.show(stats.summarize([row(wire="messages", usage=usage, baseline=usage, lifetime=lifetime)]), console)
    shown = console.export_text()
    assert f"--manage-cache was off, and {said}" in shown
    assert ("the provider reported none" in shown) == blames_the_provider
