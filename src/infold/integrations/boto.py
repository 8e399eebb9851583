"""The transport's counterpart for boto3: it sits between a Bedrock client and the HTTP session that the client has."""

import io
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from botocore.awsrequest import AWSPreparedRequest, AWSResponse, HeadersDict

from infold.engine import Unavailable
from infold.integrations import host
from infold.runtime import signing
from infold.runtime.call import ModelCall
from infold.runtime.flight import Incoming
from infold.wire import jsontext
from infold.wire.model import RETRY_HEADERS


class Session:
    """`credentials` gives the client's own, with which a changed request is signed again."""

    def __init__(self, inner: Any, credentials: Callable[[], Any], flags: host.Flags) -> None:
        self._inner = inner
        self._flags = flags
        self._credentials = credentials

    def send(self, request: Any) -> Any:
        return host.at_once(_handle(_Sender(self._inner, self._credentials, request), self._flags))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_inner"), name)


class _Reply:
    def __init__(self, response: Any, is_streamed: bool) -> None:
        self.response = response
        self.status: int = response.status_code
        self.encoding: str = response.headers.get("Content-Encoding", "")
        # The session has already read any body that is not a stream.
        self._pieces: Iterator[bytes] = response.raw.stream() if is_streamed else iter([response.content])

    async def read(self) -> bytes:
        return next(filter(None, self._pieces), b"")

    async def close(self) -> None:
        self.response.raw.close()


@dataclass(frozen=True)
class _Sender:
    inner: Any
    credentials: Callable[[], Any]
    request: Any

    @property
    def headers(self) -> HeadersDict:
        """A copy, as text. botocore holds some values as bytes."""
        given = self.request.headers.items()
        return HeadersDict({name: value.decode() if isinstance(value, bytes) else value for name, value in given})

    async def send(self, body: bytes, headers: Mapping[str, str]) -> _Reply:
        request = self.request
        if body is not request.body or headers:
            request = self._carrying(body, headers)
        return _Reply(self.inner.send(request), request.stream_output)

    def _carrying(self, body: bytes, changed_headers: Mapping[str, str]) -> Any:
        url, headers = self.request.url, self.headers
        headers.update(changed_headers)
        headers["Content-Length"] = str(len(body))
        if scope := signing.scope_of(headers.get("Authorization", "")):
            for name in signing.OF_THE_SIGNATURE:
                headers.pop(name, None)
            headers.update(signing.signature(self.credentials(), scope, url, headers, body))
        return AWSPreparedRequest("POST", url, headers, body, self.request.stream_output)


async def _handle(sender: _Sender, flags: host.Flags) -> Any:
    request = sender.request
    url = urlsplit(request.url)
    path = unquote(url.path)
    authorization = sender.headers.get("Authorization", "")
    if signing.scope_of(authorization):  # This signature is no obstacle, since it will be made again.
        authorization = ""
    route = host.route(request.method, path, url.query, authorization)
    if route is None:
        return sender.inner.send(request)

    wire, purpose = route
    incoming = Incoming(wire, purpose, _body_of(request), path, sender.headers.get("Content-Encoding", ""))
    try:
        call = await host.prepared(incoming, sender, host.HostWorkers(is_async=False), flags)
    except Unavailable as error:
        said = jsontext.dumps({"__type": "ServiceUnavailableException", "message": str(error)})
        return AWSResponse(request.url, 503, RETRY_HEADERS, _Body(iter([said]), lambda: None))
    if call is None:
        return sender.inner.send(request)

    try:
        reply = await call.begin()
    except BaseException:
        await call.close()
        raise
    headers = {name: value for name, value in reply.response.headers.items() if name.lower() not in call.stale_headers}
    return AWSResponse(request.url, reply.status, headers, _Body(_pieces(call), lambda: host.at_once(call.close())))


def _body_of(request: Any) -> bytes:
    """`invoke_model` also takes text, or a file."""
    body = request.body or b""
    if hasattr(body, "read"):
        body = body.read()
        request.reset_stream()
    return body.encode() if isinstance(body, str) else bytes(body)


def _pieces(call: ModelCall[_Reply]) -> Iterator[bytes]:
    try:
        while piece := host.at_once(call.read()):
            yield piece
    finally:
        call.land()


class _Body(io.RawIOBase):
    """Pieces, with as much of urllib3's response as botocore uses."""

    def __init__(self, pieces: Iterator[bytes], on_close: Callable[[], None]) -> None:
        self._pieces = pieces
        self._on_close = on_close
        self._unread = memoryview(b"")

    def stream(self) -> Iterator[bytes]:
        yield from self._pieces

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        return super().read(-1 if size is None else size) or b""

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            self._unread = memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(self._unread))
        buffer[:size] = self._unread[:size]
        self._unread = self._unread[size:]
        return size

    def close(self) -> None:
        self._on_close()
        super().close()
