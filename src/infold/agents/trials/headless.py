"""How each agent is given one prompt on standard input, and then another in the same conversation.

No argument here touches what the agent may do. Permissions are the user's to give.
"""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from infold.agents.launch import program_name
from infold.errors import InfoldError
from infold.phrasing import words_of

_NEEDS_A_SHELL = re.compile(r"[|&;<>$`\n]|^\s*\w+=")
# The words that may stand before a script, as in `python -u agent.py` and `uv run agent.py`.
_RUNS_A_SCRIPT = re.compile(r"(python[\d.]*|py|uv|poetry|node|npx|tsx|bun|deno|ruby|perl|sh|bash)(\.exe)?|run")
_OPENCODE_SESSION = re.compile(r'"sessionID":\s*"(\w+)"')


@dataclass(frozen=True)
class Conversation:
    id: str  # A new UUID, for an agent that lets the caller name its session.
    log: Path  # What the agent has printed so far.


@dataclass(frozen=True)
class Headless:
    subcommand: tuple[str, ...] = ()  # Comes before the user's arguments.
    first: Callable[[Conversation], list[str]] = lambda _: []
    later: Callable[[Conversation], list[str]] = lambda _: []


def _resume_opencode(conversation: Conversation) -> list[str]:
    """Its --continue would take the newest session of the repository, which may be another run's."""
    found = _OPENCODE_SESSION.search(conversation.log.read_text(encoding="utf-8", errors="replace"))
    if not found:
        raise InfoldError("OpenCode did not name its session, so it cannot be given a second prompt")
    return ["--format", "json", "--session", found[1]]


# Codex and Gemini CLI look for the last session only among those of the working folder, which is the run's own.
HEADLESS = {
    "claude": Headless(
        first=lambda conversation: ["-p", "--session-id", conversation.id],
        later=lambda conversation: ["-p", "--resume", conversation.id],
    ),
    "codex": Headless(("exec",), first=lambda _: ["-"], later=lambda _: ["resume", "--last", "-"]),
    "gemini": Headless(later=lambda _: ["--resume", "latest"]),
    "opencode": Headless(("run",), first=lambda _: ["--format", "json"], later=_resume_opencode),
}


@dataclass(frozen=True)
class AgentCommand:
    """What `--agent` names."""

    program: str
    arguments: tuple[str, ...]
    headless: Headless | None = None  # None for a command of the user's own.
    script: str = ""  # A digest of that command's script, since an edited script is another agent.

    @classmethod
    def parse(cls, line: str, more: Sequence[str] = ()) -> "AgentCommand":
        try:
            program, *arguments = [*words_of(line), *more]
        except ValueError as error:
            raise InfoldError(f"--agent: {str(error).lower()}") from None
        if headless := HEADLESS.get(program_name(program).removesuffix(".exe")):
            if tuple(arguments[:1]) == headless.subcommand:
                arguments = arguments[1:]
            return cls(program, (*headless.subcommand, *arguments), headless)
        if _NEEDS_A_SHELL.search(line):
            return cls._in_a_shell(line, more)
        return cls._with_script([program, *arguments])

    @classmethod
    def _with_script(cls, words: list[str]) -> "AgentCommand":
        """The command will run in another folder, so its script needs a whole path."""
        at = _place_of_script(words)
        digest = ""
        if at is not None:
            with suppress(OSError):  # The word may be a module or a package, and no file.
                script = Path(words[at]).absolute()
                digest = sha256(script.read_bytes()).hexdigest()
                words[at] = str(script)
        return cls(words[0], tuple(words[1:]), script=digest)

    @classmethod
    def _in_a_shell(cls, line: str, more: Sequence[str]) -> "AgentCommand":
        if os.name == "nt":
            return cls("cmd", ("/c", line, *more))
        return cls("sh", ("-c", line, "sh", *more))


def _place_of_script(words: Sequence[str]) -> int | None:
    for at, word in enumerate(words):
        if word.startswith("-") or _RUNS_A_SCRIPT.fullmatch(Path(word).name):
            continue
        is_found_on_path = at == 0 and Path(word).name == word
        return None if is_found_on_path else at
    return None
