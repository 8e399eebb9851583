"""What a recorded agent took from earlier results for its next action. Replay charges a fetch where that is hidden.

Two things count: a name that nobody could guess, and a line that an edit quotes. Text that the user or the model has
said itself does not. What an agent read only in order to understand leaves no trace, and is not counted.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from infold.engine.lineage import Slot
from infold.wire.model import Item, Result

_ESCAPED = re.compile(r"(?:\x1b|\\u001b)\[[\d;?]*[a-zA-Z]|\\+[ntr]")
_WORD = re.compile(r"\w[\w.-]{4,200}[^\W_]", re.ASCII)
_CODED = re.compile(r"[\d_.]|[a-z][A-Z]")
_PATCH = re.compile(r"^\*\*\* Update File|^@@ -\d", re.MULTILINE)
_SHORTEST_LINE = 20


@dataclass(frozen=True, slots=True)
class Need:
    text: str
    sources: tuple[str, ...]  # The ids of the originals that hold it, the latest last.


def needs(head: Sequence[Item], items: Sequence[Item]) -> dict[int, list[Need]]:
    """By the index of the reply."""
    found: dict[int, list[Need]] = {}
    said = ["\n".join(block.text for item in head for block in item.blocks)]
    known, results = _names(said[0]), list[Result]()
    holders: defaultdict[str, list[str]] = defaultdict(list)
    for index, item in enumerate(items):
        calls = [block.call for block in item.blocks if block.kind == "call"]
        arguments = "\n".join(text for call in calls for text in call.strings())
        wanted = [Need(name, tuple(holders[name])) for name in sorted(_names(arguments) - known) if name in holders]
        for line in sorted({line for call in calls for line in _quoted(call.arguments)}):
            sources = tuple(result.id for result in results if line in result.text)
            if sources and not any(line in text for text in said):
                wanted.append(Need(line, sources))
        found[index] = wanted
        said.append("\n".join([arguments, *(block.text for block in item.blocks)]))
        known |= _names(said[-1])
        for result in (result for block in item.blocks for result in block.results):
            results.append(result)
            for name in _names(result.text):
                holders[name].append(result.id)
    return found


def hidden(wanted: Sequence[Need], slots: Sequence[Slot], fetched: set[str]) -> list[Result]:
    """The originals that must be unfolded before the model can see all that it needs."""
    if not wanted:
        return []
    whole = fetched | {slot.result.id for slot in slots if not slot.pin.omits}
    omitting = [slot for slot in slots if slot.pin.omits]
    unfold = []
    for need in wanted:
        if whole.isdisjoint(need.sources):
            holding = [slot for slot in omitting if slot.result.id in need.sources]
            if holding and not any(need.text in slot.view for slot in holding):
                unfold.append(holding[-1].result)
                whole.add(unfold[-1].id)
    return unfold


def _names(text: str) -> set[str]:
    return set(filter(_CODED.search, set(_WORD.findall(_ESCAPED.sub(" ", text)))))


def _quoted(value: Any, key: str = "") -> Iterator[str]:
    """The lines that an edit expects to find in its file."""
    if isinstance(value, Mapping | list):
        for name, entry in value.items() if isinstance(value, Mapping) else ((key, entry) for entry in value):
            yield from _quoted(entry, name)
    elif isinstance(value, str) and ((old := key.lower().startswith("old")) or _PATCH.search(value)):
        lines = value.split("\n") if old else [line[1:] for line in value.split("\n") if line.startswith((" ", "-"))]
        yield from (line.rstrip() for line in lines if len(line.strip()) >= _SHORTEST_LINE)
