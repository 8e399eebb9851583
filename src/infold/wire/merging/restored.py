"""Fits a reply that infold stored from Anthropic's API to what the client has since done with its own copy."""

from collections.abc import Callable, Mapping

from infold.wire import jsontext
from infold.wire.base import Json, cache_control, objects, string, table
from infold.wire.request import Request


def is_search(block: Json) -> bool:
    """Whether a block is a call of the provider's tool search, or its result."""
    if block.get("type") == "server_tool_use":
        return string(block.get("name")).startswith("tool_search_tool")
    return block.get("type") == "tool_search_tool_result"


def continued(unfinished: bytes, clients_copy: Json) -> bytes:
    """The stored message ends with a thinking block. What the client got after that block follows it."""
    message = jsontext.loads(unfinished)
    blocks = _blocks(clients_copy)
    last_thinking = max((at for at, block in enumerate(blocks) if _is_thinking(block)), default=-1)
    rest = blocks[last_thinking + 1 :]
    return jsontext.dumps(message | {"content": [*message["content"], *rest]})


def with_call_ids(entry: bytes, new_ids: Mapping[str, str]) -> bytes:
    """A call whose new id is empty is taken out."""
    message = jsontext.loads(entry)
    blocks = []
    for block in _blocks(message):
        if block.get("type") != "tool_use" or block.get("id") not in new_ids:
            blocks.append(block)
        elif new_ids[block["id"]]:
            blocks.append(block | {"id": new_ids[block["id"]]})
    return jsontext.dumps(message | {"content": blocks})


def with_breakpoint(entry: bytes, ttl: float) -> bytes:
    message = jsontext.loads(entry)
    able = [block for block in _blocks(message) if block.get("type") in ("text", "tool_use")]
    if able:
        able[-1]["cache_control"] = cache_control(ttl)
    return jsontext.dumps(message)


def without_thinking(entries: list[bytes]) -> list[bytes]:
    """A client may drop its old thinking, which must then not be put back."""
    return _without(entries, _is_thinking)


def with_listed_tools(entries: list[bytes], request: Request) -> list[bytes]:
    """The provider refuses a search result that names a tool which the request does not define."""
    if not any(b'"tool_search_tool_result"' in entry for entry in entries):
        return entries
    if not request.tools.blocks:
        return _without(entries, is_search)
    listed = {tool.call.name for tool in request.tools.blocks}
    messages = [jsontext.loads(entry) for entry in entries]
    searches = [block for message in messages for block in _blocks(message) if is_search(block)]
    for search in searches:
        result = table(search.get("content"))
        if references := result.get("tool_references"):
            result["tool_references"] = [each for _, each in objects(references) if each.get("tool_name") in listed]
    return list(map(jsontext.dumps, messages))


def _without(entries: list[bytes], must_go: Callable[[Json], bool]) -> list[bytes]:
    kept = []
    for entry in entries:
        message = jsontext.loads(entry)
        blocks = [block for block in _blocks(message) if not must_go(block)]
        if len(blocks) == len(_blocks(message)):
            kept.append(entry)
        elif blocks:
            kept.append(jsontext.dumps(message | {"content": blocks}))
    return kept


def _blocks(message: Json) -> list[Json]:
    return [block for _, block in objects(message.get("content"))]


def _is_thinking(block: Json) -> bool:
    return block.get("type") in ("thinking", "redacted_thinking")
