"""A browser's accessibility snapshot, as Playwright and Chrome DevTools print it for an agent to act on.

Every control stays with its reference, and so does every piece of text. What goes is scaffolding: nameless containers,
indentation, cursors, the targets of links, and the references of what cannot be acted on. An item of a list or a row
of a table becomes one row. Whatever the request names stays whole, with the item that it is in.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from infold.folders.layouts import Entry, Layout, Regrouping, Whole, whole_line
from infold.folders.lines import owners, signals
from infold.folders.lines.splitting import lines_of
from infold.folders.protocol import Declined, Section

_WHOLE_UP_TO = 8000  # Characters.
_LARGEST_ITEM = 40  # Lines. A larger one holds a part of the page, and is not one thing in a list.
_NODE = re.compile(
    r" *+(?:- '?|(?P<uid>uid=[\w-]++) )(?P<role>/?[A-Za-z]++)(?: (?P<name>\"(?:[^\"\\]++|\\.)*+\"))?"
    r"(?P<states>(?: \[[^]]*+\])*+)'?(?::|(?=\s)|$) ?(?P<text>.*?)\r?"
)
_STATE = re.compile(r"\[[^]]*+\]")
_REFERENCE = re.compile(r"\[ref=\w++\]|^ *+uid=\w")
_LINK_TARGET = re.compile(r' ?\burl="[^"]*+"')
_POINTER = "[cursor=pointer]"
_ITEMS = frozenset({"listitem", "row", "article", "treeitem"})
_SCAFFOLDING = frozenset({"generic", "list", "rowgroup", "group", "none", "separator", "LineBreak"})
_TEXT = frozenset({"text", "paragraph", "generic", "cell", "gridcell", "strong", "emphasis", "code", "StaticText"})
_INERT = _TEXT | _SCAFFOLDING | {"img", "image", "heading", "listitem"}
_HEADING = (
    "every control and text of this snapshot, with | between the parts of one item. What the request names is whole."
    " Unfold with a query for link targets, nesting, or the refs of plain text"
)


@dataclass(frozen=True, slots=True)
class _Node:
    role: str
    name: str
    states: tuple[str, ...]
    text: str
    uid: str

    @property
    def is_inert(self) -> bool:
        """A page may make anything clickable, and then its cursor says so."""
        return self.role in _INERT and _POINTER not in self.states


class SnapshotFolder:
    name = "snapshot"

    def fold(self, section: Section) -> Iterator[Layout]:
        sample = signals.sample(section.text)
        nodes = [line for line in sample if _NODE.fullmatch(line)]
        if len(nodes) < len(sample) / 2 or sum(bool(_REFERENCE.search(line)) for line in nodes) < 3:
            raise Declined("few lines are elements with references")
        if section.may_omit and len(section.text) > _WHOLE_UP_TO * section.hint.detail:
            yield Regrouping(_HEADING, list(_entries(lines_of(section), section)))
        yield Whole()


def _entries(lines: list[str], section: Section) -> Iterator[Entry]:
    nodes = [_parse(line) for line in lines]
    named = set(signals.named(lines, section.context))
    for unit in _units(lines, nodes):
        if nodes[unit.start] is None:
            yield whole_line(lines, unit.start)
        elif not named.isdisjoint(unit):
            yield from (Entry((lines[index].strip(),), (index,), _indent(lines[index]) + "{}") for index in unit)
        elif entry := _row(unit, nodes, _indent(lines[unit.start])):
            yield entry


def _parse(line: str) -> _Node | None:
    found = _NODE.fullmatch(line) if len(line) < 10_000 else None
    if not found:
        return None
    role, uid = found["role"], found["uid"] or ""
    states = tuple(_STATE.findall(found["states"]))
    is_element = uid or states or found["name"] or role.islower()
    if not is_element:
        return None  # Such as "- Page Title: Shop".
    return _Node(role, found["name"] or "", states, found["text"], uid)


def _units(lines: list[str], nodes: list[_Node | None]) -> Iterator[range]:
    """Each innermost item with all that is in it, and each other line alone."""
    start = 0
    while start < len(lines):
        stop = start + 1
        node = nodes[start]
        if node and node.role in _ITEMS:
            stop = _end_of_item(lines, nodes, start)
        yield range(start, stop)
        start = stop


def _end_of_item(lines: list[str], nodes: list[_Node | None], start: int) -> int:
    depth = owners.indentation(lines[start]) or 0
    for index in range(start + 1, len(lines)):
        node = nodes[index]
        if (owners.indentation(lines[index]) or 0) <= depth:
            return index
        if node is None or node.role in _ITEMS or index - start > _LARGEST_ITEM:
            return start + 1
    return len(lines)


def _indent(line: str) -> str:
    """One space a level keeps the nesting that tells a dialog's button from the page's."""
    return " " * ((owners.indentation(line) or 0) // 2)


def _row(unit: range, nodes: list[_Node | None], indent: str) -> Entry | None:
    members = [node for index in unit if (node := nodes[index])]
    parts = [words for node in members if (words := _words(node, members))]
    if not parts:
        return None
    form = " | ".join(" ".join("{}" for _ in words) for words in parts)
    return Entry(tuple(word for words in parts for word in words), tuple(unit), indent + form)


def _words(node: _Node, item: list[_Node]) -> list[str]:
    """What is shown of one element. `item` is all the elements of its row."""
    if node.role == "/url":
        return []
    text = _LINK_TARGET.split(node.text)
    if not node.is_inert:
        states = [state for state in node.states if state != _POINTER]
        is_named_by_its_cells = node.role == "row" and len(item) > 1
        name = "" if is_named_by_its_cells else node.name
        return [word for word in (node.uid, node.role, name, *states, *text) if word]

    states = [state for state in node.states if not state.startswith("[ref=")]
    is_said_elsewhere = node.role in ("img", "image") and any(_names(other, node) for other in item)
    if is_said_elsewhere or not (node.name or node.text or states):
        # An item that spans several rows must still show where it starts.
        return [node.role] if node.role == "listitem" and len(item) == 1 else []
    role = "" if node.role in _TEXT and (node.name or node.text) else node.role
    return [word for word in (role, node.name, *states, *text) if word]


def _names(other: _Node, picture: _Node) -> bool:
    return other is not picture and other.name == picture.name and other.role not in ("img", "image")
