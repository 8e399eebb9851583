"""The provider's own tool search: definitions that stay out of the prompt until the model looks for them."""

from collections.abc import Collection

from infold import tokens
from infold.wire import jsontext
from infold.wire.base import Json, objects, string, table
from infold.wire.edits import Add, Edit, Replace
from infold.wire.request import Request

_SEARCH_TOOLS: dict[str, Json] = {
    "messages": {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"},
    "responses": {"type": "tool_search"},
}
_CLIENTS_OWN = (None, "custom", "function")


def is_possible(request: Request) -> bool:
    """False for an API with no tool search, and for a client that has seen to it itself."""
    if request.wire.name not in _SEARCH_TOOLS or "tools" not in request.fields.spans:
        return False
    if any(toolset.has_search for toolset in request.toolsets):
        return False
    return not any(tool.get("defer_loading") for _, tool in objects(request.fields["tools"]))


def search_tool(request: Request) -> bytes:
    return jsontext.dumps(_SEARCH_TOOLS[request.wire.name])


def forced_tool(request: Request) -> str:
    return string(table(request.fields.get("tool_choice")).get("name"))


def edits(request: Request, loaded: Collection[str]) -> list[Edit]:
    changes: list[Edit] = []
    for index, tool in _deferred(request, loaded):
        if "cache_control" in tool:  # The provider refuses a breakpoint on a deferred tool.
            unmarked = {name: value for name, value in tool.items() if name != "cache_control"}
            changes.append(Replace(("tools", index), jsontext.dumps(unmarked | {"defer_loading": True})))
        else:
            changes.append(Add(("tools", index), "defer_loading", b"true"))
    return changes


def tokens_saved(request: Request, loaded: Collection[str]) -> int:
    sizes = {tool.call.name: tool.tokens for tool in request.tools.blocks}
    deferred = [tool for _, tool in _deferred(request, loaded)]
    saved = sum(sizes.get(string(tool.get("name")), 0) for tool in deferred)
    if request.wire.name == "responses":  # It still shows each function's name and description.
        saved -= tokens.count("\n".join(f"{tool.get('name')} {tool.get('description')}" for tool in deferred))
    return saved


def _deferred(request: Request, loaded: Collection[str]) -> list[tuple[int, Json]]:
    """The client's tools, but for those named."""
    listed = objects(request.fields.get("tools"))
    return [(at, tool) for at, tool in listed if _may_be_deferred(tool) and string(tool.get("name")) not in loaded]


def _may_be_deferred(tool: Json) -> bool:
    return tool.get("type") in _CLIENTS_OWN and "defer_loading" not in tool
