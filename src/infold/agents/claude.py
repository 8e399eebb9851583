"""Claude Code, by proxy or by a plugin that folds each result before it enters the transcript."""

import shlex
from functools import reduce
from pathlib import Path
from typing import Any

from infold.agents.config import dig, merged, parse_json, read_json, split_option
from infold.agents.launch import MCP_COMMAND, PYTHON, SERVER, Launch
from infold.errors import InfoldError

HOOK_SINCE = (2, 1, 326)  # The first version on which plugin.js works.
_BY_HOOK = "Use `infold wrap claude --via hook`, which needs no proxy"


def shell_command(module: str, *arguments: str) -> str:
    """Claude Code runs hooks and the status line in a POSIX shell, on Windows too."""
    return shlex.join([Path(PYTHON[0]).as_posix(), *PYTHON[1:], module, *arguments])


PERMISSIONS = {
    "allow": [f"mcp__{SERVER}__unfold"],
    "deny": [f"mcp__{SERVER}__fold", f"mcp__{SERVER}__stats"],
}
RESTATING_HOOK = {
    "matcher": "compact",
    "hooks": [{"type": "command", "command": shell_command("infold.agents.restate")}],
}


def folder(launch: Launch) -> Path:
    return Path(launch.env.get("CLAUDE_CONFIG_DIR") or launch.home / ".claude")


def state_file(launch: Launch) -> Path:
    """It holds the user's MCP servers, and which folders are trusted."""
    return Path(launch.env.get("CLAUDE_CONFIG_DIR") or launch.home) / ".claude.json"


async def prepare(launch: Launch) -> None:
    theirs = _take_settings(launch)
    variables = await routing(launch, theirs)
    launch.env |= variables
    # An `env` entry in the user's settings outranks the environment, and only --settings outranks that.
    settings = merged(theirs, {"env": variables})
    if launch.routes_only:
        launch.args[:0] = ["--settings", launch.write("settings.json", settings)]
    else:
        _equip(launch, settings)


async def routing(launch: Launch, given: dict[str, Any]) -> dict[str, str]:
    """The variables that send Claude Code through infold. `given` is what its --settings holds."""
    env = launch.env | _saved_env(launch, given)
    variable, url = _base_url(launch, env)
    return {
        variable: await launch.route(url),
        # Some versions turn tool search off behind any base URL, and load every tool.
        "ENABLE_TOOL_SEARCH": env.get("ENABLE_TOOL_SEARCH", "true"),
        **launch.no_proxy(env),
    }


async def prepare_hook(launch: Launch) -> None:
    version = await launch.version()
    if version < HOOK_SINCE:
        raise InfoldError(
            f"--via hook needs Claude Code {'.'.join(map(str, HOOK_SINCE))} or later, and this is "
            f"{'.'.join(map(str, version)) or 'an unknown version'}. Run `claude update`, or leave out --via hook"
        )
    theirs = _take_settings(launch)
    plugin = launch.scratch / "plugin"  # A copy, since Claude Code writes type definitions into the folder.
    launch.write("plugin/.claude-plugin/plugin.json", {"name": SERVER, "description": "Folds tool results."})
    launch.write("plugin/hooks/hooks.json", {"modules": ["./plugin.js"]})
    (plugin / "hooks/plugin.js").write_bytes(Path(__file__).with_name("plugin.js").read_bytes())
    launch.args[:0] = ["--plugin-dir", str(plugin)]
    _equip(launch, merged(theirs, {"env": launch.no_proxy(launch.env | _saved_env(launch, theirs))}))


def _equip(launch: Launch, settings: dict[str, Any]) -> None:
    """Both routes give the unfold tool, and restate the user's instructions after a compaction."""
    ours = {"permissions": PERMISSIONS, "hooks": {"SessionStart": [RESTATING_HOOK]}}
    server = {"command": MCP_COMMAND[0], "args": MCP_COMMAND[1:], "alwaysLoad": True}
    # In this order, since --mcp-config takes every word up to the next option.
    launch.args[:0] = [
        *("--mcp-config", launch.write("mcp.json", {"mcpServers": {SERVER: server}})),
        *("--settings", launch.write("settings.json", merged(settings, ours))),
    ]


def _take_settings(launch: Launch) -> dict[str, Any]:
    """Claude Code heeds only the last --settings, so the user's is taken out, to be merged into infold's."""
    values, launch.args = split_option(launch.args, "--settings")
    if not values:
        return {}
    try:
        text = values[-1] if values[-1].lstrip().startswith("{") else (launch.cwd / values[-1]).read_text("utf-8-sig")
    except (OSError, ValueError) as error:
        raise InfoldError(f"--settings: cannot read {values[-1]}: {error}") from error
    settings = parse_json(text)
    if not settings and "".join(text.split()) not in ("", "{}"):
        raise InfoldError("--settings: expected a JSON object, or a file that holds one")
    return settings


def _saved_env(launch: Launch, given: dict[str, Any]) -> dict[str, str]:
    """The variables that Claude Code's settings will set, in its own order of precedence."""
    state = read_json(state_file(launch))
    layers = [state]
    for path, source in _settings_files(launch).items():
        settings = read_json(path)
        if source != "user" and _names_address(settings) and not _trusted(launch, state):
            raise InfoldError(
                f"{path} sets a base URL, and Claude Code does not trust this folder yet. "
                "Run `claude` here once and answer its question"
            )
        layers.append(settings)
    env = dig(reduce(merged, [*layers, given]), "env")
    if not isinstance(env, dict):
        return {}
    return {name: str(value) for name, value in env.items()}


def _settings_files(launch: Launch) -> dict[Path, str]:
    """Those that this run reads, from the weakest to the strongest, each with Claude Code's name for its kind."""
    if "--restricted" in launch.args:
        return {}
    repositories = (each for each in (launch.cwd, *launch.cwd.parents) if (each / ".git").exists())
    files = {folder(launch) / "settings.json": "user"}
    files.setdefault(launch.cwd / ".claude/settings.json", "project")  # In the home folder, it is the user's file.
    for project in (launch.cwd, next(repositories, launch.cwd)):
        files[project / ".claude/settings.local.json"] = "local"
    named = split_option(launch.args, "--setting-sources")[0]
    return {path: source for path, source in files.items() if not named or source in named[-1]}


def _names_address(settings: dict[str, Any]) -> bool:
    env = settings.get("env")
    return isinstance(env, dict) and any(name.startswith("ANTHROPIC_") and name.endswith("BASE_URL") for name in env)


def _trusted(launch: Launch, state: dict[str, Any]) -> bool:
    """A cloned project must not choose where the user's key goes sooner than Claude Code would let it."""
    folders = (launch.cwd, *launch.cwd.parents)
    return bool({"-p", "--print"} & set(launch.args)) or any(
        dig(state, "projects", folder.as_posix(), "hasTrustDialogAccepted") for folder in folders
    )


def _base_url(launch: Launch, env: dict[str, str]) -> tuple[str, str]:
    """The variable that redirects the provider in use, and where that provider is."""
    switched_on = {name for name, value in env.items() if value.lower() in ("1", "true", "yes", "on")}
    clouds = [name for name in ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE") if f"CLAUDE_CODE_USE_{name}" in switched_on]
    if not clouds:
        return "ANTHROPIC_BASE_URL", env.get("ANTHROPIC_BASE_URL") or launch.upstream("anthropic")
    cloud = clouds[0]
    unsigned = env.get("AWS_BEARER_TOKEN_BEDROCK") or f"CLAUDE_CODE_SKIP_{cloud}_AUTH" in switched_on
    if cloud in ("BEDROCK", "MANTLE") and not unsigned:
        raise InfoldError(f"Claude Code signs its requests to Bedrock, so no proxy may change them. {_BY_HOOK}")
    variable = f"ANTHROPIC_{'BEDROCK_MANTLE' if cloud == 'MANTLE' else cloud}_BASE_URL"
    if not env.get(variable):  # The host may depend on the region of each model, and must not be guessed.
        raise InfoldError(f"CLAUDE_CODE_USE_{cloud} is on, but {variable} is not set. {_BY_HOOK}, or set it")
    return variable, env[variable]
