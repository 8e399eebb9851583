"""What happens to one conversation when its way back fails, or its store cannot hold what it needs."""

import json
import random

import pytest
from support import signing
from support.samples import omits, rows
from support.working import Work, source

from infold import markers
from infold.engine import seals, way_back
from infold.store import retention
from infold.wire import answer as answers
from infold.wire.formats import MESSAGES

DENIALS = [
    "Claude requested permissions to use mcp__infold__unfold, but you haven't granted it yet.",
    "The user doesn't want to proceed with this tool use.",
    "MCP tool call requires approval, but approval policy is never",
    "Error: No such tool available: mcp__infold__unfold",
]


def listed(work, seed=0):
    """Adds a result whose view omits, if it may, and returns its id."""
    work.call("Bash", {"command": f"./list {seed}"}, rows(seed=seed))
    return markers.id_of(rows(seed=seed))


@pytest.mark.parametrize("denial", DENIALS)
def test_a_denied_unfold_brings_the_text_back_and_is_reported(denial, caplog):
    work = Work(signing.UNBOUND)
    work.unfold(listed(work), denial, is_error=True)
    assert omits(work.views[0])
    listed(work, 1)
    work.chores()
    assert not omits(work.views[0]) and not omits(work.views[2])
    assert work.row.warning == way_back.DENIED and caplog.text.count("Allow the tool") == 1


def test_under_signed_thinking_it_only_stops_new_omissions_until_an_unfold_works():
    work = Work()
    id = listed(work)
    work.unfold(id, DENIALS[0], is_error=True)
    listed(work, 1)
    work.unfold(id)
    listed(work, 2)
    work.chores()
    assert [omits(work.views[at]) for at in (0, 2, 4)] == [True, False, True]


def test_a_mistake_in_the_call_is_no_denial():
    work = Work()
    id = listed(work)
    work.unfold(id, markers.marker(id, "column not found"), is_error=True)
    listed(work, 1)
    work.chores()
    assert omits(work.views[2]) and not work.row.warning


def test_a_failed_unfold_touches_no_other_conversation():
    failing, other = Work(), Work()
    other.engine = failing.engine
    id = listed(failing)
    failing.unfold(id, markers.unknown(id))
    for work, seed in (failing, 1), (other, 2):
        listed(work, seed)
        work.chores()
    assert not omits(failing.views[-1]) and omits(other.views[-1])


def test_a_full_store_keeps_what_the_request_refers_to_and_stops_omitting(caplog):
    work, pick = Work(store_mb=1), random.Random(1)
    for n in range(16):
        lines = (
            f"2026-03-01 09:00:{i % 60:02} INFO GET /{i} trace={pick.getrandbits(128):032x}\n" for i in range(3000)
        )
        work.call("Bash", {"command": f"./serve {n}"}, "".join(lines))
    ids = markers.ids_in(json.dumps(work.sent))
    assert 3 < len(ids) < 15 and all(map(work.engine.store.original, ids))
    assert work.row.acts == () and "INFOLD_STORE_MB" in caplog.text


@pytest.mark.parametrize(("model", "is_written_out"), [(signing.UNBOUND, True), (signing.BOUND, False)])
def test_clearing_that_starts_midway_writes_references_out_where_the_thinking_allows(model, is_written_out):
    work = Work(model)
    work.read(0, 0)
    work.chores()
    work.chores(context_management={"edits": [{"type": "clear_tool_uses_20250919"}]})
    assert (work.views[1] == source(0)) == is_written_out


@pytest.mark.parametrize(("model", "is_kept"), [(signing.UNBOUND, False), (signing.BOUND, True)])
def test_pins_outlast_ninety_days_where_thinking_is_signed_over_them(model, is_kept):
    work = Work(model)
    listed(work)
    work.chores()
    key = work.exchange.plan.history.slots[0].pin.key
    retention.expire(work.engine.store, work.now + 200 * retention.DAY)
    assert bool(work.engine.store.pins([key])) == is_kept


def test_signed_bytes_that_cannot_be_reproduced_are_named_in_the_log_and_the_ledger(caplog):
    work = Work()
    listed(work)
    work.chores()
    with work.engine.store.database.transaction(write=True) as run:
        run("DELETE FROM pins WHERE key = ?", [work.exchange.plan.history.slots[0].pin.key])
    work.restart()
    exchange = work.prepare()
    assert exchange.plan.warning == seals.LOST
    error = {"type": "error", "error": {"message": "messages.3: the `thinking` block belongs to another conversation"}}
    row = work.engine.answered(exchange, answers.read(MESSAGES, 400, json.dumps(error).encode())).row
    assert row.warning == seals.REFUSED and "To go on, drop its thinking blocks" in caplog.text
