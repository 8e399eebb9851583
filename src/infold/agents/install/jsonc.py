"""Edits JSON in place, so that comments, trailing commas and layout stay as the user wrote them.

JSON with those extras is a JavaScript expression, so tree-sitter's JavaScript grammar says where each value stands.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from infold.agents.config import without_comments

_DEFAULT_INDENT = b"  "


@dataclass(frozen=True)
class _Source:
    """A document in brackets, which make JavaScript read its braces as an object and not as a block."""

    data: bytes
    root: Node

    def node_at(self, path: Sequence[str]) -> Node:
        node = self.root
        for key in path:
            member = _member(node, key)
            assert member, f"there is no {key}"
            node = _value(member)
        return node

    def with_edits(self, *edits: tuple[int, int, bytes]) -> str:
        """Each edit is a start, an end and what goes between them. Give them from last to first."""
        data = self.data
        for start, end, new in edits:
            data = data[:start] + new + data[end:]
        return data.removeprefix(b"(").removesuffix(b"\n)").decode()

    @property
    def newline(self) -> bytes:
        return b"\r\n" if b"\r\n" in self.data else b"\n"

    def margin(self, node: Node) -> bytes:
        """The indentation of the line that the node starts on."""
        line = self.data[self.data.rfind(b"\n", 0, node.start_byte) + 1 : node.start_byte]
        return line[: len(line) - len(line.lstrip(b" \t"))]

    def spelled(self, value: Any, margin: bytes) -> bytes:
        members = _members(self.root)
        indent = (self.margin(members[0]) if members else b"") or _DEFAULT_INDENT
        text = json.dumps(value, indent=indent.decode(), ensure_ascii=False).encode()
        return text.replace(b"\n", self.newline + margin)


def load(text: str) -> dict[str, Any]:
    """Raises `ValueError`."""
    bare = without_comments(text)
    value = json.loads(bare) if bare.strip() else {}
    if not isinstance(value, dict):
        raise ValueError("expected a JSON object")
    return value


def put(text: str, path: Sequence[str], value: Any) -> str:
    """All of the path but its last key must exist."""
    source = _parse(text)
    parent = source.node_at(path[:-1])
    member = _member(parent, path[-1])
    if member is None:
        label = json.dumps(path[-1], ensure_ascii=False).encode() + b": "
        return _added(source, parent, label, value)
    old = _value(member)
    return source.with_edits((old.start_byte, old.end_byte, source.spelled(value, source.margin(member))))


def append(text: str, path: Sequence[str], value: Any) -> str:
    source = _parse(text)
    return _added(source, source.node_at(path), b"", value)


def remove(text: str, path: Sequence[str]) -> str:
    source = _parse(text)
    member = _member(source.node_at(path[:-1]), path[-1])
    assert member
    return _removed(source, member)


def remove_item(text: str, path: Sequence[str], index: int) -> str:
    source = _parse(text)
    return _removed(source, _members(source.node_at(path))[index])


def _parse(text: str) -> _Source:
    if not without_comments(text).strip():
        text += "\n{}\n" if text.strip() else "{}\n"
    data = b"(" + text.encode() + b"\n)"
    node = Parser(Language(tree_sitter_javascript.language())).parse(data).root_node
    while node.type != "object":
        node = _members(node)[0]
    return _Source(data, node)


def _members(container: Node) -> list[Node]:
    return [child for child in container.named_children if child.type != "comment"]


def _member(table: Node, key: str) -> Node | None:
    """Where a key stands twice, JSON readers heed the last."""
    for pair in reversed(_members(table)):
        if json.loads(pair.children[0].text or b"") == key:
            return pair
    return None


def _value(pair: Node) -> Node:
    return _members(pair)[-1]


def _comma_after(member: Node) -> Node | None:
    node = member.next_sibling
    while node and node.type == "comment":
        node = node.next_sibling
    return node if node and node.type == "," else None


def _added(source: _Source, container: Node, label: bytes, value: Any) -> str:
    """The new member goes last, behind any comment that ends the container."""
    members = _members(container)
    end = container.children[-2].end_byte
    is_on_one_line = container.start_point.row == container.end_point.row
    if members and is_on_one_line:
        new = b" " + label + json.dumps(value, ensure_ascii=False).encode()
    else:
        margin = source.margin(members[-1]) if members else source.margin(container) + _DEFAULT_INDENT
        new = source.newline + margin + label + source.spelled(value, margin)
        if is_on_one_line:
            new += source.newline + source.margin(container)

    if not members:
        return source.with_edits((end, end, new))
    if _comma_after(members[-1]):
        return source.with_edits((end, end, new + b","))
    last_end = members[-1].end_byte
    return source.with_edits((end, end, new), (last_end, last_end, b","))


def _removed(source: _Source, member: Node) -> str:
    """With one comma, and with the space before it, unless that ends the line of a comment that would then run on."""
    before = member.prev_sibling
    assert before and member.parent
    start = before.end_byte
    if before.type == "comment" and not re.match(rb",?[ \t]*\r?\n", source.data[member.end_byte :]):
        start = member.start_byte
    cut = (start, member.end_byte, b"")

    if comma := _comma_after(member):
        return source.with_edits((comma.start_byte, comma.end_byte, b""), cut)
    others = _members(member.parent)[:-1]
    if others and (comma := _comma_after(others[-1])):
        return source.with_edits(cut, (comma.start_byte, comma.end_byte, b""))
    return source.with_edits(cut)
