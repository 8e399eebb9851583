"""Who may see the dashboard. The proxy imports only this module until someone asks for a page.

Any user of a machine can reach loopback, so a page needs a secret: a tenant's access token, which the guard has
checked, or else this process's key. The key travels in links, since a cookie would go to every port of localhost.
"""

import asyncio
import hmac
import secrets
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING

from aiohttp import web

from infold.serve import guard
from infold.settings import Settings

if TYPE_CHECKING:
    from infold.serve.dashboard.site import Site

PATH = "/infold/dashboard"


class Door:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._key = secrets.token_urlsafe(18)
        self._ticket = ""  # Lets one visitor in, once.
        self._thread = ThreadPoolExecutor(1, "infold-dashboard")  # One, however many pages are open.

    def routes(self) -> list[web.RouteDef]:
        return [web.get(PATH, self._to_folder), web.get(PATH + "/{page:.*}", self._page)]

    def link(self, url: str) -> str:
        return f"{url}/t/TOKEN{PATH}/" if self._settings.tokens else f"{url}{PATH}/?key={self._key}"

    def link_for_once(self, url: str) -> str:
        """For a browser's command line, which other users can read."""
        self._ticket = secrets.token_urlsafe(18)
        return f"{url}{PATH}/?ticket={self._ticket}"

    async def close(self) -> None:
        await asyncio.to_thread(self._thread.shutdown, cancel_futures=True)
        if "_site" in vars(self):
            self._site.close()

    @cached_property
    def _site(self) -> "Site":
        from infold.serve.dashboard.site import Site

        return Site(self._settings)

    async def _to_folder(self, request: web.Request) -> web.Response:
        """Relative, like every link, so that a /t/TOKEN or a reverse proxy's prefix stays in the address."""
        query = request.rel_url.raw_query_string
        return web.Response(status=303, headers={"Location": f"dashboard/?{query}" if query else "dashboard/"})

    async def _page(self, request: web.Request) -> web.Response:
        query, tenant = dict(request.query), guard.tenant_of(request)
        if _same(query.get("ticket", ""), self._ticket):
            self._ticket = ""
            return web.Response(status=303, headers={"Location": f"./?key={self._key}"})
        if tenant is None and _same(query.get("key", ""), self._key):
            tenant = self._settings.tenant
        else:
            query.pop("key", None)
        page, seen = request.match_info["page"], request.headers.get("If-None-Match", "")
        return await asyncio.get_running_loop().run_in_executor(
            self._thread, lambda: self._site.answer(page, query, tenant, seen)
        )


def _same(given: str, secret: str) -> bool:
    return bool(secret) and hmac.compare_digest(given.encode(errors="replace"), secret.encode())
