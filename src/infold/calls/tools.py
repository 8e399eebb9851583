"""What a call asks for, whichever client made it: the kind of tool, its shell script, and the paths that it is given.

Tool names are matched as words joined by "_", so that any client's MCP prefix and either casing fit.
"""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from infold.calls import shell
from infold.calls.scripts import is_path
from infold.wire.model import Call


def _words(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"(^|_)({alternatives})(_|$)", re.VERBOSE)


_INSTRUCTS = _words(
    """skills? | (sub_?)?agents? | new_task | delegate | transfer_to | handoff | unfold | ask | question | user_input
    | plan_mode | slash_command | rules | codebase_investigator"""
)
_EDITS = _words("edit|editor|write|replace|patch|insert|create|append|update")
_READS = _words("read|view|open|cat|goto|scroll|files?|blob|source|code|snippet|config|resource")
_LOOKS = _words("grep|rg|search|find|glob|ls|list|tree|query|logs?")
_RUNS = _words("bash|sh|shell|powershell|terminal|exec|execute|run|command|cmd|process|stdin")

_PATH_KEY = re.compile(r"(path|file|file_?name|uri|include)s?$", re.IGNORECASE)
_RANGE_KEY = re.compile(r"offset|limit|range|line|head|tail|^(start|end)", re.IGNORECASE)
_COMMAND_KEYS = ("command", "cmd", "commands", "CommandLine", "chars")
_SCRIPT_FLAGS = ("-c", "-lc", "-Command")
_JAVASCRIPT = re.compile(r"\btools\.\w+\(|\btext\(")
_NESTED_COMMAND_KEY = re.compile(r"""\b(cmd|command|chars)["']?\s*:\s*$""")


@dataclass(frozen=True, slots=True)
class Tool:
    name: str  # In lower-case words, such as "read_file".
    arguments: Mapping[str, Any]

    @property
    def instructs(self) -> bool:
        """Its result is a skill, a subagent's report or the user's answer."""
        return self.name in ("task", "task_output") or _INSTRUCTS.search(self.name) is not None

    @property
    def edits(self) -> bool:
        return _EDITS.search(self.name) is not None

    @property
    def reads(self) -> bool:
        return _READS.search(self.name) is not None

    @property
    def looks(self) -> bool:
        """It searches or lists."""
        return _LOOKS.search(self.name) is not None

    @property
    def runs(self) -> bool:
        return _RUNS.search(self.name) is not None

    @property
    def has_range(self) -> bool:
        return any(_RANGE_KEY.search(str(key)) and value is not None for key, value in self.arguments.items())

    def paths(self) -> list[str]:
        found = []
        for key, value in self.arguments.items():
            if _PATH_KEY.search(str(key)[-20:]):
                found += value if isinstance(value, list) else [value]
        return [path for path in found if is_path(path)]

    def script(self) -> str | None:
        """The shell script that it runs. Several calls nested in one script come back one to a line."""
        for key in _COMMAND_KEYS:
            value = self.arguments.get(key)
            if isinstance(value, list) and value and all(isinstance(word, str) for word in value):
                return "\n".join(value) if key == "commands" else _script_of_words(value)
            # An editor's "command" is a verb, such as "view", and comes with a path.
            if isinstance(value, str) and value and (self.runs or not self.paths()):
                return value

        free_text = self.arguments.get("input")
        if not isinstance(free_text, str) or not self.runs:
            return None
        return _nested_commands(free_text) if _JAVASCRIPT.search(free_text) else free_text


def tool_of(call: Call) -> Tool:
    """A gateway's one tool carries the real call in its arguments."""
    arguments = call.arguments
    inner_name = arguments.get("tool_name") or arguments.get("tool") or arguments.get("name")
    inner_arguments = arguments.get("params") or arguments.get("arguments") or arguments.get("args")
    if isinstance(inner_name, str) and isinstance(inner_arguments, Mapping):
        return Tool(_in_words(inner_name[-200:]), inner_arguments)
    return Tool(_in_words(call.name[-200:]), arguments)


@lru_cache(maxsize=256)
def _in_words(name: str) -> str:
    without_server = name.rpartition("__")[2]
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", without_server).lower()


def _script_of_words(words: list[str]) -> str:
    is_shell_with_script = len(words) == 3 and words[1] in _SCRIPT_FLAGS
    return words[2] if is_shell_with_script else shlex.join(words)


def _nested_commands(javascript: str) -> str | None:
    strings = list(shell.strings_in_script(javascript))
    commands = [text for text, before in strings if _NESTED_COMMAND_KEY.search(before)]
    if javascript.count("exec_command") > len(commands):  # Some command is in a variable, so any string may be it.
        commands = [text for text, _ in strings if " " in text]
    return "\n".join(commands) or None
