"""Where requests go and how they get there. Destinations are fixed at start-up: no request can name another host."""

import os
import re
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp import web
from multidict import CIMultiDict, MultiMapping
from yarl import URL

from infold.errors import SettingError
from infold.memo import lazy
from infold.serve.refusal import Refusal
from infold.settings import Settings
from infold.wire import formats
from infold.wire.base import Provider

VENDORS: dict[Provider, str] = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com",
    "gemini": "https://generativelanguage.googleapis.com",
}
_CHATGPT = "https://chatgpt.com/backend-api/codex"
_CLOUD_PATH = re.compile(r"^/model/|/projects/[^/]+/locations/|^(/v1beta)?/openai/|^/anthropic/|^/v1internal")
_BARE_MESSAGES = re.compile(r"/messages(/count_tokens)?(\?|$)")
_BARE_GEMINI = re.compile(r"/models/[^/?]+:(generateContent|streamGenerateContent|countTokens)|/interactions(\?|$)")
_BARE_OPENAI = re.compile(r"/(chat/completions|responses)(\?|/|$)")
_HOP_BY_HOP = frozenset(
    {"connection", "expect", "host", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade"}
    | {"proxy-authenticate", "proxy-authorization", "proxy-connection"}
)
CA_FILES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_CONNECT_SECONDS = 30
# A model may think for many minutes without sending a byte, and a NAT or firewall drops a silent connection without
# telling either end. Probes keep it open, and find a dead one. macOS calls the first option TCP_KEEPALIVE.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 20, "TCP_KEEPCNT": 5}


@dataclass(frozen=True)
class Destination:
    base: URL
    proxy: str | None
    serves_v1: bool  # The base URL stands for a client's "/v1".
    is_chosen: bool = True  # By the user, as against a vendor's own host.

    def __str__(self) -> str:
        return str(self.base.with_user(None).with_query(None))

    def url(self, target: str) -> URL:
        """`target` is the request's own path and query, which are passed on as they were spelled."""
        target = self._missing_version(target) + target
        if self.serves_v1 and target.startswith("/v1/"):
            target = target[3:]
        if query := self.base.raw_query_string:
            target += ("&" if "?" in target else "?") + query
        return URL(self._root + target, encoded=True)

    def _missing_version(self, target: str) -> str:
        """The Vercel AI SDK takes a base URL to end with the API's version, which the vendors' own SDKs add."""
        prefix = self.base.path.rstrip("/")
        if _BARE_MESSAGES.match(target) and (not prefix or prefix.endswith("/anthropic")):
            return "/v1"
        if _BARE_GEMINI.match(target) and not prefix:
            return "/v1beta"
        # Many servers other than OpenAI's do take these paths with no version.
        if _BARE_OPENAI.match(target) and not prefix and not self.is_chosen:
            return "/v1"
        return ""

    @lazy
    def _root(self) -> str:
        return str(self.base.with_query(None)).rstrip("/")

    def headers(self, received: MultiMapping[str]) -> CIMultiDict[str]:
        """A password in the upstream's URL is sent as Authorization, and a request can have only one."""
        headers = end_to_end(received)
        if self.base.user or self.base.password:
            headers.popall("Authorization", None)
        return headers


class Upstreams:
    def __init__(self, settings: Settings) -> None:
        own: dict[Provider, str | None] = {
            "anthropic": settings.anthropic_upstream,
            "openai": settings.openai_upstream,
            "gemini": settings.gemini_upstream,
        }
        chosen = {provider: url for provider in VENDORS if (url := own[provider] or settings.upstream)}
        self._chosen = chosen.keys()
        self.by_provider = {
            provider: _destination(chosen.get(provider, url), provider in chosen) for provider, url in VENDORS.items()
        }
        self._chatgpt = _destination(_CHATGPT, is_chosen=False)
        self._only = next(iter(chosen)) if len(chosen) == 1 else None  # The one API that was given an upstream.
        self._shared = _destination(settings.upstream) if settings.upstream else None
        secure = any(each.base.scheme == "https" for each in self.by_provider.values())
        self._connector = aiohttp.TCPConnector(limit=0, ssl=_trust() if secure else True, socket_factory=_socket)
        self.session = self.new_session()

    def new_session(self, *middlewares: aiohttp.ClientMiddlewareType) -> aiohttp.ClientSession:
        """A client that adds nothing, decodes nothing, remembers nothing and never gives up on a slow model."""
        return aiohttp.ClientSession(
            connector=self._connector,
            connector_owner=False,
            auto_decompress=False,
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
            max_field_size=1 << 16,
            middlewares=middlewares,
        )

    async def close(self) -> None:
        await self.session.close()
        await self._connector.close()

    def choose(self, request: web.Request, provider: Provider | None) -> Destination:
        """`provider` is None for a path and headers that name no API.

        Refuses a request whose credentials must not go to a vendor's host: a cloud platform's, or an access token.
        """
        if provider is None and self._shared:
            return self._shared
        # Claude Code calls /api/ with no credentials. So do Ollama's clients, which is why it is only the last guess.
        provider = provider or self._only or ("anthropic" if request.path.startswith("/api/") else "openai")
        if provider not in self._chosen:
            if request.path.startswith("/t/"):  # An upstream that the user chose may be a team's infold.
                raise Refusal(502, "this proxy has no access tokens, and will not pass /t/TOKEN on to a vendor")
            if _CLOUD_PATH.search(request.path):
                raise Refusal(
                    502, "this looks like a cloud platform's path; start infold with --upstream set to its host"
                )
            if provider == "openai" and "ChatGPT-Account-ID" in request.headers:
                return self._chatgpt
        return self.by_provider[provider]


def provider_of(request: web.Request) -> Provider | None:
    """Whose API a request on an unknown path is for."""
    headers = request.headers
    has_anthropic_header = "anthropic-version" in headers or "anthropic-beta" in headers or "x-api-key" in headers
    if has_anthropic_header or "sk-ant-" in headers.get("Authorization", ""):
        return "anthropic"
    if "x-goog-api-key" in headers or "key" in request.query or request.path.startswith(("/v1beta", "/upload/v1")):
        return "gemini"
    # Gateways to Claude give out such keys too, and /api/ is no path of OpenAI's.
    is_openai = headers.get("Authorization", "").startswith("Bearer sk-") and not request.path.startswith("/api/")
    return "openai" if is_openai else None


def target_of(request: web.Request) -> str:
    return request.raw_path if request.raw_path.startswith("/") else request.rel_url.raw_path_qs


def end_to_end(headers: MultiMapping[str]) -> CIMultiDict[str]:
    """All but the headers that describe one connection, in their order."""
    named = {name.strip().lower() for value in headers.getall("Connection", ()) for name in value.split(",")}
    dropped = _HOP_BY_HOP | named
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in dropped)


def is_signed(request: web.Request) -> bool:
    return formats.is_signed(request.headers.get("Authorization", ""), request.raw_path)


def _destination(url: str, is_chosen: bool = True) -> Destination:
    # Not aiohttp's trust_env: that also reads .netrc and adds its credentials, on every request.
    base, proxies = URL(url), getproxies()
    proxy = proxies.get(base.scheme) or proxies.get("all")
    if proxy and (proxy_bypass(f"{base.host}:{base.port}") or proxy_bypass(base.host or "")):
        proxy = None
    if proxy and "://" not in proxy:
        proxy = f"http://{proxy}"
    serves_v1 = base.path.rstrip("/").endswith(("/v1", "/backend-api/codex"))
    return Destination(base, proxy, serves_v1, is_chosen)


def _socket(address: aiohttp.AddrInfoType) -> socket.socket:
    family, kind, protocol, _, _ = address
    made = socket.socket(family, kind, protocol)
    with suppress(OSError):  # A sandbox may forbid these options, and the connection works without them.
        made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEP_ALIVE.items():
            if hasattr(socket, name):
                made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return made


def _trust() -> ssl.SSLContext:
    """The system's certificates, and any that the user has told other tools to trust."""
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for file, name in {os.environ.get(name): name for name in CA_FILES}.items():
        try:
            if file:
                context.load_verify_locations(file)
        except OSError as error:
            raise SettingError(f"{name}: cannot load certificates from {file}: {error}") from None
    return context
