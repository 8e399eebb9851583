"""The base URL that an installed agent gets: a port of the user's service, or a team's proxy."""

import json
import socket
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass
from http.client import HTTPException
from urllib.parse import urlsplit

from infold.agents.install.journal import LOOPBACK, Listener
from infold.agents.install.recipes import FixedUpstream
from infold.agents.launch import host_of, origin_and_rest
from infold.errors import InfoldError
from infold.serve.upstream import VENDORS
from infold.settings import Settings

FIRST_PORT = 8378  # The one after `infold proxy`'s, so that both can run.
_LAST_PORT = 65535
_ANSWERS_WITHIN = 5  # Seconds.


class Ports:
    """One port for each upstream. An upstream keeps its port for as long as infold is installed."""

    def __init__(self, known: Sequence[Listener], first: int) -> None:
        self.listeners = list(known)
        self._first = first

    async def route(self, url: str) -> str:
        upstreams = {listener.address: listener.origin for listener in self.listeners}
        origin, rest = origin_and_rest(url, upstreams)
        for listener in self.listeners:
            if listener.origin == origin:
                return listener.address + rest
        _refuse_another_infold(origin, rest)
        self.listeners.append(Listener(self._free_port(), origin))
        return self.listeners[-1].address + rest

    def _free_port(self) -> int:
        taken = {listener.port for listener in self.listeners}
        for port in range(self._first, _LAST_PORT + 1):
            if port not in taken and _is_free(port):
                return port
        raise InfoldError(f"--port: no port from {self._first} on is free")


def _refuse_another_infold(origin: str, rest: str) -> None:
    """Results would be folded twice, and the agent would be stranded once that proxy has gone."""
    if rest.startswith("/t/"):
        raise InfoldError(f"it already uses a team's proxy. Pass --remote with the URL of {host_of(origin)}")
    if _is_local(origin) and (urlsplit(origin).port == Settings.port or version_at(origin, _ANSWERS_WITHIN)):
        raise InfoldError(
            f"its base URL is another infold's, at {host_of(origin)}. Leave `infold wrap`, or take that URL out of "
            "the agent's environment and settings"
        )


def version_at(address: str, seconds: float = 60) -> str | None:
    """None if no infold answers there."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({} if _is_local(address) else None))
    try:
        with opener.open(f"{address}/healthz", timeout=seconds) as answer:
            health = json.load(answer)
        return str(health["version"]) if "store" in health else None
    except (OSError, HTTPException, ValueError, LookupError, TypeError):
        return None


def is_dead(url: str) -> bool:
    """Only an address on this machine is tried, such as one that a proxy has left behind."""
    try:
        address = urlsplit(url)
        if _is_local(url) and address.port is not None:
            socket.create_connection((address.hostname, address.port), timeout=_ANSWERS_WITHIN).close()
    except ValueError:  # It is no URL.
        return False
    except OSError:
        return True
    return False


def _is_local(address: str) -> bool:
    return urlsplit(address).hostname in (LOOPBACK, "localhost", "::1")


def _is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        return False
    return True


@dataclass(frozen=True)
class Remote:
    """A team's proxy."""

    url: str
    token: str

    @staticmethod
    def at(base: str) -> "Remote":
        url, _, token = base.rpartition("/t/")
        return Remote(url, token)

    @property
    def base(self) -> str:
        """Not every agent can send a header with its model calls, so the token is in the path."""
        return f"{self.url}/t/{self.token}"

    async def route(self, url: str) -> str:
        if url.startswith(f"{self.url}/t/"):  # Installed before, perhaps with a token that has since been rotated.
            _, slash, rest = url.removeprefix(f"{self.url}/t/").partition("/")
            return self.base + slash + rest
        origin, rest = origin_and_rest(url, {})
        if origin and origin not in VENDORS.values():
            raise FixedUpstream(
                f"it sends its requests to {host_of(origin)}, and a team's proxy has upstreams of its own. "
                "Take that base URL out of its settings first"
            )
        return self.base + rest
