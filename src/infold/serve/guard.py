"""The one check ahead of every route, WebSockets included: only programs on this machine may call."""

import re

from aiohttp import web

_LOCAL = r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?"
_HOST = re.compile(_LOCAL, re.IGNORECASE)


def refusal(request: web.Request) -> tuple[int, str] | None:
    """A web page can reach loopback too, but it cannot hide its Origin, nor a rebound name in Host."""
    host = request.headers.get("Host", "")
    if not _HOST.fullmatch(host):
        return 403, "infold only answers requests addressed to localhost"
    origin = request.headers.get("Origin")
    if origin not in (None, f"http://{host}") or request.headers.get("Sec-Fetch-Site") == "cross-site":
        return 403, "infold does not answer web pages of another origin"
    return None
