"""pi, by an extension that is loaded for one run. It has no variable for a base URL."""

import json
from pathlib import Path

from infold.agents.config import dig, read_json
from infold.agents.launch import SERVER, TOOL_SERVER, Launch
from infold.serve.upstream import VENDORS
from infold.wire.base import Provider

_VENDOR_PATHS: dict[Provider, str] = {"anthropic": "", "openai": "/v1", "gemini": "/v1beta"}
_COMMANDS = ("install", "remove", "uninstall", "update", "list", "config", "mcp", "auth")  # They must come first.


async def prepare(launch: Launch) -> None:
    if launch.args and launch.args[0] in _COMMANDS:
        return
    routes = {}
    for provider, path in _VENDOR_PATHS.items():
        routes[VENDORS[provider] + path] = await launch.route(launch.upstream(provider) + path)
    for url in _own_base_urls(launch):
        routes[url] = await launch.route(url)

    servers = {}
    if not launch.routes_only:
        exposure = {"exposure": "hidden", "toolExposure": {"unfold": "direct"}}
        servers[SERVER] = TOOL_SERVER | exposure
    source = Path(__file__).with_name("pi.js").read_text(encoding="utf-8")
    extension = launch.scratch / "infold.js"
    extension.write_text(f"{source}\nconst RUN = {json.dumps({'routes': routes, 'servers': servers})};\n", "utf-8")
    launch.args[:0] = ["--extension", str(extension)]


def _own_base_urls(launch: Launch) -> list[str]:
    folder = Path(launch.env.get("PI_CODING_AGENT_DIR") or launch.home / ".pi/agent")
    providers = read_json(folder / "models.json").get("providers")
    if not isinstance(providers, dict):
        return []
    urls = (dig(provider, "baseUrl") for provider in providers.values())
    return [url for url in urls if isinstance(url, str) and url.startswith(("http://", "https://"))]
