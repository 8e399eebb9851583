"""What a recorded agent took from earlier text for its next action. Replay charges a fetch where that is hidden.

Two things count: a name that nobody could guess, and a line that an edit quotes. What an agent read only in order to
understand leaves no trace, and is not counted.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from infold.wire.base import string
from infold.wire.model import Block, Item, Result
from infold.wire.toolset import is_unfold

_ESCAPED = re.compile(r"(?:\x1b|\\u001b)\[[\d;?]*[a-zA-Z]|\\+[ntr]")
_WORD = re.compile(r"\w[\w.-]{4,200}[^\W_]", re.ASCII)
_CODED = re.compile(r"[\d_.]|[a-z][A-Z]")
_PATCH = re.compile(r"^\*\*\* Update File|^@@ -\d", re.MULTILINE)
_SHORTEST_LINE = 20
_PLAIN_WORD = re.compile(r"[^\W\d_]{3,}")
_SURROUNDINGS = 60  # Characters on each side of a name.


@dataclass(frozen=True, slots=True)
class _Source:
    block: str  # Its digest.
    original: Result


@dataclass(frozen=True, slots=True)
class _Need:
    text: str
    sources: tuple[_Source, ...]  # The texts that hold it, the latest last.


class Needs:
    def __init__(self, head: Sequence[Item], items: Sequence[Item]) -> None:
        self._recorded = {block.digest for item in items for block in item.blocks}
        self._by_reply: dict[int, list[_Need]] = {}
        always_shown = _names("\n".join(block.text for item in head for block in item.blocks))
        sources: list[_Source] = []
        holders: defaultdict[str, list[_Source]] = defaultdict(list)
        for index, item in enumerate(items):
            calls = [block.call for block in item.blocks if block.kind == "call"]
            names = _names("\n".join(text for call in calls for text in call.strings())) - always_shown
            wanted = [_Need(name, tuple(holders[name])) for name in sorted(names) if name in holders]
            for line in sorted({line for call in calls for line in _quoted(call.arguments)}):
                wanted.append(_Need(line, tuple(source for source in sources if line in source.original.text)))
            self._by_reply[index] = [need for need in wanted if need.sources]
            for source in (_Source(block.digest, text) for block in item.blocks for text in _texts(block)):
                sources.append(source)
                for name in _names(source.original.text):
                    holders[name].append(source)

    def unmet(self, reply: int, sent: Sequence[Item]) -> list[Result]:
        """The originals that must be unfolded before a model that is sent these items can make that reply."""
        if not self._by_reply[reply]:
            return []
        blocks = [block for item in sent for block in item.blocks]
        intact = {block.digest for block in blocks}
        hidden = [need for need in self._by_reply[reply] if intact.isdisjoint(each.block for each in need.sources)]
        if not hidden:
            return []
        changed = [block for block in blocks if block.digest not in self._recorded]
        views = [text.text for block in changed for text in _texts(block)]
        unfolded = {string(block.call.arguments.get("id")) for block in changed if is_unfold(block.call.name)}
        wanted = []
        for need in hidden:
            is_unfolded = any(source.original.id in unfolded for source in need.sources)
            if not is_unfolded and not any(_shows(view, need) for view in views):
                wanted.append(need.sources[-1].original)
                unfolded.add(wanted[-1].id)
        return wanted


def _shows(view: str, need: _Need) -> bool:
    """A bare name does not tell a model what it is for, so half of the words around it must be there too."""
    if need.text not in view:
        return False
    shown = set(_PLAIN_WORD.findall(view))
    places = (words for source in need.sources for words in _words_around(need.text, source.original.text))
    return any(2 * len(words & shown) >= len(words) for words in places)


def _words_around(name: str, text: str) -> Iterator[set[str]]:
    for found in re.finditer(re.escape(name), text):
        before = text[max(0, found.start() - _SURROUNDINGS) : found.start()].rpartition("\n")[2]
        after = text[found.end() : found.end() + _SURROUNDINGS].partition("\n")[0]
        yield set(_PLAIN_WORD.findall(_ESCAPED.sub(" ", f"{before} {after}")))


def _texts(block: Block) -> tuple[Result, ...]:
    """What the user or the model said is treated like a result, since a checkpoint can hide it too."""
    if block.kind == "call":
        return (Result("\n".join(block.call.strings()), ()),)
    return block.results or (Result(block.text, ()),)


def _names(text: str) -> set[str]:
    return set(filter(_CODED.search, set(_WORD.findall(_ESCAPED.sub(" ", text)))))


def _quoted(value: Any, key: str = "") -> Iterator[str]:
    """The lines that an edit expects to find in its file."""
    if isinstance(value, Mapping):
        for name, entry in value.items():
            yield from _quoted(entry, name)
    elif isinstance(value, list):
        for entry in value:
            yield from _quoted(entry, key)
    elif isinstance(value, str):
        yield from (line.rstrip() for line in _old_lines(key, value) if len(line.strip()) >= _SHORTEST_LINE)


def _old_lines(key: str, text: str) -> list[str]:
    """All of an argument such as `old_string`, or the lines that a patch keeps or removes."""
    if key.lower().startswith("old"):
        return text.split("\n")
    if _PATCH.search(text):
        return [line[1:] for line in text.split("\n") if line.startswith((" ", "-"))]
    return []
