"""The call that renews a cached prefix: the same request again, asking for no output.

Promise: a request is never sent again if the provider could do work on it again, such as running a tool or writing a
summary, or if it holds a token that is good for one use.
"""

from infold.wire import jsontext
from infold.wire.base import context_edits, entry_of, objects, table
from infold.wire.request import Request

_FEWEST_OUTPUT_TOKENS = 16  # The least that the Responses API takes.
_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")
_STARTS_WORK = ("compaction_trigger", "mcp_approval_response")


def is_allowed(request: Request) -> bool:
    """False where the API has no such call, would reject it, or would do work for it. The model must take it too."""
    if request.wire.name == "messages":
        return _messages_takes_it(request) and not _messages_would_work(request)
    if request.wire.name == "responses":
        return _responses_takes_it(request) and not _responses_would_work(request)
    return False


def starts_work(target: str) -> bool:
    """Whether a request's path alone asks for work: OpenAI's route for compaction takes an ordinary body."""
    return target.partition("?")[0].rstrip("/").endswith("/compact")


def body(wire_name: str, sent: bytes) -> bytes:
    """`sent` is the request as it went to the provider. Whatever bears on the cache keeps its bytes."""
    spans = jsontext.members(sent, (sent.index(b"{"), len(sent)))
    members = {name: sent[start:end] for name, (start, end) in spans.items()}
    if "stream" in members:
        members["stream"] = b"false"
    if wire_name == "messages":
        members["max_tokens"] = b"0"
    else:
        options = table(jsontext.loads(members.get("prompt_cache_options", b"null")))
        members["prompt_cache_options"] = jsontext.dumps(options | {"prewarm": True})
        members["store"] = b"false"
        members["max_output_tokens"] = b"%d" % _FEWEST_OUTPUT_TOKENS  # In case a gateway drops `prewarm`.
        members.pop("stream_options", None)
    return b"{" + b",".join(jsontext.dumps(name) + b":" + value for name, value in members.items()) + b"}"


def _messages_takes_it(request: Request) -> bool:
    fields = request.fields
    if not {"model", "max_tokens"} <= fields.spans.keys():  # A cloud platform, which names the model in the path.
        return False
    return not (
        table(fields.get("thinking")).get("type") == "enabled"
        or table(fields.get("output_config")).get("format")
        or table(fields.get("tool_choice")).get("type") in ("any", "tool")
    )


def _messages_would_work(request: Request) -> bool:
    fields = request.fields
    return bool(
        fields.get("compaction")
        or any(edit.startswith("compact") for edit in context_edits(fields))
        or fields.get("thread")
        or fields.get("fallback_credit_token")
        or table(fields.get("resumption")).get("token")
        or _has_pending_server_call(request)
    )


def _has_pending_server_call(request: Request) -> bool:
    """Whether the last reply holds a call that the server is to run, or to go on running, on this request."""
    last_reply = next((item for item in reversed(request.items) if item.role == "assistant"), None)
    if last_reply is None:
        return False
    if any(block.call.by_program for block in last_reply.blocks):
        return True
    if b"_tool_use" not in last_reply.raw:
        return False
    blocks = [block for _, block in objects(entry_of(last_reply).get("content"))]
    answered = [block.get("tool_use_id") for block in blocks]
    return any(block.get("type") in _SERVER_CALLS and block.get("id") not in answered for block in blocks)


def _responses_takes_it(request: Request) -> bool:
    fields = request.fields
    if "type" in fields.spans:  # A WebSocket frame, whose history may be known only on its own connection.
        return False
    # Reads are not known to restart the clock of the 12-hour lifetime.
    return table(fields.get("prompt_cache_options")).get("ttl") in (None, "30m")


def _responses_would_work(request: Request) -> bool:
    fields = request.fields
    if fields.get("conversation") or fields.get("background") or fields.get("context_management"):
        return True
    for item in reversed(request.items):  # The new items, which follow the last reply.
        if any(block.call.by_program for block in item.blocks):
            return True
        if item.role == "assistant":
            break
        if item.role == "system" and entry_of(item).get("type") in _STARTS_WORK:
            return True
    return False
