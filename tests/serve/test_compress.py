"""`POST /infold/compress` and `POST /infold/unfold`."""

import gzip
import json

import pytest
from support.dialects import CHAT, MESSAGES, results_in
from support.loopback import proxying
from support.samples import omits, rows

from infold import markers

ROUTE = "/infold/compress"
TOKENS = {"ann": "a" * 20, "bob": "b" * 20}


async def said(rig, path, body, **more):
    response = await rig.post(path, body, **more)
    assert response.status == 200, response.data
    return json.loads(response.data)


async def test_a_request_is_folded_as_the_proxy_would_and_keeps_its_earlier_views(rig, dialect):
    first = await said(rig, f"{ROUTE}?model={dialect.model}", dialect.request(rows()))
    second = await said(rig, f"{ROUTE}?model={dialect.model}", dialect.request(rows(), rows(seed=1)))
    [view], later = results_in(dialect, first["output"]), results_in(dialect, second["output"])
    assert omits(view) and later[0] == view and first["tokens_after"] < first["tokens_before"] / 2
    assert [(action["id"], action["omits"]) for action in first["actions"]] == [(markers.id_of(rows()), True)]
    assert not rig.provider.received and not await rig.rows()
    assert await rig.views(dialect, dialect.request(rows(), rows(seed=1))) == later


@pytest.mark.parametrize("can_unfold", [False, True])
async def test_a_list_gives_a_list_and_omits_only_with_a_way_back(rig, can_unfold):
    answer = await said(rig, f"{ROUTE}?can_unfold={can_unfold}", MESSAGES.request(rows())["messages"])
    [view] = results_in(MESSAGES, {"messages": answer["output"]})
    assert view != rows() and omits(view) == can_unfold


async def test_frozen_messages_says_what_was_never_sent(rig):
    answer = await said(rig, f"{ROUTE}?frozen_messages=0&idle_seconds=1.5", CHAT.request(rows(), "ok"))
    assert omits(results_in(CHAT, answer["output"])[0])


async def test_every_other_byte_survives(rig):
    odd = b'{"z": 123456789012345678901234567890, "9": 1.10, "a": 1E400, "cut": "\\ud83d",\n'
    body = odd + json.dumps(CHAT.request(rows())).encode()[1:]
    packed = gzip.compress(b"\xef\xbb\xbf" + body)
    response = await rig.post(ROUTE, packed, headers={"Content-Encoding": "gzip"})
    [view] = results_in(CHAT, json.loads(response.data)["output"])
    expected = body.replace(json.dumps(rows()).encode(), json.dumps(view, ensure_ascii=False).encode())
    assert omits(view) and response.data.startswith(b'{"output":' + expected + b",")


@pytest.mark.parametrize(
    ("query", "body", "cause"),
    [
        ("", b"", "not JSON"),
        ("", b'{"messages": [', "not JSON"),
        ("", "[]".encode("utf-16"), "UTF-8"),
        ("", b'"hello"', "a list of messages"),
        ("", b'{"prompt": "hello"}', "messages, input or contents"),
        ("", b'{"messages": "hello"}', "messages, input or contents"),
        ("?unfold=1", b"[]", "no parameter 'unfold'"),
        ("?can_unfold=maybe", b"[]", "can_unfold: expected"),
        ("?frozen_messages=-1", b"[]", "frozen_messages: expected"),
        ("?idle_seconds=nan", b"[]", "idle_seconds: expected"),
    ],
)
async def test_bad_input_is_a_400_that_names_the_cause(rig, query, body, cause):
    response = await rig.post(ROUTE + query, body)
    assert response.status == 400 and cause in json.loads(response.data)["error"]["message"]


async def test_stored_text_is_not_served_without_tokens(rig):
    await said(rig, ROUTE, CHAT.request(rows()))
    response = await rig.post("/infold/unfold", {"id": markers.id_of(rows())})
    assert response.status == 403 and b"INFOLD_TOKENS" in response.data


async def test_a_tenant_unfolds_its_own_text_only(provider):
    ann, bob = ({"Authorization": f"Bearer {token}"} for token in TOKENS.values())
    call = {"id": markers.id_of(rows()), "lines": "1-300"}
    async with proxying(provider, tokens=[f"{name}:{token}" for name, token in TOKENS.items()]) as rig:
        await said(rig, ROUTE, CHAT.request(rows()), headers=ann)
        own, other = [await said(rig, "/infold/unfold", call, headers=headers) for headers in (ann, bob)]
        assert (await rig.post("/infold/unfold", call)).status == 401
        assert (await rig.post("/infold/unfold", [call], headers=ann)).status == 400
    assert not own["is_error"] and own["text"].partition("\n")[2] == "".join(rows().splitlines(True)[:300])
    assert other == {"text": markers.unknown(call["id"]), "is_error": True}
