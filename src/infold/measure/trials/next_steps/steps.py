"""A model's next step, and when two steps count as the same."""

import json
import re
from pathlib import PurePosixPath
from typing import Any

from msgspec import Struct

from infold.wire.model import strings_in

# These tell a person what a call is for, or how long to wait. They do not change what it does.
_INCIDENTAL = ("description", "explanation", "justification", "timeout", "timeout_ms", "yield_time_ms")
_PLACES = ("file_path", "filePath", "path", "notebook_path", "absolute_path", "url")
_COMMANDS = ("command", "cmd")
_FILE_NAME = re.compile(r"(?<![\w.-])[\w./-]*\w\.[A-Za-z]\w{0,4}(?![\w(])")
_CHANGE_OF_FOLDER = re.compile(r"^\s*cd\s+\S+\s*(&&|;)")


class ToolCall(Struct, frozen=True):
    name: str
    arguments: dict[str, Any]


class Step(Struct, frozen=True):
    """What the model did once it had unfolded all that it wanted."""

    calls: tuple[ToolCall, ...] = ()
    text: str = ""
    unfolds: int = 0

    def __str__(self) -> str:
        if not self.calls:
            return f"says: {self.text}"
        return "; ".join(f"{call.name} {_essence(call)}" for call in self.calls)


def agree(one: Step, other: Step) -> bool:
    """Whether both use the same tools on the same things. Two answers in words agree, whatever they say."""
    return set(map(_aim, one.calls)) == set(map(_aim, other.calls))


def are_identical(one: Step, other: Step) -> bool:
    if not one.calls and not other.calls:
        return one.text.split() == other.text.split()
    return {(call.name, _essence(call)) for call in one.calls} == {(call.name, _essence(call)) for call in other.calls}


def _aim(call: ToolCall) -> tuple[str, ...]:
    """A call's tool, with its file or address, or with its program and the files that it names."""
    arguments = _essential(call)
    for name in _PLACES:
        if isinstance(arguments.get(name), str):
            return call.name, arguments[name]
    command = " ".join(text for name in _COMMANDS for text in strings_in(arguments.get(name)))
    words = _CHANGE_OF_FOLDER.sub("", command).split()
    has_subcommand = len(words) > 1 and words[1].isalpha()  # As in `git push`.
    program = words[:2] if has_subcommand else words[:1]
    paths = _FILE_NAME.findall(" ".join(strings_in(arguments))[:20_000])
    return call.name, *program, *sorted({PurePosixPath(path).name for path in paths})


def _essential(call: ToolCall) -> dict[str, Any]:
    return {name: value for name, value in call.arguments.items() if name not in _INCIDENTAL}


def _essence(call: ToolCall) -> str:
    return json.dumps(_essential(call), sort_keys=True, ensure_ascii=False)
