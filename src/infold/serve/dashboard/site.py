"""Turns a request for a page into a response. Runs on the dashboard's one thread.

Stored text stays text twice over: templates escape every value, and the policy lets no inline script or style run.
"""

from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

import jinja2
from aiohttp import web

from infold.errors import InfoldError, StoreError
from infold.measure import stats
from infold.phrasing import counted
from infold.policy import prices
from infold.serve.dashboard import decisions, details, lookup, pages, sums, words
from infold.serve.dashboard.downloads import DOWNLOADS, Download
from infold.serve.dashboard.visit import PERIODS, Visit
from infold.settings import Settings
from infold.store import browsing, open_store
from infold.wire.model import digest

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_STATIC = {"style.css": "text/css", "live.js": "text/javascript", "icon.svg": "image/svg+xml"}
_PAGES = {
    "": pages.overview,
    "conversations": pages.conversations,
    "results": pages.results,
    "inspect": details.inspect,
}
# These templates do not update themselves: a stored text never changes, and finding it again would be a scan.
_STILL = ("result", "checkpoint", "search")
_CARRIED = ("key", "days", "project", "unit")  # From each page to the next.


@dataclass(frozen=True)
class _Address:
    """Where the visitor is. Links are relative, so that a /t/TOKEN or a reverse proxy's prefix stays in them."""

    page: str
    query: dict[str, str]

    @property
    def root(self) -> str:
        return "../" * self.page.count("/") or "./"

    @property
    def carried(self) -> dict[str, str]:
        return {name: self.query[name] for name in _CARRIED if name in self.query}

    def url(self, to: str | None = None, **changes: object) -> str:
        """With no `to`, this page with all its parameters. A change to None drops one."""
        kept = self.carried
        if to is None:
            to = self.page if self.page in _PAGES else ""
            kept = self.query
        given = {name: value for name, value in {**kept, **changes}.items() if value is not None}
        return f"{self.root}{to}?{urlencode(given, errors='replace')}".removesuffix("?")


class Site:
    def __init__(self, settings: Settings) -> None:
        self._store = open_store(settings)  # A connection of its own, so that no request waits behind a page.
        self._ledger = sums.Ledger(prices.chosen(settings.prices))
        self._for_every_page = {
            "team": bool(settings.tokens),
            "has_own_prices": bool(settings.prices),
            "totals_of": partial(stats.totals, price_of=self._ledger.price_of),
        }

    def close(self) -> None:
        self._store.close()

    def answer(self, page: str, query: dict[str, str], tenant: str | None, seen: str) -> web.Response:
        """`tenant` is None for a caller who showed no secret. `seen` is the version that an open page shows."""
        if page in _STATIC:
            return _response((files(__package__) / "static" / page).read_bytes(), _STATIC[page])
        address = _Address(page, query)
        if tenant is None:
            return self._render(address, None, "locked", {}, 403)
        visit = Visit(replace(self._store, tenant=tenant), query, self._ledger)
        try:
            if page in DOWNLOADS:
                return _attachment(DOWNLOADS[page](visit))
            return self._page(address, visit, seen)
        except InfoldError as error:
            # An open page keeps asking while it has a version, so it comes back when the store does.
            version = "retry" if isinstance(error, StoreError) else ""
            return self._render(address, tenant, "problem", {"problem": str(error), "version": version}, _status(error))

    def _page(self, address: _Address, visit: Visit, seen: str) -> web.Response:
        if address.page not in _PAGES:
            raise lookup.NotFound("the dashboard has no such page")
        tenant = visit.store.tenant
        version = f'"{digest(tenant, browsing.version(visit.store), str(date.today()))}"'
        if version == seen:
            return web.Response(status=304, headers=_HEADERS)
        template, values = _PAGES[address.page](visit)
        values["period_name"] = visit.period_name
        if template not in _STILL:
            values["version"] = version
        return self._render(address, tenant, template, values, 200)

    def _render(
        self, address: _Address, tenant: str | None, template: str, values: dict[str, Any], status: int
    ) -> web.Response:
        common = {
            "url": address.url,
            "root": address.root,
            "here": address.page,
            "query": address.query,
            "carried": address.carried,
            "tenant": tenant,
            "version": "",
        }
        html = _TEMPLATES.get_template(f"{template}.html").render(self._for_every_page | common | values)
        return _response(html.encode(), "text/html", status)


def _environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: words.visible(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"words": words, "PERIODS": PERIODS, "VIEWS": decisions.VIEWS, "REST": stats.REST}
    templates.filters |= {"n": "{:,}".format, "counted": counted}
    return templates


_TEMPLATES = _environment()


def _status(error: InfoldError) -> int:
    if isinstance(error, StoreError):
        return 503
    return 404 if isinstance(error, lookup.NotFound) else 400


def _attachment(download: Download) -> web.Response:
    response = _response(download.text.encode(errors="surrogatepass"), download.kind)
    response.headers["Content-Disposition"] = f'attachment; filename="{download.name}"'
    return response


def _response(body: bytes, kind: str, status: int = 200) -> web.Response:
    return web.Response(body=body, status=status, content_type=kind, charset="utf-8", headers=_HEADERS)
