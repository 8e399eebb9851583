"""Who sent a request, as far as the request itself says. These are labels for reports, and never grant anything."""

import re
from contextlib import suppress

from infold.wire import jsontext
from infold.wire.base import string, table
from infold.wire.request import Request

_LONGEST_ID = 100
_SESSION = re.compile(r"_session_[\w-]+$")
_INTRODUCTION = 300  # Characters at the start of a prompt, in which an agent tells the model what it is.
_OPENING = 3  # Items.
_CLIENTS = {
    "opencode": re.compile(r"You are [Oo]pen[Cc]ode"),
    "claude-code": re.compile(r"You are Claude Code|cc_entrypoint="),
    "codex": re.compile(r"You are Codex|the Codex CLI"),
    "gemini": re.compile(r"You are Gemini CLI|This is the Gemini CLI"),
}


def user(request: Request) -> str:
    """The id of the end user, from the field that each API has for one."""
    fields = request.fields
    named = table(fields.get("metadata")).get("user_id") or fields.get("safety_identifier") or fields.get("user")
    named = named or table(fields.get("client_metadata")).get("x-codex-installation-id")
    return _without_session(string(named))[:_LONGEST_ID]


def client(request: Request) -> str:
    """The coding agent, by the name that its transcripts have. Empty for any other program."""
    prompts = [request.system, *(item for item in request.items[:_OPENING] if item.role == "system")]
    starts = [block.text[:_INTRODUCTION] for item in prompts for block in item.blocks if block.kind == "text"]
    return next((name for name, says in _CLIENTS.items() if any(map(says.search, starts))), "")


def _without_session(id: str) -> str:
    """Claude Code adds its session to the id, which would make each session another user."""
    if id.startswith("{"):
        with suppress(ValueError):
            parts = table(jsontext.loads(id.encode(errors="replace")))
            return string(parts.get("account_uuid") or parts.get("device_id")) or id
    return _SESSION.sub("", id)
