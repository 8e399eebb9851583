"""Every request that is not for infold itself: finds its upstream, and passes the response back as it comes."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from functools import partial

from aiohttp import web

from infold.engine import Engine
from infold.runtime import limits, signing
from infold.runtime.call import ModelCall
from infold.runtime.flight import Incoming
from infold.runtime.lanes import Lanes
from infold.runtime.worker import Worker
from infold.serve import bodies, guard, upstream, websocket
from infold.serve.keepwarm import KeepWarm
from infold.serve.refusal import Refusal, refusing
from infold.serve.sending import NETWORK_ERRORS, Reply, Sender, unreachable
from infold.serve.tenants import Tenants
from infold.serve.upstream import Upstreams
from infold.wire import formats
from infold.wire.base import Purpose, Wire


class Forwarder:
    def __init__(self, tenants: Tenants, upstreams: Upstreams, worker: Worker, keep_warm: KeepWarm) -> None:
        self._tenants = tenants
        self._upstreams = upstreams
        self._worker = worker
        self._keep_warm = keep_warm
        self._operator = signing.Operator()

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if guard.is_own(request.path):
            raise Refusal(404, "infold has no such route")
        engine = self._tenants.engine_for(request)
        route = formats.by_path(request.path)
        sender = sender_for(request, self._upstreams, route[0] if route else None)

        if request.headers.get("Upgrade", "").lower() == "websocket":
            folds = route is not None and route[0] is formats.RESPONSES
            if folds and engine.settings.mode == "checkpoint" and _is_codex(request):
                # Over a WebSocket, Codex sends only new items. This status makes it use HTTP at once.
                return web.Response(status=426, text="infold: checkpoints need the whole history in each request")
            lanes = Lanes(engine, request.path, self._worker) if folds else None
            return await websocket.relay(request, sender, self._upstreams, lanes)
        if request.method != "POST":
            route = None
        if upstream.is_signed(request):
            try:
                sender = await self._signing(request, sender, is_model_call=route is not None)
            except signing.CannotSign as cause:
                return await _still_signed(request, engine, sender, cause)
        if route:
            return await self._folded(request, engine, sender, *route)
        return await untouched(request, sender)

    async def _signing(self, request: web.Request, sender: Sender, is_model_call: bool) -> Sender:
        """A sender that signs with the operator's credentials. They are lent for calls to a model, and nothing else."""
        scope = signing.scope_of(request.headers.get("Authorization", ""))
        has_dots = ".." in request.path.split("/")  # AWS resolves those, which could lead to another route.
        if scope is None or not is_model_call or has_dots:
            raise signing.CannotSign("infold signs only calls to Bedrock's models; send others straight to AWS")
        if not sender.destination.is_chosen or sender.destination.base.user:
            raise signing.CannotSign("start infold with --upstream set to Bedrock's host, with no password in it")
        credentials = await asyncio.to_thread(self._operator.credentials)
        return replace(sender, sign=partial(signing.signature, credentials, scope))

    async def _folded(
        self, request: web.Request, engine: Engine, sender: Sender, wire: Wire, purpose: Purpose
    ) -> web.StreamResponse:
        with refusing(if_too_large=limits.ADVICE):
            body = await bodies.receive(request, limits.inbound(wire, engine.settings))
            incoming = Incoming(wire, purpose, body, request.path, sender.headers.get("Content-Encoding", ""))
            call = ModelCall(engine, incoming, sender, self._worker)
            await call.prepare()

        self._keep_warm.resumed(engine, call.exchange)
        try:
            with refusing():
                reply = await call.begin()
            return await pass_on(request, reply, call.read, call.stale_headers)
        except NETWORK_ERRORS as error:  # A watched response was cut before the client had any of it.
            raise unreachable(sender.destination, error) from None
        finally:
            await call.close()
            if call.exchange and call.reply and call.reply.status < 300:
                self._keep_warm.paused(engine, call.exchange, sender)


def sender_for(request: web.Request, upstreams: Upstreams, wire: Wire | None) -> Sender:
    provider = wire.provider if wire else upstream.provider_of(request)
    destination = upstreams.choose(request, provider)
    headers = destination.headers(request.headers)
    return Sender(upstreams.session, destination, request.method, upstream.target_of(request), headers)


async def untouched(request: web.Request, sender: Sender) -> web.StreamResponse:
    reply = await sender.send_unread(request.content if request.body_exists else None)
    try:
        return await pass_on(request, reply, reply.read)
    finally:
        await reply.close()


async def _still_signed(
    request: web.Request, engine: Engine, sender: Sender, cause: signing.CannotSign
) -> web.StreamResponse:
    """Passes a signed request on untouched. That works only if it was signed for the upstream, or is not checked."""
    engine.faults.warn_once(f"a request signed with AWS SigV4 passes untouched: {cause}")
    reply = await sender.send_unread(request.content if request.body_exists else None)
    try:
        if reply.status != 403:
            return await pass_on(request, reply, reply.read)
    finally:
        await reply.close()
    raise Refusal(
        403,
        "the upstream answered 403. An AWS SigV4 signature covers the host, so it does not hold through a proxy, and "
        f"infold could not sign the request anew: {cause}. A Bedrock API key needs no signature",
    )


async def pass_on(
    request: web.Request, reply: Reply, read: Callable[[], Awaitable[bytes]], stale_headers: Collection[str] = ()
) -> web.StreamResponse:
    headers = upstream.end_to_end(reply.response.headers)
    for name in stale_headers:
        headers.popall(name, None)
    response = web.StreamResponse(status=reply.status, reason=reply.response.reason, headers=headers)
    try:
        await response.prepare(request)
        while piece := await read():
            await response.write(piece)
        await response.write_eof()
    except NETWORK_ERRORS:
        # A cut stream must look cut: ending it properly would pass half an answer off as a whole one.
        if request.transport:
            request.transport.close()
    return response


def _is_codex(request: web.Request) -> bool:
    """Other clients may have no way but the WebSocket, so they keep it, and get no checkpoints."""
    return request.headers.get("originator", "").lower().startswith("codex")
