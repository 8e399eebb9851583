"""The process behind installed agents: one proxy for each upstream in the journal."""

import os
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path

from infold import settings
from infold.agents.install.journal import LOOPBACK, Service
from infold.agents.sessions import Sessions
from infold.agents.wrap import only_to
from infold.engine.faults import log
from infold.errors import SettingError
from infold.serve.proxy import Proxy, running
from infold.settings import Settings

_FIRST_PASSED_DESCRIPTOR = 3


def take_on_settings(service: Service) -> Settings:
    """A slip in the settings file must not cut the agents off, so the service starts without that file."""
    os.environ.update(service.environment)
    try:
        chosen = settings.for_agents()
    except SettingError as error:
        log.warning("%s. Until that is mended and the service restarted, nothing new is omitted", error)
        chosen = Settings(home=Path(service.environment["INFOLD_HOME"]), mode="lossless")
    return replace(chosen, host=LOOPBACK, tokens=())


@asynccontextmanager
async def listening(service: Service, chosen: Settings) -> AsyncIterator[list[Proxy]]:
    passed = _passed_sockets()
    sessions = Sessions(chosen)
    async with AsyncExitStack() as stack:
        proxies = []
        for listener in service.listeners:
            its_settings = replace(chosen, port=listener.port)
            if listener.origin:
                its_settings = only_to(listener.origin, its_settings)
            proxy = running(its_settings, [sessions], listener=passed.get(listener.port))
            proxies.append(await stack.enter_async_context(proxy))
        yield proxies


def _passed_sockets() -> dict[int, socket.socket]:
    """Those that systemd listens on for this process, by port."""
    if os.environ.pop("LISTEN_PID", "") != str(os.getpid()):
        return {}
    first = _FIRST_PASSED_DESCRIPTOR
    sockets = [socket.socket(fileno=number) for number in range(first, first + int(os.environ.pop("LISTEN_FDS")))]
    for each in sockets:
        each.set_inheritable(False)
    return {each.getsockname()[1]: each for each in sockets}
