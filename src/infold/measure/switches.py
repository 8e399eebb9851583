"""Each client's own setting that leaves a piece of the prefix out. infold only names it, and never changes it."""

import json
import re
from collections.abc import Callable, Sequence

from infold.policy.makeup import OTHER_TOOLS

# An agent cannot do without these, even after a period in which it did not call one.
_ESSENTIAL = re.compile(
    r"mcp:infold|tool:(unfold|bash|powershell|read|edit|write|glob|grep|toolsearch|exec|exec_command|write_stdin|wait"
    r"|apply_patch|read_file|write_file|replace|run_shell_command|grep_search|list_directory)",
    re.IGNORECASE,
)
_CODEX = {
    "skills": "include_instructions = false under [skills]",
    "tool:collaboration": "enabled = false under [agents]",
    "tool:web__run": 'web_search = "disabled" at the top',
}


def can_be_used(piece: str) -> bool:
    """Whether the model's calls show that a piece is in use."""
    return piece != OTHER_TOOLS and piece.startswith(("tool:", "mcp:", "skills"))


def advice(client: str, pieces: Sequence[str]) -> str:
    """Where to write what, so that these pieces are left out. Empty if the client has no setting for any of them."""
    if client not in _SETTINGS:
        return ""
    file, spell = _SETTINGS[client]
    setting = spell([piece for piece in pieces if not _ESSENTIAL.fullmatch(piece)])
    return f"in {file}: {setting}" if setting else ""


def _named(kind: str, pieces: Sequence[str]) -> list[str]:
    return [piece.removeprefix(f"{kind}:") for piece in pieces if piece.startswith(f"{kind}:")]


def _claude_code(pieces: Sequence[str]) -> str:
    denied = _named("tool", pieces) + [f"mcp__{server}" for server in _named("mcp", pieces)]
    if "skills" in pieces and "Skill" not in denied:
        denied.append("Skill")
    return json.dumps({"permissions": {"deny": denied}}) if denied else ""


def _codex(pieces: Sequence[str]) -> str:
    lines = [_CODEX[piece] for piece in pieces if piece in _CODEX]
    lines += [f"enabled = false under [mcp_servers.{server}]" for server in _named("mcp", pieces)]
    return "; ".join(lines)


def _gemini(pieces: Sequence[str]) -> str:
    settings = {"tools": {"exclude": _named("tool", pieces)}, "mcp": {"excluded": _named("mcp", pieces)}}
    needed = {name: setting for name, setting in settings.items() if any(setting.values())}
    return json.dumps(needed) if needed else ""


def _opencode(pieces: Sequence[str]) -> str:
    denied = _named("tool", pieces) + [f"{server}_*" for server in _named("mcp", pieces)]
    if "skills" in pieces:
        denied.append("skill")
    return json.dumps({"permission": dict.fromkeys(denied, "deny")}) if denied else ""


_SETTINGS: dict[str, tuple[str, Callable[[Sequence[str]], str]]] = {
    "claude-code": ("~/.claude/settings.json", _claude_code),
    "codex": ("~/.codex/config.toml", _codex),
    "gemini": ("~/.gemini/settings.json", _gemini),
    "opencode": ("opencode.json", _opencode),
}
