"""Codex, by `-c` overrides. Its home and provider id stay as they are, since its list of sessions depends on both."""

import json
import tomllib
from functools import reduce
from pathlib import Path
from typing import Any

from infold.agents.config import dig, merged, split_option
from infold.agents.launch import MCP_COMMAND, PATIENCE, SERVER, Launch
from infold.errors import InfoldError

SYSTEM_CONFIG = Path("/etc/codex/config.toml")


async def prepare(launch: Launch) -> None:
    overrides, args = split_option(launch.args, "-c", "--config")
    config = _config(launch, overrides)
    server = {
        "command": MCP_COMMAND[0],
        "args": MCP_COMMAND[1:],
        "env_vars": sorted(name for name in launch.env if name.startswith(("INFOLD_", "PYTHON", "XDG_", "PG"))),
        "required": True,  # Or Codex starts without waiting, and the tool list changes under the cache.
        "startup_timeout_sec": PATIENCE,
        "enabled_tools": ["unfold"],
        "omit_tools_from": ["deferred"],
        "default_tools_approval_mode": "approve",
    }
    ours: dict[str, Any] = {f"mcp_servers.{SERVER}.{key}": value for key, value in server.items()}
    if launch.routes_only:
        ours = {}
    elif dig(config, "mcp_servers", SERVER, "url"):  # A server cannot have both a URL and a command.
        ours = {}
        launch.notes.append(f"Codex has its own `{SERVER}` MCP server, whose store must be this run's too.")
    provider = config.get("model_provider", "openai")
    custom = dig(config, "model_providers", provider)
    if "--oss" in args or (provider != "openai" and (custom is None or "aws" in custom or "." in provider)):
        launch.notes.append("Codex cannot change this provider's address for one run, so it goes around infold.")
    elif provider == "openai":
        ours["openai_base_url"] = await _route(launch, config.get("openai_base_url"))
    else:
        ours[f"model_providers.{provider}.base_url"] = await _route(launch, custom.get("base_url"))
    # The last override wins, so the user's go first. These JSON values are TOML too.
    overrides += [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in ours.items()]
    launch.args = [word for override in overrides for word in ("-c", override)] + args


async def _route(launch: Launch, url: str | None) -> str:
    """A key and a ChatGPT login have different backends, and the user can switch between them in mid-session."""
    return await launch.route(url) if url else await launch.route("") + "/v1"


def _config(launch: Launch, overrides: list[str]) -> dict[str, Any]:
    """Codex takes no address from a project's own config, so neither does this."""
    home = Path(launch.env.get("CODEX_HOME") or launch.home / ".codex")
    files = [SYSTEM_CONFIG] if "--ignore-user-config" in launch.args else [SYSTEM_CONFIG, home / "config.toml"]
    files += [home / f"{name}.config.toml" for name in split_option(launch.args, "-p", "--profile")[0]]
    return reduce(merged, [*map(_read, files), *map(_override, overrides)])


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise InfoldError(f"cannot tell which provider Codex uses from {path}: {error}") from error


def _override(text: str) -> dict[str, Any]:
    """As Codex reads one: a dotted key, and a TOML value or else a bare string."""
    key, _, raw = text.partition("=")
    try:
        value = tomllib.loads(f"value={raw}")["value"]
    except ValueError:
        value = raw.strip().strip("\"'")
    *tables, last = key.strip().split(".")
    return reduce(lambda inner, name: {name: inner}, reversed(tables), {last: value})
