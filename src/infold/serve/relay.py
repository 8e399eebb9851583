"""Relays one HTTP request. The response is passed on as it comes, never rebuilt; usage is read from a copy."""

import ssl
from dataclasses import dataclass
from functools import partial
from typing import Any

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from infold.engine import Engine, Options, Unavailable
from infold.engine.events import Exchange
from infold.runtime.worker import Worker
from infold.serve import bodies, upstream
from infold.serve.keepwarm import KeepWarm
from infold.serve.upstream import Destination, Upstreams
from infold.wire import encodings, formats
from infold.wire.answer import Copy
from infold.wire.base import Purpose, Wire
from infold.wire.model import RETRY_HEADERS, Answer


class Refusal(Exception):
    """infold answers by itself, in the API's own error shape."""

    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message

    def response(self, wire: Wire) -> web.Response:
        headers = RETRY_HEADERS if self.status == 503 else None
        return web.json_response(
            wire.error(self.status, f"infold: {self.message}"), status=self.status, headers=headers
        )


@dataclass(frozen=True)
class Relay:
    """One request's way to its upstream."""

    request: web.Request
    destination: Destination
    engine: Engine
    upstreams: Upstreams
    worker: Worker
    keep_warm: KeepWarm | None = None

    async def untouched(self) -> web.StreamResponse:
        body = self.request.content if self.request.body_exists else None
        return await self._send(body, self.destination.headers(self.request.headers), Copy(0))

    async def folded(self, wire: Wire, purpose: Purpose) -> web.StreamResponse:
        headers = self.destination.headers(self.request.headers)
        try:
            received = await bodies.receive(self.request, encodings.LIMITS[wire.provider])
            body, exchange = await self.prepare(wire, purpose, received, _encoding(headers))
        except encodings.TooLarge as error:
            raise Refusal(413, str(error)) from None
        except MemoryError:
            raise Refusal(413, "the request body does not fit in the proxy's memory") from None
        headers["Content-Length"] = str(len(body))
        if exchange is None or purpose == "count":
            return await self._send(body, headers, Copy(0))
        copy = Copy()
        self.worker.books.sent(self.engine, exchange)
        if self.keep_warm:
            self.keep_warm.resumed(self.engine, exchange)
        try:
            return await self._send(body, headers, copy)
        finally:
            self.worker.books.answered(self.engine, exchange, lambda: copy.read(wire))
            if self.keep_warm and copy.status < 300:
                url = self.destination.url(upstream.target_of(self.request))
                send = partial(_own_call, self.upstreams.session, url, self.destination.proxy, wire)
                self.keep_warm.paused(self.engine, exchange, headers, send)

    async def prepare(self, wire: Wire, purpose: Purpose, body: bytes, encoding: str) -> tuple[bytes, Exchange | None]:
        path, options = self.request.path, Options(counts_only=purpose == "count")

        def job() -> tuple[bytes, Exchange | None]:
            plain = encodings.decode(body, encoding, encodings.LIMITS[wire.provider])
            exchange = None if plain is None else self.engine.prepare(wire, plain, path, options)
            changed = exchange is not None and exchange.body is not plain
            return (encodings.encode(exchange.body, encoding) if exchange and changed else body), exchange

        if wire is formats.RESPONSES:  # The request may rest on the previous response, whose calls we must have read.
            await self.worker.books.settled()
        try:
            return await self.worker.run(job)
        except Unavailable as error:
            raise Refusal(503, str(error)) from None

    def unreachable(self, error: Exception) -> Refusal:
        """Built from the cause alone: aiohttp's own messages may quote the URL, and a key in its query."""
        cause: Any = getattr(error, "certificate_error", None) or getattr(error, "os_error", None) or error
        if isinstance(cause, ssl.SSLCertVerificationError):
            said = f"its certificate is not trusted ({cause.verify_message}); SSL_CERT_FILE can name your CA"
        elif isinstance(cause, aiohttp.ClientHttpProxyError):
            said = f"the HTTP proxy answered {cause.status}"
        else:
            said = ": ".join(filter(None, [type(cause).__name__, getattr(cause, "strerror", None)]))
        through = " through the HTTP proxy" if self.destination.proxy else ""
        return Refusal(502, f"cannot reach the upstream {self.destination}{through}: {said}")

    async def _send(self, body: Any, headers: CIMultiDict[str], copy: Copy) -> web.StreamResponse:
        request = self.request
        try:
            reply = await self.upstreams.session.request(
                request.method,
                self.destination.url(upstream.target_of(request)),
                headers=headers,
                data=body,
                proxy=self.destination.proxy,
                allow_redirects=False,
            )
        except (aiohttp.ClientError, OSError, ValueError) as error:
            copy.status = 502
            raise self.unreachable(error) from None
        copy.status, copy.encoding = reply.status, _encoding(reply.headers)
        async with reply:  # Leaving early, as when the client hangs up, closes the upstream connection.
            response = web.StreamResponse(
                status=reply.status, reason=reply.reason, headers=upstream.end_to_end(reply.headers)
            )
            try:
                await response.prepare(request)
                async for chunk in reply.content.iter_any():
                    copy.add(chunk)
                    await response.write(chunk)
                await response.write_eof()
            except (aiohttp.ClientError, OSError):
                # A cut stream must look cut: ending it properly would pass half an answer off as a whole one.
                if request.transport:
                    request.transport.close()
        return response


async def _own_call(
    session: aiohttp.ClientSession, url: URL, proxy: str | None, wire: Wire, body: bytes, headers: CIMultiDict[str]
) -> Answer:
    """A request that no client is waiting for."""
    copy = Copy()
    try:
        async with session.post(url, data=body, headers=headers, proxy=proxy, allow_redirects=False) as reply:
            copy.status, copy.encoding = reply.status, _encoding(reply.headers)
            async for chunk in reply.content.iter_any():
                copy.add(chunk)
    except (aiohttp.ClientError, OSError):
        return Answer(502)
    return copy.read(wire)


def _encoding(headers: Any) -> str:
    return str(headers.get("Content-Encoding", ""))
