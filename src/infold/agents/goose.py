"""Goose, whose variables outrank its settings, and which merges further settings files with the user's."""

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from infold.agents.launch import MCP_COMMAND, PATIENCE, SERVER, Launch
from infold.errors import InfoldError
from infold.wire.base import Provider

_HOSTS: dict[str, Provider] = {"ANTHROPIC_HOST": "anthropic", "OPENAI_HOST": "openai", "GOOGLE_HOST": "gemini"}
_MORE_SETTINGS = "GOOSE_ADDITIONAL_CONFIG_FILES"
_SETTINGS_HEADING = " Configuration:\n"
_TOOL = {
    "enabled": True,
    "type": "stdio",
    "name": SERVER,
    "cmd": MCP_COMMAND[0],
    "args": list(MCP_COMMAND[1:]),
    "timeout": PATIENCE,
    "available_tools": ["unfold"],
}


async def prepare(launch: Launch) -> None:
    if launch.args[:1] == ["configure"]:  # It would save this run's addresses for good.
        return
    settings = await _settings(launch)
    for variable, provider in _HOSTS.items():
        heeded = _openai_variable(launch.env, settings) if provider == "openai" else variable
        await launch.redirect(heeded, str(settings.get(heeded) or launch.upstream(provider)))
    if not launch.routes_only:
        file = launch.write("goose.yaml", {"extensions": {SERVER: _TOOL}})  # JSON is YAML too.
        launch.env[_MORE_SETTINGS] = os.pathsep.join(filter(None, [launch.env.get(_MORE_SETTINGS), file]))


def _openai_variable(env: Mapping[str, str], settings: Mapping[str, Any]) -> str:
    """OPENAI_BASE_URL outranks an OPENAI_HOST in the settings, but not one in the environment."""
    has_base_url = env.get("OPENAI_BASE_URL") or settings.get("OPENAI_BASE_URL")
    return "OPENAI_BASE_URL" if has_base_url and not env.get("OPENAI_HOST") else "OPENAI_HOST"


async def _settings(launch: Launch) -> dict[str, Any]:
    """All of its files, as Goose merges them. A guess at its hosts could send a key to the wrong one."""
    import yaml

    told = await launch.ask("info", "--verbose")
    _, heading, listed = told.stdout.partition(_SETTINGS_HEADING)
    if heading:
        with suppress(yaml.YAMLError):
            settings = yaml.safe_load(listed)
            return settings if isinstance(settings, dict) else {}  # With none, it prints a sentence.
    raise InfoldError("`goose info --verbose` did not list Goose's settings, so its provider's host is not known")
