"""A held-out conversation is what its client would send without infold, also under `--full`."""

import json

from support.billed import listing, request
from support.dialects import MESSAGES

from infold import settings
from infold.engine import Engine, Options
from infold.store import open_store
from infold.wire import formats
from infold.wire.model import Answer, Usage

DAY = 86_400
TOOLS = [{"name": name, "description": "Does one thing well. " * 800} for name in ("Bash", "Read", "Write")]


class Proxy:
    def __init__(self, now=20_000 * DAY, **flags):
        self.now = now
        chosen = settings.load(full=True, **flags)
        self.engine = Engine(chosen, open_store(chosen), clock=lambda: self.now)

    def send(self, *results, ask="Go."):
        """The ledger's row, once the request is known to be untouched exactly if that says so."""
        self.now += 10
        body = json.dumps(request(*results, unfold=False, ask=ask, tools=TOOLS)).encode()
        exchange = self.engine.prepare(formats.MESSAGES, body, MESSAGES.path, Options(can_serve=True))
        row = self.engine.answered(exchange, Answer(200, Usage(input=2000), finished=True)).row
        assert (exchange.body == body) == row.held_out
        assert (b"defer_loading" in exchange.body) == (b'"unfold"' in exchange.body) == (not row.held_out)
        return row


def test_each_conversation_stays_on_its_side_through_a_restart_with_no_holdout():
    proxy = Proxy(holdout=0.5)
    first_rows = [proxy.send(ask=f"Task {n}.") for n in range(8)]
    restarted = Proxy(proxy.now)
    second_rows = [restarted.send(listing(1), ask=f"Task {n}.") for n in range(8)]
    assert [row.held_out for row in first_rows] == [row.held_out for row in second_rows]
    assert {row.held_out for row in first_rows} == {False, True}
    assert all(row.drawn for row in first_rows)


def test_runs_that_open_alike_share_one_draw_a_day_and_count_once():
    proxy, sides = Proxy(holdout=0.5), set()
    for _ in range(8):
        first, _, again = proxy.send(), proxy.send("ok"), proxy.send()
        assert again.held_out == first.held_out
        assert (first.drawn, again.drawn) == (True, False)
        sides.add(first.held_out)
        proxy.now += DAY
    assert sides == {False, True}
