"""Claude Code, by proxy or by a plugin that folds each result before it enters the transcript."""

import asyncio
import shlex
from functools import reduce
from pathlib import Path
from typing import Any

from infold.agents.config import dig, merged, parse_json, read_json, read_text, split_option
from infold.agents.launch import PYTHON, SERVER, TOOL_SERVER, Launch
from infold.errors import InfoldError
from infold.runtime import signing

HOOK_SINCE = (2, 1, 326)  # The first version on which plugin.js works.
_BY_HOOK = "Use `infold wrap claude --via hook`, which needs no proxy"
_CLOUDS = {  # By its name in CLAUDE_CODE_USE_*: the variable that redirects it.
    "BEDROCK": "ANTHROPIC_BEDROCK_BASE_URL",
    "VERTEX": "ANTHROPIC_VERTEX_BASE_URL",
    "FOUNDRY": "ANTHROPIC_FOUNDRY_BASE_URL",
    "MANTLE": "ANTHROPIC_BEDROCK_MANTLE_BASE_URL",
}
_AWS_CLOUDS = ("BEDROCK", "MANTLE")
_AWS_HELPERS = ("awsAuthRefresh", "awsCredentialExport")  # Settings by which Claude Code gets credentials of its own.
_AWS_REGIONS = ("AWS_REGION", "AWS_DEFAULT_REGION")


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
    settings = _saved_settings(launch, given)
    env = launch.env | _env_of(settings)
    cloud = _cloud(env)
    variable = _address_variable(env)
    route = launch.route
    if cloud in _AWS_CLOUDS:
        route = launch.private_route or launch.route
        if not env.get("AWS_BEARER_TOKEN_BEDROCK") and not _is_on(env, f"CLAUDE_CODE_SKIP_{cloud}_AUTH"):
            await _check_signing(launch, settings)
    if cloud and not env.get(variable):  # The host may depend on the region of each model, and must not be guessed.
        raise InfoldError(f"CLAUDE_CODE_USE_{cloud} is on, but {variable} is not set. {_BY_HOOK}, or set it")
    return {
        variable: await route(env.get(variable) or launch.upstream("anthropic")),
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

    env = launch.env | _env_of(_saved_settings(launch, theirs))
    variables = launch.no_proxy(env)
    if launch.is_installed(env.get(_address_variable(env), "")):  # The service would fold each result again.
        variables = await routing(launch, theirs)
        launch.env |= variables
    _equip(launch, merged(theirs, {"env": variables}))


def _equip(launch: Launch, settings: dict[str, Any]) -> None:
    """Both routes give the unfold tool, and restate the user's instructions after a compaction."""
    ours = {"permissions": PERMISSIONS, "hooks": {"SessionStart": [RESTATING_HOOK]}}
    server = TOOL_SERVER | {"alwaysLoad": True}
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
    text = values[-1]
    if not text.lstrip().startswith("{"):
        try:
            text = read_text(launch.cwd / text)
        except (OSError, ValueError) as error:
            raise InfoldError(f"--settings: cannot read {values[-1]}: {error}") from error
    settings = parse_json(text)
    if not settings and "".join(text.split()) not in ("", "{}"):
        raise InfoldError("--settings: expected a JSON object, or a file that holds one")
    return settings


def _saved_settings(launch: Launch, given: dict[str, Any]) -> dict[str, Any]:
    """All of Claude Code's settings, merged in its own order of precedence."""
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
    return reduce(merged, [*layers, given])


def _env_of(settings: dict[str, Any]) -> dict[str, str]:
    env = settings.get("env")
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
    return any(name.startswith("ANTHROPIC_") and name.endswith("BASE_URL") for name in _env_of(settings))


def _trusted(launch: Launch, state: dict[str, Any]) -> bool:
    """A cloned project must not choose where the user's key goes sooner than Claude Code would let it."""
    if "-p" in launch.args or "--print" in launch.args:
        return True
    folders = (launch.cwd, *launch.cwd.parents)
    return any(dig(state, "projects", each.as_posix(), "hasTrustDialogAccepted") for each in folders)


def _is_on(env: dict[str, str], switch: str) -> bool:
    return env.get(switch, "").lower() in ("1", "true", "yes", "on")


def _cloud(env: dict[str, str]) -> str:
    """Empty for Anthropic's own API."""
    return next((cloud for cloud in _CLOUDS if _is_on(env, f"CLAUDE_CODE_USE_{cloud}")), "")


def _address_variable(env: dict[str, str]) -> str:
    """The variable that redirects the provider in use."""
    return _CLOUDS.get(_cloud(env), "ANTHROPIC_BASE_URL")


async def _check_signing(launch: Launch, settings: dict[str, Any]) -> None:
    """The proxy signs each changed request anew. That is allowed only where it has Claude Code's own credentials."""
    try:
        if launch.private_route is None:
            raise signing.CannotSign("only `infold wrap` can sign them anew")
        _require_same_credentials(launch, settings)
        await asyncio.to_thread(signing.Operator().credentials)
    except signing.CannotSign as cause:
        raise InfoldError(f"Claude Code signs its requests to Bedrock, and {cause}. {_BY_HOOK}") from None
    launch.notes.append("Each request to Bedrock is signed anew, with this shell's AWS credentials.")


def _require_same_credentials(launch: Launch, settings: dict[str, Any]) -> None:
    """The proxy has those of the shell. Any others could belong to another account."""
    for helper in _AWS_HELPERS:
        if settings.get(helper):
            raise signing.CannotSign(f"the proxy cannot follow its setting {helper}")
    for name, value in _env_of(settings).items():
        if name.startswith("AWS_") and name not in _AWS_REGIONS and launch.env.get(name, "") != value:
            raise signing.CannotSign(f"the proxy lacks the {name} of its settings, unless you export that too")
    if launch.env.get("AWS_PROFILE") and launch.env.get("AWS_ACCESS_KEY_ID"):  # The two SDKs would choose differently.
        raise signing.CannotSign("both AWS_PROFILE and AWS_ACCESS_KEY_ID are set, so the account is in doubt")
