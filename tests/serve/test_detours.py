"""Hidden unfolds and searches go back into the history of clients that do odd but real things with their replies."""

import json
from dataclasses import replace

import pytest
from support import signing
from support.dialects import CHAT, GEMINI, MESSAGES, RESPONSES
from support.histories.replicas import Connection
from support.loopback import proxying
from support.samples import rows
from support.speaking import Model, Reply, extends, results_of, unfolding

from infold.wire import formats
from infold.wire.merging import Hidden
from infold.wire.merging.chat import ChatMerger

QUERY, DONE = Reply(calls=[("query", {})]), Reply("Done.")
SEARCH = Reply(calls=[("tool_7", {})], searches=True)
NAMES = ["query", *(f"tool_{n}" for n in range(60))]
FEW, MANY = [{"name": "query"}], [{"name": name, "description": "Does one thing well. " * 40} for name in NAMES]
BREAKPOINT = {"cache_control": {"type": "ephemeral"}}


class Client:
    """On Anthropic's API. `reply` is the content of the last reply, which a test may change in place."""

    def __init__(self, rig, tools=FEW, model=signing.BOUND):
        self.rig, self.tools, self.model = rig, tools, model
        self.history = [{"role": "user", "content": [{"type": "text", "text": "Go."}]}]

    async def ask(self, **more):
        body = {"model": self.model, "max_tokens": 99, "tools": self.tools, "messages": self.history} | more
        answer = json.loads((await self.rig.post(MESSAGES.path, body)).data)
        assert "error" not in answer
        self.reply = answer["content"]
        self.history.append({"role": "assistant", "content": self.reply})

    def give(self, result="ok"):
        calls = [block for block in self.reply if block["type"] == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": call["id"], "content": result} for call in calls]
        self.history.append({"role": "user", "content": results})

    def say(self, words="Go on."):
        self.history.append({"role": "user", "content": [{"type": "text", "text": words}]})

    def drop(self, kind):
        self.reply[:] = [block for block in self.reply if block["type"] != kind]

    async def fetch_rows(self):
        await self.ask()
        self.give(rows())


@pytest.mark.parametrize("searches_again", [True, False])
async def test_a_second_run_that_says_the_same_never_gets_the_first_runs_calls(provider, searches_again):
    model = Model(provider, SEARCH, DONE, Reply(calls=SEARCH.calls, searches=searches_again), DONE)
    async with proxying(provider, defer_tools=True) as rig:
        for _ in range(2):
            client = Client(rig, MANY, signing.UNBOUND)
            await client.ask()
            client.drop("thinking")
            client.give()
            await client.ask()
    assert b"srv1" not in model.requests[-1].body and (b"srv3" in model.requests[-1].body) == searches_again


async def test_a_call_that_the_client_has_taken_out_stays_out(provider):
    model = Model(provider, QUERY, unfolding(beside=[("query", {"page": 2})]), DONE, DONE)
    async with proxying(provider, serve_unfold=True) as rig:
        client = Client(rig)
        await client.fetch_rows()
        await client.ask()
        client.drop("tool_use")
        for _ in range(2):
            client.say()
            await client.ask()
    assert len(results_of(model.requests[-1])) == 2 and extends(model.requests[-1], model.requests[-2])


async def test_a_call_keeps_the_id_and_the_breakpoint_that_the_client_gave_it(provider):
    model = Model(provider, SEARCH, DONE)
    async with proxying(provider, defer_tools=True) as rig:
        client = Client(rig, MANY)
        await client.ask()
        client.reply[-1] |= {"id": "mine", **BREAKPOINT}
        client.give()
        await client.ask()
    assert b"srv1" in model.requests[-1].body and model.requests[-1].items[1].ttl


@pytest.mark.parametrize("rest", [DONE, Reply("Done.", searches=True)], ids=["plain", "with a search"])
async def test_a_reply_that_was_paused_and_resumed_goes_back_whole(provider, rest):
    model = Model(provider, Reply("So far.", searches=True), rest, DONE)
    async with proxying(provider, defer_tools=True) as rig:
        client = Client(rig, MANY)
        await client.ask()
        await client.ask()
        client.say()
        await client.ask()
    assert extends(model.requests[-1], model.requests[-2]) and b"Done." in model.requests[-1].body


async def test_thinking_that_the_client_never_saw_goes_when_the_client_voids_it(provider):
    model = Model(provider, Reply(calls=QUERY.calls, thinks=False), unfolding(), Reply("Done.", thinks=False), DONE)
    async with proxying(provider, serve_unfold=True) as rig:
        client = Client(rig)
        await client.fetch_rows()
        await client.ask()
        client.say()
        await client.ask(system="It is tomorrow.")
    assert b"signature" not in model.requests[-1].body


@pytest.mark.parametrize("side_request_first", [False, True])
async def test_a_side_request_in_the_same_words_takes_no_switch_away_and_gets_none(provider, side_request_first):
    model = Model(provider, *[DONE] * 4)
    async with proxying(provider, serve_unfold=True, defer_tools=True) as rig:
        clients = [Client(rig, MANY), Client(rig, FEW)][:: -1 if side_request_first else 1]
        for client in clients * 2:
            await client.ask()
            client.say()
    assert all(map(extends, model.requests[2:], model.requests))


async def with_unseen_thinking(rig):
    """The model has thought only before an unfold, so the client's copy of that reply has no thinking."""
    client = Client(rig)
    await client.fetch_rows()
    for _ in range(3):
        await client.ask()
        client.give()
    return client


UNSEEN_THINKING = (QUERY, unfolding(), Reply(calls=QUERY.calls, thinks=False), QUERY, QUERY)


async def test_a_side_request_with_another_prompt_does_not_make_a_conversation_lose_its_unfold(provider):
    model = Model(provider, *UNSEEN_THINKING, DONE, DONE)
    async with proxying(provider, serve_unfold=True) as rig:
        client = await with_unseen_thinking(rig)
    async with proxying(provider, serve_unfold=True) as rig:
        client.rig, side = rig, Client(rig, model=signing.UNBOUND)
        side.history = list(client.history)
        await side.ask(system="You write titles.")
        await client.ask()
    assert extends(model.requests[-1], model.requests[-3])


async def test_unseen_thinking_goes_with_the_later_thinking_that_the_client_drops(provider):
    model = Model(provider, *UNSEEN_THINKING, DONE)
    async with proxying(provider, serve_unfold=True) as rig:
        client = await with_unseen_thinking(rig)
        for message in client.history[:-2]:
            message["content"][:] = [block for block in message["content"] if block["type"] != "thinking"]
        await client.ask()
    assert model.requests[-1].body.count(b'"signature"') == 1 and len(results_of(model.requests[-1])) == 5


async def test_an_unfold_with_unseen_thinking_is_still_in_the_tail_that_a_compaction_keeps(provider):
    model = Model(provider, *UNSEEN_THINKING, DONE)
    async with proxying(provider, serve_unfold=True) as rig:
        client = await with_unseen_thinking(rig)
        summary = {"type": "compaction", "content": "The work so far."}
        client.history[0] = {"role": "assistant", "content": [summary]}
        await client.ask(model=signing.UNBOUND)  # The stand-in has not signed the summary.
    assert len(results_of(model.requests[-1])) == 5


async def test_a_summary_stays_before_the_reply_whose_search_is_put_back(provider):
    model = Model(provider, SEARCH, DONE)
    async with proxying(provider, defer_tools=True) as rig:
        client = Client(rig, MANY, signing.UNBOUND)
        await client.ask()
        client.give()
        await rig.rows()
        client.history[0] = {"role": "assistant", "content": [{"type": "compaction", "content": "The work so far."}]}
        await client.ask()
    summary, reply, _ = model.requests[-1].items
    assert b"The work so far." in summary.raw and b"srv1" in reply.raw


async def chat(client, turns):
    for _ in range(turns):
        await client.ask()
        client.say()


@pytest.mark.parametrize("thinks", [False, True], ids=["unsigned", "signed"])
async def test_a_conversation_keeps_its_switches_although_one_that_has_none_ends_alike(provider, thinks):
    model = Model(provider, *[Reply("Done.", thinks=thinks)] * 7)
    async with proxying(provider, serve_unfold=True) as rig:
        served, plain = Client(rig), Client(rig, tools=[])
        plain.say("I have no tools.")
        await chat(plain, 3)
        await chat(served, 4)
    assert [request.offers_unfold for request in model.requests] == [False] * 3 + [True] * 4


@pytest.mark.parametrize(("thinks", "opens_alike"), [(True, False), (True, True), (False, False)])
async def test_conversations_that_end_alike_keep_their_own_switches_through_a_restart(provider, thinks, opens_alike):
    model, clients = Model(provider, *[Reply("Done.", thinks=thinks)] * 9), []
    for flags in {}, {"serve_unfold": True}, {"defer_tools": True}:
        async with proxying(provider, **flags) as rig:
            clients.append(client := Client(rig, MANY))
            client.say("Do the task." if opens_alike else f"Do task {len(clients)}.")
            await chat(client, 1 if opens_alike else 2)
    before = len(model.requests)
    async with proxying(provider) as rig:
        for client in clients:
            client.rig = rig
            await client.ask()  # The model refuses a request whose tools have changed.
    assert [request.offers_unfold for request in model.requests[before:]] == [False, True, False]


@pytest.mark.parametrize("has_calls", [False, True])
async def test_unsigned_runs_that_open_alike_are_told_apart_by_their_first_replies(provider, has_calls):
    replies = [Reply(calls=QUERY.calls, thinks=False) if has_calls else Reply(f"{n}.", thinks=False) for n in range(6)]
    model, clients = Model(provider, *replies), []
    for flags in {}, {"serve_unfold": True}, {"defer_tools": True}:
        async with proxying(provider, **flags) as rig:
            clients.append(client := Client(rig, MANY))
            await client.ask()
    async with proxying(provider) as rig:
        for client in clients:
            client.rig = rig
            (client.give if has_calls else client.say)()
            await client.ask()
    assert all(map(extends, model.requests[3:], model.requests))


async def test_thinking_that_a_stream_has_shown_can_go_to_another_proxy_at_once(provider):
    model = Model(provider, QUERY, unfolding(text=""), Reply("First I"), DONE)
    async with proxying(provider, serve_unfold=True) as rig, proxying(provider, serve_unfold=True) as other:
        client = Client(rig)
        await client.fetch_rows()
        model.may_finish.clear()
        body = {"model": client.model, "max_tokens": 99, "tools": FEW, "messages": client.history, "stream": True}
        async with rig.client.post(rig.proxy.url + MESSAGES.path, json=body) as stream:
            await stream.content.readuntil(b"signature3")
            thinking = [{"type": "thinking", "thinking": "Hm.", "signature": f"signature{n}"} for n in (2, 3)]
            client.history.append({"role": "assistant", "content": [*thinking, {"type": "text", "text": "Fir"}]})
            client.say("Stop.")
            client.rig = other
            await client.ask()
        model.may_finish.set()
    assert len(results_of(model.requests[-1])) == 2


async def test_a_stream_ends_in_an_error_before_thinking_whose_unfold_a_shared_store_cannot_keep(provider):
    def as_the_store_fails(request):
        connection.outage = "down"
        return DONE

    Model(provider, QUERY, unfolding(), as_the_store_fails)
    async with proxying(provider, serve_unfold=True) as rig:
        client = Client(rig)
        await client.fetch_rows()
        store = rig.proxy.engine.store
        connection = vars(store)["database"] = Connection(store.database)  # As a server's, which can fail.
        body = {"model": client.model, "max_tokens": 99, "tools": FEW, "messages": client.history, "stream": True}
        stream = (await rig.post(MESSAGES.path, body)).data
        connection.recover()
    assert b"signature2" in stream and b"signature3" not in stream
    assert b"event: error" in stream and b"cannot use its store" in stream and b"message_stop" not in stream


async def test_a_client_that_changes_its_tools_after_the_first_request_keeps_the_served_one(provider):
    model = Model(provider, Reply("Yes?", thinks=False), DONE)
    async with proxying(provider, serve_unfold=True) as rig:
        client = Client(rig)
        await client.ask()
        await rig.rows()
        client.say()
        await client.ask(tools=[*FEW, {"name": "write"}])
    assert model.requests[-1].offers_unfold


@pytest.mark.parametrize("marked", [(True, False), (False, True)], ids=["taken off", "put on"])
async def test_a_breakpoint_that_moves_does_not_change_which_tools_are_deferred(provider, marked):
    model = Model(provider, DONE, DONE)
    async with proxying(provider, defer_tools=True) as rig:
        client = Client(rig, MANY)
        for is_marked in marked:
            await client.ask(tools=[*MANY[:-1], MANY[-1] | (BREAKPOINT if is_marked else {})])
            client.say()
    assert model.requests[1].tools.digest == model.requests[0].tools.digest


async def test_a_tool_that_the_first_request_forces_stays_loaded(provider):
    model = Model(provider, QUERY, DONE)
    async with proxying(provider, defer_tools=True) as rig:
        client = Client(rig, MANY)
        await client.ask(tool_choice={"type": "tool", "name": "query"})
        client.give()
        await client.ask()
    assert extends(model.requests[1], model.requests[0])


@pytest.mark.parametrize("tools", [MANY[:5], []], ids=["fewer", "none"])
async def test_no_search_result_names_a_tool_that_the_client_no_longer_lists(provider, tools):
    model = Model(provider, SEARCH, DONE)
    async with proxying(provider, defer_tools=True) as rig:
        client = Client(rig, MANY, signing.UNBOUND)
        await client.ask()
        client.give()
        await client.ask(tools=tools)
    assert b'"tool_name"' not in model.requests[-1].body and (b"srv1" in model.requests[-1].body) == bool(tools)


def test_calls_that_a_gateway_streams_with_no_index_are_told_apart_by_their_ids():
    merger, shown = ChatMerger(Hidden("unfold")), []
    for id, name in ("a", "unfold"), ("b", "query"):
        call = {"id": id, "type": "function", "function": {"name": name, "arguments": "{}"}}
        shown += merger.take(CHAT.reply() | {"choices": [{"delta": {"tool_calls": [call]}}]})
    assert [event["choices"][0]["delta"]["tool_calls"][0]["id"] for event in shown] == ["b"]
    assert [call["function"]["name"] for call in merger.entries()[0]["tool_calls"]] == ["unfold", "query"]


async def last_request_after(provider, dialect, fetching, change=lambda entries: entries, **fields):
    """The model answers a folded result with `fetching`. The client changes its copy of that reply, and goes on."""
    model, wire = Model(provider, fetching, DONE, DONE), formats.WIRES[dialect.name]
    body = dialect.request(rows(), unfold=False, **fields)
    async with proxying(provider, serve_unfold=True) as rig:
        answer = json.loads((await rig.post(dialect.path, body)).data)
        body[wire.history] += change(answer.get("output") or [answer["candidates"][0]["content"]])
        await rig.post(dialect.path, body)
    return model.requests[-1]


async def test_no_call_is_sent_twice_for_a_client_that_puts_each_beside_its_result(provider):
    def interleaved(items):
        *said, first, second = items
        outputs = [{"type": "function_call_output", "call_id": c["call_id"], "output": "ok"} for c in (first, second)]
        return [*said, first, outputs[0], second, outputs[1]]

    fetching = unfolding(beside=[("Bash", {"n": 1}), ("Bash", {"n": 2})])
    request = await last_request_after(provider, RESPONSES, fetching, interleaved)
    ids = [block.call.id for item in request.items for block in item.blocks if block.kind == "call"]
    assert len(ids) == len(set(ids))


async def test_a_gemini_client_that_drops_the_ids_of_calls_keeps_the_unfold_and_its_signature(provider):
    def without_ids(contents):
        for part in contents[0]["parts"]:
            part.get("functionCall", {}).pop("id", None)
        return [*contents, {"role": "user", "parts": [{"functionResponse": {"name": "Bash", "response": {"a": "b"}}}]}]

    def fetching(request):
        return replace(unfolding(beside=[("Bash", {})])(request), gives_ids=True)

    request = await last_request_after(provider, GEMINI, fetching, without_ids)
    assert b"thoughtSignature" in request.items[-2].raw and len(request.items[-1].blocks) == 2


async def test_reasoning_that_the_provider_has_neither_stored_nor_sealed_is_not_sent_back(provider):
    def fetching(request):
        return replace(unfolding()(request), thinks=False)

    def said_only(items):
        return [{"role": "assistant", "content": "Done."}, {"role": "user", "content": "Thanks."}]

    request = await last_request_after(provider, RESPONSES, fetching, said_only, store=False)
    assert len(results_of(request)) == 2
    assert not any(b"rs_1" in each.body or b"fc_1" in each.body for each in provider.received)
