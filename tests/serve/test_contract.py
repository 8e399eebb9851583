"""The promises, on every wire format, through the real proxy."""

import gzip
import json
import sqlite3
import zlib

import pytest
import zstandard
from aiohttp import web
from support.bedrock import frame
from support.dialects import ALL_DIALECTS, CONVERSE, GEMINI, MESSAGES, RESPONSES, Step, results_in
from support.loopback import proxying
from support.samples import omits, rows, source

import infold
from infold import markers
from infold.library import tool
from infold.wire.formats import WIRES
from infold.wire.model import Usage

READ = {"tool": "Read", "arguments": {"file_path": "orders.py"}}


@pytest.fixture(params=ALL_DIALECTS, ids=lambda dialect: dialect.name)
def dialect(request):
    return request.param


async def test_a_result_is_folded_and_can_be_had_back(rig, dialect):
    [view] = await rig.views(dialect, dialect.request(rows()))
    assert omits(view) and "error" in view
    assert [infold.unfold(id) for id in markers.ids_in(view)] == [rows()]


async def test_nothing_but_result_text_changes(rig, dialect):
    body = dialect.request("small", rows(), unknown_field={"b": 1.50, "a": ["é", None]})
    sent = json.dumps(body, indent=3).replace("1.5", "1.50").encode()
    headers = {"X-First": "1", "anthropic-beta": "never-heard-of-it", "X-Last": "2"}
    await rig.post(f"/gateway/v9{dialect.path}?b=%2F&a", sent, headers=headers)
    got = rig.provider.received[-1]
    view = results_in(dialect, got.body)[1]
    assert got.body == sent.replace(json.dumps(rows()).encode(), json.dumps(view, ensure_ascii=False).encode()) != sent
    assert got.target == f"/gateway/v9{dialect.path}?b=/&a"
    assert [pair for pair in got.headers.items() if pair[0] in headers] == list(headers.items())


async def test_a_request_with_nothing_to_fold_goes_byte_for_byte(rig, dialect):
    sent = json.dumps(dialect.request("ok"), indent=1).encode()
    await rig.post(dialect.path, sent)
    assert rig.provider.received[-1].body == sent


async def test_earlier_bytes_survive_a_restart_in_another_mode(provider, dialect):
    async with proxying(provider) as rig:
        before = await rig.views(dialect, dialect.request(rows()))
    async with proxying(provider, mode="lossless", exclude_tools="Bash") as rig:
        after = await rig.views(dialect, dialect.request(rows(), rows(seed=1)))
    assert omits(before[0]) and after == [*before, rows(seed=1)]


async def test_sent_unchanged_is_a_pin_too(provider, dialect):
    async with proxying(provider, exclude_tools="ba*") as rig:
        assert await rig.views(dialect, dialect.request(rows())) == [rows()]
    async with proxying(provider) as rig:
        assert await rig.views(dialect, dialect.request(rows())) == [rows()]


async def test_history_that_infold_never_saw_is_left_alone(provider, dialect):
    async with proxying(provider, mode="append") as rig:
        old, new = await rig.views(dialect, dialect.request(rows(), rows(seed=1)))
    assert old == rows() and omits(new)


async def test_without_the_unfold_tool_views_are_lossless_even_against_a_pin(rig, dialect):
    [brief] = await rig.views(dialect, dialect.request(rows()))
    [whole, _] = await rig.views(dialect, dialect.request(rows(), "ok", unfold=False))
    assert omits(brief) and len(whole) < len(rows())
    assert all(row["id"] in whole for row in json.loads(rows()))
    assert (await rig.views(dialect, dialect.request(rows(), "ok", "ok", unfold=False)))[0] == whole


async def test_a_repeat_points_back_only_while_its_source_is_shown(rig, dialect):
    first, second = Step(source(), id="a", **READ), Step(source() + "# end\n", id="b", **READ)
    await rig.views(dialect, dialect.request(first))
    exact, reference = await rig.views(dialect, dialect.request(first, second))
    assert exact == source() and len(reference) < 400
    pruned = await rig.views(dialect, dialect.request(second, Step("ok", id="c")))
    assert pruned[0] == second.result


PNG = "iVBORw0KGgoAAAANSUhEUgAAA+gAAAMg"  # Only its header, which says 1000 by 800.
IMAGES = {
    "messages": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}},
    "chat": {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}},
    "responses": {"type": "input_image", "image_url": f"data:image/png;base64,{PNG}"},
    "gemini": {"inlineData": {"mimeType": "image/png", "data": PNG}},
    "converse": {"image": {"format": "png", "source": {"bytes": PNG}}},
    "interactions": {"type": "image", "mime_type": "image/png", "data": PNG},
}


async def test_a_repeated_image_becomes_a_text_part_and_stays_so_after_a_restart_with_no_switch(provider, dialect):
    wire, image = WIRES[dialect.name], IMAGES[dialect.name]
    holder = "parts" if dialect is GEMINI else "content"
    body = dialect.request()
    body[wire.history].append(wire.user_message("") | {holder: [image, image]})
    opening = len(body[wire.history])
    async with proxying(provider, full=True) as rig:
        await rig.post(dialect.path, body)
    body[wire.history] += dialect.request("ok")[wire.history][-2:]
    async with proxying(provider) as rig:
        await rig.post(dialect.path, body)
    before, after = (received.json[wire.history][opening - 1][holder] for received in provider.received)
    shown, reference = before
    assert shown == image and "the same image again" in reference["text"]
    assert [reference] == wire.user_message(reference["text"])[holder] and after == before


async def test_results_keep_their_views_when_the_client_shortens_an_earlier_one(rig, dialect):
    await rig.views(dialect, dialect.request("a long story"))
    before = await rig.views(dialect, dialect.request("a long story", rows()))
    after = await rig.views(dialect, dialect.request("[cut]", rows(), "ok"))
    assert omits(before[1]) and after == ["[cut]", before[1], "ok"]


async def test_conversations_that_share_call_ids_do_not_mix(rig, dialect):
    ours = await rig.views(dialect, dialect.request(rows(seed=1)))
    theirs = await rig.views(dialect, dialect.request(rows(seed=2)))
    assert ours != theirs
    assert (await rig.views(dialect, dialect.request(rows(seed=1), "ok")))[:1] == ours


async def test_what_unfold_returned_is_not_folded_again_under_any_wrapper(rig, dialect):
    [view] = await rig.views(dialect, dialect.request(rows()))
    text, _ = tool.answer(rig.proxy.engine, {"id": markers.ids_in(view)[0]})
    wrapped = json.dumps({"content": [{"type": "text", "text": text}]})
    sent = await rig.views(dialect, dialect.request(rows(), Step(wrapped, tool="exec")))
    assert sent == [view, wrapped]
    assert (await rig.rows())[-1].purpose == "fetch"


async def test_omitting_stops_when_the_clients_tool_reads_another_store(rig, dialect, caplog):
    [view] = await rig.views(dialect, dialect.request(rows()))
    failed = Step(markers.unknown(markers.ids_in(view)[0]), tool="unfold")
    await rig.views(dialect, dialect.request(rows(), failed))
    kept, _, later = await rig.views(dialect, dialect.request(rows(), failed, rows(seed=1)))
    assert kept == view and not omits(later)
    assert caplog.text.count("nothing more will be omitted") == 1


async def test_an_id_that_the_model_made_up_does_not_stop_omitting(rig, dialect):
    failed = Step(markers.unknown(markers.id_of("never stored")), tool="unfold")
    await rig.views(dialect, dialect.request(failed))
    assert omits((await rig.views(dialect, dialect.request(failed, rows())))[1])


async def test_a_request_restores_the_originals_that_it_carries(rig, dialect):
    from infold.store import retention

    [view] = await rig.views(dialect, dialect.request(rows()))
    retention.purge(rig.proxy.engine.store, float("inf"), everything=False)
    with pytest.raises(infold.UnfoldError, match="Do not retry"):
        infold.unfold(markers.id_of(rows()))
    assert (await rig.views(dialect, dialect.request(rows(), "ok")))[0] == view
    assert infold.unfold(markers.id_of(rows())) == rows()


@pytest.mark.parametrize(
    "odd",
    [
        rb'"\ud83d cut in half"',
        rb'"nul \u0000 here"',
        b"9" * 5000,
        b"1e999",
        b"[" * 50_000 + b"]" * 50_000,
        b'{"twice": 1, "twice": 12}',
    ],
    ids=["surrogate", "nul", "integer", "float", "nesting", "duplicate"],
)
async def test_odd_values_neither_fail_a_request_nor_drop_its_pins(rig, dialect, odd):
    [view] = await rig.views(dialect, dialect.request(rows()))
    body = json.dumps(dialect.request(rows(), "ok", odd="ODD"), indent=1).encode().replace(b"\n", b"\r\n")
    in_history = body.replace(b'"role": "user"', b'"role": "user", "odd": "ODD"')
    sent = b"\xef\xbb\xbf" + in_history.replace(b'"ODD"', odd)
    assert (await rig.post(dialect.path, sent)).status == 200
    expected = sent.replace(json.dumps(rows()).encode(), json.dumps(view, ensure_ascii=False).encode())
    assert rig.provider.received[-1].body == expected != sent
    assert not rig.proxy.engine.faults.counts


async def test_a_result_with_a_lone_surrogate_is_folded_and_unfolds_exactly(rig, dialect):
    original = rows().replace("error", "error \ud83d \x00")
    [view] = await rig.views(dialect, dialect.request(Step(original, tool="run\ud83d")))
    assert len(view) < len(original) and infold.unfold(markers.id_of(original)) == original
    assert len(await rig.rows()) == 1 and not rig.proxy.engine.faults.counts


@pytest.mark.parametrize(
    "body", [b"", b"not json", b"[1]", b'{"messages": 3, "input": 3, "contents": {}}', b'{"a": [', b"\xff"]
)
async def test_a_body_of_no_known_shape_is_forwarded_untouched(rig, dialect, body):
    assert (await rig.post(dialect.path, body)).status == 200
    assert rig.provider.received[-1].body == body and not rig.proxy.engine.faults.counts


@pytest.mark.parametrize(
    ("encoding", "codec"), [("gzip", gzip), ("zstd", zstandard), ("Deflate", zlib)], ids=["gzip", "zstd", "deflate"]
)
async def test_compressed_bodies_are_folded_and_keep_their_encoding(rig, dialect, encoding, codec):
    headers = {"Content-Encoding": encoding}
    await rig.post(dialect.path, codec.compress(json.dumps(dialect.request(rows())).encode()), headers=headers)
    got = rig.provider.received[-1]
    assert got.headers["Content-Encoding"] == encoding
    assert omits(results_in(dialect, codec.decompress(got.body))[0])
    for untouched in (codec.compress(json.dumps(dialect.request("ok")).encode()), b"damaged"):
        await rig.post(dialect.path, untouched, headers=headers)
        assert rig.provider.received[-1].body == untouched


async def test_a_stream_sent_a_byte_at_a_time_is_relayed_and_observed_whole(rig, dialect):
    unknown = frame("never-heard-of-it", {}) if dialect is CONVERSE else b"event: never-heard-of-it\ndata: {}\n\n"
    stream = unknown + dialect.stream("漢字のテスト")

    async def drip(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for at in range(len(stream)):
            await response.write(stream[at : at + 1])
        return response

    rig.provider.handler = drip
    assert (await rig.post(dialect.path, dialect.request("ok"))).data == stream
    [row] = await rig.rows()
    assert row.finished and row.usage == Usage(input=100, read=900, output=7)


async def test_usage_is_read_from_a_compressed_answer(rig, dialect):
    async def zipped(request):
        body = gzip.compress(json.dumps(dialect.reply()).encode())
        return web.Response(body=body, headers={"Content-Encoding": "gzip", "Content-Type": "application/json"})

    rig.provider.handler = zipped
    response = await rig.post(dialect.path, dialect.request("ok"))
    assert response.headers["Content-Encoding"] == "gzip" and json.loads(response.data) == dialect.reply()
    assert (await rig.rows())[0].usage == Usage(input=100, read=900, output=7)


async def test_an_unreachable_upstream_is_a_502_in_the_apis_own_shape(provider, dialect):
    async with proxying(provider, upstream="http://127.0.0.1:1") as rig:
        response = await rig.post(dialect.path + "?key=secret", dialect.request("ok"))
    error = json.loads(response.data) if dialect is CONVERSE else json.loads(response.data)["error"]
    googles = {"code", "status"}
    shapes = {"messages": {"type"}, "gemini": googles, "interactions": googles, "converse": {"__type"}}
    shape = shapes.get(dialect.name, {"type", "param", "code"})
    assert response.status == 502 and set(error) == {"message", *shape}
    assert "http://127.0.0.1:1" in error["message"] and "ConnectionRefused" in error["message"]
    assert "secret" not in error["message"]


async def test_a_failing_folder_costs_only_its_savings_and_the_choice_is_kept(rig, dialect, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr("infold.folders.router.fold", lambda original, *_: int(original))
        assert await rig.views(dialect, dialect.request(rows())) == [rows()]
    assert await rig.views(dialect, dialect.request(rows())) == [rows()]
    assert rig.proxy.engine.faults.counts == {"folders": 1}
    assert "ValueError" in caplog.text and "service" not in caplog.text


async def test_while_the_store_is_locked_pins_apply_and_nothing_new_is_omitted(rig, dialect, home, monkeypatch):
    monkeypatch.setattr("infold.store.sqlite._PATIENCE", 0.01)
    rig.proxy.engine.store.close()
    [view] = await rig.views(dialect, dialect.request(rows()))
    other = sqlite3.connect(home / "store.db", isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    meanwhile = await rig.views(dialect, dialect.request(rows(), rows(seed=1)))
    other.close()
    assert meanwhile == [view, rows(seed=1)] and rig.proxy.engine.faults.counts["store"]
    assert await rig.views(dialect, dialect.request(rows(), rows(seed=1))) == meanwhile


async def test_credentials_reach_the_upstream_and_nothing_else(rig, dialect, home, caplog):
    secret = "sk-very-secret-key"
    await rig.post(f"{dialect.path}?key={secret}", dialect.request(rows()), headers={"Authorization": secret})
    assert rig.provider.received[-1].headers["Authorization"] == secret
    assert secret not in caplog.text
    assert all(secret.encode() not in file.read_bytes() for file in home.iterdir())


@pytest.mark.parametrize(
    ("dialect", "holder", "caller"),
    [
        (MESSAGES, lambda body: body["messages"][1]["content"][0], "code_execution_20260120"),
        (RESPONSES, lambda body: body["input"][1], "program"),
        (RESPONSES, lambda body: body["input"][2], "program"),
    ],
)
async def test_what_goes_to_a_program_is_neither_folded_nor_referred_to(rig, dialect, holder, caller):
    for results in [rows()], [source(), Step(source(), **READ)]:
        body = dialect.request(*results)
        holder(body)["caller"] = {"type": caller}
        assert await rig.views(dialect, body) == results_in(dialect, body)
    body = dialect.request(rows(seed=1))
    holder(body)["caller"] = {"type": "direct"}
    assert omits((await rig.views(dialect, body))[0])
