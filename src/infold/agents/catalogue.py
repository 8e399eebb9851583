"""The agents that `infold wrap` knows by name."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from infold.agents import claude, codex, gemini, generic, opencode
from infold.agents.launch import Launch

_UNASKED = "the agent made no model call, or "


@dataclass(frozen=True)
class Agent:
    prepare: Callable[[Launch], Awaitable[None]]
    package: str
    """The command that installs it."""
    silence: str
    """Why no request may have arrived."""
    resume: Callable[[Sequence[str], str], list[str]] | None = None
    """From a run's arguments and its session's id, if known, to the arguments that carry it on."""


def _resume_claude(args: Sequence[str], session: str) -> list[str]:
    return ["--resume", session] if session else ["--continue"]


AGENTS = {
    "claude": Agent(
        claude.prepare,
        "npm install -g @anthropic-ai/claude-code",
        _UNASKED + "managed settings fix its base URL, or the session ran in the background or the cloud",
        _resume_claude,
    ),
    "codex": Agent(
        codex.prepare,
        "npm install -g @openai/codex",
        _UNASKED + "managed configuration fixes its provider, or the session ran on a remote server",
        lambda args, _: ["exec"] * bool({"exec", "e"} & set(args)) + ["resume", "--last"],
    ),
    "gemini": Agent(
        gemini.prepare,
        "npm install -g @google/gemini-cli",
        _UNASKED + "it ran in a container sandbox, which cannot reach this machine's loopback",
        lambda args, _: ["--resume", "latest"],
    ),
    "opencode": Agent(
        opencode.prepare,
        "npm install -g opencode-ai",
        _UNASKED + "a login plugin (ChatGPT, Copilot) chose its own address, or it attached to a running server",
        lambda args, _: ["run"] * ("run" in args[:1]) + ["--continue"],
    ),
    "aider": Agent(
        generic.prepare_aider,
        "pip install aider-install && aider-install",
        _UNASKED + "its model is not reached through Anthropic's or OpenAI's base URL, or its own config sets that",
    ),
}
CLAUDE_BY_HOOK = Agent(
    claude.prepare_hook,
    AGENTS["claude"].package,
    "Claude Code started no session, or did not load the plugin, as under --safe-mode or a policy that bars plugins",
    _resume_claude,
)
ANY_COMMAND = Agent(
    generic.prepare,
    "",
    _UNASKED + "it does not read ANTHROPIC_BASE_URL, OPENAI_BASE_URL or GOOGLE_GEMINI_BASE_URL, or drops them",
)
