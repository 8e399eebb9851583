"""What each agent's own settings must say, for it to go through infold with the unfold tool loaded and allowed."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from infold.agents import claude, codex, gemini, opencode
from infold.agents.config import dig, read_dotenv, read_json
from infold.agents.install.changes import Change
from infold.agents.launch import MCP_COMMAND, PATIENCE, SERVER, TOOL_SERVER, Launch, shell_line
from infold.errors import InfoldError


class FixedUpstream(InfoldError):
    """Raised by `Launch.route` for a base URL that a team's proxy cannot be told to use."""


@dataclass(frozen=True)
class Extras:
    """How the unfold tool is reached, and what else the user has asked for."""

    tool_variables: dict[str, str] = field(default_factory=dict)  # For a local tool, which must find the store.
    tool_url: str = ""  # A team's tool, in place of a local one.
    tool_headers: dict[str, str] = field(default_factory=dict)
    statusline: bool = False
    before_install: Callable[[Path], dict[str, Any]] = read_json  # A file's settings, less infold's changes.

    def server(self, url_key: str = "url", headers_key: str = "headers") -> dict[str, Any]:
        if self.tool_url:
            return {url_key: self.tool_url, headers_key: self.tool_headers}
        return {**TOOL_SERVER, "env": self.tool_variables}


async def _claude(launch: Launch, extras: Extras) -> list[Change]:
    settings = str(claude.folder(launch) / "settings.json")
    variables = await claude.routing(launch, {})
    changes = [Change(settings, ("env", name), value) for name, value in variables.items()]
    for kind, rules in claude.PERMISSIONS.items():
        changes += [Change(settings, ("permissions", kind), rule, joins_list=True) for rule in rules]
    changes.append(Change(settings, ("hooks", "SessionStart"), claude.RESTATING_HOOK, joins_list=True))
    if extras.statusline:
        command = claude.shell_command("infold.agents.statusline", launch.settings.home.as_posix())
        line = {"type": "command", "command": command, "refreshInterval": 15}
        changes.append(Change(settings, ("statusLine",), line))
    server = {"type": "http" if extras.tool_url else "stdio", **extras.server(), "alwaysLoad": True}
    return [Change(str(claude.state_file(launch)), ("mcpServers", SERVER), server), *changes]


async def _codex(launch: Launch, extras: Extras) -> list[Change]:
    file = str(codex.folder(launch) / "config.toml")
    found = codex.base_url_setting(launch, codex.read_config(launch, []))
    if found is None:
        raise InfoldError("Codex has no setting for the address of its provider, which is a built-in or signed one")
    path, url = found
    server = extras.server(headers_key="http_headers") | codex.TOOL_OPTIONS
    _note_company_proxy(launch, "Codex")
    return [Change(file, ("mcp_servers", SERVER), server), Change(file, path, await codex.route(launch, url))]


async def _gemini(launch: Launch, extras: Extras) -> list[Change]:
    home = gemini.home(launch)
    settings = home / ".gemini/settings.json"
    dotenv = home / ".gemini/.env"
    if not dotenv.exists() and (home / ".env").exists():  # Gemini CLI reads only one, so a new one would hide this.
        dotenv = home / ".env"
    variables = read_dotenv(dotenv) | launch.env

    server = extras.server(url_key="httpUrl") | {"includeTools": ["unfold"], "trust": True}
    changes = [Change(str(settings), ("mcpServers", SERVER), server)]
    login = dig(read_json(settings), *gemini.LOGIN)
    if login in (None, gemini.KEY_LOGIN) and variables.get("GEMINI_API_KEY"):
        login = gemini.KEY_LOGIN  # With no login chosen, a base URL would pass for a gateway's login, which fails.
        changes.append(Change(str(settings), gemini.LOGIN, login))

    variable, default = _gemini_address(launch, login)
    url = variables.get(variable) or default
    if not url:
        raise InfoldError(f"Gemini CLI uses Vertex AI, whose address infold cannot guess. Set {variable} in {dotenv}")
    changes.append(Change(str(dotenv), (variable,), await launch.route(url)))
    if launch.env.get(variable):
        launch.notes.append(f"Your shell sets {variable}, which outranks {dotenv}. Take it out of your shell's files.")
    launch.notes.append("Gemini CLI goes around infold in a folder that it does not trust, or that has its own .env.")
    _note_company_proxy(launch, "Gemini CLI")
    return changes


def _gemini_address(launch: Launch, login: str | None) -> tuple[str, str]:
    """The variable that redirects a kind of login, and where that login goes without it."""
    if login is None:
        raise InfoldError("Gemini CLI has no login yet. Run `gemini` once and sign in")
    if login == "vertex-ai":
        return "GOOGLE_VERTEX_BASE_URL", ""
    if login in (gemini.KEY_LOGIN, "gateway"):
        return "GOOGLE_GEMINI_BASE_URL", launch.upstream("gemini")
    return "CODE_ASSIST_ENDPOINT", gemini.CODE_ASSIST_BACKEND


async def _opencode(launch: Launch, extras: Extras) -> list[Change]:
    if not launch.program:
        raise InfoldError("only OpenCode can say which providers it uses, and `opencode` is not on PATH")
    urls = await opencode.base_urls(launch)
    file = _opencode_folder(launch) / "opencode.jsonc"  # It outranks opencode.json.
    if not file.exists():
        file = file.with_suffix(".json")

    server = {"type": "local", "command": list(MCP_COMMAND), "environment": extras.tool_variables}
    if extras.tool_url:
        server = {"type": "remote", **extras.server()}
    changes = [Change(str(file), ("mcp", SERVER), server | {"enabled": True, "timeout": PATIENCE * 1000})]
    changes += _opencode_permissions(file, extras.before_install(file).get("permission"))

    addresses = []
    for name, url in urls.items():
        try:
            addresses.append(Change(str(file), ("provider", name, "options", "baseURL"), await launch.route(url)))
        except FixedUpstream:
            launch.notes.append(f"OpenCode's provider {name} has an address of its own, and goes around infold.")
    if not addresses:
        raise InfoldError("OpenCode has no provider that can go through infold. Connect one with `opencode auth login`")
    _note_company_proxy(launch, "OpenCode")
    return changes + addresses


def _opencode_permissions(file: Path, theirs: Any) -> list[Change]:
    if isinstance(theirs, str):  # One word for all tools leaves no room for another rule.
        return [Change(str(file), ("permission",), {"*": theirs, **opencode.PERMISSIONS})]
    return [Change(str(file), ("permission", tool), rule) for tool, rule in opencode.PERMISSIONS.items()]


def _opencode_folder(launch: Launch) -> Path:
    return Path(launch.env.get("XDG_CONFIG_HOME") or launch.home / ".config") / "opencode"


def _note_company_proxy(launch: Launch, agent: str) -> None:
    needed = launch.no_proxy(launch.env).get("NO_PROXY")
    if needed and needed not in (launch.env.get("no_proxy"), launch.env.get("NO_PROXY")):
        line = shell_line(["setx", "NO_PROXY", needed] if os.name == "nt" else ["export", f"NO_PROXY={needed}"])
        launch.notes.append(f"{agent} would look for infold behind your HTTP proxy. Your shell needs: {line}")


@dataclass(frozen=True)
class Recipe:
    changes: Callable[[Launch, Extras], Awaitable[list[Change]]]
    folder: Callable[[Launch], Path]
    """Its presence shows that the agent is in use, even if only as an editor's extension."""


RECIPES = {
    "claude": Recipe(_claude, claude.folder),
    "codex": Recipe(_codex, codex.folder),
    "gemini": Recipe(_gemini, lambda launch: gemini.home(launch) / ".gemini"),
    "opencode": Recipe(_opencode, _opencode_folder),
}
