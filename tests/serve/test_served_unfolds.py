"""`--serve-unfold` and `--defer-tools`, through the official SDKs with only their base URL changed."""

import json
from dataclasses import replace
from functools import partial

import anthropic
import pytest
from support import sdks, signing
from support.dialects import CHAT, GEMINI, MESSAGES
from support.loopback import proxying
from support.samples import omits, rows
from support.speaking import Model, Reply, extends, results_of, unfolding

import infold
from infold import markers
from infold.runtime.serving import MOST_ROUNDS
from infold.wire.attachments import HOLDERS
from infold.wire.formats import WIRES

QUERY, DONE = Reply(calls=[("query", {})]), Reply("Done.")
MANY_TOOLS = {"tools": ["query", *(f"tool_{n}" for n in range(60))], "description": "Does one thing well. " * 40}

each_sdk = pytest.mark.parametrize("kind", sdks.AGENTS, ids=lambda kind: kind.name)
streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


async def with_result(agent, url, stream):
    """Takes the agent to where its next request brings a result that is folded."""
    assert (await agent.ask(url, stream)).calls == ["query"]
    agent.give(rows())


def tool_names(request):
    return [tool.call.name for tool in request.tools.blocks]


@each_sdk
@streamed_or_not
async def test_the_model_unfolds_unseen_and_the_next_request_extends_the_last_after_a_restart(provider, kind, stream):
    agent, model = kind(), Model(provider, QUERY, unfolding(), DONE, DONE)
    async with proxying(provider, serve_unfold=True) as rig:
        await with_result(agent, rig.proxy.url, stream)
        model.may_finish.clear()  # So the call ends only if the first text comes before the provider has finished.
        agent.on_text = model.may_finish.set
        got = await agent.ask(rig.proxy.url, stream)
        ledger = await rig.rows()
    assert got.calls == [] and got.text.endswith("Done.") and got.text.startswith("Let me look.") == stream
    assert (got.context, got.output) == (3100, 14)
    assert [row.purpose for row in ledger] == ["request", "request", "fetch"]
    assert len({row.conversation for row in ledger}) == 1

    agent.say("Thanks.")
    async with proxying(provider) as rig:  # The conversation keeps its switches, although this proxy has none.
        await agent.ask(rig.proxy.url, stream)
    requests = model.requests
    view, page = results_of(requests[-1])
    assert omits(view) and markers.unfolded_ids(page) == markers.ids_in(view)
    assert all(map(extends, requests[1:], requests))


@each_sdk
@streamed_or_not
async def test_an_unfold_beside_a_clients_call_is_answered_with_the_next_request(provider, kind, stream):
    agent, model = kind(), Model(provider, QUERY, unfolding(beside=[("query", {"page": 2})]), DONE, DONE)
    async with proxying(provider, serve_unfold=True) as rig:
        await with_result(agent, rig.proxy.url, stream)
        assert (await agent.ask(rig.proxy.url, stream)).calls == ["query"]
        agent.give("page two")
        await agent.ask(rig.proxy.url, stream)
        agent.say("Thanks.")
        await agent.ask(rig.proxy.url, stream)
    *_, third, fourth = model.requests
    _, page, second_result = results_of(third)
    assert markers.unfolded_ids(page) and second_result == "page two" and extends(fourth, third)


@each_sdk
async def test_unfolds_in_a_row_end_at_the_limit(provider, kind):
    agent, model = kind(), Model(provider, QUERY, *[unfolding("")] * (MOST_ROUNDS + 2), DONE)
    async with proxying(provider, serve_unfold=True) as rig:
        await with_result(agent, rig.proxy.url, True)
        assert (await agent.ask(rig.proxy.url, True)).text == "Done."
    last = model.requests[-1]
    assert ["in a row" in page for page in results_of(last)[1:]] == [False] * MOST_ROUNDS + [True, True]
    assert not last.traits.may_call


@each_sdk
@streamed_or_not
async def test_an_error_after_an_unfold_reaches_the_client_as_an_error_and_a_retry_works(provider, kind, stream):
    agent = kind()
    model = Model(provider, QUERY, unfolding(), Reply(status=503), unfolding(lines="4-6"), DONE, DONE)
    async with proxying(provider, serve_unfold=True) as rig:
        await with_result(agent, rig.proxy.url, stream)
        with pytest.raises(Exception, match="overloaded"):
            await agent.ask(rig.proxy.url, stream)
        await agent.ask(rig.proxy.url, stream)
        agent.say("Thanks.")
        await agent.ask(rig.proxy.url, stream)
    assert extends(model.requests[-1], model.requests[-2]) and "lines 4-6" in results_of(model.requests[-1])[1]


async def test_a_response_with_no_unfold_is_relayed_byte_for_byte(provider, dialect):
    async with proxying(provider, serve_unfold=True) as rig:
        path = dialect.path.replace(":generate", ":streamGenerate")
        response = await rig.post(path, dialect.request(rows(), unfold=False, stream=True))
    assert response.data == dialect.stream() and markers.ids_in(provider.received[0].body.decode())


async def test_thinking_that_a_client_keeps_after_hanging_up_is_still_signed_history(provider):
    agent, model = sdks.Anthropic(), Model(provider, QUERY, unfolding(""), Reply("Half an answer."), DONE)
    async with proxying(provider, serve_unfold=True) as rig:
        await with_result(agent, rig.proxy.url, True)
        model.may_finish.clear()
        request = {"model": signing.BOUND, "max_tokens": 99, "tools": provider.received[0].json["tools"][:1]}
        async with (
            anthropic.AsyncAnthropic(base_url=rig.proxy.url, api_key="dummy") as client,
            client.messages.stream(**request, messages=agent.history) as events,
        ):
            await anext(events.text_stream)
            agent.history.append({"role": "assistant", "content": events.current_message_snapshot.content})
        model.may_finish.set()
        agent.say("Stop.")
        assert (await agent.ask(rig.proxy.url, True)).text == "Done."
    assert extends(model.requests[-1], model.requests[-2])


async def test_text_that_must_follow_a_schema_is_only_the_last_rounds(provider):
    agent = sdks.Chat()
    Model(provider, QUERY, unfolding('{"draft": 1}'), Reply('{"failed": 1}'))
    async with proxying(provider, serve_unfold=True) as rig:
        await with_result(agent, rig.proxy.url, True)
        got = await agent.ask(rig.proxy.url, True, response_format={"type": "json_object"})
    assert json.loads(got.text) == {"failed": 1}


async def test_nothing_is_omitted_while_the_client_forces_one_of_its_tools(provider):
    agent, model = sdks.Anthropic(), Model(provider, QUERY, QUERY)
    async with proxying(provider, serve_unfold=True) as rig:
        await with_result(agent, rig.proxy.url, False)
        await agent.ask(rig.proxy.url, False, tool_choice={"type": "tool", "name": "query"})
    assert not omits(results_of(model.requests[1])[0]) and extends(model.requests[1], model.requests[0])


@streamed_or_not
async def test_history_that_the_provider_holds_gets_the_result_of_an_unfold_too(provider, stream):
    agent, model = sdks.Responses(), Model(provider, QUERY, unfolding(), unfolding(beside=[("query", {})]), DONE)
    async with proxying(provider, serve_unfold=True) as rig:
        await agent.ask(rig.proxy.url, stream)
        for result in rows(), "page two":
            agent.history = []
            agent.give(result)
            await agent.ask(rig.proxy.url, stream, previous_response_id=agent.id)
    assert omits(results_of(model.requests[1])[0])
    page, second_result = results_of(model.requests[-1])
    assert markers.unfolded_ids(page) and second_result == "page two" and model.requests[-1].traits.follows == "resp_3"


async def test_the_tool_runners_thread_goes_on_from_the_last_round(provider):
    @anthropic.beta_async_tool
    async def query() -> str:
        """Lists things."""
        return rows()

    model = Model(provider, QUERY, unfolding(), QUERY, DONE)
    async with (
        proxying(provider, serve_unfold=True) as rig,
        anthropic.AsyncAnthropic(base_url=rig.proxy.url, api_key="dummy") as client,
    ):
        ask = [{"role": "user", "content": "Go."}]
        runner = client.beta.messages.tool_runner(
            model=signing.BOUND, max_tokens=99, tools=[query], messages=ask, stream=True
        )
        await runner.until_done()
    assert [request.traits.follows for request in model.requests] == ["", "msg_1", "msg_1", "msg_3"]
    assert omits(results_of(model.requests[1])[0]) and "tools" not in model.requests[1].fields


async def test_unfolded_text_is_cached_at_once_while_a_breakpoint_is_free_and_the_mark_is_not_kept(provider):
    model, body = Model(provider, *[unfolding()] * 3, DONE, DONE), MESSAGES.request(rows(), unfold=False)
    async with proxying(provider, serve_unfold=True) as rig:
        reply = json.loads((await rig.post(MESSAGES.path, body)).data)["content"]
        body["messages"] += [{"role": "assistant", "content": reply}, {"role": "user", "content": "Thanks."}]
        await rig.post(MESSAGES.path, body)
    marked = [[at for at, item in enumerate(request.items) if item.ttl] for request in model.requests]
    assert marked == [[2], [2, 4], [2, 4, 6], [2, 4, 6], [2]]  # The system prompt has the fourth.


SKILLS = {"skills": [{"type": "anthropic", "skill_id": "xlsx"}]}


@streamed_or_not
@pytest.mark.parametrize(
    ("asked", "expected"),
    [({}, "box_1"), ({"container": SKILLS}, SKILLS | {"id": "box_1"})],
    ids=["none asked for", "with skills"],
)
async def test_the_container_in_which_code_ran_serves_the_later_rounds_and_the_client(
    provider, stream, asked, expected
):
    def running_code(request):
        return replace(unfolding()(request), container="box_1")

    Model(provider, running_code, unfolding(), DONE)
    async with proxying(provider, serve_unfold=True) as rig:
        response = await rig.post(MESSAGES.path, MESSAGES.request(rows(), unfold=False, stream=stream, **asked))
    assert [received.json.get("container") for received in provider.received[1:]] == [expected, expected]
    assert b'"container":{"id":"box_1"' in response.data


async def test_a_call_that_comes_in_the_first_event_of_a_later_round_reaches_the_client(provider):
    agent = sdks.Anthropic()
    model = Model(provider, QUERY, unfolding(), replace(QUERY, at_once=True, thinks=False), DONE)
    async with proxying(provider, serve_unfold=True) as rig:
        await with_result(agent, rig.proxy.url, True)
        assert (await agent.ask(rig.proxy.url, True)).calls == ["query"]
        agent.give("ok")
        await agent.ask(rig.proxy.url, True)
    assert extends(model.requests[-1], model.requests[-2])


IMAGE = "iVBORw0KGgoAAAANSUhEUgAAA+gAAAMg"
IMAGE_URL = f"data:image/png;base64,{IMAGE}"
IMAGE_PARTS = {
    CHAT: {"type": "image_url", "image_url": {"url": IMAGE_URL}},
    GEMINI: {"inlineData": {"mimeType": "image/png", "data": IMAGE}},
}


def long_after_an_image(dialect):
    body = dialect.request(*(f"Step {n}. " + f"Nothing {n} to report. " * 400 for n in range(12)), unfold=False)
    if dialect is CHAT:
        body["messages"][1]["content"] = [IMAGE_PARTS[CHAT], {"type": "text", "text": "Build this."}]
    else:
        body["contents"][0]["parts"].insert(0, IMAGE_PARTS[GEMINI])
    return body


@pytest.mark.parametrize("dialect", [CHAT, GEMINI], ids=lambda dialect: dialect.name)
async def test_an_image_that_a_checkpoint_dropped_is_shown_again_where_a_result_cannot_hold_it(provider, dialect):
    fetch = ("unfold", {"id": markers.id_of(IMAGE_URL)})
    model, body = Model(provider, Reply(calls=[fetch]), DONE, DONE), long_after_an_image(dialect)
    async with proxying(provider, full=True, context_budget=8000) as rig:
        await rig.post(dialect.path, body)
        if dialect is CHAT:
            body["messages"] += [{"role": "assistant", "content": "Done."}, {"role": "user", "content": "Thanks."}]
        else:
            body["contents"] += [
                {"role": "model", "parts": [{"text": "Done."}]},
                WIRES["gemini"].user_message("Thanks."),
            ]
        await rig.post(dialect.path, body)
        ledger = await rig.rows()
    first, second, third = model.requests
    assert IMAGE.encode() not in first.body and markers.id_of(IMAGE_URL) in markers.ids_in(first.body.decode())
    assert json.loads(second.items[-1].raw) in ({"role": "user", name: [IMAGE_PARTS[dialect]]} for name in HOLDERS)
    assert "in the next message" in results_of(second)[-1] and extends(third, second)
    assert [row.purpose for row in ledger] == ["request", "fetch", "request"]


async def test_an_image_unfolded_beside_a_clients_call_does_not_part_that_call_from_its_result(provider):
    calls = [("unfold", {"id": markers.id_of(IMAGE_URL)}), ("Bash", {})]
    model, body = Model(provider, Reply(calls=calls), DONE), long_after_an_image(CHAT)
    async with proxying(provider, full=True, context_budget=8000) as rig:
        message = json.loads((await rig.post(CHAT.path, body)).data)["choices"][0]["message"]
        body["messages"] += [message, {"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "ok"}]
        await rig.post(CHAT.path, body)
    assert [item.role for item in model.requests[-1].items[-3:]] == ["assistant", "tool", "tool"]
    assert "with no other tool call beside it" in results_of(model.requests[-1])[-2]


async def test_a_conversation_that_began_without_the_switch_stays_without_it(provider):
    agent, model = sdks.Chat(), Model(provider, QUERY, DONE, DONE)
    async with proxying(provider) as rig:
        await with_result(agent, rig.proxy.url, False)
        await rig.rows()
    async with proxying(provider, serve_unfold=True) as rig:
        await agent.ask(rig.proxy.url, False)
        await sdks.Chat().ask(rig.proxy.url, False)
    assert list(map(tool_names, model.requests)) == [["query"], ["query"], ["query", "unfold"]]


async def test_a_client_with_the_tool_is_left_alone_and_one_with_a_namesake_keeps_its_own(provider):
    async with proxying(provider, serve_unfold=True) as rig:
        await rig.post(MESSAGES.path, own := MESSAGES.request(ask="One."))
        namesake = {"name": "unfold", "description": "Unfolds a protein.", "input_schema": {"type": "object"}}
        await rig.post(MESSAGES.path, MESSAGES.request(ask="Two.", tools=[namesake]))
    first, second = (received.json["tools"] for received in provider.received)
    assert first == own["tools"] and [tool["name"] for tool in second] == ["unfold", "infold_unfold"]


@each_sdk
async def test_attach_takes_the_same_switch(provider, kind):
    agent, model = kind(), Model(provider, QUERY, unfolding(), DONE)
    agent.attach = partial(infold.attach, serve_unfold=True)
    await with_result(agent, provider.url, True)
    assert (await agent.ask(provider.url, True)).text.endswith("Done.") and len(model.requests) == 3


def test_attach_names_a_keyword_that_it_does_not_take():
    with pytest.raises(TypeError, match="no keyword 'port'"):
        infold.attach(anthropic.Anthropic(api_key="dummy", base_url="http://127.0.0.1:1"), port=1)


@pytest.mark.parametrize("kind", [sdks.Anthropic, sdks.Responses], ids=lambda kind: kind.name)
@streamed_or_not
async def test_tools_are_deferred_and_their_search_is_hidden_restored_and_learned_from(provider, kind, stream):
    agent, later = kind(**MANY_TOOLS), kind(**MANY_TOOLS)
    later.say("Another task.")
    model = Model(provider, Reply(calls=[("tool_7", {})], searches=True), DONE, DONE)
    async with proxying(provider, defer_tools=True) as rig:
        assert (await agent.ask(rig.proxy.url, stream)).calls == ["tool_7"]
        agent.give("ok")
        await agent.ask(rig.proxy.url, stream)
        await later.ask(rig.proxy.url, stream)
        [row, *_] = await rig.rows()
    first, second, third = model.requests
    assert first.tools.tokens < 100 and extends(second, first)
    assert any(b"tool_search" in item.raw for item in second.items)
    assert tool_names(third)[0] == "tool_7" and len(tool_names(third)) == 2
    assert row.tokens_after < 200 and (row.tokens_before > 10_000) == (kind is sdks.Anthropic)


@pytest.mark.parametrize(
    "change",
    [
        lambda body: body | {"model": "claude-sonnet-4-20250514"},
        lambda body: body | {"tools": body["tools"][:10]},
        lambda body: body | {"tools": [body["tools"][0] | {"defer_loading": True}, *body["tools"][1:]]},
    ],
    ids=["a model with no search", "few tools", "a client that defers"],
)
async def test_tools_are_left_alone_for(provider, change):
    tools = [{"name": name, "description": MANY_TOOLS["description"]} for name in MANY_TOOLS["tools"]]
    body = change(MESSAGES.request(tools=tools))
    async with proxying(provider, defer_tools=True) as rig:
        await rig.post(MESSAGES.path, body)
    assert provider.received[0].json == body
