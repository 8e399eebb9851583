"""The dashboard sums in stretches, and must still agree with `infold stats` to the last figure."""

import time
from collections import Counter
from contextlib import closing
from dataclasses import fields

import pytest
from support import ledgers
from support.billed import Desk, listing, unfolding

from infold import settings
from infold.measure import stats
from infold.measure.money import Receipt
from infold.measure.stats.exports import as_json
from infold.serve.dashboard import sums
from infold.store import browsing, open_store, retention
from infold.wire.model import Usage


@pytest.fixture
def store(monkeypatch):
    monkeypatch.setattr(sums, "_STRETCH", 50)
    with closing(open_store(settings.load())) as store:
        yield store


def flat(value, path=()):
    if not isinstance(value, dict):
        return {path: value}
    return {key: leaf for name, each in value.items() for key, leaf in flat(each, (*path, name)).items()}


def figures(report):
    names = "total", "conversations", "by_day", "by_model", "by_project", "by_user", "by_tool", "misses"
    return flat({name: as_json(getattr(report, name)) for name in names})


def check(ledger, store, project=None):
    period = ledger.period(store, 0, project)
    expected = stats.summarize(row for row in store.rows() if project in (None, row.project))
    assert figures(period.report) == pytest.approx(figures(expected), abs=1e-4)
    for unit in "dollars", "weighted":
        cost = pytest.approx(getattr(expected.total.cost, unit))
        assert sum(getattr(part, unit) or 0 for part in period.report.bill.parts.values()) == cost
        assert sum(getattr(totals.cost, unit) or 0 for totals in period.series.values()) == cost
        assert sum(getattr(each.cost, unit) or 0 for each in period.conversations.values()) == cost
    parts = {part.key: part.cost.weighted for part in expected.bill.lines()}
    assert {part.key: part.cost.weighted for part in period.report.bill.lines()} == pytest.approx(parts)
    assert sum(each.misses for each in period.conversations.values()) == sum(m.count for m in expected.misses.values())
    return period


@pytest.mark.parametrize(("days", "step"), [(1, sums.HOUR), (6, sums.DAY), (300, sums.WEEK)])
def test_any_period_agrees_with_stats(store, days, step):
    rows = ledgers.varied(600, days)
    for row in rows[::7]:
        row.model = "home-made"
    for row in rows[::5]:
        row.usage = row.usage and Usage(input=900, write_long=3000 * (int(row.id, 16) % 2))
    store.record([], rows)
    ledger = sums.Ledger()
    assert check(ledger, store).step == step
    assert check(ledger, store, "shop").report.total.requests == 200


@pytest.mark.parametrize("kind", [stats.Totals, stats.Tool, stats.Misses])
def test_adding_two_periods_leaves_out_no_figure(kind):
    samples = {int: 3, stats.Amount: stats.Amount(5, 7), Counter[str]: Counter(a=1)}
    part = kind(**{each.name: samples[each.type] for each in fields(kind)})
    whole = kind()
    whole.include(part)
    assert whole == part


def test_each_row_is_priced_once(store, monkeypatch):
    priced, price = [], Receipt.of
    monkeypatch.setattr(Receipt, "of", lambda row, price_of: priced.append(row.id) or price(row, price_of))
    store.record([], ledgers.varied(120, days=3))
    sums.Ledger().period(store, 0)
    assert len(priced) == len(set(priced)) == 120


def test_the_engines_own_rows_agree_too(store):
    Desk().play([listing(1), listing(2), unfolding(listing(1)), listing(3), listing(4)], gaps=[10, 10, 10, 10, 900])
    report = check(sums.Ledger(), store).report
    assert (report.total.fetches, list(report.misses)) == (1, ["pause"])


def test_late_tied_and_deleted_rows_are_noticed(store):
    ledger, rows = sums.Ledger(), ledgers.varied(300, days=3)
    store.record([], rows)
    check(ledger, store)
    store.record([], [ledgers.row(1000 + n, time=rows[100].time) for n in range(120)])
    assert check(ledger, store).report.total.requests == 420
    retention.purge(store, rows[149].time, everything=True)
    assert check(ledger, store).report.total.requests == 150


def test_a_new_row_does_not_have_the_ledger_read_again(store, monkeypatch):
    ledger, read, between = sums.Ledger(), [], browsing.between
    store.record([], ledgers.varied(600, days=3))
    ledger.period(store, 0)
    monkeypatch.setattr(browsing, "between", lambda *given: read.extend(rows := between(*given)) or rows)
    store.record([], [ledgers.row(1000, time=time.time())])
    assert ledger.period(store, 0).report.total.requests == 601
    assert 0 < len(read) <= 50
