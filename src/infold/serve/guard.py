"""The one check ahead of every route, WebSockets included.

Without access tokens, only programs on this machine may call. With them, every caller must show one, which names its
tenant and is taken off the request before any route sees it.
"""

import hmac
import re
from base64 import b64decode
from hashlib import sha256
from urllib.parse import unquote

from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from infold.errors import SettingError
from infold.serve.refusal import Refusal
from infold.serve.upstream import target_of
from infold.settings import Settings

HEADER = "X-Infold-Token"
MONITOR = "metrics"  # A token of this name reads every tenant's metrics, and nothing else.

_LOCAL = re.compile(r"(localhost|127(\.\d{1,3}){3}|::1|\[::1\])(:\d+)?", re.IGNORECASE)
_IN_PATH = re.compile(r"/t/([^/?]*)/?([^?]*)\??(.*)", re.DOTALL)
_PROBES = ("/healthz", "/readyz")  # A load balancer has no token. Without one, these give a status and no more.
_TENANT = web.RequestKey("tenant", str)
_HOW = f"an access token is needed. End the base URL with /t/TOKEN, or send the header {HEADER}"


def tenant_of(request: web.Request) -> str | None:
    """The name of the access token that the request showed. None on a proxy that has no tokens."""
    name: str | None = request.get(_TENANT)
    return name


class Guard:
    def __init__(self, settings: Settings) -> None:
        if not settings.tokens and not _LOCAL.fullmatch(settings.host):
            raise SettingError(
                f"--host {settings.host} lets other machines connect, so it needs access tokens. "
                "Set INFOLD_TOKENS to NAME:TOKEN,NAME:TOKEN"
            )
        self._tokens = [(_digest(token), name) for name, token in settings.tokens]

    def admit(self, request: web.Request) -> web.Request:
        """The request as routes may see it. Raises `Refusal`."""
        # A web page can reach loopback too, but it cannot hide its Origin, nor a rebound name in Host.
        host = request.headers.get("Host", "")
        if not self._tokens and not _LOCAL.fullmatch(host):
            raise Refusal(403, "infold only answers requests addressed to localhost")
        is_same_origin = request.headers.get("Origin") in (None, f"http://{host}", f"https://{host}")
        if not is_same_origin or request.headers.get("Sec-Fetch-Site") == "cross-site":
            raise Refusal(403, _foreign(request))
        if self._tokens:
            return self._signed_in(request)
        if HEADER in request.headers:
            raise Refusal(400, f"this proxy has no access tokens, and will not pass {HEADER} on to the upstream")
        return request

    def _signed_in(self, request: web.Request) -> web.Request:
        url, token = request.rel_url, request.headers.get(HEADER, "")
        if prefixed := _IN_PATH.fullmatch(target_of(request)):
            token, url = unquote(prefixed[1]), URL.build(path="/" + prefixed[2], query_string=prefixed[3], encoded=True)
        if not token and is_own(url.path):  # Anywhere else, Authorization is the provider's.
            token = _authorization(request.headers.get("Authorization", ""))
        if (tenant := self._name_of(token)) is None:
            if url.path in _PROBES and request.method in ("GET", "HEAD"):
                return request.clone(rel_url=url)
            raise Refusal(401, "this access token is not known" if token else _HOW)
        if tenant == MONITOR and url.path not in ("/metrics", *_PROBES):
            raise Refusal(403, f"the access token named {MONITOR} only reads /metrics")
        if token in unquote(url.raw_path_qs):
            raise Refusal(400, "the access token is in a part of the URL that would be sent to the upstream")
        # A client that must have an API key, in front of a model that needs none, may repeat the token there.
        headers = CIMultiDict((name, value) for name, value in request.headers.items() if token not in value)
        headers.popall(HEADER, None)
        try:
            admitted = request.clone(rel_url=url, headers=headers)
        except UnicodeError:
            raise Refusal(400, "a header of this request is not UTF-8") from None
        admitted[_TENANT] = tenant
        return admitted

    def _name_of(self, token: str) -> str | None:
        """Takes the same time for any token, and whichever entry it matches."""
        given = _digest(token)
        names = [name for known, name in self._tokens if hmac.compare_digest(known, given)]
        return names[0] if names else None


def is_own(path: str) -> bool:
    """Whether infold answers this path itself."""
    return path.startswith("/infold/") or path in ("/metrics", *_PROBES)


def _foreign(request: web.Request) -> str:
    """A person who has clicked the dashboard's link in a chat or a web terminal is told how to get in."""
    said = "infold does not answer web pages of another origin"
    if request.headers.get("Sec-Fetch-Mode") == "navigate":
        said += (
            ". This link was opened from another site. "
            "To see the page, copy its address and paste it into a new tab. Reloading is not enough"
        )
    return said


def _authorization(value: str) -> str:
    """A bearer token, or the password that a browser asked for."""
    scheme, _, credentials = value.partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip()
    if scheme.lower() != "basic":
        return ""
    try:
        user, _, password = b64decode(credentials).decode().partition(":")
    except ValueError:
        return ""
    return password or user


def _digest(token: str) -> bytes:
    return sha256(token.encode(errors="replace")).digest()
