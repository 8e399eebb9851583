"""The ledger's estimate, against what a modelled provider bills when infold is not there."""

import json

import pytest
from aiohttp import web
from support import billed, samples
from support.billed import Desk, direct, listing, request, unfolding
from support.dialects import CHAT, MESSAGES, RESPONSES, Step

from infold.measure import stats

RESULTS = [listing(1), "ok", listing(2), "done", "fine", listing(3), "ok", "end"]


def total(desk):
    return stats.summarize(desk.rows).total


@pytest.mark.parametrize("gaps", [(), (10, 10, 10, 900, 10, 10, 4000)], ids=["steady", "pauses"])
@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "gpt-5.6", "gemini-3-pro-preview"])
@pytest.mark.parametrize(
    "flags", [{}, {"mode": "lossless"}, {"keep_warm": True}, {"manage_cache": True}], ids=lambda flags: str(*flags)
)
def test_the_estimate_is_the_bill_without_infold(flags, model, gaps):
    desk = Desk(**flags)
    desk.play(RESULTS, gaps, model=model)
    assert total(desk).baseline.weighted == pytest.approx(direct(RESULTS, gaps, model=model), rel=0.01)
    assert total(desk).saved.weighted > 0


@pytest.mark.parametrize("gap", [10, 900], ids=["warm", "cold"])
def test_ageing_is_charged_its_rewrite_only_where_the_cache_was_alive(gap):
    reads = [Step(samples.source(60, n), "Read", {"file_path": f"/app/part_{n}.py"}) for n in range(3)]
    results, gaps = [*reads, *(f"step {n} passed" for n in range(30))], [*[10] * 30, gap]
    desk = Desk(remaining_calls=500 if gap == 10 else 5)
    rows = desk.play(results, gaps)
    aged = next(row for row in rows if any(act.aged for act in row.acts))
    assert aged.miss.cause == ("infold" if gap == 10 else "pause")
    assert total(desk).baseline.weighted == pytest.approx(direct(results, gaps), rel=0.01)


def test_removed_text_is_valued_at_the_price_that_it_would_have_had():
    desk = Desk()
    rows = desk.play([listing(1), *["ok"] * 8])
    [act] = rows[1].acts
    saved = total(desk).saved
    assert saved.weighted == pytest.approx((act.before - act.after) * (1.25 + 8 * 0.1), rel=0.03)
    assert saved.dollars == pytest.approx(saved.weighted * 3e-6)


def test_a_fetch_makes_the_saving_negative():
    desk = Desk()
    rows = desk.play([listing(1), unfolding(listing(1)), "ok"])
    assert [row.purpose for row in rows] == ["request", "request", "fetch", "request"]
    assert total(desk).baseline.weighted == pytest.approx(direct([listing(1), "ok"]), rel=0.01)
    report = stats.summarize(desk.rows)
    assert report.total.saved.dollars < 0
    assert report.by_tool["Bash"].fetches == 1
    assert report.by_tool["Bash"].saved.dollars < 0


def test_with_nothing_to_fold_the_unfold_tool_is_a_cost_and_caching_earns_no_credit():
    with_tool, without = Desk(), Desk(project="other")
    with_tool.play(["ok"] * 5)
    without.play(["ok"] * 5, unfold=False, ask="Another task.")
    by_project = stats.summarize(with_tool.rows).by_project
    assert by_project[""].saved.weighted < 0
    assert by_project["other"].saved.weighted == 0


def test_only_what_the_client_sent_can_be_saved():
    head = Step(samples.rows()[:200], arguments={"command": "head -c 200 huge.json"})
    rows = Desk().play([head], unfold=False)
    assert rows[-1].baseline == rows[-1].usage
    assert rows[-1].tokens_before == rows[-1].tokens_after


def edited(body):
    body["messages"][0]["content"][0]["text"] = "Something else."
    return body


@pytest.mark.parametrize(
    ("following", "after", "cause", "where"),
    [
        (lambda body: body, 600, "pause", "10 minutes"),
        (lambda body: body | {"model": "claude-haiku-4-5"}, 10, "model", "claude-sonnet-4-5 to claude-haiku-4-5"),
        (lambda body: body | {"tools": [{"name": "Grep"}, *body["tools"]]}, 10, "client", "the tool Grep"),
        (lambda body: request("a", "b", system=f"It is 10:01.{billed.PROMPT}"), 10, "client", "a timestamp"),
        (lambda body: request("a", "b", system=f"Be brief.{billed.PROMPT}"), 10, "client", "the system prompt"),
        (edited, 10, "client", "an old message, number 1"),
    ],
)
def test_each_miss_gets_its_cause(following, after, cause, where):
    desk, system = Desk(mode="append"), f"It is 10:00.{billed.PROMPT}"
    ask = samples.source(30)
    desk.send(request(ask=ask, system=system))
    assert desk.send(request("a", ask=ask, system=system)).miss is None
    body = following(request("a", "b", ask=ask, system=system))
    if following is not edited:
        body["messages"][0]["content"][0]["text"] = ask
    else:
        body["messages"][0]["content"][0]["text"] += ask
    miss = desk.send(body, after).miss
    assert miss.cause == cause
    assert miss.where.startswith(where)


@pytest.mark.parametrize(
    ("prompt", "project"),
    [
        ("# Environment\n - Primary working directory: /home/ada/shop\n - Is a git repository: true", "shop"),
        ("<env>\n  Working directory: C:\\Users\\Ada\\my shop\r\n</env>", "my shop"),
        ("<environment_context>\n  <cwd>/srv/shop/</cwd>", "shop"),
        ("I'm currently working in the directory: /srv/shop\nHere is", "shop"),
        ("- **Workspace Directories:**\n  - /srv/shop\n- **Directory Structure:**", "shop"),
        ("# Current Working Directory (/srv/shop) Files", "shop"),
        ("Keep the working directory: it matters.", ""),
    ],
)
async def test_the_project_is_the_working_directory_that_the_agent_states(rig, dialect, prompt, project):
    await rig.post(dialect.path, dialect.request(ask=prompt))
    await rig.post(dialect.path, dialect.request("Working directory: /elsewhere", ask=prompt))
    assert [row.project for row in await rig.rows()] == [project, project]


@pytest.mark.parametrize("usage", [None, {"input_tokens": 0, "output_tokens": 0}], ids=["absent", "placeholder"])
async def test_usage_that_was_not_reported_is_unknown_and_is_relayed_as_it_came(rig, usage):
    async def answer(request):
        return web.json_response(MESSAGES.reply() | {"usage": usage})

    rig.provider.handler = answer
    response = await rig.post(MESSAGES.path, MESSAGES.request(samples.rows()))
    assert json.loads(response.data)["usage"] == usage
    totals = stats.summarize(await rig.rows()).total
    assert (totals.unknown_usage, totals.cost.dollars, totals.saved.weighted) == (1, None, None)


@pytest.mark.parametrize("dialect", [CHAT, RESPONSES], ids=["chat", "responses"])
async def test_usage_that_comes_only_in_the_last_event_is_read(rig, dialect):
    response = await rig.post(dialect.path, dialect.request("ok", stream=True))
    assert response.data == dialect.stream()
    [row] = await rig.rows()
    assert (row.usage.input, row.usage.read, row.usage.output) == (100, 900, 7)


async def test_a_raw_history_that_nears_the_window_is_warned_of_and_the_limit_error_passes(rig, caplog):
    too_long = {"type": "error", "error": {"type": "invalid_request_error", "message": "prompt is too long"}}
    answers = [(MESSAGES.reply(read=read), 200) for read in (100_000, 175_000, 176_000)] + [(too_long, 400)]

    async def answer(request):
        body, status = answers.pop(0)
        return web.json_response(body, status=status)

    rig.provider.handler = answer
    results = [listing(1), "a", "b", "c"]
    await rig.post(MESSAGES.path, MESSAGES.request(*results[:1]))
    assert "window" not in caplog.text
    for count in 2, 3:
        await rig.post(MESSAGES.path, MESSAGES.request(*results[:count]))
    assert caplog.text.count("nears the model's window") == 1
    [warning] = stats.summarize(await rig.rows()).warnings
    assert "nears the model's window" in warning
    response = await rig.post(MESSAGES.path, MESSAGES.request(*results))
    assert (response.status, json.loads(response.data)) == (400, too_long)
    assert stats.summarize(await rig.rows()).warnings == [warning]
