"""A model's next step, and when two steps count as the same."""

import json
import re
from typing import Any

from msgspec import Struct

from infold.wire.model import strings_in

# These tell a person what a call is for, or how long to wait. They do not change what it does.
_INCIDENTAL = ("description", "explanation", "justification", "timeout", "timeout_ms", "yield_time_ms")
_PAGING = ("offset", "limit")
_PLACES = ("file_path", "filePath", "path", "notebook_path", "absolute_path", "url")
_COMMANDS = ("command", "cmd")
_CHANGE_OF_FOLDER = re.compile(r"^\s*cd\s+\S+\s*(&&|;)")
_WORD = re.compile(r"\w+(?:\.\w+)*")
_SIGN_OF_A_FACT = re.compile(r"[\d_.]")  # Numbers, identifiers and the names of files have one.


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
    """Whether both use the same tools on the same things, and say much the same in doing so or in their answers."""
    if set(map(_aim, one.calls)) != set(map(_aim, other.calls)):
        return False
    ours, theirs = _words(one), _words(other)
    facts = set(filter(_SIGN_OF_A_FACT.search, ours | theirs))
    # A model words the same thing in many ways, so wording decides only where neither step names a fact.
    telling = facts or ours | theirs
    return 2 * len(telling & ours & theirs) >= len(telling)


def are_identical(one: Step, other: Step) -> bool:
    if not one.calls and not other.calls:
        return one.text.split() == other.text.split()
    return {(call.name, _essence(call)) for call in one.calls} == {(call.name, _essence(call)) for call in other.calls}


def _aim(call: ToolCall) -> tuple[str, ...]:
    """A call's tool, with its file or address, or with its program."""
    for name in _PLACES:
        if isinstance(call.arguments.get(name), str):
            return call.name, call.arguments[name]
    command = " ".join(text for name in _COMMANDS for text in strings_in(call.arguments.get(name)))
    words = _CHANGE_OF_FOLDER.sub("", command).split()
    if len(words) > 1 and words[1].isalpha():  # A subcommand, as in `git push`.
        return call.name, *words[:2]
    return call.name, *words[:1]


def _words(step: Step) -> set[str]:
    """Those of its calls' other arguments, or else of its answer."""
    if not step.calls:
        return set(_WORD.findall(step.text.lower()))
    words = set()
    for call in step.calls:
        for name, value in _essential(call).items():
            if name not in (*_PLACES, *_PAGING):
                words.update(_WORD.findall(_CHANGE_OF_FOLDER.sub("", str(value)).lower()))
    return words


def _essential(call: ToolCall) -> dict[str, Any]:
    return {name: value for name, value in call.arguments.items() if name not in _INCIDENTAL}


def _essence(call: ToolCall) -> str:
    return json.dumps(_essential(call), sort_keys=True, ensure_ascii=False)
