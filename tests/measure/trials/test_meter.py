"""Tags, outages and what the model saw, on every wire format."""

import gzip
import json
from contextlib import closing

import aiohttp
import pytest
from aiohttp import web
from support.dialects import MESSAGES, results_in

from infold import settings
from infold.agents.trials import tap
from infold.measure.trials.budget import Budget
from infold.measure.trials.journal import Journal
from infold.measure.trials.meter import Meter
from infold.measure.trials.seen import Seen
from infold.measure.trials.tagging import Tagger
from infold.policy import prices
from infold.wire import formats
from infold.wire.request import read


def tagged(tagger, wire, request):
    return json.loads(tagger.tagged(wire, json.dumps(request).encode()))


@pytest.fixture
def meter(tmp_path):
    with closing(Journal(tmp_path / "trial")) as journal:
        yield Meter(Budget(journal, None, prices.dollars))


async def post(provider, meter, path, request):
    async with tap.listening(settings.load(upstream=provider.url), meter) as url, aiohttp.ClientSession() as client:
        response = await client.post(url + path, json=request, compress="gzip")
        return await response.read()


async def test_the_tap_adds_only_the_tag_and_reads_the_usage(provider, meter, dialect):
    async def answering(request):
        return web.Response(body=dialect.stream(), content_type="text/event-stream")

    provider.handler = answering
    request = dialect.request("one", "two")
    assert await post(provider, meter, dialect.path, request) == dialect.stream()
    sent = gzip.decompress(provider.received[0].body)
    tag = meter._tagger.tag.encode()
    assert tag in sent and json.loads(sent.replace(tag, b"")) == request
    assert results_in(dialect, sent) == ["one", "two"]
    assert meter.calls[0].usage.prompt == 1000 and meter.cost.weighted
    assert not meter.outage()


async def test_a_stream_that_ends_in_an_error_is_an_outage(provider, meter):
    async def overloaded(request):
        opening = MESSAGES.stream().partition(b"\n\n")[0]
        error = b'\n\nevent: error\ndata: {"type": "error", "error": {"type": "overloaded_error"}}\n\n'
        return web.Response(body=opening + error, content_type="text/event-stream")

    provider.handler = overloaded
    await post(provider, meter, MESSAGES.path, MESSAGES.request("one"))
    assert meter.outage() == "the provider's answer broke off"


def test_an_error_that_was_overcome_is_an_outage_only_if_time_ran_out(meter):
    def call(status, **more):
        _, made = meter.begin(formats.MESSAGES, json.dumps(MESSAGES.request("one") | more).encode(), MESSAGES.path)
        made.status, made.heard_from = status, True

    call(529)
    call(200)
    call(500, tools=[])  # For a title.
    assert not meter.outage()
    assert meter.outage(timeout=60) == "the provider answered 529"


def test_a_provider_that_never_answers_is_an_outage(meter):
    _, call = meter.begin(formats.MESSAGES, json.dumps(MESSAGES.request("one")).encode(), MESSAGES.path)
    assert not meter.outage(timeout=60)
    call.began -= 40
    assert meter.outage(timeout=60) == "the provider did not answer"


def test_claudes_tag_stays_on_one_loaded_tool_and_off_its_system_prompt():
    tagger = Tagger()
    deferred, first, second = ({"name": name, "description": name} for name in "abc")
    deferred["defer_loading"] = True
    for tools in [deferred, first, second], [second, first]:
        sent = tagged(tagger, formats.MESSAGES, {"tools": tools, "system": "Client.", "messages": []})
        assert [tool["name"] for tool in sent["tools"] if tagger.tag in tool["description"]] == ["b"]
        assert sent["system"] == "Client."


def test_with_no_tool_or_system_prompt_the_first_message_has_the_tag_unless_the_server_holds_the_start():
    tagger = Tagger()
    request = {"input": [{"role": "user", "content": [{"type": "input_text", "text": "Hi"}]}]}
    assert tagged(tagger, formats.RESPONSES, request)["input"][0]["content"][0]["text"] == f"{tagger.tag}Hi"
    follow_up = request | {"previous_response_id": "resp_1"}
    assert tagged(tagger, formats.RESPONSES, follow_up) == follow_up


def test_what_was_seen_keeps_each_entry_once_and_shows_a_rewrite():
    seen = Seen()
    for results in ["one"], ["one", "two"], ["aged", "two"]:
        seen.add(read(formats.MESSAGES, json.dumps(MESSAGES.request(*results)).encode()))
    shown = [[part.text for part in request.parts if part.label == "result"] for request in seen.requests]
    assert shown == [["one"], ["two"], ["aged", "two"]]
    assert [request.rewritten for request in seen.requests] == [False, False, True]
