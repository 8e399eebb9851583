"""Turns a request for a page into a response. Runs on the dashboard's one thread.

Stored text stays text twice over: templates escape every value, and the policy lets no inline script or style run.
"""

from dataclasses import replace
from datetime import date
from functools import partial
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

import jinja2
from aiohttp import web

from infold.errors import InfoldError, StoreError
from infold.measure import stats
from infold.measure.stats import exports
from infold.phrasing import counted
from infold.policy.ledger import OVERFULL
from infold.serve.dashboard import lookup, pages, sums, words
from infold.serve.dashboard.pages import Visit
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
_PAGES = {"": pages.overview, "conversations": pages.conversations, "results": pages.results, "inspect": pages.inspect}
_CARRIED = ("key", "days", "project", "unit")  # From each page to the next.


class Site:
    def __init__(self, settings: Settings) -> None:
        self._store = open_store(settings)  # A connection of its own, so that no request waits behind a page.
        self._ledger, self._team = sums.Ledger(), bool(settings.tokens)
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            finalize=lambda value: words.visible(value) if type(value) is str else value,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.globals |= {"words": words, "stats": stats, "PERIODS": pages.PERIODS, "OVERFULL": OVERFULL}
        self._templates.filters |= {"n": "{:,}".format, "counted": counted}

    def close(self) -> None:
        self._store.close()

    def answer(self, page: str, query: dict[str, str], tenant: str | None, seen: str) -> web.Response:
        """`tenant` is None for a caller who showed no secret. `seen` is the version that an open page shows."""
        if page in _STATIC:
            return _response((files(__package__) / "static" / page).read_bytes(), _STATIC[page])
        render = partial(self._render, page, query, tenant)
        if tenant is None:
            return render("locked", {}, 403)
        visit = Visit(replace(self._store, tenant=tenant), query, self._ledger)
        try:
            if page in ("export.csv", "original.txt", "view.txt"):
                return _download(page, visit)
            if page not in _PAGES:
                raise lookup.NotFound("the dashboard has no such page")
            version = f'"{digest(tenant, browsing.version(visit.store), str(date.today()))}"'
            if version == seen:
                return web.Response(status=304, headers=_HEADERS)
            template, values = _PAGES[page](visit)
            # A stored text never changes, and finding it again would be a scan.
            return render(template, values | {"version": "" if template == "result" else version}, 200)
        except InfoldError as error:
            status = 503 if isinstance(error, StoreError) else 404 if isinstance(error, lookup.NotFound) else 400
            return render("problem", {"problem": str(error), "version": "retry" * (status == 503)}, status)

    def _render(
        self, page: str, query: dict[str, str], tenant: str | None, template: str, values: dict[str, Any], status: int
    ) -> web.Response:
        carried = {name: query[name] for name in _CARRIED if name in query}

        def url(to: str | None = None, **changes: object) -> str:
            """With no `to`, this page with all its parameters. A change to None drops one."""
            given = {n: v for n, v in {**(query if to is None else carried), **changes}.items() if v is not None}
            to = page * (page in _PAGES) if to is None else to
            return f"{root}{to}?{urlencode(given, errors='replace')}".removesuffix("?")

        root = "../" * page.count("/") or "./"
        common = {"url": url, "root": root, "here": page, "query": query, "carried": carried, "tenant": tenant}
        html = self._templates.get_template(f"{template}.html").render(
            {"version": "", "team": self._team} | common | values
        )
        return _response(html.encode(), "text/html", status)


def _download(name: str, visit: Visit) -> web.Response:
    text: str | None = None
    if name == "export.csv":
        text = exports.as_csv(visit.period().report)
    elif isinstance(found := visit.found(), lookup.Result):
        choice = pages.chosen(found, visit)
        text = found.original if name == "original.txt" else choice.view if choice else None
    if text is None:
        raise lookup.NotFound("that text is not in the store")
    response = _response(text.encode(errors="surrogatepass"), "text/csv" if name == "export.csv" else "text/plain")
    response.headers["Content-Disposition"] = f'attachment; filename="infold-{name}"'
    return response


def _response(body: bytes, kind: str, status: int = 200) -> web.Response:
    return web.Response(body=body, status=status, content_type=kind, charset="utf-8", headers=_HEADERS)
