"""Checks what a wrapped run depends on. Nothing leaves the machine: the only upstream is a stand-in started here."""

import asyncio
import json
import os
import shutil
import stat
from collections.abc import AsyncIterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp

from infold import markers, settings
from infold.agents import claude
from infold.agents.catalogue import AGENTS, Agent, with_own
from infold.agents.finding import Finding
from infold.agents.install import checks, journal
from infold.agents.launch import MCP_COMMAND, PATIENCE, Launch, host_of, origin_and_rest, shell_line
from infold.errors import InfoldError
from infold.library import unfold_tool
from infold.serve.proxy import running
from infold.serve.standin import standing_in
from infold.settings import Settings
from infold.store import open_store

_SAMPLE = "\n".join(f"2026-01-01 12:{n // 60:02}:{n % 60:02} INFO served request {n} in {n % 9} ms" for n in range(300))
_KEY = "not-a-key"
_REINSTALL = "Install infold again, in an environment of its own"


async def examine() -> AsyncIterator[Finding]:
    try:
        chosen = settings.for_agents()
        installed = journal.load()
        agents = with_own(chosen.agents)
    except InfoldError as error:
        yield Finding("fail", "settings", str(error), "Correct or remove that value, then run this again")
        return
    yield Finding("ok", "settings", f"mode {chosen.mode}, state in {chosen.home}")
    yield _store(chosen)
    for finding in await asyncio.to_thread(list, checks.examine(installed)):
        yield finding
    with TemporaryDirectory(prefix="infold-", ignore_cleanup_errors=True) as scratch:
        programs = {name: program for name in agents if (program := shutil.which(name))}
        for name, program in programs.items():
            for finding in await _agent(name, agents[name], program, chosen, Path(scratch), installed.upstreams):
                yield finding
        if not programs:
            yield Finding("note", "agents", f"none of {', '.join(agents)} is on PATH", AGENTS["claude"].package)
        # A store of its own keeps the sample out of the user's ledger.
        async for finding in _round_trip(Path(scratch, "state")):
            yield finding


def _store(chosen: Settings) -> Finding:
    try:
        with closing(open_store(chosen)) as store:
            with store.database.transaction(write=True) as run:
                run("UPDATE meta SET value = value WHERE key = 'generation'", ())
            size = store.database.size()
    except InfoldError as error:
        local = "Set INFOLD_HOME to a folder that you can write, or move a damaged store away"
        return Finding("fail", "store", str(error), "Check INFOLD_STORE and its server" if chosen.store else local)
    for path in chosen.home.glob("store.db*") if os.name == "posix" else ():
        if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
            fix = shell_line(["chmod", "-R", "go-rwx", str(chosen.home)])
            return Finding("fail", "store", f"{path} holds tool results, and is open to other users", fix)
    return Finding("ok", "store", f"can be written, {size / 1e6:,.0f} of {chosen.store_mb:,.0f} MB used")


async def _agent(
    name: str, agent: Agent, program: str, chosen: Settings, scratch: Path, installed: dict[str, str]
) -> list[Finding]:
    """Prepares a run as `infold wrap` would, but only notes where its requests would go."""
    hosts: dict[str, None] = {}

    async def route(url: str) -> str:
        hosts[host_of(origin_and_rest(url, installed)[0])] = None
        return "http://127.0.0.1"

    launch = Launch(program, [], dict(os.environ), Path.cwd(), chosen, scratch, route, installed=installed)
    try:
        version = await launch.version()
        if not version:
            return [Finding("fail", name, f"`{program} --version` gives no version", agent.package)]
        await agent.prepare(launch)
    except InfoldError as error:
        cause, _, fix = str(error).partition(". ")
        return [Finding("fail", name, cause, fix or f"Mend that, and check that `{name}` starts by itself")]
    found = [
        Finding("ok", name, f"{'.'.join(map(str, version))}, goes through infold to {', '.join(hosts) or 'nothing'}")
    ]
    if name == "claude" and version < claude.HOOK_SINCE:
        found.append(Finding("note", name, "too old for --via hook", "claude update"))
    return found + [Finding("note", name, note) for note in launch.notes]


async def _round_trip(home: Path) -> AsyncIterator[Finding]:
    try:
        view, key = await _through_proxy(home)
    except (InfoldError, aiohttp.ClientError, OSError) as error:
        fix = "Let Python listen on and connect to 127.0.0.1"
        yield Finding("fail", "routing", str(error) or type(error).__name__, fix)
        return
    if key != _KEY:
        yield Finding("fail", "routing", "a request went through, but its key did not arrive", _REINSTALL)
        return
    if not (ids := markers.ids_in(view)) or len(view) >= len(_SAMPLE):
        yield Finding("fail", "routing", "a request went through, but its log was not folded", _REINSTALL)
        return
    yield Finding("ok", "routing", f"a log reached a stand-in provider folded to {len(view) / len(_SAMPLE):.0%}")
    yield await _unfold(home, ids[0])


async def _through_proxy(home: Path) -> tuple[str, str | None]:
    """The sample and the key, as the provider received them."""
    messages = [
        {"role": "user", "content": "Run the server."},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "1", "name": "bash", "input": {"command": "serve"}}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": _SAMPLE}]},
    ]
    request = {"model": "claude-doctor", "max_tokens": 1, "tools": [unfold_tool()], "messages": messages}
    async with (
        standing_in() as provider,
        running(Settings(home=home, port=0, upstream=provider.url)) as proxy,
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=PATIENCE)) as session,
    ):
        ways = proxy.upstreams.by_provider
        ways["anthropic"] = replace(ways["anthropic"], proxy=None)  # A company's proxy cannot reach the stand-in.
        reply = await session.post(f"{proxy.url}/v1/messages", json=request, headers={"x-api-key": _KEY})
        if reply.status != 200:
            raise InfoldError(f"the proxy answered {reply.status}: {(await reply.text())[:300]}")
    return str(json.loads(provider.received[-1])["messages"][-1]["content"][0]["content"]), provider.key


async def _unfold(home: Path, id: str) -> Finding:
    """Starts the MCP server by the very command that agents are given."""
    from mcp import Client, StdioServerParameters

    env = {name: value for name, value in os.environ.items() if not name.startswith("INFOLD_")}
    server = StdioServerParameters(
        command=MCP_COMMAND[0], args=list(MCP_COMMAND[1:]), env=env | {"INFOLD_HOME": str(home)}
    )
    try:
        async with Client(server, read_timeout_seconds=PATIENCE) as client:
            result = await client.call_tool("unfold", {"id": id, "lines": "100-200"})
        text = "".join(getattr(part, "text", "") for part in result.content)
    except Exception as error:  # noqa: BLE001 (the SDK wraps any fault of the server's in exception groups)
        text = repr(error)
    if "\n".join(_SAMPLE.split("\n")[99:200]) in text:
        return Finding("ok", "unfold", "the MCP server gave the original back")
    return Finding(
        "fail", "unfold", f"`{shell_line(MCP_COMMAND)}` did not give the original back: {text[:200]}", _REINSTALL
    )
