"""Entries of a history that set up the conversation instead of taking part in it, and so outlast a checkpoint."""

from collections.abc import Sequence
from typing import Any

from infold.wire.base import entry_of, objects, string, table
from infold.wire.model import Item

# Items of the Responses API that declare tools or settings, or that hold history which only the server can read.
_LASTING_ITEMS = frozenset(
    {"additional_tools", "tool_search_call", "tool_search_output", "mcp_list_tools", "configuration_update"}
    | {"compaction", "compaction_summary", "tool_search_result"}
)


def lasting(items: Sequence[Item]) -> tuple[int, ...]:
    """The indices of the items that must be sent again as they are, if the others are dropped.

    Every change to the tools is among them, since a later change may name a tool that an earlier one defined.
    """
    found = []
    latest_effort: list[int] = []
    at_start = True
    for index, item in enumerate(items):
        at_start = at_start and item.role == "system"
        if item.toolset and [block.kind for block in item.blocks] == ["compaction"]:
            found.append(index)  # It holds the changes to the tools from the history that it stands for.
            continue
        if item.role != "system" and all(block.kind != "other" for block in item.blocks):
            continue
        if item.expires:
            continue
        entry = entry_of(item)
        if at_start or string(entry.get("type")) in _LASTING_ITEMS or item.toolset is not None:
            found.append(index)
            if entry.get("output_config"):
                latest_effort = []
        elif entry.get("output_config"):
            latest_effort = [index]
    return tuple(sorted(found + latest_effort))


def tools_loaded(item: Item) -> list[str]:
    """The deferred tools that a search result in this item made callable. They are not once the item is gone."""
    if b'"tool_reference"' not in item.raw or item.role == "system":
        return []
    names = []
    for _, block in objects(entry_of(item).get("content")):
        content: Any = block.get("content")
        references = table(content).get("tool_references") or content
        names += [string(part.get("tool_name")) for _, part in objects(references) if "tool_name" in part]
    return names


def answers_earlier_server_call(item: Item) -> bool:
    """A call that the provider runs itself gets its result in the next reply, if it came beside a client's call."""
    if all(block.kind != "other" for block in item.blocks):
        return False
    blocks = [block for _, block in objects(entry_of(item).get("content"))]
    own_calls = [block.get("id") for block in blocks]
    return any("tool_use_id" in block and block["tool_use_id"] not in own_calls for block in blocks)
