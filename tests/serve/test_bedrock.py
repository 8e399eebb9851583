"""Real boto3 against a provider that verifies signatures: through the proxy, and with `attach`."""

import asyncio
import base64
import io
import json
import sys
from functools import cache

import boto3
import pytest
from aiohttp import web
from botocore.config import Config
from botocore.exceptions import ClientError
from support import bedrock
from support.dialects import CONVERSE, MESSAGES, results_in
from support.samples import omits, rows

import infold
from infold import markers
from infold.engine import Engine
from infold.integrations import host
from infold.wire.model import Usage

ARN = "arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-sonnet-4-5-20250929-v1:0"
USAGE = Usage(input=100, read=900, output=7)


@cache
def session():
    """Its first client reads botocore's descriptions of the services, which is slow."""
    return boto3.Session("AKIDCLIENT", bedrock.SECRETS["AKIDCLIENT"], "the client's token")


def client_for(url):
    return session().client(
        "bedrock-runtime", "us-east-1", endpoint_url=url, config=Config(retries={"total_max_attempts": 1})
    )


async def answer(request):
    operation = request.path.rpartition("/")[2]
    if operation == "converse-stream":
        return web.Response(body=CONVERSE.stream())
    if operation == "invoke-with-response-stream":
        events = [line[6:] for line in MESSAGES.stream().splitlines() if line.startswith(b"data: ")]
        return web.Response(
            body=b"".join(bedrock.frame("chunk", {"bytes": base64.b64encode(e).decode()}) for e in events)
        )
    whole = {"converse": CONVERSE.reply(), "invoke": MESSAGES.reply()}
    return web.json_response(whole.get(operation, {"inputTokens": 5}))


@pytest.fixture
def operator(monkeypatch, provider):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIDOPERATOR")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", bedrock.SECRETS["AKIDOPERATOR"])
    bedrock.verifying(provider, answer)


@pytest.fixture(params=["proxy", "attach"])
def way(request):
    return request.param


@pytest.fixture
def client(way, rig, operator):
    return client_for(rig.proxy.url) if way == "proxy" else infold.attach(infold.attach(client_for(rig.provider.url)))


async def ledger(rig):
    await host.books().settled()
    return await rig.rows()


def invocation(*results):
    body = MESSAGES.request(*results) | {"anthropic_version": "bedrock-2023-05-31"}
    return json.dumps({name: value for name, value in body.items() if name != "model"})


CALLS = {
    "converse": lambda client, *results: client.converse(modelId=ARN, **CONVERSE.request(*results))["output"],
    "converse-stream": lambda client, *results: list(
        client.converse_stream(modelId=CONVERSE.model, **CONVERSE.request(*results))["stream"]
    ),
    "invoke": lambda client, *results: client.invoke_model(modelId=ARN, body=invocation(*results))["body"].read(),
    "invoke a file": lambda client, *results: list(
        client.invoke_model(modelId=ARN, body=io.BytesIO(invocation(*results).encode()))["body"]
    ),
    "invoke-stream": lambda client, *results: list(
        client.invoke_model_with_response_stream(modelId=CONVERSE.model, body=invocation(*results))["body"]
    ),
}


@pytest.mark.parametrize("operation", CALLS)
async def test_a_call_is_folded_signed_anew_and_in_the_ledger(way, client, rig, operation):
    for results in [rows()], [rows(), rows(seed=1)]:
        assert "Done." in str(await asyncio.to_thread(CALLS[operation], client, *results))
    dialect = CONVERSE if "converse" in operation else MESSAGES
    first, second = (results_in(dialect, got.body) for got in rig.provider.received)
    assert first == second[:1] and all(map(omits, second))
    sent = rig.provider.received[-1]
    signed = bedrock.signer_of(sent), sent.headers.get("X-Amz-Security-Token")
    assert signed == (("AKIDOPERATOR", None) if way == "proxy" else ("AKIDCLIENT", "the client's token"))
    written = await ledger(rig)
    assert [(row.finished, row.usage, "claude-sonnet" in row.model) for row in written] == [(True, USAGE, True)] * 2
    assert len({row.conversation for row in written}) == 1


async def test_counting_sees_the_views_and_gets_no_row(client, rig):
    await asyncio.to_thread(CALLS["converse"], client, rows())
    counted = await asyncio.to_thread(client.count_tokens, modelId=ARN, input={"converse": CONVERSE.request(rows())})
    made, seen = rig.provider.received
    assert counted["inputTokens"] == 5 and len(await ledger(rig)) == 1
    assert results_in(CONVERSE, seen.json["input"]["converse"]) == results_in(CONVERSE, made.body)


async def test_a_stream_is_not_held_back(client, rig):
    seen = asyncio.Event()

    async def slowly(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(bedrock.frame("messageStart", {"role": "assistant"}))
        await seen.wait()
        await response.write(CONVERSE.stream())
        return response

    bedrock.verifying(rig.provider, slowly)
    reply = await asyncio.to_thread(client.converse_stream, modelId=ARN, **CONVERSE.request(rows()))
    events = iter(reply["stream"])
    assert "messageStart" in await asyncio.to_thread(next, events)
    seen.set()
    assert "metadata" in (await asyncio.to_thread(list, events))[-1]


async def test_a_second_try_is_signed_too(client, rig, monkeypatch):
    async def refuse_once(request):
        return await answer(request) if len(rig.provider.received) > 1 else web.json_response({}, status=400)

    other = json.dumps(CONVERSE.request(ask="Again.")).encode()
    monkeypatch.setattr(Engine, "second_try", lambda engine, refused, _: engine.prepare(refused.request.wire, other))
    bedrock.verifying(rig.provider, refuse_once)
    assert "Done." in str(await asyncio.to_thread(CALLS["converse"], client, rows()))
    assert rig.provider.received[-1].body == other


async def test_a_json_result_is_folded_as_text_and_the_models_call_gets_it_back(client, rig):
    request, value = CONVERSE.request(""), {"orders": json.loads(rows())}
    request["messages"][2]["content"][0]["toolResult"]["content"] = [{"json": value}, {"json": {"ok": True}}]
    await asyncio.to_thread(client.converse, modelId=ARN, **request)
    view, small = results_in(CONVERSE, rig.provider.received[-1].body)
    assert omits(view) and small == {"ok": True}
    id = markers.ids_in(view)[0]
    assert json.loads(infold.unfold(id)) == value
    reply = infold.handle_unfold({"toolUse": {"toolUseId": "t", "name": "unfold", "input": {"id": id}}})
    assert reply["toolResult"]["toolUseId"] == "t" and "orders" in reply["toolResult"]["content"][0]["text"]


@pytest.mark.parametrize("lacking", ["extra", "credentials"])
async def test_where_the_proxy_cannot_sign_the_client_is_told_why(rig, monkeypatch, lacking, caplog):
    bedrock.verifying(rig.provider, answer)
    client = client_for(rig.proxy.url)
    if lacking == "extra":
        monkeypatch.setitem(sys.modules, "botocore.session", None)
    cause = r"\.\[bedrock\]" if lacking == "extra" else "no AWS credentials"
    with pytest.raises(ClientError, match=f"AccessDeniedException.*infold: .*SigV4.*{cause}"):
        await asyncio.to_thread(CALLS["converse"], client, rows())
    assert results_in(CONVERSE, rig.provider.received[-1].body) == [rows()] and "SigV4" in caplog.text


async def test_the_operators_credentials_are_lent_for_calls_to_a_model_only(rig, operator):
    with pytest.raises(ClientError, match="signs only calls to Bedrock's models"):
        await asyncio.to_thread(client_for(rig.proxy.url).list_async_invokes)
    for_s3 = (
        "AWS4-HMAC-SHA256 Credential=AKIDCLIENT/20260101/us-east-1/s3/aws4_request, SignedHeaders=host, Signature=0"
    )
    response = await rig.post(CONVERSE.path, CONVERSE.request(), headers={"Authorization": for_s3, "X-Amz-Date": "1"})
    assert response.status == 403
    assert not any("AKIDOPERATOR" in got.headers["Authorization"] for got in rig.provider.received)


async def test_an_api_key_needs_no_signature(rig):
    await rig.post(CONVERSE.path, CONVERSE.request(rows()), headers={"Authorization": "Bearer dummy"})
    [got] = rig.provider.received
    assert got.headers["Authorization"] == "Bearer dummy" and omits(results_in(CONVERSE, got.body)[0])


def test_compress_takes_boto3s_arguments_and_keeps_their_bytes():
    request = CONVERSE.request(rows(), modelId=ARN)
    image = {"image": {"format": "png", "source": {"bytes": b"\x89PNG"}}}
    request["messages"][2]["content"][0]["toolResult"]["content"].append(image)
    [view, kept] = infold.compress(request).messages[2]["content"][0]["toolResult"]["content"]
    assert omits(view["text"]) and kept is image
