"""Checks what a wrapped run and an install depend on. No provider is called."""

import asyncio
import os
import shutil
import stat
from collections.abc import AsyncIterator, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from infold import settings
from infold.agents import claude, round_trip
from infold.agents.catalogue import AGENTS, Agent, with_own
from infold.agents.finding import Finding
from infold.agents.install import addresses, checks, journal
from infold.agents.launch import Launch, host_of, origin_and_rest, shell_line
from infold.errors import InfoldError
from infold.settings import Settings
from infold.store import open_store


async def examine() -> AsyncIterator[Finding]:
    try:
        chosen = settings.for_agents()
        installed = journal.load()
        agents = with_own(chosen.agents)
    except InfoldError as error:
        yield Finding("fail", "settings", str(error), "Correct or remove that value, then run this again")
        return
    for finding in _settings(chosen):
        yield finding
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
        async for finding in round_trip.examine(Path(scratch, "state")):
            yield finding


def _settings(chosen: Settings) -> Iterator[Finding]:
    """Also names what looks like a setting, but is not read."""
    file = settings.config_file()
    source = f"settings file {file}" if file.exists() else f"no {file.name}"
    yield Finding("ok", "settings", f"mode {chosen.mode}, home folder {chosen.home}, {source}")
    from_notepad = Path(f"{file}.txt")
    if from_notepad.exists() and not file.exists():
        yield Finding("note", "settings", f"{from_notepad} is not read", f"Rename it to {file.name}")
    for variable in os.environ:
        # INFOLD_TOKEN is a client's access token, and no slip for INFOLD_TOKENS.
        if variable.startswith("INFOLD_") and variable != "INFOLD_TOKEN" and (near := settings.nearest(variable)):
            meant = f"INFOLD_{near.upper()}"
            if meant != variable:
                yield Finding("note", "settings", f"{variable} is not read", f"Rename it to {meant}")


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
    origins: list[str] = []

    async def route(url: str) -> str:
        origin, _ = origin_and_rest(url, installed)
        if origin not in origins:
            origins.append(origin)
        return "http://127.0.0.1"

    launch = Launch(program, [], dict(os.environ), Path.cwd(), chosen, scratch, route, installed=installed)
    launch.private_route = route
    try:
        version = await launch.version()
        if not version:
            return [Finding("fail", name, f"`{program} --version` gives no version", agent.package)]
        await agent.prepare(launch)
    except InfoldError as error:
        cause, _, fix = str(error).partition(". ")
        return [Finding("fail", name, cause, fix or f"Mend that, and check that `{name}` starts by itself")]
    hosts = ", ".join(map(host_of, origins)) or "nothing"
    found = [Finding("ok", name, f"{'.'.join(map(str, version))}, can go through infold to {hosts}")]
    for origin in filter(addresses.is_dead, origins):
        says = f"its base URL is {host_of(origin)}, where nothing listens"
        fix = "Start what belongs there, or take that URL out of the agent's settings and environment"
        # An agent with several providers may well have a local model that is switched off.
        found.append(Finding("fail" if len(origins) == 1 else "note", name, says, fix))
    if name == "claude" and version < claude.HOOK_SINCE:
        found.append(Finding("note", name, "too old for --via hook", "claude update"))
    return found + [Finding("note", name, note) for note in launch.notes]
