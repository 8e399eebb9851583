import json
import sys
import time
from dataclasses import replace

import pytest
from support import postgres
from support.dialects import MESSAGES

from infold import settings
from infold.engine import Engine
from infold.runtime.bookkeeper import Bookkeeper
from infold.runtime.flight import Flight
from infold.store import open_store
from infold.wire import formats
from infold.wire.model import Answer, Usage


@pytest.fixture(params=postgres.STORES)
def engine(request):
    with postgres.database(request.param) as url:
        engine = Engine(chosen := settings.load(store=url), open_store(chosen))
        yield engine
        engine.store.close()


@pytest.fixture
def books(engine):
    yield (books := Bookkeeper())
    books.close()


def send(books, engine, result="ok"):
    exchange = engine.prepare(formats.MESSAGES, json.dumps(MESSAGES.request(result)).encode())
    books.sent(engine, exchange)
    return exchange


def written(engine):
    return sorted(row.id for row in engine.store.rows())


def ids(exchanges):
    return sorted(each.request_id for each in exchanges)


async def test_answers_that_share_a_commit_each_get_their_row_and_keep_their_place_among_other_jobs(books, engine):
    exchanges, order = [send(books, engine, f"result {n % 10}") for n in range(40)], []
    for n, exchange in enumerate(exchanges[:-1]):  # The last stays open, so the others wait for its company.
        books.answered(engine, exchange, lambda n=n: order.append(n) or (1 / 0 if n == 3 else Answer(200)))
        if n == 30:
            books.later(engine, lambda: order.append("job"))
    await books.settled()
    assert order == [*range(31), "job", *range(31, 39)]
    assert written(engine) == ids(exchanges[:3] + exchanges[4:-1])
    assert engine.faults.counts == {"ledger": 1}


def test_a_lone_answer_that_cannot_be_read_is_one_fault(books, engine):
    engine.tidy()
    books.answered(engine, send(books, engine), lambda: 1 / 0)
    books.wait(for_all=True)
    assert engine.faults.counts == {"ledger": 1}


def test_a_row_that_cannot_be_stored_costs_no_other(books, engine):
    exchanges = [send(books, engine, f"result {n}") for n in range(3)]
    usages = Usage(9), Usage(9, output=1 << 70), Usage(9)
    engine.all_answered([(exchange, Answer(200, usage)) for exchange, usage in zip(exchanges, usages, strict=True)])
    assert written(engine) == ids(exchanges[::2])
    assert len(engine.store.turns([each.plan.turn.key for each in exchanges], "")) == 2
    assert engine.store.database.health.incidents == {"lost write": 2}  # The row and its turn.


def test_a_commit_keeps_each_tenants_rows_apart(books, engine):
    other = Engine(engine.settings, replace(engine.store, tenant="other"))
    sent = [(each, send(books, each)) for each in (engine, other) * 3]
    for each, exchange in sent:
        books.answered(each, exchange, lambda: Answer(200))
    books.wait(for_all=True)
    for tenant in engine, other:
        assert written(tenant) == ids(exchange for each, exchange in sent if each is tenant)


def test_an_extension_that_exits_does_not_end_the_bookkeeping(books, engine):
    books.later(engine, sys.exit)
    books.answered(engine, exchange := send(books, engine), lambda: Answer(200))
    books.wait(for_all=True)
    assert written(engine) == ids([exchange])


def test_closing_loses_no_answer_before_it_or_after(books, engine):
    before, after = send(books, engine), send(books, engine)
    books.answered(engine, before, lambda: Answer(200))
    books.close()
    assert written(engine) == ids([before])
    books.answered(engine, after, lambda: Answer(200))
    assert written(engine) == ids([before, after])


def test_a_refusal_that_is_taken_in_late_does_not_make_its_retry_forgotten(books, engine):
    refused, retry = send(books, engine), send(books, engine)
    engine.answered(refused, Answer(529))
    following = engine.prepare(formats.MESSAGES, json.dumps(MESSAGES.request("ok", "next")).encode())
    assert following.plan.previous is retry.plan.turn


def test_a_quick_next_request_starts_from_the_usage_of_an_answer_that_is_still_being_read(books, engine, monkeypatch):
    monkeypatch.setattr("infold.engine.turns._LONGEST_WAIT", 60)

    def prepared(*results):
        return engine.prepare(formats.MESSAGES, json.dumps(MESSAGES.request(*results)).encode())

    def read_slowly():
        time.sleep(0.1)
        return Answer(200, usage=Usage(input=50_000))

    Flight(engine, prepared(), books).land(read_slowly)
    turn = prepared("ok").plan.turn
    assert turn.unseen_head > 49_000
    assert turn.spent == 50_000


def test_a_request_does_not_wait_for_good_for_an_answer_that_never_comes(books, engine):
    first, second = (json.dumps(MESSAGES.request(*results)).encode() for results in ([], ["ok"]))
    Flight(engine, engine.prepare(formats.MESSAGES, first), books)
    assert engine.prepare(formats.MESSAGES, second).plan.turn.calls == 2
