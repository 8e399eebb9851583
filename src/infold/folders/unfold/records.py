"""Finds the records in any text that holds JSON, so that a query can return them whole and verbatim.

The scan forgives what real results contain: a client's header, stray lines, Python's spelling, a cut in the middle.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""(?P<open>[{\[])|(?P<close>[}\]])
    |(?P<string>"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+')(?P<colon>[ \t]*+:)?
    |(?P<atom>-?\d[\d.eE+-]*+|true|false|null|True|False|None|NaN|-?Infinity)
    |(?P<stray>["'][^\n]*+|[^\s,{}\[\]"']++)""",
    re.VERBOSE,
)
_OPEN = re.compile(r"[{\[]")
_HOLDS_JSON = re.compile(r"""\s*+(?:\[\s*+)?\{\s*+["']""")
_MAX_DEPTH = 40


@dataclass(slots=True, eq=False)
class Node:
    """A value. Its text, with its key if it has one, is `source[start:end]`."""

    source: str
    start: int
    end: int
    offset: int  # Where it is in the original. Inside a string that holds JSON, this is where that string is.
    parent: "Node | None"
    key: str | None  # None for an item of a list, and at the top.
    value: str | None = None  # None for an object or a list.

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    def lineage(self) -> Iterator["Node"]:
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    @property
    def path(self) -> str:
        return ".".join(reversed([node.key for node in self.lineage() if node.key is not None]))


def scan(text: str, holder: Node | None = None) -> Iterator[Node]:
    """Every value, in order. An object's or a list's `end` is right once the scan is over."""
    stack: list[Node] = []
    key: re.Match[str] | None = None
    position = 0
    while token := _next(text, position, inside=bool(stack)):
        position = token.end()
        if token["colon"]:
            key = token
            continue
        if token["close"]:
            stack.pop().end = position
        elif token["stray"] or (token["open"] and len(stack) == _MAX_DEPTH):
            while stack:
                stack.pop().end = token.start()
        else:
            start = (key or token).start()
            name = _unquote(key["string"]) if key else None
            parent = stack[-1] if stack else holder
            node = Node(text, start, len(text), holder.offset if holder else start, parent, name)
            if token["open"]:
                stack.append(node)
                yield node
            else:
                node.end = position
                yield from _scalar(node, token["atom"] or _unquote(token["string"]))
        key = None


def _next(text: str, position: int, *, inside: bool) -> re.Match[str] | None:
    if inside:
        return _TOKEN.search(text, position)
    opening = _OPEN.search(text, position)
    return _TOKEN.match(text, opening.start()) if opening else None


def _scalar(node: Node, value: str) -> Iterator[Node]:
    if _HOLDS_JSON.match(value) and value.rstrip()[-1] in "}]" and sum(1 for _ in node.lineage()) < _MAX_DEPTH:
        yield node
        yield from scan(value, node)
    else:
        node.value = value
        yield node


def _unquote(string: str) -> str:
    if "\\" not in string:
        return string[1:-1]
    if string[0] == "'":
        string = '"' + string[1:-1].replace("\\'", "'").replace('"', '\\"') + '"'
    try:
        return str(json.loads(string, strict=False))
    except ValueError:
        return string[1:-1]
