"""The proxy's side of an upstream call: one client's request, sent on through aiohttp."""

import asyncio
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import aiohttp
from multidict import CIMultiDict

from infold.runtime import signing
from infold.serve.refusal import Refusal
from infold.serve.upstream import Destination

NETWORK_ERRORS = (aiohttp.ClientError, OSError)

# Takes a request's URL, headers and body, and gives the headers of its signature. Blocks.
Sign = Callable[[str, Mapping[str, str], bytes], dict[str, str]]


@dataclass(frozen=True)
class Reply:
    response: aiohttp.ClientResponse

    @property
    def status(self) -> int:
        return self.response.status

    @property
    def encoding(self) -> str:
        return self.response.headers.get("Content-Encoding", "")

    async def read(self) -> bytes:
        return await self.response.content.readany()

    async def close(self) -> None:
        self.response.release()  # Before the end of the body, this closes the connection.


@dataclass(frozen=True)
class Sender:
    """Holds all of a request but its body, so it can be used again after the client has gone."""

    session: aiohttp.ClientSession
    destination: Destination
    method: str
    target: str  # The path and query, as the client spelled them.
    headers: CIMultiDict[str]
    sign: Sign | None = None

    async def send(self, body: bytes, headers: Mapping[str, str]) -> Reply:
        sent = self.headers.copy()
        sent.update(headers)
        sent["Content-Length"] = str(len(body))
        if self.sign:
            await self._sign_anew(self.sign, body, sent)
        return await self._request(body, sent)

    async def send_unread(self, body: aiohttp.StreamReader | None) -> Reply:
        """Passes on a body while it is still arriving."""
        return await self._request(body, self.headers)

    async def _sign_anew(self, sign: Sign, body: bytes, headers: CIMultiDict[str]) -> None:
        for name in signing.OF_THE_SIGNATURE:
            headers.popall(name, None)
        try:
            headers.update(await asyncio.to_thread(sign, str(self.destination.url(self.target)), headers, body))
        except signing.CannotSign as error:
            raise Refusal(403, str(error)) from None

    async def _request(self, body: bytes | aiohttp.StreamReader | None, headers: CIMultiDict[str]) -> Reply:
        try:
            response = await self.session.request(
                self.method,
                self.destination.url(self.target),
                headers=headers,
                data=body,
                proxy=self.destination.proxy,
                allow_redirects=False,
            )
        except (*NETWORK_ERRORS, ValueError) as error:
            raise unreachable(self.destination, error) from None
        return Reply(response)


def unreachable(destination: Destination, error: Exception) -> Refusal:
    through = " through the HTTP proxy" if destination.proxy else ""
    return Refusal(502, f"cannot reach the upstream {destination}{through}: {_cause(error)}")


def _cause(error: Exception) -> str:
    """In our own words: aiohttp's messages may quote the URL, and a key in its query."""
    cause = getattr(error, "certificate_error", None) or getattr(error, "os_error", None) or error
    if isinstance(cause, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({cause.verify_message}); SSL_CERT_FILE can name your CA"
    if isinstance(cause, aiohttp.ClientHttpProxyError):
        return f"the HTTP proxy answered {cause.status}"
    if reason := getattr(cause, "strerror", None):
        return f"{type(cause).__name__}: {reason}"
    return type(cause).__name__
