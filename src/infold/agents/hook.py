"""The server's side of plugin.js: results in, views out, through the same engine as the proxy's."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import web

from infold import markers, tokens
from infold.agents import hook_ledger, statusline
from infold.agents.sessions import Sessions
from infold.agents.summary import Summary
from infold.engine import Engine
from infold.policy.ledger import Act
from infold.serve.proxy import running
from infold.settings import Settings
from infold.wire import jsontext
from infold.wire.model import Call

_LOOK_EVERY = 1.0  # Seconds between two looks at the transcripts.
_REST = 30  # A long transcript is slow to read, so each reading is followed by a rest this many times as long.


class Told(msgspec.Struct):
    """One result and its call. At the start of a session, only `session`."""

    session: str = ""
    id: str = ""
    tool: str = ""
    input: dict[str, Any] = {}
    texts: list[str] = []
    words: str = ""
    can_unfold: bool = False


class _Run:
    """What the plugin has told of in one run of Claude Code, which may hold several sessions."""

    def __init__(self, summary: Summary) -> None:
        self._summary = summary
        self._began = time.time()
        self._sessions: set[str] = set()
        self._folds: dict[str, list[Act]] = {}
        self._sizes: dict[str, int] = {}  # Of each session's transcript, when it was last read.

    def views(self, engine: Engine, told: Told) -> list[str]:
        self._summary.heard = True
        self._summary.name_session(told.session)
        if statusline.is_session(told.session):
            self._sessions.add(told.session)
        return [self._view(engine, told, text) for text in told.texts]

    def _view(self, engine: Engine, told: Told, text: str) -> str:
        folded = engine.fold_result(text, Call(told.id, told.tool, told.input), told.can_unfold, told.words)
        if folded.text != text:
            before, after = tokens.count(text), tokens.count(folded.text)
            act = Act(told.id, markers.id_of(text), told.tool, folded.folders, before, after, folded.omits, "by hook")
            self._folds.setdefault(told.id, []).append(act)
            self._summary.count_result(object(), before, after)  # The plugin tells of each result once.
        return folded.text

    async def feed_status_line(self, engine: Engine, claude_folder: Path) -> None:
        """Runs until it is cancelled. The plugin hears of no reply, so only the transcript has their usage."""
        while True:
            began = time.monotonic()
            await asyncio.to_thread(self._write_notes, engine, claude_folder)
            await asyncio.sleep(max(_LOOK_EVERY, _REST * (time.monotonic() - began)))

    def _write_notes(self, engine: Engine, claude_folder: Path) -> None:
        with engine.faults.contained("ledger"):
            for session in self._sessions.copy():  # Copies, since a worker thread adds to these.
                paths = hook_ledger.transcripts_of(session, claude_folder)
                size = sum(path.stat().st_size for path in paths)
                if size != self._sizes.get(session, 0):
                    self._sizes[session] = size
                    rows = hook_ledger.rows_in(engine.store, paths, self._folds.copy(), engine.settings.project)
                    Sessions(engine.settings).start_over(session, rows)

    def write_ledger(self, engine: Engine, claude_folder: Path) -> None:
        paths = [path for session in self._sessions for path in hook_ledger.transcripts_of(session, claude_folder)]
        with engine.faults.contained("ledger"):
            rows = hook_ledger.record(engine.store, paths, self._folds, self._began, engine.settings.project)
            self._summary.add_rows(rows)


@asynccontextmanager
async def listening(settings: Settings, summary: Summary, claude_folder: Path) -> AsyncIterator[str]:
    """Gives the URL for the plugin. Its path is a secret, so that no other user of the machine can fill the store."""
    path = f"/infold/hook/{secrets.token_urlsafe()}"
    run = _Run(summary)

    async def handle(request: web.Request) -> web.Response:
        try:
            told = msgspec.convert(jsontext.loads(await request.read()), Told)
        except (ValueError, msgspec.ValidationError) as error:
            raise web.HTTPBadRequest(text=f"infold: not a result from the plugin: {error}") from None
        return web.json_response({"views": await proxy.worker.run(lambda: run.views(proxy.engine, told))})

    async def refuse(request: web.Request) -> web.Response:
        raise web.HTTPNotFound(text="infold: this listener serves the Claude Code plugin, and relays nothing")

    async with running(settings, routes=[web.post(path, handle), web.route("*", "/{other:(?s:.*)}", refuse)]) as proxy:
        feeding = asyncio.create_task(run.feed_status_line(proxy.engine, claude_folder))
        try:
            yield proxy.url + path
        finally:
            feeding.cancel()
        await asyncio.to_thread(run.write_ledger, proxy.engine, claude_folder)
