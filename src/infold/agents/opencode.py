"""OpenCode, by a layer of configuration in its environment. Each connected provider gets a proxy of its own."""

import asyncio
import json
import re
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


async def prepare(launch: Launch) -> None:
    # OpenCode merges a dozen sources of configuration, some of them remote. Only it can say what they come to.
    folder = _project(launch)
    pure = ["--pure"] if "--pure" in launch.args else []
    shown, listed = await asyncio.gather(
        launch.ask("debug", "config", *pure, cwd=folder), launch.ask("models", "--verbose", *pure, cwd=folder)
    )
    if listed.returncode:  # On a first run, the two race to create OpenCode's database.
        listed = await launch.ask("models", "--verbose", *pure, cwd=folder)
    if shown.returncode:
        shown = await launch.ask("debug", "config", *pure, cwd=folder)
    config = next(iter(_objects(shown.stdout)), None)
    if config is None or listed.returncode:
        raise InfoldError(f"cannot tell which providers OpenCode uses: {(shown.stderr + listed.stderr).strip()}")

    providers = {}
    for name, url in _base_urls(launch, config, _objects(listed.stdout)).items():
        providers[name] = {"options": {"baseURL": await launch.route(url)}}
    theirs = parse_json(launch.env.get(LAYER, ""))
    if launch.routes_only:
        launch.env[LAYER] = json.dumps(merged(theirs, {"provider": providers}))
        return
    ours = {"provider": providers, "permission": {f"{SERVER}_*": "deny", f"{SERVER}_unfold": "allow"}}
    if isinstance(theirs.get("permission"), str):
        theirs["permission"] = {"*": theirs["permission"]}
    layer = merged(theirs, ours)
    layer["mcp"] = {
        **theirs.get("mcp", {}),
        SERVER: {"type": "local", "command": MCP_COMMAND, "enabled": True, "timeout": PATIENCE * 1000},
    }
    launch.env[LAYER] = json.dumps(layer)


def _base_urls(launch: Launch, config: dict[str, Any], models: list[dict[str, Any]]) -> dict[str, str]:
    defaults = {
        "@ai-sdk/anthropic": launch.env.get("ANTHROPIC_BASE_URL") or launch.upstream("anthropic") + "/v1",
        "@ai-sdk/openai": launch.env.get("OPENAI_BASE_URL") or launch.upstream("openai") + "/v1",
        "@ai-sdk/google": launch.upstream("gemini") + "/v1beta",
    }
    found: dict[str, set[str]] = {}
    for model in models:
        name, library = model.get("providerID", ""), dig(model, "api", "npm")
        url = dig(config, "provider", name, "options", "baseURL") or dig(model, "api", "url") or defaults.get(library)
        usable = library in LIBRARIES and url and "${" not in url and not name.startswith("github-copilot")
        found.setdefault(name, set()).add(str(url) if usable else "")
    # With no model named or remembered, OpenCode starts on the first configured provider. That must not change.
    state = Path(launch.env.get("XDG_STATE_HOME") or launch.home / ".local/state") / "opencode/model.json"
    chosen = config.get("model") or split_option(launch.args, "-m", "--model")[0] or state.exists()
    free = found if chosen else config.get("provider") or found
    # One base URL stands for all of a provider's models, so they must agree on it.
    routed = {name: min(urls) for name, urls in found.items() if name in free and len(urls) == 1 and "" not in urls}
    if around := sorted(found.keys() - routed.keys()):
        launch.notes.append(f"These providers of OpenCode's go around infold: {', '.join(around)}.")
    return routed


def _project(launch: Launch) -> Path:
    named = split_option(launch.args, "--dir")[0] or launch.args[:1]
    return launch.cwd / named[-1] if named and named != ["run"] and (launch.cwd / named[-1]).is_dir() else launch.cwd


def _objects(output: str) -> list[dict[str, Any]]:
    """The indented JSON objects in a command's output, between whatever else it and its plugins print."""
    return [
        value for text in re.findall(r"^\{$.*?^\}$", output, re.DOTALL | re.MULTILINE) if (value := parse_json(text))
    ]
