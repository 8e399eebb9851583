"""The library's `compress` and `unfold` over HTTP, for other languages.

The caller's bytes are spliced and never parsed into values and written again, so numbers and key order survive.
"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from aiohttp import web

from infold import settings
from infold.engine import Engine, Options
from infold.library import compressing, tool
from infold.runtime import limits
from infold.runtime.worker import Worker
from infold.serve import bodies, guard
from infold.serve.refusal import Refusal, refusing
from infold.serve.tenants import Tenants
from infold.wire import encodings, formats, jsontext, shapes

_PARAMETERS = ("model", "can_unfold", "frozen_messages", "idle_seconds")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class LibraryRoutes:
    def __init__(self, tenants: Tenants, worker: Worker) -> None:
        self._tenants = tenants
        self._worker = worker

    def routes(self) -> list[web.RouteDef]:
        return [web.route("*", "/infold/compress", self._compress), web.route("*", "/infold/unfold", self._unfold)]

    async def _compress(self, request: web.Request) -> web.Response:
        engine = self._tenants.engine_for(request)
        received = await _receive(request, engine)
        options = _options(request.query)

        def job() -> bytes:
            body, value = _parsed(received, request, engine)
            _check_shape(value)
            done = compressing.compress_json(engine, body, value, request.query.get("model"), options)
            facts = {
                "tokens_before": done.tokens_before,
                "tokens_after": done.tokens_after,
                "actions": [asdict(action) for action in done.actions],
                "gate": done.gate,
            }
            return b'{"output":' + done.output + b"," + jsontext.dumps(facts).removeprefix(b"{")

        with refusing():
            return web.Response(body=await self._worker.run(job), content_type="application/json")

    async def _unfold(self, request: web.Request) -> web.Response:
        if guard.tenant_of(request) is None:  # Any user of this machine can reach loopback.
            raise Refusal(403, "/infold/unfold reads stored text, so it needs INFOLD_TOKENS. Or run `infold unfold`")
        engine = self._tenants.engine_for(request)
        received = await _receive(request, engine)

        def job() -> bytes:
            _, arguments = _parsed(received, request, engine)
            if not isinstance(arguments, dict):
                raise Refusal(400, 'the body must be the arguments of the model\'s call, such as {"id": "..."}')
            text, is_error = tool.answer(engine, arguments)
            return jsontext.dumps({"text": text, "is_error": is_error})

        with refusing():
            return web.Response(body=await self._worker.run(job), content_type="application/json")


def _check_shape(value: Any) -> None:
    """Figures for a history that infold cannot read would be false."""
    if not isinstance(value, dict | list):
        raise Refusal(400, "the body must be a request to a model, or a list of messages")
    wire, history = compressing.history_in(value)
    if isinstance(history, str) and wire.history == "input":  # One message from the user.
        return
    if not isinstance(history, list):
        raise Refusal(400, "the request has no list named messages, input or contents")
    if foreign := shapes.foreign_in(wire, history):
        raise Refusal(400, f"cannot read this history: it has {foreign}. Post it as the provider's API takes it")


def _limit(engine: Engine) -> int:
    """The API is not known until the body has been read, so this is the limit of the commonest."""
    return limits.inbound(formats.MESSAGES, engine.settings)


async def _receive(request: web.Request, engine: Engine) -> bytes:
    if request.method != "POST":
        raise Refusal(405, f"{request.path} takes POST")
    with refusing():
        return await bodies.receive(request, _limit(engine))


def _parsed(received: bytes, request: web.Request, engine: Engine) -> tuple[bytes, Any]:
    """The body's plain bytes, and their value."""
    body = encodings.decode(received, request.headers.get("Content-Encoding", ""), _limit(engine))
    if body is None:
        raise Refusal(400, "the body does not decode: its Content-Encoding must be gzip, deflate, br or zstd")
    body = body.removeprefix(_BYTE_ORDER_MARK)
    try:
        return body, jsontext.loads(body)
    except ValueError as error:
        raise Refusal(400, f"the body is not JSON in UTF-8: {error}") from None


def _options(query: Mapping[str, str]) -> Options:
    for name in query:
        if name not in _PARAMETERS:
            raise Refusal(400, f"there is no parameter {name!r}. The parameters are {', '.join(_PARAMETERS)}")
    can_unfold = query.get("can_unfold", "false").lower()
    if can_unfold not in ("true", "false", "1", "0"):
        raise Refusal(400, f"can_unfold: expected true or false, not {can_unfold!r}")
    frozen = _amount(query, "frozen_messages")
    idle = _amount(query, "idle_seconds")
    return compressing.options_for(can_unfold in ("true", "1"), frozen, idle)


def _amount(query: Mapping[str, str], name: str) -> float | None:
    if name not in query:
        return None
    try:
        return float(settings.number(float, 0)(query[name]))
    except ValueError as error:
        raise Refusal(400, f"{name}: {error}, not {query[name]!r}") from None
