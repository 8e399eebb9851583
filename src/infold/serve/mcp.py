"""The MCP server, which gives any client the unfold tool.

Tools are declared by hand, not derived from signatures: their bytes are part of every request's cached prefix, and must
not change with the SDK's version.
"""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

import anyio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from infold import __version__
from infold.engine import Engine
from infold.errors import InfoldError
from infold.library import tool
from infold.phrasing import counted
from infold.wire.attachments import Image

Context = ServerRequestContext[Any]

_READ_ONLY = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
TOOLS = [
    types.Tool(
        name=tool.NAME,
        description=tool.DESCRIPTION,
        input_schema=tool.SCHEMA,
        annotations=_READ_ONLY,
        # Claude Code would otherwise hide the tool behind a search, and requests would not offer it.
        _meta={"anthropic/alwaysLoad": True},
    ),
    types.Tool(
        name="fold",
        description="Folds bulky text into a smaller view that unfold can restore.",
        input_schema={"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
        annotations=_READ_ONLY,
    ),
    types.Tool(
        name="stats",
        description="Reports what recent requests cost and what infold saved.",
        input_schema={"type": "object", "properties": {"days": {"type": "integer", "minimum": 1, "default": 7}}},
        annotations=_READ_ONLY,
    ),
]


def server(engine_for: Callable[[Context], Engine]) -> Server[Any]:
    async def list_tools(context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=TOOLS)

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            engine, arguments = engine_for(context), params.arguments or {}
            picture = await asyncio.to_thread(tool.image, engine, arguments) if params.name == tool.NAME else None
            if picture:
                return _with_image(*picture)
            text, is_error = await asyncio.to_thread(_call, engine, params.name, arguments)
        except InfoldError as error:
            text, is_error = str(error), True
        text = text.encode(errors="replace").decode()  # MCP cannot carry a lone surrogate.
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=is_error)

    return Server("infold", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool)


async def serve_stdio(engine: Engine, start_seconds: float = 0) -> None:
    """`start_seconds` is how long the client has waited for this process."""
    mcp = server(lambda context: engine)
    sink, messages = anyio.create_memory_object_stream[Any]()
    async with stdio_server() as (incoming, outgoing), anyio.create_task_group() as tasks:
        tasks.start_soon(_without_abandoned_probe, incoming, sink, start_seconds / 20)
        await mcp.run(messages, outgoing, mcp.create_initialization_options())
        tasks.cancel_scope.cancel()


async def _without_abandoned_probe(incoming: Any, sink: Any, seconds: float) -> None:
    """After a slow start, a client may have given up on `server/discover` and sent `initialize` behind it.

    The SDK settles on a protocol version at the first request, and would refuse the second.
    """
    async with sink:
        waiting = [await anext(incoming, None)]
        if _method(waiting[0]) == "server/discover":
            with anyio.move_on_after(seconds):
                async for message in incoming:
                    waiting.append(message)
            if "initialize" in map(_method, waiting):
                del waiting[0]
        for message in filter(None, waiting):
            await sink.send(message)
        async for message in incoming:
            await sink.send(message)


def _method(message: Any) -> str:
    return getattr(getattr(message, "message", None), "method", "")


def _with_image(text: str, image: Image) -> types.CallToolResult:
    shown = types.ImageContent(type="image", data=image.base64, mime_type=image.media_type)
    return types.CallToolResult(content=[types.TextContent(type="text", text=text), shown])


def _call(engine: Engine, name: str, arguments: Mapping[str, Any]) -> tuple[str, bool]:
    if name == tool.NAME:
        return tool.answer(engine, arguments)
    if name == "stats":
        return _stats(engine, 7 if arguments.get("days") is None else arguments["days"])
    if name != "fold":
        return f"There is no tool {name!r}.", True
    if not isinstance(text := arguments.get("text"), str):
        return "fold needs text.", True
    return engine.fold_result(text).text, False


def _stats(engine: Engine, days: Any) -> tuple[str, bool]:
    from infold.measure import stats
    from infold.measure.stats import report as stats_report
    from infold.policy import prices

    if type(days) is not int or days < 1:
        return "days must be a whole number, 1 or more.", True
    rows = engine.store.rows(stats.since(days, engine.clock()))
    report = stats.summarize(rows, price_of=prices.chosen(engine.settings.prices))
    return "\n".join([f"The last {counted(days, 'day')}.", *stats_report.brief(report)]), False
