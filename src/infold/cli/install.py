"""`infold install`."""

import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from infold.cli import options
from infold.cli.options import Yes, count, option, switch
from infold.errors import InfoldError

if TYPE_CHECKING:
    from infold.agents.install.addresses import Remote

Agents = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="AGENT",
        help="`claude`, `codex`, `gemini` or `opencode`. Default: all that apply.",
        autocompletion=lambda: ["claude", "codex", "gemini", "opencode"],
    ),
]


def command(
    agents: Agents = None,
    yes: Yes = False,
    service: Annotated[
        bool | None, switch("--service/--no-service", "Without one, you run `infold service` yourself.")
    ] = None,
    port: Annotated[int | None, count("The first port to try. Default: 8378.", high=65535)] = None,
    statusline: Annotated[bool, switch("--statusline", "Make `infold statusline` Claude Code's status line.")] = False,
    remote: Annotated[
        str | None, option("Use a team's proxy. The access token comes from INFOLD_TOKEN, or is asked for.", "URL")
    ] = None,
    mode: options.AgentMode = None,
    context_budget: options.ContextBudget = None,
    exclude_tools: options.ExcludeTools = None,
    keep_warm: options.KeepWarm = None,
) -> None:
    """Make your agents and their editor extensions go through infold from now on. Shows each change first."""
    import asyncio

    from infold.agents.install import installing, journal, planning, wording
    from infold.agents.install.addresses import FIRST_PORT

    given = {"mode": mode, "context_budget": context_budget, "exclude_tools": exclude_tools, "keep_warm": keep_warm}
    flags = {name: value for name, value in given.items() if value}
    if remote and (flags or port or statusline or service):
        raise InfoldError("with --remote there is no local proxy, so only --yes can go with it")
    wishes = planning.Wishes(agents or (), flags, service, port or FIRST_PORT, _remote(remote), statusline)
    installed = journal.load()
    plan = asyncio.run(planning.plan(wishes, installed))
    installing.check_possible(plan)

    lines = list(wording.of_changes(plan.news))
    if not installing.service_is_current(plan, installed):
        lines[:0] = wording.of_service(plan.service)
    if lines:
        confirm([*lines, *plan.notes], yes)
    else:
        print(*plan.notes, "Nothing needs to change.", sep="\n")
    installing.install(plan, installed)
    print(f"Installed for {', '.join(plan.changes)}. Restart any that are running. `infold uninstall` takes it back.")
    if not plan.remote and not plan.service.manager:
        print("They can reach their provider only while `infold service` runs.")


def confirm(lines: Iterable[str], yes: bool) -> None:
    from infold.cli.common import require_consent

    print(*lines, sep="\n", flush=True)
    if not yes:
        require_consent("Go ahead?", to="go ahead", otherwise="nothing was changed")


def _remote(url: str | None) -> "Remote | None":
    from infold.agents.install.addresses import Remote
    from infold.cli.common import can_ask

    if url is None:
        return None
    if not re.fullmatch(r"https?://[^\s?#@]+", url.strip()):
        raise InfoldError("--remote: expected a URL such as https://infold.example")
    url, _, token = url.strip().rstrip("/").partition("/t/")
    token = token or os.environ.get("INFOLD_TOKEN", "").strip()
    if not token and can_ask():
        token = typer.prompt("Access token", hide_input=True).strip()
    if ":" in token:
        raise InfoldError("the access token has a colon. Of the server's NAME:TOKEN, give only what follows it")
    if not re.fullmatch(r"[A-Za-z0-9_.~-]{16,}", token):
        raise InfoldError("--remote needs an access token of 16 or more characters. Set INFOLD_TOKEN to it")
    return Remote(url, token)
