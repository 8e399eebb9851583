"""The library's `compress` and `unfold` over HTTP, for other languages.

The caller's bytes are spliced and never parsed into values and written again, so numbers and key order survive.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from aiohttp import web

from infold import settings
from infold.engine import Engine, Options, Unavailable
from infold.library import tool
from infold.library.compressing import actions_of
from infold.serve import bodies, guard
from infold.serve.relay import Refusal
from infold.wire import encodings, formats, jsontext

if TYPE_CHECKING:
    from infold.serve.proxy import Proxy

_LIMIT = 64 * encodings.MB
_PARAMETERS = ("model", "can_unfold", "frozen_messages", "idle_seconds")


def routes(proxy: "Proxy") -> list[web.RouteDef]:
    return [
        web.route("*", "/infold/compress", partial(_compress, proxy)),
        web.route("*", "/infold/unfold", partial(_unfold, proxy)),
    ]


async def _compress(proxy: "Proxy", request: web.Request) -> web.Response:
    received, engine, options = await _receive(request), proxy.engine_for(request), _options(request.query)
    model, encoding = request.query.get("model", ""), request.headers.get("Content-Encoding", "")
    try:
        body = await proxy.worker.run(lambda: _compressed(engine, *_parsed(received, encoding), model, options))
    except Unavailable as error:
        raise Refusal(503, str(error)) from None
    return web.Response(body=body, content_type="application/json")


async def _unfold(proxy: "Proxy", request: web.Request) -> web.Response:
    if guard.tenant_of(request) is None:  # Any user of this machine can reach loopback.
        raise Refusal(403, "/infold/unfold reads stored text, so it needs INFOLD_TOKENS. Or run `infold unfold`")
    received, engine = await _receive(request), proxy.engine_for(request)

    def job() -> bytes:
        _, arguments = _parsed(received, request.headers.get("Content-Encoding", ""))
        if not isinstance(arguments, dict):
            raise Refusal(400, 'the body must be the arguments of the model\'s call, such as {"id": "..."}')
        text, is_error = tool.answer(engine, arguments)
        return jsontext.dumps({"text": text, "is_error": is_error})

    return web.Response(body=await proxy.worker.run(job), content_type="application/json")


def _compressed(engine: Engine, body: bytes, value: Any, model: str, options: Options) -> bytes:
    if not isinstance(value, dict | list):
        raise Refusal(400, "the body must be a request to a model, or a list of messages")
    is_list = isinstance(value, list)
    wire = formats.by_history(value) if isinstance(value, list) else formats.by_shape(value)
    history = value if isinstance(value, list) else value.get(wire.history)
    if not isinstance(history, list) and not (isinstance(history, str) and wire is formats.RESPONSES):
        raise Refusal(400, "the request has no list named messages, input or contents")
    opening, closing = (b'{"%b":' % wire.history.encode(), b"}") if is_list else (b"", b"")
    path = f"/model/{quote(model)}/invoke" if model else ""  # Where a wire looks for a model that the body lacks.
    exchange = engine.prepare(wire, opening + body + closing, path, options)
    facts: dict[str, Any] = {"tokens_before": 0, "tokens_after": 0, "actions": [], "gate": ""}
    if exchange and exchange.plan:
        engine.answered(exchange, None)
        body = exchange.body[len(opening) : len(exchange.body) - len(closing)]
        facts["tokens_before"], facts["tokens_after"] = exchange.tokens_before, exchange.tokens_after
        facts["actions"], facts["gate"] = [asdict(action) for action in actions_of(exchange)], exchange.plan.gate
    return b'{"output":%b,%b' % (body, jsontext.dumps(facts)[1:])


async def _receive(request: web.Request) -> bytes:
    if request.method != "POST":
        raise Refusal(405, f"{request.path} takes POST")
    try:
        return await bodies.receive(request, _LIMIT)
    except encodings.TooLarge as error:
        raise Refusal(413, str(error)) from None


def _parsed(received: bytes, encoding: str) -> tuple[bytes, Any]:
    try:
        body = encodings.decode(received, encoding, _LIMIT)
        if body is None:
            raise Refusal(400, "the body does not decode: its Content-Encoding must be gzip, deflate, br or zstd")
        body = body.removeprefix(b"\xef\xbb\xbf")
        return body, jsontext.loads(body)
    except encodings.TooLarge as error:
        raise Refusal(413, str(error)) from None
    except ValueError as error:
        raise Refusal(400, f"the body is not JSON in UTF-8: {error}") from None


def _options(query: Mapping[str, str]) -> Options:
    if unknown := next((name for name in query if name not in _PARAMETERS), None):
        raise Refusal(400, f"there is no parameter {unknown!r}. The parameters are {', '.join(_PARAMETERS)}")
    if (can_unfold := query.get("can_unfold", "false").lower()) not in ("true", "false", "1", "0"):
        raise Refusal(400, f"can_unfold: expected true or false, not {can_unfold!r}")
    frozen, idle = _amount(query, "frozen_messages"), _amount(query, "idle_seconds")
    return Options(can_unfold in ("true", "1"), None if frozen is None else math.ceil(frozen), idle)


def _amount(query: Mapping[str, str], name: str) -> float | None:
    try:
        return settings.number(float, 0)(query[name]) if name in query else None
    except ValueError as error:
        raise Refusal(400, f"{name}: {error}, not {query[name]!r}") from None
