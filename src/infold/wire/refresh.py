"""Anthropic's call that renews a cached prefix: the same request again, asking for no output."""

from infold.wire import jsontext
from infold.wire.base import table
from infold.wire.request import Request


def is_allowed(request: Request) -> bool:
    """False where the provider would reject the call, or is not known to take it."""
    fields = request.fields
    # Cloud platforms name the model in the path.
    if (
        request.wire.name != "messages"
        or "claude" not in request.model
        or not {"model", "max_tokens"} <= fields.spans.keys()
    ):
        return False
    return not (
        table(fields.get("thinking")).get("type") == "enabled"
        or table(fields.get("output_config")).get("format")
        or table(fields.get("tool_choice")).get("type") in ("any", "tool")
        or fields.get("compaction")
        or request.traits.follows
    )


def body(sent: bytes) -> bytes:
    spans = jsontext.members(sent, (sent.index(b"{"), len(sent)))
    changes = {"max_tokens": b"0", "stream": b"false"}
    return jsontext.splice(sent, [(spans[name], value) for name, value in changes.items() if name in spans])
