"""The server's side of plugin.js: results in, views out, through the same engine as the proxy's."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from aiohttp import web

from infold import tokens
from infold.agents.summary import Summary
from infold.engine import Engine
from infold.serve.proxy import running
from infold.settings import Settings
from infold.wire import jsontext
from infold.wire.model import Call


class Told(msgspec.Struct):
    """One result and its call. At the start of a session, only `session`."""

    session: str = ""
    id: str = ""
    tool: str = ""
    input: dict[str, Any] = {}
    texts: list[str] = []
    words: str = ""
    can_unfold: bool = False


@asynccontextmanager
async def listening(settings: Settings, summary: Summary) -> AsyncIterator[str]:
    """Gives the URL for the plugin. Its path is a secret, so that no other user of the machine can fill the store."""
    path = f"/infold/hook/{secrets.token_urlsafe()}"

    async def handle(request: web.Request) -> web.Response:
        try:
            told = msgspec.convert(jsontext.loads(await request.read()), Told)
        except (ValueError, msgspec.ValidationError) as error:
            raise web.HTTPBadRequest(text=f"infold: not a result from the plugin: {error}") from None
        summary.heard = True
        summary.name_session(told.session)
        folded = await proxy.worker.run(lambda: [_fold(proxy.engine, told, text) for text in told.texts])
        for _, before, after in folded:
            summary.count_result(object(), before, after)  # The plugin tells of each result once.
        return web.json_response({"views": [view for view, _, _ in folded]})

    async def refuse(request: web.Request) -> web.Response:
        raise web.HTTPNotFound(text="infold: this listener serves the Claude Code plugin, and relays nothing")

    async with running(settings, routes=[web.post(path, handle), web.route("*", "/{other:(?s:.*)}", refuse)]) as proxy:
        yield proxy.url + path


def _fold(engine: Engine, told: Told, text: str) -> tuple[str, int, int]:
    call = Call(told.id, told.tool, told.input)
    view = engine.fold_result(text, call, told.can_unfold, told.words).text
    return (view, 0, 0) if view == text else (view, tokens.count(text), tokens.count(view))
