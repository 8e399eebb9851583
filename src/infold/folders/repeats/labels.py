"""Names the earlier text that a reference points to, as a model would, since it does not reliably see call ids.

A name often fits several runs of one command. The label then says which: "the previous", or the id in its marker.
Where it can say neither, the other runs are its rivals, and the reference must quote lines that tell them apart.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from infold import markers
from infold.calls import reads, wrappers
from infold.folders.protocol import Shown
from infold.wire.model import Call

_REMEMBERED_CALLS = 2048
_LONGEST_NAME = 48  # Characters.
_WORTH_NAMING = 44  # A longer name costs more tokens than an id.
_NESTED_TOOL = re.compile(r"\btools\.(\w+)\(")


@dataclass(frozen=True, slots=True)
class Label:
    text: str
    rivals: tuple[Shown, ...] = ()  # Other texts that these words could mean.


def label_of(source: Shown, call: Call, shown: Sequence[Shown]) -> Label:
    """`call` is the one whose result is being folded."""
    name = _name(source.call)
    peers = [one for one in shown if one.is_argument == source.is_argument and one.call.name == source.call.name]
    alike = [one for one in peers if _name(one.call) == name and not _is_own_header(one, call)]

    if source.is_argument and _is_same(source.call, call):
        own = [one for one in alike if _is_same(one.call, call)]
        return Label("your input to this call", _others(own, source))
    if source.is_argument:
        return Label(f"your input to {name}", _others(alike, source))
    # A result that was not folded may still carry an id, but that is of the result which it unfolds or quotes.
    ids = markers.ids_in(source.view) if source.view != source.original else []
    if ids and len(name) > _WORTH_NAMING:
        return Label(f"result {ids[0]}")
    if alike and alike[-1] is source and not _is_same(source.call, call):
        return Label(f"the previous {name}")
    if ids:
        return Label(f"{name} ({ids[0]})")
    return Label(f"the earlier {name}", _others(alike, source))


def _others(alike: list[Shown], source: Shown) -> tuple[Shown, ...]:
    return tuple(one for one in alike if one is not source)


def _is_same(one: Call, other: Call) -> bool:
    """Without an id, two runs of one command cannot be told apart, and are taken for two."""
    return bool(one.id) and one.digest == other.digest


def _is_own_header(earlier: Shown, call: Call) -> bool:
    """Codex sends a script's header and its output as two texts of one result."""
    return _is_same(earlier.call, call) and wrappers.header_of(earlier.original) == earlier.original


@lru_cache(maxsize=_REMEMBERED_CALLS)
def _name(call: Call) -> str:
    command = reads.command_of(call)
    if command is not None:
        return f"`{_abridged(command)}`"
    tool = call.name[:_LONGEST_NAME] or "call"
    return " ".join(f"{tool} {_subject(call)}".split())


def _abridged(command: str) -> str:
    """Both ends, since commands often share their start and differ in their last argument."""
    words = " ".join(command[:1000].split())
    if len(words) <= _LONGEST_NAME:
        return words
    half = _LONGEST_NAME // 2
    end = " ".join(command[-half:].split())
    return f"{words[:half]}…{end}"


def _subject(call: Call) -> str:
    """The end of a file's path, the tool that a script calls, or else the first argument."""
    files = reads.files_read(call) or reads.files_changed(call)
    if files:
        return "/".join(files[0].replace("\\", "/").split("/")[-2:])[-2 * _LONGEST_NAME :]
    first = next(call.strings(), "")
    nested = _NESTED_TOOL.search(first[:1000])
    return nested[1] if nested else first[:_LONGEST_NAME]
