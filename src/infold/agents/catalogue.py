"""The agents that `infold wrap` knows by name."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from infold.agents import claude, codex, described, gemini, generic, goose, opencode, pi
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


def _resume_codex(args: Sequence[str], session: str) -> list[str]:
    is_headless = "exec" in args or "e" in args
    return ["exec", "resume", "--last"] if is_headless else ["resume", "--last"]


def _resume_opencode(args: Sequence[str], session: str) -> list[str]:
    return ["run", "--continue"] if "run" in args[:1] else ["--continue"]


def _resume_goose(args: Sequence[str], session: str) -> list[str]:
    return ["run" if "run" in args[:1] else "session", "--resume"]


def _of(description: described.Description) -> Agent:
    def resume(args: Sequence[str], session: str) -> list[str]:
        return description.resume

    silence = _UNASKED + (description.limits or "it does not take its base URL from where its description says")
    return Agent(description.prepare, description.package, silence, resume if description.resume else None)


def with_own(own: Mapping[str, Any]) -> dict[str, Agent]:
    """`own` is the `agents` setting. An entry there replaces a built-in agent of its name."""
    return AGENTS | {name: _of(description) for name, description in described.described(own).items()}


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
        _resume_codex,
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
        _resume_opencode,
    ),
    "aider": Agent(
        generic.prepare_aider,
        "pip install aider-install && aider-install",
        _UNASKED + "its model is not reached through Anthropic's or OpenAI's base URL, or its own config sets that",
    ),
    "pi": Agent(
        pi.prepare,
        "npm install -g @earendil-works/pi-coding-agent",
        _UNASKED + "its provider is not Anthropic, OpenAI, Google or one with a base URL in models.json",
        lambda args, _: ["--continue"],
    ),
    "goose": Agent(
        goose.prepare,
        "npm install -g @aaif/goose-acp",
        _UNASKED + "its provider is not `anthropic`, `openai` or `google`",
        _resume_goose,
    ),
    **{name: _of(description) for name, description in described.built_in().items()},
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
