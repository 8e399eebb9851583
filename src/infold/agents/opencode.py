"""OpenCode, by a layer of configuration in its environment. Each connected provider gets a proxy of its own."""

import asyncio
import json
import re
from functools import partial
from pathlib import Path
from typing import Any

from infold.agents.config import dig, merged, parse_json, split_option
from infold.agents.launch import MCP_COMMAND, PATIENCE, SERVER, Launch
from infold.errors import InfoldError

LAYER = "OPENCODE_CONFIG_CONTENT"
# The libraries that speak an API which infold reads, under any base URL. Others sign requests or build their own URLs.
LIBRARIES = {
    "@ai-sdk/anthropic",
    "@ai-sdk/google",
    "@ai-sdk/openai",
    "@ai-sdk/openai-compatible",
    "@openrouter/ai-sdk-provider",
}
PERMISSIONS = {f"{SERVER}_*": "deny", f"{SERVER}_unfold": "allow"}  # The last rule that matches counts.


async def prepare(launch: Launch) -> None:
    providers = {}
    for name, url in (await base_urls(launch)).items():
        providers[name] = {"options": {"baseURL": await launch.route(url)}}
    layer = merged(parse_json(launch.env.get(LAYER, "")), {"provider": providers})
    if not launch.routes_only:
        if isinstance(layer.get("permission"), str):
            layer["permission"] = {"*": layer["permission"]}
        layer = merged(layer, {"permission": PERMISSIONS})
        server = {"type": "local", "command": MCP_COMMAND, "enabled": True, "timeout": PATIENCE * 1000}
        layer["mcp"] = {**layer.get("mcp", {}), SERVER: server}
    launch.env[LAYER] = json.dumps(layer)


async def base_urls(launch: Launch) -> dict[str, str]:
    """The base URL of each connected provider that can be redirected."""
    config, models = await _ask(launch)
    found: dict[str, set[str]] = {}
    for model in models:
        found.setdefault(model.get("providerID", ""), set()).add(_base_url(launch, config, model))

    # One base URL stands for all of a provider's models, so they must agree on it.
    routed = {name: min(urls) for name, urls in found.items() if len(urls) == 1 and "" not in urls}
    # With no model named or remembered, OpenCode starts on the first configured provider. That must not change.
    if config.get("provider") and not _has_chosen_model(launch, config):
        routed = {name: url for name, url in routed.items() if name in config["provider"]}
    if around := sorted(found.keys() - routed.keys()):
        launch.notes.append(f"These providers of OpenCode's go around infold: {', '.join(around)}.")
    return routed


async def _ask(launch: Launch) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """OpenCode merges a dozen sources of configuration, some of them remote. Only it can say what they come to."""
    pure = ["--pure"] if "--pure" in launch.args else []
    show = partial(launch.ask, "debug", "config", *pure, cwd=_project(launch))
    list_models = partial(launch.ask, "models", "--verbose", *pure, cwd=_project(launch))
    shown, listed = await asyncio.gather(show(), list_models())
    if listed.returncode:  # On a first run, the two race to create OpenCode's database.
        listed = await list_models()
    if shown.returncode:
        shown = await show()
    configs = _objects(shown.stdout)
    if not configs or listed.returncode:
        raise InfoldError(f"cannot tell which providers OpenCode uses: {(shown.stderr + listed.stderr).strip()}")
    return configs[0], _objects(listed.stdout)


def _base_url(launch: Launch, config: dict[str, Any], model: dict[str, Any]) -> str:
    """Empty if the model cannot be redirected."""
    defaults = {
        "@ai-sdk/anthropic": launch.env.get("ANTHROPIC_BASE_URL") or launch.upstream("anthropic") + "/v1",
        "@ai-sdk/openai": launch.env.get("OPENAI_BASE_URL") or launch.upstream("openai") + "/v1",
        "@ai-sdk/google": launch.upstream("gemini") + "/v1beta",
    }
    provider, library = model.get("providerID", ""), dig(model, "api", "npm")
    if library not in LIBRARIES or provider.startswith("github-copilot"):
        return ""
    configured = dig(config, "provider", provider, "options", "baseURL")
    url = str(configured or dig(model, "api", "url") or defaults.get(library, ""))
    return "" if "${" in url else url


def _has_chosen_model(launch: Launch, config: dict[str, Any]) -> bool:
    remembered = Path(launch.env.get("XDG_STATE_HOME") or launch.home / ".local/state") / "opencode/model.json"
    return bool(config.get("model") or split_option(launch.args, "-m", "--model")[0] or remembered.exists())


def _project(launch: Launch) -> Path:
    """The folder that --dir names, or else the first argument, unless that is the command `run`."""
    named = split_option(launch.args, "--dir")[0] or launch.args[:1]
    if not named or named == ["run"]:
        return launch.cwd
    folder = launch.cwd / named[-1]
    return folder if folder.is_dir() else launch.cwd


def _objects(output: str) -> list[dict[str, Any]]:
    """The indented JSON objects in a command's output, between whatever else it and its plugins print."""
    blocks = re.findall(r"^\{$.*?^\}$", output, re.DOTALL | re.MULTILINE)
    return list(filter(None, map(parse_json, blocks)))
