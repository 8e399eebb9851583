"""The doctor's end-to-end check. Nothing leaves the machine: the only upstream is a stand-in started here."""

import json
import os
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path

import aiohttp

from infold import markers
from infold.agents.finding import Finding
from infold.agents.launch import MCP_COMMAND, PATIENCE, TOOL_SERVER, shell_line
from infold.errors import InfoldError
from infold.library import unfold_tool
from infold.serve.proxy import running
from infold.serve.standin import standing_in
from infold.settings import Settings

_SAMPLE = "\n".join(f"2026-01-01 12:{n // 60:02}:{n % 60:02} INFO served request {n} in {n % 9} ms" for n in range(300))
_KEY = "not-a-key"
_REINSTALL = "Install infold again, in an environment of its own"


async def examine(home: Path) -> AsyncIterator[Finding]:
    try:
        view, key = await _through_proxy(home)
    except (InfoldError, aiohttp.ClientError, OSError) as error:
        fix = "Let Python listen on and connect to 127.0.0.1"
        yield Finding("fail", "routing", str(error) or type(error).__name__, fix)
        return
    if key != _KEY:
        yield Finding("fail", "routing", "a request went through, but its key did not arrive", _REINSTALL)
        return
    ids = markers.ids_in(view)
    if not ids or len(view) >= len(_SAMPLE):
        yield Finding("fail", "routing", "a request went through, but its log was not folded", _REINSTALL)
        return
    yield Finding("ok", "routing", f"a log reached a stand-in provider folded to {len(view) / len(_SAMPLE):.0%}")
    yield await _unfold(home, ids[0])


async def _through_proxy(home: Path) -> tuple[str, str | None]:
    """The sample and the key, as the provider received them."""
    messages = [
        {"role": "user", "content": "Run the server."},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "1", "name": "bash", "input": {"command": "serve"}}],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": _SAMPLE}]},
    ]
    request = {"model": "claude-doctor", "max_tokens": 1, "tools": [unfold_tool()], "messages": messages}
    async with (
        standing_in() as provider,
        running(Settings(home=home, port=0, upstream=provider.url)) as proxy,
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=PATIENCE)) as session,
    ):
        ways = proxy.upstreams.by_provider
        ways["anthropic"] = replace(ways["anthropic"], proxy=None)  # A company's proxy cannot reach the stand-in.
        reply = await session.post(f"{proxy.url}/v1/messages", json=request, headers={"x-api-key": _KEY})
        if reply.status != 200:
            raise InfoldError(f"the proxy answered {reply.status}: {(await reply.text())[:300]}")
    return str(json.loads(provider.received[-1])["messages"][-1]["content"][0]["content"]), provider.key


async def _unfold(home: Path, id: str) -> Finding:
    """Starts the MCP server by the very command that agents are given."""
    from mcp import Client, StdioServerParameters

    env = {name: value for name, value in os.environ.items() if not name.startswith("INFOLD_")}
    server = StdioServerParameters(**TOOL_SERVER, env=env | {"INFOLD_HOME": str(home)})
    try:
        async with Client(server, read_timeout_seconds=PATIENCE) as client:
            result = await client.call_tool("unfold", {"id": id, "lines": "100-200"})
        text = "".join(getattr(part, "text", "") for part in result.content)
    except Exception as error:  # noqa: BLE001 (the SDK wraps any fault of the server's in exception groups)
        text = repr(error)
    if "\n".join(_SAMPLE.split("\n")[99:200]) in text:
        return Finding("ok", "unfold", "the MCP server gave the original back")
    return Finding(
        "fail", "unfold", f"`{shell_line(MCP_COMMAND)}` did not give the original back: {text[:200]}", _REINSTALL
    )
