"""One wrapped run: private listeners on free ports, the agent between them and its providers, then a summary."""

import logging
import os
import secrets
import shutil
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from infold.agents import claude, hook, process
from infold.agents.catalogue import AGENTS, ANY_COMMAND, CLAUDE_BY_HOOK, Agent, with_own
from infold.agents.install import journal
from infold.agents.launch import Launch, origin_and_rest, program_name, shell_line
from infold.agents.sessions import Sessions
from infold.agents.summary import Summary
from infold.engine.events import Observer
from infold.engine.faults import Faults
from infold.errors import InfoldError
from infold.policy import prices
from infold.serve.proxy import running
from infold.settings import Settings, config_file
from infold.store import open_store


@dataclass(frozen=True)
class Surroundings:
    """Where a run takes place. By default that is this process's folder and environment."""

    cwd: Path = field(default_factory=Path.cwd)
    env: Mapping[str, str] = field(default_factory=lambda: os.environ)
    config: Path | None = None
    """The settings file for the unfold tool, in place of the user's."""
    meter: Callable[[str], Awaitable[str]] | None = None
    """Starts a listener in front of an origin, and gives its URL. Requests reach their provider through it.

    With no origin, it sends each login to its own backend.
    """
    folds: bool = True
    """If not, the agent talks straight to the meter, and gets nothing of infold's."""


async def wrap(command: Sequence[str], settings: Settings, by_hook: bool = False, flags: Sequence[str] = ()) -> int:
    """The agent's exit code, or minus the signal that ended it. `flags` are infold's own, to repeat on resuming."""
    agent, program = find(command[0], by_hook, settings.agents)
    summary = Summary(prices.chosen(settings.prices))
    logging.getLogger().addHandler(summary)
    try:
        async with prepared(agent, program, command[1:], settings, summary) as launch:
            _say(launch.notes)
            status = await process.run([launch.program, *launch.args], launch.env)
        if settings.keep_warm:
            with Faults().contained("store"), closing(open_store(settings)) as store:
                summary.add_keep_warm_calls(store)
    finally:
        logging.getLogger().removeHandler(summary)
    lines = summary.lines()
    if not summary.heard:
        lines += [f"No request arrived: {agent.silence}.", *launch.notes]
    elif agent.resume:
        resume = shell_line(["infold", "wrap", command[0], *flags, "--", *agent.resume(command[1:], summary.session)])
        if not by_hook:
            lines.append("Resuming without infold rewrites the prompt cache once, and may lose the model's thinking.")
        lines.append(f"Resume with: {resume}")
    _say(lines)
    return status


@asynccontextmanager
async def prepared(
    agent: Agent,
    program: str,
    args: Sequence[str],
    settings: Settings,
    summary: Summary,
    around: Surroundings | None = None,
) -> AsyncIterator[Launch]:
    """The agent's command and environment, while the listeners that they name are up."""
    around = around or Surroundings()
    by_hook = agent is CLAUDE_BY_HOOK
    folds_by_proxy = around.folds and not by_hook
    # Whatever is set for a shared proxy, these listeners are this run's alone.
    settings = replace(settings, host="127.0.0.1", port=0, tokens=(), project=settings.project or around.cwd.name)
    installed = journal.load()  # A run goes past the installed service, or it would be folded twice.
    if installed.remote and _name_of(agent) in installed.agents:
        raise InfoldError("this agent is installed with a team's proxy, so start it without `infold wrap`")
    async with AsyncExitStack() as stack:
        observers: list[Observer] = [summary, Sessions(settings)]
        listeners = _Listeners(stack, settings, observers, installed.upstreams, around.meter, folds_by_proxy)
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="infold-", ignore_cleanup_errors=True)))
        env = _environment(settings, around)
        launch = Launch(program, list(args), env, around.cwd, settings, scratch, listeners.route)
        launch.routes_only = not folds_by_proxy
        launch.installed = installed.upstreams
        if folds_by_proxy and not around.meter:
            launch.private_route = listeners.private_route
        if by_hook:
            listener = hook.listening(settings, summary, claude.folder(launch))
            launch.env["INFOLD_HOOK_URL"] = await stack.enter_async_context(listener)
        if by_hook and around.meter:  # The hook changes no base URL by itself, so requests would miss the meter.
            await AGENTS["claude"].prepare(launch)
        await agent.prepare(launch)
        yield launch


@dataclass
class _Listeners:
    """One for each origin that the agent talks to. They are closed with `stack`."""

    stack: AsyncExitStack
    settings: Settings
    observers: Sequence[Observer]
    installed: Mapping[str, str]
    meter: Callable[[str], Awaitable[str]] | None
    folds: bool
    urls: dict[str, str] = field(default_factory=dict)

    async def route(self, url: str) -> str:
        origin, rest = origin_and_rest(url, self.installed)
        if origin not in self.urls:
            self.urls[origin] = await self._listen(origin)
        return self.urls[origin] + rest

    async def private_route(self, url: str) -> str:
        """Any user of the machine can reach a port on loopback, so this listener asks for a secret in the path."""
        origin, rest = origin_and_rest(url, self.installed)
        token = secrets.token_hex(16)
        settings = replace(only_to(origin, self.settings), tokens=((self.settings.tenant, token),))
        proxy = await self.stack.enter_async_context(running(settings, self.observers))
        return f"{proxy.url}/t/{token}{rest}"

    async def _listen(self, origin: str) -> str:
        upstream = await self.meter(origin) if self.meter else origin
        if not self.folds:
            return upstream
        settings = only_to(upstream, self.settings) if upstream else self.settings
        proxy = await self.stack.enter_async_context(running(settings, self.observers))
        return proxy.url


def _environment(settings: Settings, around: Surroundings) -> dict[str, str]:
    env = {**around.env, "INFOLD_HOME": str(settings.home), **Launch.no_proxy(around.env)}
    file = around.config or config_file()
    if file.is_file():  # Or the unfold tool would look for it in that home, and miss the store.
        env["INFOLD_CONFIG"] = str(file)
    return env


def _name_of(agent: Agent) -> str | None:
    if agent is CLAUDE_BY_HOOK:
        return "claude"
    return next((name for name, known in AGENTS.items() if known is agent), None)


def only_to(origin: str, settings: Settings) -> Settings:
    return replace(settings, upstream=origin, anthropic_upstream=None, openai_upstream=None, gemini_upstream=None)


def find(name: str, by_hook: bool, own: Mapping[str, Any] | None = None) -> tuple[Agent, str]:
    """`own` is the `agents` setting."""
    known = with_own(own or {})
    agent = known.get(program_name(name), ANY_COMMAND)
    if by_hook and agent is not AGENTS["claude"]:
        raise InfoldError("--via hook works only with claude")
    program = shutil.which(name)
    if program is None:
        raise InfoldError(f"there is no program {name!r} to run. {_advice(name, agent, known)}")
    return CLAUDE_BY_HOOK if by_hook else agent, program


def _advice(missing: str, agent: Agent, known: Mapping[str, Agent]) -> str:
    if agent.package:
        return f"Install it with `{agent.package}`"
    if Path(missing).is_file():
        return f"To run that file, name its interpreter too, as in `python {missing}`"
    if missing.partition(" ")[0] in known.keys() - {missing}:
        return "Leave out the quotes around the agent and its arguments"
    return f"The known agents are {', '.join(known)}"


def _say(lines: Iterable[str]) -> None:
    """On standard error, since the agent's output may be piped. The terminal may be gone by now."""
    with suppress(OSError):
        for line in lines:
            print(f"infold: {line}", file=sys.stderr, flush=True)
