"""Which agent a conversation was with, and which agents read an instruction file."""

from pathlib import Path

from infold.transcripts import Conversation

# A recording or a plain request does not name its client, but the client's tools give it away.
_BY_TOOL = {
    "Bash": "claude-code",
    "Edit": "claude-code",
    "Read": "claude-code",
    "exec": "codex",
    "exec_command": "codex",
    "write_stdin": "codex",
    "run_shell_command": "gemini",
}
_NAMED = ("claude-code", "codex", "gemini", "opencode", "pi", "copilot", "qwen")
_OWN_FILES = {"claude": "claude-code", "gemini": "gemini", "qwen": "qwen"}  # By the start of the file's name.


def client_of(conversation: Conversation) -> str:
    if conversation.client in _NAMED:
        return conversation.client
    names = (tool.get("name") for tool in conversation.tools)
    return next((_BY_TOOL[name] for name in names if name in _BY_TOOL), conversation.client)


def reads(client: str, target: Path) -> bool:
    """AGENTS.md is for all but Claude Code and Gemini CLI. Any agent may read a file of another name."""
    start = target.name.lower().partition(".")[0]
    if start in _OWN_FILES:
        return client == _OWN_FILES[start]
    return start != "agents" or client not in ("claude-code", "gemini")
