"""Codex, by `-c` overrides. Its home and provider id stay as they are, since its list of sessions depends on both."""

import json
import tomllib
from functools import reduce
from pathlib import Path
from typing import Any

from infold.agents.config import dig, merged, read_text, split_option
from infold.agents.launch import PATIENCE, SERVER, TOOL_SERVER, Launch
from infold.errors import InfoldError

SYSTEM_CONFIG = Path("/etc/codex/config.toml")
TOOL_OPTIONS: dict[str, Any] = {
    "required": True,  # Or Codex starts without waiting, and the tool list changes under the cache.
    "startup_timeout_sec": PATIENCE,
    "enabled_tools": ["unfold"],
    "omit_tools_from": ["deferred"],
    "default_tools_approval_mode": "approve",
}


async def prepare(launch: Launch) -> None:
    overrides, args = split_option(launch.args, "-c", "--config")
    config = read_config(launch, overrides)
    ours = {} if launch.routes_only else _tool_settings(launch, config)
    if found := base_url_setting(launch, config):
        path, url = found
        ours[".".join(path)] = await route(launch, url)
    else:
        launch.notes.append("Codex cannot change this provider's address for one run, so it goes around infold.")
    # The last override wins, so the user's go first. These JSON values are TOML too.
    overrides += [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in ours.items()]
    launch.args = [word for override in overrides for word in ("-c", override)] + args


def folder(launch: Launch) -> Path:
    return Path(launch.env.get("CODEX_HOME") or launch.home / ".codex")


def read_config(launch: Launch, overrides: list[str]) -> dict[str, Any]:
    """Codex takes no address from a project's own config, so neither does this."""
    files = [SYSTEM_CONFIG]
    if "--ignore-user-config" not in launch.args:
        files.append(folder(launch) / "config.toml")
    files += [folder(launch) / f"{name}.config.toml" for name in split_option(launch.args, "-p", "--profile")[0]]
    return reduce(merged, [*map(_read, files), *map(_override, overrides)])


def base_url_setting(launch: Launch, config: dict[str, Any]) -> tuple[tuple[str, ...], str | None] | None:
    """The key that holds the address of the provider in use, and its value. None if no key can redirect it."""
    provider = config.get("model_provider", "openai")
    if "--oss" in launch.args:
        return None
    if provider == "openai":
        return ("openai_base_url",), config.get("openai_base_url")
    custom = dig(config, "model_providers", provider)
    if custom is None or "aws" in custom or "." in provider:
        return None
    return ("model_providers", provider, "base_url"), custom.get("base_url")


async def route(launch: Launch, url: str | None) -> str:
    """A key and a ChatGPT login have different backends, and the user can switch between them in mid-session."""
    if url:
        return await launch.route(url)
    return await launch.route("") + "/v1"


def _tool_settings(launch: Launch, config: dict[str, Any]) -> dict[str, Any]:
    if dig(config, "mcp_servers", SERVER, "url"):  # A server cannot have both a URL and a command.
        launch.notes.append(f"Codex has its own `{SERVER}` MCP server, whose store must be this run's too.")
        return {}
    server = {
        **TOOL_SERVER,
        "env_vars": sorted(name for name in launch.env if name.startswith(("INFOLD_", "PYTHON", "XDG_", "PG"))),
        **TOOL_OPTIONS,
    }
    return {f"mcp_servers.{SERVER}.{key}": value for key, value in server.items()}


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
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
    first, *deeper = key.strip().split(".")
    for name in reversed(deeper):
        value = {name: value}
    return {first: value}
