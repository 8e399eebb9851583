"""The base URL that an installed agent gets: a port of the user's service, or a team's proxy."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from infold.agents.install.journal import LOOPBACK, Listener
from infold.agents.install.recipes import FixedUpstream
from infold.agents.launch import host_of, origin_and_rest
from infold.errors import InfoldError
from infold.serve.upstream import VENDORS

FIRST_PORT = 8378  # The one after `infold proxy`'s, so that both can run.
_LAST_PORT = 65535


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
        self.listeners.append(Listener(self._free_port(), origin))
        return self.listeners[-1].address + rest

    def _free_port(self) -> int:
        taken = {listener.port for listener in self.listeners}
        for port in count(self._first):
            if port > _LAST_PORT:
                break
            if port not in taken and _is_free(port):
                return port
        raise InfoldError(f"--port: no port from {self._first} on is free")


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
